"""The matrix exponential."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .._arrays import Array, Namespace, operands, require_cotangent
from ._batches import balancing, derivative_adjoint, identity, largest, require_matrices

_DEGREE = 13
_PADE = [math.comb(_DEGREE, k) / math.perm(2 * _DEGREE, k) for k in range(_DEGREE + 1)]
# This degree is exact in double precision up to a norm of 5.37 (Higham, The scaling and squaring
# method for the matrix exponential revisited, 2005). Half of that costs one more squaring, and
# spares most of the cancellation between the even and odd terms.
_RADIUS = 2.7
_NEAR = 0.25


def expm(a: Array) -> Array:
    """The matrix exponential, I + A + A²/2! + A³/3! + ...

    Parameters
    ----------
    a : array, shape (..., n, n)

    Returns
    -------
    array, shape (..., n, n)
        All NaN for a matrix that is not finite.

    Examples
    --------
    >>> import numpy as np
    >>> expm(np.array([[0.0, 2.0], [0.0, 0.0]]))
    array([[1., 2.],
           [0., 1.]])
    """
    ops = operands(a=a)
    require_matrices("a", a, square=True)
    if 0 in a.shape:
        return ops.xp.zeros_like(a)
    with np.errstate(all="ignore"):
        return ops.result(_exponential(ops.xp, *ops.arrays))


def expm_vjp(cotangent: Array, a: Array) -> tuple[Array]:
    """The gradient of `expm`: the integral of exp(t Aᴴ) @ cotangent @ exp((1 - t) Aᴴ) over [0, 1].

    Returns
    -------
    (d_a,) : tuple of one array, with the shape and dtype of `a`

    Examples
    --------
    >>> import numpy as np
    >>> expm_vjp(np.array([[3.0]]), np.array([[0.0]]))
    (array([[3.]]),)
    """
    ops = operands(a=a, cotangent=cotangent)
    require_matrices("a", a, square=True)
    require_cotangent(cotangent, a.shape)
    xp = ops.xp
    if 0 in a.shape:
        return (xp.zeros_like(a),)
    with np.errstate(all="ignore"):
        return (ops.gradient(derivative_adjoint(xp, partial(_exponential, xp), *ops.arrays), a),)


def _exponential(xp: Namespace, a: Array) -> Array:
    """Scaling and squaring: exp(A) = exp(A / 2ˢ) to the power 2ˢ, with an s for each matrix."""
    # The modulus of a finite complex number can overflow, but not that of its half.
    fits = largest(xp, a) < math.inf
    a = xp.where(fits, a, a * 0.5)
    finite = largest(xp, a) < math.inf
    a = xp.where(finite, a, 0.0)
    ratios = balancing(xp, a)
    a = a / ratios
    # The mean, unlike the sum, of any finite row is finite.
    n = a.shape[-1]
    row_means = xp.sum(xp.abs(a) / n, axis=-1, keepdims=True)
    squarings = xp.ceil(xp.log2(largest(xp, row_means)) + math.log2(n / _RADIUS))
    squarings = xp.where(squarings > 0, squarings, 0.0)
    x, excess = _pade(xp, a * 2.0**-squarings)
    squarings = xp.where(fits, squarings, squarings + 1)
    on_diagonal = identity(xp, a) != 0
    for done in range(int(xp.max(squarings))):
        square, excess = _square(xp, x, excess, on_diagonal)
        x = xp.where(squarings > done, square, x)
    return xp.where(finite, x * ratios, math.nan)


def _square(xp: Namespace, x: Array, excess: Array, on_diagonal: Array) -> tuple[Array, Array]:
    """X², and the `excess` of its diagonal over 1, as a column.

    One huge entry of A scales the others down until 1 + a rounds to 1, which no squaring undoes.
    So a diagonal entry is worked out from its excess for as long as it is near 1.
    """
    others = xp.sum(xp.where(on_diagonal, 0.0, x * xp.matrix_transpose(x)), axis=-1, keepdims=True)
    near = xp.abs(excess) < _NEAR
    excess = xp.where(near, excess * (excess + 2) + others, excess)
    return xp.where(on_diagonal & near, excess + 1, x @ x), excess


def _pade(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """The diagonal Padé approximant p(A) / p(-A), and the excess of its diagonal over 1."""
    eye, square = identity(xp, a), a @ a
    even, odd = _PADE[-2] * eye, _PADE[-1] * eye
    for k in range(_DEGREE - 3, -1, -2):
        even = square @ even + _PADE[k] * eye
        odd = square @ odd + _PADE[k + 1] * eye
    odd = a @ odd
    n = a.shape[-1]
    both = xp.linalg.solve(even - odd, xp.concat([even + odd, 2 * odd], axis=-1))
    return both[..., :n], xp.linalg.diagonal(both[..., n:])[..., None]
