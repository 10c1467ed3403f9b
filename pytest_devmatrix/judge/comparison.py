"""Two arrays, a bound on their difference, and the words for when it is broken."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .roundoff import is_inexact, widen

# A smaller bound around zero only allows for underflow, so a multiple of it would tell nothing.
_NO_ROOM = 1e-30
# From here on, a reader would have to count the digits.
_LONG = 1e9


@dataclass(frozen=True, eq=False)
class Comparison:
    """The claim that ``|actual - expected| <= bound``, with NaN and infinities in equal places."""

    name: str
    """What is compared, as a message names it: ``result[0]``, ``L @ U``."""
    actual: np.ndarray
    expected: np.ndarray
    bound: np.ndarray | float

    @cached_property
    def errors(self) -> np.ndarray:
        """Each element's distance from its expected value; infinite for a misplaced NaN."""
        actual, expected = widen(np.asarray(self.actual)), widen(np.asarray(self.expected))
        if not is_inexact(actual):
            return _exact_distance(actual, expected)
        if not is_inexact(expected):
            expected = expected.astype(np.float64)
        with np.errstate(all="ignore"):
            distance = np.abs(actual - expected).astype(np.float64)
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        return np.where(same, 0.0, np.where(np.isnan(distance), np.inf, distance))

    @cached_property
    def multiples(self) -> np.ndarray:
        """Each element's error as a multiple of its bound."""
        with np.errstate(all="ignore"):
            ratio = self.errors / self.bound
        return np.where(self.errors == 0, 0.0, np.where(np.isnan(ratio), np.inf, ratio))

    @property
    def worst(self) -> float:
        return float(self.multiples.max(initial=0.0))

    def report(self, factor: float = 1.0) -> str:
        """Where the worst element is, and by how much it misses the bound scaled by `factor`."""
        multiples, shape = self.multiples / factor, self.multiples.shape
        off = multiples > 1
        # Among elements that had to be exact, all infinitely far off, show the largest error.
        candidates = np.where(multiples == multiples.max(), self.errors, -1.0)
        index = tuple(int(i) for i in np.unravel_index(np.argmax(candidates), shape))
        actual, expected, bound = (
            widen(np.broadcast_to(x, shape))[index]
            for x in (self.actual, self.expected, self.bound)
        )
        error = self.errors[index]
        if np.isinf(error):
            miss = "NaN and infinities must be in the same places"
        elif bound == 0:
            miss = f"error {error:.3g}, where it must be exact"
        elif expected == 0 and bound < _NO_ROOM:
            miss = f"error {error:.3g}, where the reference gives exactly 0"
        else:
            miss = f"error {error:.3g} is {multiples[index]:.3g} times the bound"
            miss += f" of {bound * factor:.3g}"
        lines = [
            f"{self.name}: {np.count_nonzero(off)} of {off.size} elements are off",
            f"  worst at {index}: got {_show(actual)}, expected {_show(expected)}",
            f"  {miss}",
        ]
        if where := _extent(off):
            lines.append(f"  all that are off lie in [{where}] of shape {shape}")
        return "\n".join(lines)


def _exact_distance(integers: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Compares and subtracts as Python does, since float64 cannot tell 64-bit integers apart."""
    integers, expected = np.broadcast_arrays(integers, expected)
    distance = np.zeros(integers.shape)
    with np.errstate(all="ignore"):
        differs = np.asarray(integers != expected)
        if is_inexact(expected):
            differs = np.asarray(integers.astype(object) != expected.astype(object))
        gaps = np.abs(integers[differs].astype(object) - expected[differs].astype(object))
    # A gap of zero is a float that only rounds to the integer.
    distance[differs] = [np.inf if gap != gap else gap or 1 for gap in gaps]
    return distance


def _show(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    is_long = isinstance(value, float) and abs(value) >= _LONG
    return np.format_float_scientific(value, trim="-") if is_long else repr(value)


def _extent(off: np.ndarray) -> str | None:
    """The smallest box around the wrong elements, which points at an edge or a channel."""
    if np.count_nonzero(off) < 2:
        return None
    spans = []
    for size, indices in zip(off.shape, np.nonzero(off), strict=True):
        first, end = indices.min(), indices.max() + 1
        spans.append(
            ":" if end - first == size else f"{first}" if end - first == 1 else f"{first}:{end}"
        )
    return ", ".join(spans) if set(spans) != {":"} else None
