"""The cases that every op gets beside its own: large sizes, and the general views and regimes."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ..refit import thinned
from ..regimes import ALL_ZEROS, CANCELLING, LATE_PEAK, NEAR_LIMIT
from ..spec import HALF, TILE, CaseSpec, OpDefinition, each_axis
from ..views import ALIASED_VIEWS, HUGE_STRIDE, SINGLE_VIEWS
from .edges import at_edges, mixed
from .starts import PAST_A_TILE, each_axis_to_grow, grown, last_axis, start_of_each_size, starts


class _Budget(NamedTuple):
    """Limits on the `cost` of a case that has grown."""

    aims: tuple[int, ...]
    """While it is over the first aim its other sizes shrink to 2; while over a second, to 1."""
    most: float
    """If it is still over this, it is left out."""


# Primes, so that no tile divides them.
_PAST_A_TILE = (PAST_A_TILE, 137, 139, 149, 151)
_LONG_SUM, _PAST_A_BLOCK, _PAST_16_BITS = 4099, 40_009, 65_539
# Kernels take their vectorised path, the one that assumes alignment, on multiples of this.
_ROUND = 8
_FOR_A_TILE, _FOR_TILES = _Budget((150_000,), math.inf), _Budget((150_000,), 5_000_000)
_FOR_A_SUM = _Budget((100_000,), 1_000_000)
_FOR_16_BITS = _Budget((1_000_000, 10_000_000), 10_000_000)
_FOR_A_BLOCK = _Budget((250_000, 250_000), 2_000_000)
# This is for an op with a size such as a width of 128, which cannot be made thin.
_FOR_A_THICK_BLOCK = _Budget(_FOR_A_BLOCK.aims, 12_000_000)
_DEAR_GRADIENT = 10_000_000


@lru_cache(maxsize=256)
def added_cases(op: OpDefinition, size: str) -> tuple[CaseSpec, ...]:
    """Return the cases that join the op's own set of this size."""
    if not op.plainest.space.sizes and op.plainest.space.views == (None,):
        return ()
    found = _quick(op) if size == "quick" else (*added_cases(op, "quick"), *_more(op))
    known = {spec.spelled_id for spec in op.cases()} | {spec.id for spec in op.cases(size)}
    # The last of two twins wins, since ``full`` may have a case in more phases than ``quick``.
    distinct = {spec.id: spec for spec in found if spec and spec.id not in known}
    return tuple(once(distinct.values()))


def once(specs: Iterable[CaseSpec | None]) -> Iterator[CaseSpec]:
    """Make each case one that is called only once, since an op's own cases look for stale state."""
    return (dataclasses.replace(spec, repeat=False) for spec in specs if spec)


def _quick(op: OpDefinition) -> Iterator[CaseSpec | None]:
    for spec in filter(None, _past_a_tile(op)):
        is_dear = spec.cost > _DEAR_GRADIENT
        yield dataclasses.replace(spec, phases=("forward",)) if is_dear else spec
    yield from _views(op.plainest)
    batched = [spec for spec in starts(op) if spec.needs == {"batched"}]
    for spec in batched[:1]:
        yield from (spec.replace(view=view) for view in ("channels_last", "lazy"))
    yield op.plainest.replace(values=NEAR_LIMIT)
    if all(spec.values != ALL_ZEROS for spec in op.cases()):
        yield op.plainest.replace(values=ALL_ZEROS)
    yield from _long_sums(op)
    yield from (past_a_block(start, name) for name, start in start_of_each_size(op).items())
    yield from at_edges(op)
    yield from mixed(op)


def _more(op: OpDefinition) -> Iterator[CaseSpec | None]:
    yield from _past_a_tile(op)
    for start, name, axis in each_axis_to_grow(op):
        yield _thin(_reaching(start, name, axis, _PAST_16_BITS), _PAST_16_BITS, _FOR_16_BITS)
    for start in starts(op):
        yield from _views(start)
        yield start.replace(view=HUGE_STRIDE)


