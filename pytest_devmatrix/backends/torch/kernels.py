"""PyTorch's own kernels, behind the signatures of `reference_ops`. It has no matrix logarithm."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from reference_ops._geometry import Layout, Sizes

from ...devices import Kernel
from ..adapting import FFT_OPS, conv_kernels, conv_windows, even_padding, permutation, pool_windows
from . import rnn_kernels


def _channels_first(x: Any, layout: Layout) -> Any:
    """PyTorch says channels last with strides, on a tensor whose axes stay in the usual order."""
    return x if layout == "channels_first" else x.movedim(-1, 1)


def _in_layout(y: Any, layout: Layout) -> Any:
    return y if layout == "channels_first" else y.movedim(1, -1)


def _conv(x: Any, w: Any, bias: Any = None, *, groups: int = 1, **options: Any) -> Any:
    windows = conv_windows(x, w, **options)
    stride, dilation = options.get("stride", 1), options.get("dilation", 1)
    pads = "same" if windows.padding == "same" else even_padding("PyTorch's convolution", windows)
    kernel = getattr(functional, f"conv{x.ndim - 2}d")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Using padding='same' with even kernel lengths")
        y = kernel(_channels_first(x, windows.layout), w, bias, stride, pads, dilation, groups)
    return _in_layout(y, windows.layout)


def _pool(op: str, x: Any, window: Sizes, layout: Layout = "channels_first", **options: Any) -> Any:
    """The options have PyTorch's names."""
    if op == "avg_pool":
        if "dilation" in options:
            raise NotImplementedError("PyTorch has no dilated average pooling")
        options.setdefault("count_include_pad", False)
    placing = {name: value for name, value in options.items() if name != "count_include_pad"}
    options["padding"] = even_padding(f"PyTorch's {op}", pool_windows(x, window, layout, **placing))
    kernel = getattr(functional, f"{op}{x.ndim - 2}d")
    return _in_layout(kernel(_channels_first(x, layout), window, **options), layout)


def _fft(kernel: Kernel, x: Any, axis: Any = None, axes: Any = None, **options: Any) -> Any:
    """PyTorch says ``dim`` for ``axis`` and ``axes``."""
    dim = axes if axis is None else axis
    return kernel(x, **options) if dim is None else kernel(x, dim=dim, **options)


def lu(a: Any, *, index_dtype: str = "int32") -> tuple[Any, Any]:
    # Unlike lu_factor, this form returns the factors of a singular matrix.
    packed, swaps, _ = torch.linalg.lu_factor_ex(a)
    perm = permutation(swaps.cpu().numpy() - 1, a.shape[-2], index_dtype)
    return packed, torch.as_tensor(perm, device=a.device)


def solve_triangular(
    a: Any, b: Any, *, lower: bool = False, adjoint: bool = False, unit_diagonal: bool = False
) -> Any:
    x = torch.linalg.solve_triangular(
        a.mH if adjoint else a,
        b[:, None] if b.ndim == 1 else b,
        upper=lower == adjoint,
        unitriangular=unit_diagonal,
    )
    return x[..., 0] if b.ndim == 1 else x


def _softmax(x: Any, *, axis: int = -1) -> Any:
    return torch.softmax(x, axis)


def _layer_norm(x: Any, weight: Any = None, bias: Any = None, *, eps: float = 1e-5) -> Any:
    return functional.layer_norm(x, x.shape[-1:], weight, bias, eps)


def _attention(q: Any, k: Any, v: Any, *, causal: bool = False, scale: float | None = None) -> Any:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=causal, scale=scale)


KERNELS: dict[str, Any] = {
    **conv_kernels(_conv),
    **{op: partial(_pool, op) for op in ("max_pool", "avg_pool")},
    **{op: partial(_fft, getattr(torch.fft, op)) for op in FFT_OPS},
    **rnn_kernels.KERNELS,
    "matmul": torch.matmul,
    "lu": lu,
    "solve_triangular": solve_triangular,
    "expm": torch.linalg.matrix_exp,
    "softmax": _softmax,
    "layer_norm": _layer_norm,
    "attention": _attention,
}
