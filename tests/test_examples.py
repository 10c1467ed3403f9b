"""The example library works when copied elsewhere, and so do the exercises in its README."""

import re
import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "minikernels"


@pytest.fixture
def copy(pytester):
    ignore = shutil.ignore_patterns("__pycache__", ".pytest_cache")
    shutil.copytree(EXAMPLE, pytester.path, dirs_exist_ok=True, ignore=ignore)
    return pytester


def do_exercise(copy, number):
    changes = re.findall(r"change `(.+?)` to\s+`(.+?)`", (EXAMPLE / "README.md").read_text())
    old, new = changes[number - 1]
    library = copy.path / "minikernels.py"
    assert old in library.read_text()
    library.write_text(library.read_text().replace(old, new))


def test_it_passes_with_its_gap_skipped_and_its_bug_expected(copy):
    result = copy.runpytest_subprocess("--dm-device", "numpy,torch-cpu")
    outcomes = result.parseoutcomes()
    assert result.ret == 0
    assert outcomes["passed"] > 100
    assert outcomes["xfailed"] == 4
    result.stdout.fnmatch_lines(["*no-16-bit-sums*"])


def test_a_broken_kernel_fails_the_cases_that_reach_the_mistake(copy):
    do_exercise(copy, 1)
    result = copy.runpytest_subprocess("--dm-device", "numpy")
    failed = [line for line in result.outlines if line.startswith("FAILED")]
    assert failed
    assert all("test_conv2d[" in line and "bias" in line for line in failed)
    result.stdout.fnmatch_lines(["*worst at*"])


def test_mending_the_known_bug_makes_its_rule_stale(copy):
    do_exercise(copy, 2)
    result = copy.runpytest_subprocess("--dm-device", "numpy", "-k", "empty_batch")
    result.assert_outcomes(failed=1, xpassed=1, skipped=2)
    result.stdout.fnmatch_lines(["*conv-empty-batch*"])

    matrix = copy.path / "devmatrix.yaml"
    matrix.write_text(matrix.read_text().partition("  - id: conv-empty-batch")[0])
    assert copy.runpytest_subprocess("--dm-device", "numpy").ret == 0
