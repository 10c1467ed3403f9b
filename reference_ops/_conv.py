"""Convolution: the weights, as a matrix, times the gathered windows."""

from __future__ import annotations

import functools
import math
import operator
from dataclasses import dataclass

import numpy as np

from ._arrays import Array, Operands, is_complex, operands, require_cotangent
from ._geometry import (
    Layout,
    Padding,
    Sizes,
    Table,
    Windows,
    join_shape,
    place_windows,
    split_shape,
    whole_number,
)
from ._windows import blocks, scatter, take, with_padding

# A tile of windows is best kept in cache; a tiny one costs more in calls than it saves in memory.
_CACHED_TILE = 2**19
_SMALLEST_TILE = 2**14
# With fewer columns than this, a matrix product is slow and its result is mostly overhead.
_NARROWEST_TILE = 128
# Building a table of indices takes this many arrays of the table's size.
_TABLE_COPIES = 4


@np.errstate(all="ignore")
def conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    groups: int = 1,
    layout: Layout = "channels_first",
) -> Array:
    """Cross-correlate `x` with the filters `w`, over 1 to 3 spatial dimensions.

    ``y[n, o, p] = bias[o] + sum(w[o, c, k] * x[n, first + c, p * stride + k * dilation - before])``
    over ``c`` and ``k``, where ``first`` is the first input channel in the group of ``o``, and `x`
    is zero on the padding. Nothing is flipped or conjugated.

    It reads its windows a tile at a time. So in single and double precision its peak memory stays
    under four times its input plus output, once those hold some 20,000 elements.

    Parameters
    ----------
    x : array
        ``(batch, in, *spatial)``, or ``(batch, *spatial, in)`` if channels come last.
    w : array
        ``(out, in / groups, *kernel)``, in either layout.
    bias : array, optional
        ``(out,)``.
    stride, dilation : int, or one for each spatial dimension
        The step between windows, and between the taps of a window.
    padding : str, int or sequence
        ``"valid"`` adds none. ``"same"`` adds enough for ``ceil(size / stride)`` outputs, with any
        odd element at the end, and ``"same_lower"`` puts that at the start. An int pads every
        side; a sequence has an int or a ``(before, after)`` pair for each dimension.
    groups : int
        Input and output channels are cut into this many runs, each convolved by itself.
    layout : {"channels_first", "channels_last"}
        Of `x` and of the result.

    Returns
    -------
    array
        ``(batch, out, *windows)`` in `layout`, in the dtype that the arrays promote to.

    Examples
    --------
    >>> import numpy as np
    >>> conv(np.array([[[1.0, 2, 3, 4]]]), np.array([[[1.0, 10]]]), padding="same")
    array([[[21., 32., 43.,  4.]]])
    """
    ops = operands(optional=["bias"], x=x, w=w, bias=bias)
    plan = _plan(ops, x, w, bias, stride, padding, dilation, groups, layout)
    x, w, bias = ops.arrays
    y = _correlate(plan, x, w)
    if bias is not None:
        y = y + ops.xp.reshape(bias, (plan.groups, plan.outputs, 1))
    return ops.result(plan.in_layout(y, plan.outputs, plan.windows.output_shape))


@np.errstate(all="ignore")
def conv_vjp(
    cotangent: Array,
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    groups: int = 1,
    layout: Layout = "channels_first",
) -> tuple[Array, Array, Array | None]:
    """The gradients of `conv`.

    With ``y = W @ patches(x)``, ``d_w`` is ``cotangent @ patches(x)ᴴ``, and ``d_x`` is
    ``Wᴴ @ cotangent`` added back to where each patch came from.

    Parameters
    ----------
    cotangent : array
        The gradient of the loss with respect to the result, in its shape.
    x, w, bias, stride, padding, dilation, groups, layout
        As for `conv`.

    Returns
    -------
    d_x, d_w, d_bias : array
        Each in its argument's shape and dtype; `d_bias` is ``None`` if `bias` is.

    Examples
    --------
    >>> import numpy as np
    >>> conv_vjp(np.ones((1, 1, 2)), np.array([[[1.0, 2, 3]]]), np.array([[[1.0, 10]]]))
    (array([[[ 1., 11., 10.]]]), array([[[3., 5.]]]), None)
    """
    ops = operands(optional=["bias"], x=x, w=w, bias=bias, cotangent=cotangent)
    plan = _plan(ops, x, w, bias, stride, padding, dilation, groups, layout)
    xp, windows, batch = ops.xp, plan.windows, plan.windows.batch
    require_cotangent(cotangent, join_shape(batch, w.shape[0], windows.output_shape, layout))
    wide_x, wide_w, _, d_y = ops.arrays

    d_y = xp.reshape(plan.batch_last(d_y), (plan.groups, plan.outputs, windows.count * batch))
    d_x, d_w = _pull_back(plan, d_y, wide_x, wide_w)
    d_x = plan.in_layout(d_x, plan.inputs, windows.input_shape)
    d_bias = None
    if bias is not None:
        d_bias = ops.gradient(xp.reshape(xp.sum(d_y, axis=-1), bias.shape), bias)
    return ops.gradient(d_x, x), ops.gradient(xp.reshape(d_w, w.shape), w), d_bias


