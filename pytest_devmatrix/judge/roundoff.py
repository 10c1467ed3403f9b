"""What each number format can hold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..devices.host import float_info, numpy_dtype

ROUNDOFF: Mapping[str, float] = {
    **dict.fromkeys(("float8_e5m2", "float8_e5m2fnuz"), 2.0**-3),
    **dict.fromkeys(("float8_e4m3fn", "float8_e4m3fnuz"), 2.0**-4),
    "bfloat16": 2.0**-8,
    "float16": 2.0**-11,
    "tf32": 2.0**-11,
    "float32": 2.0**-24,
    "complex64": 2.0**-24,
    "float64": 2.0**-53,
    "complex128": 2.0**-53,
}
"""The unit roundoff: the largest relative error of rounding to nearest."""

SMALLEST_NORMAL: Mapping[str, float] = {
    "float8_e4m3fn": 2.0**-6,
    "float8_e4m3fnuz": 2.0**-7,
    "float8_e5m2": 2.0**-14,
    "float8_e5m2fnuz": 2.0**-15,
    "float16": 2.0**-14,
    **dict.fromkeys(("bfloat16", "float32", "complex64"), 2.0**-126),
    **dict.fromkeys(("float64", "complex128"), 2.0**-1022),
}


def is_inexact(x: np.ndarray) -> bool:
    return x.dtype.type.__name__ in ROUNDOFF


def widen(x: np.ndarray) -> np.ndarray:
    """The same values in double precision; integers and booleans stay as they are."""
    if not is_inexact(x):
        return x
    with np.errstate(invalid="ignore"):
        return np.asarray(x, np.complex128 if x.dtype.kind == "c" else np.float64)


def in_chunks(*arrays: np.ndarray, out: Sequence[np.ndarray] = ()) -> Iterator[Any]:
    """Yield the same stretch of each array, short enough for a cache. `out` may be written."""
    modes: Any = [["readonly"]] * len(arrays) + [["readwrite"]] * len(out)
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    with np.nditer([*arrays, *out], flags, modes, buffersize=2**15) as chunks:
        yield from chunks


def storage_error(exact: np.ndarray, dtype: str) -> np.ndarray:
    """How far storing `exact` in `dtype` may move it.

    That is one unit in the last place, which admits a second rounding. A value too small to be
    normal may also be flushed to zero, as accelerators do.
    """
    size, tiny = np.abs(exact), SMALLEST_NORMAL[dtype]
    return np.where(size < tiny, tiny, 2 * ROUNDOFF[dtype] * size)


def without_overflow(actual: np.ndarray, exact: np.ndarray, bound: Any, dtype: str) -> np.ndarray:
    """`actual`, with `exact` in place of each element that is rightly too large for `dtype`.

    Such a value becomes infinite, or NaN in a dtype that has no infinity. Casts to 8 bits commonly
    saturate instead.
    """
    if dtype not in SMALLEST_NORMAL or exact.dtype.kind == "c":
        return actual
    kind = numpy_dtype(dtype)
    largest, size = float(float_info(dtype).max), np.abs(exact)
    with np.errstate(all="ignore"):
        if not (may_overflow := np.isfinite(exact) & (size + bound > largest)).any():
            return actual
        overflow = np.copysign(np.inf, exact).astype(kind).astype(np.float64)
    is_right = (actual == overflow) | (np.isnan(actual) & np.isnan(overflow))
    if kind.itemsize == 1:
        is_right |= (actual == np.copysign(largest, exact)) & (size >= largest)
    return np.where(may_overflow & is_right, exact, actual)
