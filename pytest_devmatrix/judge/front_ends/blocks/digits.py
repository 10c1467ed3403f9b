"""Where an axis of a result lies in a buffer, whatever view of that buffer is taken.

A position in a buffer is a number whose digits are an array's indices. So a reshape or a transpose
keeps a `Digit`, although it may become another axis, or a part of one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..memory import Buffer, Place, wide_dtype

Picks: TypeAlias = Sequence[np.ndarray]
"""A block: for each axis along which a result is split, some of its indices in rising order."""


class Digit(NamedTuple):
    """The index ``position // stride % length`` of each position in a buffer."""

    stride: int
    length: int


@dataclass(frozen=True, slots=True)
class Cut:
    """The index ``i // inner % length`` of each index ``i`` along one axis of an array."""

    axis: int
    inner: int
    length: int


Cuts: TypeAlias = tuple[Cut | None, ...]
"""For each axis along which a result is split, where an array has it; ``None`` if it has not."""


def cut_of(place: Place, digit: Digit) -> Cut | None:
    """Return the cut that gives `digit`, if one axis of the view runs through it all alone."""
    period = digit.stride * digit.length
    if place.buffer.nbytes // wide_dtype(place.dtype).itemsize % period:
        return None
    found, reach = None, place.offset % period
    for axis, (length, stride) in enumerate(zip(place.shape, place.strides, strict=True)):
        if length == 1 or stride % period == 0:
            continue
        if stride < 0:
            return None
        if not found and digit.stride % stride == 0 and length * stride % period == 0:
            found = Cut(axis, digit.stride // stride, digit.length)
            reach += digit.stride - stride
        else:
            reach += (length - 1) * stride
    return found if reach < digit.stride else None


def digit_of(place: Place, cut: Cut | None) -> Digit | None:
    """Return the digit that a cut runs through; ``None`` if the axis is broadcast."""
    stride = place.strides[cut.axis] if cut else 0
    return Digit(stride * cut.inner, cut.length) if cut and stride else None


def shape_in_block(shape: Sequence[int], cuts: Cuts, counts: Sequence[int]) -> tuple[int, ...]:
    lengths = list(shape)
    for cut, count in zip(cuts, counts, strict=True):
        if cut:
            lengths[cut.axis] = lengths[cut.axis] // cut.length * count
    return tuple(lengths)


def place_in_block(place: Place, cuts: Cuts, counts: Sequence[int], number: int) -> Place:
    """Return where a block of an array lies in buffer `number`, which holds just that block."""
    digits = ((digit_of(place, cut), count) for cut, count in zip(cuts, counts, strict=True))
    kept = sorted(((digit, count) for digit, count in digits if digit), reverse=True)

    def shrunk(distance: int) -> int:
        for (stride, length), count in kept:
            above, below = divmod(distance, stride * length)
            distance = above * stride * count + below
        return distance

    width = wide_dtype(place.dtype).itemsize
    return replace(
        place,
        buffer=Buffer(number, shrunk(place.buffer.nbytes // width) * width),
        shape=shape_in_block(place.shape, cuts, counts),
        strides=tuple(map(shrunk, place.strides)),
        offset=shrunk(place.offset),
    )


def index_of(shape: Sequence[int], cuts: Cuts, picks: Picks) -> tuple[Any, ...]:
    """Return the index of a block in a whole array. It gives a view wherever it can."""
    chosen: dict[int, np.ndarray] = {}
    for cut, indices in zip(cuts, picks, strict=True):
        if cut and cut.length == shape[cut.axis]:
            chosen[cut.axis] = indices
        elif cut:
            every = chosen.get(cut.axis, np.arange(shape[cut.axis]))
            chosen[cut.axis] = every[np.isin(every // cut.inner % cut.length, indices)]
    scattered = [axis for axis, each in chosen.items() if each[-1] - each[0] >= len(each)]
    if len(scattered) > 1:
        return np.ix_(*(chosen.get(axis, np.arange(n)) for axis, n in enumerate(shape)))
    index: list[Any] = [slice(None)] * len(shape)
    for axis, each in chosen.items():
        index[axis] = each if scattered == [axis] else slice(each[0], each[-1] + 1)
    return (*index, ...)
