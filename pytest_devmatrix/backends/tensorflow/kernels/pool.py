"""TensorFlow's pools."""

from __future__ import annotations

from functools import partial
from typing import Any

import tensorflow as tf

from reference_ops._geometry import Layout, Padding, Sizes, place_windows

from ....core.errors import UnsupportedError
from ...adapting import refuse
from .windows import in_layout, padding_of


def _pool(
    op: str,
    x: Any,
    window: Sizes,
    *,
    on_gpu: bool,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    layout: Layout = "channels_first",
    **others: Any,
) -> Any:
    refuse(f"tf.nn.{op}", others)
    windows = place_windows(
        x.shape, layout, window, stride=stride or window, padding=padding, dilation=dilation
    )
    taps, strides, dilations = (
        [getattr(slide, name) for slide in windows.slides]
        for name in ("taps", "stride", "dilation")
    )

    def kernel(x: Any, data_format: str) -> Any:
        pads = padding_of(padding, windows, data_format)
        if max(dilations) > 1:
            if max(strides) > 1 or pads != "VALID":
                raise UnsupportedError("tf.nn.pool dilates only at stride 1, with no padding")
            return tf.nn.pool(x, taps, op[:3].upper(), strides, pads, data_format, dilations)
        return getattr(tf.nn, f"{op}{x.ndim - 2}d")(x, taps, strides, pads, data_format)

    return in_layout(kernel, x, layout, on_gpu)


KERNELS = {op: partial(_pool, op) for op in ("max_pool", "avg_pool")}
