"""JAX's primitives in NumPy's spelling, which needs no compiling and which the error model follows.

Each takes the primitive's operands, as plain or noisy arrays, and its parameters by name.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from ...noise import kinds
from ...noise.array import Noisy, is_discrete
from ..primitives import descending

Formula = Callable[..., Any]


def _plain(function: Formula) -> Formula:
    """Return a formula that has no use for the parameters."""
    return lambda *operands, **_: function(*operands)


def _named(names: str) -> dict[str, Formula]:
    """Return functions of NumPy. A name is followed by ``:theirs`` where the two differ."""
    pairs = (name.partition(":") for name in names.split())
    return {name: _plain(getattr(np, theirs or name)) for name, _, theirs in pairs}


def _div(a: Any, b: Any) -> Any:
    if np.result_type(a, b).kind in "fc":
        return a / b
    # Integers are rounded towards zero.
    return np.where(b == 0, ~np.zeros_like(a), (a - np.fmod(a, b)) // b)


def _pow(x: Any, y: Any) -> Any:
    return np.square(x) if isinstance(y, int | float) and y == 2 else x**y


def rounded(x: Any, rounding_method: Any) -> Any:
    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        return np.rint(x)
    is_tie = np.abs(np.fmod(x, 1)) == 0.5
    return np.where(is_tie, np.trunc(x) + np.sign(x), np.rint(x))


def _select(which: Any, *cases: Any) -> Any:
    result = cases[0]
    for index, case in enumerate(cases[1:], 1):
        result = np.where(which if which.dtype == bool else which >= index, case, result)
    return result


def _comes_before(a: Any, b: Any) -> Any:
    """This is the order of a sort, in which NaN is the largest number."""
    return (a < b) | (np.isnan(b) & ~np.isnan(a))


def _shift_right_logical(x: Any, by: Any) -> Any:
    unsigned = f"u{x.dtype.itemsize}"
    return (x.astype(unsigned) >> by.astype(unsigned)).astype(x.dtype)


ARITHMETIC: Mapping[str, Formula] = {
    **_named("mul:multiply rem:fmod"),
    **dict.fromkeys(("add", "add_any"), _plain(kinds.added)),
    "sub": _plain(lambda a, b: kinds.added(a, -b)),
    "div": _plain(_div),
    "pow": _plain(_pow),
}
PICKING_ELEMENTWISE: Mapping[str, Formula] = {
    **_named("abs conj imag max:maximum min:minimum neg:negative real"),
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "select_n": _select,
}
ELEMENTWISE: Mapping[str, Formula] = {
    **ARITHMETIC,
    **PICKING_ELEMENTWISE,
    **_named(
        """acos acosh and:bitwise_and asin asinh atan atan2 atanh cbrt ceil cos cosh eq:equal exp
        exp2 expm1 floor ge:greater_equal gt:greater is_finite:isfinite le:less_equal log log1p log2
        lt:less ne:not_equal not:invert or:bitwise_or shift_left:left_shift
        shift_right_arithmetic:right_shift sign sin sinh sqrt square tan tanh xor:bitwise_xor"""
    ),
    "integer_pow": _pow,
    "eq_to": lambda a, b: ~(_comes_before(a, b) | _comes_before(b, a)),
    "le_to": lambda a, b: ~_comes_before(b, a),
    "lt_to": _comes_before,
    "logistic": lambda x, **_: 1 / (1 + np.exp(-x)),
    "one_minus_square": lambda x, **_: (1 - x) * (1 + x),
    "rsqrt": lambda x, **_: 1 / np.sqrt(x),
    "shift_right_logical": _shift_right_logical,
}


def _dot_general(a: Any, b: Any, dimension_numbers: Any, **_: Any) -> Any:
    def as_matrices(x: Any, batch: Any, summed: Any, is_left: bool) -> tuple[Any, list[int]]:
        free = [axis for axis in range(x.ndim) if axis not in (*batch, *summed)]
        rows, columns = (free, summed) if is_left else (summed, free)
        sides = [math.prod(x.shape[axis] for axis in axes) for axes in (rows, columns)]
        matrices = np.transpose(x, (*batch, *rows, *columns))
        shape = (*matrices.shape[: len(batch)], *sides)
        return np.reshape(matrices, shape), [x.shape[axis] for axis in free]

    (summed_a, summed_b), (batch_a, batch_b) = dimension_numbers
    left, rows = as_matrices(a, batch_a, summed_a, is_left=True)
    right, columns = as_matrices(b, batch_b, summed_b, is_left=False)
    product = left @ right if summed_a else left * right
    return np.reshape(product, (*left.shape[:-2], *rows, *columns))


def _sum(x: Any, axes: Any, **_: Any) -> Any:
    return kinds.total(x, tuple(axes)) if isinstance(x, Noisy) else np.sum(x, tuple(axes))


def _extreme(sign: int, x: Any, axes: Any, **_: Any) -> Any:
    # JAX starts from the far end of the dtype, so an axis may be empty.
    start: dict[str, Any] = {"initial": -sign * np.inf} if not is_discrete(x) else {}
    return (np.max if sign > 0 else np.min)(x, tuple(axes), **start)


def _reduce(ufunc: np.ufunc, x: Any, axes: Any, **_: Any) -> Any:
    return ufunc.reduce(x, axis=tuple(axes))


def _accumulate(ufunc: np.ufunc, x: Any, axis: int, reverse: bool, **_: Any) -> Any:
    if reverse:
        return np.flip(ufunc.accumulate(np.flip(x, axis), axis=axis), axis)
    return ufunc.accumulate(x, axis=axis)


def _sort(*operands: Any, dimension: int, is_stable: bool, num_keys: int, **_: Any) -> Any:
    if len(operands) == 1:
        return np.sort(operands[0], dimension)
    for key in reversed(range(num_keys)):
        order = np.argsort(operands[key], dimension, stable=is_stable or num_keys > 1)
        operands = tuple(np.take_along_axis(x, order, dimension) for x in operands)
    return operands


def _top_k(x: Any, k: int, axis: int, is_stable: bool = True, **_: Any) -> Any:
    order = np.take(np.argsort(descending(x), axis, stable=is_stable), np.arange(k), axis)
    return np.take_along_axis(x, order, axis), order


PICKING: Mapping[str, Formula] = {
    **PICKING_ELEMENTWISE,
    "argmax": lambda x, axes, **_: np.argmax(x, axes[0]),
    "argmin": lambda x, axes, **_: np.argmin(x, axes[0]),
    "concatenate": lambda *operands, dimension, **_: np.concatenate(operands, dimension),
    "cummax": partial(_accumulate, np.maximum),
    "cummin": partial(_accumulate, np.minimum),
    "reduce_max": partial(_extreme, 1),
    "reduce_min": partial(_extreme, -1),
    "sort": _sort,
    "stack": lambda *operands, axis: np.stack(operands, axis),
    "tile": lambda x, reps: np.tile(x, reps),
    "top_k": _top_k,
}
"""Their results are elements of their operands, or positions."""

FORMULAS: Mapping[str, Formula] = {
    **ELEMENTWISE,
    **PICKING,
    "cumlogsumexp": partial(_accumulate, np.logaddexp),
    "cumprod": partial(_accumulate, np.multiply),
    "cumsum": partial(_accumulate, np.add),
    "dot_general": _dot_general,
    "reduce_and": partial(_reduce, np.bitwise_and),
    "reduce_or": partial(_reduce, np.bitwise_or),
    "reduce_prod": partial(_reduce, np.multiply),
    "reduce_sum": _sum,
    "reduce_xor": partial(_reduce, np.bitwise_xor),
}


def _window(x: np.ndarray, starts: Any, sizes: Any) -> tuple[slice, ...]:
    """JAX moves a window that would hang over the edge back inside."""
    bounds = zip(starts, sizes, x.shape, strict=True)
    firsts = [min(max(int(start), 0), length - size) for start, size, length in bounds]
    return tuple(slice(first, first + size) for first, size in zip(firsts, sizes, strict=True))


def _dynamic_update_slice(x: np.ndarray, update: np.ndarray, *starts: Any, **_: Any) -> np.ndarray:
    result = np.array(x)
    result[_window(x, starts, update.shape)] = update
    return result


def _pad(x: np.ndarray, fill: np.ndarray, padding_config: Any) -> np.ndarray:
    """A negative amount at either end cuts elements off."""
    for axis, (low, high, between) in enumerate(padding_config):
        places = low + np.arange(x.shape[axis]) * (between + 1)
        length = low + high + x.shape[axis] + between * max(x.shape[axis] - 1, 0)
        padded = np.full((*x.shape[:axis], length, *x.shape[axis + 1 :]), fill)
        kept = (places >= 0) & (places < length)
        np.moveaxis(padded, axis, 0)[places[kept]] = np.moveaxis(x, axis, 0)[kept]
        x = padded
    return x


MOVING: Mapping[str, Formula] = {
    "complex": lambda re, im: np.stack(np.broadcast_arrays(re, im), -1).view(complex)[..., 0],
    "dynamic_slice": lambda x, *starts, slice_sizes, **_: x[_window(x, starts, slice_sizes)],
    "dynamic_update_slice": _dynamic_update_slice,
    "pad": _pad,
}
"""These take plain arrays only."""
