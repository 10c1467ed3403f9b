"""Runs and commands as whole processes, each over the CPU time of a peer that does the least.

Those that read a suite get a small one, and one with ten times the tests and ten times the rules.
Arguments choose rows by a part of their names. A row that reads results needs `tests` chosen too.
"""

import random
import shlex
import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

from _timing import best_times, children_time

SMALL, LARGE, MOST_GROWTH = 400, 4000, 12
DTYPES = ("float16", "float32", "float64", "complex64")
ROWS = (1, 16, 17, 128, 4097)
CELLS_A_TEST = len(DTYPES) * len(ROWS)
MARKS = {
    "plain": f"@pytest.mark.parametrize('dtype', {DTYPES})",
    "marked": f"@pytest.mark.devmatrix(op='matmul', dtype={list(DTYPES)})",
}
HEAD = "devmatrix: 1\ndevices: [numpy]\nrules:\n"

PYTEST = "-m pytest -q --tb=no -p no:cacheprovider"
RUN, DEVMATRIX = f"{PYTEST} -p devmatrix", "-m pytest_devmatrix"
PEERS = {
    "pytest": f"{PYTEST} test_plain.py",
    "pytest, with `-k` for a quarter": f"{PYTEST} test_plain.py -k float32",
    "`--collect-only`": f"{PYTEST} test_plain.py --collect-only -q",
    "`--collect-only`, flat": f"{PYTEST} flat.py --collect-only -q",
    "PyYAML": "-c \"import yaml; yaml.load(open('devmatrix.yaml'), yaml.CSafeLoader)\"",
    "`json.loads`": "-c \"import json; list(map(json.loads, open('marked.jsonl')))\"",
    "`python -c pass`": "-c pass",
    "`import pytest`": "-c 'import pytest'",
    "`import torch`": "-c 'import torch'",
    "NumPy, rewriting the files": '-c "import glob, numpy as np\n'
    "for path in glob.glob('vectors/*'): np.savez('copy', **np.load(path))\"",
    "as many plain tests": f"{PYTEST} many.py --collect-only -q",
}
# Each row has our command and its peer. The first two write the results that later ones read.
ON_A_SUITE = {
    "plain tests": (f"{RUN} test_plain.py --dm-results=plain.jsonl", "pytest"),
    "marked tests": (f"{RUN} test_marked.py --dm-results=marked.jsonl", "pytest"),
    "`--dm-shard 1/4`": (
        f"{RUN} test_marked.py --dm-shard=1/4 --dm-results=shard.jsonl",
        "pytest, with `-k` for a quarter",
    ),
    "stale rules": (
        f"{RUN} flat.py --collect-only -q --dm-matrix=renamed.yaml",
        "`--collect-only`, flat",
    ),
    "`check`": (f"{DEVMATRIX} check", "PyYAML"),
    "`check --results`": (f"{DEVMATRIX} check --results marked.jsonl", "`json.loads`"),
    "`show`": (f"{DEVMATRIX} show --profile h100 --profile mi300", "PyYAML"),
    "`explain`, a test": (f"{DEVMATRIX} explain test_marked.py::test_1", "`--collect-only`"),
    "`explain`, a file": (f"{DEVMATRIX} explain test_marked.py", "`--collect-only`"),
    "`plan`": (
        f"{DEVMATRIX} plan --profile h100 --minutes 1 -- test_marked.py",
        "`--collect-only`",
    ),
    "`merge`": (f"{DEVMATRIX} merge marked.jsonl -o merged.jsonl", "`json.loads`"),
    "`diff`": (f"{DEVMATRIX} diff plain.jsonl marked.jsonl", "`json.loads`"),
    "`learn`": (f"{DEVMATRIX} learn marked.jsonl", "`json.loads`"),
    "`audit`": (f"{DEVMATRIX} audit -- test_marked.py", "pytest"),
}
ALONE = {
    "`--help`": (f"{DEVMATRIX} --help", "`python -c pass`"),
    "`check --help`": (f"{DEVMATRIX} check --help", "`import pytest`"),
    "`schema`": (f"{DEVMATRIX} schema", "`import pytest`"),
    "`devices torch`": (f"{DEVMATRIX} devices torch", "`import torch`"),
    "`export` of `conv` in float32": (
        f"{DEVMATRIX} export vectors --op conv --dtype float32",
        "NumPy, rewriting the files",
    ),
    "`conformance --collect-only`": (
        f"{DEVMATRIX} conformance --collect-only -qq --dm-device numpy",
        "as many plain tests",
    ),
}
CONFORMANCE_CELLS = 18_700


