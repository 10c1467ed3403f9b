"""Guard bands: memory on both sides of an array, which a kernel must neither use nor change."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.plurals import counted
from ..devices.host import numpy_dtype
from ..judge.roundoff import is_inexact

if TYPE_CHECKING:
    from ..devices import Device

# What the allocators of CuPy and PyTorch align a GPU array to.
_ALIGNMENT = 512
_LONGEST_BAND = 2**16
# A kernel that loads and stores past the end copies one band's NaN to another, so they must differ.
INPUT, OUTPUT = 1, 2
_ROWS = {INPUT: 2, OUTPUT: 128}


@cache
def filler(dtype: np.dtype[Any], mark: int = INPUT) -> np.ndarray:
    """NaN with `mark` in its lowest bits, or for integers a pattern of bits."""
    if dtype.kind == "b":
        return np.array(True)
    if not is_inexact(np.empty(0, dtype)):
        return np.full(dtype.itemsize, 0x58 + mark, np.uint8).view(dtype).reshape(())
    nan = np.full(1, complex(np.nan, np.nan) if dtype.kind == "c" else np.nan, dtype)
    if dtype.itemsize > 1:
        bits = nan.view(f"u{nan.real.itemsize}")
        bits |= mark
    elif mark == OUTPUT:
        nan = -nan
    return nan.reshape(())


@dataclass(frozen=True, slots=True)
class Banded:
    """An array on a device, in the middle of a longer buffer."""

    array: Any
    buffer: Any
    band: np.ndarray
    """What the buffer was given on each side of the array."""

    @classmethod
    def around(cls, host: np.ndarray, device: Device, mark: int = INPUT) -> Banded:
        step = _ALIGNMENT // host.itemsize
        wanted = min(_ROWS[mark] * (host.shape[-1] if host.ndim else 1), _LONGEST_BAND)
        dtype = numpy_dtype(host.dtype.name)
        band = np.full((wanted // step + 1) * step, filler(dtype, mark), dtype)
        buffer = device.taking(np.concatenate([band, host.ravel(), band], dtype=dtype))
        array = device.plain_xp.reshape(buffer[band.size : band.size + host.size], host.shape)
        return cls(array, buffer, band)

    def trespass(self, device: Device) -> str | None:
        """Where the bands were written to, if they were."""
        whole, size = device.viewed(self.buffer), self.band.size
        now = {"before its start": whole[:size], "past its end": whole[-size:]}
        if all(x.tobytes() == self.band.tobytes() for x in now.values()):
            return None
        # A trip to the device and back need not keep the bits of a NaN.
        untouched = device.to_numpy(device.asarray(self.band)).view(np.uint8)
        counts = {
            side: (x.view(np.uint8) != untouched).reshape(size, -1).any(axis=1).sum()
            for side, x in now.items()
        }
        sides = [f"{counted(int(n), 'element')} {side}" for side, n in counts.items() if n]
        return " and ".join(sides) or None


def has_views(device: Device) -> bool:
    return device.has_namespace and bool(device.member("has_views"))
