"""The bound of a large result, derived block by block."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.progress import with_progress
from . import trees
from .error_patterns import LEAST_VALUES
from .expectation import Expectation, Miss
from .front_ends.block_bounds import (
    BlockBounds,
    bound_of,
    complete_split,
    is_complete,
    noisy_pieces,
)
from .front_ends.blocks.graph import View
from .front_ends.blocks.parts import BLOCK, Split
from .noise import Findings
from .problem import Criterion, Problem
from .roundoff import ROUNDOFF

RUNS = 16
"""The random runs of a bound."""

WIDE = 16 * BLOCK
"""Blocks that are wider than this cost too much to give each all its runs."""

# Up to such a width: the runs of each call. Large arrays are not held many times over.
_RUNS_AT_ONCE = ((WIDE, 8), (2**23, 4), (np.inf, 2))
# Each result that cannot be split repeats the computation that leads to it.
_MOST_UNSPLIT = 3


def derive_in_blocks(
    problem: Problem, expected: Sequence[np.ndarray], findings: Findings
) -> list[np.ndarray] | None:
    """Do what `derive` does, block by block; return ``None`` if that would not give the same."""
    doubt = problem.in_doubt
    wanted = [index for index in range(len(problem.traced)) if not doubt or doubt[index].any()]
    whole = {index: blocks for index in wanted if (blocks := own_bounds(problem, index))}
    unsplit = sum(not x.split.axes and x.split.width > WIDE for x in whole.values())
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
            bound[at] = blocks.derive(picks, all_runs(found), findings=(own := Findings()))
            is_nonzero[at] = own.is_nonzero[0]
            findings.tests_a_nan |= own.tests_a_nan
            findings.sorts_a_nan |= own.sorts_a_nan
            findings.mixes_elements |= own.mixes_elements
    return bounds


def own_bounds(problem: Problem, index: int) -> BlockBounds | None:
    """Return what derives the bound itself of one array; ``None`` if blocks cannot."""
    view = problem.traced[index]
    pieces = noisy_pieces(found := narrow_split(view) or complete_split(view))
    if view.place.dtype not in ROUNDOFF or not is_complete(found, pieces):
        return None
    return BlockBounds(problem, np.asarray(trees.flat(problem.expected)[index]), found, pieces)


def narrow_split(view: View) -> Split | None:
    """Return a split whose blocks have all their errors, if one of its rows costs little."""
    found = complete_split(view, shares_little=True)
    return found if found.width <= WIDE else None


def all_runs(found: Split) -> Sequence[int]:
    """Return the random runs of a bound, in as few calls as the memory allows."""
    at_once = next(count for most, count in _RUNS_AT_ONCE if found.width <= most)
    return (at_once,) * (RUNS // at_once)


def around_the_worst(
    expectation: Expectation, result: Sequence[np.ndarray], miss: Miss
) -> tuple[Expectation, Sequence[np.ndarray]]:
    """Return the block that has the worst error as a problem of its own, with the kernel's values.

    A hint tries many bounds, which a large result cannot afford. Any other is returned as it is.
    """
    problem, worst = expectation.problem, miss.failed[0]
    if not problem.traced or worst.name not in expectation.names:
        return expectation, result
    bounds = own_bounds(problem, index := expectation.names.index(worst.name))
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
