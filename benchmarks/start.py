"""The start of small suites, beside an earlier release of the plugin in the same environment.

Each suite runs to its end in a fresh process. Its tests do nothing, so all its time is the start.
The two sides take turns, and a figure is the ratio of their least CPU times.
"""

import argparse
import compileall
import io
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from _timing import best_times, children_time

ROOT = Path(__file__).parents[1]
MATRIX = """\
devmatrix: 1
include: [builtin:rocm]
devices: [numpy]
rules:
  - {id: half, when: {platform: rocm, dtype: float16}, status: unsupported, reason: not built}
"""
PLAIN = "def test_it(): pass\n"
MARKED = """\
import pytest
@pytest.mark.devmatrix(dtype=["float32", "float64"])
def test_it(xp, dtype): pass
"""
CASES = """\
import pytest
@pytest.mark.devmatrix(op=["conv", "max_pool", "fft", "lu", "lstm"], dtype="float32")
def test_it(op, case): pass
"""
SHARD = ["--dm-shard=1/2", "--dm-results=results.jsonl"]
SUITES = {
    "no matrix and no marker": (None, PLAIN, []),
    "a matrix and no marker": (MATRIX, PLAIN, []),
    "a marker": (MATRIX, MARKED, []),
    "a marker, on every device found": (None, MARKED, []),
    "a marker, with `case`": (MATRIX, CASES, []),
    "a marker, as a shard with a results file": (MATRIX, MARKED, SHARD),
    "a marker, on a worker of pytest-xdist": (MATRIX, MARKED, ["-p", "xdist", "-n", "1"]),
}
NOISE = 0.02
"""By how much a ratio may exceed 1 when both sides are the same code."""


def unpack(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        sys.exit(f"cannot read {commit} from git: {archive.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


def write_suite(folder, matrix, test):
    folder.mkdir()
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "test_it.py").write_text(test)
    if matrix is not None:
        (folder / "devmatrix.yaml").write_text(matrix)


def run(source, folder, arguments):
    """Run a suite with the plugin in `source`, and return the ids of its cells."""
    environment = {
        **os.environ,
        "PYTHONPATH": str(source),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OMP_NUM_THREADS": "1",
    }
    command = [sys.executable, "-m", "pytest", "-p", "devmatrix", "-q", "-rp", *arguments]
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"pytest failed with the plugin in {source}:\n{done.stdout}{done.stderr}")
    return re.findall(r"^PASSED (.*)", done.stdout, re.MULTILINE)


def compare(release, folder, arguments, repeats):
    """The release's seconds, ours over them, and whether the cells are the same."""
    sides = [partial(run, source, folder, arguments) for source in (release, ROOT)]
    their_cells, our_cells = (side() for side in sides)
    theirs, ours = best_times(sides, repeats, children_time)
    return theirs, ours / theirs, bool(our_cells) and our_cells == their_cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", default="7eb5bc0", help="the commit to compare with")
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    missed = False
    with tempfile.TemporaryDirectory() as name:
        release = Path(name) / "release"
        unpack(options.release, release)
        for source in (release, ROOT):
            for package in ("pytest_devmatrix", "reference_ops"):
                compileall.compile_dir(source / package, quiet=1)
        print("| A suite with | The release, s | Ours over it | Same cells |\n|---|---|---|---|")
        for number, (what, (matrix, test, arguments)) in enumerate(SUITES.items()):
            write_suite(folder := Path(name) / str(number), matrix, test)
            seconds, ratio, same = compare(release, folder, arguments, options.repeats)
            print(f"| {what} | {seconds:.2f} | {ratio:.2f} | {'yes' if same else 'NO'} |")
            missed |= ratio > 1 + NOISE or not same
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
