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

_Layout = Callable[[np.ndarray], np.ndarray]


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
        c.recent_products.appendleft(Product(function, exact, values[EXACT].copy(), values))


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
        if lay_out := _layout_of_mean(product.result, terms):
            c.averaged = terms.shape
            _by_other_route(c, product, lay_out, terms, sums)
            return


def _by_other_route(
    c: Computation, product: Product, lay_out: _Layout, terms: np.ndarray, sums: np.ndarray
) -> None:
    exact = lay_out(product.result)
    weights = np.divide(terms, exact, out=np.zeros(terms.shape), where=exact != 0)

    def mean_error(values: np.ndarray) -> np.ndarray:
        error = np.sum(weights * (lay_out(values) - exact), axis=-1)
        return np.nan_to_num(error, posinf=0, neginf=0).reshape(sums.shape[1:])

    # The errors that the product inherits are the same on both routes, so they still cancel.
    is_unchanged = np.array_equal(product.runs[EXACT], product.result, equal_nan=True)
    shared = np.stack([mean_error(x) for x in product.runs[RANDOM]]) if is_unchanged else 0
    sums[RANDOM] -= shared
    _decorrelate(sums)
    sums[RANDOM] += shared
    for run in range(RANDOM.start, c.runs.size):
        sums[run] += mean_error(product.function(*map(c.runs.as_saved, product.operands)))


def _layout_of_mean(product: np.ndarray, terms: np.ndarray) -> _Layout | None:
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
