"""What is demanded of indices that a tie or a rounding error decides."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..comparison import Comparison
from .array import Ordering
from .runs import EXACT


@dataclass(frozen=True, eq=False)
class Indices:
    """An array of the result that holds indices. Several may be right, but not just any."""

    exact: np.ndarray
    lowest: int
    highest: int
    is_distinct: bool
    """No two are equal along the last axis, or along the axis of `ordering`."""
    ordering: Ordering | None = None
    """The one ordering that they are taken from, if there is one."""

    @classmethod
    def of(
        cls, values: np.ndarray, orderings: Sequence[Ordering], tables: Sequence[int]
    ) -> Indices:
        """`values` has each run's indices. `tables` has the extremes of the integer arguments."""
        exact = values[EXACT].copy()
        for ordering in reversed(orderings):
            if _is_taken_from(values, ordering):
                last = ordering.keys.shape[ordering.axis] - 1
                return cls(exact, 0, last, _are_distinct(_lines(values, ordering)), ordering)
        lowest, highest = int(values.min()), int(values.max())
        last = max(each.keys.shape[each.axis] for each in orderings) - 1
        if highest > last:
            # They count through several lines.
            last = max(each.keys.size for each in orderings) - 1
        # With fewer axes than the keys, the last one runs over separate orderings.
        has_lines = exact.ndim >= min(each.keys.ndim for each in orderings)
        is_distinct = has_lines and _are_distinct(values)
        return cls(exact, min(0, lowest, *tables), max(last, highest, *tables), is_distinct)

    def merged(self, other: Indices) -> Indices:
        """The demands that hold in the runs of both."""
        ordering = None
        if self.ordering and other.ordering:
            bound = np.maximum(self.ordering.bound, other.ordering.bound)
            ordering = replace(self.ordering, bound=bound)
        lowest, highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        is_alike = (self.ordering is None) == (other.ordering is None)
        is_distinct = self.is_distinct and other.is_distinct and is_alike
        return Indices(self.exact, lowest, highest, is_distinct, ordering)

    def comparisons(self, name: str, actual: np.ndarray) -> Iterator[Comparison]:
        actual = actual.astype(np.int64)
        within = np.clip(actual, self.lowest, self.highest)
        span = f"{self.lowest} to {self.highest}"
        yield Comparison(f"{name}, whose indices must be from {span}", actual, within, 0.0)
        if np.any(actual != within):
            return
        lines = _lines(actual[None], self.ordering)[0] if self.ordering else actual
        if self.is_distinct:
            repeats = _repeats(lines)
            about = f"the number of repeated indices in each row of {name}"
            yield Comparison(about, repeats, np.zeros_like(repeats), 0.0)
        if self.ordering:
            keys, bound = (
                np.moveaxis(x, self.ordering.axis, -1).reshape(len(lines), -1)
                for x in (self.ordering.keys, self.ordering.bound)
            )
            right = _lines(self.exact[None], self.ordering)[0].astype(np.int64)
            picked, wanted = (np.take_along_axis(keys, at, -1) for at in (lines, right))
            slack = sum(np.take_along_axis(bound, at, -1) for at in (lines, right))
            # Libraries differ on where a NaN sorts.
            is_free = np.isnan(keys).any(-1, keepdims=True) | np.isinf(slack)
            picked = np.where(is_free, wanted, picked)
            yield Comparison(f"the sorted values that {name} picks", picked, wanted, slack)


def _lines(values: np.ndarray, ordering: Ordering) -> np.ndarray:
    """Each run's `values`, with a row for each line of keys that was put in order."""
    keys, axis = ordering.keys, ordering.axis
    if values.ndim == keys.ndim + 1:
        values = np.moveaxis(values, axis + 1, -1)
    return values.reshape(len(values), keys.size // keys.shape[axis], -1)


def _is_taken_from(values: np.ndarray, ordering: Ordering) -> bool:
    """Whether in all lines and runs, `values` holds the same places of the order."""
    keys = ordering.keys
    if not keys.size or values[EXACT].size % (keys.size // keys.shape[ordering.axis]):
        return False
    lines, positions = _lines(values, ordering), _lines(ordering.positions, ordering)
    place_of = np.zeros(keys.shape[ordering.axis], np.intp)
    place_of[positions[EXACT, 0]] = np.arange(positions.shape[-1])
    return np.array_equal(lines, positions[..., place_of.take(lines[EXACT, 0], mode="clip")])


def _repeats(lines: np.ndarray) -> np.ndarray:
    ordered = np.sort(np.atleast_1d(lines), -1)
    return np.asarray(np.count_nonzero(ordered[..., 1:] == ordered[..., :-1], axis=-1))


def _are_distinct(lines: np.ndarray) -> bool:
    return not _repeats(lines).any()


def spread_over_ties(bound: np.ndarray, ordering: Ordering) -> np.ndarray:
    """`bound`, which has the shape of the keys, with its largest for all keys that are equal.

    The runs are too few to let each of many equal keys come first.
    """
    keys, bound = (np.moveaxis(x, ordering.axis, -1) for x in (ordering.keys, bound))
    order = np.argsort(keys, -1)
    ordered = np.take_along_axis(keys, order, -1)
    is_first = np.ones(keys.shape, bool)
    is_first[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    starts = np.flatnonzero(is_first)
    largest = np.maximum.reduceat(np.take_along_axis(bound, order, -1).ravel(), starts)
    spread = np.empty(keys.shape)
    np.put_along_axis(spread, order, largest[np.cumsum(is_first) - 1].reshape(keys.shape), -1)
    return np.moveaxis(spread, -1, ordering.axis)
