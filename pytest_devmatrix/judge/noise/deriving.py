"""Runs a reference on noisy arrays, and makes a bound from the spread of its results."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import BadInputError
from ...core.progress import with_progress
from .. import trees
from ..roundoff import is_inexact, widen
from .array import Computation, Noisy, NotModelledError, Ordering
from .dispatch import call_function, call_ufunc
from .indices import Indices, spread_over_ties
from .rebinding import LIBRARIES, ArrayNamespace, Rebinder
from .rounding import Rounding
from .runs import Runs, limits
from .spread import Spread

# Up to so many elements in an argument or a result: the random runs of each call of the reference.
# Small arrays can afford a surer estimate, and large ones are not held many times over.
_SCHEDULE = ((2**11, (32,)), (2**17, (16,)), (np.inf, (4, 4, 4, 4)))
# No formula without a loop, such as the gradient of a normalisation, has so many.
_ADDITIONS_OF_A_RECURRENCE = 16
_OUR_FILES = (Path(__file__).parents[1], Path(inspect.getfile(trees.children)))


class UnboundedReferenceError(BadInputError, ValueError):
    """No bound can be derived from this reference."""


@dataclass(eq=False)
class Findings:
    """What the runs show beside the bounds. Arrays of the result go by their place in it."""

    tests_a_nan: bool = False
    """The reference says itself what becomes of a NaN that it meets, as with ``isnan``."""
    sorts_a_nan: bool = False
    mixes_elements: bool = False
    """The reference has a product, a running sum or a recurrence, as normwise methods need."""
    indices: dict[int, Indices] = field(default_factory=dict)
    is_nonzero: list[np.ndarray] = field(default_factory=list)
    """For each array, the elements that only overflow or underflow could make zero."""


@np.errstate(all="ignore")
def derive(
    op: str,
    function: Callable[..., trees.Tree],
    arguments: Mapping[str, Any],
    expected: trees.Tree,
    rounding: Rounding,
    *,
    saved: trees.Tree = (),
    is_noisy: Callable[[np.ndarray], bool] = lambda x: True,
    findings: Findings | None = None,
    largest: int = 0,
    counts: Sequence[int] = (),
    total_runs: float = 0,
    first_seed: int = 0,
) -> list[np.ndarray]:
    """The error that `rounding` allows in each array of `expected`, which `function` gave.

    It is infinite where an intermediate left the format's range and the result did not recover,
    and where a tie or rounding decides an index.

    Parameters
    ----------
    saved
        For a gradient, the forward result, which a kernel may have kept in the inputs' dtype.
    is_noisy
        Which arguments to follow. The others are constants.
    findings
        Is filled in.
    largest
        The number of elements in the largest array that `function` makes on its way, if known.
    counts
        The random runs of each call of `function`. By default the arrays' sizes decide.
    total_runs
        The runs over which the errors are averaged, if more than are made.

    Raises
    ------
    UnboundedReferenceError
        If the reference does something that has no model.
    """
    wanted = [np.asarray(x) for _, x in trees.arrays(expected)]
    largest = max([largest, *(x.size for _, x in trees.arrays((arguments, expected)))])
    counts = counts or next(each for most, each in _SCHEDULE if largest <= most)
    total_runs = total_runs or sum(counts)
    share = (sum(counts) / total_runs) ** 0.5
    kept = [x for _, x in trees.arrays(saved) if is_inexact(x)]
    spreads, found = [Spread() for _ in wanted], findings or Findings()
    in_doubt: dict[int, Ordering] = {}
    tables = [
        int(extreme)
        for _, x in trees.arrays(arguments)
        if x.dtype.kind in "iu" and x.size
        for extreme in (x.min(), x.max())
    ]

    def sample(runs: Runs) -> None:
        c = Computation(runs, call_ufunc, call_function)
        rebinder = Rebinder.of(c)
        c.namespace = ArrayNamespace(rebinder)
        given = trees.map_arrays(lambda x: Noisy(c, c.values(x)) if is_noisy(x) else x, arguments)
        results = [c.values(x) for x in _run(op, c, rebinder(function), given)]
        # It refers back to `c`, whose arrays would then wait for the garbage collector.
        c.namespace = None
        if [x.shape[1:] for x in results] != [x.shape for x in wanted]:
            raise unrepeatable(op)
        found.tests_a_nan, found.sorts_a_nan = c.tests_a_nan, c.sorts_a_nan
        found.mixes_elements = c.mixes_elements or c.additions >= _ADDITIONS_OF_A_RECURRENCE
        in_doubt.update((i, each) for i, each in enumerate(c.orderings) if each.is_in_doubt)
        for place, (spread, values) in enumerate(zip(spreads, results, strict=True)):
            spread.add(widen(values), runs, total_runs)
            if c.orderings and values.dtype.kind in "iu" and values.size:
                indices = Indices.of(values, c.orderings, tables)
                found.indices[place] = found.indices.get(place, indices).merged(indices)

    for seed, count in enumerate(with_progress(counts, "deriving the bound"), first_seed):
        sample(runs := Runs(rounding, count, seed, kept, share=share))
        if runs.has_jumped and runs.gain > 1:
            # A jump does not grow with the noise, so it must not be scaled down with it.
            sample(Runs(rounding, count, seed, kept, may_scale=False, share=share))
    if not all(spread.repeats(x) for spread, x in zip(spreads, wanted, strict=True)):
        raise unrepeatable(op)
    if findings:
        findings.is_nonzero = [spread.is_nonzero for spread in spreads]
    if not in_doubt:
        # Then nothing suggests that other integers than an ordering's own are indices.
        found.indices = {place: each for place, each in found.indices.items() if each.ordering}
    bounds = (_with_underflow(spread.bound, rounding.results) for spread in spreads)
    return [
        _with_ties(bound, found.indices.get(place), in_doubt.values())
        for place, bound in enumerate(bounds)
    ]


def _with_underflow(bound: np.ndarray, format: str) -> np.ndarray:
    """A kernel may multiply out a bracket and flush one of the terms, where the reference has none.

    So no result that is computed is known better than the least value that survives flushing.
    """
    if format == "float16":
        return bound
    return np.where(bound > 0, np.maximum(bound, limits(format)[0]), bound)


def _with_ties(
    bound: np.ndarray, indices: Indices | None, in_doubt: Iterable[Ordering]
) -> np.ndarray:
    """`bound`, widened for the orders that are as right as the reference's."""
    if indices:
        bound = np.where(bound > 0, np.inf, 0.0)
    for ordering in () if indices and indices.ordering else in_doubt:
        if not ordering.is_stable and bound.shape == ordering.keys.shape:
            bound = spread_over_ties(bound, ordering)
    return bound


