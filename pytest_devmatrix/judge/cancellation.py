"""How much error a small element may have because it is a sum of larger terms that cancel.

Nothing is known of the op, so the other elements of the array stand for those terms. But a few huge
ones, such as a mask's -1e9, say nothing about the rest, and must not widen their bounds.
"""

from __future__ import annotations

import numpy as np

_LEAST_GAP = 100
# Among sums of mixed signs, the k smallest lie g times below all others about once in g**k arrays.
_LEAST_ODDS = 1e5
# Below a gap there may be only the rounding noise of the terms, as in the spectrum of a pure tone.
# No ratio tells that from scores under a mask, but size does: such terms count as no larger than
# this, or than 1 in a narrow dtype.
_LARGEST_TERM = 64.0
# Noise is within so many roundoffs of the terms. What is above it must be resolved to this share.
_NOISE_ROUNDOFFS, _RESOLUTION = 4, 1 / 16


def cancellation(size: np.ndarray, rate: float, u: float, *, is_narrow: bool) -> np.ndarray:
    """Return each element's allowance: `rate` times the mean size of the elements like it.

    Parameters
    ----------
    size
        The expected magnitudes, all finite.
    u
        The unit roundoff.
    """
    ordered = np.sort(size[size > 0])
    if not ordered.size:
        return np.zeros(size.shape)
    groups, largest_term = _groups(ordered), 1.0 if is_narrow else _LARGEST_TERM
    overall, top = _mean(ordered), _mean(groups[-1])
    allowances = []
    for group in groups:
        own, borrowed = _mean(group), rate * min(overall, largest_term)
        if own > _NOISE_ROUNDOFFS * u * top:
            borrowed = min(borrowed, _RESOLUTION * own)
        allowances.append(max(rate * own, borrowed))
    # Zeros go with the lowest group, unless that is one repeated value, as in an additive mask.
    for_zeros = min(allowances[0], rate * largest_term if _is_filled(groups[0]) else np.inf)
    starts = np.minimum.accumulate([_start(group) for group in reversed(groups)])[::-1]
    return np.asarray(np.array([for_zeros, *allowances])[np.searchsorted(starts, size, "right")])


def _groups(ordered: np.ndarray) -> list[np.ndarray]:
    """Split sorted magnitudes at each gap that chance would hardly leave."""
    gaps = ordered[1:] / ordered[:-1]
    cuts = [
        below
        for below in np.flatnonzero(gaps >= _LEAST_GAP) + 1
        if gaps[below - 1] >= _LEAST_ODDS ** (1 / below) or ordered[below] == ordered[-1]
    ]
    return np.split(ordered, cuts)


def _start(group: np.ndarray) -> float:
    """Return the least size that belongs to a group: one of its sums may have nearly cancelled."""
    if _is_filled(group):
        return float(group[0])
    return min(float(group[0]), _mean(group) / group.size / _LEAST_ODDS)


def _is_filled(group: np.ndarray) -> bool:
    """Whether its values are nearly equal, as a mask's are and sums of mixed signs are not."""
    return bool(group[-1] - group[0] <= group[0] / _LEAST_GAP)


def _mean(sizes: np.ndarray) -> float:
    # Divided first, since the sum may overflow.
    return float(np.sum(sizes / sizes.size))
