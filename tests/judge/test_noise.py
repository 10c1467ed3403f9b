"""The bound that is derived from a reference: what it follows, how tight it is, what it refuses."""

import math
import types
from functools import partial

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import erf, logsumexp

import reference_ops
from pytest_devmatrix.core.arithmetic import declaration
from pytest_devmatrix.judge.noise import Rounding, UnboundedReferenceError, derive
from pytest_devmatrix.judge.problem import Problem

U = 2.0**-24


def inputs(dtype="float32", shape=(6, 40), scale=1.0):
    rng = np.random.default_rng(0)
    return [(scale * rng.standard_normal(shape)).astype(dtype) for _ in range(2)]


def bounded(function, *arrays, declared=(), format="float32", saved=()):
    """The right answer of `function(x, y)` and its bound."""
    wide = {name: x.astype(np.float64) for name, x in zip("xy", arrays, strict=False)}
    with np.errstate(all="ignore"):
        expected = np.asarray(function(**wide))
    problem = Problem(
        op="mine",
        case="",
        phase="forward",
        dtype=arrays[0].dtype.name,
        format=format,
        declared=declaration(declared),
        function=function,
        arguments=wide,
        expected=expected,
    )
    (bound,) = derive("mine", function, wide, expected, Rounding.of(problem), saved=saved)
    return expected, bound


def filled(x, y):
    out = np.zeros(x.shape, x.dtype)
    for i, row in enumerate(x):
        out[i, 1:] = row[1:] * y[i, :-1]
    out[:, 0] += np.exp(x[:, 0])
    return out


def written_through_views(x, y):
    out = np.zeros_like(x)
    left, right = np.split(out.T, 2)
    left += (x * y).T[:20]
    np.exp(x.T[20:], out=right)
    return out


def scattered(x, y):
    out = np.zeros_like(x, shape=(3, 40))
    np.add.at(out, [0, 2, 2, 0, 2, 1], x * y)
    return out


def running_total(x, y):
    total = x[0, 0]
    for term in y[0]:
        total += term
    return total


def piecewise(x, y):
    out = np.empty_like(x)
    out[x >= 0] = 1 / (1 + np.exp(-x[x >= 0]))
    out[x < 0] = np.exp(x[x < 0]) / (1 + np.exp(x[x < 0]))
    return out


def clamped(x, y):
    out = x * y
    out[out < 0] = 0
    return out


