"""Pooling: the maximum or the mean of each window."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ._arrays import Array, DType, Namespace, Operands, constant, operands, require_cotangent
from ._geometry import Layout, Padding, Sizes, Slide, Table, Windows, join_shape, place_windows
from ._windows import blocks, gather, readers, scatter, take, with_padding

# Small arrays are best read in one call; past this size, a tap at a time is faster.
_TAP_BLOCK = 2**15


@np.errstate(all="ignore")
def max_pool(
    x: Array,
    window: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    layout: Layout = "channels_first",
) -> Array:
    """The largest input in each window, over 1 to 3 spatial dimensions.

    Padding never wins. A window that holds a NaN gives NaN, and one with no input gives -inf.

    Parameters
    ----------
    x : array
        Real. ``(batch, channels, *spatial)``, or ``(batch, *spatial, channels)``.
    window : int, or one for each spatial dimension
        How many taps the window has.
    stride : int, or one for each spatial dimension, optional
        The step between windows; by default `window`.
    ceil_mode : bool
        Add a last window that overhangs the padded input, if the whole ones leave some of it
        over and the new one starts before the end padding.
    padding, dilation, layout
        As for `conv`.

    Returns
    -------
    array
        ``(batch, channels, *windows)`` in `layout`, in the dtype of `x`.

    Examples
    --------
    >>> import numpy as np
    >>> max_pool(np.array([[[-3.0, -1, -4, -2, -5]]]), 2, ceil_mode=True)
    array([[[-1., -2., -5.]]])
    """
    ops = operands(x=x, real_only=True)
    plan = _plan(ops, x, window, stride, padding, dilation, ceil_mode, layout)
    highest = functools.partial(_maximum, ops.xp)
    return ops.result(plan.reduce(ops.arrays[0], -np.inf, highest, ops.xp.maximum))


@np.errstate(all="ignore")
def max_pool_vjp(
    cotangent: Array,
    x: Array,
    window: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    layout: Layout = "channels_first",
) -> tuple[Array]:
    """The gradient of `max_pool`.

    Each window credits its first maximum in row-major order, or its first NaN if it has one. A
    window with no input credits nothing.

    Parameters
    ----------
    cotangent : array
        The gradient of the loss with respect to the result, in its shape.
    x, window, stride, padding, dilation, ceil_mode, layout
        As for `max_pool`.

    Returns
    -------
    (d_x,) : tuple of one array
        In the shape and dtype of `x`.

    Examples
    --------
    >>> import numpy as np
    >>> max_pool_vjp(np.array([[[1.0, 10]]]), np.array([[[5.0, 5, 2, 7]]]), 2)
    (array([[[ 1.,  0.,  0., 10.]]]),)
    """
    ops = operands(x=x, cotangent=cotangent, real_only=True)
    plan = _plan(ops, x, window, stride, padding, dilation, ceil_mode, layout)
    require_cotangent(cotangent, plan.windows.shape(plan.windows.output_shape))
    xp, axis, windows = ops.xp, plan.axis, plan.windows
    x_flat = xp.reshape(ops.arrays[0], windows.shape([windows.size]))
    image = with_padding(ops, x_flat, -np.inf, axis)
    d_y = xp.reshape(ops.arrays[1], windows.shape([1, windows.count]))

    def credit(some: slice) -> Array:
        table = windows.table(slice(None), some)
        patches = gather(ops, image, table, axis)
        wins = (patches == _maximum(xp, patches, axis=axis, keepdims=True)) | xp.isnan(patches)
        # Indices rise in row-major order and padding has the highest, so the least is the first.
        index = plan.spread(table)
        first = xp.min(xp.where(wins, index, windows.size), axis=axis, keepdims=True)
        shares = xp.where(index == first, d_y[(slice(None),) * (axis + 1) + (some, ...)], 0.0)
        shares = xp.reshape(shares, windows.shape([table.size]))
        return scatter(ops, shares, table, windows.size, axis)

    parts = map(credit, blocks(windows.count, windows.batch * windows.channels * windows.taps))
    d_x = functools.reduce(operator.add, parts)
    return (ops.gradient(xp.reshape(d_x, x.shape), x),)


@np.errstate(all="ignore")
def avg_pool(
    x: Array,
    window: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    layout: Layout = "channels_first",
) -> Array:
    """The mean of each window, over 1 to 3 spatial dimensions.

    Parameters
    ----------
    x : array
        Real or complex. ``(batch, channels, *spatial)``, or ``(batch, *spatial, channels)``.
    count_include_pad : bool
        Count taps on the padding, as zeros, in the divisor. Otherwise a window with no input gives
        NaN. Taps that overhang the padding under `ceil_mode` never count.
    window, stride, padding, dilation, ceil_mode, layout
        As for `max_pool`.

    Returns
    -------
    array
        ``(batch, channels, *windows)`` in `layout`, in the dtype of `x`.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.array([[[2.0, 4, 6, 8]]])
    >>> avg_pool(x, 2, padding=1)
    array([[[2., 5., 8.]]])
    >>> avg_pool(x, 2, padding=1, count_include_pad=True)
    array([[[1., 5., 4.]]])
    """
    ops = operands(x=x)
    plan = _plan(ops, x, window, stride, padding, dilation, ceil_mode, layout)
    sums = plan.reduce(ops.arrays[0], 0.0, ops.xp.sum, operator.add)
    return ops.result(sums / plan.divisors(count_include_pad))


@np.errstate(all="ignore")
def avg_pool_vjp(
    cotangent: Array,
    x: Array,
    window: Sizes,
    *,
    stride: Sizes | None = None,
    padding: Padding = "valid",
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    layout: Layout = "channels_first",
) -> tuple[Array]:
    """The gradient of `avg_pool`: each input gets the cotangent over the divisor, from each window.

    Parameters
    ----------
    cotangent : array
        The gradient of the loss with respect to the result, in its shape.
    x, window, stride, padding, dilation, ceil_mode, count_include_pad, layout
        As for `avg_pool`.

    Returns
    -------
    (d_x,) : tuple of one array
        In the shape and dtype of `x`.

    Examples
    --------
    >>> import numpy as np
    >>> avg_pool_vjp(np.array([[[1.0, 10]]]), np.zeros((1, 1, 3)), 2, stride=1)
    (array([[[0.5, 5.5, 5. ]]]),)
    """
    ops = operands(x=x, cotangent=cotangent)
    plan = _plan(ops, x, window, stride, padding, dilation, ceil_mode, layout)
    require_cotangent(cotangent, plan.windows.shape(plan.windows.output_shape))
    shares = ops.arrays[1] / plan.divisors(count_include_pad)
    return (ops.gradient(plan.sum_back(shares), x),)


@dataclass(frozen=True, slots=True)
class _PoolPlan:
    """The checked sizes of one call."""

    ops: Operands
    windows: Windows

    @property
    def axis(self) -> int:
        """The first spatial axis."""
        return 2 if self.windows.layout == "channels_first" else 1

    def spread(self, table: Table, dtype: DType = None) -> Array:
        """Put a table over the spatial axes on the device, to broadcast over the other two."""
        shape = join_shape(1, 1, table.shape, self.windows.layout)
        return constant(table.reshape(shape), self.ops.arrays[0], dtype)

    def divisors(self, count_include_pad: bool) -> Array:
        counts = (slide.covered(with_padding=count_include_pad) for slide in self.windows.slides)
        return self.spread(functools.reduce(np.multiply.outer, counts), self.ops.arrays[0].dtype)

    def reduce(
        self, x: Array, fill: float, over: Callable[..., Array], join: Callable[..., Array]
    ) -> Array:
        """Reduce each window: `over` an axis of taps, and `join` for two partial results.

        A maximum or sum over a box can be taken one dimension at a time, which reads far less.
        """
        for axis, slide in enumerate(self.windows.slides, start=self.axis):
            if slide.before or slide.after or slide.ceil_mode or not slide.size:
                x = with_padding(self.ops, x, fill, axis)
            parts = (
                over(gather(self.ops, x, table, axis), axis=axis)
                if len(table) > 1
                else take(self.ops, x, table, axis)
                for table in _tables(slide, x, axis)
            )
            x = functools.reduce(join, parts)
        return x

    def sum_back(self, y: Array) -> Array:
        """The adjoint of summing each window."""
        for axis, slide in enumerate(self.windows.slides, start=self.axis):
            y = with_padding(self.ops, y, 0.0, axis)
            tables = (_windows_over(table, slide) for table in _tables(slide, y, axis))
            parts = (self.ops.xp.sum(gather(self.ops, y, t, axis), axis=axis) for t in tables)
            y = functools.reduce(operator.add, parts)
        return y


def _maximum(xp: Namespace, x: Array, *, axis: int, keepdims: bool = False) -> Array:
    """NaN if there is one. JAX's own ``max`` can drop it, in a large array on a CPU."""
    has_nan = xp.any(xp.isnan(x), axis=axis, keepdims=keepdims)
    return xp.where(has_nan, math.nan, xp.max(x, axis=axis, keepdims=keepdims))


def _tables(slide: Slide, x: Array, axis: int) -> Iterator[Table]:
    """The table of one dimension, a block of taps at a time."""
    others = math.prod(x.shape[:axis]) * math.prod(x.shape[axis + 1 :])
    taps, windows = np.arange(slide.taps), np.arange(slide.count)
    for some in blocks(slide.taps, others * slide.count, _TAP_BLOCK):
        yield slide.table(taps[some], windows)


def _windows_over(table: Table, slide: Slide) -> Table:
    """Column ``i`` lists the windows in which `table` names input ``i``, then the padding."""
    window_of_entry = np.append(np.tile(np.arange(slide.count), len(table)), slide.count)
    return window_of_entry[readers(table, slide.size)]


def _plan(
    ops: Operands,
    x: Array,
    window: Sizes,
    stride: Sizes | None,
    padding: Padding,
    dilation: Sizes,
    ceil_mode: bool,
    layout: Layout,
) -> _PoolPlan:
    windows = place_windows(
        x.shape,
        layout,
        window,
        stride=window if stride is None else stride,
        padding=padding,
        dilation=dilation,
        ceil_mode=ceil_mode,
    )
    return _PoolPlan(ops, windows)
