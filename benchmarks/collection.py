"""The plugin's cost at collection, beside plain ``pytest.mark.parametrize`` with as many items.

Each figure is the best of several fresh processes: CPU time and peak memory of the whole run.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

DTYPES = ["float16", "bfloat16", "float32", "float64", "complex64"]
NDIMS = [1, 2, 3, 4, 5]
LAYOUTS = ["channels_first", "channels_last"]
OPS = ["conv", "max_pool", "avg_pool", "fft", "lu", "logm", "gru", "lstm"]
DEVICES = ["numpy-cpu", "strict-cpu"]
CELLS_A_TEST = len(DEVICES) * len(DTYPES) * len(NDIMS) * len(LAYOUTS)
TESTS_A_FILE = 10
LISTED = 30_000

MARKED = """
@pytest.mark.devmatrix(op={op!r}, dtype={dtypes})
def test_{n}(device, dtype, ndim, layout): pass
"""
PLAIN = f"""
@pytest.mark.parametrize("layout", {LAYOUTS})
@pytest.mark.parametrize("ndim", {NDIMS})
@pytest.mark.parametrize("dtype", {DTYPES})
@pytest.mark.parametrize("device", {DEVICES})
def test_{{n}}(device, dtype, ndim, layout): pass
"""
# The classes and names are those that PyTorch's `instantiate_device_type_tests` makes.
GENERATED = """
class TestOpsCPU: pass
for name in {names}:
    setattr(TestOpsCPU, name, lambda self: None)
"""
# The plugin leaves each verdict until its cell runs; this asks for all of them at once.
JUDGE_EVERY_CELL = """
def pytest_collection_finish(session):
    from pytest_devmatrix.plugin.activation import activate
    runner = activate(session.config)
    for item in session.items:
        runner.project.matrix.verdict(runner.cells.cell_of(item))
"""
# Leaves out the start of Python and the import of pytest, whose noise would drown the figure.
TIME_THE_PLUGIN = """
import sys, time
import pytest

