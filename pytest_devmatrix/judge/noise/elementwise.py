"""Ufuncs, NumPy's and SciPy's, applied element by element; and casts."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import products, recomputing
from .array import Computation, Noisy, aligned, exact_of, is_discrete
from .moving import named
from .runs import EXACT, RANDOM, RANGED

UNROUNDED = frozenset(
    named(
        """bitwise_and bitwise_or bitwise_xor conjugate copysign fabs fmax fmin invert isfinite
        isinf isnan left_shift logical_and logical_not logical_or logical_xor maximum minimum
        negative positive right_shift"""
    )
)
_COMPARISONS = frozenset(named("equal greater greater_equal less less_equal not_equal"))
_STEPS = frozenset(named("ceil floor heaviside rint sign signbit trunc"))
_SCALING = frozenset(named("divide multiply reciprocal sqrt square"))
_TO_WHOLE = frozenset(named("ceil floor rint trunc"))
_KEEPING_WHOLE = frozenset(named("add maximum minimum subtract"))
# The origin of an array such as ``rint(x) + zero_point``, whose noise must not decide a cast.
_WHOLE = object()
_OF_THE_FORMAT = frozenset(named("nextafter spacing"))

# Kernels get these from one another, from exp or from a fitted curve, so that their error does not
# shrink with the result.
_ABSOLUTE_ERROR = frozenset({"tanh", "erf", "ndtr", "gammaln", "psi"})
# Beyond those of storing the result.
_ROUNDOFFS_OF_A_FUNCTION = 2
_ROUNDOFFS_OF_A_SPECIAL_FUNCTION = 6
_ABSOLUTE_ROUNDOFFS = 4


def is_numpy_s(ufunc: np.ufunc) -> bool:
    return getattr(np, ufunc.__name__, None) is ufunc


def is_known(ufunc: np.ufunc) -> bool:
    """Whether it is a function of real or complex numbers, from NumPy or SciPy, with one result."""
    special = vars(sys.modules["scipy.special"]) if "scipy.special" in sys.modules else {}
    is_ours = is_numpy_s(ufunc) or any(ufunc is other for other in special.values())
    return is_ours and ufunc.nout == 1 and not ufunc.signature and ufunc not in _OF_THE_FORMAT


def apply(c: Computation, ufunc: np.ufunc, inputs: Sequence[Any]) -> Any:
    result = _applied(c, ufunc, inputs)
    if ufunc in _TO_WHOLE or (
        ufunc in _KEEPING_WHOLE and any(getattr(x, "origin", None) is _WHOLE for x in inputs)
    ):
        result.origin = _WHOLE
    return result


def _applied(c: Computation, ufunc: np.ufunc, inputs: Sequence[Any]) -> Any:
    operands = aligned(*inputs)
    values = ufunc(*operands)
    inexact = [i for i, x in enumerate(inputs) if isinstance(x, Noisy) and not is_discrete(x)]
    if ufunc is np.negative and inexact:
        return products.scaled(c, ufunc, inputs, Noisy(c, values))
    if ufunc in UNROUNDED or (ufunc is np.absolute and inputs[0].dtype.kind != "c"):
        return Noisy(c, values)
    if is_discrete(values) and not inexact:
        return Noisy(c, values)
    exact = [exact_of(x) for x in inputs]
    if ufunc in _COMPARISONS:
        margins = np.abs(np.subtract(*operands)) if _any_complex(exact) else np.subtract(*operands)
        if ufunc in (np.equal, np.not_equal) and len(inexact) == 2:
            # An element that is compared with the maximum that it is stays equal to it.
            margins = np.where(margins[EXACT] == 0, 0.0, margins)
        c.runs.stepped(values, margins, lambda by: ufunc(exact[0] + by, exact[1]))
        if any(isinstance(x, float) for x in inputs):
            held = (c.runs.threshold(x) if isinstance(x, float) else exact_of(x) for x in inputs)
            c.runs.allow(values, ufunc(*held))
        return Noisy(c, values)
    if ufunc in _STEPS and values.dtype.kind != "c":
        if 0 in inexact:
            c.runs.stepped(values, operands[0], lambda by: ufunc(exact[0] + by, *exact[1:]))
        return Noisy(c, values)
    if ufunc in (np.floor_divide, np.remainder, np.fmod):
        return _divided(c, ufunc, values, *inputs)
    if ufunc in (np.add, np.subtract, np.divide):
        recomputing.normalised(c, ufunc, inputs, values)
    if ufunc in _SCALING:
        if _scales_exactly(ufunc, inputs) and c.rounds(values):
            result = Noisy(c, c.runs.ranged(values, c.runs.rounding.results))
        else:
            result = c.rounded(values)
        return products.scaled(c, ufunc, inputs, result) if len(inputs) == 2 else result
    if ufunc in (np.add, np.subtract):
        c.additions += len(inexact) == 2
        return c.rounded(values, c.runs.operand_error * sum(np.abs(exact[i]) for i in inexact))
    return c.rounded(
        values, function_error(c, ufunc, ufunc.__name__, values[EXACT], exact, inexact)
    )


def _any_complex(operands: Sequence[Any]) -> bool:
    return any(map(np.iscomplexobj, operands))


def _scales_exactly(ufunc: np.ufunc, inputs: Sequence[Any]) -> bool:
    scales = inputs if ufunc is np.multiply else inputs[1:]
    return any(isinstance(x, int | float) and abs(math.frexp(x)[0]) == 0.5 for x in scales)


def function_error(
    c: Computation,
    function: Callable[..., Any],
    name: str,
    result: Any,
    exact: list[Any],
    inexact: Sequence[int],
) -> Any:
    """The function's own error, and what that of reading each operand does to it."""
    error: Any
    if name in _ABSOLUTE_ERROR:
        error = _ABSOLUTE_ROUNDOFFS * c.runs.u * np.maximum(np.abs(result), 1)
    else:
        own = _ROUNDOFFS_OF_A_FUNCTION if hasattr(np, name) else _ROUNDOFFS_OF_A_SPECIAL_FUNCTION
        error = own * c.runs.u * np.abs(result)
    for i in inexact:
        # Toward zero, which stays within most functions' domains.
        moved = function(*exact[:i], exact[i] * (1 - c.runs.operand_error), *exact[i + 1 :])
        change = np.abs(moved - result)
        error = error + np.where(np.isfinite(change), change, 0.0)
    return error


