import re

import ml_dtypes
import numpy as np
import pytest
import scipy.ndimage
import torch
from support.windows import (
    assert_near,
    channels_last,
    draw,
    ints,
    pool_by_loops,
    random_geometry,
    slope,
)

from reference_ops import avg_pool, avg_pool_vjp, max_pool, max_pool_vjp

POOLS = {"max_pool": (max_pool, max_pool_vjp), "avg_pool": (avg_pool, avg_pool_vjp)}
LAYOUTS = {"channels_first": np.asarray, "channels_last": channels_last}


def line(*values):
    return np.array([[values]], dtype=float)


def assert_agrees_with_pytorch(op, x, window, rng, **options):
    forward, backward = POOLS[op]
    leaf = torch.tensor(x, requires_grad=True)
    y = getattr(torch.nn.functional, f"{op}{x.ndim - 2}d")(leaf, window, **options)
    d_y = draw(rng, y.shape)
    (d_x,) = torch.autograd.grad(y, leaf, torch.tensor(d_y))
    for layout, turn in LAYOUTS.items():
        assert_near(forward(turn(x), window, layout=layout, **options), turn(y.detach().numpy()))
        (ours,) = backward(turn(d_y), turn(x), window, layout=layout, **options)
        assert_near(ours, turn(d_x.numpy()))


