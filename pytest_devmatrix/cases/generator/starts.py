"""The plain cases of an op, from which the derived cases grow."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from functools import lru_cache

from ..limits import FEW_MULTIPLES, Limits, sizes_from, with_axis
from ..refit import fitted
from ..spec import CaseSpec, OpDefinition, each_axis

PAST_A_TILE = 131
"""A prime, so that no tile divides it."""


@lru_cache(maxsize=256)
def starts(op: OpDefinition) -> list[CaseSpec]:
    """Return a plain case for each ``ndim`` and layout, since a test may take only one of them.

    A size that none of those has, such as the batch of a matrix product, gets one more.
    """
    found: dict[object, CaseSpec] = {}
    usable = (spec for spec in op.cases() if spec.view is None and "empty_input" not in spec.needs)
    for spec in sorted(usable, key=lambda spec: len(spec.needs)):
        is_new = any(all(name not in s.sizes for s in found.values()) for name in spec.sizes)
        if (is_new or not spec.needs) and (plain := _like_the_plainest(spec)):
            key = (spec.ndim, spec.layout, *spec.sizes)
            found.setdefault(key, dataclasses.replace(plain, dtypes=None, phases=None))
    return list(found.values())


def _like_the_plainest(spec: CaseSpec) -> CaseSpec | None:
    """Return the case without any special values or sizes that it has for a purpose of its own."""
    usual = spec.definition.plainest.sizes
    sizes = {
        name: usual.get(name, size) if isinstance(size, int) else tuple(min(n, 32) for n in size)
        for name, size in spec.sizes.items()
    }
    return spec.replace(values=None, **sizes) or spec.replace(values=None)


def start_of_each_size(op: OpDefinition) -> dict[str, CaseSpec]:
    """Map each of the op's sizes to the plainest case that has it."""
    found: dict[str, CaseSpec] = {}
    for start in starts(op):
        for name in start.sizes:
            found.setdefault(name, start)
    return found


def each_axis_to_grow(op: OpDefinition) -> Iterator[tuple[CaseSpec, str, int]]:
    """Yield each axis of each size but a window, after the case in which it is to grow."""
    seen: set[str] = set()
    for start in starts(op):
        for name, size in start.sizes.items():
            if name not in start.space.windows and not (start.needs and name in seen):
                yield from ((start, name, axis) for axis in range(len(each_axis(size))))
        seen.update(start.sizes)


def last_axis(spec: CaseSpec, name: str) -> int:
    return len(each_axis(spec.sizes[name])) - 1


def grown(start: CaseSpec, name: str, axis: int, least: int) -> CaseSpec | None:
    """Return the case with `least` or a little more on one axis, and with no further need."""
    allowed = start.space.sizes[name]
    if allowed[-1] < least:
        return None
    alike = Limits(
        ndims=frozenset([start.ndim]), layouts=frozenset([start.layout]), only=start.needs
    )
    for n in sizes_from(least, allowed, FEW_MULTIPLES):
        if found := fitted(start, alike, {name: with_axis(start.sizes[name], axis, n)}):
            return found
    return None
