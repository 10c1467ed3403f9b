"""Whether the errors of an array look like rounding, or follow a pattern as a bug's do."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from . import trees
from .comparison import Comparison
from .expectation import Expectation
from .roundoff import is_inexact

# A normwise method moves errors between elements. Their norm stays within this many of the bounds'.
_NORM_OF_MIXED_ERRORS = 2
# If a factor for each row explains this share of the squared errors, they are not rounding's.
_MOST_EXPLAINED = 0.8
# The search for an argument's factor takes so many steps, and measures slopes over this distance.
_STEPS, _NUDGE = 5, 2.0**-20
# It gives up at a step that leaves more than this share of the errors.
_MOST_LEFT = 0.9
# A coarser format would hardly leave so many neighbouring elements within their bounds.
_LEAST_SPARED = 64
# The errors are averaged over so many ranges of an argument, each far wider than a rounding step.
_RANGES = 32

LEAST_VALUES = 8
"""Among fewer values than this, a factor could explain the errors by chance."""


def _finite(found: Comparison) -> tuple[np.ndarray, ...]:
    """Return the errors, the expected values and the bounds, with zeros where one is not finite."""
    with np.errstate(all="ignore"):
        errors = np.subtract(found.actual, found.expected, dtype=np.complex128)
    arrays = np.broadcast_arrays(errors, found.expected, found.bound)
    is_finite = np.isfinite(arrays).all(axis=0)
    return tuple(np.atleast_1d(np.where(is_finite, x, 0)) for x in arrays)


@np.errstate(all="ignore")
def keeps_its_norm(found: Comparison) -> bool:
    """Whether the errors could be the allowed ones, moved between elements."""
    errors, _, bound = _finite(found)
    return bool(np.linalg.norm(errors) <= _NORM_OF_MIXED_ERRORS * np.linalg.norm(bound))


def spares_a_region(found: Comparison) -> bool:
    """Whether a quarter or more at one end of an axis is right, as the first tile may be.

    Rounding spares zeros, as under a mask, so those do not count.
    """
    is_off = np.atleast_1d(found.multiples > 1)
    could_be_off = np.broadcast_to(np.asarray(found.expected) != 0, is_off.shape)
    for axis, length in enumerate(is_off.shape):
        quarter = -(-length // 4)
        for end in (range(quarter), range(length - quarter, length)):
            is_large = np.count_nonzero(could_be_off.take(end, axis)) >= _LEAST_SPARED
            if is_large and not is_off.take(end, axis).any():
                return True
    return False


@np.errstate(all="ignore")
def excess(found: Comparison) -> float:
    """Return by what share the values are off, if one factor explains all errors; else zero."""
    errors, expected, bound = _finite(found)
    share = np.vdot(expected, errors) / np.vdot(expected, expected)
    return float(abs(share)) if np.all(np.abs(errors - share * expected) <= bound) else 0.0


def excess_of_an_argument(expectation: Expectation, found: Comparison) -> float:
    """Return by what share an argument is off, if its factor explains all errors; else zero.

    A wrong scale inside an op, such as attention's, is a factor on an argument and not on the
    result.
    """
    problem = expectation.problem
    if found.name not in expectation.names or len(np.unique(found.expected)) < LEAST_VALUES:
        return 0.0

    def with_factor(name: str, factor: float) -> Comparison:
        arguments = {**problem.arguments, name: problem.arguments[name] * factor}
        results = trees.flat(problem.function(**arguments))
        return replace(found, expected=results[expectation.names.index(found.name)])

    for name, x in problem.arguments.items():
        if trees.is_array(x) and is_inexact(x):
            # A scaled argument may lie outside the reference's domain.
            with suppress(Exception):
                if factor := _fitted_factor(partial(with_factor, name), found):
                    return abs(factor - 1)
    return 0.0


@np.errstate(all="ignore")
def _fitted_factor(with_factor: Callable[[float], Comparison], found: Comparison) -> float | None:
    """Return a factor under which the comparison holds, if Newton's method finds one."""
    factor = 1.0
    for _ in range(_STEPS):
        errors, expected, bound = _finite(found)
        slope = (_finite(with_factor(factor + _NUDGE))[1] - expected) / _NUDGE
        errors, slope = (np.where(bound == 0, 0, x / bound) for x in (errors, slope))
        step = float((np.vdot(slope, errors) / np.vdot(slope, slope)).real)
        if not np.linalg.norm(errors - step * slope) < _MOST_LEFT * np.linalg.norm(errors):
            return None
        found = with_factor(factor := factor + step)
        if found.worst <= 1:
            return factor
    return None


@np.errstate(all="ignore")
def is_systematic(found: Comparison) -> bool:
    """Whether an array is the right one times a factor, as a whole or row by row.

    That is what a wrong scale, a wrong epsilon or a one-pass variance gives.
    """
    if not is_inexact(np.asarray(found.expected)):
        return False
    errors, expected, bound = _finite(found)
    if len(np.unique(expected)) < LEAST_VALUES:
        return False
    if excess(found):
        return True
    if expected.shape[-1] < LEAST_VALUES:
        return False
    errors, rows, bound = (x.reshape(-1, x.shape[-1]) for x in (errors, expected, bound))
    # A bias that is added afterwards, to a row or to a column, is not scaled.
    for shapes in (rows, rows - rows.mean(1, keepdims=True), rows - rows.mean(0)):
        squares = np.sum(np.abs(shapes) ** 2, axis=1)
        factors = np.nan_to_num(np.sum(shapes.conj() * errors, axis=1).real / squares)
        if np.all(np.abs(errors - factors[:, None] * shapes) <= bound):
            return True
        explained = np.sum(factors**2 * squares) / np.sum(np.abs(errors) ** 2)
        # Truncating a product's operands shrinks every row, and that is rounding.
        if explained > _MOST_EXPLAINED and np.sum(squares[factors > 0]) > np.sum(squares) / 10:
            return True
    return False


@np.errstate(all="ignore")
def is_smooth(expectation: Expectation, found: Comparison) -> bool:
    """Whether neighbours share their error: the elements of a row, or those with close arguments.

    That is what a wrong mean or another formula gives, such as the tanh form of GELU.
    """
    errors, expected, bound = _finite(found)
    # Truncation shrinks all values alike, and that is rounding.
    errors = errors - np.vdot(expected, errors) / np.vdot(expected, expected) * expected

    def is_shared(groups: np.ndarray) -> bool:
        squares = np.abs(groups) ** 2
        of_means = groups.shape[-1] * np.sum(np.abs(groups.mean(-1)) ** 2)
        return bool(of_means > _MOST_EXPLAINED * squares.sum())

    # Equal values are rounded alike, so they prove nothing.
    if np.unique(expected).size < max(_RANGES * LEAST_VALUES, expected.size // 2):
        return False
    if errors.shape[-1] >= LEAST_VALUES and is_shared(errors):
        return True
    multiples = np.where(bound == 0, 0, errors / bound).ravel()
    size = multiples.size // _RANGES * _RANGES
    return any(
        is_shared(multiples[np.argsort(x, axis=None)[:size]].reshape(_RANGES, -1))
        for _, x in trees.arrays(expectation.problem.arguments)
        if x.shape == errors.shape and is_inexact(x)
    )
