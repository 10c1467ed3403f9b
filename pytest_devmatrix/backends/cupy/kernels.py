"""CuPy's own kernels, behind the signatures of `reference_ops`. It has no matrix logarithm."""

from __future__ import annotations

import warnings
from importlib import import_module

import cupy

from ..adapting import fft_kernels
from ..numpy.kernels import scipy_kernels

# The import warns of CuPy's own use of its compiler, and fails wherever warnings are errors.
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental", FutureWarning)
    import_module("cupyx.scipy.signal")

KERNELS = {**scipy_kernels(cupy, "cupyx.scipy"), **fft_kernels(cupy.fft), "matmul": cupy.matmul}