FOLLOWED = {
    "operators": lambda x, y: (2 - x * y + x / 3) ** 2 - abs(-y),
    "ufuncs": lambda x, y: np.log1p(np.exp(x)) * np.sin(y) + np.hypot(x, y) + np.tanh(y),
    "special": lambda x, y: erf(x) * scipy.special.expit(y) + scipy.special.gammaln(3 + y * y),
    "scipy_softmax": lambda x, y: scipy.special.softmax(x, axis=-1),
    "scipy_log_softmax": lambda x, y: scipy.special.log_softmax(x, 0),
    "scipy_logsumexp": lambda x, y: logsumexp(x, axis=1, b=y * y),
    "methods": lambda x, y: (x * y).T.reshape(4, -1).swapaxes(0, 1).clip(-1, 1).flatten(),
    "sum": lambda x, y: x.sum(-1, keepdims=True) + np.sum(y, where=y > 0, initial=1),
    "moments": lambda x, y: x.mean(0) + x.var(0, ddof=1) + np.std(y, axis=0) + np.median(x, 0),
    "average": lambda x, y: np.average(x, 1, weights=y[0] ** 2) + np.nanmean(y, 1),
    "prod": lambda x, y: (1 + x / 9).prod(1) + np.cumprod(1 + y / 9, axis=1)[:, -2],
    "norms": lambda x, y: np.linalg.norm(x, axis=1) + np.linalg.norm(y[0], 1) + np.ptp(x, 1),
    "cumsum": lambda x, y: np.cumsum(x, -1) + np.add.accumulate(y),
    "scan": lambda x, y: np.logaddexp.accumulate(x, axis=1) + np.maximum.accumulate(y, 1),
    "reduce": lambda x, y: np.logaddexp.reduce(x) + np.add.reduceat(y, [0, 2])[1],
    "matmul": lambda x, y: x @ y.T + np.matmul(x[None], y.mT)[0] + x @ y[0],
    "dot": lambda x, y: np.dot(x, y.T) + x.dot(y[0]) + np.tensordot(x, y, (1, 1)),
    "constant_factor": lambda x, y: np.dot(x[:, :2] / 3, [1, -3]),
    "einsum": lambda x, y: np.einsum("ik,jk,jl->il", x, y, x, optimize=True),
    "einsum_lists": lambda x, y: np.einsum(x, [0, 1], y, [2, 1], [0, 2]),
    "vecdot": lambda x, y: np.vecdot(x, y) + np.trace(np.outer(x[0], y[0])),
    "outer": lambda x, y: np.subtract.outer(x[0], y[:, 0]),
    "convolve": lambda x, y: np.convolve(x[0], y[0, :5], "same") + np.diff(x[1], prepend=0),
    "where": lambda x, y: np.where(x > y, x * y, 0.5) + (x > 0) * y,
    "ufunc_where": lambda x, y: np.divide(x, y, out=np.zeros_like(x), where=abs(y) > 0.5),
    "indexing": lambda x, y: (x * y)[np.arange(6), [3, 1, 4, 1, 5, 9]] + (x / 3)[::-1, 2],
    "padding": lambda x, y: np.pad(x * y, 2) + np.pad(x / 3, 2, mode="reflect"),
    "windows": lambda x, y: sliding_window_view(x * y, 3, axis=1).sum(-1),
    "sorting": lambda x, y: np.sort(x * y) + np.take_along_axis(y / 3, np.argsort(x), 1),
    "joining": lambda x, y: np.concatenate([x * y, np.stack([y[0] / 3, np.ones(40, x.dtype)])]),
    "complex": lambda x, y: abs((x + 1j * y) * np.exp(1j * x) + 1) + (x * (1 + 3j)).imag,
    "array_api": lambda x, y: reference_ops.conv(x[None], y[None, :, :3]),
    "filled": filled,
    "views": written_through_views,
    "add_at": scattered,
    "running_total": running_total,
    "masks": piecewise,
    "masked_fill": clamped,
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_numpy_s_own_float32_is_within_a_tight_bound(name):
    x, y = inputs()
    expected, bound = bounded(FOLLOWED[name], x, y)
    error = np.abs(FOLLOWED[name](x, y) - expected)
    assert error.max() > 0
    assert np.all(error <= bound)
    assert np.median(bound) <= 1000 * U * np.abs(expected).mean()


@pytest.mark.parametrize(
    "product",
    [
        lambda x, y: np.einsum("ik,jk->ij", x, y),
        lambda x, y: np.dot(x, y.T),
        lambda x, y: np.inner(x, y),
        lambda x, y: np.vecdot(x[:, None], y),
        lambda x, y: (x[:, None] * y).sum(-1),
        lambda x, y: np.cumsum(x[:, None] * y, -1)[..., -1],
    ],
)
def test_a_product_has_one_bound_however_it_is_written(product):
    x, y = inputs()
    ratio = bounded(product, x, y)[1] / bounded(lambda x, y: x @ y.T, x, y)[1]
    assert np.median(ratio) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("length", [40, 3000, 50_000])
def test_the_bound_of_a_sum_is_that_of_its_analysis_at_any_size(length):
    x, _ = inputs(shape=(20, length))
    expected, bound = bounded(lambda x: x.sum(1), x)
    analysis = U * (16 * np.abs(x).sum(1) + 2 * math.sqrt(length) * np.abs(expected))
    assert np.median(bound / analysis) == pytest.approx(1, abs=0.15)


def test_what_only_moves_elements_has_no_error():
    assert not bounded(lambda x, y: np.sort(np.maximum(x, y)).T[::2] * 0.5, *inputs())[1].any()


def test_ties_between_inputs_are_not_in_doubt():
    x, _ = inputs("bfloat16")
    x[:, 1::2] = x[:, ::2]
    assert not bounded(lambda x: np.where(x == x.max(1, keepdims=True), x, 9), x)[1].any()


@pytest.mark.parametrize(
    "step", [lambda z: np.where(z >= 1, 1.0, 0.0), np.floor, lambda z: z.astype(int) * 1.0]
)
def test_either_side_of_a_jump_is_right_only_where_rounding_decides_it(step):
    x = np.array([3.0, 3.3] * 50, np.float32)
    _, bound = bounded(lambda x: step(x / 3), x)
    assert np.all(bound[::2] >= 1)
    assert np.all(bound[1::2] < 1e-5)


def test_a_position_that_rounding_decides_is_not_held():
    x = np.array([[1, 1, 0], [1, 2, 0]], np.float32)
    assert bounded(lambda x: np.exp(x).argmax(1), x)[1].tolist() == [np.inf, 0]


def test_elementwise_code_under_a_mask_in_doubt_has_the_bound_of_np_where():
    def masked(x):
        y = x / 3
        y[y >= 1] = x.max() * np.exp(y[y >= 1]) + x[y >= 1]
        y[x / 3 >= 1] *= 2
        return y

    x = np.array([3.0, 3.3, 2.7] * 9, np.float32)
    expected, bound = bounded(masked, x)
    assert np.all(bound[::3] >= expected[::3] - 1)
    assert np.all(np.delete(bound / expected, np.s_[::3]) < 100 * U)
    assert np.all(np.abs(masked(x) - expected) <= bound)


def test_a_jump_keeps_its_size_in_double_precision():
    x = np.array([3.0, 3.3] * 50)
    _, bound = bounded(lambda x: np.floor(x / 3), x, format="float64")
    assert np.all(bound[::2] >= 1)
    assert np.all(bound[1::2] < 1e-14)


def test_equal_numbers_have_an_order_only_in_a_stable_sort():
    x = np.array([[2, 1, 2, 0, 2, 1, 3]], np.float16)
    free = np.isinf(bounded(lambda x: np.argsort(x), x)[1])
    assert free.tolist() == [[False, True, True, True, True, True, False]]
    assert np.array_equal(np.isinf(bounded(lambda x: x.argsort(None), x)[1]), free[0])
    assert not bounded(lambda x: np.argsort(x, kind="stable"), x)[1].any()
    assert not bounded(lambda x: np.take_along_axis(x, np.argsort(x), 1), x)[1].any()


def test_a_threshold_may_be_held_in_the_inputs_dtype_unless_it_underflows():
    x = np.array([0.3, 0.303, 0.298, 0], "bfloat16")
    assert float(x[0]) > 0.3
    _, bound = bounded(lambda x: np.where(x > 0.3, x, 0), x)
    assert bound[0] >= 0.3 and not bound[1:].any()
    assert not bounded(lambda x: np.where(x >= 1e-9, 1.0, 0), x.astype(np.float16))[1].any()


def test_nan_to_num_in_place_leaves_every_element_a_bound():
    def cleaned(x):
        y = np.sqrt(x)
        np.nan_to_num(y, copy=False)
        return y

    assert np.all(bounded(cleaned, inputs()[0])[1] < 100 * U)


def cosines(length):
    return np.cos(np.arange(length) * 0.7)


class Turning:
    def apply(self, x):
        return x * np.cos(np.arange(len(x)) * 0.7)


tables = types.ModuleType("tables")
tables.cosines = cosines


@pytest.mark.parametrize("function", [Turning().apply, lambda x: x * tables.cosines(len(x))])
def test_a_table_has_its_errors_in_a_method_and_in_another_module(function):
    x = np.ones(3000, np.float32)
    assert np.array_equal(bounded(function, x)[1], bounded(lambda x: x * cosines(len(x)), x)[1])


def test_a_table_that_the_reference_computes_has_its_errors():
    def table(x):
        return x * np.cos(np.arange(3000) * 0.7)

    expected, bound = bounded(table, np.ones(3000, np.float32))
    single = np.cos(np.arange(3000, dtype=np.float32) * np.float32(0.7))
    assert np.abs(single - expected).max() > 1000 * U
    assert np.all(np.abs(single - expected) <= bound)
    assert table.__globals__["np"] is np


def test_an_overflow_in_the_reference_is_allowed_and_no_other():
    x = np.array([-100, -80, 100], np.float32)
    expected, bound = bounded(lambda x: x / (1 + np.exp(-x)), x)
    assert (bound >= np.abs(expected)).tolist() == [True, False, False]
    assert np.isinf(bounded(lambda x: np.exp(x) / np.exp(x).sum(), x)[1][2])
    assert np.all(bounded(lambda x: scipy.special.softmax(x), x)[1] < 1e-4)


def test_a_reference_that_overflows_in_float64_demands_no_nan():
    _, bound = bounded(lambda x: np.exp(x) / np.exp(x).sum(), np.array([100, 800], np.float32))
    assert np.isinf(bound[1])


def test_double_precision_gets_its_own_bound():
    x, y = inputs()
    single = bounded(FOLLOWED["ufuncs"], x, y)[1]
    double = bounded(FOLLOWED["ufuncs"], x.astype(float), y.astype(float), format="float64")[1]
    assert np.median(double / single) == pytest.approx(2.0**-29, rel=0.05)


def test_tf32_widens_products_alone():
    x, y = inputs()
    cut = [(z.view(np.uint32) & 0xFFFFE000).view(np.float32) for z in (x, y)]
    expected, ieee = bounded(lambda x, y: x @ y.T, x, y)
    error = np.abs(cut[0] @ cut[1].T - expected)
    assert np.any(error > ieee)
    assert np.all(error <= bounded(lambda x, y: x @ y.T, x, y, format="tf32")[1])
    assert np.all(bounded(lambda x: np.exp(x), x, format="tf32")[1] < 100 * U * np.exp(x))


def passes(result, function, *arrays, **options):
    expected, bound = bounded(function, *arrays, **options)
    last_rounding = float(ml_dtypes.finfo(arrays[0].dtype).eps) * np.abs(expected)
    return bool(np.all(np.abs(result.astype(float) - expected) <= bound + last_rounding))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_intermediates_need_their_declaration_except_as_factors(dtype):
    x, y = inputs(dtype)
    assert not passes(x * y - x, lambda x, y: x * y - x, x, y)
    assert passes(x * y - x, lambda x, y: x * y - x, x, y, declared=["half_intermediates"])
    product = (x * y).astype(float) @ y.astype(float).T
    assert passes(product, lambda x, y: (x * y) @ y.T, x, y)
    assert np.all(bounded(lambda x, y: x @ y.T, x, y)[1] < 2000 * U)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("length", [30, 300, 3000])
def test_16_bit_sums_need_their_declaration(dtype, length):
    x = np.random.default_rng(0).uniform(0.5, 1.5, (200, length)).astype(dtype)
    total = x[:, 0]
    for column in x.T[1:]:
        total = total + column
    assert passes(total, lambda x: x.sum(1), x, declared=["half_sums"])
    if length > 30:
        assert not passes(total, lambda x: x.sum(1), x, declared=["half_intermediates"])


def test_dividing_by_a_sum_that_stalls_is_within_its_declaration():
    x = np.ones((1, 3000), "bfloat16")
    assert passes(x / 256, lambda x: x / x.sum(), x, declared=["half_sums"])


def test_an_infinite_sum_does_not_stall():
    x = np.ones((1, 3000), "bfloat16")
    x[0, 5] = np.inf
    expected, bound = bounded(lambda x: 1 / x.sum(1), x, declared=["half_sums"])
    assert expected == bound == 0


def test_a_gradient_may_read_the_forward_result_in_16_bits():
    x, _ = inputs("bfloat16")
    y = np.tanh(x.astype(float))
    gradient = 1 - y.astype(x.dtype).astype(float) ** 2
    assert not passes(gradient, lambda x: 1 - np.tanh(x) ** 2, x)
    assert passes(gradient, lambda x: 1 - np.tanh(x) ** 2, x, saved=y)


PLAIN = np.zeros((6, 40))


def assigned(x):
    PLAIN.copy()[:] = x
    return x


def element_assigned(x):
    PLAIN.copy()[0, 0] = x[0, 0]
    return x


def swallowed(x):
    try:
        return np.asarray(x)
    except Exception:
        return x


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: np.asarray(x) * 3, "np.asarray(x) * 3"),
        (lambda x: np.array([x[0], x[1]]), "np.array("),
        (lambda x: np.ascontiguousarray(x), "np.ascontiguousarray(x)"),
        (lambda x: np.float64(x[0, 0]), "np.float64("),
        (lambda x: x * float(x.sum()), "float()"),
        (lambda x: x * math.sqrt(x.max()), "math module"),
        (lambda x: x * int(x.max()), "int()"),
        (lambda x: x * x.max().item(), "ndarray.item"),
        (lambda x: sum(x[0].tolist()), "ndarray.tolist"),
        (lambda x: x.view(np.int64), "ndarray.view"),
        (lambda x: np.frombuffer(x.tobytes()), "ndarray.tobytes"),
        (assigned, "PLAIN.copy()[:] = x"),
        (element_assigned, "PLAIN.copy()[0, 0] ="),
        (swallowed, "np.asarray"),
        (lambda x: np.add(x, 1, out=PLAIN.copy()), "np.add into a plain array"),
        (lambda x: np.fft.rfft(x), "np.fft.rfft"),
        (lambda x: np.linalg.svd(x)[1], "np.linalg.svd"),
        (lambda x: np.linalg.norm(x, 2), "np.linalg.norm of a matrix"),
        (lambda x: np.pad(x, 1, "mean"), "np.pad with mode='mean'"),
        (lambda x: np.frexp(x)[0], "np.frexp"),
        (lambda x: np.median(x, overwrite_input=False), "np.median with these arguments"),
        (lambda x: np.vectorize(math.exp)(x), "np.vectorize"),
        (lambda x: scipy.special.comb(x + 9, 2), "comb"),
        (lambda x: x.astype(np.float32) * 3, "arithmetic in float32"),
        (lambda x: x[x / 3 * 3 > x], "indexing by a mask"),
        (lambda x: x[x / 3 * 3 > x].sum(), "indexing by a mask"),
        (lambda x: x + np.sum(x[x / 3 * 3 > x] * 2), "indexing by a mask"),
        (lambda x: x[x / 3 * 3 > x, ...], "test_noise.py"),
        (lambda x: x * len(x[x / 3 * 3 > x]), "indexing by a mask"),
        (lambda x: x if x[0, 0] / 3 * 3 > x[0, 0] else -x, "if statement"),
        (lambda x: x + np.random.default_rng().random(), "another result"),
        (lambda x: x if isinstance(x, np.ndarray) else x[0], "another result"),
    ],
)
def test_what_cannot_be_followed_is_an_error_that_names_it(function, named):
    with pytest.raises(UnboundedReferenceError, match="op 'mine': no error bound") as raised:
        bounded(function, inputs()[0])
    assert named in str(raised.value)


def test_helpers_closures_and_partials_are_followed():
    def outer(scale):
        def helper(x, depth):
            return filled(x, x) * scale if depth == 0 else helper(x, depth - 1)

        return partial(helper, depth=2)

    assert bounded(outer(3.0), inputs()[0])[1].all()
