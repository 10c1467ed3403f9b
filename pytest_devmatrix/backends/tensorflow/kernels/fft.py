"""``tf.signal``'s FFTs, which transform the innermost one, two or three axes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from ....core.errors import UnsupportedError
from ...adapting import FFT_OPS, refuse


def _one_axis(name: str, x: Any, n: int | None = None, axis: int = -1, **others: Any) -> Any:
    return _many_axes(name, x, None if n is None else [n], [axis], **others)


def _many_axes(
    name: str,
    x: Any,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    **others: Any,
) -> Any:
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


KERNELS = {
    op: partial(_many_axes if op.endswith("n") else _one_axis, op.removesuffix("n"))
    for op in FFT_OPS
}