def _run(op: str, c: Computation, function: Any, arguments: Mapping[str, Any]) -> list[Any]:
    try:
        result = [x for _, x in trees.arrays(function(**arguments))]
    except UnboundedReferenceError:
        raise
    except Exception as error:
        if not c.refusals:
            what = f"what raised {type(error).__name__}: {error}"
            frames = traceback.extract_tb(error.__traceback__)
            raise _refused(op, what, "", frames) from error
    if c.refusals:
        first: NotModelledError = c.refusals[0]
        raise _refused(op, first.what, first.advice, first.stack) from None
    return result


def _refused(
    op: str, what: str, advice: str, stack: Sequence[traceback.FrameSummary]
) -> UnboundedReferenceError:
    start = max(i for i, frame in enumerate(stack) if frame.filename == __file__) + 1
    ours = [any(map(Path(frame.filename).is_relative_to, _OUR_FILES)) for frame in stack]
    theirs = [not set(LIBRARIES).isdisjoint(Path(frame.filename).parts) for frame in stack]
    own = [i for i in range(start, len(stack)) if not ours[i] and not theirs[i]]
    called = own[-1] + 1 if own else start
    if called < len(stack) and theirs[called] and Path(stack[called].filename).stem != "mixins":
        what, advice = (
            f"{stack[called].name}, which needs {what}",
            "Write it with NumPy's functions",
        )
    error = cannot_follow(what, advice, stack[own[-1]] if own else None)
    return UnboundedReferenceError(f"op {op!r}: {error}")


def cannot_follow(
    what: str, advice: str, line: traceback.FrameSummary | None
) -> UnboundedReferenceError:
    lines = [f"no error bound can be derived through {what}"]
    if line:
        lines.append(f"  {line.filename}:{line.lineno}, in {line.name}: {line.line}")
    return UnboundedReferenceError("\n".join([*lines, f"  {advice}."] if advice else lines))


def unrepeatable(op: str) -> UnboundedReferenceError:
    return UnboundedReferenceError(
        f"op {op!r}: no error bound can be derived, since the reference gave another result when "
        "it was called again. Does it keep state, test for ndarray, or draw random numbers? "
        "Pass those, such as a dropout's mask, as an argument. If it caches a table, call it once "
        "beforehand."
    )
