"""NumPy's arrays for `check_kernel`, and CuPy's, which count as NumPy's."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..cases.draw import View
from ..devices import Device
from ..judge.front_ends.numpy import Recorded, rebound
from .library import Layout, Library, device_at


def _is_cupy_s(value: object) -> bool:
    return "cupy" in sys.modules and isinstance(value, sys.modules["cupy"].ndarray)


class NumPy(Library):
    name = "numpy"

    def owns(self, value: object) -> bool:
        return isinstance(value, np.ndarray | np.generic | Recorded) or _is_cupy_s(value)

    def device_of(self, arrays: Sequence[Any]) -> Device:
        for x in filter(_is_cupy_s, arrays):
            is_hip = sys.modules["cupy"].cuda.runtime.is_hip
            return device_at("cupy", "rocm" if is_hip else "cuda", x.device)
        return device_at("numpy", "cpu", None)

    def as_reference(self, function: Callable[..., Any]) -> Any:
        return rebound(function)

    def scalar(self, number: complex, device: Device | None) -> Any:
        return device.asarray(number) if device else np.asarray(number)

    def view_like(self, array: Any, host: np.ndarray) -> View | None:
        def take(vector: Any, at: Layout) -> Any:
            xp = sys.modules["cupy"] if _is_cupy_s(vector) else np
            in_bytes = [stride * vector.itemsize for stride in at.strides]
            return xp.lib.stride_tricks.as_strided(vector[at.offset :], at.shape, in_bytes)

        width = array.itemsize
        if isinstance(array, np.generic) or any(stride % width for stride in array.strides):
            return None
        address = array.data.ptr if _is_cupy_s(array) else array.ctypes.data
        strides = tuple(stride // width for stride in array.strides)
        return Layout(array.shape, strides, address // width).view(host, take)

    def like(self, copy: Any, array: Any, *, is_for_reference: bool) -> Any:
        if _is_cupy_s(copy) and not _is_cupy_s(array):
            copy = copy.get()
        return copy[()] if isinstance(array, np.generic) else copy


LIBRARY = NumPy()
