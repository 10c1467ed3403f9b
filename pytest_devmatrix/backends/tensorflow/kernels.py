"""TensorFlow's own kernels, behind the signatures of `reference_ops`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from ...core.errors import UnsupportedError
from ...devices import Kernel
from ..adapting import FFT_OPS, refuse
from . import rnn_kernels, window_kernels
from .keras_rnn import keras


def kernel_of(op: str, on_gpu: bool) -> Kernel | None:
    if op in _BY_PLATFORM:
        return partial(_BY_PLATFORM[op], on_gpu=on_gpu)
    return _SAME_EVERYWHERE.get(op)


def _fft(name: str, x: Any, n: int | None = None, axis: int = -1, **others: Any) -> Any:
    return _fftn(name, x, None if n is None else [n], [axis], **others)


def _fftn(
    name: str,
    x: Any,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    **others: Any,
) -> Any:
    """``tf.signal`` transforms the innermost one, two or three axes."""
    refuse("tf.signal", others)
    if axes is None:
        axes = range(-(x.ndim if s is None else len(s)), 0)
    if len(axes) > 3:
        raise UnsupportedError("tf.signal transforms at most three axes")
    transform = getattr(tf.signal, name if len(axes) == 1 else f"{name}{len(axes)}d")
    if s is not None:
        if "rfft" not in name:
            raise NotImplementedError("tf.signal takes a length only in its real transforms")
        transform = partial(transform, fft_length=s)
    inner = [axis % x.ndim for axis in axes]
    order = [*(axis for axis in range(x.ndim) if axis not in inner), *inner]
    return tf.transpose(transform(tf.transpose(x, order)), np.argsort(order))


def matmul(a: Any, b: Any) -> Any:
    """A vector goes in as a matrix of one row or column."""
    product = tf.linalg.matmul(a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
    added = [axis for axis, x in ((-2, a), (-1, b)) if x.ndim == 1]
    return tf.squeeze(product, added) if added else product


def lu(a: Any, *, index_dtype: str = "int32") -> tuple[Any, ...]:
    return tuple(tf.linalg.lu(a, output_idx_type=tf.as_dtype(index_dtype)))


def solve_triangular(
    a: Any, b: Any, *, lower: bool = False, adjoint: bool = False, **others: Any
) -> Any:
    refuse("tf.linalg.triangular_solve", others)
    x = tf.linalg.triangular_solve(a, b[:, None] if b.ndim == 1 else b, lower, adjoint)
    return x[..., 0] if b.ndim == 1 else x


def _layer_norm(x: Any, weight: Any = None, bias: Any = None, *, eps: float = 1e-5) -> Any:
    return keras().ops.layer_normalization(x, weight, bias, epsilon=eps)


def _attention(q: Any, k: Any, v: Any, *, causal: bool = False, scale: float | None = None) -> Any:
    swapped = (0, 2, 1, 3)
    heads_inside = (tf.transpose(x, swapped) for x in (q, k, v))
    y = keras().ops.dot_product_attention(*heads_inside, scale=scale, is_causal=causal)
    return tf.transpose(y, swapped)


_SAME_EVERYWHERE: dict[str, Any] = {
    **{op: partial(_fftn if op.endswith("n") else _fft, op.removesuffix("n")) for op in FFT_OPS},
    "matmul": matmul,
    "lu": lu,
    "solve_triangular": solve_triangular,
    "expm": tf.linalg.expm,
    "logm": tf.linalg.logm,
    "softmax": tf.nn.softmax,
    "layer_norm": _layer_norm,
    "attention": _attention,
}
# These are told where they run, since a tensor that is being traced does not know.
_BY_PLATFORM: dict[str, Any] = {**window_kernels.KERNELS, **rnn_kernels.KERNELS}
