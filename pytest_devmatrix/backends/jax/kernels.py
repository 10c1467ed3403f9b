"""JAX's own kernels, behind the signatures of `reference_ops`. It has no matrix logarithm."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

import jax
import numpy as np
from jax import lax

from reference_ops._geometry import Sizes, Slide, join_shape

from ..adapting import FFT_OPS, conv_kernels, conv_windows, pool_windows


def _conv(x: Any, w: Any, bias: Any = None, *, groups: int = 1, **options: Any) -> Any:
    windows = conv_windows(x, w, **options)
    slides, layout, padding = windows.slides, windows.layout, windows.padding
    spatial = "DHW"[-len(slides) :]
    axes = f"NC{spatial}" if layout == "channels_first" else f"N{spatial}C"
    y = lax.conv_general_dilated(
        x,
        w,
        window_strides=[slide.stride for slide in slides],
        padding=padding.upper()
        if isinstance(padding, str)
        else [(s.before, s.after) for s in slides],
        rhs_dilation=[slide.dilation for slide in slides],
        dimension_numbers=(axes, f"OI{spatial}", axes),
        feature_group_count=groups,
    )
    if bias is None:
        return y
    return y + bias.reshape(join_shape(1, len(bias), [1] * len(slides), layout))


def _pool(
    op: str, x: Any, window: Sizes, *, count_include_pad: bool = False, **options: Any
) -> Any:
    """JAX's neural network libraries make their pools of ``reduce_window``, as this does."""
    windows = pool_windows(x, window, **options)
    slides, layout, padding = windows.slides, windows.layout, windows.padding
    before = join_shape(0, 0, [slide.before for slide in slides], layout)
    after = join_shape(0, 0, [_end_padding(slide) for slide in slides], layout)
    is_named = isinstance(padding, str) and not options.get("ceil_mode")
    reduce_window = partial(
        lax.reduce_window,
        window_dimensions=join_shape(1, 1, [slide.taps for slide in slides], layout),
        window_strides=join_shape(1, 1, [slide.stride for slide in slides], layout),
        padding=str(padding).upper() if is_named else list(zip(before, after, strict=True)),
        window_dilation=join_shape(1, 1, [slide.dilation for slide in slides], layout),
    )
    if op == "max_pool":
        return reduce_window(x, np.array(-np.inf, x.dtype), lax.max)
    counts = reduce(np.multiply.outer, (s.covered(with_padding=count_include_pad) for s in slides))
    counts = counts.reshape(join_shape(1, 1, counts.shape, layout))
    # 16 bits cannot hold every count.
    counts = counts.astype(x.dtype if x.dtype.itemsize > 2 else np.float32)
    return (reduce_window(x, np.array(0, x.dtype), lax.add) / counts).astype(x.dtype)


def _end_padding(slide: Slide) -> int:
    """JAX has no ceil mode; the window that it adds is asked for as more padding."""
    end = (slide.count - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1
    return max(slide.after, end - slide.before - slide.size)


def lu(a: Any, *, index_dtype: str = "int32") -> tuple[Any, Any]:
    packed, _, perm = jax.lax.linalg.lu(a)
    return packed, perm.astype(index_dtype)


def solve_triangular(
    a: Any, b: Any, *, lower: bool = False, adjoint: bool = False, unit_diagonal: bool = False
) -> Any:
    # JAX would read a b of one axis fewer than a as a batch of vectors.
    columns = b[:, None] if b.ndim == 1 else b
    x = jax.scipy.linalg.solve_triangular(
        a,
        columns[(None,) * (a.ndim - columns.ndim)],
        trans="C" if adjoint else "N",
        lower=lower,
        unit_diagonal=unit_diagonal,
    )
    return x[..., 0] if b.ndim == 1 else x


def _layer_norm(x: Any, weight: Any = None, bias: Any = None, *, eps: float = 1e-5) -> Any:
    # Left to itself, standardize subtracts the squared mean from the mean square, and says in its
    # documentation that this is less accurate.
    y = jax.nn.standardize(x, variance=x.var(-1, keepdims=True), epsilon=eps)
    if weight is not None:
        y = y * weight
    return y if bias is None else y + bias


def _attention(q: Any, k: Any, v: Any, *, causal: bool = False, scale: float | None = None) -> Any:
    heads_inside = (x.swapaxes(1, 2) for x in (q, k, v))
    return jax.nn.dot_product_attention(*heads_inside, is_causal=causal, scale=scale).swapaxes(1, 2)


KERNELS: dict[str, Any] = {
    **conv_kernels(_conv),
    **{op: partial(_pool, op) for op in ("max_pool", "avg_pool")},
    **{op: getattr(jax.numpy.fft, op) for op in FFT_OPS},
    "matmul": jax.numpy.matmul,
    "lu": lu,
    "solve_triangular": solve_triangular,
    "expm": jax.scipy.linalg.expm,
    "softmax": jax.nn.softmax,
    "layer_norm": _layer_norm,
    "attention": _attention,
}
