"""The built-in rules outlive a library's new wording, and end with the bugs that they are about."""

from pathlib import Path

import pytest
from support.matrices import cell, device

from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.core.cell import CONFORMANCE_PREFIX
from pytest_devmatrix.core.status import Status
from pytest_devmatrix.devices import rule_files
from pytest_devmatrix.matrix import load

# Only the library's wording tells these failures from others that the same cells can have.
NEEDS_WORDING = {"builtin:cuda-half-fft-sizes"}


@pytest.fixture(scope="module")
def matrix():
    files = [(b.name, path) for b in builtin_backends() for path in rule_files(b)]
    return load([], root=Path(), backend_files=files)


def verdict(matrix, name, version, **axes):
    on = device(name, version=version, machine="x86_64")
    return matrix.verdict(cell(f"{CONFORMANCE_PREFIX}test_x.py::test", on, impl="native", **axes))


def test_no_rule_reads_the_text_of_a_librarys_error(matrix):
    """An `AssertionError` is the judge's, whose wording is ours."""
    reading = {
        rule.id
        for rule in matrix.rules
        if rule.match and rule.raises != ("AssertionError",) and not rule.allows_text("reworded")
    }
    assert reading <= NEEDS_WORDING


def test_numpy_may_reword_its_refusal_of_bfloat16(matrix):
    found = verdict(matrix, "numpy-cpu", "2.6.0", op="ifft", dtype="bfloat16", phase="forward")
    assert found.excuse(TypeError("in other words")).id == "builtin:numpy-bfloat16-fft-scale"
    assert found.excuse(AssertionError("result: 3 of 3 elements are off")) is None


@pytest.mark.parametrize(("version", "is_broken"), [("0.12.0", True), ("0.12.1", False)])
def test_jax_has_float16_attention_from_the_version_that_mended_it(matrix, version, is_broken):
    found = verdict(matrix, "jax-cpu", version, op="attention", dtype="float16", phase="forward")
    assert (found.status is Status.BROKEN) == is_broken
