"""A backend's own kernels and autodiff, with the signatures of `reference_ops`."""

from __future__ import annotations

from ..cases.autodiff import autodiff_of, backend_kernel, vjp_of
from ..core.errors import UnsupportedError
from ..devices import Device, Kernel
from ..ops import builtin_op


def native_kernel(device: Device, op: str, phase: str) -> Kernel:
    """The backend's own `op`, or its gradient. Raises `UnsupportedError` if it has none."""
    if phase == "backward" and (by_hand := backend_kernel(device, "kernel", f"{op}_vjp")):
        return by_hand
    forward = backend_kernel(device, "kernel", op)
    if forward is None:
        raise UnsupportedError(f"{device.backend} has no {op} of its own")
    if phase == "forward":
        return forward
    differentiable, results = builtin_op(op).differentiable, (object(), object())
    is_whole = differentiable(results) is results
    return vjp_of(autodiff_of(device), forward, None if is_whole else differentiable)
