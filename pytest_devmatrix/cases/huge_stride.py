"""A small array whose rows lie so far apart that their offsets do not fit in 32 bits."""

from __future__ import annotations

import mmap
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.dtypes import ML_DTYPES
from ..core.errors import UnsupportedError
from .bands import has_views

if TYPE_CHECKING:
    from ..devices import Device

_SIGNED_LIMIT, _UNSIGNED_LIMIT = 2**31, 2**32
_ALIGNMENT = 512
# Linux then counts only the pages that are touched. Python has the name from 3.13 on.
_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)


@dataclass(frozen=True, slots=True)
class Spread:
    """Where one input of a call lies in a huge buffer. Each slice along `axis` is contiguous."""

    path: str
    """The input's place among the arguments, such as ``cell.w``."""
    axis: int
    stride: int
    start: int = _SIGNED_LIMIT
    """An offset that wraps to a negative number still lies in the buffer, so nothing crashes."""

    @classmethod
    def of(cls, path: str, host: np.ndarray, axis: int) -> Spread:
        """Choose the stride. With three rows or more, the last lies past an unsigned offset too.

        With four or more the stride itself fits in 32 bits, as in a real array. That matters to a
        compiler such as Triton's, which gives a larger argument 64 bits and so hides the mistake.
        """
        rows = host.shape[axis]
        least = max(min(-(-_UNSIGNED_LIMIT // (rows - 1)), _SIGNED_LIMIT), host.size // rows)
        return cls(path, axis, least + -least % _ALIGNMENT)

    def place(self, host: np.ndarray, device: Device) -> Any:
        """Return `host` on the device, laid out so.

        Raises
        ------
        UnsupportedError
            If the device has no views, or too little memory.
        """
        if not (has_views(device) and _slices_share_memory(device, host.dtype)):
            raise UnsupportedError(f"{device.name} has no views, so no array has a huge stride")
        xp, rows = device.xp, np.moveaxis(host, self.axis, 0)
        size = self.start + len(rows) * self.stride
        try:
            buffer = _untouched(device, size, host.dtype)
        except (MemoryError, OSError, OverflowError, RuntimeError, ValueError):
            # Libraries have no common error for this. The reason is the same for all cells.
            raise UnsupportedError(
                f"{device.name} lacks the memory for a view with a huge stride"
            ) from None
        # Row by row, so that no copy of the library's needs large offsets itself.
        for index, row in enumerate(rows):
            first = self.start + index * self.stride
            buffer[first : first + row.size] = device.asarray(row.ravel())
        wide = xp.reshape(buffer[self.start :], (len(rows), self.stride))
        view = xp.reshape(wide[:, : rows[0].size], rows.shape)
        return xp.moveaxis(view, 0, self.axis)


def _untouched(device: Device, size: int, dtype: np.dtype[Any]) -> Any:
    """Return a flat array that nothing has written to. On a CPU it takes only address space."""
    xp, own = device.xp, device.dtype(dtype.name)
    where = {} if device.native is None else {"device": device.native}
    if device.platform != "cpu" or sys.platform != "linux" or not _borrows_memory(device):
        return xp.empty(size, dtype=own, **where)
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
    memory = mmap.mmap(-1, size * dtype.itemsize, flags)
    with suppress(OSError):
        # Otherwise each row may cost 2 MiB.
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    if dtype.name not in ML_DTYPES:
        return xp.asarray(np.frombuffer(memory, dtype), copy=False, **where)
    return xp.asarray(np.frombuffer(memory, f"i{dtype.itemsize}"), copy=False, **where).view(own)


def _borrows_memory(device: Device) -> bool:
    """Whether the library can use NumPy's memory. One that ignores ``copy`` would touch it all."""
    host = np.zeros(1, np.float32)
    with suppress(Exception):
        array = device.xp.asarray(host, copy=False)
        host[0] = 1
        return bool(device.to_numpy(array)[0])
    return False


def _slices_share_memory(device: Device, dtype: np.dtype[Any]) -> bool:
    """Whether a write shows in a slice. If not, as in MLX, each row would copy the whole buffer."""
    buffer = device.asarray(np.zeros(2, dtype))
    view = buffer[1:]
    with suppress(Exception):
        buffer[1:] = device.asarray(np.ones(1, dtype))
    return bool(device.to_numpy(view)[0])
