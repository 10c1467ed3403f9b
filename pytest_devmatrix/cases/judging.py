"""Judging the values and dtypes of a check's results."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from ..core.arithmetic import (
    NORMWISE,
    TF32,
    Declaration,
    Remedy,
    VacuousBoundError,
    admits_zeros,
    is_within,
)
from ..core.running_cell import Gauge, current_gauge
from ..judge import bias, trees
from ..judge.expectation import Miss
from ..judge.roundoff import is_inexact
from .calls import Result
from .explaining import Explainer
from .instance import COTANGENT
from .placing import identical

# These bring the whole error model, which a right result under an analytic bound never needs.
if TYPE_CHECKING:
    from ..judge.hints import Advice
    from ..judge.stages import Stages


def judge(results: Iterator[Result], own: Declaration, explainer: Explainer) -> None:
    """Hold each result to its bounds, under the check's `own` declaration and the cell's rules.

    Raises
    ------
    AssertionError
        At the first result that is wrong.
    VacuousBoundError
        If none is wrong, but the bounds are too wide for that to mean anything.
    ValueError
        If the declaration names an unknown result.
    """
    __tracebackhide__ = True
    gauge = current_gauge()
    stated = own.adding(gauge.arithmetic)
    gauge.judged_under = stated.names.union(gauge.judged_under or ())
    declared = stated.adding([TF32]) if gauge.precision == "tf32" else stated
    first: list[np.ndarray] | None = None
    # These are raised only once all the values are found right.
    complaint: tuple[Result, str] | None = None
    vacuous: VacuousBoundError | None = None
    for result in results:
        arrays = [*result.copies, *result.call.instance.arrays.values()]
        if first is None:
            if own.by_result:
                _check_names(own, result)
            stages = _require_right(result, own, declared, results, explainer)
            if leaning := _bias(result, declared, stages):
                complaint = result, leaning
            vacuous = None if stages else _vacuous(result, declared)
            del stages
            first, is_zero = arrays, not any(x.any() for x in result.expectation.expected)
        # The same answer to the same arguments has passed already.
        elif len(arrays) != len(first) or not all(map(identical, arrays, first)):
            _require_right(result, own, declared, results, explainer)
        if result.wrong_dtype and not complaint:
            complaint = result, result.wrong_dtype
        # It holds the reference's arrays, whose memory the next call's need.
        del result, arrays
    if complaint:
        with explainer.noting(complaint[0].call, complaint[0].copies):
            raise AssertionError(complaint[1])
    if vacuous:
        raise vacuous
    gauge.only_zeros = is_zero and gauge.only_zeros is not False


def _require_right(
    result: Result,
    own: Declaration,
    declared: Declaration,
    later: Iterator[Result],
    explainer: Explainer,
) -> Stages | None:
    """Raise if a result breaks its bounds. Return the stages, if they alone passed it."""
    __tracebackhide__ = True
    miss, stages = _miss(result, declared, current_gauge())
    if miss:
        _require_the_same_answer(result, declared)
        expectation = result.expectation.declaring(declared)
        remedy, advice = _remedy(own, declared, result, miss, later)
        raise explainer.wrong_values(result, expectation, miss, remedy, advice)
    return stages


def _bias(result: Result, declared: Declaration, stages: Stages | None) -> str | None:
    if current_gauge().factor > 1 or (stages and not stages.may_be_biased()):
        return None
    return bias.complaint(result.expectation.declaring(declared), result.copies)


def _vacuous(result: Result, declared: Declaration) -> VacuousBoundError | None:
    if name := _left_unjudged(result, declared):
        return admits_zeros(name, declared.of_result(name), current_gauge().factor)
    reason = result.expectation.why_unjudged
    return VacuousBoundError(reason) if reason else None


def _miss(result: Result, declared: Declaration, gauge: Gauge) -> tuple[Miss | None, Stages | None]:
    """Return how a result breaks its bounds, or the stages that passed it without all of them."""
    if result.expectation.problem.traced and gauge.factor >= 1:
        from ..judge.stages import Stages

        stages = Stages(result.expectation, declared, result.copies)
        miss, is_settled = stages.judge(gauge)
        return miss, stages if is_settled else None
    return result.expectation.declaring(declared).miss(result.copies, gauge), None


def _require_the_same_answer(result: Result, declared: Declaration) -> None:
    """Refuse a reference that does not repeat itself, which a bound from one tape cannot show."""
    from ..judge.noise.deriving import unrepeatable

    expectation, problem = result.expectation, result.expectation.problem
    if not problem.traced and not problem.rounds_as_written:
        return
    with np.errstate(all="ignore"):
        again = [np.asarray(y) for y in trees.flat(problem.reference())]
    if [y.shape for y in again] != [y.shape for y in expectation.expected] or (
        not all(map(identical, again, expectation.expected))
        and _miss(replace(result, copies=again), declared, Gauge())[0]
    ):
        raise unrepeatable(problem.op)


def _check_names(declared: Declaration, result: Result) -> None:
    """Refuse a declaration for a result that neither this phase nor the other one has."""
    names, problem = result.expectation.names, result.expectation.problem
    instance = result.call.instance
    floating = [
        path
        for path, x in instance.arrays.items()
        if is_inexact(x) and not is_within(path, COTANGENT)
    ]
    # Another case of the same test may pass an array that this one leaves out.
    floating += [name for name, x in problem.arguments.items() if x is None]
    gradients = [f"d_{path}" for path in floating]
    # An argument that is changed in place is a result of the forward phase.
    forward = ["result", *floating] if problem.phase == "backward" else []
    known = list(dict.fromkeys([*names, *gradients, *forward]))
    for key in declared.by_result:
        is_forward = bool(forward) and is_within(key, "result")
        if not is_forward and not any(is_within(name, key) for name in known):
            listed = dict.fromkeys([*forward[:1], *names, *gradients])
            raise ValueError(f"arithmetic: unknown result {key!r}; choose from {', '.join(listed)}")


def _left_unjudged(result: Result, declared: Declaration) -> str | None:
    """An array of the result that only the declaration or the factor lets be all zeros."""
    strict = result.expectation
    return strict.declaring(declared).admits_zeros(strict, current_gauge().factor)


def _is_admitted(result: Result, declared: Declaration, gauge: Gauge) -> bool:
    """Whether a large result is within its bounds. The stages can only tell that it is."""
    from ..judge.stages import Stages

    expectation = result.expectation.declaring(declared)
    if NORMWISE in expectation.problem.declared or gauge.factor != 1:
        return expectation.worst(result.copies) <= gauge.factor
    return Stages(result.expectation, declared, result.copies).pass_all()


def _remedy(
    own: Declaration, declared: Declaration, failed: Result, miss: Miss, later: Iterator[Result]
) -> tuple[Remedy | None, Advice | None]:
    """Return the least that admits all the calls, as a rule and as the check would declare it.

    `own` is what the check declares, and `declared` is all that holds for it.
    """
    from ..judge import hints
    from ..judge.in_blocks import around_the_worst

    if failed.wrong_dtype:
        return None, None
    gauge, strict = current_gauge(), failed.expectation
    off = {x.name for x in miss.failed}
    near, values = around_the_worst(strict, failed.copies, miss)
    block = replace(failed, expectation=near, copies=values)

    def admitting(result: Result, additions: list[frozenset[str]]) -> list[frozenset[str]]:
        declaring, copies = result.expectation.declaring, result.copies
        if result.expectation.problem.traced:
            # Each try costs a pass over a large result, so only the least that passes is kept.
            trials = (x for x in additions if _is_admitted(result, declared.adding(x), gauge))
            return [*islice(trials, 1)]
        off.update(
            x.name for x in declaring(declared).comparisons(copies) if x.worst > gauge.factor
        )
        return [x for x in additions if declaring(declared.adding(x)).worst(copies) <= gauge.factor]

    # A later call may raise, and coarser arithmetic may leave the reference with no bound.
    try:
        own_miss = miss if near is strict else near.declaring(declared).miss(values, replace(gauge))
        left = hints.coarser_declarations(near, declared, values, own_miss) if own_miss else []
        # An earlier call was accurate enough, which speaks against a coarser format.
        left = admitting(block, [x for x in left if not (TF32 in x and failed.call.context)])
        left = left if near is strict else admitting(failed, left)
        while left and (result := next(later, None)):
            left = admitting(result, left)
    except Exception:
        return None, None
    if not left:
        return None, None
    added = left[0]
    # A format is the whole kernel's, but one result may need ``normwise`` where no other does.
    names = set(strict.names)
    is_apart = off <= names and (off != names or strict.problem.phase == "backward")
    results = [x for x in strict.names if x in off] if is_apart and added == {NORMWISE} else None
    skips = bool(_left_unjudged(block, declared.adding(added)))
    remedy = Remedy(own.of_all | gauge.arithmetic | added, skips)
    if _left_unjudged(block, declared.adding(added, results)):
        return remedy, None
    return remedy, hints.Advice(own.adding(added, results), added)
