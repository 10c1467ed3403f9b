"""Putting a call's arrays on the device, and checking that the kernel left them alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from ..model.errors import UnsupportedError
from .bands import OUTPUT, Banded, filler, has_views
from .draw import View

if TYPE_CHECKING:
    from ..devices import Device


class Placement:
    """The arrays of one call."""

    def __init__(self, device: Device) -> None:
        self._device, self._guarded = device, has_views(device)
        self._inputs: list[tuple[str, Any, np.ndarray]] = []
        self._banded: list[tuple[str, Banded]] = []
        self._bases: dict[int, Any] = {}
        self._views: dict[View, Any] = {}

    def input(self, name: str, host: np.ndarray, view: View | None) -> Any:
        if view is None:
            array = self._sent(name, host)
        elif view in self._views:
            array = self._views[view]
        else:
            array = self._views[view] = self._viewed(name, view)
        self._inputs.insert(0, (name, array, host))
        return array

    def output(self, shape: int | Sequence[int], dtype: np.dtype[Any]) -> Any:
        host = np.full(shape, filler(dtype, OUTPUT), dtype)
        if not has_views(self._device):
            return self._device.asarray(host)
        banded = Banded.around(host, self._device, OUTPUT)
        self._banded.append((f"the array from case.empty({host.shape})", banded))
        return banded.array

    def check(self) -> None:
        __tracebackhide__ = True
        for name, banded in self._banded:
            if where := banded.trespass(self._device):
                raise AssertionError(f"the kernel wrote outside {name}: {where}")
        for name, array, host in self._inputs:
            if not identical(self._device.to_numpy(array), host):
                raise AssertionError(f"the kernel changed its input: {name} was overwritten")

    @contextmanager
    def calling(self) -> Iterator[None]:
        _calls.append(self)
        try:
            yield
        finally:
            _calls.pop()

    def _sent(self, name: str, host: np.ndarray) -> Any:
        if not self._guarded:
            return self._device.asarray(host)
        banded = Banded.around(host, self._device)
        self._banded.append((name, banded))
        return banded.array

    def _viewed(self, name: str, view: View) -> Any:
        device = self._device
        if not device.has_namespace:
            raise UnsupportedError(f"{device.name} has no array namespace to make a view with")
        if (base := self._bases.get(id(view.base))) is None:
            whole = f"the array that {name} is a view of"
            base = self._bases[id(view.base)] = self._sent(whole, view.base)
            self._inputs.append((whole, base, view.base))
        lazy = device.member("lazy_view")(base) if view.is_lazy else None
        return view.take(device.xp, base) if lazy is None else lazy


_calls: list[Placement] = []


def running_call() -> Placement | None:
    """The call whose kernel is running. While a failure is shrunk, it is of another case."""
    return _calls[-1] if _calls else None


def identical(a: np.ndarray, b: np.ndarray) -> bool:
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    # A trip to the device and back need not keep the bits of a NaN.
    return a.tobytes() == b.tobytes() or bool(np.all((a == b) | ((a != a) & (b != b))))
