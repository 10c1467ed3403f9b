"""PyTorch's primitives that the error model knows by NumPy's names.

Each takes the operator's arguments by the names in its schema.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ...noise import kinds
from ...noise.array import Noisy
from .. import primitives

Formula = Callable[..., Any]


def _add(self: Any, other: Any, real_dtype: str, alpha: Any = 1, sign: int = 1) -> Any:
    if isinstance(other, float) and self.computation.runs.is_coarser(real_dtype):
        # PyTorch rounds a number to the tensor's dtype before it adds it.
        c = self.computation
        other = Noisy(c, c.runs.held(c.values(other), real_dtype))
    other = other if alpha == 1 else other * alpha
    return kinds.added(self, other if sign > 0 else -other)


def _div(self: Any, other: Any, rounding_mode: str | None = None, **_: Any) -> Any:
    if rounding_mode == "floor":
        return np.floor_divide(self, other)
    return np.trunc(self / other) if rounding_mode else self / other


def _pow(self: Any, exponent: Any, **_: Any) -> Any:
    return (
        np.square(self) if isinstance(exponent, int | float) and exponent == 2 else self**exponent
    )


def _binary(ufunc: np.ufunc, self: Any, other: Any, **_: Any) -> Any:
    return ufunc(self, other)


def _unary(function: Formula, self: Any, **_: Any) -> Any:
    return function(self)


def _axes(x: Any, dim: Any) -> Any:
    """PyTorch reduces all axes if it is given none, and lets a scalar have an axis."""
    if dim is None or dim in ([], ()) or not x.ndim:
        return None
    return dim if isinstance(dim, int) else tuple(dim)


def _reduce(function: Formula, self: Any, dim: Any = None, keepdim: bool = False, **_: Any) -> Any:
    return function(self, _axes(self, dim), keepdims=keepdim)


def _mean(self: Any, **arguments: Any) -> Any:
    total = _reduce(kinds.total, self, **arguments)
    return total / (self.size // max(total.size, 1))


def _var(
    self: Any, dim: Any = None, correction: Any = None, keepdim: bool = False, **_: Any
) -> Any:
    ddof = 1 if correction is None else correction
    return np.var(self, _axes(self, dim), ddof=ddof, keepdims=keepdim)


def _threshold_backward(grad_output: Any, self: Any, threshold: Any, **_: Any) -> Any:
    return np.where(self <= threshold, 0.0, grad_output)


FORMULAS: Mapping[str, Formula] = {
    **{
        name: partial(_binary, ufunc)
        for name, ufunc in {
            "eq": np.equal,
            "ne": np.not_equal,
            "lt": np.less,
            "le": np.less_equal,
            "gt": np.greater,
            "ge": np.greater_equal,
            "mul": np.multiply,
            **{name: getattr(np, name) for name in ("floor_divide", "fmod", "remainder")},
        }.items()
    },
    **{
        name: partial(_unary, getattr(np, name))
        for name in ("abs", "ceil", "floor", "reciprocal", "sign", "signbit", "sqrt", "trunc")
    },
    "mean": _mean,
    "prod": partial(_reduce, np.prod),
    "sum": partial(_reduce, kinds.total),
    "add": _add,
    "sub": partial(_add, sign=-1),
    "div": _div,
    "pow": _pow,
    "rsqrt": lambda self, **_: 1 / np.sqrt(self),
    "round": lambda self, decimals=0, **_: np.round(self, decimals),
    "sgn": partial(_unary, np.sign),
    "mm": lambda self, mat2, **_: self @ mat2,
    "bmm": lambda self, mat2, **_: self @ mat2,
    "cumprod": lambda self, dim, **_: np.cumprod(self, _axes(self, dim)).reshape(self.shape),
    "threshold_backward": _threshold_backward,
    "var": _var,
}


def _sort(self: Any, dim: int = -1, descending: bool = False, stable: Any = None) -> Any:
    if not self.ndim:
        return self, np.zeros_like(self, dtype=np.int64)
    keys = primitives.descending(self) if descending else self
    order = np.argsort(keys, dim, stable=stable or None)
    return np.take_along_axis(self, order, dim), order


def _topk(self: Any, k: int, dim: int = -1, largest: bool = True, **_: Any) -> Any:
    first = (slice(None),) * (dim % self.ndim) + (slice(k),) if self.ndim else ...
    return tuple(x[first] for x in _sort(self, dim, largest))


def _position(find: Formula, self: Any, dim: Any = None, keepdim: bool = False) -> Any:
    return find(self, _axes(self, dim), keepdims=keepdim)


def _extreme(value: Formula, find: Formula, self: Any, dim: int, keepdim: bool = False) -> Any:
    return _reduce(value, self, dim, keepdim), _position(find, self, dim, keepdim)


ORDERINGS: Mapping[str, Formula] = {
    "argmax": partial(_position, np.argmax),
    "argmin": partial(_position, np.argmin),
    "max": partial(_extreme, np.max, np.argmax),
    "min": partial(_extreme, np.min, np.argmin),
    "sort": _sort,
    "topk": _topk,
}
