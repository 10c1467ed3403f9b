import warnings

import ml_dtypes
import numpy as np
import pytest

import reference_ops as ops
from reference_ops import _dft

ONE_AXIS = ("fft", "ifft", "rfft", "irfft")
MANY_AXES = ("fftn", "ifftn", "rfftn", "irfftn")
ALL = ONE_AXIS + MANY_AXES
NORMS = ("backward", "ortho", "forward")
# Around the switch from one matrix to a split, primes, prime powers, a large prime times a small.
LENGTHS = (*range(1, 10), 63, 64, 65, 67, 121, 128, 134, 1000, 67 * 67, 4096, 8191, 8192, 3 * 8191)


def draw(rng, shape, *, real):
    x = rng.standard_normal(shape)
    return x if real else x + 1j * rng.standard_normal(shape)


def random_call(op, seed):
    rng = np.random.default_rng([ALL.index(op), seed])
    shape = rng.integers(2, 7, rng.integers(1, 4))
    shape[rng.integers(len(shape))] = rng.choice([2, 5, 8, 66, 71])
    options = {"norm": NORMS[seed % 3]}
    if op in ONE_AXIS:
        options["axis"] = int(rng.integers(-len(shape), len(shape)))
        if seed % 4:
            options["n"] = int(rng.choice([1, 2, 3, 4, 7, 12, 67, 70, 150]))
    else:
        axes = rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)]
        options["axes"] = tuple(int(axis - len(shape) * rng.integers(2)) for axis in axes)
        if seed % 4:
            options["s"] = tuple(int(n) for n in rng.choice([-1, 1, 2, 3, 4, 7, 12], len(axes)))
    return draw(rng, tuple(shape), real=op.startswith("r") or seed % 5 == 0), options, rng


def assert_same(actual, expected, tolerance=1e-14):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("op", ALL)
def test_agrees_with_numpy_on_random_calls(op):
    for seed in range(60):
        x, options, _ = random_call(op, seed)
        assert_same(getattr(ops, op)(x, **options), getattr(np.fft, op)(x, **options), 1e-13)


@pytest.mark.parametrize("op", ONE_AXIS)
def test_agrees_with_numpy_at_every_kind_of_length(op):
    rng = np.random.default_rng(0)
    for n in LENGTHS:
        x = draw(rng, (3, n), real=op == "rfft")
        assert_same(getattr(ops, op)(x, n), getattr(np.fft, op)(x, n))


@pytest.mark.parametrize("op", MANY_AXES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"s": (3, 9)},
        {"s": [None, 3], "axes": [2, 0]},
        {"axes": (1, 1)},
        {"axes": (0, 2, 0), "s": (3, 4, 7)},
        {"norm": None},
    ],
    ids=str,
)
def test_defaults_and_repeated_axes_mean_what_they_do_in_numpy(op, options):
    x = draw(np.random.default_rng(0), (4, 5, 6), real=op == "rfftn")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        expected = getattr(np.fft, op)(x, **options)
    assert_same(getattr(ops, op)(x, **options), expected)


@pytest.mark.parametrize("n", [4096, 8191, 65537, 1 << 18])
def test_single_precision_stays_accurate_at_large_and_prime_lengths(n):
    x = draw(np.random.default_rng(0), n, real=False).astype(np.complex64)
    expected = np.fft.fft(x.astype(np.complex128))
    actual = ops.fft(x)
    assert actual.dtype == np.complex64
    assert np.linalg.norm(actual - expected) < 8 * 2.0**-24 * np.linalg.norm(expected)


@pytest.mark.parametrize("n", [1 << 10, 1 << 16, 65537, 257 * 263, 3**10])
def test_work_grows_as_n_log_n(n, monkeypatch):
    products = []

    class Counted(np.ndarray):
        def __array_ufunc__(self, ufunc, method, *inputs, **options):
            result = ufunc(*map(np.asarray, inputs), **options)
            products.append(result.size * (inputs[0].shape[-1] if ufunc is np.matmul else 1))
            return result

    monkeypatch.setattr(_dft, "constant", lambda table, like, dtype: table.view(Counted))
    ops.fft(np.ones(n))
    assert 0 < sum(products) < 80 * n * np.log2(n)


