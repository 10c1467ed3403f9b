"""Mistakes in loops over blocks and tiles, which the quick cases must catch with no flag."""

import numpy as np
import pytest
from support.catalogue import cases_of
from support.kernels import caught, device_named, failures

import reference_ops as ops
from pytest_devmatrix import Case, Op
from pytest_devmatrix.cases.limits import Limits
from pytest_devmatrix.cases.selection import select
from pytest_devmatrix.ops import builtin_op

LONG = {"only": ["long"], "large": True}


def online_softmax(block, mistake=None):
    def kernel(x):
        wide = x.astype(np.float32)
        top, total = np.full((len(x), 1), -np.inf, np.float32), 0
        for start in range(0, x.shape[1], block):
            part = wide[:, start : start + block]
            new = np.maximum(top, part.max(1, keepdims=True))
            if mistake == "keeps the first maximum" and start:
                new = top
            scale = 1 if mistake == "never rescales" else np.exp(top - new)
            top, total = new, total * scale + np.exp(part - new).sum(1, keepdims=True)
        return (np.exp(wide - top) / total).astype(x.dtype)

    return np.errstate(all="ignore")(kernel)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("block", [16_384, 32_768])
@pytest.mark.parametrize("mistake", ["never rescales", "keeps the first maximum"])
def test_an_online_softmax_is_wrong_after_its_first_block(mistake, block, dtype):
    for seed in range(3):
        case = caught(online_softmax(block, mistake), "softmax", dtype, seed=seed, **LONG)
        assert case is not None and case.needs == {"long"}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_right_online_softmax_passes(dtype):
    assert not failures(online_softmax(16_384), "softmax", dtype, **LONG)


def cross_entropy(logits, labels):
    top = logits.max(-1)
    picked = np.take_along_axis(logits, labels[:, None], -1)[:, 0]
    return top + np.log(np.exp(logits - top[:, None]).sum(-1)) - picked


LOSS = Op(
    "loss",
    cross_entropy,
    shapes={"logits": "rows classes", "labels": "rows"},
    values={"labels": lambda rng, shape, sizes: rng.integers(0, sizes["classes"], shape)},
)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("block", [16_384, 32_768])
@pytest.mark.parametrize(
    "kernel",
    [
        lambda block, x, labels: cross_entropy(x, labels % block),
        lambda block, x, labels: cross_entropy(
            np.where(
                (np.arange(x.shape[1]) < block) | (x == x[range(len(x)), labels, None]), x, -99
            ),
            labels,
        ),
    ],
    ids=["the label's offset is lost", "later blocks are not summed"],
)
def test_a_loss_is_wrong_after_its_first_block(kernel, block, seed):
    (spec,) = (s for s in cases_of(LOSS.definition, dtype="float32") if s.sizes["classes"] > block)
    case = Case(spec, device_named("numpy-cpu"), dtype="float32", seed=seed)
    case.check(cross_entropy)
    with pytest.raises(AssertionError, match=" off"):
        case.check(lambda x, labels: kernel(block, x, labels))


@pytest.mark.parametrize(
    ("op", "size"),
    [
        ("matmul", "k"),
        ("conv", "channels"),
        ("depthwise_conv", "length"),
        ("avg_pool", "window"),
        ("rfft", "length"),
        ("irfftn", "length"),
        ("gru", "inputs"),
        ("layer_norm", "width"),
        ("attention", "key_length"),
    ],
)
def test_a_summed_size_passes_32768_only_under_the_need_long(op, size):
    specs = cases_of(builtin_op(op), dtype="float32")
    assert any(np.max(spec.sizes.get(size, 0)) > 32_768 for spec in specs)
    for spec in specs:
        assert ("long" in spec.needs) == any(np.max(n) > 32_768 for n in spec.sizes.values())


@pytest.mark.parametrize("tail", [0, 1, 127])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_product_is_wrong_at_one_edge_of_a_tile(axis, tail):
    def kernel(a, b):
        size = (len(a), b.shape[1])[axis]
        return a @ b * (size < 127 or size % 128 != tail)

    assert caught(kernel, "matmul", "float32", only=[], large=True)


def test_a_view_is_wrong_only_past_a_tile():
    def kernel(a, b):
        is_wrong = max(a.shape) > 128 and not a.flags.c_contiguous
        return a @ b * (not is_wrong)

    assert caught(kernel, "matmul", "float32", large=True)


@pytest.mark.parametrize("only", [None, ["strided_view"]])
def test_a_cotangent_is_read_as_if_contiguous_in_one_dimension(only):
    def kernel(cotangent, *arguments, **options):
        strides = np.empty(cotangent.shape, cotangent.dtype).strides
        if 0 not in cotangent.strides:
            cotangent = np.lib.stride_tricks.as_strided(cotangent, strides=strides)
        return ops.depthwise_conv_vjp(cotangent, *arguments, **options)

    case = caught(kernel, "depthwise_conv", "float32", "backward", ndims=[3], only=only)
    assert case is not None and "strided_view" in case.needs


@pytest.mark.parametrize("phase", ["forward", "backward"])
@pytest.mark.parametrize("op", ["conv", "depthwise_conv", "max_pool"])
@pytest.mark.parametrize(
    "limits",
    [
        Limits(ndims=frozenset([3])),
        Limits(ndims=frozenset([5]), layouts=frozenset(["channels_last"])),
        Limits(ndims=frozenset([3]), sizes=(("channels", (12,)),)),
    ],
)
def test_whatever_a_marker_selects_each_feature_keeps_a_case(op, phase, limits):
    def features(specs):
        return {f for spec in specs for f in (*spec.needs, spec.view, spec.values)}

    cell = (builtin_op(op), "complex64" if "conv" in op else "float32", phase)
    lost = features(select(*cell)) - features(select(*cell, "quick", limits))
    # A channels-last view of a channels-last array would be no view.
    assert lost <= ({"channels_last"} if limits.layouts else set())


@pytest.mark.parametrize("op", ["max_pool", "avg_pool"])
def test_a_channels_last_pool_is_padded_without_any_other_option(op):
    specs = cases_of(builtin_op(op), dtype="float32", phase="backward", layouts=["channels_last"])
    assert any(spec.needs == {"explicit_padding"} and spec.ndim == 4 for spec in specs)
