"""How much error a small element may have because it is a sum of larger terms that cancel.

Nothing is known of the op, so the other elements of the array stand for those terms. But a few huge
ones, such as a mask's -1e9, say nothing about the rest, and must not widen their bounds.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .roundoff import in_chunks, is_inexact, widen

_LEAST_GAP = 100
# Among sums of mixed signs, the k smallest lie g times below all others about once in g**k arrays.
_LEAST_ODDS = 1e5
# Below a gap there may be only the rounding noise of the terms, as in the spectrum of a pure tone.
# No ratio tells that from scores under a mask, but size does: such terms count as no larger than
# this, or than 1 in a narrow dtype.
_LARGEST_TERM = 64.0
# Noise is within so many roundoffs of the terms. What is above it must be resolved to this share.
_NOISE_ROUNDOFFS, _RESOLUTION = 4, 1 / 16


@dataclass(frozen=True, slots=True)
class Allowances:
    """The error that an element may have, in steps by its size."""

    starts: np.ndarray
    """The least size of each step but the first."""
    errors: np.ndarray

    def at(self, size: np.ndarray) -> np.ndarray:
        if (self.errors == self.errors[0]).all():
            return np.asarray(self.errors[0])
        return np.asarray(self.errors[np.searchsorted(self.starts, size, "right")])


def finite_sizes(x: np.ndarray) -> np.ndarray:
    """Return the magnitudes in float64, with zero for NaN and infinities."""
    size = np.asarray(np.abs(widen(x) if is_inexact(x) else x.astype(np.float64)))
    size[~np.isfinite(size)] = 0.0
    return size


def cancellation(expected: np.ndarray, rate: float, u: float, *, is_narrow: bool) -> Allowances:
    """Allow each element `rate` times the mean size of the elements like it.

    `u` is the unit roundoff.
    """
    ordered = _ordered_sizes(expected)
    if not ordered.size:
        return Allowances(np.zeros(0), np.zeros(1))
    groups, largest_term = _groups(ordered), 1.0 if is_narrow else _LARGEST_TERM
    means = [_mean(group) for group in groups]
    overall = sum(g.size / ordered.size * mean for g, mean in zip(groups, means, strict=True))
    allowances = []
    for own in means:
        borrowed = rate * min(overall, largest_term)
        if own > _NOISE_ROUNDOFFS * u * means[-1]:
            borrowed = min(borrowed, _RESOLUTION * own)
        allowances.append(max(rate * own, borrowed))
    # Zeros go with the lowest group, unless that is one repeated value, as in an additive mask.
    for_zeros = min(allowances[0], rate * largest_term if _is_filled(groups[0]) else np.inf)
    starts = np.minimum.accumulate(list(map(_start, groups, means))[::-1])[::-1]
    return Allowances(starts, np.array([for_zeros, *allowances]))


def _ordered_sizes(x: np.ndarray) -> np.ndarray:
    """Sort the magnitudes above zero. Float32 sorts faster, so it is used where it holds them."""
    x = x if is_inexact(x) else x.astype(np.float64)
    sizes = np.empty_like(x, np.float32 if x.itemsize <= 4 else np.float64)
    for chunk, size in in_chunks(x, out=[sizes]):
        size[...] = finite_sizes(chunk)
    sizes = sizes.ravel("K")
    sizes.sort()
    return sizes[np.searchsorted(sizes, sizes.dtype.type(0), "right") :]


def _groups(ordered: np.ndarray) -> list[np.ndarray]:
    """Split sorted magnitudes at each gap that chance would hardly leave."""
    # Every such gap holds a power of two, so there are few places to look.
    powers = np.ldexp(ordered.dtype.type(1), np.arange(*np.frexp(ordered[[0, -1]])[1]))
    below = np.unique(np.searchsorted(ordered, powers))
    gaps = widen(ordered[below]) / ordered[below - 1]
    is_unlikely = (gaps >= _LEAST_ODDS ** (1 / below)) | (ordered[below] == ordered[-1])
    return np.split(ordered, below[(gaps >= _LEAST_GAP) & is_unlikely])


def _start(group: np.ndarray, mean: float) -> float:
    """Return the least size that belongs to a group: one of its sums may have nearly cancelled."""
    if _is_filled(group):
        return float(group[0])
    return min(float(group[0]), mean / group.size / _LEAST_ODDS)


def _is_filled(group: np.ndarray) -> bool:
    """Whether its values are nearly equal, as a mask's are and sums of mixed signs are not."""
    least, most = float(group[0]), float(group[-1])
    return most - least <= least / _LEAST_GAP


def _mean(sizes: np.ndarray) -> float:
    # Divided first, since the sum may overflow.
    return sum(float(np.sum(widen(chunk) / sizes.size)) for chunk in in_chunks(sizes))
