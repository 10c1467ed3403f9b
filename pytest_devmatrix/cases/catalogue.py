"""The cases that every op gets beside its own, from which they follow."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from .edges import at_edges, mixed
from .refit import thinned
from .regimes import ALL_ZEROS, CANCELLING, LATE_PEAK, NEAR_LIMIT
from .spec import HALF, CaseSpec, OpDefinition, each_axis
from .starts import TILE, each_axis_to_grow, grown, last_axis, start_of_each_size, starts
from .views import ALIASED_VIEWS, HUGE_STRIDE, SINGLE_VIEWS

# Primes, so that no tile divides them.
_PAST_A_TILE = (131, 137, 139, 149, 151)
_LONG_SUM, _PAST_A_BLOCK, _PAST_16_BITS = 4099, 40_009, 65_539
# Kernels take their vectorised path, the one that assumes alignment, on multiples of this.
_ROUND = 8
# Limits on a case's `cost`. Past the first of each pair its other sizes are made smaller, and past
# the second it is left out.
_TILE_COST, _JOINT_COST = 150_000, 5_000_000
_LONG_SUM_COSTS, _VERY_LONG_COSTS = (100_000, 1_000_000), (1_000_000, 10_000_000)
_PAST_A_BLOCK_COSTS = (250_000, 2_000_000)
# An op with a size such as a width of 128, which cannot be made thin, is left out only past this.
_PAST_A_BLOCK_COST_IF_THICK = 12_000_000
_DEAR_GRADIENT = 10_000_000


@lru_cache(maxsize=256)
def added_cases(op: OpDefinition, size: str) -> tuple[CaseSpec, ...]:
    """The cases that join the op's own set of this size."""
    if not op.plainest.space.sizes and op.plainest.space.views == (None,):
        return ()
    found = _quick(op) if size == "quick" else (*added_cases(op, "quick"), *_more(op))
    known = {spec.spelled_id for spec in op.cases()} | {spec.id for spec in op.cases(size)}
    # The last of two twins wins, since ``full`` may have a case in more phases than ``quick``.
    distinct = {spec.id: spec for spec in found if spec and spec.id not in known}
    return tuple(once(distinct.values()))


def once(specs: Iterable[CaseSpec | None]) -> Iterator[CaseSpec]:
    """The cases, each to be called only once: an op's own cases look for stale state."""
    return (dataclasses.replace(spec, repeat=False) for spec in specs if spec)


def _quick(op: OpDefinition) -> Iterator[CaseSpec | None]:
    for spec in _past_a_tile(op):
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
        yield _thin_and_long(start, name, axis, _PAST_16_BITS, _VERY_LONG_COSTS, least=1)
    for start in starts(op):
        yield from _views(start)
        yield start.replace(view=HUGE_STRIDE)


def _past_a_tile(op: OpDefinition) -> Iterator[CaseSpec]:
    def has_it(spec: CaseSpec, start: CaseSpec, name: str, axis: int) -> bool:
        if (spec.ndim, spec.layout, spec.needs) != (start.ndim, start.layout, start.needs):
            return False
        n = each_axis(spec.sizes.get(name, 0))[axis]
        is_everywhere = (spec.values, spec.dtypes, spec.phases) == (None, None, None)
        return is_everywhere and n > start.size_for(name, axis, TILE) and n % 8 != 0

    for start, name, axis in each_axis_to_grow(op):
        if any(has_it(spec, start, name, axis) for spec in op.cases()):
            continue
        if past := grown(start, name, axis, start.size_for(name, axis, _PAST_A_TILE[0])):
            yield thinned(past, _TILE_COST, below=TILE, least=2)
    # A tile is found by its row and its column, so some mistakes show only with several of each.
    done = set()
    for start in starts(op):
        names = tuple(
            n for n, size in start.sizes.items() if isinstance(size, int) and n != "batch"
        )
        if len(names) > 1 and names not in done:
            done.add(names)
            joint = start.replace(**dict(zip(names, _PAST_A_TILE, strict=False)))
            joint = joint and thinned(joint, _TILE_COST, below=TILE, least=2)
            if joint and joint.cost <= _JOINT_COST:
                yield joint


def _thin_and_long(
    start: CaseSpec, name: str, axis: int, n: int, costs: tuple[int, int], least: int
) -> CaseSpec | None:
    if (spec := grown(start, name, axis, start.size_for(name, axis, n))) is None:
        return None
    spec = thinned(spec, costs[0], below=n, least=2)
    spec = thinned(spec, costs[1], below=n, least=least)
    return spec if spec.cost <= costs[1] else None


def past_a_block(start: CaseSpec, name: str) -> CaseSpec | None:
    """The case with one size past the longest block, or else as large as the op allows."""
    n = min(_PAST_A_BLOCK, start.space.sizes[name][-1])
    if name == "window" and isinstance(start.sizes.get("length"), tuple):
        # One window over the whole input, as in global pooling.
        whole = (*[1] * last_axis(start, name), n)
        spec = start.replace(window=whole, length=whole)
    else:
        spec = grown(start, name, last_axis(start, name), n) if n > TILE else None
    if spec is None:
        return None
    for least in (2, 1):
        spec = thinned(spec, _PAST_A_BLOCK_COSTS[0], below=n, least=least)
    is_thick = any(allowed[0] > _ROUND for allowed in spec.space.sizes.values())
    most = _PAST_A_BLOCK_COST_IF_THICK if is_thick else _PAST_A_BLOCK_COSTS[1]
    return spec.replace(values=LATE_PEAK) if spec.cost <= most else None


def _views(start: CaseSpec) -> Iterator[CaseSpec | None]:
    sizes: dict[str, Any] = dict.fromkeys(start.sizes.keys() - {"window", "batch"}, _ROUND)
    # With equal sizes, aliased operands are the same array, or each other's transpose.
    square = start.replace(**sizes) or start
    for view in (*SINGLE_VIEWS, *ALIASED_VIEWS):
        yield (square if view in ("unaligned", *ALIASED_VIEWS) else start).replace(view=view)


def _long_sums(op: OpDefinition) -> Iterator[CaseSpec]:
    """Sums that a kernel splits into parts, which it must not keep in 16 bits."""
    if CANCELLING not in op.plainest.space.values:
        return
    longest = [
        _thin_and_long(start, name, axis, _LONG_SUM, _LONG_SUM_COSTS, least=2)
        for start, name, axis in each_axis_to_grow(op)
        if start.ndim == op.plainest.ndim and start.layout == op.plainest.layout and axis == 0
    ]
    # The sums of a pool run over its window, which only the op's own cases make long.
    windowed = [spec for spec in op.cases() if max(each_axis(spec.sizes.get("window", 0))) > 32]
    for spec in (*longest, *windowed[:1]):
        if spec and (cancelling := spec.replace(values=CANCELLING)):
            yield dataclasses.replace(cancelling, dtypes=HALF, phases=None)
