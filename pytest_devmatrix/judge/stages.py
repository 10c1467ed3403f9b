"""Judging a large result in stages, each of which spends more on fewer rows.

An element that is within a smaller bound is within its own. So the first stage allows only the
rounding of the result, the next ones add estimates from a few runs, and only the rows that are left
get the bound itself. The stages can pass a result, but never fail one: whatever they leave in doubt
is for `Expectation` to judge.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..core.arithmetic import NORMWISE
from ..core.dtypes import GROUPS
from ..core.running_cell import Gauge
from . import normwise, trees
from .comparison import Comparison
from .expectation import Expectation
from .front_ends.blocks.bounds import (
    BlockBounds,
    complete_split,
    is_complete,
    is_given,
    noisy_pieces,
)
from .front_ends.blocks.digits import Picks
from .front_ends.blocks.parts import BLOCK, Split, split
from .noise import Findings, UnboundedReferenceError
from .problem import Output, Problem
from .roundoff import ROUNDOFF, in_chunks, widen

# The random runs of a bound, and of the estimates that come before it.
_RUNS, _FEW_RUNS, _MORE_RUNS = 16, (4,), (8,)
# An estimate is this share of the bound that its runs give, since other runs may give less.
_SHARE = 0.5
# Blocks that are wider than this cost too much to give each all its runs.
_WIDE = 16 * BLOCK
_RUNS_AT_ONCE = ((_WIDE, 8), (2**23, 4), (np.inf, 2))
_MOST_UNSPLIT = 3


@np.errstate(all="ignore")
def passes_early(expectation: Expectation, result: Sequence[np.ndarray], gauge: Gauge) -> bool:
    """Whether the stages show that the result is within bounds that would not admit zeros.

    `gauge` is then told how near to its bounds one row of each array came.
    """
    used, is_zero = [], True
    for index, actual in enumerate(result):
        stages, declared = (
            _Stages(expectation, index, actual),
            expectation.problem_for(index).declared,
        )
        room = gauge.factor * (normwise.GROWTH if NORMWISE in declared else 1)
        try:
            if not stages.settle() or (share := stages.share_in_a_telling_row(room)) is None:
                return False
        except UnboundedReferenceError:
            return False
        used.append(share)
        is_zero = is_zero and not expectation.expected[index].any()
    if not is_zero:
        gauge.record(max(used) / gauge.factor)
    return not is_zero


class _Stages:
    """One array of a result, with its elements that are still in doubt."""

    def __init__(self, expectation: Expectation, index: int, actual: np.ndarray) -> None:
        self._problem = problem = expectation.problem_for(index)
        self._index, self._view, self._actual = index, problem.traced[index], actual
        self._expected, dtype = expectation.expected[index], expectation.dtypes[index]
        # A reference that sees the real dtypes has rounded a float8 result itself.
        is_rounded = dtype in GROUPS["float8"] and problem.rounds_as_written
        self._stored_in = dtype if dtype in ROUNDOFF and not is_rounded else None
        self._doubt = np.ones(actual.shape, bool)

    @cached_property
    def _own(self) -> BlockBounds | None:
        whole = _whole_bounds(self._problem, trees.flat(self._problem.expected))
        return whole[self._index] if whole else None

    @cached_property
    def _split(self) -> Split:
        complete = complete_split(self._view)
        return complete if complete.width <= _WIDE else split(self._view, is_given)

    @cached_property
    def _of_all(self) -> BlockBounds:
        return BlockBounds(self._problem, self._expected, self._split, noisy_pieces(self._split))

    def settle(self) -> bool:
        """Whether every element passes at some stage."""
        for actual, expected, doubt in in_chunks(self._actual, self._expected, out=self._doubt):
            doubt[...] = self._is_off(actual, expected, 0.0)
        if not self._doubt.any():
            return True
        found = self._split
        last = BlockBounds(
            self._problem, self._expected, found, noisy_pieces(found, only_last=True)
        )
        estimates = [(last, _FEW_RUNS), (last, _MORE_RUNS)]
        if found.width <= _WIDE:
            estimates.append((self._of_all, _all_runs(found)))
        for rows in _growing(found):
            for place, (bounds, runs) in enumerate(estimates, 1):
                for picks in found.blocks(self._in_doubt(bounds, rows)):
                    self._allow(bounds, picks, _SHARE * bounds.derive(picks, runs, place * _RUNS))
            if self._doubt[last.index(rows)].any() and not self._is_within_its_bound(last, rows):
                return False
        return True

    def _in_doubt(self, bounds: BlockBounds, rows: Picks) -> Picks | None:
        doubt = self._doubt[bounds.index(rows)]
        if not rows:
            return rows if doubt.any() else None
        others = tuple(set(range(doubt.ndim)) - {bounds.split.axes[-1]})
        return (*rows[:-1], rows[-1][doubt.any(others)])

    def _is_within_its_bound(self, estimated: BlockBounds, rows: Picks) -> bool:
        """Give the bound itself to each block that has an element of `rows` in doubt."""
        if not (bounds := self._own) or not bounds.split.axes:
            return False
        found, left = bounds.split, np.zeros(self._doubt.shape, bool)
        at = estimated.index(rows)
        left[at] = self._doubt[at]
        for picks in (picks for line in found.lines() for picks in found.blocks(line)):
            if left[at := bounds.index(picks)].any():
                self._allow(bounds, picks, bounds.derive(picks, _all_runs(found)))
                if self._doubt[at].any():
                    return False
        return True

    def _allow(self, bounds: BlockBounds, picks: Picks, bound: np.ndarray) -> None:
        # What may stand where there is no bound is not for the stages to say.
        at, bound = bounds.index(picks), np.where(np.isinf(bound), 0, bound)
        self._doubt[at] &= self._is_off(self._actual[at], self._expected[at], bound)

    def _is_off(self, actual: np.ndarray, expected: np.ndarray, bound: Any) -> np.ndarray:
        actual = widen(actual)
        if self._stored_in:
            room = 2 * ROUNDOFF[self._stored_in] * np.abs(expected) + bound
            is_off = np.asarray(~(np.abs(actual - expected) - room <= 0))
        else:
            is_off = np.asarray(actual != expected)
        # Those few may be NaN or infinite, or may have left the range of the dtype.
        if (places := np.flatnonzero(is_off)).size:
            few = (np.broadcast_to(x, is_off.shape).flat[places] for x in (actual, expected, bound))
            is_off.flat[places] = self._compared(*few).multiples > 1
        return is_off

    def _compared(self, actual: np.ndarray, expected: np.ndarray, bound: Any) -> Comparison:
        if self._stored_in:
            return Output("", self._stored_in, actual).compared(expected, bound)
        return Comparison("", actual, expected, bound)

    def share_in_a_telling_row(self, room: float) -> float | None:
        """Return the share of its bound that a row uses, if that bound shows that it is judged.

        The row must have a bound that is finite, and that still rejects zeros if it is `room`
        times as wide, unless zeros are right.
        """
        found = self._split
        for element in self._telling_elements():
            picks = tuple(np.array([element[axis]]) for axis in found.axes)
            bound = self._of_all.derive(
                picks, _all_runs(found) if found.width <= _WIDE else _FEW_RUNS
            )
            at = self._of_all.index(picks)
            row = self._compared(widen(self._actual[at]), self._expected[at], bound)
            size = np.abs(1.0 * row.expected)
            if np.any(np.isfinite(size) & (_SHARE * size > room * row.bound)) or (
                np.isfinite(row.bound).any() and not self._expected.any()
            ):
                return min(row.worst, 1.0)
        return None

    def _telling_elements(self) -> Iterator[Sequence[Any]]:
        yield [length // 2 for length in self._expected.shape]
        size = np.nan_to_num(np.abs(1.0 * self._expected), posinf=0)
        yield np.unravel_index(np.argmax(size), np.shape(size))


def _growing(found: Split) -> Iterator[Picks]:
    """Yield all rows in groups that grow, so that a result that is all wrong costs little."""
    count = found.rows
    for line in found.lines():
        if not line:
            yield line
        start = 0
        while line and start < len(line[-1]):
            yield (*line[:-1], line[-1][start : start + count])
            start, count = start + count, min(4 * count, len(line[-1]))


def derive_in_blocks(
    problem: Problem, expected: Sequence[np.ndarray], findings: Findings
) -> list[np.ndarray] | None:
    """Do what `derive` does, block by block; return ``None`` if that would not give the same."""
    if not (whole := _whole_bounds(problem, expected)):
        return None
    bounds = [np.empty(y.shape) for y in expected]
    findings.is_nonzero = [np.empty(y.shape, bool) for y in expected]
    for blocks, bound, is_nonzero in zip(whole, bounds, findings.is_nonzero, strict=True):
        found = blocks.split
        for picks in (picks for line in found.lines() for picks in found.blocks(line)):
            at = blocks.index(picks)
            bound[at] = blocks.derive(picks, _all_runs(found), findings=(own := Findings()))
            is_nonzero[at] = own.is_nonzero[0]
            findings.tests_a_nan |= own.tests_a_nan
            findings.sorts_a_nan |= own.sorts_a_nan
            findings.mixes_elements |= own.mixes_elements
    return bounds


def _whole_bounds(problem: Problem, expected: Sequence[np.ndarray]) -> list[BlockBounds]:
    """Return what derives each array's own bound; nothing, if blocks do not suit the problem."""
    splits = [complete_split(view) for view in problem.traced]
    pieces = [noisy_pieces(found) for found in splits]
    is_floating = all(view.place.dtype in ROUNDOFF for view in problem.traced)
    # Each array that cannot be split repeats the computation that leads to it.
    unsplit = sum(not found.axes and found.width > _WIDE for found in splits)
    if unsplit > _MOST_UNSPLIT or not is_floating or not all(map(is_complete, splits, pieces)):
        return []
    return list(map(partial(BlockBounds, problem), expected, splits, pieces))


def _all_runs(found: Split) -> Sequence[int]:
    """Return the random runs of a bound, in as few calls as the memory allows."""
    at_once = next(count for most, count in _RUNS_AT_ONCE if found.width <= most)
    return (at_once,) * (_RUNS // at_once)
