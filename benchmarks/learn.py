"""``devmatrix learn``: its time on 100,000 cells, and its rules beside the built-in ones.

The second part runs the conformance suite twice, which takes minutes; --speed leaves it out.
"""

import itertools
import random
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from _timing import children_time

from pytest_devmatrix import results
from pytest_devmatrix.core.axes import OPS
from pytest_devmatrix.core.device import DeviceInfo
from pytest_devmatrix.core.dtypes import GROUPS
from pytest_devmatrix.core.plurals import counted
from pytest_devmatrix.core.status import Outcome
from pytest_devmatrix.matrix import load
from pytest_devmatrix.results import CellRecord, EndRecord, Failure, FailureKind, RunRecord

CELLS = 100_000
MOST_SECONDS = 10
MOST_RULES_RATIO = 1.5
DEVICES = ("cupy-rocm", "torch-rocm", "jax-rocm")
WRONG = Failure(FailureKind.ASSERTION, "12 of 64 elements are off", "AssertionError")


def marked_cells(stray):
    """Thirty gaps of a device, an op and some dtypes, and a share of failures with no pattern."""
    rng = random.Random(0)
    groups = ("half", "complex", "floating")
    gaps = {(rng.choice(DEVICES), rng.choice(OPS)): rng.choice(groups) for _ in range(30)}
    grid = itertools.product(range(CELLS), DEVICES, OPS, GROUPS["inexact"])
    for case, device, op, dtype in itertools.islice(grid, CELLS):
        failure = WRONG if rng.random() < stray else None
        if dtype in GROUPS.get(gaps.get((device, op)), ()):
            failure = Failure(FailureKind.EXCEPTION, f"{op} has no {dtype}", "NotImplementedError")
        yield CellRecord(
            f"tests/test_{op}.py::test_op[{device}-{dtype}-case{case}]",
            device,
            Outcome.FAILED if failure else Outcome.PASSED,
            axes={"op": op, "dtype": dtype, "ndim": 1 + case % 5},
            params={"case": f"case{case}"},
            failure=failure,
        )


def unmarked_cells(stray):
    rng = random.Random(0)
    for file, test, n in itertools.product(range(200), range(25), range(20)):
        fails = file % 50 == 0 or (test == file and n > 12) or rng.random() < stray
        yield CellRecord(
            f"tests/part{file % 10}/test_{file}.py::test_{test}[{n}]",
            DEVICES[0],
            Outcome.FAILED if fails else Outcome.PASSED,
            marked=False,
            params={"n": n, "seed": rng.randrange(10**6)},
            failure=WRONG if fails else None,
        )


def save(cells, path):
    cells = tuple(cells)
    devices = tuple(DeviceInfo.from_json({"name": name}) for name in DEVICES)
    header = RunRecord(devices, (), tuple(cell.id for cell in cells), "")
    with closing(results.Writer(path)) as writer:
        writer.write(header)
        for cell in cells:
            writer.write(cell)
        writer.write(EndRecord(1, 1.0))


def learn(folder):
    """The CPU seconds of the whole command, and its rules."""
    began = children_time()
    command = [sys.executable, "-m", "pytest_devmatrix", "learn", "results.jsonl"]
    text = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    seconds = children_time() - began
    (folder / "learnt.yaml").write_bytes(text)
    return seconds, load([folder / "learnt.yaml"], root=folder).project_rules


def speed(folder):
    for name, cells in (
        ("marked, 30 gaps", marked_cells(0)),
        ("marked, 30 gaps and 2% stray failures", marked_cells(0.02)),
        ("unmarked, 2% stray failures", unmarked_cells(0.02)),
    ):
        save(cells, folder / "results.jsonl")
        seconds, rules = learn(folder)
        figure = f"{seconds:.1f} s of CPU, {counted(len(rules), 'rule')}"
        yield f"{CELLS:,} cells: {name}", figure, f"under {MOST_SECONDS} s", seconds < MOST_SECONDS


def run_suite(folder, *arguments):
    command = [sys.executable, "-m", "pytest_devmatrix", "conformance", "--dm-device=cpu"]
    command += ["--dm-results=results.jsonl", "--tb=no", *arguments]
    status = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False).returncode
    (run,) = results.read(folder / "results.jsonl")
    return status, {cell.id for cell in run.cells if cell.outcome is Outcome.PASSED}


def quality(folder, arguments):
    ours = [rule for rule in load([], root=folder).rules if rule.path.stem == "cpu"]
    (folder / "devmatrix.yaml").write_text(f"devmatrix: 1\ndisable: {[r.id for r in ours]}\n")
    _, passed = run_suite(folder, *arguments)
    _, rules = learn(folder)
    both = ("--dm-matrix=devmatrix.yaml", "--dm-matrix=learnt.yaml")
    status, passed_again = run_suite(folder, *both, *arguments)
    lost, ratio = len(passed - passed_again), len(rules) / len(ours)
    yield "conformance suite: exit status with the learnt rules", status, 0, status == 0
    yield f"of {len(passed):,} cells that passed, those that no longer do", lost, 0, not lost
    figure = f"{len(rules)} / {len(ours)} = {ratio:.2f}"
    few = ratio <= MOST_RULES_RATIO
    yield "learnt rules over built-in", figure, f"at most {MOST_RULES_RATIO}", few


def main(arguments):
    """Other arguments than --speed go to pytest."""
    print("| Work | Figure | Target |")
    print("|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "pytest.ini").write_text("[pytest]\n")
        rest = () if "--speed" in arguments else quality(folder, arguments)
        for work, figure, target, met in itertools.chain(speed(folder), rest):
            print(f"| {work} | {figure} | {target} |", flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
