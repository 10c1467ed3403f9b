"""Sums, sums of products, and other reductions that round."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..roundoff import ROUNDOFF
from .array import Computation, Noisy, exact_of, is_discrete, widened
from .moving import Model, each_run, in_run, named
from .runs import EXACT


def _summed(
    c: Computation, values: np.ndarray, absolute_sum: Any, terms: Any, extra: Any = 0.0
) -> Noisy:
    return Noisy(
        c, c.runs.summed(values, absolute_sum, terms, extra) if c.rounds(values) else values
    )


def _operand(c: Computation, x: Any, is_factor: bool) -> Noisy:
    return Noisy(c, c.runs.factor(c.values(x)) if is_factor else c.values(x))


def linear(
    c: Computation,
    function: Callable[..., Any],
    operands: Sequence[Any],
    is_outer: bool = False,
    indices: Collection[int] = (),
    least_terms: float = 0,
) -> Noisy:
    """Any function that adds up elements of its operand, or products of those of several.

    On magnitudes it gives the absolute sum, and on ones the number of terms. An outer product
    sums nothing, so a kernel has no reason to round its operands. `indices` are the places of the
    operands that say which elements to add.
    """
    arrays = [_operand(c, x, len(operands) > 1 and not is_outer) for x in operands]
    values = np.stack([function(*in_run(run, arrays)) for run in range(c.runs.size)])
    if is_discrete(values):
        return Noisy(c, values)

    def applied(change: Callable[[np.ndarray], Any]) -> Any:
        given = enumerate(map(exact_of, arrays))
        return np.abs(function(*(x if i in indices else change(x) for i, x in given)))

    extra = 0.0
    if len(arrays) > 2 and c.runs.rounding.factors != c.runs.rounding.computing:
        # The product of some operands is stored, as a factor of the product with the next.
        typical = np.sqrt(applied(lambda x: np.square(_size(x)))) + np.abs(values[EXACT])
        extra = math.sqrt(len(arrays) - 2) * ROUNDOFF[c.runs.rounding.factors] * typical
    # The weights of an average add up to 1, however many its terms are.
    terms = np.maximum(applied(lambda x: np.ones(x.shape)), least_terms)
    return _summed(c, values, applied(_size), terms, extra)


def _size(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(x), np.float64)


def _linear_in(count: int, function: Any, c: Computation, /, *given: Any, **options: Any) -> Noisy:
    """`function` is linear in each of its first `count` arguments."""
    is_outer = function in (np.kron, np.outer, np.linalg.outer)
    return linear(c, lambda *xs: function(*xs, *given[count:], **options), given[:count], is_outer)


def _einsum(c: Computation, *given: Any, **options: Any) -> Noisy:
    # Without a string of subscripts, each operand is followed by a list of its own.
    places = slice(1, None) if isinstance(given[0], str) else slice(0, len(given) // 2 * 2, 2)

    def einsum(*operands: np.ndarray) -> Any:
        arguments = list(given)
        arguments[places] = operands
        return np.einsum(*arguments, **options)

    return linear(c, einsum, given[places])


def matmul(c: Computation, a: Any, b: Any) -> Noisy:
    if min(np.ndim(exact_of(a)), np.ndim(exact_of(b))) < 2:
        return linear(c, np.matmul, (a, b))
    a, b = _operand(c, a, True), _operand(c, b, True)
    ndim = max(a.ndim, b.ndim)
    absolute_sum = np.abs(exact_of(a)) @ np.abs(exact_of(b))
    return _summed(c, widened(a, ndim) @ widened(b, ndim), absolute_sum, a.shape[-1])


def axes_of(x: Any, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def _sum(
    c: Computation,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    x = _operand(c, a if where is True else np.where(where, a, 0), False)
    axes = axes_of(x, axis)
    values = x.values.sum(tuple(i + 1 for i in axes), dtype, keepdims=keepdims)
    absolute_sum = np.abs(exact_of(x)).sum(axes, keepdims=keepdims)
    total = _summed(c, values, absolute_sum, math.prod(x.shape[i] for i in axes))
    return total if initial is None else total + initial


def _product(
    function: Any, counting: Any, c: Computation, a: Noisy, /, *rest: Any, **options: Any
) -> Noisy:
    """Each factor adds a relative error, and they add like a random walk."""
    if "initial" in options or "where" in options:
        c.refuse(f"np.{function.__name__} with initial or where")
    values = each_run(function, c, a, *rest, **options).values
    factors = np.abs(counting(np.ones(a.shape), *rest, **options))
    rate = c.runs.error_of(c.runs.rounding.results) * np.sqrt(factors)
    return c.rounded(values, rate * np.abs(values[EXACT]))


def add_at(c: Computation, target: Noisy, index: Any, terms: Any) -> None:
    """``np.add.at``. Elements that get no term keep their values."""
    absolute_sum, count = np.abs(exact_of(target)).astype(np.float64), np.zeros(target.shape)
    np.add.at(absolute_sum, in_run(EXACT, index), np.abs(exact_of(terms)))
    np.add.at(count, in_run(EXACT, index), 1)
    for run in range(c.runs.size):
        np.add.at(*in_run(run, (target, index, terms)))
    summed = _summed(c, target.values.copy(), absolute_sum, count + 1)
    np.copyto(target.values, summed.values, where=count > 0)


def _bincount(c: Computation, x: Any, weights: Any = None, minlength: int = 0) -> Any:
    bins = x.settled("np.bincount") if isinstance(x, Noisy) else x
    if weights is None:
        return c.exact(np.bincount(bins, minlength=minlength))
    return linear(c, lambda weights: np.bincount(bins, weights, minlength), (weights,))


_PRODUCTS = named("convolve correlate dot inner kron outer tensordot vdot")

MODELS: dict[Any, Model] = {
    **{function: partial(_linear_in, 2, function) for function in _PRODUCTS},
    **{f: partial(_linear_in, 2, f) for f in named("outer tensordot vecdot", np.linalg)},
    **{f: partial(_linear_in, 1, f) for f in named("cumsum cumulative_sum trace")},
    np.bincount: _bincount,
    np.einsum: _einsum,
    np.linalg.matmul: matmul,
    np.sum: _sum,
    np.prod: partial(_product, np.prod, np.sum),
    np.cumprod: partial(_product, np.cumprod, np.cumsum),
    np.cumulative_prod: partial(_product, np.cumulative_prod, np.cumulative_sum),
}
