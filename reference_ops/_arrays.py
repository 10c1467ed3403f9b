"""What every op does first and last: check its arrays, pick a dtype to work in, round once."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import array_api_compat
import numpy as np

Array: TypeAlias = Any
"""An array of NumPy, CuPy, PyTorch, JAX or any other library that follows the array API."""

Namespace: TypeAlias = Any
DType: TypeAlias = Any

_HALF = ("float16", "bfloat16")
_REAL = (*_HALF, "float32", "float64")
_COMPLEX = ("complex64", "complex128")


def dtype_name(dtype: DType) -> str:
    """The plain name of any library's dtype; ``isdtype`` cannot be used, as it rejects bfloat16."""
    if isinstance(dtype, np.dtype):
        return _numpy_name(dtype)
    return getattr(dtype, "name", None) or str(dtype).rpartition(".")[2]


@cache
def _numpy_name(dtype: np.dtype) -> str:
    """NumPy works the name out anew each time, which shows in a recurrent network's small steps."""
    return dtype.name


def is_complex(x: Array) -> bool:
    return dtype_name(x.dtype) in _COMPLEX


def array_namespace(*arrays: Array) -> Namespace:
    """NumPy has all that the ops use, and array-api-compat's copy of it is slow to import."""
    # torch.compile cannot follow a union of these types.
    if all(isinstance(x, (np.ndarray, np.generic)) for x in arrays):
        return np
    return array_api_compat.array_namespace(*arrays)


def constant(host: np.ndarray, like: Array, dtype: DType = None) -> Array:
    """Put a table that was computed on the host on the device of `like`.

    It is rounded to `dtype` before it travels, since some devices have no float64.
    """
    if dtype is not None:
        host = host.astype(dtype_name(dtype), copy=False)
    return array_namespace(like).asarray(host, device=array_api_compat.device(like))


@dataclass(frozen=True, slots=True)
class Operands:
    """The arrays of one call, in the dtype that the op works in."""

    xp: Namespace
    device: Any
    arrays: tuple[Array, ...]
    """In the order given; ``None`` stays ``None``. They may be the caller's own: never write."""
    dtype: DType
    """The working dtype: the operands' promoted dtype, and at least single precision."""
    result_dtype: DType

    def result(self, x: Array) -> Array:
        """Round to the dtype that the caller's operands promote to."""
        return self.xp.astype(x, self.result_dtype, copy=False)

    def gradient(self, x: Array, argument: Array) -> Array:
        """Give a gradient the dtype of its argument: real arguments get real gradients."""
        if is_complex(x) and not is_complex(argument):
            x = self.xp.real(x)
        return self.xp.astype(x, argument.dtype, copy=False)


def require_cotangent(cotangent: Array, shape: tuple[int, ...]) -> None:
    if tuple(cotangent.shape) != tuple(shape):
        raise ValueError(
            f"cotangent must have the result's shape {tuple(shape)}, "
            f"but has shape {tuple(cotangent.shape)}"
        )


def operands(*, real_only: bool = False, optional: Container[str] = (), **named: Array) -> Operands:
    """Check the arrays of one call, given by argument name, and widen them to a common dtype.

    Only those that `optional` names may be ``None``.

    Raises
    ------
    TypeError
        If one is not an array of an accepted dtype, or they belong to different libraries.
    """
    given = {name: x for name, x in named.items() if x is not None or name not in optional}
    accepted = _REAL if real_only else _REAL + _COMPLEX
    for name, x in given.items():
        if not array_api_compat.is_array_api_obj(x):
            raise TypeError(f"{name} must be an array, not {x if x is None else type(x).__name__}")
        if dtype_name(x.dtype) not in accepted:
            kind = "real floating-point" if real_only else "floating-point or complex"
            raise TypeError(
                f"{name} must be {kind}, but is {dtype_name(x.dtype)} of shape {tuple(x.shape)}"
            )
    try:
        xp = array_namespace(*given.values())
    except TypeError:
        kinds = ", ".join(f"{name} is {type(x).__module__}" for name, x in given.items())
        raise TypeError(f"the arrays must come from one library, but {kinds}") from None

    first = next(iter(given.values()))
    try:
        device = array_api_compat.device(first)
    except AttributeError:
        raise TypeError(
            f"the arrays of {xp.__name__} have no `device`, which the array API requires; "
            "convert them to NumPy first"
        ) from None
    names = {dtype_name(x.dtype) for x in given.values()}
    double = not names.isdisjoint(("float64", "complex128"))
    if names.isdisjoint(_COMPLEX):
        dtype = xp.float64 if double else xp.float32
    else:
        dtype = xp.complex128 if double else xp.complex64
    all_one_half = len(names) == 1 and not names.isdisjoint(_HALF)
    return Operands(
        xp=xp,
        device=device,
        arrays=tuple(x if x is None else xp.astype(x, dtype, copy=False) for x in named.values()),
        dtype=dtype,
        result_dtype=first.dtype if all_one_half else dtype,
    )
