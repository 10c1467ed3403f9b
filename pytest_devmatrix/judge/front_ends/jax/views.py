"""JAX's primitives that only look at their operands' memory in another way, and so need no step.

Each takes its operands' places and its parameters.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from ..memory import Place


def _axes(x: Place, axes: Sequence[int]) -> Place:
    shape, strides = (tuple(each[axis] for axis in axes) for each in (x.shape, x.strides))
    return replace(x, shape=shape, strides=strides)


def _sliced(x: Place, parts: Mapping[int, slice]) -> Place:
    kept = [range(length)[parts.get(axis, slice(None))] for axis, length in enumerate(x.shape)]
    pairs = list(zip(kept, x.strides, strict=True))
    return replace(
        x,
        shape=tuple(map(len, kept)),
        strides=tuple(each.step * stride for each, stride in pairs),
        offset=x.offset + sum(each.start * stride for each, stride in pairs),
    )


def _squeeze(x: Place, dimensions: Sequence[int]) -> Place:
    return _axes(x, [axis for axis in range(len(x.shape)) if axis not in dimensions])


def row(x: Place, index: int, axis: int = 0) -> Place:
    return _squeeze(_sliced(x, {axis: slice(index, index + 1)}), [axis])


def _broadcast(x: Place, shape: Any, broadcast_dimensions: Any, **_: Any) -> list[Place]:
    strides = [0] * len(shape)
    for axis, length, stride in zip(broadcast_dimensions, x.shape, x.strides, strict=True):
        strides[axis] = stride if length == shape[axis] else 0
    return [replace(x, shape=tuple(map(int, shape)), strides=tuple(strides))]


def _slice(x: Place, start_indices: Any, limit_indices: Any, strides: Any) -> list[Place]:
    parts = map(slice, start_indices, limit_indices, strides or [1] * len(x.shape))
    return [_sliced(x, dict(enumerate(parts)))]


def _split(x: Place, sizes: Any, axis: int) -> list[Place]:
    ends = zip(sizes, accumulate(sizes), strict=True)
    return [_sliced(x, {axis: slice(end - size, end)}) for size, end in ends]


_UNCHANGED = """copy device_put layout_constraint name optimization_barrier reshard
    sharding_constraint stage stop_gradient xla_metadata_value"""

VIEWS: Mapping[str, Callable[..., list[Place]]] = {
    **dict.fromkeys(_UNCHANGED.split(), lambda *operands, **_: [*operands]),
    "broadcast_in_dim": _broadcast,
    "rev": lambda x, dimensions: [_sliced(x, dict.fromkeys(dimensions, slice(None, None, -1)))],
    "slice": _slice,
    "split": _split,
    "squeeze": lambda x, dimensions: [_squeeze(x, dimensions)],
    "transpose": lambda x, permutation: [_axes(x, permutation)],
    "unstack": lambda x, axis: [row(x, index, axis) for index in range(x.shape[axis])],
}
