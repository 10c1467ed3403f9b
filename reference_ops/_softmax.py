"""Softmax."""

from __future__ import annotations

from ._arrays import Array, Namespace, operands, require_cotangent


def softmax(x: Array, *, axis: int = -1) -> Array:
    """Exponentials, scaled so that they sum to 1 along `axis`.

    An element of ``-inf`` gives 0. A slice that holds nothing else, or ``inf`` or NaN, gives NaN.

    Examples
    --------
    >>> import numpy as np
    >>> softmax(np.array([1000.0, 1000.0, -np.inf]))
    array([0.5, 0.5, 0. ])
    """
    ops = operands(real_only=True, x=x)
    _require_axis(x, axis)
    return ops.result(probabilities(ops.xp, ops.arrays[0], axis))


def softmax_vjp(cotangent: Array, x: Array, *, axis: int = -1) -> tuple[Array]:
    """The gradient of `softmax`, as a tuple of one.

    Examples
    --------
    >>> import numpy as np
    >>> softmax_vjp(np.array([1.0, 0.0]), np.zeros(2))
    (array([ 0.25, -0.25]),)
    """
    ops = operands(real_only=True, x=x, cotangent=cotangent)
    _require_axis(x, axis)
    require_cotangent(cotangent, x.shape)
    xp, (logits, d_y) = ops.xp, ops.arrays
    y = probabilities(xp, logits, axis)
    return (ops.gradient(y * (d_y - xp.sum(d_y * y, axis=axis, keepdims=True)), x),)


def probabilities(xp: Namespace, x: Array, axis: int) -> Array:
    if 0 in x.shape:
        return xp.zeros_like(x)
    top = xp.max(x, axis=axis, keepdims=True)
    total = xp.sum(xp.exp(x - top), axis=axis, keepdims=True)
    # Many kernels keep only each slice's maximum and sum, and take the exponentials again. The
    # error bound comes from this code, so it does the same: the two may then differ by rounding.
    return xp.exp(x - top) / total


def _require_axis(x: Array, axis: int) -> None:
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(f"axis {axis} is out of range for x of shape {tuple(x.shape)}")
