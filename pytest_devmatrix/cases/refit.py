"""Moving a case to other sizes, and mending what must go with them."""

from __future__ import annotations

import heapq
import math
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, islice, zip_longest
from typing import Any

from ..core.cell import Size
from .limits import Limits, on_each_axis, rounded_up, sizes_from, with_axis
from .spec import CaseSpec, each_axis

_MOST_TRIES, _MOST_REPAIRS, _FEW = 20_000, 3000, 32
# How much more it counts to move a size that a case is there to test.
_FIRMNESS = 20
# What an op is likely to ask for, if it refuses the sizes that are nearest to the wish.
_ROUND_SIZES = (*range(1, 17), 24, 32, 48, 64, 96, 128, 256, 512, 1024)


def nearest_case(
    spec: CaseSpec, sizes: Mapping[str, int], firm: Mapping[str, int], options: Mapping[str, Any]
) -> CaseSpec | None:
    """Return the case with these options, and the nearest sizes to these that go together.

    The sizes in `firm` are the last to give way.
    """
    nearest = _nearest_first(spec, {**sizes, **firm}, firm, Limits())
    tried = (spec.replace(**each, **options) for each in islice(nearest, _MOST_TRIES))
    return next(filter(None, tried), None)


def fitted(spec: CaseSpec, limits: Limits, firm: Mapping[str, Size]) -> CaseSpec | None:
    """Return the case most like `spec` that is within `limits`, and has the sizes in `firm`.

    The nearest sizes may not go together, or with the options: a window must fit in its input,
    and groups must divide the channels. Then other sizes give way, and after them options.
    """
    sizes, limited = spec.sizes, dict(limits.on(spec))
    if not all(limited.values()):
        return None
    wanted = {
        name: _nearest_size(allowed, sizes[name], is_view=spec.view is not None)
        for name, allowed in limited.items()
        if name in sizes
    }
    firm = {spec.size_aliases.get(name, name): size for name, size in firm.items()}
    wanted |= firm
    repairs = islice(_repairs(spec, wanted, limits, firm), _MOST_REPAIRS)
    tried = (spec.replace(**wanted | repair) for repair in repairs)
    allowed = (found for found in tried if found is not None and limits.allow(found))
    # An option that gives way should keep what the case is there to test, if it can. But a need
    # that follows from a size is lost with that size.
    kept, first = spec.needs - {"empty_input", "long"}, next(allowed, None)
    if first is None or first.needs >= kept:
        return first
    return next((found for found in islice(allowed, _FEW) if found.needs >= kept), first)


def _nearest_size(allowed: Sequence[int], size: Size, *, is_view: bool) -> Size:
    def moved(n: int) -> int:
        # An axis of one element has no stride that a kernel could get wrong.
        return max(_neighbours(allowed, n)[0], rounded_up(2, allowed) if is_view and n > 1 else 0)

    return on_each_axis(moved, size)


def _repairs(
    spec: CaseSpec, wanted: Mapping[str, Size], limits: Limits, firm: Collection[str]
) -> Iterator[dict[str, Any]]:
    """Yield further changes that may let a case have the `wanted` sizes, the smallest first."""
    yield {}
    sizes = {**spec.sizes, **wanted}
    given = sorted({n for size in wanted.values() for n in each_axis(size)})
    free = sorted((name for name in sizes if name not in firm), key=lambda name: name in wanted)
    columns = (
        [{name: size} for size in _alternatives(sizes[name], limits.values_of(spec, name), given)]
        for name in free
    )
    singles = [single for turn in zip_longest(*columns) for single in turn if single]
    yield from singles
    choices = [
        {name: value}
        for name, values in spec.space.options.items()
        for value in values
        if value != spec.options[name]
    ]
    yield from (*choices, {"values": None}, {"view": None})
    yield from (single | choice for single in singles for choice in choices)
    simplest = {name: values[0] for name, values in spec.space.options.items()}
    plain = simplest | spec.shaping_options | {"values": None}
    yield from (plain | single for single in ({}, *singles))
    yield from (a | b for a, b in combinations(singles, 2) if a.keys() != b.keys())
    wishes = {name: n for name in free if isinstance(n := sizes[name], int) and n}
    several = _nearest_first(spec, wishes, wanted, limits)
    yield from (each for each in several if 0 not in each.values())


