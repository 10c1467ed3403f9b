"""Drawing cases of any op at random, from what its `Space` declares.

A case gets its options, values and view first. Then all its sizes are made as small as they can
be, and they grow one at a time, in random order, for as long as the work stays under a cap.
"""

from __future__ import annotations

import dataclasses
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any

from .limits import Limits, on_each_axis, rounded_up, sizes_from, with_axis
from .spec import CaseSpec, OpDefinition, Size, each_axis

MOST_WORK = 500_000
"""The cap on a drawn case's `work`: about a tenth of a second on NumPy."""

_LARGEST = 70_000
_PRIMES = (11, 13, 19, 23, 29, 37, 43, 53, 61, 67, 97, 101, 131, 193, 251, 263, 521, 1031, 4099)
# Channels, heads, image sides, hidden widths and vocabularies of common networks.
_COMMON_WIDTHS = (32, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1280, 1536, 2048, 3072, 4096)
_OTHER_WIDTHS = (
    *(12, 14, 24, 28, 40, 48, 56, 80, 112, 160, 224, 320, 576, 640, 1000, 1152, 2560, 5120),
    *(8192, 11008, 14336, 50257),
)
# After so many draws in a row that give nothing new, the space is taken to be used up.
_PATIENCE = 300


def drawn_cases(
    op: OpDefinition, dtype: str, phase: str, count: int, seed: int, limits: Limits
) -> list[CaseSpec]:
    """Draw `count` cases, or fewer if there are no more. A larger count only adds to them."""
    return list(islice(each_drawn(op, dtype, phase, seed, limits), count))


def each_drawn(
    op: OpDefinition, dtype: str, phase: str, seed: int, limits: Limits
) -> Iterator[CaseSpec]:
    if dtype not in op.dtypes or phase not in op.phases:
        return
    misses = 0
    for spec in series_of(op, seed, limits):
        misses = 0 if spec.runs(dtype, phase) else misses + 1
        if misses == 0:
            yield spec
        elif misses == _PATIENCE:
            return


