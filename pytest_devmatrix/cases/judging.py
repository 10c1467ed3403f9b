"""Judging the values and dtypes of a check's results."""

from __future__ import annotations

from collections.abc import Iterator

from ..core.arithmetic import Remedy, VacuousBoundError, admits_zeros
from ..core.running_cell import current_gauge
from ..judge import bias, hints
from ..judge.expectation import Expectation
from .calls import Result
from .explaining import Explainer


def judge(results: Iterator[Result], declared: frozenset[str], explainer: Explainer) -> None:
    """Hold each result to its bounds, under `declared` and the running cell's rules.

    Raises
    ------
    AssertionError
        At the first result that is wrong.
    VacuousBoundError
        If none is wrong, but the bounds are too wide for that to mean anything.
    """
    __tracebackhide__ = True
    gauge = current_gauge()
    declared |= gauge.arithmetic
    gauge.judged_under = declared.union(gauge.judged_under or ())
    right = []
    for result in results:
        expectation = result.expectation.under(declared=declared)
        if miss := expectation.miss(result.copies, gauge):
            remedy = _remedy(expectation, result, results)
            raise explainer.wrong_values(result, expectation, miss, remedy)
        right.append(result)
    first = right[0]
    expectation = first.expectation.under(declared=declared)
    if gauge.factor <= 1 and (complaint := bias.complaint(expectation, first.copies)):
        with explainer.noting(first.call, first.copies):
            raise AssertionError(complaint)
    for result in right:
        if result.wrong_dtype:
            with explainer.noting(result.call, result.copies):
                raise AssertionError(result.wrong_dtype)
    if name := _left_unjudged(first, declared):
        raise admits_zeros(name, declared, gauge.factor)
    if reason := first.expectation.why_unjudged:
        raise VacuousBoundError(reason)
    is_zero = not any(x.any() for x in expectation.expected)
    gauge.only_zeros = is_zero and gauge.only_zeros is not False


def _left_unjudged(result: Result, declared: frozenset[str]) -> str | None:
    """An array of the result that only the declaration or the factor lets be all zeros."""
    strict = result.expectation
    return strict.under(declared=declared).admits_zeros(strict, current_gauge().factor)


def _remedy(expectation: Expectation, failed: Result, later: Iterator[Result]) -> Remedy | None:
    """The least declaration that admits the failed result, and those of the remaining calls."""
    factor = current_gauge().factor

    def admitting(result: Result, declarations: list[frozenset[str]]) -> list[frozenset[str]]:
        under = result.expectation.under
        return [d for d in declarations if under(declared=d).worst(result.copies) <= factor]

    left = [] if failed.wrong_dtype else admitting(failed, hints.coarser_declarations(expectation))
    try:
        while left and (result := next(later, None)):
            left = admitting(result, left)
    except Exception:
        return None
    return Remedy(left[0], skips=bool(_left_unjudged(failed, left[0]))) if left else None