def suite(mark, cells):
    """One test in twenty fails on its largest size."""
    tests = (
        f"{mark}\n@pytest.mark.parametrize('rows', {ROWS})\n"
        f"def test_{n}(dtype, rows): assert rows < {4097 if n % 20 == 0 else 9999}\n"
        for n in range(cells // CELLS_A_TEST)
    )
    return "import pytest\n" + "".join(tests)


def matrix(cells):
    """A rule for every ten cells skips a dtype or a size of one test, most often on some GPU."""
    rng = random.Random(0)
    places = (
        "platform: rocm",
        "platform: cuda, cuda: '<12'",
        "device: torch-mps",
        "backend: numpy",
    )
    parts = [*(f"dtype: {name}" for name in DTYPES), *(f"params: {{rows: {n}}}" for n in ROWS)]
    choices = list(product(places, parts, range(cells // CELLS_A_TEST)))
    rules = (
        f"- {{id: r{id}, when: {{{place}, {part}, test: '*.py::test_{n}'}}, status: unsupported, "
        f"reason: number {id}}}\n"
        for id, (place, part, n) in enumerate(rng.sample(choices, cells // 10))
    )
    return HEAD + "".join(rules)


def write_flat_suite(folder, cells):
    """Each cell is a function, as in PyTorch's suite. A rule names one in a hundred wrongly."""
    names = [f"test_reference_op{n // 4}_cpu_{DTYPES[n % 4]}" for n in range(cells)]
    (folder / "flat.py").write_text("".join(f"def {name}(): pass\n" for name in names))
    rule = "- {{id: {0}, when: {{test: 'flat.py::{0}_old'}}, status: skip, reason: why}}\n"
    (folder / "renamed.yaml").write_text(HEAD + "".join(map(rule.format, names[::100])))


def python(folder, arguments):
    command = [sys.executable, *shlex.split(arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(f"{arguments}:\n{done.stderr or done.stdout}")


def measure(folder, command, peer):
    """Return our seconds, and their ratio to the peer's."""
    runs = [partial(python, folder, arguments) for arguments in (command, PEERS[peer])]
    ours, theirs = best_times(runs, 2, children_time)
    return ours, ours / theirs


def chosen(rows):
    return {name: row for name, row in rows.items() if any(map(name.count, sys.argv[1:] or [""]))}


def main():
    missed = False
    with tempfile.TemporaryDirectory() as name:
        small, large, empty = folders = [Path(name, each) for each in ("small", "large", "empty")]
        for folder in folders:
            folder.mkdir()
            (folder / "pytest.ini").write_text("[pytest]\n")
        for folder, cells in ((small, SMALL), (large, LARGE)):
            (folder / "devmatrix.yaml").write_text(matrix(cells))
            write_flat_suite(folder, cells)
            for kind, mark in MARKS.items():
                (folder / f"test_{kind}.py").write_text(suite(mark, cells))
        (empty / "many.py").write_text(suite(MARKS["plain"], CONFORMANCE_CELLS))

        print(f"| Work | Peer | {SMALL} tests | {LARGE:,} tests | Seconds | Growth |")
        print("|---|---|---|---|---|---|")
        for work, (command, peer) in chosen(ON_A_SUITE).items():
            (few, low), (many, high) = (measure(each, command, peer) for each in (small, large))
            figures = f"{low:.2f} | {high:.2f} | {many:.2f} | {many / few:.1f}"
            print(f"| {work} | {peer} | {figures} |", flush=True)
            missed |= many / few > MOST_GROWTH
        print("\n| Work | Peer | Ratio | Seconds |\n|---|---|---|---|")
        for work, (command, peer) in chosen(ALONE).items():
            seconds, ratio = measure(empty, command, peer)
            print(f"| {work} | {peer} | {ratio:.2f} | {seconds:.2f} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
