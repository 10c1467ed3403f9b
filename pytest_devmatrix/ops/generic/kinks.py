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
_NUDGE, _NUDGE_OF_ZERO = 2.0**-38, 2.0**-50
_RANDOM_NUDGES = 16
# A nudge changes a smooth gradient by less than these: relative, absolute, and as an error bound of
# float64 arithmetic would.
_SMOOTH, _LEAST_JUMP, _SMOOTH_IN_BOUNDS = 2.0**-20, 2.0**-30, 2.0**16
# A result that a nudge changes by this share of its largest element has a step, not a kink.
_STEP = 2.0**-8
# The nudges show only some ways to break many ties, so the bound is this many of the largest jump.
_JUMPS = 4
# The side of a kink that the reference did not take has rounding errors too.
_SLACK = 2.0**-4


@dataclass(frozen=True, eq=False)
class Kink:
    """The elements of one gradient that have several valid values."""

    widening: np.ndarray
    """What the bound needs to admit them all; zero for any other element."""
    is_two_sided: np.ndarray
    """Those with one value on each side of the kink. Any between the two is valid."""
    middle: np.ndarray
    reach: np.ndarray
    """How far from `middle` those may be."""

    @property
    def is_at(self) -> np.ndarray:
        return self.widening > 0


@dataclass(frozen=True, eq=False)
class Kinks:
    """The kinks of all of a call's gradients."""

    each: Sequence[Kink]
    expected: Sequence[np.ndarray]
    smooth_bounds: Sequence[np.ndarray]
    keeps_total: bool
    """All valid gradients have one sum: tied elements share a cotangent, and do not each get it."""

    @property
    def bounds(self) -> list[np.ndarray]:
        return [b + kink.widening for b, kink in zip(self.smooth_bounds, self.each, strict=True)]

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
            about = "the sum of the gradients of tied elements"
            yield Comparison(about, total[0], total[1], total[2].real)


def find(
    problem: Problem, forward: Callable[..., trees.Tree], bounds: Sequence[np.ndarray]
) -> Kinks | None:
    """``None`` if the gradient is smooth at these arguments."""
    given, expected = problem.arguments, trees.flat(problem.expected)
    rng, names = np.random.default_rng(0), differentiated(given)
    in_bounds = _SMOOTH_IN_BOUNDS if problem.format == "float64" else 1
    least = [
        in_bounds * bound + _SMOOTH * np.abs(y) + _LEAST_JUMP
        for y, bound in zip(expected, bounds, strict=True)
    ]

    def random() -> dict[str, Any]:
        drawn = {name: rng.uniform(-0.5, 0.5, given[name].shape) for name in names}
        return {name: x + np.copysign(0.5, x) for name, x in drawn.items()}

    def changes(directions: Mapping[str, Any]) -> list[np.ndarray]:
        return _changes(problem.function, given, expected, directions)

    def jumps(directions: Mapping[str, Any]) -> bool:
        return any(np.any(np.abs(d) > x) for d, x in zip(changes(directions), least, strict=True))

    first = random()
    if not jumps(first) and not jumps({name: -by for name, by in first.items()}):
        return None
    names = [name for name in names if _is_continuous(forward, given, name, first[name])]
    if not names:
        return None
    sides = [changes(dict.fromkeys(names, sign)) for sign in (1, -1)]
    found = list(map(_Jumps, *sides, least))
    drifts = [abs(sum(map(np.sum, side))) for side in sides]
    for _ in range(_RANDOM_NUDGES):
        changed = changes(random())
        drifts.append(abs(sum(map(np.sum, changed))))
        for each, change in zip(found, changed, strict=True):
            each.add(change)
    # An array that is no parameter may go without a gradient.
    inputs = (given[name] for name in differentiated(given))
    kinks = [
        each.kink(y, next((x for x in inputs if x.shape == y.shape), None))
        for each, y in zip(found, expected, strict=True)
    ]
    keeps_total = max(drifts) <= _SMOOTH * sum(each.largest.sum() for each in found)
    return Kinks(kinks, expected, bounds, keeps_total)


class _Jumps:
    """How nudges change one gradient. `up` and `down` move all elements the same way."""

    def __init__(self, up: np.ndarray, down: np.ndarray, least: np.ndarray) -> None:
        self._up, self._down, self._least = up, down, least
        self.largest = np.maximum(np.abs(up), np.abs(down))
        self._has_more_sides = np.zeros(up.shape, bool)

    def add(self, change: np.ndarray) -> None:
        self.largest = np.maximum(self.largest, np.abs(change))
        off = np.minimum(np.abs(change - self._up), np.abs(change - self._down))
        self._has_more_sides |= off > self._least + _SMOOTH * np.abs(change)

    def kink(self, gradient: np.ndarray, argument: np.ndarray | None) -> Kink:
        is_tied, jumped = self._has_more_sides, self.largest > self._least
        widest = np.maximum(np.max(self.largest, where=is_tied, initial=0), self.largest)
        if argument is not None:
            # Of many equal elements, some were never nudged to the top.
            is_tied = np.isin(np.abs(argument), np.abs(argument)[is_tied])
        sides = [np.zeros(gradient.shape), self._up.real, self._down.real]
        low, high = np.min(sides, axis=0), np.max(sides, axis=0)
        return Kink(
            widening=np.where(is_tied, _JUMPS * widest, 2 * jumped * self.largest),
            is_two_sided=jumped & ~is_tied & (gradient.dtype.kind != "c"),
            middle=gradient + (low + high) / 2,
            reach=(high - low) * (0.5 + _SLACK),
        )


def _changes(
    function: Callable[..., trees.Tree],
    given: Mapping[str, Any],
    results: Sequence[np.ndarray],
    directions: Mapping[str, Any],
) -> list[np.ndarray]:
    """The finite changes to `results` when arguments are nudged, each in its direction."""
    nudged = {name: _nudged(given[name], by) for name, by in directions.items()}
    try:
        found = trees.flat(function(**{**given, **nudged}))
    except Exception:
        # A reference may insist on exact values, as of a mask. Then its own gradient stands.
        found = tuple(results)
    changes = (y - exact for y, exact in zip(found, results, strict=True) if is_inexact(exact))
    return [np.where(np.isfinite(change), change, 0) for change in changes]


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
    scales = [np.max(abs(y), where=np.isfinite(y), initial=0) for y in results if is_inexact(y)]
    return all(
        np.all(np.abs(change) <= _STEP * (scale or 1))
        for by in (direction, -direction)
        for change, scale in zip(
            _changes(forward, arguments, results, {name: by}), scales, strict=True
        )
    )
