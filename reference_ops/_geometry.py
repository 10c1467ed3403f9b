"""Where the windows of a convolution or pool lie: integers on the host, no arrays of data."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Sizes: TypeAlias = int | Sequence[int]
Padding: TypeAlias = Literal["valid", "same", "same_lower"] | int | Sequence[int | Sequence[int]]
Layout: TypeAlias = Literal["channels_first", "channels_last"]
Table: TypeAlias = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Slide:
    """Windows along one dimension. A tap is one place in the window."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    ceil_mode: bool

    @property
    def count(self) -> int:
        span = (self.taps - 1) * self.dilation + 1
        steps, left_over = divmod(self.before + self.size + self.after - span, self.stride)
        whole = steps + 1
        starts_in_time = whole * self.stride < self.before + self.size
        return max(0, whole + (self.ceil_mode and left_over > 0 and starts_in_time))

    def table(self, taps: Table, windows: Table) -> Table:
        """The input under each tap (rows) of each window (columns); `size` stands for padding."""
        at = np.add.outer(taps * self.dilation - self.before, windows * self.stride)
        return np.where((at >= 0) & (at < self.size), at, self.size)

    def covered(self, *, with_padding: bool) -> Table:
        """How many taps of each window fall on the input, or on the padded input."""
        low, high = (-self.before, self.size + self.after) if with_padding else (0, self.size)
        starts = np.arange(self.count) * self.stride - self.before
        first, end = (
            np.clip(-((starts - at) // self.dilation), 0, self.taps) for at in (low, high)
        )
        covered: Table = end - first
        return covered


@dataclass(frozen=True, slots=True)
class Windows:
    """Windows over several dimensions. Inputs, taps and windows are numbered in row-major order."""

    slides: tuple[Slide, ...]
    layout: Layout = "channels_first"
    batch: int = 1
    channels: int = 1
    padding: Padding = "valid"
    """As the caller spelt it. The slides hold the amounts."""

    def shape(self, spatial: Sequence[int]) -> tuple[int, ...]:
        """The shape of an array like the input, but with these spatial axes."""
        return join_shape(self.batch, self.channels, spatial, self.layout)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(slide.size for slide in self.slides)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return tuple(slide.count for slide in self.slides)

    @property
    def size(self) -> int:
        return math.prod(self.input_shape)

    @property
    def taps(self) -> int:
        return math.prod(slide.taps for slide in self.slides)

    @property
    def count(self) -> int:
        return math.prod(self.output_shape)

    def table(self, taps: slice, windows: slice = slice(None)) -> Table:
        """As `Slide.table`, over the flattened input."""
        rows = np.arange(*taps.indices(self.taps))
        columns = np.arange(*windows.indices(self.count))
        table = np.zeros((rows.size, columns.size), dtype=np.intp)
        step = 1
        for slide in reversed(self.slides):
            rows, tap = np.divmod(rows, slide.taps)
            columns, window = np.divmod(columns, max(slide.count, 1))
            at = slide.table(tap, window)
            table += np.where(at < slide.size, at * step, self.size)
            step *= slide.size
        return np.minimum(table, self.size, out=table)


def split_shape(shape: Sequence[int], layout: Layout) -> tuple[int, int, tuple[int, ...]]:
    """The batch size, channel count and spatial shape of the argument ``x``."""
    if layout not in ("channels_first", "channels_last"):
        raise ValueError(f"layout must be 'channels_first' or 'channels_last', not {layout!r}")
    if not 3 <= len(shape) <= 5:
        raise ValueError(
            "x must have a batch axis, a channel axis and 1 to 3 spatial axes, "
            f"but has shape {tuple(shape)}"
        )
    if layout == "channels_first":
        return shape[0], shape[1], tuple(shape[2:])
    return shape[0], shape[-1], tuple(shape[1:-1])


def join_shape(
    batch: int, channels: int, spatial: Sequence[int], layout: Layout
) -> tuple[int, ...]:
    if layout == "channels_first":
        return (batch, channels, *spatial)
    return (batch, *spatial, channels)


def place_windows(
    shape: Sequence[int],
    layout: Layout,
    window: Sizes,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    window_name: str = "window",
) -> Windows:
    """Check an op's options against the `shape` of its argument ``x``."""
    batch, channels, spatial = split_shape(shape, layout)
    x = f"x of shape {tuple(shape)} ({layout})"
    taps = _sizes(window_name, window, len(spatial), x)
    strides = _sizes("stride", stride, len(spatial), x)
    dilations = _sizes("dilation", dilation, len(spatial), x)
    spans = tuple((k - 1) * d + 1 for k, d in zip(taps, dilations, strict=True))
    if isinstance(padding, str):
        pads = [_named_padding(padding, *dim) for dim in zip(spatial, spans, strides, strict=True)]
    else:
        pads = [_pair(pad, x) for pad in _per_dimension("padding", padding, len(spatial), x)]

    slides = tuple(
        Slide(size, k, s, d, before, after, bool(ceil_mode))
        for size, k, s, d, (before, after) in zip(
            spatial, taps, strides, dilations, pads, strict=True
        )
    )
    if any(slide.size > 0 and slide.count == 0 for slide in slides):
        raise ValueError(
            f"{window_name} spans {spans} with dilation {dilations}, which does not fit in {x} "
            f"with padding {tuple(pads)}"
        )
    return Windows(slides, layout, batch, channels, padding)


def whole_number(name: str, value: Any, least: int, context: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or _is_sequence(value):
        raise TypeError(f"{name} takes whole numbers, not {value!r}, for {context}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}, for {context}")
    return number


def _is_sequence(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _per_dimension(name: str, value: Any, rank: int, x: str) -> Sequence[Any]:
    if not _is_sequence(value):
        return (value,) * rank
    if len(value) != rank:
        lone_pair = name == "padding" and rank == 1 and len(value) == 2
        raise ValueError(
            f"{name} must have one entry for each of the {rank} spatial dimensions of {x}, "
            f"but is {value!r}"
            + (f"; for one (before, after) pair write ({tuple(value)!r},)" if lone_pair else "")
        )
    return tuple(value)


def _sizes(name: str, value: Sizes, rank: int, x: str) -> tuple[int, ...]:
    return tuple(whole_number(name, each, 1, x) for each in _per_dimension(name, value, rank, x))


def _pair(pad: Any, x: str) -> tuple[int, int]:
    sides = pad if _is_sequence(pad) else (pad, pad)
    if len(sides) != 2:
        raise ValueError(f"padding takes ints or (before, after) pairs, not {pad!r}, for {x}")
    before, after = (whole_number("padding", side, 0, x) for side in sides)
    return before, after


def _named_padding(name: str, size: int, span: int, stride: int) -> tuple[int, int]:
    if name == "valid":
        return 0, 0
    if name not in ("same", "same_lower"):
        raise ValueError(
            "padding must be 'valid', 'same', 'same_lower', an int, or an int or "
            f"(before, after) pair for each dimension, not {name!r}"
        )
    count = -(-size // stride)
    total = max(0, (count - 1) * stride + span - size)
    less, more = total // 2, total - total // 2
    return (less, more) if name == "same" else (more, less)
