"""The start of small suites, beside an earlier release of the plugin in the same environment.

Each suite runs to its end in a fresh process. Its tests do nothing, so its time is the start's.
The two sides run at once on one core, so that a machine whose speed varies slows them alike. A
figure is the median ratio of their CPU times.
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
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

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
PAST_THE_START = "five ops' cases, all of which run"
"""This one has no target, since it also times the plugin's work for each of its many cells."""
SUITES = {
    "no matrix and no marker": (None, PLAIN, []),
    "a matrix and no marker": (MATRIX, PLAIN, []),
    "a marker": (MATRIX, MARKED, []),
    "a marker, on every device found": (None, MARKED, []),
    "five ops' cases, of which a few run": (MATRIX, CASES, ["-k", "lu and 6x6"]),
    PAST_THE_START: (MATRIX, CASES, []),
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
    """The CPU seconds of a suite under the plugin in `source`, and the ids of its cells."""
    environment = {
        **os.environ,
        "PYTHONPATH": str(source),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OMP_NUM_THREADS": "1",
    }
    command = [sys.executable, "-m", "pytest", "-p", "devmatrix", "-q", "-rp", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"pytest failed with the plugin in {source}:\n{output}")
    return usage.ru_utime + usage.ru_stime, re.findall(r"^PASSED (.*)", output, re.MULTILINE)


def compare(sides, seconds):
    """The release's time, ours over it, and whether the cells are the same."""
    (_, their_cells), (_, our_cells) = (side() for side in sides)
    turns, end = [], time.monotonic() + seconds
    with ThreadPoolExecutor(2) as pool:
        while not turns or time.monotonic() < end:
            order = sides if len(turns) % 2 else sides[::-1]
            running = {side: pool.submit(side) for side in order}
            turns.append([running[side].result()[0] for side in sides])
    ratio = median(ours / theirs for theirs, ours in turns)
    return median(theirs for theirs, _ in turns), ratio, their_cells == our_cells != []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", default="7eb5bc0", help="the commit to compare with")
    parser.add_argument("--seconds", type=float, default=30, help="how long to repeat each suite")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    missed = False
    with tempfile.TemporaryDirectory() as name:
        release = Path(name) / "release"
        unpack(options.release, release)
        for source in (release, ROOT):
            for package in ("pytest_devmatrix", "reference_ops"):
                compileall.compile_dir(source / package, quiet=1)
        print("| A suite with | The release, s | Ours over it | Same cells |\n|---|---|---|---|")
        for number, (what, (matrix, test, arguments)) in enumerate(SUITES.items()):
            sides = []
            for side, source in enumerate((release, ROOT)):
                write_suite(folder := Path(name) / f"{number}-{side}", matrix, test)
                sides.append(partial(run, source, folder, arguments))
            seconds, ratio, same = compare(sides, options.seconds)
            print(f"| {what} | {seconds:.2f} | {ratio:.3f} | {'yes' if same else 'NO'} |")
            missed |= not same or (ratio > 1 + NOISE and what != PAST_THE_START)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
