"""The errors that the runs make in one array, and the bound that follows from them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..roundoff import is_inexact
from .runs import EXACT, RANDOM, RANGED, SIGMAS, Runs

# The squares of numbers up to this, and down to its inverse, are well within float64's range.
_LARGEST_ROOT = 1e140


class Spread:
    """The errors of one array, gathered from one or several calls of the reference."""

    def __init__(self) -> None:
        self.exact: Any = None
        self._random: Any = 0.0
        self._ranged: Any = 0.0

    def add(self, values: np.ndarray, runs: Runs, total_runs: float) -> None:
        self.exact = values[EXACT].copy()
        self._ranged = self._error(values[RANGED])
        if runs.has_overflowed:
            # The reference may have overflowed too, in float64.
            self._ranged = np.where(np.isnan(self.exact), np.inf, self._ranged)
        norm = _norm(self._error(values[RANDOM]))
        # An integer's error is a jump, which does not grow with the noise.
        gain = runs.gain if is_inexact(values) else 1.0
        share = norm / (gain * math.sqrt(total_runs))
        self._random = np.hypot(self._random, share) if np.any(self._random) else share

    def _error(self, values: np.ndarray) -> np.ndarray:
        if not is_inexact(values):
            # float64 cannot tell all 64-bit integers apart.
            gaps = np.maximum(np.abs(values.astype(np.float64) - self.exact), 1)
            return np.where(values == self.exact, 0.0, gaps)
        errors = np.abs(values - self.exact)
        if errors.max(initial=0) < np.inf:
            return np.asarray(errors)
        same = (values == self.exact) | (np.isnan(values) & np.isnan(self.exact))
        return np.where(same, 0.0, np.where(np.isnan(errors), np.inf, errors))

    @property
    def bound(self) -> np.ndarray:
        return np.asarray(SIGMAS * self._random + 2 * self._ranged)

    @property
    def is_nonzero(self) -> np.ndarray:
        """The elements that no rounding error makes zero, though overflow or underflow may."""
        # The least integer has no absolute value in its own dtype.
        size = np.abs(1.0 * self.exact)
        return np.asarray(np.isfinite(size) & (size > SIGMAS * self._random))

    def repeats(self, expected: np.ndarray) -> bool:
        """Whether the exact run gave what the reference gives on plain arrays."""
        if np.array_equal(expected, self.exact):
            return True
        slack = np.where(np.isfinite(expected), np.abs(1e-9 * expected), 0.0)
        return bool(np.all(self._error(expected) <= self.bound + slack))


def _norm(errors: np.ndarray) -> Any:
    """Return the Euclidean norm along the first axis."""
    scale = errors.max(axis=0)
    if scale.max(initial=0) < _LARGEST_ROOT and not np.any(
        (scale < 1 / _LARGEST_ROOT) & (scale > 0)
    ):
        return np.sqrt(np.einsum("i...,i...", errors, errors))
    # Scaled first, since the square of a tiny error is zero.
    squares = np.square(errors / scale).sum(axis=0)
    return np.where((scale > 0) & (scale < np.inf), scale * np.sqrt(squares), scale)
