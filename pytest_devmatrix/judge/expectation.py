"""A problem with its bounds worked out, ready to judge any number of results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from ..core.arithmetic import NORMWISE, TF32, Declaration
from ..core.running_cell import Gauge
from . import normwise, trees
from .comparison import Comparison
from .problem import EXACT, Criterion, Judge, Output, Problem, is_too_large
from .roundoff import ROUNDOFF, is_inexact, storage_error, widen, without_overflow

_MOST_REPORTS = 3
_UNBOUNDED = (
    "no element of the result has a finite bound: on these inputs the reference has no answer, "
    "overflows in the kernel's arithmetic, or leaves its result to rounding"
)
_OUT_OF_RANGE = (
    "the result is within its bound, but so would zeros be: on these inputs the reference "
    "overflows or underflows"
)


def format_of(dtype: str, precision: str) -> str:
    """The format in which a right kernel computes with this dtype."""
    if dtype in ("float64", "complex128"):
        return "float64"
    return "tf32" if precision == "tf32" and dtype in ("float32", "complex64") else "float32"


@dataclass(frozen=True, slots=True)
class Miss:
    """A result that is outside its bounds."""

    report: str
    multiple: float
    """The largest error, as a multiple of its bound."""
    share_off: float
    """The largest share of one array's elements that are outside it."""
    failed: Sequence[Comparison]
    """The comparisons that it fails, the worst first."""


@dataclass(frozen=True, eq=False)
class Expectation:
    problem: Problem
    judge: Judge
    names: tuple[str, ...]
    """What messages call each array of the result."""
    dtypes: tuple[str, ...]
    """The dtype that each must have."""
    _others: dict[object, Expectation] = field(default_factory=dict, init=False, repr=False)

    def under(
        self,
        *,
        format: str | None = None,
        declared: frozenset[str] | None = None,
        dtypes: tuple[str, ...] | None = None,
    ) -> Expectation:
        """The same, for a kernel that computes or stores its result otherwise."""
        own = (self.problem.format, self.problem.declared, self.dtypes)
        key = (format or own[0], own[1] if declared is None else declared, dtypes or own[2])
        if TF32 in key[1] and format is None:
            key = (format_of(self.problem.dtype, "tf32"), *key[1:])
        if key == own:
            return self
        if key not in self._others:
            problem = replace(self.problem, format=key[0], declared=key[1])
            self._others[key] = replace(self, problem=problem, dtypes=key[2])
            if NORMWISE in key[1]:
                # It works on the finished bounds, which can be slow to derive again.
                base = self.under(format=key[0], declared=key[1] - {NORMWISE})
                vars(self._others[key])["criterion"] = base.criterion
        return self._others[key]

    def declaring(self, declaration: Declaration) -> Expectation:
        """Return the same, with each array of the result under what is declared for it."""
        each = [declaration.of_result(name) for name in self.names]
        loosest = self.under(declared=declaration.of_all.union(*each))
        if len(set(each)) < 2:
            return loosest
        parts = tuple(self.under(declared=declared) for declared in each)
        return _ByResult(loosest.problem, self.judge, self.names, self.dtypes, parts, loosest)

    def problem_for(self, index: int) -> Problem:
        """Return the problem with what is declared for one array of the result."""
        return self.problem

    @cached_property
    def expected(self) -> tuple[np.ndarray, ...]:
        return tuple(np.asarray(x) for _, x in trees.arrays(self.problem.expected))

    @cached_property
    def criterion(self) -> Criterion:
        with np.errstate(all="ignore"):
            return self.judge(self.problem)

    @cached_property
    def bounds(self) -> tuple[np.ndarray | None, ...]:
        """The whole bound of each array of the result; ``None`` where only residuals judge it."""
        given = _spread(self.criterion.bounds, self.problem.expected)
        whole = partial(_whole_bound, frees=self.criterion.frees_unbounded)
        return tuple(map(whole, given, self.expected, self.dtypes))

    def comparisons(self, result: Sequence[np.ndarray]) -> list[Comparison]:
        """All that is demanded of a result whose arrays have the right shapes."""
        wide = [widen(x) for x in result]
        batches = self.criterion.batch_axes
        found = [
            (Comparison(name, self._excused(actual, expected, bound, dtype), expected, bound), axes)
            for name, actual, expected, bound, dtype, axes in zip(
                self.names,
                wide,
                self.expected,
                self.bounds,
                self.dtypes,
                chain(batches, repeat(())),
                strict=False,
            )
            if bound is not None
        ]
        if self.criterion.residuals is not None:
            with np.errstate(all="ignore"):
                residuals = self.criterion.residuals(trees.refill(self.problem.expected, wide))
                found += [(residual, batches[-1] if batches else ()) for residual in residuals]
        outputs = list(map(Output, self.names, self.dtypes, wide))
        with np.errstate(all="ignore"):
            found += [(each, ()) for demand in self.criterion.demands for each in demand(outputs)]
        if NORMWISE not in self.problem.declared:
            return [comparison for comparison, _ in found]
        inputs = [x for _, x in trees.arrays(self.problem.arguments)]
        return [normwise.spread(comparison, axes, inputs) for comparison, axes in found]

    def _excused(
        self, actual: np.ndarray, expected: np.ndarray, bound: np.ndarray, dtype: str
    ) -> np.ndarray:
        """`actual`, with the expected value where a format's range leaves no one right answer."""
        if self.criterion.frees_unbounded or self.problem.half_intermediates:
            actual = np.where(np.isinf(bound), expected, actual)
        return without_overflow(actual, expected, bound, dtype)

    def worst(self, result: Sequence[np.ndarray]) -> float:
        """The largest error, as a multiple of its bound."""
        return max((found.worst for found in self.comparisons(result)), default=0.0)

    def miss(self, result: Sequence[np.ndarray], gauge: Gauge) -> Miss | None:
        """How the result breaks the bounds, as `gauge` scales them. It is told how near it came."""
        comparisons = sorted(self.comparisons(result), key=lambda found: -found.worst)
        gauge.record(comparisons[0].worst / gauge.factor if comparisons else 0.0)
        failed = [found for found in comparisons if found.worst > gauge.factor]
        if not failed:
            return None
        worst_by_name: dict[str, Comparison] = {}
        shown = [found for found in failed if worst_by_name.setdefault(found.name, found) is found]
        lines = [found.report(gauge.factor) for found in shown[:_MOST_REPORTS]]
        if rest := shown[_MOST_REPORTS:]:
            lines.append(f"also off: {', '.join(found.name for found in rest)}")
        share_off = max(float(np.mean(found.multiples > gauge.factor)) for found in failed)
        return Miss("\n".join(lines), failed[0].worst / gauge.factor, share_off, failed)

    @cached_property
    def why_unjudged(self) -> str | None:
        """Why a result that is within the bounds says nothing of the kernel, if that is so."""
        criterion = self.criterion
        if not criterion.frees_unbounded or not any(x.size for x in self.expected):
            return None
        is_unbounded = all(bound is not None and np.isinf(bound).all() for bound in self.bounds)
        if is_unbounded and (
            not criterion.demands or self._admits(lambda x: np.full(x.shape, -99))
        ):
            return criterion.note or _UNBOUNDED
        if criterion.is_nonzero and self._admits(_zeroed):
            return _OUT_OF_RANGE
        if self.problem.rounds_as_written and (name := self._unbounded_array()):
            return _UNBOUNDED.replace("the result", name, 1)
        return None

    def _unbounded_array(self) -> str | None:
        """Return the name of a floating array that has an answer, but may be anything."""
        for index, (x, bound) in enumerate(zip(self.expected, self.bounds, strict=True)):
            is_unbounded = bound is not None and np.isinf(bound).all()
            if is_unbounded and is_inexact(x) and np.isfinite(x).any():
                result = [*self.expected[:index], np.full_like(x, -99), *self.expected[index + 1 :]]
                if self.worst(result) <= 1:
                    return self.names[index]
        return None

    def _admits(self, change: Callable[[np.ndarray], np.ndarray]) -> bool:
        """Whether the changed answer passes. What is only known to overflow is left as it is."""
        result = []
        for x, bound, dtype in zip(self.expected, self.bounds, self.dtypes, strict=True):
            stays = bound is not None and np.isinf(bound) & is_too_large(x, dtype)
            result.append(np.where(stays, x, change(x).astype(x.dtype)))
        return self.worst(result) <= 1

    def admits_zeros(self, finer: Expectation, factor: float = 1.0) -> str | None:
        """The name of an array of the result that may be all zeros here, but not for `finer`.

        `factor` scales these bounds alone. NaN and infinities stay in their places.
        """
        for index, array in enumerate(() if self is finer and factor <= 1 else self.expected):
            result = [*self.expected[:index], _zeroed(array), *self.expected[index + 1 :]]
            if self.worst(result) <= factor and finer.worst(result) > 1:
                return self.names[index]
        return None

    def misses_only_demands(self, result: Sequence[np.ndarray], factor: float) -> bool:
        """Whether the result is wrong in a way that `bounds` does not show."""
        found = self.comparisons(result) if self.criterion.demands else []
        is_off = [each.worst > factor for each in found]
        return any(is_off) and not any(is_off[: len(self.bounds)])