@pytest.mark.parametrize("op", ALL)
def test_gradients_agree_with_pytorch(op):
    import torch

    for seed in range(40):
        x, options, rng = random_call(op, seed)
        if "s" in options:
            # To PyTorch's irfftn, a last -1 means the default length instead.
            options["s"] = tuple(map(abs, options["s"]))
        leaf = torch.tensor(x, requires_grad=True)
        renamed = {{"axis": "dim", "axes": "dim"}.get(k, k): v for k, v in options.items()}
        y = getattr(torch.fft, op)(leaf, **renamed)
        cotangent = draw(rng, tuple(y.shape), real=not y.is_complex())
        (expected,) = torch.autograd.grad(y, leaf, torch.tensor(cotangent))
        (actual,) = getattr(ops, f"{op}_vjp")(cotangent, x, **options)
        assert_same(actual, expected.resolve_conj().numpy(), 1e-13)


@pytest.mark.parametrize("op", ALL)
def test_gradients_agree_with_finite_differences(op):
    forward = getattr(ops, op)
    for seed in range(20):
        x, options, rng = random_call(op, seed)
        if op in MANY_AXES and seed % 4 == 0:
            options["axes"] += options["axes"][:1]
        direction = draw(rng, x.shape, real=np.isrealobj(x))
        change = (forward(x + direction, **options) - forward(x - direction, **options)) / 2
        cotangent = draw(rng, change.shape, real=np.isrealobj(change))
        (gradient,) = getattr(ops, f"{op}_vjp")(cotangent, x, **options)
        assert np.vdot(gradient, direction).real == pytest.approx(
            np.vdot(cotangent, change).real, rel=1e-10
        )


def test_agrees_with_the_node_cases_of_onnx(monkeypatch):
    import onnx
    from onnx.backend.test.case.node import dft

    found = []
    monkeypatch.setattr(
        dft, "expect", lambda node, inputs, outputs, **_: found.append((node, inputs, outputs))
    )
    dft.DFT.export()
    dft.DFT.export_opset19()
    assert len(found) >= 6

    def unpack(pairs):
        return pairs[..., 0] + 1j * pairs[..., 1] if pairs.shape[-1] == 2 else pairs[..., 0]

    for node, inputs, (output,) in found:
        given = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        given |= dict(zip(filter(None, node.input), inputs, strict=True))
        op = "i" * given.get("inverse", 0) + "r" * given.get("onesided", 0) + "fft"
        actual = getattr(ops, op)(unpack(inputs[0]), axis=int(given["axis"]))
        assert_same(actual, unpack(output), 1e-6)


def test_cropping_comes_before_the_transform():
    assert ops.rfft(np.arange(8.0), n=4).tolist() == [6, -2 + 2j, -2]


