"""The generator on a family that it has never seen, and the search for sizes that go together."""

from dataclasses import dataclass, replace

import pytest

from pytest_devmatrix import Op
from pytest_devmatrix.cases.generator.basics import with_basics
from pytest_devmatrix.cases.limits import Limits
from pytest_devmatrix.cases.refit import fitted
from pytest_devmatrix.cases.selection import select
from pytest_devmatrix.cases.spec import CaseSpec, Space, at_least, needs
from pytest_devmatrix.ops import builtin_op


@dataclass(frozen=True, kw_only=True)
class Sorting(CaseSpec):
    n: int = 5
    order: str = "up"
    stable: bool = False

    space = Space(
        sizes={"n": at_least(0)},
        options={"order": ("up", "down", "both"), "stable": (False, True)},
        values=(None, "ties"),
    )
    cost, make = 1, None

    @property
    def needs(self):
        return needs(**self.general_needs, empty_input=self.n == 0)


def added_to(*rows, but=()):
    def listed(op):
        return [Sorting(definition=op, **row) for row in ({}, *rows)]

    op = replace(builtin_op("matmul"), quick=with_basics(*but)(listed))
    assert op.plainest.id == "n5"
    return {spec.id for spec in op.cases()} - {spec.id for spec in listed(op)}


BASICS = {
    *("n0", "n5-ties", "n5-order_down", "n5-order_both", "n5-stable"),
    *("n5-sliced_view", "n5-transposed_view", "n5-broadcast_view"),
}


def test_a_family_gets_each_regime_empty_size_view_and_option_alone():
    assert added_to() == BASICS


@pytest.mark.parametrize(
    ("row", "spared"),
    [
        ({"n": 9, "values": "ties", "stable": True}, {"n5-ties", "n5-stable"}),
        ({"n": 0, "order": "down"}, {"n0", "n5-order_down", "n5-order_both"}),
        ({"n": 9, "view": "sliced"}, {"n5-sliced_view"}),
        ({"view": "sliced", "stable": True}, set()),
    ],
)
def test_a_case_of_the_family_stands_in_for_a_basic_one(row, spared):
    assert added_to(row) == BASICS - spared


def test_a_family_may_decline_a_basic_case():
    declined = {"n5-ties", "n5-stable", "n5-sliced_view"}
    assert added_to(but=("ties", "stable", "sliced")) == BASICS - declined


def test_refitting_moves_three_other_sizes_if_it_must():
    op = Op(
        "total",
        lambda x: x.sum(),
        shapes={"x": "a b c d"},
        sizes=dict.fromkeys("abcd", range(2, 8)),
        where=lambda a, b, c, d: a == b == c == d,
    )
    found = fitted(op.definition.plainest, Limits(), {"a": 6})
    assert found.sizes == dict.fromkeys("abcd", 6)


def test_two_sizes_follow_a_third_however_far():
    op = Op("total", lambda x: x.sum(), shapes={"x": "a b c"}, where=lambda a, b, c: a == b == c)
    found = fitted(op.definition.plainest, Limits(), {"a": 131})
    assert found.sizes == dict.fromkeys("abc", 131)


def test_an_op_s_own_size_named_window_grows_like_any_other():
    op = Op("twice", lambda x: 2 * x, shapes={"x": "rows window"}).definition
    assert {127, 128, 129} <= {spec.sizes["window"] for spec in select(op, "float32", "forward")}
