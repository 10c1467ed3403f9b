"""Seeded inputs on the host, and the views that some of them become on the device."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..devices.host import numpy_dtype
from ..judge.roundoff import SMALLEST_NORMAL

Shape: TypeAlias = int | Sequence[int]

VIEWS = ("sliced", "transposed", "broadcast")

REAL_OF = {"complex64": "float32", "complex128": "float64"}
# What lies between the elements of a sliced view: it shows in any result that reads it.
_FILLER = 1000


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """How to make an array on the device: send `base` there, then apply `take(xp, base)`."""

    base: np.ndarray
    take: Callable[[Any, Any], Any]
    is_lazy: bool = False
    """`take` only conjugates or negates, which a library may do without moving any data."""


class Draw:
    """Makes the arrays of one case, rounded to `dtype` unless a method is given another."""

    def __init__(self, dtype: str, *key: object) -> None:
        self.dtype = dtype
        digest = hashlib.sha256(repr(key).encode()).digest()
        self.rng = np.random.default_rng(int.from_bytes(digest, "little"))
        self._views: list[tuple[np.ndarray, View]] = []

    def in_dtype(self, dtype: str) -> Draw:
        """Return the same draw for an array that has another dtype."""
        other = copy.copy(self)
        other.dtype = dtype
        return other

    @property
    def is_complex(self) -> bool:
        return self.dtype in REAL_OF

    @property
    def real_dtype(self) -> str:
        return REAL_OF.get(self.dtype, self.dtype)

    @property
    def tiny(self) -> float:
        """A scale that float16 cannot hold, for the dtypes that can."""
        return 1.0 if self.dtype == "float16" else 2.0**-30

    @property
    def repeats(self) -> int:
        """The most times that one element stands in a view made so far."""
        return max([1, *(x.size // max(view.base.size, 1) for x, view in self._views)])

    def array(self, values: Any, dtype: str | None = None) -> np.ndarray:
        """Round `values`. Subnormals become zero, since a right kernel may read them as such."""
        dtype = dtype or self.dtype
        with np.errstate(all="ignore"):
            x = np.asarray(values).astype(numpy_dtype(dtype), order="C")
            if dtype in SMALLEST_NORMAL:
                x[np.abs(x) < SMALLEST_NORMAL[dtype]] = 0
        return x

    def standard_normal(self, shape: Shape, dtype: str | None = None) -> Any:
        """Return values that are not yet rounded. They are complex if the dtype is."""
        values = self.rng.standard_normal(shape)
        is_complex = (dtype or self.dtype) in REAL_OF
        return values + 1j * self.rng.standard_normal(shape) if is_complex else values

    def normal(self, shape: Shape, scale: Any = 1.0, dtype: str | None = None) -> np.ndarray:
        return self.array(self.standard_normal(shape, dtype) * scale, dtype)

    def uniform(
        self, shape: Shape, low: float, high: float, dtype: str | None = None
    ) -> np.ndarray:
        values: Any = self.rng.uniform(low, high, shape)
        if (dtype or self.dtype) in REAL_OF:
            values = values + 1j * self.rng.uniform(low, high, shape)
        return self.array(values, dtype)

    def sliced(self, x: np.ndarray) -> np.ndarray:
        """Return `x` as a slice that is offset on each axis, and has a step of 2 on the last."""
        index = (*[slice(1, None)] * (x.ndim - 1), slice(1, None, 2))
        base = np.full((*(n + 1 for n in x.shape[:-1]), 2 * x.shape[-1] + 1), _FILLER)
        base = base.astype(x.dtype)
        base[index] = x
        return self.with_view(x, View(base, lambda xp, base: base[index]))

    def transposed(self, x: np.ndarray, order: Sequence[int] | None = None) -> np.ndarray:
        """Return `x` with its axes stored in `order`, outermost first; by default in reverse."""
        order = range(x.ndim)[::-1] if order is None else order
        back = tuple(int(axis) for axis in np.argsort(order))
        base = np.ascontiguousarray(x.transpose(order))
        return self.with_view(x, View(base, lambda xp, base: xp.permute_dims(base, back)))

    def broadcast(self, x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
        """Return `x` repeated to `shape` by strides of zero."""
        whole = np.broadcast_to(x, shape)
        return self.with_view(whole, View(x, lambda xp, base: xp.broadcast_to(base, tuple(shape))))

    def view(self, kind: str | None, x: np.ndarray) -> np.ndarray:
        """Return `x` as a view of the named kind. ``broadcast`` repeats its first slice."""
        if kind is None:
            return x
        if kind == "broadcast":
            return self.broadcast(x[:1], x.shape)
        return {"sliced": self.sliced, "transposed": self.transposed}[kind](x)

    def view_of(self, x: np.ndarray) -> View | None:
        return next((view for made, view in self._views if made is x), None)

    def with_view(self, values: np.ndarray, view: View) -> np.ndarray:
        """Return a copy of `values`, which `view` makes on the device."""
        values = values.copy()
        self._views.append((values, view))
        return values
