"""What makes the result of an `Op` right."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...cases.instance import COTANGENT, differentiated
from ...core.dtypes import GROUPS
from ...judge import trees
from ...judge.comparison import Comparison
from ...judge.in_blocks import derive_in_blocks
from ...judge.noise import Findings, Rounding, UnboundedReferenceError, derive
from ...judge.problem import Criterion, Demand, Output, Problem, is_too_large, largest
from ...judge.roundoff import is_inexact
from . import kinks, nans
from .description import Description
from .extremes import EXTREMES, NEGATIVE, OPPOSED, nan_holder
from .references import CellReference

# A kernel that saturates, or clamps its argument, stays within this factor of the dtype's limit.
_HUGE = 16


@dataclass(frozen=True, eq=False)
class _Derived:
    """What follows from the reference on one set of arguments."""

    bounds: list[np.ndarray]
    demands: list[Demand]
    findings: Findings
    is_nonzero: list[np.ndarray]


def judge_op(description: Description, problem: Problem) -> Criterion:
    assert isinstance(problem.function, CellReference)
    if not trees.has_arrays(problem.expected):
        return _unjudged("the reference returns no array, and changes none")
    criterion = judge(problem.function.forward, problem)
    return replace(criterion, batch_axes=_batch_axes(description, problem))


def judge(forward: Callable[..., trees.Tree], problem: Problem) -> Criterion:
    """Derive what makes a result right. `forward` is the reference, also for a gradient."""
    holder, expected = nan_holder(problem.values), trees.flat(problem.expected)
    if _leaves_no_room(problem):
        return _unjudged("these values leave float16 no room for a product")
    try:
        found = _with_nan(forward, problem, holder) if holder else _derive(forward, problem)
    except UnboundedReferenceError as error:
        if holder or problem.values in EXTREMES:
            return _unjudged(f"on {problem.values} values, {error}")
        raise
    bounds = found.bounds
    if problem.values in EXTREMES:
        # The reference has no answer for 0 / 0, and the sign of 1 / 0 depends on its algebra.
        bounds = [
            np.where(np.isfinite(y), b, np.inf) for y, b in zip(expected, bounds, strict=True)
        ]
    is_unbounded = [x & np.isinf(b) for x, b in zip(found.is_nonzero, bounds, strict=True)]
    demands = found.demands
    if problem.rounds_as_written:
        demands = [*demands, partial(_of_float8, expected, bounds)]
    if any(map(np.any, is_unbounded)):
        demands = [*demands, partial(_of_overflow, expected, is_unbounded)]
    return Criterion(
        trees.refill(problem.expected, bounds),
        demands=demands,
        frees_unbounded=True,
        is_nonzero=any(map(np.any, found.is_nonzero)) or _is_zero_for_lack_of_range(problem),
        mixes_elements=found.findings.mixes_elements,
    )


def _unjudged(why: str) -> Criterion:
    return Criterion(np.inf, note=why, frees_unbounded=True)


def _derive(forward: Callable[..., trees.Tree], problem: Problem) -> _Derived:
    findings, saved = Findings(), problem.saved
    is_backward = problem.phase == "backward"
    arguments = {name: x for name, x in problem.arguments.items() if name != COTANGENT}
    if saved is None:
        saved = forward(**arguments) if is_backward else ()
    bounds = derive_in_blocks(problem, trees.flat(problem.expected), findings) or derive(
        problem.op,
        problem.function,
        problem.arguments,
        problem.expected,
        Rounding.of(problem),
        saved=saved,
        largest=problem.largest,
        findings=findings,
    )
    demands: list[Demand] = [partial(_of_indices, findings)] if findings.indices else []
    if not is_backward or not (found := kinks.find(problem, forward, bounds)):
        return _Derived(bounds, demands, findings, findings.is_nonzero)
    if problem.in_doubt:
        # Tied elements are judged together, so those that have passed need their bounds too.
        return _derive(forward, replace(problem, in_doubt=()))
    is_nonzero = [x & ~kink.is_at for x, kink in zip(findings.is_nonzero, found.each, strict=True)]
    return _Derived(found.bounds, [*demands, found.comparisons], findings, is_nonzero)


def _of_indices(findings: Findings, result: Sequence[Output]) -> Iterator[Comparison]:
    for place, indices in findings.indices.items():
        yield from indices.comparisons(result[place].name, result[place].values)


def _of_float8(
    expected: Sequence[np.ndarray], bounds: Sequence[np.ndarray], result: Sequence[Output]
) -> Iterator[Comparison]:
    """The reference has rounded a float8 result itself, so storing it allows no further error."""
    for exact, bound, output in zip(expected, bounds, result, strict=True):
        if output.dtype in GROUPS["float8"]:
            actual = np.where(np.isinf(bound), exact, output.values)
            yield Comparison(output.name, actual, exact, bound)


def _of_overflow(
    expected: Sequence[np.ndarray], is_unbounded: Sequence[np.ndarray], result: Sequence[Output]
) -> Iterator[Comparison]:
    """Where the result itself overflows, it may be huge, infinite or NaN, but not small."""
    for exact, mask, output in zip(expected, is_unbounded, result, strict=True):
        if (overflows := mask & is_too_large(exact, output.dtype)).any():
            is_small = overflows & (np.abs(output.values) < largest(output.dtype) / _HUGE)
            rounded = np.where(overflows, np.copysign(np.inf, exact.real), 0)
            yield Comparison(output.name, np.where(is_small, output.values, rounded), rounded, 0.0)


def _with_nan(forward: Callable[..., trees.Tree], problem: Problem, holder: str) -> _Derived:
    """The result is held against the reference's with the NaN, and with a number in its place."""
    planted = nans.Planted.of(problem, holder)
    arguments = planted.arguments_with(planted.usual)
    expected = trees.map_arrays(np.asarray, problem.function(**arguments))
    without = replace(problem, arguments=arguments, expected=expected, traced=())
    own, plain = _derive(forward, problem), _derive(forward, without)
    choices = planted.choices(own.bounds, trees.flat(expected), plain.bounds, own.findings)
    demands: list[Demand] = [partial(nans.comparisons, choices)]
    if own.findings.indices:
        demands.append(partial(_of_indices, own.findings))
    is_nonzero = [x & ~each.is_reached for x, each in zip(own.is_nonzero, choices, strict=True)]
    return _Derived([each.bound for each in choices], demands, own.findings, is_nonzero)


