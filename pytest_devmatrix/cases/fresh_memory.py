"""Filling the memory that a kernel may be handed, so that no right answer lies in it.

An allocator hands out what was freed last, such as a temporary of the reference or the result of
an earlier test. A kernel that forgets to write an element would pass on that.
"""

from __future__ import annotations

import ctypes
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
_M_PERTURB, _ON = -6, 0x100
# Up to about this size, NumPy and glibc each keep 7 freed blocks of a size, and fill none of them.
_SMALL_BYTES, _SMALL_BLOCKS = 1040, 16
# A check holds few results at a time, so an allocator has few free blocks of their size.
_BLOCKS = 4
# From so many elements on, it is worth finding out whether a device's allocator keeps any.
_LARGE = 2**18 + 2**7


@contextmanager
def no_stale_answers(
    device: Device, expectation: Expectation, *, fills_all: bool = True, zeroes: bool = False
) -> Iterator[None]:
    """Run a kernel whose uninitialised memory is full of NaN, or with `zeroes` of zeros.

    With `fills_all`, glibc's ``malloc`` fills all that it returns meanwhile. The caches in front of
    it, other systems and the allocators of devices cannot be told to. So we take the blocks that
    they would hand out for a result, fill them and free them.
    """
    mallopt, byte = _mallopt() if fills_all else None, 0 if zeroes else _ONES
    _fill_free_blocks(device, expectation, byte, fills_large=mallopt is None)
    with _filling(mallopt, byte):
        yield


def may_be_unwritten(result: np.ndarray) -> bool:
    """Whether it has a boolean or an integer that new memory would give, and no NaN can mark."""
    if result.dtype.kind not in "biu":
        return False
    fills = (~np.zeros((), result.dtype), filler(result.dtype, OUTPUT))
    return any((result == fill).any() for fill in fills)


def has_lost_a_fill(result: np.ndarray, on_zeros: np.ndarray) -> bool:
    """Whether such an element became zero when new memory did."""
    return result.dtype.kind in "biu" and may_be_unwritten(result[on_zeros == 0])


@contextmanager
def _filling(mallopt: Callable[[int, int], int] | None, byte: int = _ONES) -> Iterator[None]:
    if mallopt is not None:
        mallopt(_M_PERTURB, _ON | (byte ^ _ONES))
    try:
        yield
    finally:
        if mallopt is not None:
            mallopt(_M_PERTURB, 0)


def _fill_free_blocks(
    device: Device, expectation: Expectation, byte: int, *, fills_large: bool
) -> None:
    # Each is held until the last is filled, or the allocator would return the same block again.
    blocks: list[Any] = []
    padded: set[int] = set()
    for expected, name in zip(expectation.expected, expectation.dtypes, strict=True):
        if not (count := expected.size):
            continue
        width = numpy_dtype(name).itemsize
        padded.update(range(count * width, _SMALL_BYTES, width))
        # The result, its sums in a wider dtype, and the two parts of a complex one.
        part = width // 2 if expected.dtype.kind == "c" else width
        for nbytes in {count * n for n in (width, max(width, 4), expected.itemsize, part)}:
            if nbytes <= _SMALL_BYTES:
                blocks += map(np.ndarray.copy, [_small_blocks(byte)[nbytes]] * _SMALL_BLOCKS)
            elif fills_large:
                blocks += (np.full(nbytes, byte, np.uint8) for _ in range(_BLOCKS))
        if device.backend != "numpy" and (
            count < _LARGE or fills_large or not _uses_malloc(device)
        ):
            send = device.member("asarray")
            for each in {name, "float32" if width < 4 else name} & device.info.dtypes:
                value = (
                    filler(numpy_dtype(each), OUTPUT) if byte else np.zeros((), numpy_dtype(each))
                )
                blocks += (send(np.full(count, value)) for _ in range(_BLOCKS))
    # A small result may also lie in a buffer that is padded to a tile.
    blocks += map(np.ndarray.copy, map(_small_blocks(byte).__getitem__, padded))


@cache
def _small_blocks(byte: int) -> list[np.ndarray]:
    """Return filled arrays of each small size. Copying one is the quickest way to fill a block."""
    filled = np.full(_SMALL_BYTES, byte, np.uint8)
    return [filled[:nbytes] for nbytes in range(_SMALL_BYTES + 1)]


def give_back_memory() -> None:
    """Free the arrays that only cycles hold, and return the heap's unused pages to the system."""
    gc.collect()
    if trim := _of_glibc("malloc_trim"):
        trim(ctypes.c_size_t(0))


def _of_glibc(name: str) -> Any:
    return getattr(ctypes.CDLL(None), name, None) if sys.platform == "linux" else None


@cache
def _mallopt() -> Callable[[int, int], int] | None:
    """Return glibc's ``mallopt``; ``None`` if it has no effect, as under another allocator."""
    mallopt = _of_glibc("mallopt")
    with _filling(mallopt):
        return mallopt if np.all(np.empty(8 * _SMALL_BYTES, np.uint8) == _ONES) else None


@cache
def _uses_malloc(device: Device) -> bool:
    """Whether a large array gets its memory from ``malloc``, even if one like it was just freed."""
    zeros = np.zeros(_LARGE, np.float32)
    # A backend may lack the dtype, the function or any namespace. Then its blocks are filled.
    with suppress(Exception), _filling(_mallopt()):
        like = device.asarray(zeros)
        device.asarray(zeros)
        return bool(np.all(device.viewed(device.xp.empty_like(like)).view(np.uint8) == _ONES))
    return False
