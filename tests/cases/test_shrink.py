"""Shrinking, with a condition on the case in place of a kernel."""

import itertools

import pytest

from pytest_devmatrix.cases.limits import Limits
from pytest_devmatrix.cases.search import MOST_WORK
from pytest_devmatrix.cases.shrink import MOST_CALLS, Attempt, shrink
from pytest_devmatrix.ops import builtin_op

MATMUL = builtin_op("matmul").plainest.replace(
    m=70, k=3001, n=768, batching="nested", view="sliced", values="scaled"
)
CONV = builtin_op("conv").plainest.replace(
    channels=12, out_channels=9, groups=3, length=(20, 700), window=(3, 300), bias=True, stride=2
)


def shrunk(spec, fails, limits=None, **options):
    asked = []

    def attempt(other):
        asked.append(other)
        return Attempt.FAILED_ALIKE if fails(other) else Attempt.PASSED

    assert fails(spec)
    found = shrink(spec, attempt, limits or Limits(), **options)
    assert len({other.id for other in asked}) == len(asked) <= MOST_CALLS
    return found, asked


@pytest.mark.parametrize(
    ("fails", "smallest", "passes_with"),
    [
        (lambda s: True, "m1-k1-n1", {}),
        (lambda s: s.k > 128, "m1-k129-n1", {"k": 128}),
        (lambda s: s.k > 1234 and s.m > 16, "m17-k1235-n1", {"m": 16, "k": 1234}),
        (lambda s: s.n == 768, "m1-k1-n768", {"n": 767}),
        (lambda s: s.n % 32 == 0, "m1-k1-n32", {"n": 31}),
        (lambda s: s.k > 64 and s.k % 64 == 57, "m1-k121-n1", {"k": 120}),
        (lambda s: s.view == "sliced" and s.n > 1, "m1-k1-n2-sliced_view", {"n": 1, "view": None}),
        (lambda s: s.values == "scaled", "m1-k1-n1-scaled", {"values": None}),
        (lambda s: s.items > 1, "m1-k1-n1-batch1-batching_nested", {"batching": None}),
    ],
)
def test_the_edge_is_found_and_named(fails, smallest, passes_with):
    found, _ = shrunk(MATMUL, fails)
    assert (found.smallest.id, found.passes_with, found.is_complete) == (
        smallest,
        passes_with,
        True,
    )


def test_a_view_and_values_that_matter_are_named_since_the_call_hides_them():
    found, _ = shrunk(MATMUL, lambda s: s.view == "sliced" and s.values == "scaled" and s.n > 1)
    assert list(found.changes()) == [
        "n=1",
        "no view in place of sliced",
        "normal values in place of scaled",
    ]


def test_a_size_keeps_failing_when_its_axis_moves():
    found, _ = shrunk(CONV, lambda s: max(s.sizes["window"]) > 200)
    assert found.smallest.id == "batch1-channels1-out_channels1-length201-window201"
    assert found.passes_with == {"window": (200,)}


def test_sizes_that_an_option_ties_go_as_low_as_it_lets_them():
    found, _ = shrunk(CONV, lambda s: s.groups == 3)
    assert (found.smallest.channels, found.smallest.out_channels) == (3, 3)
    assert found.passes_with == {"groups": 1}


def test_no_call_leaves_the_limits():
    limits = Limits(ndims=frozenset([4]), sizes=(("k", range(1, 4000, 100)), ("n", (64, 768))))
    found, asked = shrunk(MATMUL, lambda s: s.k > 128, limits)
    assert all(map(limits.allow, asked))
    assert (found.smallest.k, found.smallest.n, found.passes_with) == (201, 64, {"k": 101})


def test_no_call_is_much_dearer_than_the_one_that_failed():
    pool = builtin_op("max_pool").plainest.replace(rank=1)
    wide = pool.replace(batch=1, channels=1, length=60_000, window=30_000, dilation=2, stride=1)
    found, asked = shrunk(
        wide, lambda s: s.sizes["length"] == (60_000,) and s.sizes["window"] == (30_000,)
    )
    assert wide.replace(dilation=1).work > 1000 * wide.work
    assert max(spec.work for spec in asked) <= MOST_WORK and found.is_complete


def test_another_kind_of_failure_is_neither_followed_nor_called_a_pass():
    found = shrink(
        MATMUL, lambda s: Attempt.FAILED_ALIKE if s.k > 9 else Attempt.TOLD_NOTHING, Limits()
    )
    assert (found.smallest.id, found.passes_with) == ("m1-k10-n1", {})


def test_it_stops_when_its_seconds_are_spent():
    found, asked = shrunk(MATMUL, lambda s: s.k > 128, seconds=3, clock=itertools.count().__next__)
    assert (len(asked), found.is_complete) == (3, False)
    assert found.smallest.k > 128 and found.smallest.cost < MATMUL.cost


def test_it_stops_when_its_calls_are_spent():
    # Each pass lets one of two sizes take a single step.
    found, asked = shrunk(MATMUL.replace(m=3000), lambda s: s.k - s.m in (1, 2) and s.k % 2 + s.m)
    assert found.smallest.k - found.smallest.m in (1, 2)
    assert (len(asked), found.is_complete) == (MOST_CALLS, False)


def test_an_option_is_not_blamed_for_a_size_that_it_moves():
    start = builtin_op("fft").plainest.replace(axes=0, norm="ortho")
    found, _ = shrunk(start, lambda s: s.norm == "ortho" and s.length[0] > 1)
    assert found.passes_with == {"length": (1,), "norm": "backward"}
    assert found.smallest.shape == (2,)
