"""How evenly shards are filled, beside pytest-split and pytest-shard, and what it costs to do.

Run: python benchmarks/shards.py
"""

import random
import sys
import time
from collections import namedtuple

from pytest_devmatrix import shards as split
from pytest_devmatrix.core.node_ids import file_of

try:
    from pytest_shard.pytest_shard import filter_items_by_shard
    from pytest_split.algorithms import Algorithms
except ImportError:
    sys.exit("The peers are missing: pip install pytest-split pytest-shard")

SEEDS = range(5)
BALANCE_TARGET = 1.05
DTYPES = ("float16", "bfloat16", "float32", "float64", "complex64", "complex128")
SKIPPED_DTYPES = ("complex64", "complex128")

Item = namedtuple("Item", "nodeid")


def make_suite(seed, tests, modules):
    """Log-normal module sizes, test times and set-ups; a rule skips two dtypes of the six."""
    rng = random.Random(seed)
    weights = [rng.lognormvariate(0, 0.8) for _ in range(modules)]
    scale = tests / len(DTYPES) / sum(weights)
    times, setups = {}, {}
    for number, weight in enumerate(weights):
        module = f"tests/ops/test_op{number:04}.py"
        setups[module] = rng.lognormvariate(0.5, 1.0)
        pace = rng.lognormvariate(-2.5, 0.7)
        for function in range(max(1, round(weight * scale))):
            typical = pace * rng.lognormvariate(0, 1.3)
            for dtype in DTYPES:
                seconds = 0.0 if dtype in SKIPPED_DTYPES else typical * rng.lognormvariate(0, 0.4)
                times[f"{module}::test_{function}[cupy-rocm-{dtype}]"] = seconds
    return split.Timings(times, setups)


def over_lower_bound(shards, suite):
    """The slowest shard's true time over all test time plus each set-up once, divided by N."""
    assert sorted(id for shard in shards for id in shard) == sorted(suite.tests)
    slowest = max(
        sum(suite.tests[id] for id in shard)
        + sum(suite.setups[module] for module in {file_of(id) for id in shard if suite.tests[id]})
        for shard in shards
    )
    return slowest * len(shards) / (sum(suite.tests.values()) + sum(suite.setups.values()))


def by_devmatrix(suite, total):
    return split.split(suite.tests, total, suite).shards


def by_pytest_split(algorithm):
    def shards(suite, total):
        # pytest-split bills a module's set-up to the first test that runs.
        durations, unpaid = dict(suite.tests), dict(suite.setups)
        for id, seconds in suite.tests.items():
            if seconds:
                durations[id] += unpaid.pop(file_of(id), 0.0)
        groups = Algorithms[algorithm].value(total, [Item(id) for id in suite.tests], durations)
        return [[item.nodeid for item in group.selected] for group in groups]

    return shards


def by_pytest_shard(suite, total):
    items = [Item(id) for id in suite.tests]
    return [[item.nodeid for item in filter_items_by_shard(items, k, total)] for k in range(total)]


def balance():
    splitters = {
        "devmatrix": by_devmatrix,
        "pytest-split, duration_based_chunks": by_pytest_split("duration_based_chunks"),
        "pytest-split, least_duration": by_pytest_split("least_duration"),
        "pytest-shard": by_pytest_shard,
    }
    suites = [make_suite(seed, 10_000, 200) for seed in SEEDS]
    print(f"Slowest shard over the lower bound: the range over {len(suites)} seeded suites of")
    print("about 10,000 tests in 200 modules.\n")
    print(f"| Shards | Target | {' | '.join(splitters)} |\n|---|---|{'---|' * len(splitters)}")
    met = True
    for total in (8, 16):
        ratios = {
            name: [over_lower_bound(splitter(suite, total), suite) for suite in suites]
            for name, splitter in splitters.items()
        }
        ranges = " | ".join(f"{min(each):.3f} to {max(each):.3f}" for each in ratios.values())
        print(f"| {total} | {BALANCE_TARGET} | {ranges} |")
        met &= max(ratios["devmatrix"]) <= BALANCE_TARGET
    return met


def cpu_seconds(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def speed():
    suite = make_suite(0, 100_000, 2_000)
    ids = list(suite.tests)
    half = split.Timings(dict(list(suite.tests.items())[::2]), suite.setups)
    rows = [
        ("split into 16", 1, cpu_seconds(lambda: split.split(ids, 16, suite))),
        ("split into 256", 1, cpu_seconds(lambda: split.split(ids, 256, suite))),
        ("split into 16, half of them timed", 1, cpu_seconds(lambda: split.split(ids, 16, half))),
        (
            "split into 16, no timings",
            1,
            cpu_seconds(lambda: split.split(ids, 16, split.NO_TIMINGS)),
        ),
    ]

    print(f"\n| {len(ids):,} tests | Target, s | CPU time, s |\n|---|---|---|")
    for work, target, seconds in rows:
        print(f"| {work} | {target} | {seconds:.2f} |")
    return all(seconds < target for _, target, seconds in rows)


if __name__ == "__main__":
    sys.exit(0 if all([balance(), speed()]) else 1)
