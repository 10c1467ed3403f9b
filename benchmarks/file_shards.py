"""What a shard pays before its first test under --dm-split files, beside pytest-split.

Run: python benchmarks/file_shards.py [--every N] [PYTEST_ARGUMENT...]

With no pytest arguments the suite is made up: 100,000 tests in 160 files of very uneven size. With
arguments, such as "--pyargs scipy.stats", it is that suite, run once first to time its tests.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from pytest_devmatrix import results
from pytest_devmatrix.core.node_ids import file_of

SHARDS, TESTS, FILES, CASES = 16, 100_000, 160, 25
TARGETS = {"CPU time": 0.25, "memory": 0.4}
BALANCE_TARGET = 1.05
OURS = ["-p", "devmatrix", "--dm-device=numpy", "--dm-results=results.jsonl"]
PEER = ["-p", "pytest_split.plugin"]

# Leaves at the moment when the first test would start.
STOP = """
import json, os, resource, pytest

@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    seconds = sum(each.ru_utime + each.ru_stime for each in (own, children))
    with open("cost.json", "w") as file:
        json.dump({"CPU time": seconds, "memory": own.ru_maxrss / 1024}, file)
    os._exit(0)
"""


def write_suite(folder, rng):
    weights = [rng.lognormvariate(0, 1.2) for _ in range(FILES)]
    ids = []
    for number, weight in enumerate(weights):
        count = max(1, round(weight / sum(weights) * TESTS / CASES))
        test = f"@pytest.mark.parametrize('n', range({CASES}))\ndef test_{{}}(n): pass\n"
        text = "import pytest\n" + "".join(map(test.format, range(count)))
        (folder / f"test_{number}.py").write_text(text)
        ids += [f"test_{number}.py::test_{f}[{n}]" for f in range(count) for n in range(CASES)]
    return ids


def run_pytest(folder, *arguments):
    path = os.pathsep.join(map(os.path.abspath, [folder, *sys.path]))
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": path}
    # Both sides find their bytecode cached, as on a runner that keeps its checkout.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-m", "pytest", "-qq", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    # A real suite may have failing tests.
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)


def cost(folder, *arguments):
    run_pytest(folder, "-p", "stop", *arguments)
    return json.loads((folder / "cost.json").read_text())


def last_run(folder):
    return results.read(folder / "results.jsonl")[0]


def made_up_times(folder):
    rng = random.Random(0)
    ids = write_suite(folder, rng)
    cost(folder, *OURS)
    pace = {file: rng.lognormvariate(-2.5, 0.5) for file in dict.fromkeys(map(file_of, ids))}
    times = {id: round(pace[file_of(id)] * rng.lognormvariate(0, 1), 4) for id in ids}
    (folder / ".test_durations").write_text(json.dumps(times))
    return times


def real_times(folder, suite):
    """pytest-split writes the timings that both sides then split by."""
    run_pytest(folder, *OURS, *PEER, "--store-durations", *suite)
    return {cell.id: cell.seconds + sum(cell.setups.values()) for cell in last_run(folder).cells}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="measure only every Nth shard")
    options, suite = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "pytest.ini").write_text("[pytest]\n")
        (folder / "stop.py").write_text(STOP)
        times = real_times(folder, suite) if suite else made_up_times(folder)
        peer = cost(folder, *PEER, f"--splits={SHARDS}", "--group=1", *suite)
        ours = [*OURS, "--dm-split=files", "--dm-timings=.test_durations", *suite]
        costs, headers = [], []
        for index in range(1, SHARDS + 1, options.every):
            costs.append(cost(folder, *ours, f"--dm-shard={index}/{SHARDS}"))
            headers.append(last_run(folder).header)

    files = headers[0].files
    shared = sum(len(shards) > 1 for shards in files.values())
    print(f"{len(times):,} tests in {len(files)} files, {shared} of them shared")
    if options.every == 1 and sorted(id for each in headers for id in each.planned) != sorted(
        times
    ):
        sys.exit("the shards do not add up to the suite")
    least = max(sum(times.values()) / SHARDS, *times.values())
    slowest = max(sum(times[id] for id in each.planned) for each in headers) / least
    print(f"slowest shard: {slowest:.3f} of the lower bound (target {BALANCE_TARGET})")
    met = slowest <= BALANCE_TARGET
    for what, target in TARGETS.items():
        ratios = [each[what] / peer[what] for each in costs]
        print(
            f"{what} before the first test, over pytest-split's {peer[what]:.1f}: "
            f"mean {statistics.mean(ratios):.2f}, worst {max(ratios):.2f} (target {target})"
        )
        met &= statistics.mean(ratios) <= target
    # The targets are for the made-up suite. A real one spends much of its time on imports.
    return 0 if met or suite else 1


if __name__ == "__main__":
    sys.exit(main())
