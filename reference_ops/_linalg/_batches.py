"""Checks and small operations on batches of matrices."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from array_api_compat import device

from .._arrays import Array, Namespace, is_complex

Shape = tuple[int, ...]

_MOST_SWEEPS = 32


def require_matrices(name: str, x: Array, *, square: bool) -> None:
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        wanted = "(..., n, n)" if square else "(..., m, n)"
        raise ValueError(f"{name} must have shape {wanted}, but has shape {tuple(x.shape)}")


def broadcast_batches(a: Array, b: Array) -> Shape:
    try:
        return np.broadcast_shapes(tuple(a.shape[:-2]), tuple(b.shape[:-2]))
    except ValueError:
        raise ValueError(
            f"the batch axes of a and b do not broadcast: a has shape {tuple(a.shape)} "
            f"and b has shape {tuple(b.shape)}"
        ) from None


def sum_to_shape(xp: Namespace, x: Array, shape: Shape) -> Array:
    """The gradient of broadcasting: sum over each axis that was added or stretched."""
    padded = (1,) * (x.ndim - len(shape)) + tuple(shape)
    axes = tuple(axis for axis, size in enumerate(padded) if size != x.shape[axis])
    return xp.reshape(xp.sum(x, axis=axes) if axes else x, tuple(shape))


def conjugate_transpose(xp: Namespace, x: Array) -> Array:
    return xp.matrix_transpose(xp.conj(x) if is_complex(x) else x)


def identity(xp: Namespace, like: Array) -> Array:
    """One matrix of the size, dtype and device of those in `like`, with ones on its diagonal."""
    return xp.eye(*like.shape[-2:], dtype=like.dtype, device=device(like))


def largest(xp: Namespace, x: Array) -> Array:
    """The largest magnitude in each matrix, shaped (..., 1, 1) so that it broadcasts."""
    return xp.max(xp.abs(x), axis=(-2, -1), keepdims=True)


def frobenius(xp: Namespace, x: Array) -> Array:
    """The Frobenius norm of each matrix, shaped (..., 1, 1)."""
    sizes = xp.abs(x)
    return xp.sqrt(xp.sum(sizes * sizes, axis=(-2, -1), keepdims=True))


def division_scale(xp: Namespace, divisor: Array) -> Array:
    """Powers of two by which to multiply both sides of a complex division.

    That division adds real to imaginary parts and takes a reciprocal. Unscaled, either step can
    overflow at an end of the dtype's range, though the quotient is an ordinary number.
    """
    info, size = xp.finfo(divisor.dtype), xp.abs(divisor)
    eps, smallest = float(info.eps), float(info.smallest_normal)
    scale = xp.where(size < 1, xp.ones_like(size), 0.25)
    return xp.where(size < smallest, 1 / eps, xp.where(size > eps / smallest, eps, scale))


def balancing(xp: Namespace, a: Array) -> Array:
    """Powers of two, dᵢ / dⱼ, that even out the sizes of row i and column i of ``a / ratios``.

    That is a similarity which rounds nothing, so ``f(a) = f(a / ratios) * ratios`` for a matrix
    function f. Without it the large entries of a badly scaled matrix drown the small ones. The
    diagonal counts, and sizes under 1 are left alone, so that it never goes further than helps.
    """
    sizes = xp.abs(a)
    ratios = xp.ones_like(sizes)
    for _ in range(_MOST_SWEEPS):
        balanced = sizes / ratios
        rows = xp.max(balanced, axis=-1, keepdims=True) + 1
        columns = xp.max(xp.matrix_transpose(balanced), axis=-1, keepdims=True) + 1
        # All rows move at once, so each goes half as far as it would alone.
        factors = 2.0 ** xp.round(xp.log2(rows / columns) / 4)
        proposed = ratios * (factors / xp.matrix_transpose(factors))
        usable = largest(xp, proposed) < 1 / float(xp.finfo(a.dtype).smallest_normal)
        if not xp.any(usable & (largest(xp, factors - 1) > 0)):
            break
        ratios = xp.where(usable, proposed, ratios)
    return ratios


def derivative_adjoint(
    xp: Namespace, function: Callable[[Array], Array], a: Array, cotangent: Array
) -> Array:
    """The gradient of a matrix function f, from f([[A, E], [0, A]]) = [[f(A), D], [0, f(A)]].

    D is the derivative of f at A in the direction E (Higham, Functions of Matrices, 2008,
    section 3.2). The gradient is Dᴴ for E = cotangentᴴ. Taking Aᴴ instead would put
    eigenvalues on the wrong side of a branch cut.
    """
    n = a.shape[-1]
    # D is linear in E, so E can be given a size that does not change how f treats A.
    size = largest(xp, cotangent)
    direction = conjugate_transpose(xp, cotangent) / xp.where(size > 0, size, 1.0)
    block = xp.concat(
        [xp.concat([a, direction], axis=-1), xp.concat([xp.zeros_like(a), a], axis=-1)], axis=-2
    )
    return conjugate_transpose(xp, function(block)[..., :n, n:]) * size
