"""CuPy's own kernels, behind the signatures of `reference_ops`. It has no matrix logarithm."""

from __future__ import annotations

import warnings
from importlib import import_module
from typing import Any

import cupy
from cupyx.scipy import linalg

from ..adapting import fft_kernels, permutation
from ..numpy.kernels import scipy_kernels

# The import warns of CuPy's own use of its compiler, and fails wherever warnings are errors.
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental", FutureWarning)
    import_module("cupyx.scipy.signal")


def lu(a: Any, *, index_dtype: str = "int32") -> tuple[Any, Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Diagonal number .* is exactly zero")
        packed, swaps = linalg.lu_factor(a)
    return packed, cupy.asarray(permutation(cupy.asnumpy(swaps), a.shape[-2], index_dtype))


def solve_triangular(
    a: Any, b: Any, *, lower: bool = False, adjoint: bool = False, unit_diagonal: bool = False
) -> Any:
    return linalg.solve_triangular(
        a, b, trans="C" if adjoint else "N", lower=lower, unit_diagonal=unit_diagonal
    )


KERNELS: dict[str, Any] = {
    **scipy_kernels(cupy, "cupyx.scipy"),
    **fft_kernels(cupy.fft),
    "matmul": cupy.matmul,
    "lu": lu,
    "solve_triangular": solve_triangular,
    "expm": linalg.expm,
}
