"""Reducing the errors of an array to a map that is small enough to store with every failure."""

from __future__ import annotations

import numpy as np

from ..core.error_details import ErrorMap
from .comparison import Comparison

_BLOCKS = 16
_HIGHEST_LEVEL = 9


def error_map(failed: Comparison, factor: float = 1.0) -> ErrorMap | None:
    """Return the map of a comparison that misses its bound times `factor`. A scalar has none."""
    multiples = np.asarray(failed.multiples)
    is_off, every_axis = multiples > factor, range(multiples.ndim)
    if not multiples.ndim or not is_off.any():
        return None
    # For each axis, whether anything is off at each of its indices.
    others = [tuple(other for other in every_axis if other != axis) for axis in every_axis]
    profiles = [np.asarray(is_off.any(axis=each)) for each in others]

    def how_much_it_tells(axis: int) -> tuple[bool, bool, int]:
        return not profiles[axis].all(), len(profiles[axis]) > 1, axis

    axes = sorted(sorted(every_axis, key=how_much_it_tells)[-2:])
    edges = [_edges(profiles[axis]) for axis in axes]
    worst = multiples.max(axis=tuple(axis for axis in every_axis if axis not in axes))
    for axis in reversed(range(len(axes))):
        worst = np.maximum.reduceat(worst, edges[axis][:-1], axis=axis)
    levels = ("".join(map(_level, row)) for row in np.atleast_2d(worst / factor))
    return ErrorMap(failed.name, multiples.shape, tuple(axes), tuple(edges), tuple(levels))


def _edges(is_off: np.ndarray) -> tuple[int, ...]:
    """Cut an axis into even blocks, and also where its errors begin and end.

    Otherwise a block of 64 rows would hide that the first 16 are right.
    """
    places, length = np.flatnonzero(is_off), len(is_off)
    even = range(0, length, -(-length // _BLOCKS))
    return tuple(sorted({*even, int(places[0]), int(places[-1]) + 1, length}))


def _level(multiple: float) -> str:
    if multiple <= 1:
        return "."
    return "x" if np.isinf(multiple) else str(min(int(np.ceil(np.log10(multiple))), _HIGHEST_LEVEL))
