"""NumPy's and SciPy's own kernels, behind the signatures of `reference_ops`.

SciPy is optional, and so imported on use.
"""

from __future__ import annotations

import warnings
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from reference_ops._geometry import Sizes, join_shape

from ...devices import Kernel
from ..adapting import conv_kernels, conv_windows, fft_kernels, permutation, pool_windows, refuse

# SciPy has no other options of a window. Even these are applied to its arguments or its result.
_PLACING = ("stride", "layout")


def scipy_kernels(xp: Any, scipy: str) -> dict[str, Kernel]:
    """The kernels that a package like SciPy, named `scipy`, has for the arrays of `xp`."""
    return {
        **conv_kernels(partial(_conv, xp, f"{scipy}.signal")),
        "max_pool": partial(_pool, f"{scipy}.ndimage", "maximum_filter"),
        "avg_pool": partial(_pool, f"{scipy}.ndimage", "uniform_filter"),
        "lu": partial(_lu, xp, f"{scipy}.linalg"),
        "solve_triangular": partial(_solve_triangular, f"{scipy}.linalg"),
        "expm": lambda a: import_module(f"{scipy}.linalg").expm(a),
        "softmax": lambda x, *, axis=-1: import_module(f"{scipy}.special").softmax(x, axis),
    }


def _conv(
    xp: Any, module: str, x: Any, w: Any, bias: Any = None, *, groups: int = 1, **options: Any
) -> Any:
    """Call the correlation for each filter."""
    refuse(module, [o for o in options if o not in _PLACING] if bias is None else ["bias"])
    correlate, windows = import_module(module).correlate, conv_windows(x, w, **options)
    wanted = (slice(None), 0, *(slice(None, None, slide.stride) for slide in windows.slides))
    channel_axis = 1 if windows.layout == "channels_first" else -1
    inputs = xp.split(xp.moveaxis(x, channel_axis, 1), groups, axis=1)
    # Its correlation conjugates the filter.
    filters = w[:, None].conj()
    planes = [
        correlate(inputs[o * groups // len(w)], filters[o], "valid", "direct")[wanted]
        for o in range(len(w))
    ]
    return xp.stack(planes, axis=channel_axis)


def _pool(module: str, name: str, x: Any, window: Sizes, **options: Any) -> Any:
    """An image filter gives a result at every position, and the windows pick theirs."""
    refuse(module, [o for o in options if o not in _PLACING])
    windows = pool_windows(x, window, **options)
    slides, layout = windows.slides, windows.layout
    size = join_shape(1, 1, [slide.taps for slide in slides], layout)
    centres = [slice(s.taps // 2, s.taps // 2 + s.count * s.stride, s.stride) for s in slides]
    wanted = (..., *centres) if layout == "channels_first" else (..., *centres, slice(None))
    return getattr(import_module(module), name)(x, size)[wanted]


def _lu(xp: Any, module: str, a: Any, *, index_dtype: str = "int32") -> tuple[Any, Any]:
    linalg = import_module(module)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Diagonal number .* is exactly zero")
        packed, swaps = linalg.lu_factor(a)
    return packed, xp.asarray(permutation(swaps, a.shape[-2], index_dtype))


def _solve_triangular(module: str, a: Any, b: Any, *, adjoint: bool = False, **options: Any) -> Any:
    """The other options have SciPy's names."""
    solve = import_module(module).solve_triangular
    return solve(a, b, trans="C" if adjoint else "N", check_finite=False, **options)


def _logm(a: Any) -> Any:
    import scipy.linalg

    with warnings.catch_warnings():
        # These come from fixed thresholds that suit only double precision and a norm near 1.
        warnings.filterwarnings("ignore", "logm result may be inaccurate")
        warnings.filterwarnings("ignore", "The logm input matrix may be nearly singular")
        x = scipy.linalg.logm(a)
    # SciPy leaves out an imaginary part of zero.
    return x.astype(np.result_type(x.dtype, np.complex64), copy=False)


FROM_SCIPY: dict[str, Kernel] = {**scipy_kernels(np, "scipy"), "logm": _logm}
KERNELS: dict[str, Kernel] = {**FROM_SCIPY, **fft_kernels(np.fft), "matmul": np.matmul}