def depthwise_conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    layout: Layout = "channels_first",
) -> Array:
    """`conv` with a group for each input channel.

    Parameters
    ----------
    w : array
        ``(in * multiplier, 1, *kernel)``. Output ``o`` reads input channel ``o // multiplier``.
    x, bias, stride, padding, dilation, layout
        As for `conv`.

    Returns
    -------
    array
        ``(batch, in * multiplier, *windows)`` in `layout`.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.array([[[1.0, 2, 3], [10, 20, 30]]])
    >>> depthwise_conv(x, np.array([[[1.0, 1]], [[-1, 1]]]))
    array([[[ 3.,  5.],
            [10., 10.]]])
    """
    groups = _depthwise_groups(x, w, layout)
    return conv(
        x, w, bias, stride=stride, padding=padding, dilation=dilation, groups=groups, layout=layout
    )


def depthwise_conv_vjp(
    cotangent: Array,
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: Sizes = 1,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    layout: Layout = "channels_first",
) -> tuple[Array, Array, Array | None]:
    """The gradients of `depthwise_conv`.

    Parameters
    ----------
    cotangent : array
        The gradient of the loss with respect to the result, in its shape.
    x, w, bias, stride, padding, dilation, layout
        As for `depthwise_conv`.

    Returns
    -------
    d_x, d_w, d_bias : array
        As for `conv_vjp`.

    Examples
    --------
    >>> import numpy as np
    >>> x, w = np.array([[[1.0, 2, 3]]]), np.array([[[1.0, 10]]])
    >>> depthwise_conv_vjp(np.ones((1, 1, 2)), x, w, np.zeros(1))
    (array([[[ 1., 11., 10.]]]), array([[[3., 5.]]]), array([2.]))
    """
    return conv_vjp(
        cotangent,
        x,
        w,
        bias,
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=_depthwise_groups(x, w, layout),
        layout=layout,
    )


@dataclass(frozen=True, slots=True)
class _ConvPlan:
    """The checked sizes of one call, and its arrays as matrices.

    The work is done with the batch axis last, so that a group is one large matrix product and
    each index of a table moves a whole run of memory.
    """

    ops: Operands
    windows: Windows
    groups: int
    inputs: int
    """Input channels in each group."""
    outputs: int
    """Output channels in each group."""

    @property
    def rows(self) -> int:
        """How many elements of x lie under one tap of one window."""
        return self.groups * self.inputs * self.windows.batch

    @property
    def _order(self) -> tuple[int, ...]:
        last = len(self.windows.slides) + 1
        if self.windows.layout == "channels_first":
            return (*range(1, last + 1), 0)
        return (last, *range(1, last), 0)

    def batch_last(self, x: Array) -> Array:
        """``(channel, *spatial, batch)``, from the caller's layout."""
        return self.ops.xp.permute_dims(x, self._order)

    def in_layout(self, x: Array, channels: int, spatial: tuple[int, ...]) -> Array:
        """Undo `batch_last`, for a result with `channels` in each group."""
        x = self.ops.xp.reshape(x, (self.groups * channels, *spatial, self.windows.batch))
        return self.ops.xp.permute_dims(x, tuple(map(self._order.index, range(x.ndim))))

    def image(self, x: Array) -> Array:
        """``(channel, position, batch)``, with a zero at the last position."""
        shape = (self.groups * self.inputs, self.windows.size, self.windows.batch)
        return with_padding(self.ops, self.ops.xp.reshape(self.batch_last(x), shape), 0.0, axis=1)

    def patches(self, image: Array, table: Table) -> Array:
        """``(group, input channel × tap, window × batch)``."""
        taps, count = table.shape
        shape = (self.groups, self.inputs * taps, count * self.windows.batch)
        return self.ops.xp.reshape(take(self.ops, image, table, axis=1), shape)

    def filters(self, w: Array, taps: slice) -> Array:
        """``(group, output channel, input channel × tap)``."""
        xp, count = self.ops.xp, taps.stop - taps.start
        if count < self.windows.taps:
            w = xp.reshape(w, (*w.shape[:2], self.windows.taps))[..., taps]
        return xp.reshape(w, (self.groups, self.outputs, self.inputs * count))


