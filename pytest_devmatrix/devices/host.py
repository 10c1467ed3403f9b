"""Bringing any library's array to NumPy, and rounding on the host."""

from __future__ import annotations

import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakSet

from ..core.dtypes import ML_DTYPES, NARROWED, dtype_name

if TYPE_CHECKING:
    import numpy as np


class _ArrayOwner(Protocol):
    def reads(self, array: Any) -> bool: ...
    def to_numpy(self, array: Any) -> np.ndarray: ...


readers: WeakSet[_ArrayOwner] = WeakSet()
"""The devices in use whose backends read arrays back in a way of their own."""
opaque_types: WeakSet[type] = WeakSet()
"""The types of the arrays that backends have made which show no shape or no dtype."""


def to_host(array: Any) -> np.ndarray:
    """Any library's array in NumPy, with its dtype. The result may share memory with it."""
    import numpy as np

    if type(array) is not np.ndarray and not np.isscalar(array):
        for device in tuple(readers):
            if device.reads(array):
                return device.to_numpy(array)
    return plain_host_array(array)


def needs_64_bits(values: np.ndarray, dtype: str) -> bool:
    """Whether `dtype` is double precision, or the values are integers that overflow 32 bits."""
    if dtype not in NARROWED:
        return False
    return "int" not in dtype or bool((values.astype(NARROWED[dtype]) != values).any())


def plain_host_array(array: Any) -> np.ndarray:
    """`to_host` for the built-in libraries and the standard protocols."""
    import numpy as np

    if _is_instance(array, "torch", "Tensor"):
        return _from_torch(array)
    if _is_instance(array, "cupy", "ndarray"):
        return np.asarray(array.get())
    if type(array).__module__.startswith("array_api_strict."):
        return np.asarray(array.to_device(sys.modules["array_api_strict"].Device()))
    if hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray):
        try:
            if hasattr(array, "__array__"):
                return np.asarray(array)
        except (TypeError, RuntimeError):
            # Libraries refuse an implicit copy from an accelerator, but grant an explicit one.
            with suppress(Exception):
                return np.from_dlpack(array, device="cpu")
            raise
        except ValueError:
            name = dtype_name(getattr(array, "dtype", None))
            if name not in ML_DTYPES or not hasattr(array, "__array_namespace__"):
                raise
            # Python's buffers have no such dtype, but float32 holds every value of it.
            xp = array.__array_namespace__()
            return plain_host_array(xp.astype(array, xp.float32)).astype(numpy_dtype(name))
        return np.from_dlpack(array, device="cpu")
    host = np.asarray(array)
    if host.dtype == object and host.ndim == 0 and host[()] is array and hasattr(array, "shape"):
        raise TypeError(
            f"cannot read a {type(array).__name__} back to NumPy: "
            "give it __array__ or __dlpack__, or define to_numpy() on its backend"
        )
    return host


def _is_instance(array: Any, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(array, kind)


def _from_torch(tensor: Any) -> np.ndarray:
    import numpy as np

    torch = sys.modules["torch"]
    tensor = tensor.detach()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    tensor = tensor.cpu().resolve_conj().resolve_neg()
    if tensor._is_zerotensor():
        # Autograd gives some gradients of zero as tensors that have no memory.
        tensor = tensor.clone()
    if (name := str(tensor.dtype).removeprefix("torch.")) in ML_DTYPES:
        bits = tensor.view(torch.int16 if name == "bfloat16" else torch.int8)
        return np.asarray(bits.numpy()).view(numpy_dtype(name))
    if tensor.dtype == torch.complex32:
        # NumPy has no such dtype; this one holds every value of it.
        tensor = tensor.to(torch.complex64)
    return np.asarray(tensor.numpy())


def numpy_dtype(name: str) -> np.dtype[Any]:
    import numpy as np

    if name in ML_DTYPES:
        # Importing it teaches NumPy the name.
        import ml_dtypes  # noqa: F401
    return np.dtype(name)


def float_info(name: str) -> Any:
    """Return the ``finfo`` of a dtype.

    ``ml_dtypes`` can take most of a second to import, so only its own dtypes load it.
    """
    return import_module("ml_dtypes" if name in ML_DTYPES else "numpy").finfo(numpy_dtype(name))


def rounded(host: np.ndarray, name: str) -> np.ndarray:
    """A new, contiguous, writable array of dtype `name`, rounded once to the nearest value."""
    import numpy as np

    with np.errstate(over="ignore", under="ignore"):
        if host.dtype.name in ML_DTYPES and name != host.dtype.name:
            host = host.astype(np.float32)
        elif name in ML_DTYPES and host.dtype.itemsize >= 4 and host.dtype != np.float32:
            host = _single_rounded_to_odd(host.astype(np.float64))
        return np.array(host, dtype=numpy_dtype(name), order="C")


def _single_rounded_to_odd(double: np.ndarray) -> np.ndarray:
    # ml_dtypes goes through float32, and so rounds twice. That is harmless if the first rounding
    # is to odd (Boldo and Melquiond's method).
    import numpy as np

    single = double.astype(np.float32)
    bits = single.view(np.uint32)
    bits -= np.abs(single) > np.abs(double)
    bits |= single != double
    return single