def _divided(c: Computation, ufunc: np.ufunc, values: np.ndarray, a: Any, b: Any) -> Any:
    """A whole quotient or its remainder. Both jump, but only if an operand has an error."""
    exact_a, exact_b = exact_of(a), exact_of(b)
    quotients = np.divide(*aligned(a, b))
    c.runs.stepped(values, quotients, lambda by: ufunc(exact_a + by * exact_b, exact_b))
    if ufunc is np.floor_divide:
        return Noisy(c, values)
    return c.rounded(values, c.runs.operand_error * np.abs(exact_a))


def astype(c: Computation, x: Noisy, dtype: Any, copy: bool = True, device: Any = None) -> Noisy:
    if x.dtype == dtype and not copy:
        return x
    values = x.values.astype(dtype, order="C")
    if is_discrete(x) or values.dtype in (np.float64, np.complex128):
        return Noisy(c, values)
    if x.dtype.kind == "c":
        c.refuse(f"astype from {x.dtype} to {values.dtype}")
    if values.dtype == bool:
        return apply(c, np.not_equal, (x, 0))  # type: ignore[no-any-return]
    # A narrower type is a staircase.
    exact = exact_of(x)
    if x.origin is _WHOLE and is_discrete(values) and np.array_equal(exact, np.rint(exact)):
        values = np.rint(x.values).astype(dtype, order="C")
    else:
        c.runs.stepped(values, x.values, lambda by: (exact + by).astype(dtype))
    if is_discrete(values) and (is_lost := ~np.isfinite(x.values[: RANDOM.start]).all(0)).any():
        # NaN and infinities become whatever integer the hardware likes.
        info = np.iinfo(values.dtype)
        values[RANGED, ...][is_lost], values[RANDOM.start, ...][is_lost] = info.min, info.max
    return Noisy(c, values)
