"""Judging a large result in stages, each of which spends more on fewer rows.

An element that is within a smaller bound is within its own. So the first stage allows only the
rounding of the result, the next ones add estimates from a few runs, and only the rows that are left
get the bound itself. An estimate can pass an element, but never fail one: whatever is left in doubt
is for an `Expectation` to judge.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arithmetic import NORMWISE, Declaration
from ..core.dtypes import GROUPS
from ..core.progress import with_progress
from ..core.running_cell import Gauge
from . import normwise, trees
from .comparison import Comparison
from .error_patterns import LEAST_VALUES
from .expectation import Expectation, Miss
from .front_ends.block_bounds import (
    BlockBounds,
    bound_of,
    complete_split,
    is_complete,
    is_given,
    noisy_pieces,
)
from .front_ends.blocks.digits import Picks
from .front_ends.blocks.graph import View
from .front_ends.blocks.parts import BLOCK, Split, split
from .noise import Findings, UnboundedReferenceError
from .problem import Criterion, Output, Problem, largest
from .roundoff import ROUNDOFF, SMALLEST_NORMAL, in_chunks, widen

_RUNS = 16
"""The random runs of a bound."""
# The runs of the estimates from the last steps. More are seldom worth their time.
_ESTIMATES: Sequence[Sequence[int]] = ((2,), (3,), (8,))
# An estimate is at most this share of the bound that its runs give, since others may give less.
_SHARE = 0.5
# So many runs tell roughly how large a bound is.
_FEW_RUNS = (4,)
# Blocks that are wider than this cost too much to give each all its runs.
_WIDE = 16 * BLOCK
# Up to such a width: the runs of each call. Large arrays are not held many times over.
_RUNS_AT_ONCE = ((_WIDE, 8), (2**23, 4), (np.inf, 2))
# Each result that cannot be split repeats the computation that leads to it.
_MOST_UNSPLIT = 3
# The rows in doubt are gathered from so many blocks at most.
_MOST_BLOCKS = 32


class Stages:
    """Judges one result of a problem that is `traced`, under what is `declared`."""

    def __init__(
        self, strict: Expectation, declared: Declaration, result: Sequence[np.ndarray]
    ) -> None:
        self._strict, self._declared, self._result = strict, declared, result
        self._expectation = strict.declaring(declared)
        self._arrays = [_Array(self._expectation, *each) for each in enumerate(result)]

    def pass_all(self) -> bool:
        """Whether every element passes at some stage."""
        return all(array.settle(gives_up=True) for array in self._arrays)

    def judge(self, gauge: Gauge) -> tuple[Miss | None, bool]:
        """Return how the result breaks its bounds, and whether a pass has been shown to tell.

        If it has not, the whole bounds must say whether they would admit zeros too.
        """
        if left := [array for array in self._arrays if not array.settle()]:
            narrowed = self._narrowed(left)
            if (miss := narrowed.miss(self._result, gauge)) or narrowed is self._expectation:
                return miss, False
        shares = [array.share_in_a_telling_row(gauge.factor) for array in self._arrays]
        if None in shares or not any(x.any() for x in self._expectation.expected):
            return self._expectation.miss(self._result, gauge), False
        gauge.record(max(share or 0 for share in shares) / gauge.factor)
        return None, True

    def _narrowed(self, left: Sequence[_Array]) -> Expectation:
        """Return the expectation, with bounds only for the blocks that are in doubt."""
        problem = self._expectation.problem
        # There, an element's bound depends on those of others.
        if NORMWISE in problem.declared or problem.values or not all(x.own_bounds for x in left):
            return self._expectation
        narrowed = replace(self._strict.problem, in_doubt=[x.doubt for x in self._arrays])
        return replace(self._strict, problem=narrowed).declaring(self._declared)


def around_the_worst(
    expectation: Expectation, result: Sequence[np.ndarray], miss: Miss
) -> tuple[Expectation, Sequence[np.ndarray]]:
    """Return the block that has the worst error as a problem of its own, with the kernel's values.

    A hint tries many bounds, which a large result cannot afford. Any other is returned as it is.
    """
    problem, worst = expectation.problem, miss.failed[0]
    if not problem.traced or worst.name not in expectation.names:
        return expectation, result
    bounds = _own_bounds(problem, index := expectation.names.index(worst.name))
    if not bounds or not (found := bounds.split).axes:
        return expectation, result
    element = np.unravel_index(np.argmax(worst.multiples), worst.multiples.shape)
    *outer, row = (int(element[axis]) for axis in found.axes)
    # A pattern shows only in several rows.
    rows = min(max(found.rows, 2 * LEAST_VALUES), found.lengths[-1])
    first = min(row // rows * rows, found.lengths[-1] - rows)
    picks = (*(np.array([i]) for i in outer), np.arange(first, first + rows))
    own = bounds.problem(picks)
    block = Expectation(own, _criterion, (worst.name,), expectation.dtypes[index : index + 1])
    return block, [result[index][bounds.index(picks)]]


def _criterion(problem: Problem) -> Criterion:
    bound = bound_of(problem, findings=(findings := Findings()))
    return Criterion(bound, frees_unbounded=True, mixes_elements=findings.mixes_elements)


class _Array:
    """One array of a result, with its elements that are still in doubt."""

    def __init__(self, expectation: Expectation, index: int, actual: np.ndarray) -> None:
        self._problem = problem = expectation.problem_for(index)
        self._name = expectation.names[index]
        self._index, self._view, self._actual = index, problem.traced[index], actual
        self._expected, dtype = expectation.expected[index], expectation.dtypes[index]
        # A reference that sees the real dtypes has rounded a float8 result itself.
        is_rounded = dtype in GROUPS["float8"] and problem.rounds_as_written
        self._stored_in = dtype if dtype in ROUNDOFF and not is_rounded else None
        self.doubt = np.ones(actual.shape, bool)
        self._needed_its_bound = False

    @cached_property
    def own_bounds(self) -> BlockBounds | None:
        return _own_bounds(self._problem, self._index)

    @cached_property
    def _split(self) -> Split:
        return _narrow_split(self._view) or split(self._view, is_given)

    @cached_property
    def _of_last(self) -> BlockBounds:
        pieces = noisy_pieces(self._split, only_last=True)
        return BlockBounds(self._problem, self._expected, self._split, pieces)

    @cached_property
    def _of_all(self) -> BlockBounds:
        found = self._split
        noisy = {*noisy_pieces(found, shares_little=True), *noisy_pieces(found, only_last=True)}
        return BlockBounds(
            self._problem, self._expected, found, [x for x in found.pieces if x in noisy]
        )

    @np.errstate(all="ignore")
    def settle(self, *, gives_up: bool = False) -> bool:
        """Take the elements that pass out of `doubt`, and return whether all do.

        With `gives_up`, the first element that cannot pass ends the work.
        """
        for actual, expected, doubt in in_chunks(self._actual, self._expected, out=self.doubt):
            doubt[...] = self._is_off(actual, expected, 0.0)
        if not self.doubt.any():
            return True
        is_right, bounds = True, self._of_last
        with suppress(UnboundedReferenceError):
            for rows in with_progress([*_growing(self._split)], f"checking {self._name}"):
                self._estimate(rows)
                if not self.doubt[bounds.index(rows)].any():
                    continue
                self._needed_its_bound = True
                is_right = is_right and self._is_within_its_bound(rows)
                # Estimates are wasted on a result that is wrong in most of its rows.
                left = self._in_doubt(rows)
                if not is_right and (gives_up or not left or 2 * len(left[-1]) > len(rows[-1]) > 1):
                    break
        return not self.doubt.any()

    def _estimate(self, rows: Picks) -> None:
        """Give each estimate in turn to those of `rows` that are still in doubt."""
        found = self._split
        estimates = [(self._of_last, runs) for runs in _ESTIMATES]
        if found.width <= _WIDE:
            estimates.append((self._of_all, _all_runs(found)))
        for place, (bounds, runs) in enumerate(estimates, 1):
            # The runs that are not made count as having no error.
            share = min(_SHARE, math.sqrt(sum(runs) / _RUNS))
            for picks in found.blocks(self._in_doubt(rows)):
                self._allow(bounds, picks, share * bounds.derive(picks, runs, place * _RUNS))

    def _in_doubt(self, rows: Picks) -> Picks | None:
        doubt = self.doubt[self._of_last.index(rows)]
        if not rows:
            return rows if doubt.any() else None
        others = tuple(set(range(doubt.ndim)) - {self._split.axes[-1]})
        return (*rows[:-1], rows[-1][doubt.any(others)])

    def _is_within_its_bound(self, rows: Picks) -> bool:
        """Give the bound itself to each block that has an element of `rows` in doubt."""
        if not (bounds := self.own_bounds) or not bounds.split.axes:
            return False
        found, left = bounds.split, np.zeros(self.doubt.shape, bool)
        at = self._of_last.index(rows)
        left[at] = self.doubt[at]
        for picks in found.all_blocks():
            if left[at := bounds.index(picks)].any():
                self._allow(bounds, picks, bounds.derive(picks, _all_runs(found)))
                if self.doubt[at].any():
                    return False
        return True

    def _allow(self, bounds: BlockBounds, picks: Picks, bound: np.ndarray) -> None:
        # What may stand where there is no bound is not for the stages to say.
        at, bound = bounds.index(picks), np.where(np.isinf(bound), 0, bound)
        self.doubt[at] &= self._is_off(self._actual[at], self._expected[at], bound)

    def _is_off(self, actual: np.ndarray, expected: np.ndarray, bound: Any) -> np.ndarray:
        actual = widen(actual)
        if dtype := self._stored_in:
            size = np.abs(expected)
            is_off = np.asarray(~(np.abs(actual - expected) - 2 * ROUNDOFF[dtype] * size <= bound))
            # Near the ends of the dtype's range, and beyond them, more may be right than this.
            is_usual = (size >= SMALLEST_NORMAL[dtype]) & (np.abs(actual) < largest(dtype))
            places = np.flatnonzero(is_off & ~is_usual)
        else:
            places = np.flatnonzero(is_off := np.asarray(actual != expected))
        if places.size:
            few = (np.broadcast_to(x, is_off.shape).flat[places] for x in (actual, expected, bound))
            is_off.flat[places] = self._compared(*few).multiples > 1
        return is_off

    def _compared(self, actual: np.ndarray, expected: np.ndarray, bound: Any) -> Comparison:
        if self._stored_in:
            return Output("", self._stored_in, actual).compared(expected, bound)
        return Comparison("", actual, expected, bound)

    @np.errstate(all="ignore")
    def share_in_a_telling_row(self, factor: float) -> float | None:
        """Return the share of its bound that a row uses, if that bound shows that it is judged.

        The row must have a bound that is finite, and that still rejects zeros under the matrix's
        `factor`, unless zeros are right. An estimate shows that only if it passed all the elements.
        """
        is_estimated = not self._needed_its_bound and not self.doubt.any()
        if not (bounds := self._of_all if is_estimated else self.own_bounds):
            return None
        found = bounds.split
        runs = _FEW_RUNS if is_estimated and found.width > _WIDE else _all_runs(found)
        room = factor * (normwise.GROWTH if NORMWISE in self._problem.declared else 1)
        for element in self._telling_elements():
            picks = tuple(np.array([element[axis]]) for axis in found.axes)
            try:
                bound = bounds.derive(picks, runs)
            except UnboundedReferenceError:
                return None
            at = bounds.index(picks)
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
            start, count = start + count, min(4 * count, _MOST_BLOCKS * found.rows)


def derive_in_blocks(
    problem: Problem, expected: Sequence[np.ndarray], findings: Findings
) -> list[np.ndarray] | None:
    """Do what `derive` does, block by block; return ``None`` if that would not give the same."""
    doubt = problem.in_doubt
    wanted = [index for index in range(len(problem.traced)) if not doubt or doubt[index].any()]
    whole = {index: blocks for index in wanted if (blocks := _own_bounds(problem, index))}
    unsplit = sum(not x.split.axes and x.split.width > _WIDE for x in whole.values())
    if not whole or len(whole) < len(wanted) or unsplit > _MOST_UNSPLIT:
        return None
    bounds = [np.full(y.shape, np.inf) for y in expected]
    findings.is_nonzero = [np.zeros(y.shape, bool) for y in expected]
    for index, blocks in whole.items():
        found, bound, is_nonzero = blocks.split, bounds[index], findings.is_nonzero[index]
        for picks in with_progress(found.all_blocks(), "deriving the bound"):
            at = blocks.index(picks)
            if doubt and not doubt[index][at].any():
                continue
            bound[at] = blocks.derive(picks, _all_runs(found), findings=(own := Findings()))
            is_nonzero[at] = own.is_nonzero[0]
            findings.tests_a_nan |= own.tests_a_nan
            findings.sorts_a_nan |= own.sorts_a_nan
            findings.mixes_elements |= own.mixes_elements
    return bounds


def _own_bounds(problem: Problem, index: int) -> BlockBounds | None:
    """Return what derives the bound itself of one array; ``None`` if blocks cannot."""
    view = problem.traced[index]
    pieces = noisy_pieces(found := _narrow_split(view) or complete_split(view))
    if view.place.dtype not in ROUNDOFF or not is_complete(found, pieces):
        return None
    return BlockBounds(problem, np.asarray(trees.flat(problem.expected)[index]), found, pieces)


def _narrow_split(view: View) -> Split | None:
    """Return a split whose blocks have all their errors, if one of its rows costs little."""
    found = complete_split(view, shares_little=True)
    return found if found.width <= _WIDE else None


def _all_runs(found: Split) -> Sequence[int]:
    """Return the random runs of a bound, in as few calls as the memory allows."""
    at_once = next(count for most, count in _RUNS_AT_ONCE if found.width <= most)
    return (at_once,) * (_RUNS // at_once)