@pytest.mark.parametrize("op", POOLS)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_results_and_gradients_agree_with_pytorch_ties_included(op, rank):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        window = ints(rng, 1, 4, rank)
        x = draw(rng, (*ints(rng, 1, 3, 2), *ints(rng, 7, 10, rank))).round(seed % 2 * 9)
        options = {
            "stride": ints(rng, 1, 3, rank) if seed % 5 else None,
            "padding": tuple(int(rng.integers(k // 2 + 1)) for k in window),
            "ceil_mode": bool(rng.integers(2)),
        }
        if op == "max_pool":
            options["dilation"] = ints(rng, 1, 2, rank)
        else:
            options["count_include_pad"] = bool(rng.integers(2))
        assert_agrees_with_pytorch(op, x, window, rng, **options)


@pytest.mark.parametrize("op", POOLS)
def test_work_that_is_cut_into_blocks_agrees_with_pytorch(op):
    rng = np.random.default_rng(0)
    assert_agrees_with_pytorch(op, draw(rng, (2, 5, 80, 81)).round(1), (9, 10), rng, stride=1)


def test_every_option_agrees_with_plain_loops():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        spatial, window, options, pairs = random_geometry(rng)
        options["ceil_mode"] = bool(seed % 2)
        geometry = (window, pairs, options["stride"], options["dilation"], options["ceil_mode"])
        z = draw(rng, (2, 3, *spatial), "complex128")
        with np.errstate(invalid="ignore"):
            largest = pool_by_loops(lambda v, _: v.max(-1, initial=-np.inf), z.real, *geometry)
            mean = pool_by_loops(lambda v, _: v.sum(-1) / v.shape[-1], z, *geometry)
            padded_mean = pool_by_loops(lambda v, taps: v.sum(-1) / taps, z, *geometry)
        assert_near(max_pool(z.real, window, **options), largest, 0)
        assert_near(avg_pool(z, window, **options), mean)
        assert_near(avg_pool(z, window, count_include_pad=True, **options), padded_mean)


@pytest.mark.parametrize(("op", "dtype"), [("max_pool", "float64"), ("avg_pool", "complex128")])
def test_gradients_match_finite_differences_under_every_option(op, dtype):
    forward, backward = POOLS[op]
    for seed in range(80):
        rng = np.random.default_rng(seed)
        spatial, window, options, _ = random_geometry(rng)
        options["ceil_mode"] = bool(seed % 2)
        options |= {"count_include_pad": True} if op == "avg_pool" and seed % 3 else {}

        def f(x, window=window, options=options):
            return np.nan_to_num(forward(x, window, **options), neginf=0)

        x, direction = draw(rng, (2, 2, 3, *spatial), dtype)
        d_y = draw(rng, f(x).shape, dtype)
        (d_x,) = backward(d_y, x, window, **options)
        assert np.vdot(d_x, direction).real == pytest.approx(slope(f, x, direction, d_y), abs=1e-6)


@pytest.mark.parametrize("window", [(3, 5), (2, 4)])
def test_they_are_scipys_filters_at_stride_one(window):
    x = draw(np.random.default_rng(0), (2, 3, 8, 9))
    options = {"stride": 1, "padding": "same_lower"}
    largest = scipy.ndimage.maximum_filter(x, (1, 1, *window), mode="constant", cval=-np.inf)
    assert_near(max_pool(x, window, **options), largest)
    mean = scipy.ndimage.uniform_filter(x, (1, 1, *window), mode="constant")
    assert_near(avg_pool(x, window, count_include_pad=True, **options), mean)


def test_end_padding_counts_in_the_divisor():
    options = {"stride": 3, "padding": ((0, 3),), "ceil_mode": True, "count_include_pad": True}
    assert_near(avg_pool(line(*range(1, 10)), 7, **options), line(4, 39 / 7, 4))


def test_the_overhang_does_not_count_in_the_divisor():
    y = avg_pool(line(2, 4, 6, 8, 10), 2, ceil_mode=True, count_include_pad=True)
    assert_near(y, line(3, 7, 10))


def test_ceil_mode_adds_no_window_that_starts_past_the_input():
    assert max_pool(np.ones((1, 1, 6, 7)), 1, stride=2, ceil_mode=True).shape == (1, 1, 3, 4)
    assert_near(max_pool(line(1, 2, 3), 3, padding=((0, 2),), ceil_mode=True), line(3))


def test_ceil_mode_lets_one_window_overhang_a_short_input():
    assert_near(avg_pool(line(1, 3), 3, ceil_mode=True), line(2))


def test_padding_never_wins_a_maximum():
    assert_near(max_pool(line(-5, -7, -6, -9), 2, padding=1), line(-5, -6, -9))
    x = line(-np.inf, -np.inf)
    assert_near(max_pool(x, 2, padding=1), x)
    assert_near(max_pool_vjp(line(1, 2), x, 2, padding=1)[0], line(1, 2))


def test_a_window_with_no_input_gives_no_number_and_no_gradient():
    x, options = line(1, 2), {"padding": ((2, 0),)}
    assert_near(max_pool(x, 2, **options), line(-np.inf, 2))
    assert_near(avg_pool(x, 2, **options), line(np.nan, 1.5))
    assert_near(avg_pool(x, 2, count_include_pad=True, **options), line(0, 1.5))
    assert_near(max_pool_vjp(line(np.nan, 4), x, 2, **options)[0], line(0, 4))
    assert_near(avg_pool_vjp(line(np.nan, 4), x, 2, **options)[0], line(2, 2))


@pytest.mark.parametrize("channels", [3, 5])
@pytest.mark.parametrize("place", range(4))
def test_a_nan_wins_at_every_place_in_the_window(channels, place):
    x = draw(np.random.default_rng(0), (1, channels, 2, 2))
    x[0, -1].flat[place] = np.nan
    y = max_pool(x, 2)
    assert np.isnan(y).ravel().tolist() == [False] * (channels - 1) + [True]
    assert np.flatnonzero(max_pool_vjp(np.ones_like(y), x, 2)[0][0, -1]).tolist() == [place]


def test_the_first_maximum_in_row_major_order_takes_the_credit():
    (d_x,) = max_pool_vjp(np.ones((1, 1, 1, 1)), np.array([[[[0.0, 7], [7, 7]]]]), 2)
    assert d_x.ravel().tolist() == [0, 1, 0, 0]


def test_opposite_infinities_average_to_nan_in_silence():
    assert_near(avg_pool(line(np.inf, -np.inf, 1, np.inf), 2), line(np.nan, np.inf))


@pytest.mark.parametrize("op", POOLS)
@pytest.mark.parametrize(
    ("shape", "pooled"),
    [((0, 3, 4), (0, 3, 2)), ((2, 0, 4), (2, 0, 2)), ((2, 3, 0, 4), (2, 3, 0, 2))],
)
def test_empty_arrays_work(op, shape, pooled):
    forward, backward = POOLS[op]
    assert forward(np.ones(shape), 2).shape == pooled
    assert backward(np.ones(pooled), np.ones(shape), 2)[0].shape == shape


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_input_is_summed_in_float32(dtype):
    x = np.full((1, 3000, 2), 64, dtype)
    y = avg_pool(x, 3000, layout="channels_last")
    assert (y.dtype, y.astype(float).ravel().tolist()) == (dtype, [64, 64])
    assert max_pool(x, 2).dtype == avg_pool_vjp(x, x, 1)[0].dtype == dtype


@pytest.mark.parametrize("op", POOLS)
@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"x": np.ones((1, 1, 4), int)}, TypeError, "but is int64 of shape (1, 1, 4)"),
        ({"x": None}, TypeError, "x must be an array"),
        ({"x": np.ones((1,) * 6)}, ValueError, "but has shape (1, 1, 1, 1, 1, 1)"),
        ({"window": 0}, ValueError, "window must be at least 1"),
        ({"window": (2, 2)}, ValueError, "window must have one entry for each"),
        ({"window": 5}, ValueError, "window spans (5,) with dilation (1,), which does not fit"),
    ],
)
def test_a_bad_argument_is_named(op, change, error, words):
    forward, backward = POOLS[op]
    arguments = {"x": np.ones((1, 1, 4)), "window": 2} | change
    with pytest.raises(error, match=re.escape(words)):
        forward(**arguments)
    with pytest.raises(error, match=re.escape(words)):
        backward(np.ones((1, 1, 2)), **arguments)


@pytest.mark.parametrize("op", POOLS)
def test_a_cotangent_of_another_shape_is_refused(op):
    with pytest.raises(ValueError, match=r"cotangent .* \(1, 1, 2\), but has shape \(1, 1, 1\)"):
        POOLS[op][1](line(1), line(1, 2, 3, 4), 2)


def test_complex_numbers_have_no_maximum():
    with pytest.raises(TypeError, match="x must be real"):
        max_pool(np.ones((1, 1, 2), complex), 2)
