"""The regimes of values that suit any op. They reshape an op's usual values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..judge import trees
from ..judge.roundoff import is_inexact, widen
from .draw import Draw

NEAR_LIMIT = "near_limit"
"""In float16: the largest result is close to the largest number, 65,504."""
CANCELLING = "cancelling"
"""Sums whose first half is positive and second half negative: the halves dwarf the result."""
LATE_PEAK = "late_peak"
"""The largest values come at the end of the longest axis, in the last block of a loop over it."""
GENERAL_REGIMES = (CANCELLING, NEAR_LIMIT, LATE_PEAK)

ALL_ZEROS = "all_zeros"
"""Zeros alone, which a kernel that scales by the largest magnitude turns into NaN. An op makes
these itself, since it knows which of its arguments may be zero."""

_AIM = 61_000
_ACCEPTED = (2.0**15, 63_000)
_LARGEST_INPUT = 65_000
# In a softmax, the lesser factor leaves the earlier blocks a share of the result. The greater one
# overflows `exp` unless the maximum is kept up to date. Every float8 dtype holds the ceiling.
_PEAK_FACTORS, _PEAK_CEILING, _LONGEST_PEAK = (3, 64), 224, 128


def in_regime(
    regime: str,
    arguments: Mapping[str, Any],
    free: Sequence[str],
    draw: Draw,
    reference: Callable[..., trees.Tree],
) -> dict[str, Any]:
    """Return the arguments, with other values in the arrays that `free` names.

    `reference` gives the exact result for a mapping of arguments.
    """
    given = dict(arguments)
    names = [name for name in free if trees.is_array(given.get(name)) and is_inexact(given[name])]
    if regime == NEAR_LIMIT:
        # Terms of one sign keep partial sums below the result; like sizes make a mean large.
        for name in names:
            given[name] = _like(given[name], draw.rng.uniform(0.75, 1, given[name].shape), draw)
        scaled = (_scaled_to_limit(given, name, draw, reference) for name in names)
        return next(filter(None, scaled), given)
    if regime == LATE_PEAK:
        operand = _longest([name for name in names if name != "cotangent"], given)
        return given if operand is None else given | {operand: _peaked(given[operand], draw)}
    longest = _longest(names, given)
    for name in names:
        signs = _halves(given[name].shape) if name == longest else 1
        given[name] = _like(given[name], np.abs(widen(given[name])) * signs, draw)
    return given


def _longest(names: Sequence[str], given: Mapping[str, Any]) -> str | None:
    return max(names, key=lambda name: max(given[name].shape, default=0), default=None)


def _like(x: np.ndarray, values: np.ndarray, draw: Draw) -> np.ndarray:
    return draw.array(values, x.dtype.name)


def _halves(shape: tuple[int, ...]) -> Any:
    """Return signs that change in the middle of the longest axis."""
    if not shape:
        return 1
    axis = int(np.argmax(shape))
    return np.where(np.indices(shape, sparse=True)[axis] < shape[axis] / 2, 1, -1)


def _peaked(x: np.ndarray, draw: Draw) -> np.ndarray:
    """Scale up the end of the longest axis of `x`, and by most in the last of several rows."""
    if not x.ndim:
        return x
    axis = int(np.argmax(x.shape))
    rows = np.moveaxis(widen(x), axis, -1).copy()
    end = rows.reshape(-1, x.shape[axis])[:, -min(_LONGEST_PEAK, x.shape[axis] // 4 + 1) :]
    factors = np.full((len(end), 1), _PEAK_FACTORS[0])
    factors[1:][-1:] = _PEAK_FACTORS[1]
    end *= np.where(np.abs(end) * factors <= _PEAK_CEILING, factors, 1)
    return _like(x, np.moveaxis(rows, -1, axis), draw)


def _scaled_to_limit(
    given: Mapping[str, Any], name: str, draw: Draw, reference: Callable[..., trees.Tree]
) -> dict[str, Any] | None:
    """Scale one argument until the result is near the limit; return ``None`` if that fails."""

    def largest(tree: trees.Tree) -> float:
        found = (np.abs(widen(x)).max(initial=0) for _, x in trees.arrays(tree) if is_inexact(x))
        return float(np.max([0.0, *found]))

    scaled = dict(given)
    for _ in range(3):
        result, x = largest(reference(scaled)), scaled[name]
        if not 0 < result < np.inf or not largest(x):
            return None
        factor = min(_AIM / result, _LARGEST_INPUT / largest(x))
        if abs(factor - 1) < 0.02:
            return scaled if _ACCEPTED[0] < result < _ACCEPTED[1] else None
        scaled[name] = _like(x, widen(x) * factor, draw)
    return None