@dataclass(frozen=True, eq=False)
class _ByResult(Expectation):
    """An expectation whose arrays are under different declarations."""

    parts: tuple[Expectation, ...]
    """For each array, the expectation that judges it."""
    loosest: Expectation
    """It has all the declarations, and judges what concerns several arrays, as a residual does."""

    def problem_for(self, index: int) -> Problem:
        return self.parts[index].problem

    @cached_property
    def criterion(self) -> Criterion:
        return self.loosest.criterion

    @cached_property
    def bounds(self) -> tuple[np.ndarray | None, ...]:
        return tuple(part.bounds[index] for index, part in enumerate(self.parts))

    def comparisons(self, result: Sequence[np.ndarray]) -> list[Comparison]:
        judges = dict(zip(self.names, self.parts, strict=True))
        kept = [
            (place, found)
            for part in dict.fromkeys((*self.parts, self.loosest))
            for place, found in enumerate(part.comparisons(result))
            if judges.get(found.name, self.loosest) is part
        ]
        return [found for _, found in sorted(kept, key=lambda each: each[0])]


def _zeroed(x: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(x), np.zeros_like(x), x)


def _spread(bounds: trees.Tree, expected: trees.Tree) -> Iterator[Any]:
    """One bound for each array of `expected`."""
    if trees.is_array(expected):
        yield bounds
    parts = trees.children(bounds)
    for step, child in (trees.children(expected) or {}).items():
        if trees.has_arrays(child):
            yield from _spread(bounds if parts is None else parts[step], child)


def _whole_bound(bound: Any, expected: np.ndarray, dtype: str, frees: bool) -> np.ndarray | None:
    if bound is None:
        return None
    otherwise = np.where(np.isinf(bound), np.inf, 0.0) if frees else 0.0
    if bound is EXACT or dtype not in ROUNDOFF:
        return np.zeros(expected.shape) + (bound if frees and bound is not EXACT else 0.0)
    return np.where(np.isfinite(expected), bound + storage_error(expected, dtype), otherwise)