class _Series:
    """Distinct cases, each drawn when first asked for. All dtypes and phases share them."""

    def __init__(self, op: OpDefinition, seed: int, limits: Limits) -> None:
        self._limits, self._rng = limits, random.Random(f"{op.name} {seed}")
        self._starts = _starts(op, limits)
        self._cases: list[CaseSpec] = []
        self._ids: set[str] = set()
        self._met: defaultdict[tuple[str, int], set[str]] = defaultdict(set)
        """For a size at a common width, the options, views and values that it has come with."""
        self._misses = 0 if self._starts else _PATIENCE

    def __iter__(self) -> Iterator[CaseSpec]:
        index = 0
        while index < len(self._cases) or self._add_one():
            yield self._cases[index]
            index += 1

    def _add_one(self) -> bool:
        while self._misses < _PATIENCE:
            spec = self._thinned(self._varied(self._rng.choice(self._starts)))
            spec = spec and self._grown(spec)
            if spec is not None and spec.id not in self._ids:
                self._ids.add(spec.id)
                self._cases.append(spec)
                for name, size in spec.sizes.items():
                    for n in set(each_axis(size)).intersection(_COMMON_WIDTHS):
                        self._met[name, n] |= _traits(spec)
                self._misses = 0
                return True
            self._misses += 1
        return False

    def _varied(self, spec: CaseSpec) -> CaseSpec:
        """Return the case with other options, values and view: sometimes few, sometimes many."""
        rng, limits = self._rng, self._limits

        def vary(name: str, choices: Sequence[Any], chance: float) -> CaseSpec:
            if rng.random() >= chance:
                return spec
            changed = spec.replace(**{name: rng.choice(choices)})
            return changed if changed is not None and limits.allow_kind(changed) else spec

        chance = rng.choice((0.15, 0.4, 0.7, 1.0))
        for name in spec.space.options:
            spec = vary(name, spec.space.options[name], chance)
        plain, spec = spec, vary("values", spec.space.values, 0.85)
        # Values such as zeros alone hide most other mistakes, so they come seldom.
        if spec.is_extreme and rng.random() < 0.75:
            spec = plain
        return vary("view", spec.space.views, 0.8)

    def _thinned(self, spec: CaseSpec) -> CaseSpec | None:
        """Return the case with the least sizes above 0 that are allowed."""
        limits = self._limits
        allowed = {name: limits.values_of(spec, name) for name in spec.sizes}
        for least in (1, 2):
            thin = spec.replace(**{name: rounded_up(least, allowed[name]) for name in allowed})
            if thin is not None and limits.allow(thin):
                return thin
        # Twice, since one size may have to wait for another, as a length does for its window.
        for name in [*reversed(allowed)] * 2:
            now = each_axis(spec.sizes[name])
            largest = max(now) if all(n in allowed[name] for n in now) else math.inf
            first = rounded_up(1, allowed[name])
            for n in sizes_from(first, allowed[name]):
                thin = spec.replace(**{name: n}) if n < largest else None
                if thin is not None and limits.allow_kind(thin):
                    spec = thin
                    break
        if not limits.allow(spec):
            # Some sizes fit only together, as a listed window does with a length.
            for name in allowed:
                spec = self._resized(spec, name, None, rounded_up(1, allowed[name])) or spec
        return spec if limits.allow(spec) else None

    def _grown(self, spec: CaseSpec) -> CaseSpec:
        rng = self._rng
        axes: list[tuple[str, int | None]] = []
        for name, size in spec.sizes.items():
            is_even = isinstance(size, int) or rng.random() < 0.25
            axes += [(name, None)] if is_even else [(name, i) for i in range(len(each_axis(size)))]
        rng.shuffle(axes)
        # Most cases are far under the cap, so that many fit in the time. The first size may use it.
        cap = max(MOST_WORK, 16 * spec.work)
        # Now and then the first size may go further, for ops whose thinnest cases are dear.
        reach = cap * min(max(0.1 / (1 - rng.random()), 1), 32)
        share = cap / 2 ** rng.uniform(0, 6)
        for turn, (name, axis) in enumerate(axes):
            allowed, ceiling = self._limits.values_of(spec, name), _LARGEST
            is_listed = not isinstance(allowed, range)
            if is_listed or len(allowed) < 2**30:
                ceiling = max(ceiling, allowed[-1])
            budget = min(cap, max(share, 2 * spec.work)) if turn else reach
            if is_listed and not turn:
                # Each value of a list must get its turn, whatever it costs.
                budget = math.inf
            for _ in range(6):
                if is_listed:
                    n = rng.choice([n for n in allowed if n <= ceiling] or allowed[:1])
                else:
                    n = rounded_up(self._wish(spec, name, ceiling, is_first=not turn), allowed)
                grown = self._resized(spec, name, axis, n)
                if grown is not None and grown.work <= budget:
                    spec = grown
                    cap = max(cap, 4 * spec.work) if is_listed and not turn else cap
                    break
                if grown is not None:
                    ceiling = max(n * 3 // 4, 1)
        return spec

    def _wish(self, spec: CaseSpec, name: str, ceiling: int, *, is_first: bool) -> int:
        """Draw a size of a kind that breaks kernels, up to `ceiling`."""
        rng, bits = self._rng, math.log2(max(ceiling, 2))
        # Each kind's weight for the size that grows first, and for a later one.
        kinds: Sequence[tuple[int, int, Callable[[], int]]] = (
            (2, 14, lambda: 1),
            (2, 20, lambda: rng.choice((2, 2, 3, 3, 3, 4, 5, 6, 7))),
            (1, 1, lambda: 0),
            (16, 18, lambda: 2 ** rng.randint(3, max(int(bits), 3)) + rng.choice((-1, 0, 1))),
            (3, 4, lambda: rng.choice(_PRIMES)),
            (36, 26, lambda: self._least_tried_width(spec, name, ceiling)),
            (6, 6, lambda: rng.choice(_OTHER_WIDTHS)),
            # Every tail that a tile may leave.
            (12, 16, lambda: rng.randint(1, min(ceiling, 160))),
            (8, 8, lambda: round(2 ** rng.uniform(1, bits))),
            (0, 4, lambda: max(each_axis(rng.choice(list(spec.sizes.values()))))),
            # Past a 16-bit index, or else as far as the cap on work allows.
            (12, 4, lambda: rng.randint(ceiling * 15 // 16, ceiling)),
        )
        weights = [first if is_first else later for first, later, _ in kinds]
        while (n := rng.choices(kinds, weights)[0][2]()) > ceiling:
            pass
        return n

    def _least_tried_width(self, spec: CaseSpec, name: str, ceiling: int) -> int:
        """Return the width that has met the fewest of the case's options, view and regime."""
        widths, traits = [n for n in _COMMON_WIDTHS if n <= ceiling], _traits(spec)
        self._rng.shuffle(widths)
        return max(widths, key=lambda n: len(traits - self._met[name, n]), default=ceiling + 1)

    def _resized(self, spec: CaseSpec, name: str, axis: int | None, n: int) -> CaseSpec | None:
        for changes in self._ways_to(spec, name, axis, n):
            changed = spec.replace(**changes)
            if changed is not None and self._limits.allow(changed):
                return changed
        return None

    def _ways_to(
        self, spec: CaseSpec, name: str, axis: int | None, n: int
    ) -> Iterator[Mapping[str, Size]]:
        """Yield changes that give a size: alone, with another that keeps up, or rounded up."""
        sizes, limits = spec.sizes, self._limits
        wanted = {name: with_axis(sizes[name], axis, n)}
        yield wanted
        if n <= max(each_axis(sizes[name])) and limits.allow(spec):
            return

        def beside(others: Sequence[str]) -> Iterator[Mapping[str, Size]]:
            spare = self._rng.choice((0, 1, 2, 5, 9))
            for other in others:
                for wish in dict.fromkeys((n + spare, n, 2 * n, 3 * n + spare)):
                    fitting = rounded_up(wish, limits.values_of(spec, other))
                    yield {**wanted, other: with_axis(sizes[other], axis, fitting)}

        others = [other for other in sizes if other != name]
        on_same_axes = [
            other
            for other in others
            if isinstance(sizes[other], tuple)
            and isinstance(sizes[name], tuple)
            and len(each_axis(sizes[other])) == len(each_axis(sizes[name]))
        ]
        yield from beside(on_same_axes)
        for larger in islice(sizes_from(n, limits.values_of(spec, name)), 1, None):
            yield {name: with_axis(sizes[name], axis, larger)}
        yield from beside([other for other in others if other not in on_same_axes])


series_of = cache(_Series)


def _starts(op: OpDefinition, limits: Limits) -> list[CaseSpec]:
    """Return the plainest case, or that of each `ndim` and layout if the test names them."""
    if not op.plainest.space.sizes:
        return []
    is_narrowed = limits.ndims is not None or limits.layouts is not None
    cases = op.cases("full") if is_narrowed or not limits.allow_kind(op.plainest) else ()
    plainest: dict[object, CaseSpec] = {}
    for spec in sorted(cases or [op.plainest], key=lambda spec: len(spec.needs)):
        if limits.allow_kind(spec):
            plainest.setdefault((spec.ndim, spec.layout), spec)
    starts = []
    for spec in plainest.values():
        start = dataclasses.replace(
            spec, dtypes=None, phases=None, repeat=False, is_listed=False, is_drawn=True
        )
        start = start.replace(values=None, view=None) or start
        # Large sizes with many divisors leave room for every option.
        large = {name: on_each_axis(lambda n: 12 * n, size) for name, size in start.sizes.items()}
        roomy = start.replace(**large)
        starts.append(roomy if roomy is not None and limits.allow_kind(roomy) else start)
    return starts


def _traits(spec: CaseSpec) -> set[str]:
    return {f"{name}={value}" for name, value in spec.settings.items()}
