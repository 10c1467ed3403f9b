"""Triangular systems, by substitution."""

from __future__ import annotations

import numpy as np

from .._arrays import Array, Namespace, is_complex, operands, require_cotangent
from ._batches import (
    Shape,
    broadcast_batches,
    conjugate_transpose,
    division_scale,
    require_matrices,
    sum_to_shape,
)


def solve_triangular(
    a: Array, b: Array, *, lower: bool = False, adjoint: bool = False, unit_diagonal: bool = False
) -> Array:
    """Solve ``T @ x = b``, where T is one triangle of `a`.

    What `a` holds outside T never matters, NaN included. A zero on the diagonal gives infinities
    or NaN for that system alone.

    Parameters
    ----------
    a : array, shape (..., n, n)
    b : array, shape (..., n, k) or (n,)
        The batch axes broadcast.
    lower : bool
        T is the lower triangle of `a`, not the upper.
    adjoint : bool
        Solve ``Tᴴ @ x = b``, with the conjugate transpose.
    unit_diagonal : bool
        T has ones on its diagonal, whatever `a` holds there.

    Returns
    -------
    x : array, shape (..., n, k) or (..., n)

    Examples
    --------
    >>> import numpy as np
    >>> solve_triangular(np.array([[2.0, 0.0], [1.0, 1.0]]), np.array([4.0, 5.0]), lower=True)
    array([2., 3.])
    """
    ops = operands(a=a, b=b)
    shape = _solution_shape(a, b)
    xp, (matrix, right) = ops.xp, ops.arrays
    x = substitute(xp, matrix, _columns(right, b), lower, adjoint, unit_diagonal)
    return ops.result(xp.reshape(x, shape))


def solve_triangular_vjp(
    cotangent: Array,
    a: Array,
    b: Array,
    *,
    lower: bool = False,
    adjoint: bool = False,
    unit_diagonal: bool = False,
) -> tuple[Array, Array]:
    """The gradients of `solve_triangular`: ``d_b = T⁻ᴴ @ cotangent`` and ``d_T = -d_b @ xᴴ``.

    Returns
    -------
    d_a, d_b : array
        Each has the shape and dtype of its argument. `d_a` is zero wherever `a` is ignored.

    Examples
    --------
    >>> import numpy as np
    >>> solve_triangular_vjp(np.array([1.0]), np.array([[2.0]]), np.array([4.0]))
    (array([[-1.]]), array([0.5]))
    """
    ops = operands(a=a, b=b, cotangent=cotangent)
    require_cotangent(cotangent, _solution_shape(a, b))
    xp, (matrix, right, d_x) = ops.xp, ops.arrays
    right = _columns(right, b)
    x = substitute(xp, matrix, right, lower, adjoint, unit_diagonal)
    d_right = substitute(xp, matrix, _columns(d_x, b), lower, not adjoint, unit_diagonal)
    first, second = (x, d_right) if adjoint else (d_right, x)
    with np.errstate(all="ignore"):
        d_matrix = sum_to_shape(xp, -(first @ conjugate_transpose(xp, second)), a.shape)
        d_b = xp.reshape(sum_to_shape(xp, d_right, right.shape), b.shape)
    skip = int(unit_diagonal)
    d_a = xp.tril(d_matrix, k=-skip) if lower else xp.triu(d_matrix, k=skip)
    return ops.gradient(d_a, a), ops.gradient(d_b, b)


def substitute(
    xp: Namespace, a: Array, b: Array, lower: bool, adjoint: bool, unit_diagonal: bool
) -> Array:
    """`solve_triangular` for checked matrices of one dtype.

    Each unknown, once found, is taken out of all rows, even the finished ones that nothing reads
    again. So the other triangle reaches no result, and every step has the same shapes, which
    matters to libraries that compile each new shape.
    """
    n = a.shape[-1]
    rest = xp.broadcast_to(b, (*broadcast_batches(a, b), *b.shape[-2:]))
    if n == 0:
        return xp.zeros_like(rest)
    if adjoint:
        a, lower = conjugate_transpose(xp, a), not lower
    unknowns = []
    with np.errstate(all="ignore"):
        diagonal, scale = xp.linalg.diagonal(a)[..., None], None
        if is_complex(a) and not unit_diagonal:
            scale = division_scale(xp, diagonal)
            diagonal = diagonal * scale
        for k in range(n) if lower else reversed(range(n)):
            column, unknown = a[..., k : k + 1], rest[..., k : k + 1, :]
            if scale is not None:
                unknown = unknown * scale[..., k : k + 1, :]
            if not unit_diagonal:
                unknown = unknown / diagonal[..., k : k + 1, :]
            rest = rest - column * unknown
            unknowns.append(unknown)
    return xp.concat(unknowns if lower else unknowns[::-1], axis=-2)


def _columns(x: Array, b: Array) -> Array:
    return x[..., None] if b.ndim == 1 else x


def _solution_shape(a: Array, b: Array) -> Shape:
    require_matrices("a", a, square=True)
    if b.ndim == 0 or b.shape[-min(2, b.ndim)] != a.shape[-1]:
        raise ValueError(
            f"b must have shape (..., n, k) or (n,) when a has shape (..., n, n), "
            f"but a has shape {tuple(a.shape)} and b has shape {tuple(b.shape)}"
        )
    return (*broadcast_batches(a, b), *b.shape[-2:])
