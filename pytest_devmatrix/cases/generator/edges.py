"""Cases whose sizes lie at the edge of a tile, alone and together with options and views.

A kernel often has one path for whole tiles and another for tails, and each path must honour every
option. To keep the cases few, each takes as many sizes to an edge as its budget of work allows.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from ..limits import FEW_MULTIPLES, rounded_up, sizes_from, with_axis
from ..refit import thinned
from ..spec import TILE, CaseSpec, OpDefinition, each_axis
from .starts import last_axis, start_of_each_size

# Limits on a case's `work`: for taking in one more size, and for any case.
_SHARED_WORK, _MOST_WORK = 150_000, 500_000
# If a whole tile is too much work, a smaller one will do.
_TILES = (TILE, 64, 32, 16)
# Whole tiles, the shortest tail and the longest.
_TAILS = (0, 1, -1)
_MIXED_CASES = 12


def at_edges(op: OpDefinition) -> Iterator[CaseSpec]:
    """Yield each size at 1, and at each edge of a tile. The cases take the regimes in turn."""
    growing = _growing(op)
    for start in dict.fromkeys(start_of_each_size(op).values()):
        names = [name for name, own in growing.items() if own is start]
        for name in names:
            if thin := start.replace(**{name: rounded_up(1, start.space.sizes[name])}):
                yield thin
        regimes = deque(_regimes(start))
        # Sizes that share a case get unlike tails, so that an exchange of two of them shows.
        wishes = [
            (name, _TAILS[(turn + place) % len(_TAILS)])
            for turn in range(len(_TAILS))
            for place, name in enumerate(names)
        ]
        while wishes:
            spec, wishes = _packed(start, wishes)
            if spec.work <= _MOST_WORK:
                yield _with(spec, "values", regimes)


def mixed(op: OpDefinition) -> Iterator[CaseSpec]:
    """Yield cases with several options, a view and a regime at once, on sizes past a tile."""
    growing, space = _growing(op), op.plainest.space
    sizes = list(growing)
    turns: dict[str, deque[Any]] = {}
    views, regimes = deque(space.views[1:]), deque(_regimes(op.plainest))
    for index in range(_MIXED_CASES if sizes else 0):
        spec = growing[sizes[index % len(sizes)]]
        for place, name in enumerate(space.options):
            choices = spec.space.options[name]
            # Each option is set in most cases, but not the same ones, so many combinations occur.
            if (index * (2 * place + 1) + place) % 5 < 3:
                spec = _with(spec, name, turns.setdefault(name, deque(choices[1:])))
        spec = _with(_with(spec, "view", views), "values", regimes)
        order = [*sizes[index % len(sizes) :], *sizes[: index % len(sizes)]]
        wishes = [(n, _TAILS[(index + i) % len(_TAILS)]) for i, n in enumerate(order)]
        spec, _ = _packed(spec, wishes, tiles=(8 * TILE, 2 * TILE, *_TILES))
        if spec.work <= _MOST_WORK:
            yield spec


def _growing(op: OpDefinition) -> dict[str, CaseSpec]:
    return {n: start for n, start in start_of_each_size(op).items() if n not in start.space.windows}


def _regimes(start: CaseSpec) -> list[str | None]:
    """Return the regimes that bring no need, have an answer, and suit every dtype and phase."""
    op = start.definition
    cells = list(product(op.dtypes, op.phases))
    return [
        values
        for values in start.space.values
        if (spec := start.replace(values=values))
        and spec.needs == start.needs
        and not spec.is_extreme
        and all(spec.runs(*cell) for cell in cells)
    ]


def _with(spec: CaseSpec, name: str, turns: deque[Any]) -> CaseSpec:
    """Set the first value that fits the case and loses it no cell, and move that to the back."""
    op = spec.definition
    cells = [cell for cell in product(op.dtypes, op.phases) if spec.runs(*cell)]
    for value in list(turns):
        changed = spec.replace(**{name: value})
        if changed and all(changed.runs(*cell) for cell in cells):
            turns.remove(value)
            turns.append(value)
            return changed
    return spec


def _packed(
    start: CaseSpec, wishes: Sequence[tuple[str, int]], tiles: Sequence[int] = _TILES
) -> tuple[CaseSpec, list[tuple[str, int]]]:
    """Return a case that grants the first wish and any others that are cheap, and those left.

    A wish names a size, and how far it is to lie past the edge of a tile.
    """
    spec, left = thinned(start, 0, below=TILE, least=3), []
    done: set[str] = set()
    for name, tail in wishes:
        if not done:
            found = (_at_edge(spec, name, tile + tail, _MOST_WORK) for tile in tiles)
            spec = next(filter(None, found), spec)
        elif name not in done and (more := _at_edge(spec, name, TILE + tail, _SHARED_WORK)):
            spec = more
        else:
            left.append((name, tail))
            continue
        done.add(name)
    return spec, left


def _at_edge(spec: CaseSpec, name: str, n: int, most_work: int) -> CaseSpec | None:
    if name not in spec.sizes:
        return None
    for size in sizes_from(n, spec.space.sizes[name], FEW_MULTIPLES):
        found = spec.replace(**{name: with_axis(spec.sizes[name], last_axis(spec, name), size)})
        if found and max(each_axis(found.sizes[name])) >= size:
            return found if found.work <= most_work else None
    return None
