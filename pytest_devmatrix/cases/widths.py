"""Calls on a device that has 64-bit dtypes only in a mode of its own, as JAX's do.

That mode changes what Python's numbers mean to a kernel, so a call gets it only if it needs it.
NumPy makes int64 of any label or position, which is no such need: int32 holds those too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..core.dtypes import NARROWED, dtype_name
from ..devices.host import needs_64_bits
from ..judge import trees
from ..judge.expectation import Expectation
from .instance import Instance

if TYPE_CHECKING:
    from ..devices import Device


def is_64_bit(instance: Instance, expectation: Expectation) -> bool:
    """Whether an argument or a result needs 64 bits, or an option names such a dtype."""
    options = instance.options.values()
    arguments = trees.flat((instance.positional, instance.options))
    return (
        any(isinstance(option, str) and option in NARROWED for option in options)
        or any(needs_64_bits(x, x.dtype.name) for x in arguments)
        or any(map(needs_64_bits, expectation.expected, expectation.dtypes))
    )


def present_dtype(device: Device, dtype: str) -> str:
    """Return the dtype that stands for `dtype` in the device's present mode."""
    return dtype if device.has_64_bits else NARROWED.get(dtype, dtype)


def narrowed(device: Device, array: Any) -> Any:
    """Return an argument as the device's library would have made it in its present mode."""
    if device.has_64_bits or (dtype := dtype_name(array.dtype)) not in NARROWED:
        return array
    return device.asarray(array, NARROWED[dtype])
