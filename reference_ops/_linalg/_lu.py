"""LU factorisation with partial pivoting."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from array_api_compat import device

from .._arrays import (
    Array,
    Namespace,
    constant,
    dtype_name,
    is_complex,
    operands,
    require_cotangent,
)
from ._batches import conjugate_transpose, division_scale, identity, require_matrices
from ._triangular import substitute


def lu(a: Array, *, index_dtype: Any = "int32") -> tuple[Array, Array]:
    """Factor matrices so that rows `perm` of `a` equal ``L @ U``.

    Each pivot is the first entry of the rest of its column with the largest |re| + |im|, as in
    LAPACK. A column with nothing but zeros left is passed over, so singular matrices have finite
    factors too.

    Parameters
    ----------
    a : array, shape (..., m, n)
    index_dtype : {"int32", "int64"}
        The dtype of `perm`, by name or as the library's dtype.

    Returns
    -------
    lu : array, shape (..., m, n)
        U on and above the diagonal, and L below it. L's diagonal of ones is not stored.
    perm : array, shape (..., m)
        Row i of ``L @ U`` is row ``perm[i]`` of `a`.

    Examples
    --------
    >>> import numpy as np
    >>> factors, perm = lu(np.array([[1.0, 3.0], [2.0, 4.0]]))
    >>> factors
    array([[2. , 4. ],
           [0.5, 1. ]])
    >>> perm
    array([1, 0], dtype=int32)
    """
    ops = operands(a=a)
    require_matrices("a", a, square=False)
    index_name = getattr(index_dtype, "__name__", None) or dtype_name(index_dtype)
    if index_name not in ("int32", "int64"):
        raise ValueError(f"index_dtype must be 'int32' or 'int64', not {index_dtype!r}")
    packed, perm = factor(ops.xp, *ops.arrays)
    return ops.result(packed), ops.xp.astype(perm, getattr(ops.xp, index_name))


def lu_vjp(cotangent: Array, a: Array, *, index_dtype: Any = "int32") -> tuple[Array]:
    """The gradient of the packed factors of `lu`, with the permutation held fixed.

    It is finite where no pivot is zero.

    Parameters
    ----------
    cotangent : array, shape (..., m, n)
        The cotangent of the packed factors; `perm` has none.

    Returns
    -------
    (d_a,) : tuple of one array, with the shape and dtype of `a`

    Examples
    --------
    >>> import numpy as np
    >>> lu_vjp(np.ones((2, 1)), np.array([[2.0], [1.0]]))
    (array([[0.75],
           [0.5 ]]),)
    """
    ops = operands(a=a, cotangent=cotangent)
    xp, (matrix, d_packed) = ops.xp, ops.arrays
    packed, perm = lu(matrix, index_dtype=index_dtype)
    require_cotangent(cotangent, a.shape)
    if 0 in a.shape:
        return (xp.zeros_like(a),)

    # Completed with the identity, L is (m, m) and U is (n, n), and rectangles need no special
    # case: L⁻¹ dA U⁻¹ holds L⁻¹ dL below its diagonal and dU U⁻¹ in the rest.
    m, n = a.shape[-2:]
    lower = _square(xp, xp.tril(packed, k=-1) + identity(xp, packed), m)
    upper = _square(xp, xp.triu(packed), n)
    with np.errstate(all="ignore"):
        d_lower = conjugate_transpose(xp, lower) @ xp.tril(d_packed, k=-1)
        d_upper = xp.triu(d_packed) @ conjugate_transpose(xp, upper)
        middle = xp.tril(d_lower, k=-1) + xp.triu(d_upper)
    left = substitute(xp, lower, middle, lower=True, adjoint=True, unit_diagonal=True)
    left = conjugate_transpose(xp, left)
    both = substitute(xp, upper, left, lower=False, adjoint=False, unit_diagonal=False)
    places = xp.argsort(perm, axis=-1)[..., None]
    d_a = xp.take_along_axis(conjugate_transpose(xp, both), places, axis=-2)
    return (ops.gradient(d_a, a),)


def factor(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """`lu` for checked matrices, by Gaussian elimination.

    Rows stay where they are, and only their order is swapped. Each step updates the whole matrix,
    even the finished rows and columns that nothing reads again. So every step has the same shapes,
    which matters to libraries that compile each new shape.
    """
    if type(a) is np.ndarray and a.size and np.isfinite(a).all():
        with suppress(FloatingPointError), np.errstate(all="raise"):
            return _factor_in_numpy(a)

    m, n = a.shape[-2:]
    places = constant(np.arange(m)[:, None], a)
    order = xp.broadcast_to(places, (*a.shape[:-1], 1))
    if 0 in a.shape:
        return xp.zeros_like(a), xp.zeros_like(order[..., 0]) + order[..., 0]

    rest, multipliers, pivot_rows = xp.astype(a, a.dtype, copy=True), [], []
    with np.errstate(all="ignore"):
        for k in range(min(m, n)):
            column = rest[..., k : k + 1]
            sizes = xp.take_along_axis(_size(xp, column), order, axis=-2)
            best = xp.argmax(xp.where(places >= k, sizes, -1.0), axis=-2, keepdims=True)
            chosen = xp.take_along_axis(order, best, axis=-2)
            order = xp.where(places == best, order[..., k : k + 1, :], order)
            order = xp.where(places == k, chosen, order)

            row = xp.take_along_axis(rest, chosen, axis=-2)
            multiplier = _divide(xp, column, row[..., k : k + 1])
            rest -= multiplier * row
            multipliers.append(multiplier)
            pivot_rows.append(row)

    lower = xp.take_along_axis(xp.concat(multipliers, axis=-1), order, axis=-2)
    upper = xp.concat(pivot_rows, axis=-2)
    below = constant(np.tri(m, n, k=-1, dtype=bool), a)
    return xp.where(below, _pad(xp, lower, m, n), _pad(xp, upper, m, n)), order[..., 0]


def _factor_in_numpy(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take the steps of `factor` on a finite NumPy array.

    NumPy compiles nothing, so it is faster to swap rows and to update only the unfinished part.
    It also reports a zero pivot, an overflow or an underflow, so those are left to `factor`.
    """
    (m, n), has_parts = a.shape[-2:], is_complex(a)
    # NumPy's loops run along memory, so the longer of the batch and the row is stored innermost.
    work = a.reshape(-1, m, n).transpose(1, 2, 0)
    work = work.copy("C" if work.shape[-1] >= n else "K")
    each: Any = np.arange(work.shape[-1])
    order = np.arange(m)[:, None] + 0 * each
    if len(each) == 1:
        work, order, each = work[..., 0], order[:, 0], ...
    # Otherwise NumPy copies short rows to a long buffer. The caller's `errstate` undoes this.
    np.setbufsize(128)
    for k in range(min(m, n)):
        column = work[k:, k]
        best = k + (abs(column.real) + abs(column.imag) if has_parts else abs(column)).argmax(0)
        work[best, :, each], work[k] = work[k].T, work[best, :, each].T.copy()
        order[best, each], order[k] = order[k], order[best, each].copy()
        column, pivot, rest = column[1:], column[0], np.s_[k + 1 :]
        column[...] = np.where(column == pivot, 1, column / pivot) if has_parts else column / pivot
        work[rest, rest] -= column[:, None] * work[None, k, rest]
    packed = np.ascontiguousarray(work.reshape(m, n, -1).transpose(2, 0, 1))
    return packed.reshape(a.shape), np.ascontiguousarray(order.T).reshape(a.shape[:-1])