def _alternatives(size: Size, allowed: Sequence[int], given: Sequence[int]) -> list[Size]:
    """Return sizes near `size`, then those that equal or hold the `given` ones, then the least."""
    axes = each_axis(size)
    near = [_neighbours(allowed, n) for n in axes]
    found = [tuple(each[min(i, len(each) - 1)] for each in near) for i in range(1, 5)]
    bounds = [(max, larger) for n in given for larger in (n, 2 * n + 1, 3 * n, 4 * n + 1)]
    for bound, n in (*bounds, *((min, n) for n in (*given, 1))):
        found.append(tuple(_neighbours(allowed, bound(own, n))[0] for own in axes))
    usable = (each for each in dict.fromkeys(found) if 0 not in each)
    return [each[0] if isinstance(size, int) else each for each in usable]


def _nearest_first(
    spec: CaseSpec, wishes: Mapping[str, int], firm: Collection[str], limits: Limits
) -> Iterator[dict[str, int]]:
    """Yield combinations of allowed sizes, in the order of their distance from `wishes`."""
    columns = []
    for name, wish in wishes.items():
        allowed, weight = limits.values_of(spec, name), _FIRMNESS if name in firm else 1
        likely = (*_ROUND_SIZES, *wishes.values(), *sizes_from(wish, allowed))
        found = {*_around(allowed, wish), *(n for to in likely for n in _around(allowed, to, 1))}
        columns.append(sorted((weight * _distance(n, wish), n) for n in found))
    start = (0,) * len(columns)
    queue, seen = [(0.0, start)], {start}
    while queue:
        _, ranks = heapq.heappop(queue)
        yield {name: columns[i][ranks[i]][1] for i, name in enumerate(wishes)}
        for i, rank in enumerate(ranks):
            following = (*ranks[:i], rank + 1, *ranks[i + 1 :])
            if rank + 1 < len(columns[i]) and following not in seen:
                seen.add(following)
                far = sum(each[r][0] for each, r in zip(columns, following, strict=True))
                heapq.heappush(queue, (far, following))


def _distance(size: int, wish: int) -> float:
    # Too small is worse than too large: a size that should pass a tile still does.
    ratio = math.log((size + 0.01) / (wish + 0.01))
    return max(ratio, -4 * ratio)


def _around(allowed: Sequence[int], n: int, reach: int = 8) -> Sequence[int]:
    place = bisect_left(allowed, n)
    return allowed[max(place - reach, 0) : place + reach]


def _neighbours(allowed: Sequence[int], n: int) -> list[int]:
    """Return the allowed values around `n`: the nearest first, and of two as near the larger."""
    return sorted(_around(allowed, n), key=lambda other: (abs(other - n), -other))


def thinned(spec: CaseSpec, budget: int, below: int, least: int) -> CaseSpec:
    """Halve the sizes that are under `below`, largest first, until the cost is within `budget`."""
    while spec.cost > budget:
        found = (spec.replace(**{name: size}) for _, name, size in _halved(spec, below, least))
        cheaper = next((each for each in found if each and each.cost < spec.cost), None)
        if cheaper is None:
            break
        spec = cheaper
    return spec


def _halved(spec: CaseSpec, below: int, least: int) -> list[tuple[int, str, Size]]:
    found = [
        (n, name, with_axis(size, axis, smaller))
        for name, size in spec.sizes.items()
        for axis, n in enumerate(each_axis(size))
        if least < n < below and name not in spec.space.windows
        for smaller in (max((n + 1) // 2, least), n - 1)
    ]
    return sorted(found, key=lambda entry: -entry[0])
