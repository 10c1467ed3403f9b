"""Filling the memory that a kernel may be handed, so that no right answer lies in it.

An allocator hands out what was freed last, such as a temporary of the reference or the result of
an earlier test. A kernel that forgets to write an element would pass on that.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..devices.host import numpy_dtype
from ..judge.expectation import Expectation
from .bands import OUTPUT, filler

if TYPE_CHECKING:
    from ..devices import Device

# Bytes of all ones are a NaN in each format of 16 bits or more.
_ONES = 0xFF
# From glibc's malloc.h. New memory gets the complement of the value's lowest byte, and 0 means off.
_M_PERTURB, _FILL_WITH_ONES = -6, 0x100
# Up to about this size, NumPy and glibc each keep 7 freed blocks of a size, and fill none of them.
_SMALL_BYTES, _SMALL_BLOCKS = 1040, 16
# A check holds few results at a time, so an allocator has few free blocks of their size.
_BLOCKS = 4


@contextmanager
def no_stale_answers(
    device: Device, expectation: Expectation, *, fills_all: bool = True
) -> Iterator[None]:
    """Run a kernel whose uninitialised memory is full of NaN.

    With `fills_all`, glibc's ``malloc`` fills all that it returns meanwhile. The caches in front of
    it, other systems and the allocators of devices cannot be told to. So we take the blocks that
    they would hand out for a result, or for its sums in a wider dtype, fill them and free them.
    """
    mallopt = _mallopt() if fills_all else None
    # Each is held until the last is filled, or the allocator would return the same block again.
    blocks: list[Any] = []
    for expected, name in zip(expectation.expected, expectation.dtypes, strict=True):
        count, width = expected.size, numpy_dtype(name).itemsize
        for nbytes in {count * width, count * max(width, 4), expected.nbytes} - {0}:
            if nbytes <= _SMALL_BYTES or mallopt is None:
                ones = np.full(nbytes, _ONES, np.uint8)
                copies = _SMALL_BLOCKS if nbytes <= _SMALL_BYTES else _BLOCKS
                blocks += [ones, *(ones.copy() for _ in range(copies - 1))]
                del ones
        if count and device.backend != "numpy":
            for each in {name, "float32" if width < 4 else name}.intersection(device.info.dtypes):
                blocks += _on_device(device, count, numpy_dtype(each))
    del blocks
    if mallopt is not None:
        mallopt(_M_PERTURB, _FILL_WITH_ONES)
    try:
        yield
    finally:
        if mallopt is not None:
            mallopt(_M_PERTURB, 0)


def _on_device(device: Device, count: int, dtype: np.dtype[Any]) -> list[Any]:
    send, value = device.member("asarray"), filler(dtype, OUTPUT)
    return [send(np.full(count, value, dtype)) for _ in range(_BLOCKS)]


@cache
def _mallopt() -> Callable[[int, int], int] | None:
    """Return glibc's ``mallopt``; ``None`` if it has no effect, as under another allocator."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if mallopt is None:
        return None
    mallopt(_M_PERTURB, _FILL_WITH_ONES)
    works = bool(np.all(np.empty(8 * _SMALL_BYTES, np.uint8) == _ONES))
    mallopt(_M_PERTURB, 0)
    return mallopt if works else None