def _size(xp: Namespace, x: Array) -> Array:
    """|re| + |im|, or half of it in a column where that overflows."""
    if not is_complex(x):
        return xp.abs(x)
    real, imag = xp.abs(xp.real(x)), xp.abs(xp.imag(x))
    size = real + imag
    return xp.where(xp.any(xp.isinf(size), axis=-2, keepdims=True), real / 2 + imag / 2, size)


def _divide(xp: Namespace, column: Array, pivot: Array) -> Array:
    """Divide by a pivot; a zero pivot has only zeros under it, and they stay."""
    if not is_complex(pivot):
        return column / xp.where(pivot == 0, 1.0, pivot)
    pivot = xp.where(pivot == 0, 1.0, pivot)
    scale = division_scale(xp, pivot)
    # Complex division need not give z / z = 1, without which equal rows do not cancel.
    return xp.where(column == pivot, 1.0, (column * scale) / (pivot * scale))


def _pad(xp: Namespace, x: Array, rows: int, columns: int) -> Array:
    """Add zeros below and to the right."""
    for axis, size in ((-2, rows), (-1, columns)):
        shape = list(x.shape)
        shape[axis] = size - shape[axis]
        if shape[axis]:
            x = xp.concat([x, xp.zeros(tuple(shape), dtype=x.dtype, device=device(x))], axis=axis)
    return x


def _square(xp: Namespace, triangle: Array, size: int) -> Array:
    """Crop a triangular factor to (size, size), or complete it with the identity."""
    rank = min(triangle.shape[-2:])
    if size == rank:
        return triangle[..., :size, :size]
    ones = constant(np.diag(np.arange(size) >= rank), triangle, triangle.dtype)
    return _pad(xp, triangle, size, size) + ones
