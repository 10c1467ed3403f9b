"""A marker may name the sizes of a real model, and still gets cases that a machine can hold."""

import numpy as np
import pytest
from support.kernels import device_named

from pytest_devmatrix import Case, Op
from pytest_devmatrix.cases.limits import Limits
from pytest_devmatrix.cases.selection import select
from pytest_devmatrix.ops import builtin_op


def sized(op, **sizes):
    return select(builtin_op(op), "float32", "forward", "quick", Limits(sizes=(*sizes.items(),)))


@pytest.mark.parametrize(
    ("op", "sizes"),
    [
        ("matmul", {"k": (4096,), "n": (4096,)}),
        ("softmax", {"columns": (128_256,)}),
        ("softmax", {"columns": range(1, 32_001)}),
        ("layer_norm", {"width": (4096,)}),
        ("conv", {"channels": (256,), "out_channels": (256,)}),
    ],
)
def test_large_sizes_keep_every_feature_in_cases_of_a_few_gigabytes(op, sizes):
    specs, usual = sized(op, **sizes), sized(op)
    assert max(spec.elements for spec in specs) < 250_000_000
    assert {spec.view for spec in specs} == {spec.view for spec in usual}
    assert {spec.values for spec in specs} == {spec.values for spec in usual}


def test_the_free_size_of_a_large_product_still_passes_a_tile():
    assert {127, 128, 129} & {s.sizes["m"] for s in sized("matmul", k=(4096,), n=(4096,))}


def test_a_long_case_stays_where_the_work_allows():
    assert any(s.sizes["key_length"] > 32_768 for s in sized("attention", width=(64,)))


def test_a_long_case_moves_to_the_longest_size_that_is_allowed():
    specs = sized("softmax", columns=range(1, 32_001))
    assert any(s.sizes["columns"] == 32_000 and s.values == "late_peak" for s in specs)


def test_a_view_keeps_an_axis_whose_stride_matters():
    views = [spec for spec in sized("matmul", m=(1, 16)) if spec.view and not spec.batching]
    assert {spec.view for spec in views if spec.sizes["m"] == 16} == {spec.view for spec in views}


@pytest.mark.parametrize("hidden", [64, 128])
def test_an_op_that_takes_no_thin_inputs_still_sums_past_a_block(hidden):
    def loss(x, w, columns=None):
        scores = (x @ w)[:, :columns]
        top = scores.max(-1)
        return top + np.log(np.exp(scores - top[:, None]).sum(-1))

    shapes = {"x": "rows hidden", "w": "hidden classes"}
    op = Op("loss", lambda x, w: loss(x, w), shapes=shapes, sizes={"hidden": [hidden]})
    (spec,) = (s for s in select(op.definition, "float32", "forward") if s.sizes["classes"] > 2**15)
    case = Case(spec, device_named("numpy-cpu"), dtype="float32")
    case.check(loss)
    with pytest.raises(AssertionError, match=" off"):
        case.check(lambda x, w: loss(x, w, columns=2**15))
