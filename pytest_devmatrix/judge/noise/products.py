"""Gives a sum of products the same errors, however the reference spells it.

A kernel may round the operands of such a sum to 16 bits or to TF32. ``einsum`` shows what those
are, but ``(a * b * 3).sum(0)`` and ``3 * (a @ b)`` take several steps. So each step leaves a note
in its result's `origin`, and the step that completes the sum adds the errors.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..roundoff import ROUNDOFF
from .array import Computation, Noisy, exact_of
from .runs import EXACT


@dataclass(frozen=True, slots=True, eq=False)
class Factors:
    """The exact values of two arrays that were multiplied element by element."""

    left: np.ndarray
    right: np.ndarray


@dataclass(frozen=True, slots=True, eq=False)
class Unrounded:
    """A sum of products whose operands fit 16 bits. Times a number, one of them would not."""

    norm: Callable[[], np.ndarray]
    """It returns the Euclidean norm of each sum's terms."""


def scaled(c: Computation, ufunc: np.ufunc, inputs: Sequence[Any], result: Noisy) -> Noisy:
    """Return the result of a multiplication, a division or a negation, with its note or errors."""
    rounding = c.runs.rounding
    if not (c.runs.has_half_factors or rounding.has_tf32_products):
        return result
    if ufunc is np.negative:
        ufunc, inputs = np.multiply, (inputs[0], -1)
    if ufunc is np.multiply and not _is_floating_array(inputs[0]) and np.ndim(inputs[1]):
        inputs = inputs[::-1]
    x, by = inputs
    if ufunc is np.multiply and _is_floating_array(x) and _is_floating_array(by):
        return _of_two(c, exact_of(x), exact_of(by), result)
    origin = getattr(x, "origin", None)
    if isinstance(origin, Factors) and x.shape == result.shape:
        result.origin = replace(origin, left=ufunc(origin.left, exact_of(by)))
    elif isinstance(origin, Unrounded) and isinstance(by, int | float):
        scale = abs(ufunc(1.0, by))
        if math.frexp(scale)[0] == 0.5:
            result.origin = Unrounded(lambda: scale * origin.norm())
        else:
            error = ROUNDOFF[rounding.factors] * scale * origin.norm()
            return c.rounded(result.values, _with_copies(c, error, result.values[EXACT]))
    return result


def _is_floating_array(x: Any) -> bool:
    return isinstance(x, Noisy | np.ndarray) and x.ndim > 0 and x.dtype.kind in "fc"


def _of_two(c: Computation, left: np.ndarray, right: np.ndarray, result: Noisy) -> Noisy:
    if c.runs.rounding.has_tf32_products and result.size > max(left.size, right.size):
        # A kernel may gather many outer products into one matrix product.
        return Noisy(c, c.runs.cut_to_tf32(c.runs.cut_to_tf32(result.values)))
    # No matrix unit computes a sum of squares, such as a variance.
    if left.shape != right.shape or not np.array_equal(left, right, equal_nan=True):
        result.origin = Factors(left.copy(), right.copy())
    return result


def summed(c: Computation, terms: Noisy, axes: tuple[int, ...], total: Noisy) -> Noisy:
    """Return `total`, the sum of `terms` over `axes`, with the errors of reading their factors."""
    factors, exact = terms.origin, terms.values[EXACT]
    if not isinstance(factors, Factors):
        return total
    left, right = np.broadcast_arrays(factors.left, factors.right)
    # The terms may have been changed in place since they were multiplied.
    if left.shape != exact.shape or not np.allclose(left * right, exact, 1e-9, 0, equal_nan=True):
        return total

    def norm(*arrays: np.ndarray) -> np.ndarray:
        squares = sum(np.square(np.abs(x)) for x in arrays)
        return np.asarray(np.sqrt(np.sum(squares, axes)).reshape(total.shape))

    runs, values = c.runs, total.values
    if runs.rounding.has_tf32_products and _is_matrix_product(factors, axes):
        shrunk = runs.shrunk_by_tf32(runs.shrunk_by_tf32(values))
        total = c.rounded(shrunk, ROUNDOFF["tf32"] * norm(exact, exact))
    if not runs.has_half_factors or exact.dtype.kind == "c":
        return total
    error = norm(runs.factor_error(factors.left) * right, left * runs.factor_error(factors.right))
    if error.any():
        return c.rounded(total.values, _with_copies(c, error, values[EXACT]))
    total.origin = Unrounded(lambda: norm(left * right))
    return total


def _is_matrix_product(factors: Factors, axes: tuple[int, ...]) -> bool:
    """Whether both factors vary along the sum, and one of them serves several sums."""
    ndim = max(factors.left.ndim, factors.right.ndim)
    left, right = ((1,) * (ndim - x.ndim) + x.shape for x in (factors.left, factors.right))
    return left != right and all(left[axis] == right[axis] for axis in axes)


def _with_copies(c: Computation, error: np.ndarray, total: np.ndarray) -> Any:
    """Add what repeated operands cost. They are rounded alike, so their errors do not cancel."""
    rounding = c.runs.rounding
    return error + ROUNDOFF[rounding.factors] * np.abs(total) if rounding.has_copies else error
