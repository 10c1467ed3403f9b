"""What a running sum loses where a few terms dwarf the rest, as in a confident softmax.

A term below the sum's last digit is rounded away whole, so those errors all lean one way.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ..roundoff import ROUNDOFF
from .runs import Runs

# A term is small below 2 roundoffs of its sum, but within these roundoffs of the largest term.
_LEAST, _MOST = 8, 128
# The bound of any sum covers a few small terms, and the share of them that ordinary values have.
_FEW, _ORDINARY_SHARE = 16, 2.0**-13
# Where no factor is small enough alone, each must be small in this share of the terms.
_JOINT_SHARE = 1 / 16


def swallowed(
    runs: Runs,
    function: Callable[..., Any],
    operands: Sequence[np.ndarray],
    *,
    indices: Collection[int] = (),
    axes: Sequence[tuple[int, ...]] = (),
) -> Any:
    """Return the amplitude of noise that admits twice what a plain loop may lose.

    `function` is linear in each operand whose place is not among `indices`. `axes` are those that
    it sums in each operand, if they are known.
    """
    u, lost = ROUNDOFF[runs.rounding.computing], 0.0
    factors = [place for place in range(len(operands)) if place not in indices]
    sizes = {place: size_of(operands[place]) for place in factors}

    def applied(changed: dict[int, Any]) -> Any:
        return np.abs(function(*(changed.get(place, x) for place, x in enumerate(operands))))

    # One factor may make a term small, or all together, as in a Gram matrix of rows with outliers.
    for group in [[place] for place in factors] + [factors] * (len(factors) > 1):
        masks = {}
        # The last factor is mostly an ordinary weight, which settles it quickly.
        for place in reversed(group):
            masks[place] = _small(sizes[place], axes[place] if axes else None, u, len(group))
            if masks[place] is None:
                break
        else:
            small = applied({place: operands[place] * mask for place, mask in masks.items()})
            ones = {
                place: np.ones(size.shape) * masks.get(place, 1) for place, size in sizes.items()
            }
            large = sum(
                applied({**sizes, place: sizes[place] * ~mask}) for place, mask in masks.items()
            ) / len(group)
            # No addition loses more than a roundoff of what the other terms add up to.
            most = u * applied(ones) * large
            if len(group) > 1:
                # Where the outliers never meet, the sum is too small to swallow most of these.
                total = applied({place: sizes[place] * mask for place, mask in masks.items()})
                most = most * np.fmin(_LEAST * most / total, 1)
            lost += np.minimum(small, most)
    return runs.gain * np.nan_to_num(lost, posinf=0) / 2


def _small(size: np.ndarray, axes: tuple[int, ...] | None, u: float, power: int) -> Any:
    """Return the elements whose `power` is a small term, in the sums that have many of those."""
    if size.size <= _FEW:
        return None
    top = size.max(axes, keepdims=True)
    many = _FEW + (_ORDINARY_SHARE if power == 1 else _JOINT_SHARE) * size.size / top.size
    if np.count_nonzero(size <= (_MOST * u) ** (1 / power) * top) <= many:
        return None
    roundoffs = np.clip(2 * np.sum((size / top) ** power, axes, keepdims=True), _LEAST, _MOST)
    is_small = (size <= (roundoffs * u) ** (1 / power) * top) & (size > 0)
    has_many = np.count_nonzero(is_small, axes, keepdims=True) > many
    return is_small & has_many if has_many.any() else None


def size_of(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(x), np.float64)