def _leaves_no_room(problem: Problem) -> bool:
    """Whether the order of a product's factors decides if a declared intermediate overflows."""
    is_at_limit = problem.half_intermediates == "float16" and problem.values in (NEGATIVE, OPPOSED)
    return is_at_limit and sum(map(is_inexact, trees.flat(problem.arguments))) > 1


def _is_zero_for_lack_of_range(problem: Problem) -> bool:
    """Whether the reference gives only zeros, and leaves even the range of float64 on its way."""
    expected = trees.flat(problem.expected)
    if any(np.any(np.isfinite(y) & (y != 0)) for y in expected):
        return False
    events: list[str] = []
    with np.errstate(over="call", under="call", call=lambda kind, _: events.append(kind)):
        problem.reference()
    return bool(events)


def _batch_axes(description: Description, problem: Problem) -> list[tuple[int, ...]]:
    """A batch is a first dimension that is named ``batch``."""
    given = {name: problem.arguments.get(name) for name in description.shapes}
    sizes = {
        name: x.shape[:1]
        for name, x in given.items()
        if x is not None and description.shapes[name][:1] == ("batch",)
    }
    if problem.phase == "backward":
        return [(0,) if name in sizes else () for name in differentiated(given)]
    return [
        (0,) if y.shape[:1] in sizes.values() else () for _, y in trees.arrays(problem.expected)
    ]