began = time.process_time()
status = pytest.main(sys.argv[1:])
print(time.process_time() - began, file=sys.stderr)
sys.exit(status)
"""


def write_suite(folder, template, cells):
    folder.mkdir()
    (folder / "pytest.ini").write_text("[pytest]\n")
    files = cells // (CELLS_A_TEST * TESTS_A_FILE)
    for file in range(files):
        tests = (
            template.format(n=n, op=OPS[(file + n) % len(OPS)], dtypes=DTYPES)
            for n in range(TESTS_A_FILE)
        )
        (folder / f"test_{file}.py").write_text("import pytest\n" + "".join(tests))
    return files


def write_matrix(folder, files, count=1000):
    rng = random.Random(0)

    def test():
        return f"test_{rng.randrange(files)}.py::test_{rng.randrange(TESTS_A_FILE)}"

    kinds = [
        lambda: {"platform": "rocm", "rocm": f"<{rng.randint(3, 7)}", "op": rng.choice(OPS)},
        lambda: {"op": rng.choice(OPS), "dtype": rng.choice(DTYPES), "ndim": rng.choice(NDIMS)},
        lambda: {"backend": "strict", "needs": "pool_5d", "dtype": rng.choice(DTYPES)},
        lambda: {"test": test(), "dtype": "half"},
        lambda: {"test": test(), "params": {"ndim": f">={rng.choice(NDIMS)}"}},
    ]
    lines = ["devmatrix: 1", "devices: [numpy, strict]", "rules:"]
    for n in range(count):
        when = json.dumps(kinds[n % len(kinds)]())
        lines.append(f"  - {{id: rule-{n}, when: {when}, status: skip, reason: number {n}}}")
    (folder / "devmatrix.yaml").write_text("\n".join(lines))


def run(folder, command):
    """CPU seconds, peak MB and standard error of one process."""
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            [sys.executable, *command, "-p", "no:cacheprovider", "-qq"],
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        text = errors.read()
    if process.returncode:
        sys.exit(f"pytest failed in {folder}:\n{text}")
    megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / megabyte, text


def collect(root, cells, repeats):
    plain, marked = root / f"plain-{cells}", root / f"marked-{cells}"
    write_suite(plain, PLAIN, cells)
    write_matrix(marked, write_suite(marked, MARKED, cells))
    (marked / "judge_every_cell.py").write_text(JUDGE_EVERY_CELL)
    pytest = ["-m", "pytest", "--collect-only"]
    runs = {
        "plain": (plain, pytest),
        "marked": (marked, [*pytest, "-p", "devmatrix"]),
        "judged": (marked, [*pytest, "-p", "devmatrix", "-p", "judge_every_cell"]),
    }
    seen = [{name: run(*how)[:2] for name, how in runs.items()} for _ in range(repeats)]
    return {name: min(each[name] for each in seen) for name in runs}


def seconds_added_by_lists(root, repeats):
    """Compare a rule that lists every test of a suite with one that has no list."""
    (folder := root / "listed").mkdir()
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "judge_every_cell.py").write_text(JUDGE_EVERY_CELL)
    ids, keys = [], []
    for file in range(LISTED // 1000):
        names = [f"test_reference_{file}_op{n // 5}_cpu_{DTYPES[n % 5]}" for n in range(1000)]
        (folder / f"test_{file}.py").write_text(GENERATED.format(names=names))
        ids += (f"test_{file}.py::TestOpsCPU::{name}" for name in names)
        keys += (f"{name} (__main__.TestOpsCPU)" for name in names)
    (folder / "skips.txt").write_text("\n".join(ids))
    (folder / "skips.json").write_text(json.dumps(dict.fromkeys(keys, ("", [""])), indent=2))
    whens = {
        "none": "device: numpy-cpu",
        "text": "listed_in: skips.txt",
        "JSON": "listed_in: skips.json",
    }
    seen = {form: [] for form in whens}
    for form, when in [*whens.items()] * repeats:
        rule = f"{{id: listed, when: {{{when}}}, status: unsupported, reason: listed}}"
        (folder / "devmatrix.yaml").write_text(f"devmatrix: 1\ndevices: numpy\nrules: [{rule}]")
        command = ["-m", "pytest", "--collect-only", "-p", "devmatrix", "-p", "judge_every_cell"]
        seen[form].append(run(folder, command)[0])
    without = min(seen.pop("none"))
    return {form: min(times) - without for form, times in seen.items()}


def idle_milliseconds(root, repeats):
    folder = root / "idle"
    folder.mkdir()
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "test_it.py").write_text("".join(f"def test_{n}(): pass\n" for n in range(100)))
    # `-p NAME` makes pytest search the installed packages, so the peer pays for that too.
    (folder / "nothing.py").write_text("")
    seen = {"devmatrix": [], "nothing": []}
    for _ in range(repeats):
        for plugin, times in seen.items():
            times.append(float(run(folder, ["-c", TIME_THE_PLUGIN, "-p", plugin])[2]))
    return 1000 * (min(seen["devmatrix"]) - min(seen["nothing"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as name:
        small, large = (collect(Path(name), cells, repeats) for cells in (10_000, 100_000))
        idle = idle_milliseconds(Path(name), 10 * repeats)
        lists = seconds_added_by_lists(Path(name), repeats)
    growth = (large["marked"][0] / 100_000) / (small["marked"][0] / 10_000)
    rows = [
        ("CPU time, 100,000 cells, over plain", large["marked"][0] / large["plain"][0], 1.25),
        ("Peak memory, over plain", large["marked"][1] / large["plain"][1], 1.25),
        ("CPU time with every verdict too", large["judged"][0] / large["plain"][0], None),
        ("CPU time for a cell, 100,000 over 10,000", growth, 1.0),
        ("Added to 100 tests that do not use the plugin, ms", idle, 10),
        *((f"Added by a list of {LISTED:,} in {form}, s", lists[form], 1.0) for form in lists),
    ]
    print(f"Plain: {large['plain'][0]:.1f} s and {large['plain'][1]:.0f} MB for 100,000 items.\n")
    print("| Under 1,000 rules | Measured | At most |\n|---|---|---|")
    for what, figure, limit in rows:
        print(f"| {what} | {figure:.2f} | {limit or ''} |")
    return int(any(limit and figure > limit for _, figure, limit in rows))


if __name__ == "__main__":
    sys.exit(main())
