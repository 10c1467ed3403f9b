"""TensorFlow's convolutions and pools."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from reference_ops._geometry import Sizes, Windows

from ...core.errors import UnsupportedError
from ..adapting import conv_windows, pool_windows, refuse


def _conv(op: str, x: Any, w: Any, bias: Any = None, *, on_gpu: bool, **options: Any) -> Any:
    # The groups follow from the shape of the filter, and so does a depthwise convolution in 3-D.
    options.pop("groups", None)
    windows = conv_windows(x, w, **options)
    is_dilated = any(slide.dilation > 1 for slide in windows.slides)
    is_strided = any(slide.stride > 1 for slide in windows.slides)
    if is_dilated and (is_strided or not isinstance(windows.padding, str)):
        raise UnsupportedError("tf.nn.convolution dilates only at stride 1, with named padding")
    convolve = _depthwise if op == "depthwise_conv" and x.ndim < 5 else _grouped
    filters = tf.transpose(w, [*range(2, w.ndim), 1, 0])

    def kernel(x: Any, data_format: str) -> Any:
        y = convolve(x, filters, windows, _padding_of(windows, data_format), data_format)
        return y if bias is None else tf.nn.bias_add(y, bias, data_format)

    return _in_layout(kernel, x, windows, on_gpu)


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
    strides = _for_every_axis([first.stride] * 2, 1, image_format)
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


def _pool(op: str, x: Any, window: Sizes, *, on_gpu: bool, **options: Any) -> Any:
    refuse(f"tf.nn.{op}", [name for name in options if name in ("ceil_mode", "count_include_pad")])
    windows = pool_windows(x, window, **options)
    taps, strides, dilations = (
        [getattr(slide, name) for slide in windows.slides]
        for name in ("taps", "stride", "dilation")
    )

    def kernel(x: Any, data_format: str) -> Any:
        pads = _padding_of(windows, data_format)
        if max(dilations) > 1:
            if max(strides) > 1 or pads != "VALID":
                raise UnsupportedError("tf.nn.pool dilates only at stride 1, with no padding")
            return tf.nn.pool(x, taps, op[:3].upper(), strides, pads, data_format, dilations)
        return getattr(tf.nn, f"{op}{x.ndim - 2}d")(x, taps, strides, pads, data_format)

    return _in_layout(kernel, x, windows, on_gpu)


def _in_layout(kernel: Callable[[Any, str], Any], x: Any, windows: Windows, on_gpu: bool) -> Any:
    """``kernel(x, data_format)``. The CPU's kernels want channels last, so there the axis moves."""
    spatial = "DHW"[2 - x.ndim :]
    if windows.layout == "channels_last":
        return kernel(x, f"N{spatial}C")
    if on_gpu:
        return kernel(x, f"NC{spatial}")
    y = kernel(tf.transpose(x, [0, *range(2, x.ndim), 1]), f"N{spatial}C")
    return tf.transpose(y, [0, x.ndim - 1, *range(1, x.ndim - 1)])


def _padding_of(windows: Windows, data_format: str) -> str | list[list[int]]:
    if windows.padding == "same_lower":
        raise NotImplementedError("TensorFlow has no padding='same_lower'")
    if isinstance(windows.padding, str):
        return windows.padding.upper()
    return _for_every_axis([[s.before, s.after] for s in windows.slides], [0, 0], data_format)


def _for_every_axis(spatial: list[Any], other: Any, data_format: str) -> list[Any]:
    return [other, *spatial, other] if data_format.endswith("C") else [other, other, *spatial]


KERNELS = {
    **{op: partial(_conv, op) for op in ("conv", "depthwise_conv")},
    **{op: partial(_pool, op) for op in ("max_pool", "avg_pool")},
}