def _correlate(plan: _ConvPlan, x: Array, w: Array) -> Array:
    """``(group, output channel, window × batch)``, a tile of taps and windows at a time."""
    windows = plan.windows
    channels = plan.groups * plan.outputs
    elements = plan.rows * windows.size + channels * windows.count * windows.batch
    limit = max(elements // 2, _SMALLEST_TILE)
    each = plan.rows + _TABLE_COPIES
    narrowest = each * min(windows.count, math.ceil(_NARROWEST_TILE / max(windows.batch, 1)))
    if narrowest * windows.taps <= limit:
        tap_blocks = [slice(0, windows.taps)]
    else:
        # Part of the taps also needs a copy of that part of w.
        tap_blocks = list(blocks(windows.taps, narrowest + channels * plan.inputs, limit))
    most_taps = tap_blocks[0].stop
    limit = min(limit, max(_CACHED_TILE, narrowest * most_taps))

    image = plan.image(x)
    tiles = []
    for some in blocks(windows.count, each * most_taps, limit):
        terms = (
            plan.filters(w, taps) @ plan.patches(image, windows.table(taps, some))
            for taps in tap_blocks
        )
        tiles.append(functools.reduce(operator.add, terms))
    return plan.ops.xp.concat(tiles, axis=-1)


def _pull_back(plan: _ConvPlan, d_y: Array, x: Array, w: Array) -> tuple[Array, Array]:
    """``d_x`` as ``(channel, position, batch)`` and ``d_w`` as ``(out, input channel, tap)``."""
    xp, windows = plan.ops.xp, plan.windows
    if is_complex(x):
        x, w = xp.conj(x), xp.conj(w)
    image = plan.image(x)
    d_x, d_w = None, []
    for taps in blocks(windows.taps, plan.rows * windows.count):
        table = windows.table(taps)
        d_filters = d_y @ plan.patches(image, table).mT
        d_w.append(xp.reshape(d_filters, (*w.shape[:2], len(table))))
        d_patches = plan.filters(w, taps).mT @ d_y
        d_patches = xp.reshape(d_patches, (image.shape[0], table.size, windows.batch))
        part = scatter(plan.ops, d_patches, table, windows.size, axis=1)
        d_x = part if d_x is None else d_x + part
    return d_x, xp.concat(d_w, axis=-1)


def _plan(
    ops: Operands,
    x: Array,
    w: Array,
    bias: Array | None,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    groups: int,
    layout: Layout,
) -> _ConvPlan:
    _, channels, _ = split_shape(x.shape, layout)
    shapes = f"x of shape {tuple(x.shape)} ({layout}) and w of shape {tuple(w.shape)}"
    if w.ndim != x.ndim:
        raise ValueError(f"w must be (out, in / groups, *kernel), with x's rank, but got {shapes}")
    groups = whole_number("groups", groups, 1, shapes)
    if channels % groups or w.shape[0] % groups:
        raise ValueError(
            f"groups={groups} must divide both the {channels} input channels and the "
            f"{w.shape[0]} output channels of {shapes}"
        )
    if w.shape[1] != channels // groups:
        raise ValueError(
            f"w must have {channels // groups} input channels on axis 1 with groups={groups}, "
            f"but got {shapes}"
        )
    if bias is not None and tuple(bias.shape) != (w.shape[0],):
        raise ValueError(
            f"bias must have shape ({w.shape[0]},) for w of shape {tuple(w.shape)}, "
            f"but has {tuple(bias.shape)}"
        )
    windows = place_windows(
        x.shape,
        layout,
        tuple(w.shape[2:]),
        stride=stride,
        padding=padding,
        dilation=dilation,
        window_name=f"the kernel in w of shape {tuple(w.shape)}",
    )
    return _ConvPlan(ops, windows, groups, channels // groups, w.shape[0] // groups)


def _depthwise_groups(x: Array, w: Array, layout: Layout) -> int:
    operands(x=x, w=w)
    _, channels, _ = split_shape(x.shape, layout)
    if w.ndim != x.ndim or w.shape[1] != 1 or channels == 0 or w.shape[0] % channels:
        raise ValueError(
            f"w must be (a multiple of {channels}, 1, *kernel) for x of shape {tuple(x.shape)} "
            f"({layout}), which must have channels, but has shape {tuple(w.shape)}"
        )
    return channels
