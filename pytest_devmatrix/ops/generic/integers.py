"""The values of integer arrays, which follow a case's regime within a number of bits."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...cases.draw import Draw
from .extremes import EXTREMES, NEGATIVE, OPPOSED, extreme

_BITS = (25, 15, 12, 8, 6, 4, 3, 2, 1)
"""The most are more than float32 holds, yet a long sum of their products stays within int64."""
_USUAL_BITS = 8


def bits_to_try(regime: str | None) -> Sequence[int]:
    """Return the widths that a case's integers may have. It takes the first with no overflow."""
    return [bits for bits in _BITS if bits <= _USUAL_BITS or regime == "wide"]


def integers(
    draw: Draw, regime: str, shape: tuple[int, ...], place: int, bits: int, *, is_positive: bool
) -> np.ndarray:
    """Draw integers or booleans. `place` counts the earlier arrays that follow the regime."""
    if draw.dtype == "bool":
        low, high = 0, 1
    else:
        limits = np.iinfo(draw.dtype)
        low, high = max(limits.min, -(2**bits)), min(limits.max, 2**bits - 1)
    low = 1 if is_positive else low
    if regime in (NEGATIVE, OPPOSED):
        # A product of two least values is what overflows the 16-bit sums of some int8 kernels.
        is_low = regime == NEGATIVE or place % 2
        low, high = (low, low + 1) if is_low else (high - 1, high)
    elif regime in EXTREMES:
        values = extreme(draw.in_dtype("float64"), regime, shape, place) * max(high / 4, 1)
        return draw.array(np.clip(np.rint(np.abs(values) if low >= 0 else values), low, high))
    elif regime == "offset":
        low = max(low, high // 2)
    elif regime == "tiny":
        low, high = max(low, -2), min(high, 2)
    return draw.array(draw.rng.integers(low, high, shape, endpoint=True))
