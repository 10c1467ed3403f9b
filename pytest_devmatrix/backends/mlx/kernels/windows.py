"""MLX's convolution and the pools of ``mlx.nn``. Both put the channels last."""

from __future__ import annotations

from functools import partial
from typing import Any

import mlx.core as mx
from mlx import nn

from reference_ops._geometry import Layout, Padding, Sizes, place_windows, split_shape

from ....core.errors import UnsupportedError
from ...adapting import refuse


def _channels_last(x: Any, layout: Layout) -> Any:
    return x if layout == "channels_last" else mx.moveaxis(x, 1, -1)


def _in_layout(y: Any, layout: Layout) -> Any:
    return y if layout == "channels_last" else mx.moveaxis(y, -1, 1)


def _conv(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    groups: int = 1,
    layout: Layout = "channels_first",
) -> Any:
    slides = place_windows(
        x.shape, layout, w.shape[2:], stride=stride, padding=padding, dilation=dilation
    ).slides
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
    options = [each[0] if x.ndim == 3 else tuple(each) for each in (strides, before, dilations)]
    grouped = {"groups": groups} if groups > 1 else {}
    layer = getattr(nn, f"Conv{x.ndim - 2}d")(groups, 1, 1, *options, **grouped)
    layer.weight, layer.bias = w, bias
    return _in_layout(layer(x), layout)


def _depthwise_conv(
    x: Any, *weights: Any, layout: Layout = "channels_first", **options: Any
) -> Any:
    _, channels, _ = split_shape(x.shape, layout)
    return _conv(x, *weights, groups=channels, layout=layout, **options)


def _pool(
    kind: str,
    x: Any,
    window: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    count_include_pad: bool = False,
    layout: Layout = "channels_first",
    **others: Any,
) -> Any:
    name = f"{kind}Pool{x.ndim - 2}d"
    refuse(f"mlx.nn.{name}", others)
    slides = place_windows(
        x.shape, layout, window, stride=stride or window, padding=padding, dilation=1
    ).slides
    if padding in ("same", "same_lower") or any(s.before != s.after for s in slides):
        raise NotImplementedError(f"mlx.nn.{name} has no padding={padding!r}")
    pads = [slide.before for slide in slides]
    if kind == "Avg" and any(pads) and not count_include_pad:
        raise NotImplementedError(f"mlx.nn.{name} always counts the padding")
    layer = getattr(nn, name)([s.taps for s in slides], [s.stride for s in slides], pads)
    return _in_layout(layer(_channels_last(x, layout)), layout)


KERNELS = {
    "conv": _conv,
    "depthwise_conv": _depthwise_conv,
    "max_pool": partial(_pool, "Max"),
    "avg_pool": partial(_pool, "Avg"),
}
