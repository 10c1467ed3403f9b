"""Giving files to shards from the timings alone."""

import random
from collections import Counter

import pytest

from pytest_devmatrix.core.node_ids import file_of
from pytest_devmatrix.shards import Timings
from pytest_devmatrix.shards.by_files import FileSplit


def timings_of(files, setups=None):
    tests = {f"{file}::t[{n}]": cost for file in files for n, cost in enumerate(files[file])}
    return Timings(tests, setups or {})


def run_shards(timings, total, ids=None):
    """Each shard's tests, as it finds them from its own files alone."""
    ids = list(timings.tests) if ids is None else ids
    files = set(map(file_of, ids))
    shards = []
    for index in range(total):
        split = FileSplit(total, timings, files.__contains__)
        own = {file: each for file in files if index in (each := split.shards_of(file))}
        collected = [id for id in ids if file_of(id) in own]
        random.Random(index).shuffle(collected)
        shards.append([id for id, n in split.divide(collected, own).items() if n == index])
    return shards


def slowest(timings, shards):
    return max(map(FileSplit(1, timings, lambda file: True).seconds, shards))


def test_a_large_file_is_shared_by_as_few_as_will_do_and_no_other_is_shared():
    timings = timings_of({"big.py": [1] * 250, **{f"{n}.py": [1] * 10 for n in range(55)}})
    split = FileSplit(8, timings, lambda file: True)
    assert len(split.shards_of("big.py")) == 3
    assert sum(len(split.shards_of(f"{n}.py")) > 1 for n in range(55)) <= 2
    assert slowest(timings, run_shards(timings, 8)) <= 104


def test_one_file_more_than_there_are_shards_does_not_double_a_shard():
    timings = timings_of({f"{n}.py": [1] * 100 for n in range(5)})
    assert slowest(timings, run_shards(timings, 4)) == 125


def test_a_file_whose_time_is_its_set_up_is_not_shared():
    timings = timings_of({"a.py": [0.01] * 50, "b.py": [1]}, {"a.py": 100})
    assert len(FileSplit(4, timings, lambda file: True).shards_of("a.py")) == 1


def test_the_timings_of_files_that_are_not_in_the_run_take_no_shard():
    timings = timings_of({"gone.py": [1000], "a.py": [1] * 10, "b.py": [1] * 10})
    ids = [id for id in timings.tests if "gone" not in id]
    assert list(map(len, run_shards(timings, 2, ids))) == [10, 10]


@pytest.mark.parametrize("seed", range(25))
def test_each_test_runs_once_whatever_the_timings_lack(seed):
    rng = random.Random(seed)
    files = {
        f"t/{n}.py": [rng.choice([0, rng.expovariate(1)]) for _ in range(rng.choice([1, 5, 80]))]
        for n in range(rng.randint(1, 12))
    }
    timings = timings_of(files, {file: rng.choice([0, 0, 5]) for file in files})
    ids = [id for id in timings.tests if rng.random() < 0.9]
    ids += [f"t/{rng.randint(0, 15)}.py::new[{n}]" for n in range(rng.randint(0, 30))]
    shards = run_shards(rng.choice([timings, timings, Timings()]), rng.randint(1, 9), ids)
    assert Counter(id for shard in shards for id in shard) == Counter(ids)


@pytest.mark.parametrize("seed", range(5))
def test_very_uneven_files_end_near_the_lower_bound(seed):
    rng = random.Random(seed)
    sizes = [1 + int(rng.lognormvariate(3, 1.5)) for _ in range(60)]
    files = {f"{n}.py": [rng.lognormvariate(0, 1) for _ in range(k)] for n, k in enumerate(sizes)}
    timings = timings_of(files)
    least = max(sum(timings.tests.values()) / 8, *timings.tests.values())
    assert slowest(timings, run_shards(timings, 8)) <= 1.05 * least
