"""Sums, sums of products, and other reductions that round."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..roundoff import ROUNDOFF
from . import products, recomputing
from .array import Computation, Noisy, exact_of, is_discrete, widened
from .moving import Model, each_run, in_run, named
from .runs import EXACT
from .swallowing import size_of, swallowed


def _summed(
    c: Computation, values: np.ndarray, absolute_sum: Any, terms: Any, extra: Any = 0.0
) -> Noisy:
    return Noisy(
        c, c.runs.summed(values, absolute_sum, terms, extra) if c.rounds(values) else values
    )


def _factors(c: Computation, operands: Sequence[Any], is_outer: bool) -> tuple[list[Noisy], bool]:
    """Return the operands as a product may read them, and whether all are 16-bit numbers already.

    An outer product sums nothing, so a kernel has no reason to round its operands to 16 bits.
    """
    c.mixes_elements = True
    given = [c.values(x) for x in operands]
    read = given if is_outer else [c.runs.factor(x) for x in given]
    fit = c.runs.has_half_factors and not is_outer and all(map(operator.is_, given, read))
    return [Noisy(c, c.runs.cut_to_tf32(x)) for x in read], fit


def linear(
    c: Computation,
    function: Callable[..., Any],
    operands: Sequence[Any],
    is_outer: bool = False,
    indices: Collection[int] = (),
    least_terms: float = 0,
) -> Noisy:
    """Any function that adds up elements of its operand, or products of those of several.

    On magnitudes it gives the absolute sum, and on ones the number of terms. `indices` are the
    places of the operands that say which elements to add.
    """
    if len(operands) > 1 and not indices:
        arrays, fit = _factors(c, operands, is_outer)
    else:
        arrays, fit = [Noisy(c, c.values(x)) for x in operands], False
    values = np.stack([function(*in_run(run, arrays)) for run in range(c.runs.size)])
    if is_discrete(values):
        return Noisy(c, values)
    if len(arrays) == 2 and not indices:
        recomputing.note_product(c, function, arrays, values)

    def applied(change: Callable[[np.ndarray], Any]) -> Any:
        given = enumerate(map(exact_of, arrays))
        return np.abs(function(*(x if i in indices else change(x) for i, x in given)))

    def norm() -> Any:
        return np.sqrt(applied(lambda x: np.square(size_of(x))))

    extra, rounding = 0.0, c.runs.rounding
    stored = max(
        rounding.factors,
        "tf32" if rounding.has_tf32_products else rounding.computing,
        key=ROUNDOFF.__getitem__,
    )
    if len(arrays) > 2 and not indices and stored != rounding.computing:
        # The product of some operands is stored, as a factor of the product with the next.
        extra = math.sqrt(len(arrays) - 2) * ROUNDOFF[stored] * (norm() + np.abs(values[EXACT]))
    # The weights of an average add up to 1, however many its terms are.
    terms = np.maximum(applied(lambda x: np.ones(x.shape)), least_terms)
    # A running sum or a sliding window uses each element several times.
    c.mixes_elements |= bool(terms.sum() > sum(x.size for x in arrays))
    extra += swallowed(c.runs, function, [*map(exact_of, arrays)], indices=indices)
    result = _summed(c, values, applied(size_of), terms, extra)
    result.origin = products.Unrounded(norm) if fit and len(arrays) == 2 else None
    return result


def _linear_in(count: int, function: Any, c: Computation, /, *given: Any, **options: Any) -> Noisy:
    """`function` is linear in each of its first `count` arguments."""
    is_outer = function in (np.kron, np.outer, np.linalg.outer)
    return linear(c, lambda *xs: function(*xs, *given[count:], **options), given[:count], is_outer)


def _axes_of_dot(subscripts: Any, a: Any, b: Any) -> tuple[int, ...] | None:
    """Return the axes to sum, if an ``einsum`` is just ``(a * b).sum(axes)``."""
    pattern = r"(\.{3}|)([a-zA-Z]+),\1\2->\1([a-zA-Z]*)"
    found = isinstance(subscripts, str) and re.fullmatch(pattern, subscripts.replace(" ", ""))
    if not found or not all(isinstance(x, Noisy) and not is_discrete(x) for x in (a, b)):
        return None
    _, letters, kept = found.groups()
    if len(set(letters)) < len(letters) or kept != "".join(x for x in letters if x in kept):
        return None
    return tuple(i - len(letters) for i, letter in enumerate(letters) if letter not in kept)


def _einsum(c: Computation, *given: Any, **options: Any) -> Any:
    if len(given) == 3 and not options and (axes := _axes_of_dot(*given)) is not None:
        return _sum(c, given[1] * given[2], axes)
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
    (a, b), fit = _factors(c, (a, b), is_outer=False)
    ndim = max(a.ndim, b.ndim)
    left, right = np.abs(exact_of(a)), np.abs(exact_of(b))
    if a.values.strides[0] == b.values.strides[0] == 0:
        # Neither operand has errors yet, so one product serves all the runs.
        values = c.exact(exact_of(a) @ exact_of(b)).values
    elif b.values.strides[0] == 0 and b.ndim == 2:
        # One tall product is faster than one for each run.
        rows = a.values.reshape(math.prod(a.values.shape[:-1]), a.shape[-1])
        values = (rows @ exact_of(b)).reshape(*a.values.shape[:-1], b.shape[-1])
    else:
        values = widened(a, ndim) @ widened(b, ndim)
    recomputing.note_product(c, np.matmul, (a, b), values)
    lost = swallowed(c.runs, np.matmul, [exact_of(a), exact_of(b)], axes=[(-1,), (-2,)])
    result = _summed(c, values, left @ right, a.shape[-1], lost)
    if fit:
        result.origin = products.Unrounded(lambda: np.sqrt(np.square(left) @ np.square(right)))
    return result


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
    x = a if where is True else np.where(where, a, 0)
    x = x if isinstance(x, Noisy) else Noisy(c, c.values(x))
    axes = axes_of(x, axis)
    values = x.values.sum(tuple(i + 1 for i in axes), dtype, keepdims=keepdims)
    if c.runs.rounding.is_backward and axes == (x.ndim - 1,) and values.dtype == np.float64:
        recomputing.row_sums(c, exact_of(x), values)
    adding = partial(np.sum, axis=axes, keepdims=keepdims)
    lost = swallowed(c.runs, adding, [exact_of(x)], axes=[axes])
    terms = math.prod(x.shape[i] for i in axes)
    total = _summed(c, values, adding(np.abs(exact_of(x))), terms, lost)
    total = products.summed(c, x, axes, total) if axes else total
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
    places, exact = in_run(EXACT, index), np.asarray(exact_of(terms))

    def adding(x: np.ndarray) -> np.ndarray:
        result = np.zeros(target.shape, x.dtype)
        np.add.at(result, places, x)
        return result

    absolute_sum, count = size_of(exact_of(target)) + adding(size_of(exact)), adding(np.ones(()))
    lost = swallowed(c.runs, adding, [exact])
    for run in range(c.runs.size):
        np.add.at(*in_run(run, (target, index, terms)))
    summed = _summed(c, target.values.copy(), absolute_sum, count + 1, lost)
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
