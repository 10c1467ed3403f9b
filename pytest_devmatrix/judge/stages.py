"""Judging a large result in stages, each of which spends more on fewer rows.

An element that is within a smaller bound is within its own. So the first stage allows only the
rounding of the result, the next ones add estimates from a few runs, and only the rows that are left
get the bound itself. An estimate can pass an element, but never fail one: whatever is left in doubt
is for an `Expectation` to judge.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arithmetic import NORMWISE, Declaration
from ..core.dtypes import GROUPS
from ..core.progress import with_progress
from ..core.running_cell import Gauge
from . import bias, in_blocks, normwise
from .comparison import Comparison
from .expectation import Expectation, Miss
from .front_ends.block_bounds import BlockBounds, is_given, noisy_pieces
from .front_ends.blocks.digits import Picks
from .front_ends.blocks.parts import Split, split
from .in_blocks import RUNS, all_runs
from .noise import UnboundedReferenceError
from .problem import Output, largest
from .roundoff import ROUNDOFF, SMALLEST_NORMAL, in_chunks, widen

# An estimate has at most this share of what its random runs give, since others may give less.
_SHARE = 0.5
# Once an estimate has been given to so many rows, it must have passed this share of them.
_TRIAL_ROWS, _WORTHWHILE = 32, 1 / 4
# So many runs tell roughly how large a bound is.
_FEW_RUNS = (4,)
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

    def may_be_biased(self) -> bool:
        """Whether the whole bounds might show that a result which has passed is biased."""
        return any(array.may_be_biased() for array in self._arrays)

    def _narrowed(self, left: Sequence[_Array]) -> Expectation:
        """Return the expectation, with bounds only for the blocks that are in doubt."""
        problem = self._expectation.problem
        # There, an element's bound depends on those of others.
        if NORMWISE in problem.declared or problem.values or not all(x.own_bounds for x in left):
            return self._expectation
        narrowed = replace(self._strict.problem, in_doubt=[x.doubt for x in self._arrays])
        return replace(self._strict, problem=narrowed).declaring(self._declared)


@dataclass
class _Estimate:
    """One way to estimate the bounds of some rows, and how well it has served."""

    bounds: BlockBounds
    runs: Sequence[int]
    seed: int
    given: int = 0
    passed: int = 0

    @property
    def is_worthwhile(self) -> bool:
        return self.given < _TRIAL_ROWS or self.passed >= _WORTHWHILE * self.given

    @property
    def blocks_at_once(self) -> int:
        """Few runs leave room for more rows. A product, which reads a factor whole, gains most."""
        count, found = max(RUNS // 2 // max(*self.runs, 2), 1), self.bounds.split
        return 2 * count if self.runs[0] == 2 and found.shared > found.width else count

    def of(self, picks: Picks) -> np.ndarray:
        # Runs that are not made count as having no error. The run that really rounds is not random,
        # so it counts in full, and alone passes a kernel that rounds where the reference does.
        total = max(RUNS, sum(self.runs) / _SHARE**2)
        return self.bounds.derive(picks, self.runs, first_seed=self.seed, total_runs=total)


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
        self._evidence = bias.evidence(expectation, index, actual)
        # The elements that are not the nearest number, and are not yet known to have a choice.
        self._misrounded = np.zeros(actual.shape, bool)

    @cached_property
    def own_bounds(self) -> BlockBounds | None:
        return in_blocks.own_bounds(self._problem, self._index)

    @cached_property
    def _split(self) -> Split:
        return in_blocks.narrow_split(self._view) or split(self._view, is_given)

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
        self._allow_storing()
        if not self.doubt.any():
            return True
        is_right, estimates = True, self._estimates()
        with suppress(UnboundedReferenceError):
            for rows in with_progress([*_growing(self._split)], f"checking {self._name}"):
                if (left := self._estimate(rows, self.doubt, estimates)) is None:
                    continue
                self._needed_its_bound = True
                is_right = is_right and self._is_within_its_bound(rows)
                # Estimates are wasted on a result that is wrong in most of its rows.
                if not is_right and (gives_up or not left or 2 * len(left[-1]) > len(rows[-1]) > 1):
                    break
        return not self.doubt.any()

    def _allow_storing(self) -> None:
        given = in_chunks(self._actual, self._expected, out=(self.doubt, self._misrounded))
        for actual, expected, doubt, misrounded in given:
            if self._evidence:
                misrounded[...] = bias.is_misrounded(actual, expected)
            if (
                self._evidence
                and self._stored_in
                and 8 * np.count_nonzero(misrounded) < actual.size
            ):
                doubt[...] = misrounded
                doubt[misrounded] = self._is_off(actual[misrounded], expected[misrounded], 0.0)
            else:
                doubt[...] = self._is_off(actual, expected, 0.0)

    def _estimates(self) -> list[_Estimate]:
        found, last = self._split, self._of_last
        pieces = noisy_pieces(found, only_last=True, rounds_once=True)
        first = BlockBounds(self._problem, self._expected, found, pieces)
        each: list[tuple[BlockBounds, Sequence[int]]] = [(first, [2]), (last, [3]), (last, [8])]
        if found.width <= in_blocks.WIDE:
            each.insert(2, (self._of_all, [1]))
            each.append((self._of_all, all_runs(found)))
        return [_Estimate(*x, seed=place * RUNS) for place, x in enumerate(each, 1)]

    def _estimate(
        self, rows: Picks, pending: np.ndarray, estimates: Sequence[_Estimate]
    ) -> Picks | None:
        """Give each estimate in turn to the `rows` with `pending` elements; return those left."""
        left = self._rows_with(pending, rows)
        for estimate in estimates:
            if left is not None and (estimate.is_worthwhile or estimate is estimates[-1]):
                for picks in self._split.blocks(left, estimate.blocks_at_once):
                    self._allow(estimate.bounds, picks, estimate.of(picks))
                given, left = _count(left), self._rows_with(pending, rows)
                estimate.given += given
                estimate.passed += given - _count(left)
        return left

    def _rows_with(self, pending: np.ndarray, rows: Picks) -> Picks | None:
        if not (there := pending[self._of_last.index(rows)]).any():
            return None
        others = tuple(set(range(there.ndim)) - {*self._split.axes[-1:]})
        return rows and (*rows[:-1], rows[-1][there.any(others)])

    @np.errstate(all="ignore")
    def may_be_biased(self) -> bool:
        """Whether enough elements may be rounded the wrong way, though they had no choice.

        Estimates show that they had one. Failing that, the bounds of the first blocks show
        that too many others are rounded the right way.
        """
        enough, pending = self._evidence, self._misrounded
        if not enough or np.count_nonzero(pending) < enough.fewest_wrong:
            return False
        estimates, count = self._estimates(), 0
        with suppress(UnboundedReferenceError):
            for rows in with_progress([*_growing(self._split)], f"checking {self._name}"):
                if self._estimate(rows, pending, estimates) is not None:
                    count += int(np.count_nonzero(pending[self._of_last.index(rows)]))
                if count >= enough.fewest_wrong:
                    suspects = (self._actual[pending], self._expected[pending])
                    return not bias.is_ruled_out(enough, *suspects, self._blocks_with_bounds())
            return False
        return True

    def _blocks_with_bounds(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        if (bounds := self.own_bounds) and bounds.split.axes:
            for picks in bounds.split.all_blocks():
                at, bound = bounds.index(picks), bounds.derive(picks, all_runs(bounds.split))
                yield self._actual[at], self._expected[at], bound

    def _is_within_its_bound(self, rows: Picks) -> bool:
        """Give the bound itself to each block that has an element of `rows` in doubt."""
        if not (bounds := self.own_bounds) or not bounds.split.axes:
            return False
        found, left = bounds.split, np.zeros(self.doubt.shape, bool)
        at = self._of_last.index(rows)
        left[at] = self.doubt[at]
        for picks in found.all_blocks():
            if left[at := bounds.index(picks)].any():
                self._allow(bounds, picks, bounds.derive(picks, all_runs(found)))
                if self.doubt[at].any():
                    return False
        return True

    def _allow(self, bounds: BlockBounds, picks: Picks, bound: np.ndarray) -> None:
        # What may stand where there is no bound is not for the stages to say.
        at, bound = bounds.index(picks), np.where(np.isinf(bound), 0, bound)
        if (doubt := self.doubt[at]).any():
            self.doubt[at] = doubt & self._is_off(self._actual[at], self._expected[at], bound)
        if (pending := np.array(self._misrounded[at])).any():
            pending[pending] = bias.has_no_choice(
                self._expected[at][pending], bound[pending], self._actual.dtype
            )
            self._misrounded[at] = pending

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
        runs = _FEW_RUNS if is_estimated and found.width > in_blocks.WIDE else all_runs(found)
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


def _count(rows: Picks | None) -> int:
    return 0 if rows is None else len(rows[-1]) if rows else 1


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
