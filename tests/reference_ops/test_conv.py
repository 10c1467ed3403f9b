import re
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import scipy.signal
import torch
from support.windows import assert_near, channels_last, draw, ints, random_geometry, slope

from reference_ops import conv, conv_vjp, depthwise_conv, depthwise_conv_vjp


def by_torch(x, w, bias, pairs, rng, **options):
    """The result, a cotangent, and the gradients that autograd gives for it."""
    x, w, bias = leaves = [torch.tensor(a, requires_grad=True) for a in (x, w, bias)]
    padded = torch.nn.functional.pad(x, [side for pair in pairs[::-1] for side in pair])
    y = getattr(torch, f"conv{x.ndim - 2}d")(padded, w, bias, **options | {"padding": 0})
    cotangent = draw(rng, y.shape, y.detach().numpy().dtype)
    gradients = torch.autograd.grad(y, leaves, torch.tensor(cotangent))
    return y.detach().numpy(), cotangent, [g.resolve_conj().numpy() for g in gradients]


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("depthwise", [False, True])
def test_results_and_gradients_agree_with_pytorch_in_both_layouts(dtype, depthwise):
    forward, backward = (depthwise_conv, depthwise_conv_vjp) if depthwise else (conv, conv_vjp)
    for seed in range(60):
        rng = np.random.default_rng(seed)
        spatial, kernel, options, pairs = random_geometry(rng)
        batch, groups, inputs, outputs = ints(rng, 1, 3, 4)
        inputs = 1 if depthwise else inputs
        x = draw(rng, (batch, groups * inputs, *spatial), dtype)
        w = draw(rng, (groups * outputs, inputs, *kernel), dtype)
        bias = draw(rng, (len(w),), dtype)
        y, d_y, (d_x, *others) = by_torch(x, w, bias, pairs, rng, groups=groups, **options)
        options |= {} if depthwise else {"groups": groups}
        for layout, turn in (("channels_first", np.asarray), ("channels_last", channels_last)):
            assert_near(forward(turn(x), w, bias, layout=layout, **options), turn(y))
            gradients = backward(turn(d_y), turn(x), w, bias, layout=layout, **options)
            for actual, expected in zip(gradients, (turn(d_x), *others), strict=True):
                assert_near(actual, expected)


