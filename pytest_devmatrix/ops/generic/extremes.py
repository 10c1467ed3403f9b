"""The regimes that hold what random numbers never are: far below zero, exactly zero, or equal."""

from __future__ import annotations

import numpy as np

from ...cases.draw import Draw
from ...cases.regimes import ALL_ZEROS
from ...judge.problem import largest

NEGATIVE = "negative"
"""The first array is far below zero, and so below a maximum that starts at a finite number."""
OPPOSED = "opposed"
"""The arrays are large, with signs that alternate, so that all products are far below zero."""
ZEROS = "zeros"
"""Some elements and whole rows are zero."""
TIES = "ties"
"""There are few distinct values, and some rows are constant."""
EXTREMES = (NEGATIVE, OPPOSED, ZEROS, ALL_ZEROS, TIES)

NAN_IN = "nan_in_"
"""With an array's name, the regime in which one element of that array is NaN."""

# The first is near float16's limit, and so is the square of the second.
_DEPTH, _FACTOR = 60_000, 256
_RELATIVE_SPREAD = 0.01
_SHARE_OF_ZEROS = 0.25
# Sums of these are rounded, so that the mean of a constant row is not exactly that constant.
_LEVELS, _CONSTANT = (-1.0, -0.3, 0.7, 1.9), 0.7


def nan_holder(regime: str | None) -> str | None:
    """Name the array that has a NaN in this regime, if any."""
    return regime.removeprefix(NAN_IN) if regime and regime.startswith(NAN_IN) else None


def with_nan(x: np.ndarray) -> np.ndarray:
    """Put a NaN in the middle of a copy, since a running maximum may keep a first or last one."""
    x = np.array(x)
    x[tuple((n - 1) // 2 for n in x.shape)] = np.nan
    return x


def extreme(draw: Draw, regime: str, shape: tuple[int, ...], place: int) -> np.ndarray:
    """Draw unrounded values. `place` counts the arrays before this one in the regime."""
    rng = draw.rng
    if regime == ALL_ZEROS:
        return np.zeros(shape)
    if regime == TIES:
        levels = rng.choice(_LEVELS, shape)
        if draw.is_complex:
            levels = levels * rng.choice([1, 1j], shape)
        return _with_rows_of(_CONSTANT, np.array(levels), rng)
    values = draw.standard_normal(shape)
    if regime == ZEROS:
        return _with_rows_of(0, np.where(rng.random(shape) < _SHARE_OF_ZEROS, 0, values), rng)
    sign, size = (-1, _DEPTH) if regime == NEGATIVE else ((-1) ** place, _FACTOR)
    mean = sign * min(size, 0.92 * largest(draw.dtype))
    return np.asarray(mean * (1 + _RELATIVE_SPREAD * values))


def _with_rows_of(value: float, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fill one row, and one slice across each axis, since an op may reduce over any axes."""
    if x.ndim > 1:
        x[tuple(rng.integers(x.shape[:-1]))] = value
    for axis, n in enumerate(x.shape):
        if n > 2:
            np.moveaxis(x, axis, 0)[rng.integers(n)] = value
    return x
