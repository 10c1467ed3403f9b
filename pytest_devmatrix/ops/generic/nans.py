"""What is right when one element of an input is NaN.

Where the result depends on that element and the reference gives NaN, so must the kernel. Elsewhere
right kernels differ: one masks by a product with zero and another by a choice, and a comparison
with NaN is false whichever way round it is written.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...judge import trees
from ...judge.comparison import Comparison
from ...judge.noise import Findings
from ...judge.problem import Output, Problem
from ...judge.roundoff import is_inexact

# How many times the largest input the numbers are that stand for "above all" and "below all".
_FAR = 64
# No bound is derived for the results that those numbers give, so each has this share of itself.
_SLACK = 2.0**-6


@dataclass(frozen=True, eq=False)
class Choices:
    """What each element of one array of the result may be."""

    bound: np.ndarray
    """Around the reference's value. It is infinite where there is a choice, or no demand."""
    has_choice: np.ndarray
    values: Sequence[tuple[np.ndarray, np.ndarray]]
    """Each value that may stand there beside NaN, with its bound; the value is NaN for none."""
    is_reached: np.ndarray
    """The elements that depend on the one that is NaN."""


@dataclass(frozen=True, eq=False)
class Planted:
    """The NaN in one of a problem's arguments."""

    problem: Problem
    name: str
    array: np.ndarray
    """The array that has it, which is the argument's first."""

    @classmethod
    def of(cls, problem: Problem, name: str) -> Planted:
        return cls(problem, name, trees.flat(problem.arguments[name])[0])

    @property
    def usual(self) -> Any:
        """A number like the array's others."""
        return next(iter(self.array[~np.isnan(self.array)]), 1.0)

    def arguments_with(self, number: Any) -> dict[str, Any]:
        """The arguments, with `number` in place of the NaN."""
        given = self.problem.arguments
        mended = trees.map_arrays(lambda x: np.where(np.isnan(x), number, x), given[self.name])
        return {**given, self.name: mended}

    def choices(
        self,
        bounds: Sequence[np.ndarray],
        plain: Sequence[np.ndarray],
        plain_bounds: Sequence[np.ndarray],
        findings: Findings,
    ) -> list[Choices]:
        """`plain` and `plain_bounds` are for the `usual` number in place of the NaN."""
        far = _FAR * np.abs(self.array[~np.isnan(self.array)]).max(initial=1)
        numbers = (far, -far, self.usual + 1, self.usual / 2)
        probes = [trees.flat(self.problem.function(**self.arguments_with(n))) for n in numbers]
        is_deliberate = findings.tests_a_nan
        # Libraries differ on where a NaN sorts.
        is_sorted = findings.sorts_a_nan and not is_deliberate
        parts = zip(trees.flat(self.problem.expected), bounds, plain, plain_bounds, strict=True)
        return [
            self._choices(*part, [probe[place] for probe in probes], is_deliberate, is_sorted)
            for place, part in enumerate(parts)
        ]

    def _choices(
        self,
        expected: np.ndarray,
        bound: np.ndarray,
        plain: np.ndarray,
        plain_bound: np.ndarray,
        probes: Sequence[np.ndarray],
        is_deliberate: bool,
        is_sorted: bool,
    ) -> Choices:
        if not is_inexact(expected):
            is_reached = np.any([other != plain for other in (expected, *probes)], axis=0)
            bound = np.where(is_reached & (not is_deliberate), np.inf, bound)
            return Choices(bound, np.zeros(bound.shape, bool), (), is_reached)
        is_nan = np.isnan(expected)
        changes = [np.abs(probe - plain) > plain_bound for probe in probes]
        is_reached = np.any([*changes, np.abs(expected - plain) > bound + plain_bound], axis=0)
        # Where a kink or a rounding error could cut the dependence, it cannot be insisted on.
        is_sure = is_reached & (2 * plain_bound <= np.abs(plain))
        is_fixed = np.where(
            is_nan, is_sure, np.where(is_reached, is_deliberate, self._apart(is_reached))
        )
        is_free = np.isinf(bound) | (is_reached & is_sorted)
        is_free |= ~is_fixed & ~(np.isfinite(plain) & np.isfinite(plain_bound))
        is_swallowed = is_reached & ~is_nan
        values = [(expected, bound), (plain, plain_bound)]
        values += [
            (np.where(is_swallowed, probe, np.nan), plain_bound + _SLACK * np.abs(probe))
            for probe in probes[:2]
        ]
        has_choice = ~is_fixed & ~is_free
        return Choices(
            np.where(has_choice | is_free, np.inf, bound), has_choice, values, is_reached
        )

    def _apart(self, is_reached: np.ndarray) -> np.ndarray:
        """The other rows, if the op keeps them apart along the first axis. No NaN may get there."""
        apart = np.zeros(is_reached.shape, bool)
        if self.array.ndim and is_reached.shape[:1] == self.array.shape[:1] and is_reached.any():
            apart[...] = True
            apart[np.nonzero(np.isnan(self.array))[0]] = False
        return apart & (not (apart & is_reached).any())


def comparisons(choices: Sequence[Choices], result: Sequence[Output]) -> Iterator[Comparison]:
    """Hold each element that has a choice against the value that suits it best."""
    for each, output in zip(choices, result, strict=True):
        if not each.has_choice.any():
            continue
        tried = [output.compared(value, bound) for value, bound in each.values]
        multiples = [np.where(np.isnan(found.expected), np.inf, found.multiples) for found in tried]
        best = np.argmin(multiples, axis=0)
        expected = np.choose(best, [found.expected for found in tried])
        actual = np.choose(best, [found.actual for found in tried])
        bound = np.choose(best, [found.bound for found in tried])
        is_judged = each.has_choice & ~np.isnan(output.values)
        yield Comparison(output.name, np.where(is_judged, actual, expected), expected, bound)
