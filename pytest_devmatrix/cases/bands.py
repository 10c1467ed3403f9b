"""Guard bands: memory on both sides of an array, which a kernel must neither use nor change."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.plurals import counted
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
    sent: np.ndarray
    """What the buffer was given."""
    band: int

    @classmethod
    def around(cls, host: np.ndarray, device: Device, mark: int = INPUT) -> Banded:
        step = _ALIGNMENT // host.itemsize
        wanted = min(_ROWS[mark] * (host.shape[-1] if host.ndim else 1), _LONGEST_BAND)
        band = (wanted // step + 1) * step
        sent = np.full(host.size + 2 * band, filler(host.dtype, mark), host.dtype)
        sent[band:-band] = host.ravel()
        buffer = device.asarray(sent)
        array = device.xp.reshape(buffer[band : band + host.size], host.shape)
        return cls(array, buffer, sent, band)

    def trespass(self, device: Device) -> str | None:
        """Where the bands were written to, if they were."""
        now, band = device.to_numpy(self.buffer), self.band
        if all(now[s].tobytes() == self.sent[s].tobytes() for s in (np.s_[:band], np.s_[-band:])):
            return None
        # A trip to the device and back need not keep the bits of a NaN.
        untouched = device.to_numpy(device.asarray(self.sent))
        differs = (now.view(np.uint8) != untouched.view(np.uint8)).reshape(now.size, -1).any(axis=1)
        counts = {"before its start": differs[:band].sum(), "past its end": differs[-band:].sum()}
        sides = [f"{counted(int(n), 'element')} {side}" for side, n in counts.items() if n]
        return " and ".join(sides) or None


def has_views(device: Device) -> bool:
    return device.has_namespace and bool(device.member("has_views"))
