"""A marker may name the sizes of a real model, and still gets cases that a machine can hold."""

import pytest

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
