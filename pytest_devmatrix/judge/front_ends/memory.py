"""The values of a recorded computation, in double precision, where the library keeps its own."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..roundoff import ROUNDOFF


@cache
def wide_dtype(dtype: str) -> np.dtype[Any]:
    """Return the dtype that holds the exact values of an array whose real dtype is `dtype`."""
    if dtype.startswith("complex"):
        return np.dtype(np.complex128)
    return np.dtype(np.float64 if dtype in ROUNDOFF else dtype)


@dataclass(frozen=True, slots=True)
class Buffer:
    """A block of memory, which several arrays may be views of."""

    number: int
    nbytes: int
    """Its size, with every floating number in double precision."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where an array lies in a buffer. The strides and the offset count elements."""

    buffer: Buffer
    dtype: str
    """The array's real dtype."""
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    is_conjugated: bool = False
    is_negated: bool = False


class Memory:
    """Each buffer has a row for each run, or one row if all the runs have the same values."""

    def __init__(self) -> None:
        self.rows: dict[int, np.ndarray] = {}

    @classmethod
    def empty(cls, buffer: Buffer) -> Memory:
        """Return one row of one buffer, to be filled through the views that `read` gives."""
        memory = cls()
        memory.rows[buffer.number] = np.zeros((1, buffer.nbytes), np.uint8)
        return memory

    def read(self, place: Place) -> np.ndarray:
        """Return the values, with a first axis for the rows. They must not be changed."""
        return _signed(place, self._view(place))

    def write(self, place: Place, values: np.ndarray, *, may_keep: bool = False) -> None:
        """Store `values`, whose first axis is for the rows. With `may_keep` they are not copied."""
        buffer, dtype = place.buffer, wide_dtype(place.dtype)
        values, rows = _signed(place, values), self.rows.get(buffer.number)
        if rows is None and may_keep and values.dtype == dtype and _fills(place, values):
            self.rows[buffer.number] = values.reshape(len(values), -1).view(np.uint8)
            return
        if rows is None:
            self.rows[buffer.number] = np.zeros((len(values), buffer.nbytes), np.uint8)
        elif len(rows) < len(values) or not rows.flags.writeable:
            self.rows[buffer.number] = np.repeat(rows, max(len(values) // len(rows), 1), axis=0)
        self._view(place)[...] = values

    def _view(self, place: Place) -> np.ndarray:
        dtype = wide_dtype(place.dtype)
        if 0 in place.shape:
            return np.empty((1, *place.shape), dtype)
        rows, width = self.rows[place.buffer.number], dtype.itemsize
        strides = (place.buffer.nbytes, *(stride * width for stride in place.strides))
        return np.ndarray((len(rows), *place.shape), dtype, rows, place.offset * width, strides)


def row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the strides of a contiguous array."""
    strides = [1]
    for length in shape[:0:-1]:
        strides.append(strides[-1] * max(length, 1))
    return tuple(strides[::-1]) if shape else ()


def is_dense(place: Place) -> bool:
    """Whether an array has each element of its buffer once."""
    size = 1
    for stride, length in sorted(zip(place.strides, place.shape, strict=True)):
        if length > 1 and stride != size:
            return False
        size *= length
    return size * wide_dtype(place.dtype).itemsize == place.buffer.nbytes


def _fills(place: Place, values: np.ndarray) -> bool:
    """Whether the bytes of `values` are those of the whole buffer."""
    is_whole = values.size > 0 and values.nbytes == len(values) * place.buffer.nbytes
    return is_whole and values.flags.c_contiguous and place.strides == row_major(place.shape)


def _signed(place: Place, values: np.ndarray) -> np.ndarray:
    values = values.conj() if place.is_conjugated else values
    return -values if place.is_negated else values
