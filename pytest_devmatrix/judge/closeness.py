"""`assert_close`: the comparison for tests that bring their own expected values."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Number, Real
from typing import Any

import numpy as np

from ..core.arithmetic import admits_zeros
from ..core.error_details import with_details
from ..core.running_cell import current_gauge
from . import trees
from .cancellation import cancellation
from .comparison import Comparison
from .error_map import error_map
from .roundoff import ROUNDOFF, SMALLEST_NORMAL, is_inexact, widen

# Nothing is known of the op, so an element may be a sum of terms as large as the array's typical
# element that nearly cancel. Narrower results get less: kernels sum them in float32.
_ROUNDOFFS = 128
_ROUNDOFFS_BY_BYTES = {1: 2, 2: 4}
_MOST_REPORTS = 3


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
        comparison = Comparison(name, found, wanted, _bound(found, wanted, rtol, atol))
        if gauge.factor > 1 and 1 < _with_zeros(comparison).worst <= gauge.factor:
            unjudged = unjudged or name
        gauge.record(comparison.worst / gauge.factor)
        if comparison.worst > gauge.factor:
            failed.append(comparison)
    if failed:
        lines = [comparison.report(gauge.factor) for comparison in failed[:_MOST_REPORTS]]
        if len(failed) > _MOST_REPORTS:
            lines.append(f"and {len(failed) - _MOST_REPORTS} more arrays are off")
        error = AssertionError("\n".join(lines))
        raise with_details(error, error_map=error_map(failed[0], gauge.factor))
    if unjudged:
        raise admits_zeros(unjudged, (), gauge.factor)


def _with_zeros(comparison: Comparison) -> Comparison:
    """The same comparison for a result that is zero wherever a finite number is expected."""
    expected = widen(comparison.expected)
    kept = np.where(np.isfinite(expected), 0, expected) if is_inexact(expected) else 0 * expected
    return replace(comparison, actual=np.asarray(kept))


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
) -> np.ndarray | float:
    wide = widen(expected) if is_inexact(expected) else expected.astype(np.float64)
    size = np.asarray(np.abs(wide))
    size = np.where(np.isfinite(size), size, 0.0)
    with np.errstate(all="ignore"):
        if rtol is not None or atol is not None:
            return np.asarray(float(atol or 0.0) + float(rtol or 0.0) * size)
        if not is_inexact(actual):
            return 0.0
        # Either side may have been rounded, so the coarser of the two dtypes counts.
        inexact = [x.dtype for x in (actual, expected) if is_inexact(x)]
        dtype = max(inexact, key=lambda dtype: ROUNDOFF[dtype.name])
        u = ROUNDOFF[dtype.name]
        rate = u * _ROUNDOFFS_BY_BYTES.get(dtype.itemsize, _ROUNDOFFS)
        subnormal_spacing = max(2 * ROUNDOFF[d.name] * SMALLEST_NORMAL[d.name] for d in inexact)
        for_terms = cancellation(size, rate, u, is_narrow=dtype.itemsize < 4)
        return np.asarray(rate * size + for_terms + subnormal_spacing)
