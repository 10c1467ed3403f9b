"""From a failing case to the smallest one that fails, and what makes that one fail."""

from __future__ import annotations

import time
import traceback
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations, islice
from typing import Any

from ..core.cell import USUAL_VALUES
from .limits import Limits, on_each_axis, rounded_up, with_axis
from .search import MOST_WORK
from .spec import CaseSpec, Size, each_axis

MOST_CALLS = 400
MOST_SECONDS = 10.0
# How far down to look for the next value of a size that makes a case at all.
_WIDEST_GAP = 130
_JUDGING_PACKAGES = ("pytest_devmatrix.cases.", "pytest_devmatrix.judge.")
_LOWERINGS: Sequence[Callable[[int], int]] = (
    lambda n: 1,
    lambda n: max(n // 2, 1),
    lambda n: max(n - 1, 1),
)


class Attempt(Enum):
    """What became of one call."""

    PASSED = auto()
    FAILED_ALIKE = auto()
    TOLD_NOTHING = auto()
    """It may not be made, or it failed in another way."""


@dataclass(frozen=True, slots=True)
class Shrunk:
    smallest: CaseSpec
    passes_with: Mapping[str, Any]
    """Each size, option, view or regime whose next simpler value passes, with that value."""
    is_complete: bool
    """False if the calls or the seconds ran out."""
    passing: Sequence[CaseSpec]
    """The cases that have the values of `passes_with`."""

    def changes(self) -> Iterator[str]:
        """Yield `passes_with` in words. A call shows neither its view's kind nor its values'."""
        for name, value in self.passes_with.items():
            if name in ("view", "values"):
                plain = USUAL_VALUES if name == "values" else "no"
                failing = self.smallest.settings[name]
                yield f"{value or plain} {name} in place of {failing}"
            else:
                yield f"{name}={value!r}"


def shrink(
    spec: CaseSpec,
    attempt: Callable[[CaseSpec], Attempt],
    limits: Limits,
    *,
    seconds: float = MOST_SECONDS,
    clock: Callable[[], float] = time.monotonic,
) -> Shrunk:
    """Walk from the failing `spec` to the simplest case that `attempt` finds to fail alike.

    `attempt` is asked about no case twice, and about none outside `limits`.
    """
    deadline = clock() + seconds
    shrinker = _Shrinker(spec, attempt, limits, lambda: clock() > deadline)
    is_complete = False
    with suppress(_SpentError):
        shrinker.run()
        is_complete = True
    edges = dict(shrinker.edges())
    values = {name: {**edge.sizes, **edge.settings}[name] for name, edge in edges.items()}
    return Shrunk(shrinker.best, values, is_complete, list(edges.values()))


def way_of(error: BaseException) -> object:
    """Return where in our source a result failed its check, or ``None`` for any other error."""
    if not isinstance(error, AssertionError) or error.__traceback__ is None:
        return None
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    is_ours = str(frame.f_globals.get("__name__")).startswith(_JUDGING_PACKAGES)
    return (frame.f_code, line) if is_ours else None


class _SpentError(Exception):
    """No more calls may be made."""


class _Shrinker:
    def __init__(
        self,
        spec: CaseSpec,
        attempt: Callable[[CaseSpec], Attempt],
        limits: Limits,
        is_late: Callable[[], bool],
    ) -> None:
        self.best = spec
        self._attempt, self._limits, self._is_late = attempt, limits, is_late
        self._known: dict[str, Attempt] = {}
        # A simpler option may mean far more work: a stride of 1 reads every window.
        self._most_work = max(2 * spec.work, MOST_WORK)

    def run(self) -> None:
        # The cheap steps come first, since they make every later call cheaper.
        for name in self._largest_first():
            least = rounded_up(1, self._limits.values_of(self.best, name))
            self._take(self._changed({name: least}))
        before = None
        while before is not self.best:
            before = self.best
            for name in ("view", "values", *reversed(list(self.best.options))):
                any(map(self._take, self._simpler_settings(name)))
            for name in self._largest_first():
                for axis in range(len(each_axis(self.best.sizes[name]))):
                    self._lower(name, axis)
            if before is self.best:
                any(map(self._take, self._pairs()))

    def edges(self) -> Iterator[tuple[str, CaseSpec]]:
        """Yield each name whose next simpler value passed, and that case. `run` tried them all."""
        for name, size in self.best.sizes.items():
            for axis, n in enumerate(each_axis(size)):
                if (below := self._below(name, axis, n)) is not None and self._passed(below):
                    yield name, below
                    break
        for name in (*self.best.options, "view", "values"):
            passing = [spec for spec in self._simpler_settings(name) if self._passed(spec)]
            if passing:
                # Of numbers the next smaller says most, and of names the plainest.
                yield name, passing[-1 if type(passing[-1].settings[name]) is int else 0]

    def _passed(self, spec: CaseSpec) -> bool:
        return self._known.get(spec.id) is Attempt.PASSED

    def _take(self, spec: CaseSpec | None) -> bool:
        """Whether `spec` fails alike, and so is the best so far."""
        if spec is None or spec.id in self._known or spec.work > self._most_work:
            return False
        if len(self._known) >= MOST_CALLS or self._is_late():
            raise _SpentError
        self._known[spec.id] = self._attempt(spec)
        if self._known[spec.id] is not Attempt.FAILED_ALIKE:
            return False
        self.best = spec
        return True

    def _changed(self, changes: Mapping[str, Any]) -> CaseSpec | None:
        spec = self.best.replace(**changes)
        if spec is None or (spec.sizes, spec.settings) == (self.best.sizes, self.best.settings):
            return None
        return spec if self._limits.allow(spec) else None

    def _sized(self, name: str, axis: int, n: int) -> CaseSpec | None:
        return self._changed({name: with_axis(self.best.sizes[name], axis, n)})

    def _largest_first(self) -> list[str]:
        sizes = self.best.sizes
        names = [name for name in sizes if max(each_axis(sizes[name])) > 1]
        return sorted(names, key=lambda name: -max(each_axis(sizes[name])))

    def _simpler_settings(self, name: str) -> Iterator[CaseSpec]:
        """Yield the cases with a simpler option, view or regime, the simplest first."""
        best, space = self.best, self.best.space
        choices = {"view": space.views, "values": space.values, **space.options}[name]
        for value in choices:
            if value == best.settings[name]:
                return
            changed = best.replace(**{name: value})
            if changed is None:
                continue
            # The option may have moved the sizes, and one of those may be what made the call fail.
            if kept := dict(_sizes_like(best, changed)):
                changed = changed.replace(**kept) or changed
            # Where the new option brings a size that the test limits, it starts at its least.
            fitted = {
                key: allowed[0]
                for key, allowed in self._limits.sizes
                if key in changed.sizes and key not in best.sizes
            }
            changed = changed.replace(**fitted) or changed
            if self._limits.allow(changed):
                yield changed

    def _lower(self, name: str, axis: int) -> None:
        """Climb the small sizes to the first that fails, and then halve the gap below it."""

        def now() -> int:
            return each_axis(self.best.sizes[name])[axis]

        low = 0
        for n in self._rungs(name, now()):
            spec = self._sized(name, axis, n)
            if self._take(spec):
                break
            low = n if spec is not None else low
        while self._take(self._below(name, axis, now())):
            while now() - low > 1:
                middle = (low + now()) // 2
                if not self._take(self._below(name, axis, middle + 1, above=low)):
                    low = middle

    def _rungs(self, name: str, size: int) -> Iterator[int]:
        """Return sizes under `size` that are likely to fail as it does, in rising order."""
        wishes = {1, 2, 3, 4, 5, 6, 7}
        for power in (2**bits for bits in range(3, size.bit_length())):
            # A power of two, one more, and what leaves the same tail after a tile of that size.
            wishes |= {power, power + 1, power + size % power}
        allowed = self._limits.values_of(self.best, name)
        found = {rounded_up(wish, allowed) for wish in wishes}
        return iter(sorted(n for n in found if n < size))

    def _below(self, name: str, axis: int, size: int, above: int = 0) -> CaseSpec | None:
        """Return the nearest valid case in which this axis is smaller, but not 0."""
        allowed = self._limits.values_of(self.best, name)
        smaller = allowed[bisect_left(allowed, above + 1) : bisect_left(allowed, size)]
        cases = (self._sized(name, axis, n) for n in islice(reversed(smaller), _WIDEST_GAP))
        return next(filter(None, cases), None)

    def _pairs(self) -> Iterator[CaseSpec | None]:
        """Yield cases with two sizes lowered at once, since some fail or fit only together."""
        sizes = self.best.sizes
        for pair in combinations(self._largest_first(), 2):
            for lower in _LOWERINGS:
                yield self._changed({x: on_each_axis(lower, sizes[x]) for x in sizes if x in pair})


def _sizes_like(old: CaseSpec, new: CaseSpec) -> Iterator[tuple[str, Size]]:
    """Yield the old value of each changed size, or its largest axis if an axis came or went."""
    for name, size in new.sizes.items():
        before = old.sizes.get(name, size)
        if len(each_axis(size)) != len(each_axis(before)):
            yield name, with_axis(with_axis(size, None, 1), 0, max(each_axis(before)))
        elif size != before:
            yield name, before
