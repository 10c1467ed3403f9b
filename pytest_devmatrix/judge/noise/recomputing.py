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

# Two passes may differ by this much in a score, and so by this share in its weight. Scores of 16
# bits can have larger errors, but a right kernel makes those alike in both passes.
_MOST_MISMATCH = 2.0**-10
# A sum that is zero by algebra is far smaller than this share of its errors.
_VANISHED = 2.0**-6
# A small number that guards a divisor may keep a sum of probabilities this far from 1.
_GUARD = 1e-4

_Layout = Callable[[np.ndarray], np.ndarray]


def normalised(c: Computation, ufunc: np.ufunc, inputs: Sequence[Any], values: np.ndarray) -> None:
    """If rows lose their maximum or are divided by their sum, let them keep its error, in place.

    A row then has as large a common error as it had before, so nothing compounds in a loop.
    """
    statistic, exact = inputs[1], values[EXACT]
    if not c.runs.rounding.is_backward or values.dtype != np.float64 or not exact.size:
        return
    if not isinstance(statistic, Noisy) or statistic.ndim != exact.ndim:
        return
    axes = tuple(axis for axis, size in enumerate(statistic.shape) if size == 1)
    if not axes or (statistic.shape == exact.shape and statistic.shape[-1] != 1):
        return
    errors = statistic.values[RANDOM] - statistic.values[EXACT]
    if ufunc is np.divide:
        divisor = statistic.values[EXACT]
        is_softmax = any(np.array_equal(divisor.ravel(), sums) for sums in c.softmax_sums)
        is_own = is_softmax | _is_one(exact.sum(axes, keepdims=True))
        errors = errors / divisor
    else:
        top = exact.max(axes, keepdims=True)
        # The logarithm of the sum of exponentials stands for both statistics.
        is_own = (top == 0) | ((top < 0).any() and _is_one(np.exp(exact).sum(axes, keepdims=True)))
    if not is_own.any():
        return
    kept = np.nan_to_num(is_own * np.roll(errors, 1, axis=0)).clip(-_MOST_MISMATCH, _MOST_MISMATCH)
    if ufunc is np.divide:
        values[RANDOM] *= 1 + kept
    else:
        values[RANDOM] += kept


def _is_one(sums: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(sums - 1) < _GUARD)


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
    if terms.size and terms.max() == 1 and terms.min() >= 0:
        c.softmax_sums.append(sums[EXACT].flatten())
    follows_a_mean, c.averaged = c.averaged == terms.shape, None
    if follows_a_mean and _has_vanished(sums):
        # This is the gradient of the softmax's maximum. It is zero, so a kernel leaves it out, but
        # here it would take the mean's error out of the row again.
        _decorrelate(sums)
        return
    for product in c.recent_products:
        if lay_out := _layout_of_mean(product.result, terms):
            # A plain sum, such as a normalisation's mean, is no part of a softmax's gradient.
            if terms.shape[-1] == 1 or not np.array_equal(lay_out(product.result), terms):
                c.averaged = terms.shape
                _by_other_route(c, product, lay_out, terms, sums)
            return


def _has_vanished(sums: np.ndarray) -> bool:
    errors = np.abs(sums[RANDOM] - sums[EXACT]).max(axis=0)
    return not np.any(np.abs(sums[EXACT]) > _VANISHED * errors)


def _by_other_route(
    c: Computation, product: Product, lay_out: _Layout, terms: np.ndarray, sums: np.ndarray
) -> None:
    """Change the errors of `sums` to those that the saved forward result would give."""
    exact = lay_out(product.result)
    weights = np.divide(terms, exact, out=np.zeros(terms.shape), where=exact != 0)

    def mean_error(values: np.ndarray) -> np.ndarray:
        error = np.sum(weights * (lay_out(values) - exact), axis=-1)
        return np.reshape(np.nan_to_num(error, posinf=0, neginf=0), sums.shape[1:])

    # The errors that the product inherits are the same on both routes, so they still cancel.
    is_unchanged = np.array_equal(product.runs[EXACT], product.result, equal_nan=True)
    shared = np.stack([mean_error(x) for x in product.runs[RANDOM]]) if is_unchanged else 0
    # Positive terms match any positive product by chance, and their errors could double in a loop.
    if (exact < 0).any() and (exact > 0).any():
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
