"""Moving a case to other sizes, and mending what must go with them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import Any

from ..core.cell import Size
from .limits import Limits, rounded_up, with_axis
from .spec import CaseSpec, each_axis

_NEIGHBOURS = 8
_MOST_TRIES = 3000


def nearest(allowed: Sequence[int], size: int) -> int:
    """Of two that are equally near, the larger."""
    return _neighbours(allowed, size)[0]


def _neighbours(allowed: Sequence[int], size: int) -> list[int]:
    at = bisect_left(allowed, size)
    around = allowed[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
    return sorted(around, key=lambda n: (abs(n - size), -n))


def _nearest_size(allowed: Sequence[int], size: Size, *, is_view: bool) -> Size:
    def moved(n: int) -> int:
        # An axis of one element has no stride that a kernel could get wrong.
        return max(nearest(allowed, n), rounded_up(2, allowed) if is_view and n > 1 else 0)

    return moved(size) if isinstance(size, int) else tuple(map(moved, size))


def fitted(spec: CaseSpec, limits: Limits, firm: Mapping[str, Size]) -> CaseSpec | None:
    """The case most like `spec` that is within `limits`, and has the sizes in `firm`.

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
    repairs = islice(_repairs(spec, wanted, limits, firm), _MOST_TRIES)
    tried = (spec.replace(**wanted | repair) for repair in repairs)
    allowed = (found for found in tried if found is not None and limits.allow(found))
    # An option that gives way should keep what the case is there to test, if it can. But a need
    # that follows from a size is lost with that size.
    kept, first = spec.needs - {"empty_input", "long"}, next(allowed, None)
    if first is None or first.needs >= kept:
        return first
    return next((found for found in islice(allowed, 4 * _NEIGHBOURS) if found.needs >= kept), first)


def _repairs(
    spec: CaseSpec, wanted: Mapping[str, Size], limits: Limits, firm: Mapping[str, Size]
) -> Iterator[dict[str, Any]]:
    yield {}
    space, sizes = spec.space, dict(spec.sizes) | dict(wanted)
    given = sorted({n for size in wanted.values() for n in each_axis(size)})
    others: dict[str, list[Size]] = {
        name: _alternatives(size, limits.values_of(spec, name), given)
        for name, size in sorted(sizes.items(), key=lambda item: item[0] in wanted)
        if name not in firm
    }
    singles = list(_in_turns(others))
    yield from singles
    options = {
        name: [value for value in values if value != spec.options[name]]
        for name, values in space.options.items()
    }
    choices = [{name: value} for name, values in options.items() for value in values]
    yield from choices
    yield {"values": None}
    yield {"view": None}
    yield from (single | choice for single in singles for choice in choices)
    simplest = {name: values[0] for name, values in space.options.items()}
    shape: dict[str, Any] = {
        name: spec.options[name] for name in ("rank", "ndim", "layout") if name in simplest
    }
    plain = simplest | shape | {"values": None}
    yield plain
    yield from (plain | single for single in singles)
    yield from (a | b for a, b in combinations(singles, 2) if a.keys() != b.keys())


def _alternatives(size: Size, allowed: Sequence[int], given: Sequence[int]) -> list[Size]:
    """Sizes near `size`, then those that equal or hold the `given` ones, then the least."""
    near = [_neighbours(allowed, n) for n in each_axis(size)]
    found = [tuple(each[min(i, len(each) - 1)] for each in near) for i in range(1, 5)]
    for n in given:
        for larger in (n, 2 * n + 1, 3 * n, 4 * n + 1):
            found.append(tuple(nearest(allowed, max(own, larger)) for own in each_axis(size)))
    found += [tuple(nearest(allowed, min(own, n)) for own in each_axis(size)) for n in (*given, 1)]
    usable = (axes for axes in dict.fromkeys(found) if 0 not in axes)
    return [axes[0] if isinstance(size, int) else axes for axes in usable]


def _in_turns(choices: Mapping[str, Sequence[Size]]) -> Iterator[dict[str, Any]]:
    for turn in range(max(map(len, choices.values()), default=0)):
        yield from ({name: each[turn]} for name, each in choices.items() if turn < len(each))


def thinned(spec: CaseSpec, budget: int, below: int, least: int) -> CaseSpec:
    """The case with its sizes that are `below` halved, largest first, until it is cheap enough.

    A window stays, since it chooses the algorithm.
    """
    while spec.cost > budget:
        found = (spec.replace(**{name: size}) for _, name, size in _halved(spec, below, least))
        if (
            cheaper := next((each for each in found if each and each.cost < spec.cost), None)
        ) is None:
            break
        spec = cheaper
    return spec


def _halved(spec: CaseSpec, below: int, least: int) -> list[tuple[int, str, Size]]:
    found = [
        (n, name, with_axis(size, axis, smaller))
        for name, size in spec.sizes.items()
        for axis, n in enumerate(each_axis(size))
        if least < n < below and name != "window"
        for smaller in (max((n + 1) // 2, least), n - 1)
    ]
    return sorted(found, key=lambda entry: -entry[0])
