"""Moving arrays to the host and back."""

from __future__ import annotations

import array_api_compat
import numpy as np

from .._arrays import Array, array_namespace


def to_host(x: Array) -> Array:
    """`x` in the host's memory: a NumPy array, or a CPU tensor so that autograd still sees it."""
    if array_api_compat.is_torch_array(x) or array_api_compat.is_cupy_array(x):
        return array_api_compat.to_device(x, "cpu")
    if array_api_compat.is_numpy_array(x):
        return x
    if array_api_compat.is_jax_array(x):
        # A traced array has no device and no values; the compiler decides where it lives.
        return x if array_api_compat.device(x) is None else np.array(x)
    return np.from_dlpack(x, device="cpu", copy=True)


def from_host(x: Array, like: Array) -> Array:
    """Undo `to_host`."""
    device = array_api_compat.device(like)
    if array_api_compat.is_torch_array(x):
        return array_api_compat.to_device(x, device)
    return array_namespace(like).asarray(x, device=device)
