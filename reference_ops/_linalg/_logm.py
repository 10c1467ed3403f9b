"""The principal matrix logarithm, from products and inverses alone."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .._arrays import Array, Namespace, Operands, is_complex, operands, require_cotangent
from ._batches import balancing, derivative_adjoint, frobenius, identity, largest, require_matrices
from ._lu import factor
from ._roots import inverse, principal_root, turned_root

_MOST_ROOTS = 64
_NEAR = 0.6
"""How close to I the roots must come; the series then gains a factor (0.6 / 1.4)² a term."""


def logm(a: Array) -> Array:
    """The principal logarithm: the X with ``expm(X) = A`` whose eigenvalues have -π < im ≤ π.

    Matrices may be defective. An eigenvalue on the negative real axis gives +iπ, and one within
    √eps radians below that axis may be taken to lie on either side. Rounding scatters those of a
    dense Jordan block of size k by about eps^(1/k); if that reaches the axis, they count as on it.

    Parameters
    ----------
    a : array, shape (..., n, n)

    Returns
    -------
    array, shape (..., n, n)
        Always complex: complex128 for double precision, and otherwise complex64.

    Raises
    ------
    ValueError
        If a matrix is not finite, or is singular.

    Examples
    --------
    >>> import numpy as np
    >>> logm(np.array([[1.0, 1.0], [0.0, 1.0]])).real
    array([[0., 1.],
           [0., 0.]])
    >>> logm(np.array([[-1.0]])).imag
    array([[3.14159265]])
    """
    ops = operands(a=a)
    require_matrices("a", a, square=True)
    xp = ops.xp
    if 0 in a.shape:
        return xp.zeros_like(a, dtype=xp.result_type(ops.dtype, xp.complex64))
    with np.errstate(all="ignore"):
        scaled, scale = _scaled(ops)
        x = _logarithm(xp, scaled) + xp.log(scale) * identity(xp, scaled)
    _refuse(xp, ~xp.isfinite(x), a, "is too close to singular for its dtype")
    return x


def logm_vjp(cotangent: Array, a: Array) -> tuple[Array]:
    """The gradient of `logm`. On the branch cut it is that of the side that `logm` takes.

    Parameters
    ----------
    cotangent : array, shape (..., n, n)
        Real or complex.

    Returns
    -------
    (d_a,) : tuple of one array, with the shape and dtype of `a`

    Examples
    --------
    >>> import numpy as np
    >>> logm_vjp(np.array([[1.0]]), np.array([[4.0]]))
    (array([[0.25]]),)
    """
    ops = operands(a=a, cotangent=cotangent)
    require_matrices("a", a, square=True)
    require_cotangent(cotangent, a.shape)
    xp = ops.xp
    if 0 in a.shape:
        return (xp.zeros_like(a),)
    with np.errstate(all="ignore"):
        scaled, scale = _scaled(ops)
        d_x = xp.astype(ops.arrays[1], scaled.dtype)
        d_scaled = derivative_adjoint(xp, partial(_logarithm, xp), scaled, d_x)
        return (ops.gradient(d_scaled / scale, a),)


def _scaled(ops: Operands) -> tuple[Array, Array]:
    """Check that each matrix has a logarithm; make it complex, with a determinant near 1."""
    xp, a = ops.xp, ops.arrays[0]
    _refuse(xp, ~xp.isfinite(a), a, "holds NaN or an infinity")
    pivots = xp.abs(xp.linalg.diagonal(factor(xp, a)[0]))[..., None]
    _refuse(xp, pivots == 0, a, "is singular")
    middle = xp.mean(xp.log2(pivots), axis=-2, keepdims=True)
    limit = -math.log2(xp.finfo(a.dtype).smallest_normal)
    scale = 2.0 ** xp.clip(xp.round(middle), -limit, limit)
    if not is_complex(a):
        a = xp.astype(a, xp.result_type(a.dtype, xp.complex64))
    return a / scale, scale


def _refuse(xp: Namespace, faults: Array, a: Array, fault: str) -> None:
    if xp.any(faults):
        at_fault = xp.astype(xp.reshape(xp.any(faults, axis=(-2, -1)), (-1,)), xp.int32)
        index = np.unravel_index(int(xp.argmax(at_fault)), tuple(a.shape[:-2]))
        name = f"a[{', '.join(map(str, index))}]" if index else "a"
        raise ValueError(f"{name} {fault}, so it has no logarithm (a has shape {tuple(a.shape)})")


def _logarithm(xp: Namespace, x: Array) -> Array:
    """Inverse scaling and squaring: log(A) is 2ˢ times the logarithm of the 2ˢ-th root of A."""
    eye, ratios = identity(xp, x), balancing(xp, x)
    x = x / ratios
    weight = 2 * xp.ones_like(largest(xp, x))
    for taken in range(_MOST_ROOTS):
        # A power's norm is nearer the spectral radius, and each root that it saves saves a bit.
        square = (x - eye) @ (x - eye)
        far = ~(frobenius(xp, square @ square) < _NEAR**4) & (largest(xp, x) < math.inf)
        if not xp.any(far):
            break
        pending = xp.where(far, x, eye)
        # After one root the eigenvalues lie in the right half-plane, far from the cut.
        root = turned_root(xp, pending, 0.0)[0] if taken else principal_root(xp, pending)
        x, weight = xp.where(far, root, x), xp.where(far, 2 * weight, weight)

    # log(X) = 2 artanh(C) = 2 (C + C³/3 + C⁵/5 + ...), where C = (X - I) / (X + I).
    cayley = (x - eye) @ inverse(xp, x + eye)
    square = cayley @ cayley
    terms = math.ceil(math.log(xp.finfo(x.dtype).eps) / math.log(_NEAR / (2 - _NEAR)) / 2) + 2
    series = xp.zeros_like(x)
    for k in reversed(range(terms)):
        series = square @ series + eye * (1 / (2 * k + 1))
    return (cayley @ series) * (weight * ratios)
