"""What a running sum loses where a few terms dwarf the rest, as in a confident softmax.

A term below the sum's last digit is rounded away whole, so those errors all lean one way.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ..roundoff import ROUNDOFF
from .runs import Runs

# An element is small below this many roundoffs of its operand's largest.
_ROUNDOFFS_OF_SMALL = 8
# The bound of any sum covers a few small terms, and the share of them that ordinary values have.
_FEW, _ORDINARY_SHARE = 16, 2.0**-13


def swallowed(
    runs: Runs,
    function: Callable[..., Any],
    operands: Sequence[np.ndarray],
    *,
    indices: Collection[int] = (),
    axes: tuple[int, ...] | None = None,
) -> Any:
    """Return the amplitude of noise that admits twice what a plain loop may lose.

    `function` is linear in each operand whose place is not among `indices`. `axes` are those that
    it sums, if they are known.
    """
    u, lost = ROUNDOFF[runs.rounding.computing], 0.0

    def applied(place: int, own: np.ndarray, to_others: Callable[[np.ndarray], Any]) -> Any:
        given = [x if i in indices else to_others(x) for i, x in enumerate(operands)]
        given[place] = own
        return np.abs(function(*given))

    for place, x in enumerate(operands):
        if place in indices or x.size <= _FEW:
            continue
        size = size_of(x)
        is_small = size <= _ROUNDOFFS_OF_SMALL * u * size.max(axes, keepdims=True)
        is_small &= size > 0
        if np.count_nonzero(is_small) > _FEW + _ORDINARY_SHARE * x.size:
            small = applied(place, x * is_small, lambda y: y)
            count = applied(place, is_small.astype(np.float64), lambda y: np.ones(y.shape))
            # No addition loses more than a roundoff of what the other terms add up to.
            lost += np.minimum(small, u * count * applied(place, size * ~is_small, size_of))
    return runs.gain * np.nan_to_num(lost, posinf=0) / 2


def size_of(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(x), np.float64)
