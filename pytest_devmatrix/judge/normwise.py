"""The bound of a method that mixes all the elements of a batch item, as Winograd's does."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from .comparison import Comparison
from .roundoff import is_inexact

GROWTH = 16
"""Each element gets this many times its item's largest bound; Winograd's F(4x4, 3x3) needs 4."""


def spread(
    found: Comparison, batch_axes: Sequence[int], inputs: Iterable[np.ndarray]
) -> Comparison:
    """`found`, with error and NaN free to move within each batch item. Integers stay exact."""
    actual, expected, bound = np.broadcast_arrays(found.actual, found.expected, found.bound)
    if not is_inexact(actual):
        return found
    batch = {axis: actual.shape[axis] for axis in batch_axes if axis < actual.ndim}
    within = tuple(axis for axis in range(actual.ndim) if axis not in batch)
    largest = np.max(bound, within, keepdims=True, initial=0.0, where=np.isfinite(bound))
    has_nan = np.any(~np.isfinite(expected), within, keepdims=True)
    # A transform also reads the elements that no window covers.
    for x in inputs:
        if is_inexact(x) and all(x.shape[axis : axis + 1] == (n,) for axis, n in batch.items()):
            others = tuple(axis for axis in range(x.ndim) if axis not in batch)
            has_nan = has_nan | np.any(~np.isfinite(x), others).reshape(np.shape(has_nan))
    return replace(
        found,
        actual=np.where(has_nan & ~np.isfinite(actual), expected, actual),
        bound=np.where(np.isinf(bound) & np.isfinite(expected), np.inf, GROWTH * largest),
    )
