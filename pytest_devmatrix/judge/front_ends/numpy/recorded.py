"""The array that a NumPy reference is given while it is recorded."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ...noise.array import INTO_PLAIN, METHODS
from ..memory import Buffer, Place

_DESCRIPTIONS = frozenset(
    ("dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size", "strides")
)


class Recorder(Protocol):
    namespace: Any

    def apply(self, function: Any, /, *arguments: Any, **options: Any) -> Any: ...
    def cast(self, x: Any, dtype: Any, copy: bool = True) -> Any: ...
    def escape(self, name: str, x: Recorded) -> np.ndarray: ...
    def refuse(self, what: str, advice: str = "") -> Exception: ...


@dataclass(frozen=True, eq=False)
class Block:
    """The memory of an array of the real dtype and of its views, with the tape's buffer for it."""

    whole: np.ndarray
    buffer: Buffer


class Recorded(NDArrayOperatorsMixin):
    """An array of the real dtype. NumPy settles each result's form from it, but not its values."""

    __slots__ = ("array", "block", "is_scalar", "recorder")
    device = "cpu"

    def __init__(self, recorder: Recorder, array: Any, block: Block) -> None:
        self.recorder, self.array, self.block = recorder, np.asarray(array), block
        self.is_scalar = False

    @property
    def place(self) -> Place:
        x = self.array
        offset = (x.ctypes.data - self.block.whole.ctypes.data) // x.itemsize
        strides = tuple(stride // x.itemsize for stride in x.strides)
        return Place(self.block.buffer, x.dtype.name, x.shape, strides, offset)

    def __repr__(self) -> str:
        return repr(self.array)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        if self.is_scalar and options.get("out", (None,))[0] is self:
            # NumPy's numbers cannot be changed: for them, `a += b` makes a new one.
            del options["out"]
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return self.recorder.apply(function, *inputs, **options)

    def __array_function__(
        self, function: Any, types: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]
    ) -> Any:
        return self.recorder.apply(function, *arguments, **options)

    def __array_namespace__(self, api_version: str | None = None) -> Any:
        return self.recorder.namespace

    def __getattr__(self, name: str) -> Any:
        if name in _DESCRIPTIONS:
            return getattr(self.array, name)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        if name in ("T", "mT", "real", "imag"):
            return self.recorder.apply(getattr, self, name)
        if name in ("reshape", "transpose", "flatten"):
            return partial(self.recorder.apply, partial(_method, name), self)
        if name == "copy":
            return lambda order="C": np.copy(self, order)
        if name not in METHODS:
            raise self.recorder.refuse(f"ndarray.{name}")
        return partial(getattr(np, name), self)

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        return self.recorder.apply(np.ndarray.__getitem__, self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.recorder.apply(np.ndarray.__setitem__, self, index, value)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return self.recorder.cast(self, dtype, copy)

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *arguments: Any, **options: Any) -> None:
        self[...] = np.sort(self, *arguments, **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self.array.dtype.kind not in "biu":
            raise self.recorder.refuse(*INTO_PLAIN)
        return np.array(self.recorder.escape("a conversion to a plain array", self), dtype)

    def item(self, *index: Any) -> Any:
        return self.recorder.escape("item()", self).item(*index)

    def tolist(self) -> Any:
        return self.recorder.escape("tolist()", self).tolist()

    def __bool__(self) -> bool:
        return bool(self.recorder.escape("bool(), as in an if statement", self.astype(bool)))

    def __index__(self) -> int:
        self.array.__index__()
        return int(self)

    def __int__(self) -> int:
        return int(self.recorder.escape("int()", self.astype(np.int64)))

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())


def _method(name: str, x: Any, /, *arguments: Any, **options: Any) -> Any:
    return getattr(x, name)(*arguments, **options)
