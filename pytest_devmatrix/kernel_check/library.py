"""What `check_kernel` needs to know of the library whose arrays it is given."""

from __future__ import annotations

import copy
import random
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from inspect import ismodule
from typing import Any

import numpy as np

from ..cases.bands import filler
from ..cases.draw import View
from ..core.device import DeviceInfo
from ..core.dtypes import DTYPES
from ..devices import Device
from ..judge import trees
from ..judge.front_ends.memory import row_major

__tracebackhide__ = True

# A copy is as badly aligned as the array, since kernels have other paths for such arrays.
_ALIGNMENT = 16


@dataclass(frozen=True, slots=True)
class Layout:
    """How an array lies in memory, in elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    def span(self, itemsize: int) -> tuple[int, int]:
        """Return the place of the first element in a vector that holds a copy, and its length."""
        if 0 in self.shape:
            return 0, 0
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        first = self.offset % max(_ALIGNMENT // itemsize, 1) - sum(min(r, 0) for r in reaches)
        return first, first + sum(max(reach, 0) for reach in reaches) + 1

    def is_plain(self, itemsize: int) -> bool:
        """Whether an ordinary copy lies in this way."""
        first, size = self.span(itemsize)
        return not size or (self.strides == row_major(self.shape) and not first)

    def view(self, host: np.ndarray, take: Callable[[Any, Layout], Any]) -> View | None:
        """Return how to lay out `host` in this way; ``None`` if an ordinary copy will do.

        `take` makes the array from a vector on the device. The gaps in that vector hold NaN.
        """
        if self.is_plain(host.itemsize):
            return None
        first, size = self.span(host.itemsize)
        base = np.full(size, filler(host.dtype), host.dtype)
        strides = [stride * host.itemsize for stride in self.strides]
        np.lib.stride_tricks.as_strided(base[first:], self.shape, strides)[...] = host
        within = Layout(self.shape, self.strides, first)
        return View(base, lambda xp, vector: take(vector, within))


class Library:
    """The defaults are those of a library with no modules, strides or changeable arrays."""

    name: str
    """That of its front end in `judge.front_ends`."""

    def owns(self, value: object) -> bool:
        """Whether `value` is one of its arrays."""
        raise NotImplementedError

    def device_of(self, arrays: Sequence[Any]) -> Device:
        """Return the device on which a call with these arrays runs."""
        raise NotImplementedError

    def as_reference(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return the function in the form that the library's front end can follow."""
        return function

    def scalar(self, number: complex, device: Device | None) -> Any:
        """Return a Python number in a result as an array. The reference has no `device`."""
        raise NotImplementedError

    def view_like(self, array: Any, host: np.ndarray) -> View | None:
        """Return how to give a copy the strides of `array`, whose values `host` has."""
        return None

    def like(self, copy: Any, array: Any, *, is_for_reference: bool) -> Any:
        """Return `copy` with whatever else of `array` a function could tell."""
        return copy

    def state_of(self, value: object) -> Mapping[str, Any]:
        """Return by name a module's parameters and buffers, or the arrays of another object."""
        found = (pair for name, x in _fields(value).items() for pair in trees.arrays(x, name))
        return {name: x for name, x in found if self.owns(x)}

    def with_state(
        self, modules: Sequence[tuple[Any, Mapping[str, Any]]], function: Callable[[], Any]
    ) -> Any:
        """Call `function` while each module has the given arrays for its state."""
        return function()

    def rebuilt(self, module: Any, copy_of: Mapping[int, Any]) -> Any:
        """Return a module that cannot be changed as a new one, with copies for its arrays' ids."""
        if not (held := _fields(module)):
            return module
        other = copy.copy(module)
        for name, value in held.items():
            if trees.has_arrays(value):
                copies = trees.map_arrays(lambda x: copy_of.get(id(x), x), value)
                object.__setattr__(other, name, copies)
        return other

    def opened(self, result: Any) -> Any:
        """Return a result that is an object, or a container of the library's, as a plain one."""
        return _fields(result) or result

    def wants_gradient(self, array: Any) -> bool:
        """Whether the array itself asks for its gradient to be judged."""
        return False

    def differentiated(
        self,
        function: Callable[[Sequence[Any]], Sequence[Any]],
        arrays: Sequence[Any],
        cotangents: Mapping[int, tuple[str, Any]] | None,
    ) -> Sequence[Any]:
        """Call `function`, whose gradients for `arrays` are wanted.

        Without `cotangents` this returns its results. With them it returns those gradients.
        They have a name and an array for the places of some results.
        """
        if arrays:
            raise ValueError(f"gradients=True needs autodiff, which {self.name} does not have")
        return function(arrays)

    def has_gradient(self, result: Any) -> bool:
        """Whether a floating result of `differentiated` depends on its arrays."""
        return True

    def base_of(self, result: Any) -> Any:
        """Return the array of which `result` is a view for autodiff; otherwise `result` itself."""
        return result

    def sources(self, results: Iterable[Any]) -> dict[int, Any]:
        """Return by their ids the arrays that autodiff would give gradients to, from `results`."""
        return {}

    def filled(self, captured: Sequence[tuple[Any, Any]]) -> AbstractContextManager[object]:
        """Give each of the arrays that `sources` found the memory of another, for a while."""
        return nullcontext()

    @contextmanager
    def generators_kept(self, device: Device) -> Iterator[None]:
        """Put back the state of the global random generators."""
        states = random.getstate(), np.random.get_state()
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])


def _fields(value: Any) -> dict[str, Any]:
    """Return the attributes of a dataclass, or of a plain object that holds arrays."""
    if trees.is_array(value) or trees.children(value) is not None:
        return {}
    if is_dataclass(type(value)):
        return {field.name: getattr(value, field.name, None) for field in fields(value)}
    attributes = {} if callable(value) or ismodule(value) else getattr(value, "__dict__", {})
    return attributes if trees.has_arrays(attributes) else {}


def library_of(values: Collection[object]) -> Library | None:
    """Return the library of the arrays and modules among `values`, without importing any."""
    for library in _loaded():
        if any(library.owns(value) or library.state_of(value) for value in values):
            return library
    return None


def _loaded() -> Iterable[Library]:
    # NumPy comes last: its arrays may stand beside another library's, as tables of constants.
    names = [name for name in ("torch", "jax", "numpy") if name in sys.modules]
    return (import_module(f"{__package__}.{name}").LIBRARY for name in names)


def device_at(backend: str, platform: str, native: Any) -> Device:
    """Return a device that needs no probe, since the caller has arrays on it."""
    facts = {"backend": backend, "platform": platform}
    info = DeviceInfo(facts, frozenset(DTYPES), frozenset({"eager"}), frozenset({"ieee"}))
    device = Device(import_module(f"..backends.{backend}", __package__).BACKEND(), info)
    device.native = native
    return device
