"""The limits that a test puts on its cases, and the sizes that lie within them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import lcm
from typing import TypeAlias

from .spec import CaseSpec, Size, each_axis

_Sizes: TypeAlias = tuple[tuple[str, Sequence[int]], ...]

MULTIPLES = (2, 3, 4, 8, 16, 64, 128)
"""What a size may have to be a multiple of: groups, a spectrum's halves, or a tile."""
FEW_MULTIPLES = (2, 3, 4, 16, 256)
"""Fewer, for the generator, which may make many tries at each."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """What a marker says of its cases. ``None`` allows anything."""

    ndims: frozenset[object] | None = None
    layouts: frozenset[object] | None = None
    only: frozenset[str] | None = None
    """The needs that a case may have."""
    without: frozenset[str] = frozenset()
    """The needs that it may not have."""
    sizes: _Sizes = ()
    """Each limited size, with its values in rising order."""

    def allow_kind(self, spec: CaseSpec) -> bool:
        """Whether the case is within all the limits but those on sizes."""
        return (
            (self.ndims is None or spec.ndim in self.ndims)
            and (self.layouts is None or spec.layout in self.layouts)
            and (self.only is None or spec.needs <= self.only)
            and self.without.isdisjoint(spec.needs)
        )

    def allow(self, spec: CaseSpec) -> bool:
        return self.allow_kind(spec) and all(
            n in allowed
            for name, allowed in self.on(spec)
            for n in each_axis(spec.sizes.get(name, ()))
        )

    def on(self, spec: CaseSpec) -> _Sizes:
        """Return `sizes` under the case's names. A size with two names must meet both limits."""
        aliases = spec.size_aliases
        return _merged(self.sizes, tuple(aliases.items())) if aliases else self.sizes

    def values_of(self, spec: CaseSpec, name: str) -> Sequence[int]:
        """Return the values that one size may take, in rising order."""
        return dict(self.on(spec)).get(name) or spec.space.sizes[name]


@lru_cache(maxsize=256)
def _merged(sizes: _Sizes, aliases: tuple[tuple[str, str], ...]) -> _Sizes:
    merged: dict[str, Sequence[int]] = {}
    for given, allowed in sizes:
        name = dict(aliases).get(given, given)
        merged[name] = _common(merged.get(name, allowed), allowed)
    return tuple(merged.items())


def _common(one: Sequence[int], other: Sequence[int]) -> Sequence[int]:
    if not (isinstance(one, range) and isinstance(other, range)):
        listed, rest = (other, one) if isinstance(one, range) else (one, other)
        return tuple(n for n in listed if n in rest)
    step, stop = lcm(one.step, other.step), min(one.stop, other.stop)
    period = one[bisect_left(one, other.start) :][: other.step]
    return range(next((n for n in period if n in other), stop), stop, step)


def rounded_up(n: int, allowed: Sequence[int]) -> int:
    """Return the least allowed value from `n` on, or else the greatest."""
    return allowed[min(bisect_left(allowed, n), len(allowed) - 1)]


def sizes_from(n: int, allowed: Sequence[int], multiples: Sequence[int] = MULTIPLES) -> list[int]:
    """Return `n`, and the next sizes that an op is likely to take if it refuses `n`."""
    wishes = (n, n + 1, *(n + -n % multiple for multiple in multiples))
    return sorted({rounded_up(wish, allowed) for wish in wishes})


def on_each_axis(change: Callable[[int], int], size: Size) -> Size:
    return change(size) if isinstance(size, int) else tuple(map(change, size))


def with_axis(size: Size, axis: int | None, n: int) -> Size:
    """Return `size` with `n` on one axis, or on all of them if `axis` is ``None``."""
    if isinstance(size, int):
        return n
    return tuple(n if axis in (None, index) else old for index, old in enumerate(size))
