import itertools
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_devmatrix.results.fingerprint import fingerprint_of
from pytest_devmatrix.shards import NO_TIMINGS, Timings, split

SCOPES = [".", "p", "p/a.py", "p/a.py::A", "p/a.py::A::B", "p/b.py", "c[1].py"]
IDS = st.text(max_size=6) | st.builds(
    "{}::t{}[{}]".format,
    st.sampled_from(SCOPES[2:]),
    st.integers(0, 5),
    st.text("ab-:/[]\udc80", max_size=6),
)
SECONDS = st.just(0.0) | st.floats(0, 3) | st.floats(0, 1e6)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    timed=st.lists(st.tuples(IDS, st.none() | SECONDS), max_size=40),
    setups=st.dictionaries(st.sampled_from(SCOPES), SECONDS),
    total=st.integers(1, 50),
    seed=st.integers(0, 99),
)
def test_the_shards_are_a_partition_that_no_order_changes(timed, setups, total, seed):
    rng = random.Random(seed)
    ids = [id for id, _ in timed]
    tests = {id: seconds for id, seconds in timed if seconds is not None}
    whole = split(ids, total, Timings(tests, setups))
    assert len(whole.shards) == len(whole.predicted) == total
    assert sorted(itertools.chain(*whole.shards)) == sorted(set(ids))
    assert whole.fingerprint == fingerprint_of([list(shard) for shard in whole.shards])

    def shuffled(items):
        return rng.sample(list(items), len(items))

    reordered = Timings(dict(shuffled(tests.items())), dict(shuffled(setups.items())))
    assert split(shuffled(ids + ids[:3]), total, reordered) == whole


def test_the_split_is_the_same_on_every_machine():
    ids = [f"m{n % 7}.py::t{n % 11}[{n}]" for n in range(300)]
    timings = Timings({id: len(id) * n % 17 / 7 for n, id in enumerate(ids[50:])}, {"m1.py": 3.3})
    assert split(ids, 5, NO_TIMINGS).fingerprint == "c30fb9ba44548d33"
    assert split(ids, 5, timings).fingerprint == "dc089e72108f7fc9"


def test_the_fingerprint_tells_every_different_split_apart():
    splits = [[["a", "b"], []], [["a"], ["b"]], [["b"], ["a"]], [["a", "b"]], [["ab"], []]]
    assert len({fingerprint_of(shards) for shards in splits}) == len(splits)


def slowest(timings, total):
    """Worked out from the shards, not taken from the split's own prediction."""
    whole = split(timings.tests, total, timings)
    times = [
        sum(timings.tests[id] for id in shard)
        + sum(
            seconds
            for scope, seconds in timings.setups.items()
            if any(id.startswith((f"{scope}::", f"{scope}/")) for id in shard)
        )
        for shard in whole.shards
    ]
    assert whole.predicted == pytest.approx(times, abs=0.01)
    return max(times)


def skewed_suite(seed, modules, size):
    rng = random.Random(seed)
    tests, setups = {}, {}
    for module in (f"tests/m{n}.py" for n in range(modules)):
        setups[module] = rng.lognormvariate(0, 1)
        for n in range(round(size * rng.lognormvariate(0, 0.7))):
            tests[f"{module}::t[{n}]"] = rng.lognormvariate(-2, 1.3) if n % 3 else 0.0
    return Timings(tests, setups)


@pytest.mark.parametrize("total", [8, 16])
@pytest.mark.parametrize(("modules", "size"), [(100, 25), (12, 400), (1, 8000)])
def test_the_slowest_shard_is_near_the_lower_bound(modules, size, total):
    suite = skewed_suite(1, modules, size)
    bound = (sum(suite.tests.values()) + sum(suite.setups.values())) / total
    assert slowest(suite, total) <= 1.05 * bound


def test_a_dear_set_up_keeps_its_tests_together():
    tests = {f"m{m}.py::t{n}": 1.0 for m in range(4) for n in range(10)}
    assert slowest(Timings(tests, {f"m{m}.py": 30.0 for m in range(4)}), 4) == 40


def test_a_module_is_divided_when_that_is_quicker_and_each_part_pays_its_set_up():
    assert slowest(Timings({f"m.py::t{n}": 1.0 for n in range(40)}, {"m.py": 5.0}), 4) == 15


