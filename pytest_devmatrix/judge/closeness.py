"""`assert_close`: the comparison for tests that bring their own expected values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from numbers import Number, Real
from typing import Any

import numpy as np

from ..core.arithmetic import admits_zeros
from ..core.error_details import with_details
from ..core.running_cell import current_gauge
from . import trees
from .cancellation import cancellation, finite_sizes
from .comparison import Comparison
from .error_map import error_map
from .roundoff import ROUNDOFF, SMALLEST_NORMAL, in_chunks, is_inexact, widen

# Nothing is known of the op, so an element may be a sum of terms as large as the array's typical
# element that nearly cancel. Narrower results get less: kernels sum them in float32.
_ROUNDOFFS = 128
_ROUNDOFFS_BY_BYTES = {1: 2, 2: 4}
_MOST_REPORTS = 3

_Bound = Callable[[np.ndarray], np.ndarray | float]
"""Gives the bound of each element in any part of the expected array."""


def assert_close(
    actual: Any, expected: Any, *, rtol: float | None = None, atol: float | None = None
) -> None:
    """Assert that two arrays, or two nested structures of them, agree.

    Shapes and the places of NaN and infinities must be the same. By default an element may differ
    by 128 roundoffs of the coarser dtype (4 for 16 bits, 2 for 8) times the sum of its expected
    magnitude and the typical one of its array. Elements that are far larger than the rest, such as
    those of a mask, do not count as typical for the rest. Integers and booleans must be equal.

    Parameters
    ----------
    actual, expected
        Arrays of any backend or numbers, alone or in tuples, lists and dicts.
    rtol, atol
        With either, the bound is ``atol + rtol * abs(expected)``, and the other is zero.
        A rule's ``tolerance_factor`` scales this bound too. If only that factor would let zeros
        pass, a test that meets the bound is skipped.

    Raises
    ------
    AssertionError
        On any mismatch, of structure too.
    """
    __tracebackhide__ = True
    for name, value in (("rtol", rtol), ("atol", atol)):
        if value is not None and not _is_tolerance(value):
            raise ValueError(f"{name} must be a finite number that is not negative, not {value!r}")
    gauge = current_gauge()
    failed, unjudged = [], None
    for name, found, wanted in _pairs(actual, expected, "actual"):
        if found.shape != wanted.shape:
            raise AssertionError(f"{name} has shape {found.shape}, but should have {wanted.shape}")
        with np.errstate(all="ignore"):
            bound = _bound(found, wanted, rtol, atol)
            worst = _worst(found, wanted, bound)
            if gauge.factor > 1 and 1 < _worst(_zeros_for(wanted), wanted, bound) <= gauge.factor:
                unjudged = unjudged or name
            if worst > gauge.factor:
                failed.append(Comparison(name, found, wanted, bound(wanted)))
        gauge.record(worst / gauge.factor)
    if failed:
        lines = [comparison.report(gauge.factor) for comparison in failed[:_MOST_REPORTS]]
        if len(failed) > _MOST_REPORTS:
            lines.append(f"and {len(failed) - _MOST_REPORTS} more arrays are off")
        error = AssertionError("\n".join(lines))
        raise with_details(error, error_map=error_map(failed[0], gauge.factor))
    if unjudged:
        raise admits_zeros(unjudged, (), gauge.factor)


def _worst(actual: np.ndarray, expected: np.ndarray, bound: _Bound) -> float:
    """Return the largest error over its bound. Chunks keep a large array's work in the cache."""
    # A lone number may be an integer that no dtype holds, which cannot be cut into chunks.
    chunks = in_chunks(actual, expected) if actual.ndim else [(actual, expected)]
    # NumPy compares two dtypes after rounding to one, so only like dtypes can be seen to be equal.
    unequal = ((a, e) for a, e in chunks if a.dtype != e.dtype or (a != e).any())
    return max((Comparison("", a, e, bound(e)).worst for a, e in unequal), default=0.0)


