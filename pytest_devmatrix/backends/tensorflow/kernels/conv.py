"""TensorFlow's convolutions."""

from __future__ import annotations

from functools import partial
from typing import Any

import tensorflow as tf

from reference_ops._geometry import Layout, Padding, Sizes, Windows, place_windows

from ....core.errors import UnsupportedError
from .windows import for_every_axis, in_layout, padding_of


def _conv(
    op: str,
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    on_gpu: bool,
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    groups: int = 1,
    layout: Layout = "channels_first",
) -> Any:
    """`groups` follows from the shape of the filter, and so does a depthwise convolution in 3-D."""
    windows = place_windows(
        x.shape, layout, tuple(w.shape[2:]), stride=stride, padding=padding, dilation=dilation
    )
    is_dilated = any(slide.dilation > 1 for slide in windows.slides)
    if is_dilated and (any(s.stride > 1 for s in windows.slides) or not isinstance(padding, str)):
        raise UnsupportedError("tf.nn.convolution dilates only at stride 1, with named padding")
    convolve = _depthwise if op == "depthwise_conv" and x.ndim < 5 else _grouped
    filters = tf.transpose(w, [*range(2, w.ndim), 1, 0])

    def kernel(x: Any, data_format: str) -> Any:
        y = convolve(x, filters, windows, padding_of(padding, windows, data_format), data_format)
        return y if bias is None else tf.nn.bias_add(y, bias, data_format)

    return in_layout(kernel, x, layout, on_gpu)


def _grouped(x: Any, filters: Any, windows: Windows, pads: Any, data_format: str) -> Any:
    strides = [slide.stride for slide in windows.slides]
    if not isinstance(pads, str):
        return tf.nn.conv2d(x, filters, strides, pads, data_format)
    dilations = [slide.dilation for slide in windows.slides]
    return tf.nn.convolution(x, filters, strides, pads, data_format, dilations)


def _depthwise(x: Any, filters: Any, windows: Windows, pads: Any, data_format: str) -> Any:
    first, last = windows.slides[0], windows.slides[-1]
    if first.stride != last.stride:
        raise UnsupportedError("tf.nn.depthwise_conv2d takes one stride for both axes")
    by_channel = [*filters.shape[:-2], x.shape[data_format.index("C")], -1]
    image_format = data_format if x.ndim == 4 else data_format.replace("W", "HW")
    strides = for_every_axis([first.stride] * 2, 1, image_format)
    convolve = partial(
        tf.nn.depthwise_conv2d, strides=strides, padding=pads, data_format=image_format
    )
    if x.ndim == 4:
        return convolve(
            x, tf.reshape(filters, by_channel), dilations=[first.dilation, last.dilation]
        )
    # A signal goes in as an image of one row.
    rows = image_format.index("H")
    filters = tf.reshape(filters, [1, *by_channel])
    return tf.squeeze(
        convolve(tf.expand_dims(x, rows), filters, dilations=[1, last.dilation]), rows
    )


KERNELS = {op: partial(_conv, op) for op in ("conv", "depthwise_conv")}
