"""The switches for rounding inside CuPy's products: TF32, and sums kept in 16 bits.

Every use of a private name of CuPy is here. ``CUPY_TF32`` is read once and cached, and the cache
can be reached only by private names.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from ...core.private_names import MovedNameError

# From cuBLAS's cublasMath_t. CuPy has no names for them.
_TF32_TENSOR_OP_MATH = 3
_DISALLOW_REDUCED_PRECISION_REDUCTION = 16


def cublas_mode(precision: str) -> int:
    tf32 = _TF32_TENSOR_OP_MATH if precision == "tf32" else 0
    return tf32 | _DISALLOW_REDUCED_PRECISION_REDUCTION


@contextmanager
def math_mode(cupy: Any, precision: str) -> Iterator[None]:
    """Set what CuPy's compute type does not reach, on this thread's cuBLAS handle.

    A batched product never reads the compute type, so only this gives it TF32. And by default
    cuBLAS may split a long sum of 16-bit products, and add up the parts in 16 bits.
    """
    with ExitStack() as stack:
        try:
            cublas, handle = cupy.cuda.cublas, cupy.cuda.device.get_cublas_handle()
        except (ImportError, RuntimeError):
            # Without cuBLAS a product raises this again, and other kernels need no mode.
            pass
        else:
            before = cublas.getMathMode(handle)
            stack.callback(quietly, cublas.setMathMode, handle, before)
            cublas.setMathMode(handle, cublas_mode(precision))
        yield


@contextmanager
def float32_precision(cupy: Any, precision: str) -> Iterator[None]:
    switch = _switch(cupy)
    if switch is None:
        if (precision == "tf32") != (int(os.environ.get("CUPY_TF32", "0")) > 0):
            raise RuntimeError(
                f"{MovedNameError('cupy._core:set_compute_type')}; or run the cells of the "
                f"precision {precision} with CUPY_TF32={int(precision == 'tf32')}"
            )
        yield
        return
    read, write, compute_types = switch
    # complex64 shares the setting of float32.
    before = read(cupy.float32)
    try:
        write(cupy.float32, compute_types[precision])
        yield
    finally:
        quietly(write, cupy.float32, before)


def quietly(restore: Any, *arguments: Any) -> None:
    """A dead device fails these calls too; the health check reports it, against the right cell."""
    with suppress(RuntimeError):
        restore(*arguments)


def _switch(cupy: Any) -> tuple[Any, Any, dict[str, int]] | None:
    try:
        core = cupy._core
        kinds = core._routines_linalg
        compute_types = {"ieee": kinds.COMPUTE_TYPE_DEFAULT, "tf32": kinds.COMPUTE_TYPE_TF32}
        return core.get_compute_type, core.set_compute_type, compute_types
    except AttributeError:
        return None