def _zeros_for(expected: np.ndarray) -> np.ndarray:
    """Return a result that is zero wherever a finite number is expected."""
    wide = widen(expected)
    return np.asarray(np.where(np.isfinite(wide), 0, wide) if is_inexact(wide) else 0 * wide)


def _is_tolerance(value: Any) -> bool:
    is_number = isinstance(value, Real) or (trees.is_array(value) and value.shape == ())
    return is_number and math.isfinite(value) and float(value) >= 0


def _pairs(actual: Any, expected: Any, path: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    __tracebackhide__ = True
    found, wanted = trees.children(actual), trees.children(expected)
    if _is_numeric(actual) and _is_numeric(expected):
        yield path, _on_host(actual, path), _on_host(expected, path)
    elif (
        isinstance(actual, Mapping)
        and isinstance(expected, Mapping)
        and (actual.keys() == expected.keys())
    ):
        for key in expected:
            yield from _pairs(actual[key], expected[key], f"{path}[{key!r}]")
    elif found is not None and wanted is not None and _same_steps(actual, expected):
        for step, child in wanted.items():
            yield from _pairs(found[step], child, path + step)
    elif isinstance(expected, str | None) and isinstance(actual, str | None):
        if actual != expected:
            raise AssertionError(f"{path} is {actual!r}, but should be {expected!r}")
    elif trees.is_array(actual) and (literal := _written_out(expected)) is not None:
        yield path, _on_host(actual, path), literal
    else:
        raise AssertionError(
            f"{path} is {trees.describe(actual)}, but should be {trees.describe(expected)}"
        )


def _same_steps(actual: Any, expected: Any) -> bool:
    if isinstance(actual, tuple | list) and isinstance(expected, tuple | list):
        return len(actual) == len(expected)
    return trees.is_cell(actual) and type(actual) is type(expected)


def _is_numeric(value: object) -> bool:
    return isinstance(value, Number) or trees.is_array(value)


def _written_out(expected: object) -> np.ndarray | None:
    """The array that a (nested) list of plain numbers spells."""
    if not isinstance(expected, list) or any(x.shape for _, x in trees.arrays(expected)):
        return None
    try:
        array = np.asarray(expected)
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in "biufc" else None


def _on_host(value: Any, path: str) -> np.ndarray:
    __tracebackhide__ = True
    from ..devices import to_host

    if isinstance(value, int):
        return np.asarray(value)
    array = np.asarray(value) if isinstance(value, float | complex) else to_host(value)
    if array.dtype.kind in "fc" and not is_inexact(array):
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
    if array.dtype.kind not in "biu" and not is_inexact(array):
        raise AssertionError(f"cannot compare {path}: {array.dtype} is not a numeric dtype")
    return array


def _bound(
    actual: np.ndarray, expected: np.ndarray, rtol: float | None, atol: float | None
) -> _Bound:
    if rtol is not None or atol is not None:
        return lambda part: float(atol or 0.0) + float(rtol or 0.0) * finite_sizes(part)
    if not is_inexact(actual):
        return lambda part: 0.0
    # Either side may have been rounded, so the coarser of the two dtypes counts.
    inexact = {x.dtype.name: x.itemsize for x in (actual, expected) if is_inexact(x)}
    coarser = max(inexact, key=ROUNDOFF.__getitem__)
    u, itemsize = ROUNDOFF[coarser], inexact[coarser]
    rate = u * _ROUNDOFFS_BY_BYTES.get(itemsize, _ROUNDOFFS)
    subnormal_spacing = max(2 * ROUNDOFF[name] * SMALLEST_NORMAL[name] for name in inexact)
    for_terms = cancellation(expected, rate, u, is_narrow=itemsize < 4)

    def bound(part: np.ndarray) -> np.ndarray:
        size = finite_sizes(part)
        return np.asarray(rate * size + (for_terms.at(size) + subnormal_spacing))

    return bound