@pytest.mark.parametrize(("norm", "power"), [("backward", 0), ("ortho", 0.5), ("forward", 1)])
@pytest.mark.parametrize("n", [4, 16])
def test_scaling_follows_the_length_of_the_transform(n, norm, power):
    impulse = np.eye(8)[0]
    assert ops.fft(impulse, n, norm=norm).tolist() == [n**-power] * n
    assert ops.rfft(impulse, n, norm=norm).tolist() == [n**-power] * (n // 2 + 1)
    assert ops.ifft(impulse, n, norm=norm).tolist() == [n ** (power - 1)] * n
    assert ops.irfft(impulse, n, norm=norm).tolist() == [n ** (power - 1)] * n


def test_an_odd_length_survives_the_round_trip():
    x = np.array([5.0, -1.0, 2.0])
    assert_same(ops.irfft(ops.rfft(x), n=3), x)


def test_imaginary_parts_of_the_first_and_last_bin_do_not_leak():
    assert ops.irfft(np.arange(5) * 1j, n=8)[:2] == pytest.approx([0, -1.2071], abs=1e-4)
    x = np.ones(68, complex)
    x.imag[[0, -1]] = 1e30, np.nan
    assert_same(ops.irfft(x), np.eye(134)[0])


@pytest.mark.parametrize("n", [5, 67, 128])
def test_nan_spoils_only_the_transform_that_reads_it(n):
    x = np.ones((2, n + 1))
    x[0, n] = x[1, 0] = np.nan
    assert np.isnan(ops.fft(x, n)).tolist() == [[False] * n, [True] * n]


@pytest.mark.parametrize("op", ALL)
@pytest.mark.parametrize("n", [1, 6, 67, 128])
def test_inputs_are_neither_changed_nor_shared_and_results_are_fresh(op, n):
    options = {"n": n} if op in ONE_AXIS else {"s": (n,)}
    x = draw(np.random.default_rng(0), (3, n), real=op.startswith("r"))
    x.flags.writeable = False
    y = getattr(ops, op)(x, **options)
    first = y.copy()
    y[...] = np.nan
    again = getattr(ops, op)(x, **options)
    np.testing.assert_array_equal(again, first)
    again.flags.writeable = False
    (gradient,) = getattr(ops, f"{op}_vjp")(again, x, **options)
    assert not np.shares_memory(gradient, again)
    assert not np.shares_memory(gradient, x)


def test_no_axes_gives_a_complex_copy():
    x = np.array([1 + 2j, 3])
    for y in (ops.fftn(x, axes=()), *ops.ifftn_vjp(x, x, axes=())):
        assert_same(y, x)
        assert not np.shares_memory(y, x)


@pytest.mark.parametrize("op", ALL)
def test_views_give_what_their_copies_give(op):
    x = draw(np.random.default_rng(0), (6, 140), real=op.startswith("r"))
    for view in (x[::2, ::-2], x.T, np.broadcast_to(x[:, :1], x.shape)):
        assert_same(getattr(ops, op)(view), getattr(np.fft, op)(view.copy()))


@pytest.mark.parametrize("op", ALL)
@pytest.mark.parametrize("shape", [(0, 6), (0, 67), (2, 0, 128), (2, 0)])
def test_empty_inputs_work(op, shape):
    n = shape[-1] or 70
    options = {"n": n} if op in ONE_AXIS else {"s": (n,)}
    x = np.zeros(shape)
    y = getattr(ops, op)(x, **options)
    assert y.shape == (*shape[:-1], n // 2 + 1 if op.startswith("r") else n)
    assert not y.any()
    assert getattr(ops, f"{op}_vjp")(y, x, **options)[0].shape == shape


@pytest.mark.parametrize("op", ALL)
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_input_gives_single_precision_and_a_16_bit_gradient(op, dtype):
    x = draw(np.random.default_rng(0), (3, 10), real=True).astype(dtype)
    y = getattr(ops, op)(x)
    assert y.dtype == (np.float32 if op.startswith("ir") else np.complex64)
    assert_same(y, getattr(ops, op)(x.astype(np.float32)), 0)
    (gradient,) = getattr(ops, f"{op}_vjp")(y, x)
    (wide,) = getattr(ops, f"{op}_vjp")(y, x.astype(np.float32))
    assert gradient.dtype == dtype
    assert gradient.tobytes() == wide.astype(dtype).tobytes()


X = np.ones((2, 3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.fft(np.arange(3)), TypeError, r"x must be floating.*int64 of shape \(3,\)"),
        (lambda: ops.fft([1.0]), TypeError, "x must be an array, not list"),
        (lambda: ops.rfft(X + 0j), TypeError, "x must be real"),
        (lambda: ops.rfftn_vjp(X, X + 0j), TypeError, "x must be real"),
        (lambda: ops.fft(X, 0), ValueError, r"n must be at least 1, but is 0 .*\(2, 3\)"),
        (lambda: ops.fft(X, 2.0), TypeError, "n takes whole numbers, not 2.0"),
        (lambda: ops.fft(X, True), TypeError, "n takes whole numbers, not True"),
        (lambda: ops.fft(X, axis=-3), ValueError, r"axis: x of shape \(2, 3\) has no axis -3"),
        (lambda: ops.fft(np.ones(())), ValueError, r"axis: x of shape \(\) has no axis -1"),
        (lambda: ops.fft(X, norm="unit"), ValueError, "norm must be .* not 'unit'"),
        (lambda: ops.fft(X[:, :0]), ValueError, r"shape \(2, 0\), is too short.*pass n"),
        (lambda: ops.irfftn(X[:, :1]), ValueError, r"shape \(2, 1\), is too short.*pass s"),
        (lambda: ops.fftn(X, s=(2, 0)), ValueError, "s must be at least 1"),
        (lambda: ops.fftn(X, s=4), TypeError, "s must be a sequence"),
        (lambda: ops.fftn(X, s=(1, 2, 3)), ValueError, r"s=\(1, 2, 3\) has more.*\(2, 3\)"),
        (lambda: ops.fftn(X, (2,), (0, 1)), ValueError, r"s=\(2,\) and axes=\(0, 1\)"),
        (lambda: ops.fftn(X, axes=(2,)), ValueError, "axes: .* has no axis 2"),
        (lambda: ops.rfftn(X, axes=()), ValueError, "axes is empty"),
        (lambda: ops.rfft_vjp(X, X), ValueError, r"cotangent .*\(2, 2\).*has shape \(2, 3\)"),
        (lambda: ops.fft_vjp(None, X), TypeError, "cotangent must be an array"),
        (lambda: ops.irfft_vjp(X + 0j, X, 3), TypeError, "cotangent .* must be real"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("n", [4096, 4099])
def test_many_long_rows_agree_with_numpy(n):
    x = np.random.default_rng(0).standard_normal((3, 4000, 7))
    np.testing.assert_allclose(ops.rfft(x, n, 1), np.fft.rfft(x, n, 1), atol=1e-11)
