"""Mistakes that only far-negative values, exact zeros, ties or a NaN show, in real marked tests.

Each kernel is right unless it is given the name of a mistake. The mistakes are model-written.
"""

import numpy as np
import pytest
from support.suite import Suite

from pytest_devmatrix import Op


def softmax(x, axis=-1, mistake=None):
    start = {"maximum_from_0": 0, "maximum_from_-50000": -50_000}.get(mistake, -np.inf)
    weights = np.exp(x - x.max(axis, keepdims=True, initial=start))
    return weights / weights.sum(axis, keepdims=True)


def attention(q, k, v, causal=False, scale=None, mistake=None):
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    if causal:
        fill = -10_000 if mistake == "masked_with_-10000" else -np.inf
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, fill)
    if mistake == "empty_rows_give_0":
        weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-50_000))
        return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-30) @ v
    return softmax(scores, -1, mistake) @ v


def unit(x, mistake=None):
    norm = np.sqrt((x * x).sum(-1, keepdims=True))
    return x / (norm if mistake else np.maximum(norm, 1e-12))


def scaled(x, mistake=None):
    """One scale for the whole array, as a quantiser has."""
    scale = np.abs(x).max() / 127
    return x / (scale if mistake else np.maximum(scale, 1e-12))


def ranged(x, mistake=None):
    low, span = x.min(0), np.ptp(x, 0)
    is_tall = len(x) > 8
    return (x - low) / (span if mistake and is_tall else np.maximum(span, 1e-12))


def relu(x, mistake=None):
    if mistake == "by_its_sign":
        return x * (x / abs(x) + 1) / 2
    if mistake == "nan_spreads":
        return np.maximum(x, 0) + 0 * x.sum()
    return np.where(x > 0, x, 0) if mistake else np.maximum(x, 0)


def larger(a, b, mistake=None):
    if mistake:
        return np.where(a > b, a, b) if mistake == "drops_first" else np.where(a < b, b, a)
    return np.maximum(a, b)


def top2(x, mistake=None):
    if mistake == "struck_by_value":
        rest = np.where(x == x.max(-1, keepdims=True), -np.inf, x)
        at = np.stack([x.argmax(-1), rest.argmax(-1)], -1)
        return np.stack([x.max(-1), rest.max(-1)], -1), at
    # Ties go to the last, unlike in the reference.
    at = np.argsort(x, -1, stable=True)[:, :-3:-1].copy()
    values = np.take_along_axis(x, at, -1)
    is_tied = values[:, 0] == values[:, 1]
    wrong = {"far_index": 1_000_000, "index_twice": at[is_tied, 0], "least": x[is_tied].argmin(-1)}
    at[is_tied, 1] = wrong.get(mistake, at[is_tied, 1])
    return values, at


def top2_reference(x):
    at = np.argsort(-x, -1)[:, :2]
    return np.take_along_axis(x, at, -1), at


ROWS, HEADS = {"x": "rows d"}, {"q": "length width", "k": "keys width", "v": "keys width"}
OPS = [
    Op("own_softmax", lambda x: softmax(x), shapes={"x": "n"}),
    Op("own_attention", lambda q, k, v: attention(q, k, v), shapes=HEADS),
    *(Op(function.__name__, function, shapes=ROWS) for function in (unit, scaled, ranged, relu)),
    Op("larger", larger, shapes={"a": "n", "b": "n"}),
    Op("top2", top2_reference, shapes=ROWS, sizes={"d": range(2, 2000)}),
]
# Each op's kernel, and its mistakes with a regime that must show each.
PLANTED = {
    "softmax": (softmax, {"maximum_from_0": "negative", "maximum_from_-50000": "negative"}),
    "own_softmax": (softmax, {"maximum_from_0": "negative", "maximum_from_-50000": "negative"}),
    "attention": (
        attention,
        dict.fromkeys(
            ["maximum_from_-50000", "empty_rows_give_0", "masked_with_-10000"], "opposed"
        ),
    ),
    "own_attention": (
        attention,
        {"maximum_from_-50000": "opposed", "empty_rows_give_0": "opposed"},
    ),
    "unit": (unit, {"no_floor": "zeros"}),
    "scaled": (scaled, {"no_floor": "all_zeros"}),
    "ranged": (ranged, {"no_floor": "ties"}),
    "relu": (relu, {"by_its_sign": "zeros", "drops_nan": "nan_in_x", "nan_spreads": "nan_in_x"}),
    "larger": (larger, {"drops_first": "nan_in_a", "drops_second": "nan_in_b"}),
    "top2": (top2, dict.fromkeys(["struck_by_value", "far_index", "index_twice", "least"], "ties")),
}


def kernel_of(op, mistake):
    """It computes in float32."""

    @np.errstate(all="ignore")
    def kernel(*arrays, **options):
        def narrow(y):
            return y.astype(arrays[0].dtype) if y.dtype.kind == "f" else y

        wide = (x.astype(np.float32) for x in arrays)
        result = PLANTED[op][0](*wide, **options, mistake=mistake)
        return tuple(map(narrow, result)) if isinstance(result, tuple) else narrow(result)

    return kernel


@pytest.mark.parametrize("op", PLANTED)
def test_quick_fails_each_mistake_and_passes_the_right_kernel(pytester, monkeypatch, op):
    suite, mistakes = Suite(pytester, monkeypatch), PLANTED[op][1]
    monkeypatch.setattr(pytest, "planted", (OPS, kernel_of), raising=False)
    suite.conftest("def pytest_devmatrix_ops(): return pytest.planted[0]")
    suite.tests(f"""
        @pytest.mark.parametrize("mistake", {[None, *mistakes]})
        @pytest.mark.devmatrix(op="{op}", device="numpy", dtype=["float32", "bfloat16"])
        def test_it(case, mistake):
            case.check(pytest.planted[1]("{op}", mistake))
    """)
    ran = suite.run(
        "-k", "negative or opposed or zeros or ties or nan_in", "--dm-no-shrink", "--tb=no"
    )
    failed = [set(name[8:-1].split("-")) for name, end in ran.outcomes.items() if end == "failed"]
    right = {end for name, end in ran.outcomes.items() if "None" in name}
    assert "passed" in right and right <= {"passed", "skipped"}, ran.text
    for mistake, regime in mistakes.items():
        for dtype in ("float32", "bfloat16"):
            words = {regime, dtype, *mistake.split("-")}
            assert any(words <= found for found in failed), (mistake, dtype)
