"""Layer normalisation over the last axis."""

from __future__ import annotations

from ._arrays import Array, Namespace, operands, require_cotangent

_AFFINE = ("weight", "bias")


def layer_norm(
    x: Array, weight: Array | None = None, bias: Array | None = None, *, eps: float = 1e-5
) -> Array:
    """``(x - mean) / sqrt(variance + eps) * weight + bias`` over the last axis.

    Parameters
    ----------
    x : array, shape (..., width)
    weight, bias : array, shape (width,), optional
    eps : float
        Added to the variance, which is the mean square: its divisor is ``width``.

    Examples
    --------
    >>> import numpy as np
    >>> layer_norm(np.array([1.0, 5.0]), eps=0.0)
    array([-1.,  1.])
    """
    ops = operands(real_only=True, optional=_AFFINE, x=x, weight=weight, bias=bias)
    _require_shapes(x, weight=weight, bias=bias)
    wide, scale, shift = ops.arrays
    y, _ = _standardised(ops.xp, wide, eps)
    if scale is not None:
        y = y * scale
    return ops.result(y if shift is None else y + shift)


def layer_norm_vjp(
    cotangent: Array,
    x: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    *,
    eps: float = 1e-5,
) -> tuple[Array, Array | None, Array | None]:
    """The gradients of `layer_norm`; ``None`` for a `weight` or `bias` that was not given.

    Examples
    --------
    >>> import numpy as np
    >>> layer_norm_vjp(np.ones(2), np.array([1.0, 5.0]), np.ones(2), eps=0.0)[1:]
    (array([-1.,  1.]), None)
    """
    ops = operands(
        real_only=True, optional=_AFFINE, x=x, weight=weight, bias=bias, cotangent=cotangent
    )
    _require_shapes(x, weight=weight, bias=bias)
    require_cotangent(cotangent, x.shape)
    xp, (wide, scale, _, d_y) = ops.xp, ops.arrays
    z, deviation = _standardised(xp, wide, eps)
    d_z = d_y if scale is None else d_y * scale
    # The mean of d_z * z, from sums over x itself, as a kernel that reads x once takes it. The
    # error bound comes from this code, and must leave room for that.
    along_z = (_mean(xp, d_z * wide) - _mean(xp, d_z) * _mean(xp, wide)) / deviation
    d_x = (d_z - _mean(xp, d_z) - z * along_z) / deviation
    rows = tuple(range(x.ndim - 1))
    return (
        ops.gradient(d_x, x),
        None if weight is None else ops.gradient(xp.sum(d_y * z, axis=rows), weight),
        None if bias is None else ops.gradient(xp.sum(d_y, axis=rows), bias),
    )


def _mean(xp: Namespace, x: Array) -> Array:
    return xp.sum(x, axis=-1, keepdims=True) / max(x.shape[-1], 1)


def _standardised(xp: Namespace, x: Array, eps: float) -> tuple[Array, Array]:
    centred = x - _mean(xp, x)
    deviation = xp.sqrt(_mean(xp, centred * centred) + eps)
    return centred / deviation, deviation


def _require_shapes(x: Array, **vectors: Array | None) -> None:
    if x.ndim == 0:
        raise ValueError("x must have an axis to normalise over, but has shape ()")
    for name, vector in vectors.items():
        if vector is not None and tuple(vector.shape) != tuple(x.shape[-1:]):
            raise ValueError(
                f"{name} must have shape {tuple(x.shape[-1:])} to go with x of shape "
                f"{tuple(x.shape)}, but has shape {tuple(vector.shape)}"
            )