def _past_a_tile(op: OpDefinition) -> Iterator[CaseSpec | None]:
    def has_it(spec: CaseSpec, start: CaseSpec, name: str, axis: int) -> bool:
        if (spec.ndim, spec.layout, spec.needs) != (start.ndim, start.layout, start.needs):
            return False
        n = each_axis(spec.sizes.get(name, 0))[axis]
        is_everywhere = (spec.values, spec.dtypes, spec.phases) == (None, None, None)
        return is_everywhere and n > start.size_for(name, axis, TILE) and n % 8 != 0

    for start, name, axis in each_axis_to_grow(op):
        if not any(has_it(spec, start, name, axis) for spec in op.cases()):
            yield _thin(_reaching(start, name, axis, PAST_A_TILE), TILE, _FOR_A_TILE)
    # A tile is found by its row and its column, so some mistakes show only with several of each.
    done = set()
    for start in starts(op):
        names = tuple(
            n for n, size in start.sizes.items() if isinstance(size, int) and n != "batch"
        )
        if len(names) > 1 and names not in done:
            done.add(names)
            joint = start.replace(**dict(zip(names, _PAST_A_TILE, strict=False)))
            yield _thin(joint, TILE, _FOR_TILES)


def _reaching(start: CaseSpec, name: str, axis: int, extent: int) -> CaseSpec | None:
    return grown(start, name, axis, start.size_for(name, axis, extent))


def _thin(spec: CaseSpec | None, below: int, budget: _Budget) -> CaseSpec | None:
    """Return the case with the sizes that are under `below` shrunk to fit the budget, if any do."""
    for least, aim in zip((2, 1), budget.aims, strict=False):
        spec = spec and thinned(spec, aim, below, least)
    return spec if spec and spec.cost <= budget.most else None


def past_a_block(start: CaseSpec, name: str) -> CaseSpec | None:
    """Return the case with one size past the longest block, or else as large as the op allows."""
    space, axis = start.space, last_axis(start, name)
    n = min(_PAST_A_BLOCK, space.sizes[name][-1])
    if name in space.windows:
        # One window covers the whole input, as in global pooling.
        spec = start.replace(**dict.fromkeys((name, space.windows[name]), (*[1] * axis, n)))
    else:
        spec = grown(start, name, axis, n) if n > TILE else None
    is_thick = any(allowed[0] > _ROUND for allowed in space.sizes.values())
    spec = _thin(spec, n, _FOR_A_THICK_BLOCK if is_thick else _FOR_A_BLOCK)
    return spec and spec.replace(values=LATE_PEAK)


def _views(start: CaseSpec) -> Iterator[CaseSpec | None]:
    names = start.sizes.keys() - {*start.space.windows, "batch"}
    # With equal sizes, aliased operands are the same array, or each other's transpose.
    square = start.replace(**dict.fromkeys(names, _ROUND)) or start
    for view in (*SINGLE_VIEWS, *ALIASED_VIEWS):
        yield (square if view in ("unaligned", *ALIASED_VIEWS) else start).replace(view=view)


def _long_sums(op: OpDefinition) -> Iterator[CaseSpec]:
    """Yield sums that a kernel splits into parts, which it must not keep in 16 bits."""
    if CANCELLING not in op.plainest.space.values:
        return
    longest = [
        _thin(_reaching(start, name, axis, _LONG_SUM), _LONG_SUM, _FOR_A_SUM)
        for start, name, axis in each_axis_to_grow(op)
        if start.ndim == op.plainest.ndim and start.layout == op.plainest.layout and axis == 0
    ]
    # The sums of a pool run over its window, which only the op's own cases make long.
    windows = op.plainest.space.windows
    windowed = [s for s in op.cases() if any(max(each_axis(s.sizes[w])) > 32 for w in windows)]
    for spec in (*longest, *windowed[:1]):
        if spec and (cancelling := spec.replace(values=CANCELLING)):
            yield dataclasses.replace(cancelling, dtypes=HALF, phases=None)
