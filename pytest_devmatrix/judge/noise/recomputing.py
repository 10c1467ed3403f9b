"""The errors of a backward pass that takes a row's statistics from the forward pass.

In a textbook gradient of a softmax, a row's sum is made from the very terms that it then divides or
is subtracted from, so their errors cancel. A kernel such as FlashAttention computes the terms again
and gets the sum by another route, so nothing cancels. The rules here put those errors back.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .array import Computation, Noisy, Product, exact_of
from .runs import EXACT, RANDOM

# The runs from which an error's size is estimated.
_SAMPLE = slice(RANDOM.start, RANDOM.start + 8)
# Two passes may differ by this much in a score, and so by this share in its weight. Scores of 16
# bits can have larger errors, but a kernel whose passes disagree by those has no right gradient.
_MOST_MISMATCH = 2.0**-7
# A sum that is zero by algebra is far smaller than this share of its errors.
_VANISHED = 2.0**-6


def cancelled(c: Computation, ufunc: np.ufunc, inputs: Sequence[Any], values: np.ndarray) -> Any:
    """Return the error to add where a statistic is subtracted from its row, or divides it.

    The result keeps at least the smaller of the two operands' errors. That is never more than an
    operand has, so it does not compound in a loop.
    """
    row, statistic = inputs
    is_noisy = all(isinstance(x, Noisy) and x.values.strides[0] for x in inputs)
    if not (c.runs.rounding.is_backward and is_noisy and statistic.shape[-1:] == (1,)):
        return 0.0
    if row.ndim != statistic.ndim or values.dtype != np.float64:
        return 0.0
    first, second = _variance(row.values), _variance(statistic.values)
    most = _MOST_MISMATCH**2
    if ufunc is np.divide:
        divisor, squares = np.square(exact_of(statistic)), np.square(values[EXACT])
        first, second, most = first / divisor, second / divisor * squares, most * squares
    kept = np.minimum(np.minimum(first, second), most)
    # Uniform noise has a third of its amplitude's square as its variance.
    return np.sqrt(3 * np.maximum(kept - _variance(values), 0))


def _variance(values: np.ndarray) -> Any:
    errors = values[_SAMPLE] - values[EXACT]
    return np.einsum("r...,r...->...", errors, errors) / len(errors)


def note_product(
    c: Computation, function: Callable[..., Any], operands: Sequence[Noisy], values: np.ndarray
) -> None:
    """Keep a matrix product, whose rows a later sum may average."""
    if c.runs.rounding.is_backward and values.ndim > 2 and values.dtype == np.float64:
        exact = [np.array(exact_of(x)) for x in operands]
        c.recent_products.appendleft(Product(function, exact, values[EXACT].copy()))


def row_sums(c: Computation, terms: np.ndarray, sums: np.ndarray) -> None:
    """Give the sums of the rows of `terms` the errors of another route to them, in place.

    A weighted mean of a product's row, ``sum(P * (dO @ V.T))``, is also ``sum(dO * (P @ V))``. A
    kernel gets that from the forward result, which it may have stored in 16 bits.
    """
    follows_a_mean, c.averaged = c.averaged == terms.shape, None
    if follows_a_mean and np.all(np.square(sums[EXACT]) <= _VANISHED**2 * _variance(sums)):
        # This is the gradient of the softmax's maximum. It is zero, so a kernel leaves it out, but
        # here it would take the mean's error out of the row again.
        _decorrelate(sums)
        return
    for product in c.recent_products:
        if not (lay_out := _layout_of_mean(product.result, terms)):
            continue
        c.averaged, exact = terms.shape, lay_out(product.result)
        # Terms of one sign may be probabilities that a loop normalises again and again. Their
        # errors do cancel, and would otherwise double at each step.
        if (exact < 0).any() and (exact > 0).any():
            _decorrelate(sums)
        if c.runs.saves_half_result:
            weights = np.divide(terms, exact, out=np.zeros(terms.shape), where=exact != 0)
            for run in range(RANDOM.start, c.runs.size):
                moved = product.function(*map(c.runs.as_saved, product.operands))
                change = np.sum(weights * (lay_out(moved) - exact), axis=-1)
                sums[run] += np.nan_to_num(change, posinf=0, neginf=0).reshape(sums.shape[1:])
        return


def _layout_of_mean(
    product: np.ndarray, terms: np.ndarray
) -> Callable[[np.ndarray], np.ndarray] | None:
    """Return how to lay out `product` so that `terms` are it times weights of one sign, if any."""
    for axis in (-1, -2) if product.size == terms.size else ():
        if product.shape[axis] == terms.shape[-1]:

            def lay_out(x: np.ndarray, axis: int = axis) -> np.ndarray:
                return x.swapaxes(axis, -1).reshape(terms.shape)

            signs = np.sign(lay_out(product)) * np.sign(terms)
            if (signs > 0).any() != (signs < 0).any():
                return lay_out
    return None


def _decorrelate(values: np.ndarray) -> None:
    """Give each random run another's errors, which are as large but cancel none of its own."""
    values[RANDOM] = np.roll(values[RANDOM], 1, axis=0)
