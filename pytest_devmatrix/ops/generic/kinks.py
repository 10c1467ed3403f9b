"""Gradients at a kink, such as ReLU's at zero or a maximum's at a tie.

There a function has several valid gradients, and libraries choose differently. They are found by
taking the gradient at inputs that are nudged by far less than any dtype can tell.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...cases.instance import COTANGENT, differentiated
from ...judge import trees
from ...judge.comparison import Comparison
from ...judge.problem import Output, Problem
from ...judge.roundoff import is_inexact

# The size of a nudge: relative, and for a zero.
_NUDGE, _NUDGE_OF_ZERO = 2.0**-44, 2.0**-50
_RANDOM_NUDGES = 16
# A nudge changes a smooth gradient by less than these: relative, absolute, and as an error bound of
# float64 arithmetic would.
_SMOOTH, _LEAST_JUMP, _SMOOTH_IN_BOUNDS = 2.0**-20, 2.0**-30, 2.0**12
# A result that a nudge changes by this share of its largest element has a step, not a kink.
_STEP = 2.0**-8
# The nudges show only some ways to break many ties, so the bound is this many of the largest jump.
_JUMPS = 4
# The side of a kink that the reference did not take has rounding errors too.
_SLACK = 2.0**-4


@dataclass(frozen=True, eq=False)
class Kink:
    """The elements of one gradient that have several valid values."""

    is_at: np.ndarray
    is_two_sided: np.ndarray
    """Those with one value on each side of the kink. Any between the two is valid."""
    middle: np.ndarray
    reach: np.ndarray
    """How far from `middle` those may be."""


@dataclass(frozen=True, eq=False)
class Kinks:
    each: Sequence[Kink]
    bounds: list[np.ndarray]
    """The bounds, widened to admit all valid gradients."""
    expected: Sequence[np.ndarray]
    smooth_bounds: Sequence[np.ndarray]
    keeps_total: bool
    """All valid gradients have one sum: tied elements share a cotangent, and do not each get it."""

    def comparisons(self, result: Sequence[Output]) -> Iterator[Comparison]:
        total: Any = np.zeros(3)
        parts = zip(self.each, result, self.expected, self.smooth_bounds, strict=True)
        for kink, output, expected, bound in parts:
            found = output.compared(kink.middle, bound + kink.reach)
            actual = np.where(kink.is_two_sided, found.actual, kink.middle)
            yield Comparison(output.name, actual, kink.middle, found.bound)
            if self.keeps_total:
                found = output.compared(np.abs(output.values) + np.abs(expected), bound)
                terms = (output.values, expected, found.bound)
                total = total + [np.sum(x, where=kink.is_at) for x in terms]
        if self.keeps_total and np.isfinite(total).all():
            yield Comparison("the sum of the gradients of tied elements", *total[:2], total[2].real)


def find(
    problem: Problem, forward: Callable[..., trees.Tree], bounds: Sequence[np.ndarray]
) -> Kinks | None:
    """``None`` if the gradient is smooth at these arguments."""
    try:
        return _find(problem, forward, bounds)
    except Exception:
        # A reference may insist on exact values, as of a mask. Then its own gradient stands.
        return None


def _find(
    problem: Problem, forward: Callable[..., trees.Tree], bounds: Sequence[np.ndarray]
) -> Kinks | None:
    given, expected = problem.arguments, trees.flat(problem.expected)
    rng, names = np.random.default_rng(0), differentiated(given)
    in_bounds = _SMOOTH_IN_BOUNDS if problem.format == "float64" else 1
    least = [
        in_bounds * bound + _SMOOTH * np.abs(y) + _LEAST_JUMP
        for y, bound in zip(expected, bounds, strict=True)
    ]

    def random() -> dict[str, Any]:
        shapes = {name: given[name].shape for name in names}
        return {n: rng.uniform(0.5, 1, s) * rng.choice([-1, 1], s) for n, s in shapes.items()}

    def changes(directions: Mapping[str, Any]) -> list[np.ndarray]:
        nudged = problem.reference(**{n: _nudged(given[n], by) for n, by in directions.items()})
        found = (y - exact for y, exact in zip(trees.flat(nudged), expected, strict=True))
        return [np.where(np.isfinite(change), change, 0) for change in found]

    def jumps(directions: Mapping[str, Any]) -> bool:
        return any(np.any(np.abs(d) > x) for d, x in zip(changes(directions), least, strict=True))

    first = random()
    if not jumps(first) and not jumps({name: -by for name, by in first.items()}):
        return None
    names = [name for name in names if _is_continuous(forward, given, name, first[name])]
    if not names:
        return None
    ups, downs = (changes(dict.fromkeys(names, sign)) for sign in (1, -1))
    largest = [np.maximum(np.abs(up), np.abs(down)) for up, down in zip(ups, downs, strict=True)]
    has_more_sides = [np.zeros(y.shape, bool) for y in expected]
    drifts = [abs(sum(map(np.sum, found))) for found in (ups, downs)]
    for _ in range(_RANDOM_NUDGES):
        found = changes(random())
        drifts.append(abs(sum(map(np.sum, found))))
        for i, change in enumerate(found):
            largest[i] = np.maximum(largest[i], np.abs(change))
            off = np.minimum(np.abs(change - ups[i]), np.abs(change - downs[i]))
            has_more_sides[i] |= off > least[i] + _SMOOTH * np.abs(change)

    inputs = iter([given[name] for name in differentiated(given)])
    each, widened = [], []
    for i, y in enumerate(expected):
        is_tied = has_more_sides[i]
        widest = np.max(largest[i], where=is_tied, initial=0)
        if (x := next((x for x in inputs if x.shape == y.shape), None)) is not None:
            # Of many equal elements, some were never nudged to the top.
            is_tied = np.isin(np.abs(x), np.abs(x)[is_tied])
        jumped = largest[i] > least[i]
        sides = [np.zeros(y.shape), ups[i].real, downs[i].real]
        low, high = np.min(sides, axis=0), np.max(sides, axis=0)
        is_two_sided = jumped & ~is_tied & (y.dtype.kind != "c")
        reach = (high - low) * (0.5 + _SLACK)
        each.append(Kink(jumped | is_tied, is_two_sided, y + (low + high) / 2, reach))
        more = np.where(is_tied, _JUMPS * np.maximum(widest, largest[i]), jumped * 2 * largest[i])
        widened.append(bounds[i] + more)
    keeps_total = max(drifts) <= _SMOOTH * sum(map(np.sum, largest))
    return Kinks(each, widened, expected, bounds, keeps_total)


def _nudged(x: np.ndarray, direction: Any) -> np.ndarray:
    """`x`, moved a little. Equal elements stay equal if `direction` is one number."""
    size = np.where(x == 0, _NUDGE_OF_ZERO, _NUDGE * np.abs(x))
    return np.asarray(x + direction * np.where(np.isfinite(size), size, 0))


def _is_continuous(
    forward: Callable[..., trees.Tree], given: Mapping[str, Any], name: str, direction: Any
) -> bool:
    """Whether the result has no step at this argument, as it has at a mask or under ``round``."""
    arguments = {key: x for key, x in given.items() if key != COTANGENT}
    results = trees.flat(forward(**arguments))
    for by in (direction, -direction):
        nudged = trees.flat(forward(**arguments | {name: _nudged(given[name], by)}))
        for y, exact in zip(nudged, results, strict=True):
            if is_inexact(exact):
                scale = np.max(np.abs(exact), where=np.isfinite(exact), initial=0) or 1
                if np.any(np.isfinite(exact) & (np.abs(y - exact) > _STEP * scale)):
                    return False
    return True
