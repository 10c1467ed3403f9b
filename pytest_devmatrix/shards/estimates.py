"""What each test is expected to cost.

Costs are in ticks, which are whole microseconds. Sums of floats differ between Python versions,
and shards on different machines must reach the same split.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from ..core.node_ids import function_of
from .timings import Timings

TICKS_PER_SECOND = 1_000_000
GUESS = TICKS_PER_SECOND
"""The cost of every test if no test has a timing."""


def ticks(seconds: float) -> int:
    return round(seconds * TICKS_PER_SECOND)


def parent_of(scope: str) -> str:
    """Return the class, module or folder around a function or scope. The outermost is ``""``."""
    return scope.rpartition("::" if "::" in scope else "/")[0]


def estimate(ids: Sequence[str], timings: Timings) -> list[int]:
    """Return each test's cost: its own timing, or else a guess from the tests nearest to it."""
    known = timings.tests
    if not known:
        return [GUESS] * len(ids)
    times = list(map(known.get, ids))
    untimed = [id for id, seconds in zip(ids, times, strict=True) if seconds is None]
    guesses = iter(_from_siblings(untimed, known) if untimed else ())
    return [next(guesses) if seconds is None else ticks(seconds) for seconds in times]


def _from_siblings(untimed: Sequence[str], known: Mapping[str, float]) -> list[int]:
    """Guess each cost as the mean of the test's twins, which are the same cell on other devices.

    A test without twins gets the mean of the nearest function, class, module or folder that has
    timings.
    """
    functions = list(map(function_of, untimed))
    wanted = set(functions)
    by_function: dict[str, list[int]] = defaultdict(list)
    twins: dict[tuple[str, str], list[int]] = defaultdict(list)
    for id, seconds in known.items():
        function, cost = function_of(id), ticks(seconds)
        by_function[function].append(cost)
        if function in wanted and (axes := _after_device(id, function)):
            twins[function, axes].append(cost)

    totals: dict[str, int] = defaultdict(int)
    counts: dict[str, int] = defaultdict(int)
    parent = cache(parent_of)
    for function, costs in by_function.items():
        scope, total = function, sum(costs)
        while True:
            totals[scope] += total
            counts[scope] += len(costs)
            if not scope:
                break
            scope = parent(scope)

    def guess(id: str, scope: str) -> int:
        if same_axes := twins.get((scope, _after_device(id, scope))):
            return sum(same_axes) // len(same_axes)
        while scope not in counts:
            scope = parent(scope)
        return totals[scope] // counts[scope]

    return list(map(guess, untimed, functions))


def _after_device(id: str, function: str) -> str:
    """Return the part of an id that twins share, which follows ``[backend-platform-``."""
    words = id[len(function) :].split("-", 2)
    return words[2] if len(words) == 3 else ""
