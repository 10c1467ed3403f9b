"""MLX's own kernels, behind the signatures of `reference_ops`.

Its convolution and pools put the channels last. It has no matrix exponential or logarithm.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import mlx.core as mx
import numpy as np
from mlx import nn

from reference_ops._geometry import Layout, Sizes

from ...core.errors import UnsupportedError
from .. import adapting
from ..adapting import conv_windows, even_padding, permutation, pool_windows, refuse
from . import rnn_kernels


def _channels_last(x: Any, layout: Layout) -> Any:
    return x if layout == "channels_last" else mx.moveaxis(x, 1, -1)


def _in_layout(y: Any, layout: Layout) -> Any:
    return y if layout == "channels_last" else mx.moveaxis(y, -1, 1)


def _conv(x: Any, w: Any, bias: Any = None, *, groups: int = 1, **options: Any) -> Any:
    windows = conv_windows(x, w, **options)
    slides, layout = windows.slides, windows.layout
    x, w = _channels_last(x, layout), _channels_last(w, "channels_first")
    strides, before, after, dilations = (
        [getattr(slide, name) for slide in slides]
        for name in ("stride", "before", "after", "dilation")
    )
    if bias is None:
        y = mx.conv_general(x, w, strides, (before, after), dilations, groups=groups)
        return _in_layout(y, layout)
    if before != after:
        raise UnsupportedError("only mlx.nn's layers add a bias, and they pad both sides alike")
    # Conv1d takes numbers, and Conv3d has no groups.
    placing = [each[0] if x.ndim == 3 else tuple(each) for each in (strides, before, dilations)]
    grouped = {"groups": groups} if groups > 1 else {}
    layer = getattr(nn, f"Conv{x.ndim - 2}d")(groups, 1, 1, *placing, **grouped)
    layer.weight, layer.bias = w, bias
    return _in_layout(layer(x), layout)


def _pool(
    kind: str, x: Any, window: Sizes, *, count_include_pad: bool = False, **options: Any
) -> Any:
    name = f"{kind}Pool{x.ndim - 2}d"
    refuse(f"mlx.nn.{name}", [option for option in options if option in ("dilation", "ceil_mode")])
    windows = pool_windows(x, window, **options)
    slides, layout, pads = windows.slides, windows.layout, even_padding(f"mlx.nn.{name}", windows)
    if kind == "Avg" and any(pads) and not count_include_pad:
        raise NotImplementedError(f"mlx.nn.{name} always counts the padding")
    layer = getattr(nn, name)([s.taps for s in slides], [s.stride for s in slides], pads)
    return _in_layout(layer(_channels_last(x, layout)), layout)


def _lu(a: Any, *, index_dtype: str = "int32") -> tuple[Any, Any]:
    packed, swaps = mx.linalg.lu_factor(a)
    mx.eval(swaps)
    perm = permutation(np.asarray(swaps), a.shape[-2], index_dtype)
    return packed, mx.array(perm, getattr(mx, index_dtype))


def _solve_triangular(a: Any, b: Any, *, lower: bool = False, **others: Any) -> Any:
    refuse("mx.linalg.solve_triangular", [name for name in others if others[name]])
    return mx.linalg.solve_triangular(a, b, upper=not lower)


def _layer_norm(x: Any, weight: Any = None, bias: Any = None, *, eps: float = 1e-5) -> Any:
    return mx.fast.layer_norm(x, weight, bias, eps)


def _attention(q: Any, k: Any, v: Any, *, causal: bool = False, scale: float | None = None) -> Any:
    mask = None
    if causal:
        # MLX's own "causal" lines up the last query with the last key, and the reference the first.
        queries, keys = q.shape[-2], k.shape[-2]
        mask = "causal" if queries == keys else mx.tri(queries, keys, 0, dtype=mx.bool_)
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    return mx.fast.scaled_dot_product_attention(q, k, v, scale=scale, mask=mask)


KERNELS: dict[str, Any] = {
    **adapting.conv_kernels(_conv),
    **adapting.fft_kernels(mx.fft),
    **rnn_kernels.KERNELS,
    "max_pool": partial(_pool, "Max"),
    "avg_pool": partial(_pool, "Avg"),
    "matmul": mx.matmul,
    "lu": _lu,
    "solve_triangular": _solve_triangular,
    "softmax": partial(mx.softmax, axis=-1),
    "layer_norm": _layer_norm,
    "attention": _attention,
}
