"""Putting a call's arrays on the device, and checking that the kernel left them alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import UnsupportedError
from ..judge.roundoff import in_chunks
from .bands import INPUT, OUTPUT, Banded, filler, has_views
from .draw import View
from .huge_stride import Spread

if TYPE_CHECKING:
    from ..devices import Device

# A larger array is compared a stretch at a time, since copying it whole would take longer.
_FEW_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class _Sent:
    """A contiguous array on the device, with the values that it was given."""

    array: Any
    host: np.ndarray
    banded: Banded | None
    may_change: bool


class Placement:
    """The arrays of one call. It refills those of an `earlier` call in place, where it can."""

    def __init__(
        self, device: Device, earlier: Placement | None = None, *, zeroes: bool = False
    ) -> None:
        self._device, self._guarded, self._zeroes = device, has_views(device), zeroes
        self._reusable = {} if earlier is None else earlier._sent
        self._sent: dict[str, _Sent] = {}
        self._inputs: list[tuple[str, Any, np.ndarray]] = []
        self._written_views: list[tuple[str, Any, View]] = []
        self._banded: list[tuple[str, Banded]] = []
        self._bases: dict[int, Any] = {}
        self._views: dict[View, Any] = {}

    def input(
        self, name: str, host: np.ndarray, view: View | Spread | None, may_change: bool = False
    ) -> Any:
        if view is None:
            array = self._send(name, host, may_change)
        elif isinstance(view, Spread):
            array = view.place(host, self._device)
        elif view in self._views:
            array = self._views[view]
        else:
            array = self._views[view] = self._viewed(name, view, may_change)
        if not may_change:
            self._inputs.insert(0, (name, array, host))
        return array

    def output(self, shape: int | Sequence[int], dtype: np.dtype[Any]) -> Any:
        host = np.full(shape, 0 if self._zeroes else filler(dtype, OUTPUT), dtype)
        if not has_views(self._device):
            return self._device.asarray(host)
        banded = Banded.around(host, self._device, OUTPUT)
        self._banded.append((f"the array from case.empty({host.shape})", banded))
        return banded.array

    def blank(self) -> list[Any]:
        """Return the boolean and integer arrays from `output` that still hold only their fill."""
        held = ((x.array, self._device.viewed(x.array)) for _, x in self._banded)
        return [
            x for x, y in held if y.dtype.kind in "biu" and np.all(y == filler(y.dtype, OUTPUT))
        ]

    def check(self) -> None:
        __tracebackhide__ = True
        for name, banded in self._banded:
            if where := banded.trespass(self._device):
                raise AssertionError(f"the kernel wrote outside {name}: {where}")
        changed = []
        for name, array, host in self._inputs:
            if getattr(array, "is_deleted", bool)():
                raise AssertionError(
                    f"the kernel donated its input: {name} was deleted\n"
                    "hint: if that is by design, list the argument in overwrites=[...]"
                )
            if not identical(self._device.viewed(array), host):
                changed.append(f"{name} was overwritten")
        if changed:
            raise AssertionError(
                f"the kernel changed its input: {', '.join(sorted(changed))}\n"
                "hint: if it is scratch space by design, list the argument in overwrites=[...]"
            )
        for name, base, view in self._written_views:
            gaps = self._gaps(view)
            if not identical(self._device.viewed(base)[gaps], view.base[gaps]):
                raise AssertionError(f"the kernel wrote outside {name}: between its elements")

    def _gaps(self, view: View) -> np.ndarray:
        """Return a mask of the elements of a view's base that the view leaves out."""
        device, gaps = self._device, np.ones(view.base.shape, bool)
        places = device.asarray(np.arange(gaps.size).reshape(gaps.shape))
        # A lazy view negates the places.
        gaps.flat[np.abs(device.to_numpy(view.take(device.plain_xp, places)))] = False
        return gaps

    @contextmanager
    def calling(self) -> Iterator[None]:
        _calls.append(self)
        try:
            yield
        finally:
            _calls.pop()

    def _send(self, name: str, host: np.ndarray, may_change: bool) -> Any:
        sent = self._refilled(name, host)
        if sent is None:
            mark = OUTPUT if may_change else INPUT
            banded = Banded.around(host, self._device, mark) if self._guarded else None
            array = banded.array if banded else self._device.asarray(host)
            sent = _Sent(array, host, banded, may_change)
        if sent.banded:
            self._banded.append((name, sent.banded))
        self._sent[name] = sent
        return sent.array

    def _refilled(self, name: str, host: np.ndarray) -> _Sent | None:
        """The earlier call's array with these values; ``None`` if it cannot take them."""
        old = self._reusable.get(name)
        if old is None or (old.host.shape, old.host.dtype) != (host.shape, host.dtype):
            return None
        array = old.array
        if getattr(array, "requires_grad", False):
            # The kernel made it a leaf of PyTorch's autograd, which would add to its old gradient.
            array = array.detach()
        if old.may_change or not identical(old.host, host):
            try:
                array[...] = self._device.asarray(host)
            except Exception:
                # Libraries with immutable arrays refuse in different ways.
                return None
            if not identical(self._device.viewed(array), host):
                return None
        return _Sent(array, host, old.banded, old.may_change)

    def _viewed(self, name: str, view: View, may_change: bool) -> Any:
        device = self._device
        if not device.has_namespace:
            raise UnsupportedError(f"{device.name} has no array namespace to make a view with")
        if (base := self._bases.get(id(view.base))) is None:
            whole = f"the array that {name} is a view of"
            base = self._bases[id(view.base)] = self._send(whole, view.base, may_change)
            if not may_change:
                self._inputs.append((whole, base, view.base))
            elif self._guarded:
                self._written_views.append((name, base, view))
        lazy = device.member("lazy_view")(base) if view.is_lazy else None
        return view.take(device.plain_xp, base) if lazy is None else lazy


_calls: list[Placement] = []


def running_call() -> Placement | None:
    """The call whose kernel is running. While a failure is shrunk, it is of another case."""
    return _calls[-1] if _calls else None


def identical(a: np.ndarray, b: np.ndarray) -> bool:
    if a.shape != b.shape or a.dtype.newbyteorder("=") != b.dtype.newbyteorder("="):
        return False
    if a.nbytes <= _FEW_BYTES:
        return _has_equal_values(a, b)
    is_same = a.ctypes.data == b.ctypes.data and a.strides == b.strides
    return is_same or all(_has_equal_values(*chunks) for chunks in in_chunks(a, b))


def _has_equal_values(a: np.ndarray, b: np.ndarray) -> bool:
    # A trip to the device and back need not keep the bits of a NaN.
    return a.tobytes() == b.tobytes() or bool(np.all((a == b) | ((a != a) & (b != b))))
