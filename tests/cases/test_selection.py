"""The cases that every op gets, and cases that are fitted to a test's sizes."""

from itertools import product

import pytest

from pytest_devmatrix import Op
from pytest_devmatrix.cases.limits import Limits
from pytest_devmatrix.cases.selection import select
from pytest_devmatrix.cases.spec import each_axis
from pytest_devmatrix.core.axes import OPS
from pytest_devmatrix.ops import builtin_op

SIZED = [name for name in OPS if name != "program"]


def cases(op, size="quick", only=None, **sizes):
    limits = Limits(only=only, sizes=tuple(sizes.items()))
    return select(builtin_op(op), "float32", "forward", size, limits)


def extents(specs, name):
    return {n for spec in specs for n in each_axis(spec.sizes.get(name, ()))}


@pytest.mark.parametrize("op", SIZED)
def test_the_quick_set_takes_each_size_past_a_tile(op):
    definition, quick = builtin_op(op), cases(op)
    assert len({spec.id for spec in quick}) == len(quick)
    plain = [spec for spec in quick if not spec.needs]
    for name in definition.plainest.sizes.keys() - {"window"}:
        assert any(n > 128 and n % 16 for n in extents(plain, name)), name
    assert {"unaligned", "lazy_view"} <= {need for spec in quick for need in spec.needs}


@pytest.mark.parametrize("op", ["matmul", "depthwise_conv", "rfft", "lu", "gru", "softmax"])
def test_the_full_set_has_the_quick_one_and_a_batch_past_16_bits(op):
    full = cases(op, "full")
    assert {spec.id for spec in cases(op)} <= {spec.id for spec in full}
    assert len({spec.id for spec in full}) == len(full)
    assert max(extents(full, "rows" if op == "softmax" else "batch")) > 2**16


@pytest.mark.parametrize(
    ("op", "sizes"),
    [
        ("conv", {"window": (3,)}),
        ("conv", {"window": (11,), "channels": (3, 16)}),
        (
            "conv",
            {"channels": range(8, 999, 8), "out_channels": range(8, 999, 8), "length": (2, 28)},
        ),
        ("max_pool", {"window": (2, 3), "batch": (1,)}),
        ("irfft", {"length": (15, 16, 1024)}),
        ("fftn", {"length": (4, 64)}),
        ("lu", {"n": (4,), "m": (3, 9)}),
        ("logm", {"n": (2,)}),
        ("lstm", {"hidden": (32,), "time": (1,)}),
        ("attention", {"width": (32, 64, 128)}),
    ],
)
def test_refitted_cases_have_only_allowed_sizes_use_all_that_are_listed_and_are_distinct(op, sizes):
    specs = cases(op, **sizes)
    assert all(spec.is_valid or spec.is_listed for spec in specs)
    assert len({spec.spelled_id for spec in specs}) == len(specs)
    for name, allowed in sizes.items():
        used = extents(specs, name)
        assert used <= set(allowed) and (isinstance(allowed, range) or used == set(allowed))


@pytest.mark.parametrize(("window", "channels"), list(product([1, 3, 9], [(16,), range(1, 99)])))
def test_refitting_loses_no_option_view_or_regime(window, channels):
    def kinds(specs):
        return {(s.ndim, s.layout, s.needs, s.view, s.values) for s in specs}

    assert kinds(cases("conv", window=(window,), channels=channels)) >= kinds(cases("conv"))


def test_a_case_stays_past_a_tile_if_the_sizes_allow_it():
    assert extents(cases("matmul", m=range(128, 9999, 128)), "m") >= {128, 256}


def test_an_accepted_need_is_tried_even_if_the_quick_cases_have_it_only_in_another_ndim():
    conv = builtin_op("conv")
    limits = Limits(ndims=frozenset([3]), only=frozenset(["strided", "strided_view", "dilated"]))
    specs = select(conv, "float32", "forward", "quick", limits)
    assert {spec.needs for spec in specs} == {frozenset(), *(frozenset([n]) for n in limits.only)}
    assert len({spec.id for spec in specs}) == len(specs)


def test_a_secret_in_an_option_stays_out_of_the_ids(monkeypatch):
    monkeypatch.setenv("LICENCE_KEY", "Hunter-2-Hunter")
    options = {"licence": ["Hunter-2-Hunter"]}
    op = Op("twice", lambda x, licence: 2 * x, shapes={"x": "n"}, options=options)
    assert op.definition.plainest.id == "n3-licence___licence_key_"
