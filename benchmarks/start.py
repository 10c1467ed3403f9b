"""The time of a run with one test, as a whole command, beside a one-line test under plain pytest.

No other plugin is loaded on either side. A row with PyTorch has a peer that imports it too. Each
command runs once before it is timed, as in a loop of editing and testing, and only a "first run"
has pytest's cache turned off. Words on the command line choose the rows that contain one of them.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from _timing import children_time

REPEATS = 5
PLAIN = "def test(): pass\n"
TORCH = "import torch\n"
NO_CACHE = ("-p", "no:cacheprovider")
MATRIX = "devmatrix: 1\nrules: [{id: a, when: {platform: rocm}, status: skip, reason: Not yet.}]\n"
OP = """\
from pytest_devmatrix import Op

def pytest_devmatrix_ops():
    return [Op("square", lambda x: x * x, shapes={"x": "rows d"})]
"""
CHECK_KERNEL = """\
import torch
from pytest_devmatrix import check_kernel

def test():
    check_kernel(torch.nn.functional.silu, lambda x: x * x.sigmoid(), (torch.randn(37, 100),))
"""


def case_test(device, op="matmul", kernel="lambda a, b: a @ b"):
    marker = f"@pytest.mark.devmatrix(op={op!r}, dtype='float32', only=[], device={device!r})"
    return f"import pytest\n{marker}\ndef test(case): case.check({kernel})\n"


@dataclass(frozen=True)
class Row:
    name: str
    test: str
    peer: str = PLAIN
    flags: tuple[str, ...] = ()
    conftest: str = ""
    matrix: str = ""
    exit_status: int = 0
    target: str = "none"


ROWS = [
    Row("matmul on NumPy", case_test("numpy"), target="2 in wall time"),
    Row("matmul on PyTorch", case_test("torch"), TORCH + PLAIN, target="1.25 in CPU time"),
    Row("matmul on PyTorch, first run", case_test("torch"), TORCH + PLAIN, NO_CACHE),
    Row(
        "matmul on PyTorch, first run, imported by the test's file",
        TORCH + case_test("torch"),
        TORCH + PLAIN,
        NO_CACHE,
    ),
    Row("check_kernel", CHECK_KERNEL, TORCH + PLAIN),
    Row("check_kernel with a matrix", CHECK_KERNEL, TORCH + PLAIN, matrix=MATRIX),
    Row("an Op on NumPy", case_test("numpy", "square", "lambda x: x * x"), conftest=OP),
    Row(
        "a failure on NumPy, shrunk",
        case_test("numpy", kernel="lambda a, b: a @ b + 1"),
        flags=("-x",),
        exit_status=1,
    ),
    Row("a plain test with a matrix", PLAIN, matrix=MATRIX),
]


def project(folder, test, conftest="", matrix=""):
    folder.mkdir()
    files = {"test_it.py": test, "conftest.py": conftest, "devmatrix.yaml": matrix}
    for name, text in {"pytest.ini": "[pytest]\n", **files}.items():
        if text:
            (folder / name).write_text(text)
    return folder


def seconds(folder, flags, exit_status):
    """Run pytest, and return its wall time and the CPU time of it and its children."""
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-m", "pytest", *flags]
    wall, cpu = time.perf_counter(), children_time()
    ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if ran.returncode != exit_status:
        sys.exit(ran.stdout + ran.stderr)
    return time.perf_counter() - wall, children_time() - cpu


def measure(row, folder):
    """Return the least wall and CPU times of the row's test, and those of its peer."""
    ours = project(folder / "ours", row.test, row.conftest, row.matrix)
    peer = project(folder / "peer", row.peer)
    commands = [(ours, ("-p", "devmatrix", *row.flags), row.exit_status), (peer, (), 0)]
    _, *rounds = ([seconds(*command) for command in commands] for _ in range(1 + REPEATS))
    return [tuple(map(min, zip(*times, strict=True))) for times in zip(*rounds, strict=True)]


def main():
    print("| Run | CPU s | Peer's CPU s | CPU ratio | Wall ratio | Target |")
    print("|---|---|---|---|---|---|")
    for row in ROWS:
        if sys.argv[1:] and not any(word in row.name for word in sys.argv[1:]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            (wall, cpu), (peers_wall, peers_cpu) = measure(row, Path(folder))
        figures = (cpu, peers_cpu, cpu / peers_cpu, wall / peers_wall)
        print("|", " | ".join([row.name, *(f"{x:.2f}" for x in figures), row.target]), "|")


if __name__ == "__main__":
    main()
