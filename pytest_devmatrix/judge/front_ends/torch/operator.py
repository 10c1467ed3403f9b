"""One call of an ATen operator, which can be made again on NumPy's arrays in double precision."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from ..memory import wide_dtype


@dataclass(frozen=True, slots=True)
class _Operand:
    """Stands for a tensor among an operator's arguments."""

    index: int


def name_of(op: Any) -> str:
    """Return an operator's name without its overload, as ``add`` for ``aten.add.Tensor``.

    One that is not ATen's keeps its namespace, as ``mine.add`` does.
    """
    name = str(op.overloadpacket.__name__)
    return name if op.namespace == "aten" else f"{op.namespace}.{name}"


def dtype_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def is_inexact(dtype: Any) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def widened(dtype: Any) -> Any:
    return getattr(torch, wide_dtype(dtype_of(dtype)).name)


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from tensors_in(part)


def map_tensors(function: Any, value: Any) -> Any:
    if isinstance(value, torch.Tensor | _Operand):
        return function(value)
    if type(value) in (list, tuple):
        return type(value)(map_tensors(function, part) for part in value)
    return value


def arguments_of(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Return all of a call's arguments by the names in the operator's schema, in its order."""
    names, defaults = _schema(op)
    given = {**defaults, **dict(zip(names, args, strict=False)), **kwargs}
    return {name: given[name] for name in names if name in given}


@cache
def _schema(op: Any) -> tuple[list[str], dict[str, Any]]:
    listed = op._schema.arguments
    # A schema gives these as numbers, which the operator would not take back.
    kept = (x for x in listed if x.name not in ("dtype", "layout", "memory_format"))
    return [x.name for x in listed], {
        x.name: x.default_value for x in kept if x.has_default_value()
    }


def tensor_of(x: np.ndarray) -> Any:
    """Return a tensor that shares the memory of `x`, and must not be written to."""
    if min(x.strides, default=0) < 0:
        return torch.from_numpy(x.copy())
    # PyTorch has no read-only tensors, and would warn of such an array.
    interface = {**x.__array_interface__, "data": (x.ctypes.data, False)}
    return torch.from_numpy(np.asarray(SimpleNamespace(__array_interface__=interface, base=x)))


class Operator:
    """An operator with all its arguments but the tensors, which are its operands.

    Parameters
    ----------
    unread
        The arguments of which it uses only the shape. They are no operands.
    """

    def __init__(self, op: Any, arguments: Mapping[str, Any], unread: Collection[str] = ()) -> None:
        self.op, self.name = op, name_of(op)
        self.tensors: list[Any] = []
        """The operands that it was called with, until `dtypes` is known."""
        self.dtypes: tuple[str, ...] = ()
        """The real dtypes of its results."""

        def operand(x: Any) -> _Operand:
            self.tensors.append(x)
            return _Operand(len(self.tensors) - 1)

        self._arguments = {
            name: map_tensors(_shape_only if name in unread else operand, value)
            for name, value in arguments.items()
        }
        if isinstance(dtype := arguments.get("dtype"), torch.dtype):
            self._arguments["dtype"] = widened(dtype)

    def set_results(self, dtypes: Sequence[str]) -> None:
        self.tensors, self.dtypes = [], tuple(dtypes)

    def widen_results(self) -> None:
        """Have it compute in double precision, although no operand is a floating tensor."""
        if any(x.name == "dtype" for x in self.op._schema.arguments):
            self._arguments["dtype"] = getattr(torch, wide_dtype(self.dtypes[0]).name)

    def arguments(self, operands: Sequence[Any]) -> dict[str, Any]:
        """Return the arguments by name, with `operands` in the places of the tensors."""

        def filled(x: Any) -> Any:
            return operands[x.index] if isinstance(x, _Operand) else x

        return {name: map_tensors(filled, value) for name, value in self._arguments.items()}

    def returned(self, *operands: np.ndarray) -> Any:
        """Return what the operator itself returns."""
        return self.op(**self.arguments([tensor_of(np.asarray(x)) for x in operands]))

    def __call__(self, *operands: np.ndarray) -> list[np.ndarray]:
        return [
            np.asarray(y.numpy(force=True), wide_dtype(dtype))
            for y, dtype in zip(tensors_in(self.returned(*operands)), self.dtypes, strict=True)
        ]


def _shape_only(x: Any) -> Any:
    return torch.zeros((), dtype=widened(x.dtype)).expand(x.shape)
