"""The built-in axes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from .dtypes import DTYPES
from .ops import BUILTIN_OPS

AxisValue: TypeAlias = str | int | float | bool

OPS: tuple[str, ...] = tuple(op.name for op in BUILTIN_OPS)

BUILTIN_AXES: Mapping[str, tuple[AxisValue, ...]] = {
    "dtype": DTYPES,
    "op": OPS,
    # What an `ndim` argument takes if the marker does not say; any whole number may be named.
    "ndim": (1, 2, 3, 4, 5),
    "layout": ("channels_first", "channels_last"),
    "phase": ("forward", "backward", "second_order"),
    "mode": ("eager", "jit", "recompute", "offload", "graph"),
    "precision": ("ieee", "tf32"),
    "impl": ("reference", "native"),
}
