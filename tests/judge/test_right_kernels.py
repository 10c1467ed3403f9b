"""Right kernels on the inputs that are hardest for a bound, as a search finds them."""

import numpy as np
import pytest
import scipy.special
from support.kernels import device_named

from pytest_devmatrix import Case
from pytest_devmatrix.core.arithmetic import VacuousBoundError
from pytest_devmatrix.ops import builtin_op


def check(kernel, op, dtype, phase="forward", arithmetic=None, **changes):
    spec = builtin_op(op).plainest
    for name, value in changes.items():
        spec = spec.replace(**{name: value})
    case = Case(spec, device_named("numpy-cpu"), dtype=dtype, phase=phase)
    with np.errstate(all="ignore"):
        case.check(kernel, arithmetic=arithmetic)


def looped_product(a, b):
    return np.cumsum(a[:, :, None] * b, axis=1)[:, -1]


def product_of_two_rounded_halves(a, b):
    half = len(b) // 2
    parts = (a[:, :half] @ b[:half], a[:, half:] @ b[half:])
    return sum(part.astype(np.float16).astype(a.dtype) for part in parts)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_plain_loop_may_meet_all_the_positive_terms_first(dtype):
    case = {"m": 4, "k": 60_000, "n": 4, "values": "cancelling"}
    check(looped_product, "matmul", dtype, **case)
    with pytest.raises(AssertionError, match="elements are off"):
        check(product_of_two_rounded_halves, "matmul", dtype, **case)


def test_a_plain_loop_may_meet_the_same_term_again_and_again():
    def vjp(cotangent, a, b):
        return cotangent @ b.T, looped_product(a.T, cotangent)

    check(vjp, "matmul", "float32", "backward", m=5000, view="broadcast")


def test_equal_sequences_make_equal_errors_in_the_gradient_of_their_weights():
    case = {"batch": 32768, "time": 1, "inputs": 1, "hidden": 1, "cell": "clipped"}
    vjp = builtin_op("lstm").functions["backward"]
    check(vjp, "lstm", "float32", "backward", values="large", view="broadcast", **case)


@pytest.mark.parametrize("phase", ["forward", "backward"])
@pytest.mark.parametrize("values", ["on_cut_diagonal", "on_cut_triangular"])
def test_the_reference_logarithm_of_a_large_matrix_on_the_cut(values, phase):
    check(builtin_op("logm").functions[phase], "logm", "float32", phase, n=32, values=values)


def test_a_solve_that_may_overflow_in_float16_is_no_failure():
    def solve(a, b):
        x = np.zeros_like(b)
        for row in reversed(range(len(a))):
            x[row] = (b[row] - a[row] @ x) / a[row, row]
        return x

    case = {"n": 34, "columns": 5, "values": "near_limit", "arithmetic": "half_sums"}
    with pytest.raises(VacuousBoundError):
        check(solve, "solve_triangular", "float16", **case)


def softmax(x):
    return scipy.special.softmax(x, axis=-1)


def test_a_16_bit_sum_may_lose_its_small_terms_before_it_divides():
    check(
        softmax,
        "softmax",
        "bfloat16",
        arithmetic="half_sums",
        rows=200,
        columns=192,
        values="cancelling",
    )


def test_a_divisor_that_stalls_at_half_its_value_is_not_judged():
    with pytest.raises(VacuousBoundError):
        check(softmax, "softmax", "bfloat16", arithmetic="half_sums", columns=512, values="tiny")


def flash_attention_vjp(cotangent, q, k, v):
    """Its two passes scale the scores at different steps, and so round them differently."""
    scale = q.shape[-1] ** -0.5
    scores = (q @ k.mT) * scale
    saved = scipy.special.logsumexp(scores, axis=-1, keepdims=True)
    mean = np.sum(cotangent * (softmax(scores) @ v), axis=-1, keepdims=True)
    weights = np.exp((q * scale) @ k.mT - saved)
    d_scores = weights * (cotangent @ v.mT - mean)
    return d_scores @ k * scale, d_scores.mT @ q * scale, weights.mT @ cotangent


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_attention_may_compute_its_weights_again_for_the_gradient(dtype):
    sizes = {"batch": 40, "length": 32, "key_length": 21, "width": 2}
    check(flash_attention_vjp, "attention", dtype, "backward", values="wide", **sizes)
