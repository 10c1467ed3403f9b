"""A user's vjp is checked against finite differences before it judges a kernel."""

import ml_dtypes
import numpy as np
import pytest
from support.kernels import device_named

from pytest_devmatrix import Case, Op
from pytest_devmatrix.core.errors import BadInputError

X, XW = {"x": "rows d"}, {"x": "rows d", "w": "d"}


def whole_numbers(rng, shape, sizes):
    return rng.integers(-1, 2, shape).astype(float)


def probabilities(rng, shape, sizes):
    p = rng.uniform(size=shape)
    return p / p.sum(-1, keepdims=True)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def narrowed(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float64)


WRONG = {
    "a lost factor": ("x", lambda x: x * x, lambda d, x: d * x, X, {}),
    "a thousandth off": ("x", np.tanh, lambda d, x: 1.001 * d / np.cosh(x) ** 2, X, {}),
    "only NaN": ("x", np.tanh, lambda d, x: d * np.nan, X, {}),
    "the cotangent ignored": ("x", lambda x: x * x, lambda d, x: 2 * x, X, {}),
    "the second of two": (
        "w",
        lambda x, w: x * w,
        lambda d, x, w: (d * w, (d * x).mean(0)),
        XW,
        {},
    ),
    "a term that ones would hide": ("x", softmax, lambda d, x: 0 * d, X, {}),
    "a branch for large values": (
        "x",
        lambda x: np.clip(x, -10, 10),
        lambda d, x: d * 1.0,
        X,
        {},
    ),
    "one option": (
        "x",
        lambda x, scale=1.0: x * scale,
        lambda d, x, scale=1.0: d * 1.0,
        X,
        {"options": {"scale": [1.0, 0.5]}},
    ),
    "inputs on kinks": ("x", np.abs, lambda d, x: d * 1.0, X, {"values": {"x": whole_numbers}}),
    "no conjugate": ("x", lambda x: x * x, lambda d, x: 2 * d * x, X, {"dtypes": "complex"}),
    "beside a rounded weight": (
        "x",
        lambda x, w: x * np.round(4 * w),
        lambda d, x, w: (d * w, 4 * (d * x).sum(0)),
        XW,
        {},
    ),
}
RIGHT = {
    "a square": (lambda x: x * x, lambda d, x: 2 * d * x, X, {}),
    "a conjugate": (lambda x: x * x, lambda d, x: 2 * d * x.conj(), X, {"dtypes": "complex"}),
    "inputs on kinks": (
        lambda x: np.maximum(x, 0).sum(-1),
        lambda d, x: d[:, None] * (x > 0),
        X,
        {"values": {"x": whole_numbers}},
    ),
    "straight through round": (lambda x: np.round(4 * x) / 4, lambda d, x: d * 1.0, X, {}),
    "straight through a cast": (lambda x: narrowed(x) * x, lambda d, x: 2 * d * x, X, {}),
    "a learnt step size": (
        lambda x, w: np.round(x / w) * w,
        lambda d, x, w: (d * 1.0, (d * (np.round(x / w) - x / w)).sum(0)),
        XW,
        {"values": {"w": "positive"}},
    ),
    "a surrogate for a step": (lambda x: (x > 0) * 1.0, lambda d, x: d / (1 + x * x), X, {}),
    "a table with no gradient": (
        lambda table, x: table * x,
        lambda d, table, x: d * table,
        {"table": "d", "x": "d"},
        {},
    ),
    "only for probabilities": (
        lambda x, p: -(p * np.log(softmax(x / 30))).sum(-1),
        lambda d, x, p: (d[:, None] * (softmax(x / 30) - p) / 30, None),
        {"x": "rows d", "p": "rows d"},
        {"values": {"p": probabilities}},
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_vjp_is_refused_by_name(name):
    argument, reference, vjp, shapes, more = WRONG[name]
    with pytest.raises(BadInputError, match=f"'it'.*vjp gives a wrong gradient of {argument}:"):
        _ = Op("it", reference, shapes=shapes, vjp=vjp, **more).definition


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_or_straight_through_vjp_is_taken(name):
    reference, vjp, shapes, more = RIGHT[name]
    assert "backward" in Op("it", reference, shapes=shapes, vjp=vjp, **more).definition.phases


def test_the_vjp_of_a_large_op_is_checked_when_it_first_judges():
    op = Op("it", lambda x: x * x, shapes={"x": "n"}, sizes={"n": [2**18]}, vjp=lambda d, x: d * x)
    case = Case(
        op.definition.plainest, device_named("numpy-cpu"), dtype="float32", phase="backward"
    )
    with pytest.raises(BadInputError, match="vjp gives a wrong gradient of x"):
        case.check(lambda d, x: d * x)
