"""The matrix product."""

from __future__ import annotations

from .._arrays import Array, operands, require_cotangent
from ._batches import Shape, broadcast_batches, conjugate_transpose, sum_to_shape


def matmul(a: Array, b: Array) -> Array:
    """Multiply matrices, summing in at least single precision.

    Parameters
    ----------
    a : array, shape (..., m, k) or (k,)
    b : array, shape (..., k, n) or (k,)
        The batch axes broadcast. A vector is a row in `a` and a column in `b`, and the result
        lacks its axis.

    Returns
    -------
    array, shape (..., m, n)

    Examples
    --------
    >>> import numpy as np
    >>> matmul(np.array([[1.0, 2.0]]), np.array([[3.0], [4.0]]))
    array([[11.]])
    """
    ops = operands(a=a, b=b)
    _product_shape(a, b)
    # NumPy returns a scalar, not an array, for two vectors.
    return ops.result(ops.xp.matmul(*ops.arrays)[...])


def matmul_vjp(cotangent: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """The gradients of `matmul`: ``cotangent @ bᴴ`` and ``aᴴ @ cotangent``.

    Returns
    -------
    d_a, d_b : array
        Each has the shape and dtype of its argument, summed over the axes that were broadcast.

    Examples
    --------
    >>> import numpy as np
    >>> matmul_vjp(np.ones((1, 1)), np.array([[1.0, 2.0]]), np.array([[3.0], [4.0]]))[0]
    array([[3., 4.]])
    """
    ops = operands(a=a, b=b, cotangent=cotangent)
    require_cotangent(cotangent, _product_shape(a, b))
    xp, (left, right, d_product) = ops.xp, ops.arrays
    if b.ndim == 1:
        right, d_product = right[:, None], d_product[..., None]
    if a.ndim == 1:
        left, d_product = left[None, :], d_product[..., None, :]
    d_a = sum_to_shape(xp, d_product @ conjugate_transpose(xp, right), left.shape)
    d_b = sum_to_shape(xp, conjugate_transpose(xp, left) @ d_product, right.shape)
    return ops.gradient(xp.reshape(d_a, a.shape), a), ops.gradient(xp.reshape(d_b, b.shape), b)


def _product_shape(a: Array, b: Array) -> Shape:
    shapes = f"a has shape {tuple(a.shape)} and b has shape {tuple(b.shape)}"
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError(f"a and b must each have at least one axis, but {shapes}")
    if a.shape[-1] != b.shape[-min(2, b.ndim)]:
        raise ValueError(f"a must have as many columns as b has rows, but {shapes}")
    columns = b.shape[-1:] if b.ndim > 1 else ()
    return (*broadcast_batches(a, b), *a.shape[-2:-1], *columns)