@pytest.mark.parametrize(
    ("x_shape", "w_shape"),
    [((2, 6, 40, 41), (4, 3, 3, 3)), ((2, 4, 24, 25), (6, 2, 17, 15)), ((3, 4, 1500), (2, 2, 301))],
    ids=["many-windows", "many-taps", "many-taps-backward"],
)
def test_work_that_is_cut_into_tiles_agrees_with_pytorch(x_shape, w_shape):
    rng = np.random.default_rng(0)
    x, w, bias = draw(rng, x_shape), draw(rng, w_shape), draw(rng, w_shape[:1])
    pairs = [(k // 2, k // 2) for k in w_shape[2:]]
    y, d_y, gradients = by_torch(x, w, bias, pairs, rng, groups=2)
    assert_near(conv(x, w, bias, padding="same", groups=2), y)
    ours = conv_vjp(d_y, x, w, bias, padding="same", groups=2)
    for actual, expected in zip(ours, gradients, strict=True):
        assert_near(actual, expected)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_it_is_scipys_correlation_without_the_conjugate(rank):
    rng = np.random.default_rng(rank)
    x, w = draw(rng, (7, 6, 5)[:rank], "complex128"), draw(rng, (3, 2, 4)[:rank], "complex128")
    expected = scipy.signal.correlate(x, w.conj(), mode="full", method="direct")
    assert_near(conv(x[None, None], w[None, None], padding=(2, 1, 3)[:rank])[0, 0], expected)


@pytest.mark.parametrize("complex_one", [None, 0, 1, 2])
def test_gradients_match_finite_differences_and_real_arguments_get_real_ones(complex_one):
    rng = np.random.default_rng(0)
    arrays = [
        draw(rng, shape, "complex128" if i == complex_one else "float64")
        for i, shape in enumerate([(2, 4, 6, 5), (6, 2, 2, 3), (6,)])
    ]
    options = {"stride": (2, 1), "dilation": (1, 2), "padding": ((0, 2), 1), "groups": 2}
    y = conv(*arrays, **options)
    assert y.dtype == np.result_type(*arrays)
    d_y = draw(rng, y.shape, y.dtype)
    for i, gradient in enumerate(conv_vjp(d_y, *arrays, **options)):
        assert gradient.dtype == arrays[i].dtype
        direction = draw(rng, gradient.shape, gradient.dtype)

        def f(a, i=i):
            return conv(*arrays[:i], a, *arrays[i + 1 :], **options)

        assert np.vdot(gradient, direction).real == pytest.approx(
            slope(f, arrays[i], direction, d_y), rel=1e-6
        )


def test_each_group_reads_its_own_channels():
    x = np.array([0.0, 0, 0, 3]).reshape(1, 4, 1, 1)
    assert conv(x, np.ones((16, 2, 1, 1)), groups=2).ravel().tolist() == [0] * 8 + [3] * 8


@pytest.mark.parametrize(
    ("padding", "expected"),
    [
        ("same", [21, 32, 43, 4]),
        ("same_lower", [10, 21, 32, 43]),
        ("valid", [21, 32, 43]),
        (1, [10, 21, 32, 43, 4]),
        (np.array([1]), [10, 21, 32, 43, 4]),
        (((0, 2),), [21, 32, 43, 4, 0]),
    ],
)
def test_padding_goes_on_the_side_that_is_named(padding, expected):
    y = conv(np.array([[[1.0, 2, 3, 4]]]), np.array([[[1.0, 10]]]), padding=padding)
    assert y.ravel().tolist() == expected


def test_same_padding_counts_the_dilation():
    assert conv(np.ones((1, 1, 22)), np.ones((1, 1, 3)), padding="same", dilation=2).shape[2] == 22


def test_same_padding_is_never_negative():
    x = np.arange(500.0).reshape(1, 1, 500)
    y = conv(x, np.ones((1, 1, 5)), padding="same", stride=10)
    assert y.ravel().tolist() == [50 * i + 10 for i in range(50)]


@pytest.mark.parametrize("channels", [16, 17])
def test_channel_counts_at_a_vector_width_and_a_batch_of_three(channels):
    rng = np.random.default_rng(0)
    x, w = draw(rng, (3, channels, 4)), draw(rng, (channels, channels, 1))
    assert_near(conv(x, w), w[..., 0] @ x)


def test_views_give_what_their_copies_give():
    rng = np.random.default_rng(0)
    x = draw(rng, (2, 3, 10, 6))[:, :, ::-2].swapaxes(2, 3)
    w = np.broadcast_to(draw(rng, (4, 1, 2, 2)), (4, 3, 2, 2))
    bias = draw(rng, (8,))[::2]
    assert_near(conv(x, w, bias), conv(x.copy(), w.copy(), bias.copy()))


@pytest.mark.parametrize(
    ("x_shape", "w_shape", "y_shape"),
    [
        ((0, 1, 8, 8), (4, 1, 3, 3), (0, 4, 8, 8)),
        ((2, 0, 5), (4, 0, 3), (2, 4, 5)),
        ((2, 3, 5), (0, 3, 3), (2, 0, 5)),
        ((2, 3, 0, 4), (4, 3, 3, 3), (2, 4, 0, 4)),
    ],
)
def test_empty_arrays_give_empty_sums(x_shape, w_shape, y_shape):
    x, w, bias = np.ones(x_shape), np.ones(w_shape), np.full(w_shape[0], 7.0)
    assert_near(conv(x, w, bias, padding="same"), np.full(y_shape, 7.0))
    d_x, d_w, d_bias = conv_vjp(np.zeros(y_shape), x, w, bias, padding="same")
    for gradient, argument in ((d_x, x), (d_w, w), (d_bias, bias)):
        assert_near(gradient, np.zeros_like(argument))


def test_nan_and_infinity_reach_only_the_windows_that_hold_them():
    x, w = np.array([[[np.inf, 1, 1, 1, np.nan]]]), np.array([[[0.0, 1]]])
    assert_near(conv(x, w), [[[np.nan, 1, 1, np.nan]]])
    d_x, _, _ = conv_vjp(np.ones((1, 1, 1)), np.ones((1, 1, 3)), w + np.inf, stride=2)
    assert_near(d_x, [[[np.inf, np.inf, 0]]])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_input_is_summed_in_float32_and_rounded_once(dtype):
    x, bias = np.ones((1, 3000, 1), dtype), np.full(1, 72, dtype)
    y = conv(x, x, bias)
    assert (y.dtype, float(y.item())) == (dtype, 3072)
    assert [g.dtype for g in conv_vjp(y, x, x, bias)] == [dtype] * 3


def test_overflow_in_the_last_rounding_is_silent():
    x = np.full((1, 1, 1), 300, np.float16)
    assert conv(x, x).item() == np.inf


@pytest.mark.parametrize(
    ("x_shape", "w_shape"), [((1, 1, 128, 128), (1, 1, 21, 21)), ((1, 64, 12, 12), (64, 64, 9, 9))]
)
def test_the_windows_are_never_all_in_memory(x_shape, w_shape):
    x, w = np.ones(x_shape), np.ones(w_shape)
    tracemalloc.start()
    try:
        y = conv(x, w, padding="same")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * (x.nbytes + y.nbytes)


X, W = np.ones((2, 4, 5)), np.ones((6, 4, 3))


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"x": X.astype(int)}, TypeError, "x must be floating-point or complex, but is int64"),
        ({"w": None}, TypeError, "w must be an array"),
        ({"w": torch.ones(6, 4, 3)}, TypeError, "one library"),
        ({"x": X[0]}, ValueError, "1 to 3 spatial axes, but has shape (4, 5)"),
        ({"w": W[None]}, ValueError, "w of shape (1, 6, 4, 3)"),
        ({"w": W[:, :3]}, ValueError, "w must have 4 input channels"),
        ({"w": W[..., :0]}, ValueError, "w of shape (6, 4, 0) must be at least 1"),
        ({"bias": np.ones(4)}, ValueError, "bias must have shape (6,)"),
        ({"groups": 3}, ValueError, "groups=3 must divide both the 4 input channels"),
        ({"groups": 4}, ValueError, "6 output channels of x of shape (2, 4, 5)"),
        ({"groups": 0}, ValueError, "groups must be at least 1"),
        ({"stride": 0}, ValueError, "stride must be at least 1, not 0, for x of shape (2, 4, 5)"),
        ({"stride": 1.5}, TypeError, "stride takes whole numbers, not 1.5"),
        ({"stride": np.array([1.5])}, TypeError, "stride takes whole numbers"),
        ({"dilation": (1, 1)}, ValueError, "dilation must have one entry for each"),
        ({"dilation": 3}, ValueError, "spans (7,) with dilation (3,), which does not fit"),
        ({"padding": "SAME"}, ValueError, "padding must be 'valid', 'same', 'same_lower'"),
        ({"padding": (0, 3)}, ValueError, "write ((0, 3),)"),
        ({"padding": [(1, 2, 3)]}, ValueError, "(before, after) pairs"),
        ({"padding": -1}, ValueError, "padding must be at least 0"),
        ({"padding": True}, TypeError, "padding takes whole numbers"),
        ({"layout": "NCHW"}, ValueError, "layout must be 'channels_first' or 'channels_last'"),
    ],
)
def test_a_bad_argument_is_named(change, error, words):
    arguments = {"x": X, "w": W} | change
    with pytest.raises(error, match=re.escape(words)):
        conv(**arguments)
    with pytest.raises(error, match=re.escape(words)):
        conv_vjp(np.ones((2, 6, 3)), **arguments)


def test_a_cotangent_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"cotangent .* \(2, 6, 3\), but has shape \(2, 3, 6\)"):
        conv_vjp(np.ones((2, 3, 6)), X, W)


@pytest.mark.parametrize("shape", [(6, 1, 3), (4, 4, 3), (4,)])
def test_depthwise_filters_must_be_one_channel_deep_and_a_multiple_of_the_channels(shape):
    with pytest.raises(ValueError, match=rf"w must be \(a multiple of 4.*{re.escape(str(shape))}"):
        depthwise_conv(X, np.ones(shape))
