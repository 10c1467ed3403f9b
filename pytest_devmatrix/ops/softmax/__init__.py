"""Softmax."""

from typing import Any

import numpy as np

import reference_ops

from ..generic import Op


def _masked(rng: np.random.Generator, shape: tuple[int, ...], sizes: Any) -> np.ndarray:
    """Draw rows that begin with a stretch of ``-inf``, on which a running maximum stumbles."""
    rows, columns = np.indices(shape)
    is_masked = (rows > 0) & (columns < rng.integers(0, shape[1], (shape[0], 1)))
    return np.where(is_masked, -np.inf, rng.standard_normal(shape))


def _negative(rng: np.random.Generator, shape: tuple[int, ...], sizes: Any) -> np.ndarray:
    """Draw values that lie close together, since the regime's own leave a gradient of zero."""
    return rng.normal(-60_000, 3, shape)


SOFTMAX = Op(
    "softmax",
    reference_ops.softmax,
    shapes={"x": "rows columns"},
    options={"axis": [-1, 0]},
    values={"x": {"negative": _negative, "non_finite": _masked}},
    vjp=reference_ops.softmax_vjp,
)
OPS = (SOFTMAX.definition,)
