"""The catalogue of convolutions and pools says what each case needs."""

import pytest
from support.catalogue import cases_of

from pytest_devmatrix.cases.instance import instance_of
from pytest_devmatrix.ops import builtin_op

OPS = ["conv", "depthwise_conv", "max_pool", "avg_pool"]
NEEDS_OF_OPTION = {
    "stride": {"strided"},
    "dilation": {"dilated"},
    "groups": {"grouped"},
    "bias": {"conv_bias"},
    "ceil_mode": {"ceil_mode"},
    "count_include_pad": {"count_include_pad"},
    "padding": {"same_padding", "same_lower_padding", "explicit_padding"},
}


@pytest.mark.parametrize("op", OPS)
def test_a_case_passes_an_option_exactly_if_it_names_the_need(op):
    for spec in cases_of(builtin_op(op), dtype="float32"):
        arguments = instance_of(spec, "float32", "forward", 0).arguments
        for option, names in NEEDS_OF_OPTION.items():
            assert (option in arguments) == bool(spec.needs & names), (spec.id, option)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("phase", ["forward", "backward"])
def test_every_rank_and_layout_has_a_plain_case_and_one_with_most_options(op, phase):
    specs = cases_of(builtin_op(op), dtype="bfloat16", phase=phase)
    everywhere = {(n, layout) for n in (3, 4, 5) for layout in ("channels_first", "channels_last")}
    assert {(s.ndim, s.layout) for s in specs if not s.needs} == everywhere
    assert {(s.ndim, s.layout) for s in specs if {"strided", "dilated"} < s.needs} == everywhere
