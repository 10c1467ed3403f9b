"""The switches for rounding inside CuPy's products: TF32, and sums kept in 16 bits.

Every use of a private name of CuPy is here. ``CUPY_TF32`` is read once and cached, and the cache
can be reached only by private names.
"""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from ...core.private_names import MovedNameError
from ...devices.settings import GlobalSetting, set_to

# From cuBLAS's cublasMath_t. CuPy has no names for them.
_TF32_TENSOR_OP_MATH = 3
_DISALLOW_REDUCED_PRECISION_REDUCTION = 16


def cublas_mode(precision: str) -> int:
    tf32 = _TF32_TENSOR_OP_MATH if precision == "tf32" else 0
    return tf32 | _DISALLOW_REDUCED_PRECISION_REDUCTION


def math_mode(cupy: Any, precision: str) -> AbstractContextManager[None]:
    """Set what CuPy's compute type does not reach, on this thread's cuBLAS handle.

    A batched product never reads the compute type, so only this gives it TF32. And by default
    cuBLAS may split a long sum of 16-bit products, and add up the parts in 16 bits.
    """
    try:
        cublas, handle = cupy.cuda.cublas, cupy.cuda.device.get_cublas_handle()
    except (ImportError, RuntimeError):
        # Without cuBLAS a product raises this again, and other kernels need no mode.
        return nullcontext()
    mode = GlobalSetting(partial(cublas.getMathMode, handle), partial(cublas.setMathMode, handle))
    return set_to(mode, cublas_mode(precision))


def float32_precision(cupy: Any, precision: str) -> AbstractContextManager[None]:
    try:
        read, write = cupy._core.get_compute_type, cupy._core.set_compute_type
        kinds = cupy._core._routines_linalg
        wanted = kinds.COMPUTE_TYPE_TF32 if precision == "tf32" else kinds.COMPUTE_TYPE_DEFAULT
    except AttributeError:
        if (precision == "tf32") == (int(os.environ.get("CUPY_TF32", "0")) > 0):
            return nullcontext()
        raise RuntimeError(
            f"{MovedNameError('cupy._core:set_compute_type')}; or run the cells of the "
            f"precision {precision} with CUPY_TF32={int(precision == 'tf32')}"
        ) from None
    # complex64 shares the setting of float32.
    return set_to(GlobalSetting(partial(read, cupy.float32), partial(write, cupy.float32)), wanted)
