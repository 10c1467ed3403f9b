import random

import pytest

from pytest_devmatrix.shards import Timings, planning, split
from pytest_devmatrix.shards.by_files import FileSplit
from pytest_devmatrix.shards.planning import JobLoad, size_jobs


def even(count, seconds, setup=0.0):
    tests = {f"a.py::t{n}": seconds for n in range(count)}
    return Timings(tests, {"a.py": setup})


def load(timings, skipped=()):
    return JobLoad(timings.tests, skipped, timings)


@pytest.mark.parametrize(
    ("timings", "shards"),
    [
        (even(6, 10), 1),
        (even(18, 10), 3),
        (even(19, 10), 4),
        (even(18, 10, 30), 6),
        (even(5, 31), 5),
    ],
)
def test_the_fewest_shards_that_fit_a_minute(timings, shards):
    assert load(timings).fewest_shards(60).shards == shards


@pytest.mark.parametrize("seed", range(5))
def test_the_real_split_fits_and_no_smaller_one_does(seed):
    rng = random.Random(seed)
    tests = {f"m{n % 9}.py::t{n}": rng.uniform(0, 9) for n in range(120)}
    timings = Timings(tests, {f"m{n}.py": rng.uniform(0, 25) for n in range(9)})
    fits = [max(split(tests, total, timings).predicted) <= 60 for total in range(1, 25)]
    assert load(timings).fewest_shards(60).shards == fits.index(True) + 1


def test_a_large_suite_is_searched_in_strides_with_the_same_answer(monkeypatch):
    monkeypatch.setattr(planning, "_TESTS_TO_TRY_ONE_BY_ONE", 0)
    assert load(even(74, 5, 50)).fewest_shards(60).shards == 37


def test_tests_that_the_profile_skips_take_no_time():
    timings = even(60, 10)
    assert load(timings, list(timings.tests)[6:]).fewest_shards(60).shards == 1
    assert load(timings, timings.tests).fewest_shards(60).shards == 1


def test_a_test_longer_than_the_limit_does_not_ask_for_useless_shards():
    timings = Timings({**even(100, 1).tests, "b.py::slow": 120.0})
    assert load(timings).longest == (120, "b.py::slow")
    assert load(timings).fewest_shards(60).shards == 2


def test_a_matrix_that_would_be_too_large_is_shared_by_need():
    sizings = size_jobs([load(even(n, 60)) for n in (600, 200, 1)], 60)
    assert [sizing.shards for sizing in sizings] == [191, 64, 1]


def test_no_job_has_more_shards_than_gitlab_runs_in_parallel():
    assert [sizing.shards for sizing in size_jobs([load(even(250, 60))], 60)] == [200]


def test_a_file_that_cannot_be_shared_gets_no_idle_shards():
    untimed = [f"new.py::t[{n}]" for n in range(100)]
    timings = Timings({f"old.py::t[{n}]": 1.0 for n in range(4)})

    def by_files(total, timings):
        return FileSplit(total, timings, lambda file: True)

    assert JobLoad([*untimed, *timings.tests], (), timings, by_files).fewest_shards(60).shards == 2
    assert JobLoad(untimed, (), Timings(), by_files).fewest_shards(40).shards == 3