def test_package_module_and_class_set_ups_are_each_paid_once_by_a_shard():
    tests = {f"p/m.py::{name}::t[{n}::a/b]": 1.0 for name in "AB" for n in range(5)}
    setups = {"p": 100.0, "p/m.py": 20.0, "p/m.py::A": 8.0, "p/m.py::B": 8.0, "p/m": 999.0}
    assert slowest(Timings(tests, setups), 2) == 133
    assert split(tests, 1, Timings(tests, {**setups, ".": 1000.0})).predicted == [1146]


def test_long_tests_are_placed_before_a_module_that_can_fill_the_gaps():
    tests = {f"a.py::t{n}": 0.1 for n in range(4000)} | {f"b{n}.py::t": 66.0 for n in range(6)}
    assert slowest(Timings(tests, {"a.py": 1.0}), 8) < 102


@pytest.mark.parametrize("pairs", [1, 4])
def test_a_few_long_tests_are_packed_better_than_longest_first(pairs):
    tests = {f"a.py::t{n}": seconds for n, seconds in enumerate([3, 3, 2, 2, 2] * pairs)}
    assert slowest(Timings(tests), 2 * pairs) == 6


@pytest.mark.parametrize("seconds", [None, 0.0, 2.0])
@pytest.mark.parametrize(
    ("tests", "sizes"), [(0, {0}), (3, {0, 1}), (102, {12, 13}), (9000, {1125})]
)
def test_equal_tests_are_dealt_evenly(seconds, tests, sizes):
    ids = [f"a.py::t{n}" for n in range(tests)]
    timings = NO_TIMINGS if seconds is None else Timings(dict.fromkeys(ids, seconds))
    assert {len(shard) for shard in split(ids, 8, timings).shards} == sizes


@pytest.mark.parametrize(
    "timings", [NO_TIMINGS, Timings({"other.py::t": 1.0})], ids=["none", "other"]
)
@pytest.mark.parametrize("total", [2, 3, 4, 8])
def test_without_timings_every_value_of_every_axis_spreads_evenly(total, timings):
    axes = [["cpu", "gpu"], range(4), range(3), range(2), range(100)]
    cells = {
        f"m{cell[4] % 10}.py::t{cell[4]}_{cell[3]}[x-{cell[0]}-{cell[1]}-{cell[2]}]": cell
        for cell in itertools.product(*axes)
    }
    shards = split(cells, total, timings).shards
    for axis, values in enumerate(axes[:4]):
        expected = len(cells) / len(values) / total
        for value, shard in itertools.product(values, shards):
            count = sum(cells[id][axis] == value for id in shard)
            assert abs(count - expected) < 4 * math.sqrt(expected)


def test_without_timings_each_shard_gets_its_share_of_each_function():
    ids = [f"m.py::t{function}[{n}]" for function in range(20) for n in range(8)]
    for shard in split(ids, 8, NO_TIMINGS).shards:
        assert len({id.partition("[")[0] for id in shard}) == len(shard) == 20


KNOWN = Timings(
    {
        "p/a.py::A::t[cupy-cuda-float16]": 1.0,
        "p/a.py::A::t[cupy-cuda-float64]": 3.0,
        "p/a.py::A::u": 8.0,
        "p/a.py::v": 12.0,
        "p/b.py::w": 26.0,
        "q/c.py::x": 70.0,
    }
)


@pytest.mark.parametrize(
    ("id", "seconds"),
    [
        ("p/a.py::A::t[cupy-rocm-float64]", 3),
        ("p/a.py::A::t[cupy-rocm-float32]", 2),
        ("p/a.py::A::new", 4),
        ("p/a.py::new", 6),
        ("p/new.py::t", 10),
        ("new.py::t", 20),
    ],
)
def test_a_test_with_no_timing_is_estimated_from_its_nearest_siblings(id, seconds):
    assert split([id], 1, KNOWN).predicted == [seconds]


def test_the_share_timed_is_of_the_tests_selected():
    assert split(["p/a.py::v", "a::1", "a::2", "a::3"], 2, KNOWN).timed_share == 0.25
