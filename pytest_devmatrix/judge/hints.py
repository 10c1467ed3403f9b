"""What a result that misses its bound says about the arithmetic that made it.

A bug's errors may fit a coarser bound too, and a hint to declare that bound would hide the bug. So
a hint names a method only if the op has a place for it and the errors look like that method's.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arithmetic import (
    HALF_INTERMEDIATES,
    HALF_SUMS,
    NORMWISE,
    TF32,
    Declaration,
    declaration,
    spelled,
)
from .comparison import Comparison
from .expectation import Expectation, Miss
from .roundoff import ROUNDOFF, is_inexact

NEAR = 4
"""A miss by no more than this many times the bound may be any slightly coarser rounding."""

# Rounding to a format moves most elements, and by a fair part of the bound that the format gives.
_LEAST_SHARE_OFF = 0.1
_LEAST_OF_COARSER_BOUND = 1e-3
# A normwise method moves errors between elements. Their norm stays within this many of the bounds'.
_NORM_OF_MIXED_ERRORS = 2
# If a factor for each row explains this share of the squared errors, they are not rounding's.
_MOST_EXPLAINED = 0.8
# Among fewer values than this, a factor could explain the errors by chance.
_LEAST_VALUES = 8

_FORMATS = {
    "float32": "float32: is something computed or stored in single precision?",
    "tf32": "TF32: are the operands rounded to TF32 or float16?",
    "bfloat16": "bfloat16 arithmetic: is something computed in 16 bits?",
}
_QUESTIONS = {
    HALF_SUMS: "Is a sum kept in 16 bits?",
    HALF_INTERMEDIATES: "Is an intermediate result or a short sum kept in 16 bits?",
    TF32: "It is as accurate as TF32: does a product round its operands, as tl.dot does?",
    NORMWISE: "Does the method mix elements, as Winograd's, the FFT and a chunked scan do?",
}


@dataclass(frozen=True, slots=True)
class Advice:
    """What a check would have to declare for a failed kernel to pass."""

    declaration: Declaration
    added: frozenset[str]
    """What is new in it."""


def coarser_declarations(
    strict: Expectation, declared: Declaration, result: Sequence[np.ndarray], miss: Miss
) -> list[frozenset[str]]:
    """Return what could be added to `declared` to explain a miss, the least first.

    `strict` is the expectation with nothing declared.
    """
    expectation, problem = strict.declaring(declared), strict.problem
    halves = [declaration(HALF_INTERMEDIATES), declaration(HALF_SUMS)] if problem.half else []
    if halves and _is_scaled_beyond_16_bits(strict, miss):
        halves = []
    is_rounding = not _is_systematic(miss)
    may_mix = is_rounding and expectation.criterion.mixes_elements
    # A result of 16 bits is too coarse to show TF32.
    is_single = all(
        ROUNDOFF.get(strict.dtypes[i]) == ROUNDOFF["float32"] for i in _off(strict, miss)
    )
    may_be_tf32 = (
        is_rounding
        and is_single
        and _is_widely_off(miss)
        and strict.declaring(declared.adding([TF32])).worst(result) >= _LEAST_OF_COARSER_BOUND
    )

    def is_mixed(names: frozenset[str]) -> bool:
        found = strict.declaring(declared.adding(names)).comparisons(result)
        return all(map(_keeps_its_norm, found))

    tf32 = [declaration(TF32)] if may_be_tf32 else []
    bases = filter(is_mixed, [declaration(None), *halves] if may_mix else [])
    mixed = [names | {NORMWISE} for names in bases]
    # In single precision, errors that only move between elements are milder than TF32's.
    mildest = [names for names in mixed if len(names) == 1 and not halves]
    return list(dict.fromkeys([*mildest, *tf32, *halves, *mixed]))


def _off(expectation: Expectation, miss: Miss) -> list[int]:
    """Return the places of the arrays that are off; all of them, if it is a residual that is."""
    names = {found.name for found in miss.failed}
    places = [index for index, name in enumerate(expectation.names) if name in names]
    return places or [*range(len(expectation.names))]


def _is_widely_off(miss: Miss) -> bool:
    return miss.multiple > NEAR and miss.share_off >= _LEAST_SHARE_OFF


def _finite(found: Comparison) -> tuple[np.ndarray, ...]:
    """Return the errors, the expected values and the bounds, with zeros where one is not finite."""
    with np.errstate(all="ignore"):
        errors = np.subtract(found.actual, found.expected, dtype=np.complex128)
    arrays = np.broadcast_arrays(errors, found.expected, found.bound)
    is_finite = np.isfinite(arrays).all(axis=0)
    return tuple(np.atleast_1d(np.where(is_finite, x, 0)) for x in arrays)


@np.errstate(all="ignore")
def _keeps_its_norm(found: Comparison) -> bool:
    errors, _, bound = _finite(found)
    return bool(np.linalg.norm(errors) <= _NORM_OF_MIXED_ERRORS * np.linalg.norm(bound))


@np.errstate(all="ignore")
def _excess(found: Comparison) -> float:
    """Return by what share the values are off, if one factor explains all errors; else zero."""
    errors, expected, bound = _finite(found)
    share = np.vdot(expected, errors) / np.vdot(expected, expected)
    return float(abs(share)) if np.all(np.abs(errors - share * expected) <= bound) else 0.0


def _is_scaled_beyond_16_bits(strict: Expectation, miss: Miss) -> bool:
    """Whether the worst array is off by one factor, and by more than rounding a factor explains."""
    worst, roundoff = miss.failed[0], ROUNDOFF[strict.problem.half or strict.problem.format]
    expected = np.atleast_2d(worst.expected)
    # One 16-bit row may well be off by one factor: that of a sum that was kept in 16 bits.
    is_wider = all(ROUNDOFF.get(strict.dtypes[i], 1) < roundoff for i in _off(strict, miss))
    has_rows = len(np.unique(expected[..., :1])) >= _LEAST_VALUES
    return (is_wider or has_rows) and _excess(worst) > NEAR * roundoff


@np.errstate(all="ignore")
def _is_systematic(miss: Miss) -> bool:
    """Whether the worst array is the right one times a factor, as a whole or row by row.

    That is what a wrong scale or a one-pass variance gives.
    """
    if not is_inexact(np.asarray(miss.failed[0].expected)):
        return False
    errors, expected, _ = _finite(miss.failed[0])
    if len(np.unique(expected)) < _LEAST_VALUES:
        return False
    if _excess(miss.failed[0]):
        return True
    if expected.shape[-1] < _LEAST_VALUES:
        return False
    errors, rows = (x.reshape(-1, x.shape[-1]) for x in (errors, expected))
    # A bias that is added afterwards, to a row or to a column, is not scaled.
    for shapes in (rows, rows - rows.mean(1, keepdims=True), rows - rows.mean(0)):
        squares = np.sum(np.abs(shapes) ** 2, axis=1)
        factors = np.nan_to_num(np.sum(shapes.conj() * errors, axis=1).real / squares)
        explained = np.sum(factors**2 * squares) / np.sum(np.abs(errors) ** 2)
        # Truncating a product's operands shrinks every row, and that is rounding.
        if explained > _MOST_EXPLAINED and np.sum(squares[factors > 0]) > np.sum(squares) / 10:
            return True
    return False


def declaration_hint(advice: Advice, check: str) -> str:
    """Return the hint. `check` is how the user's call of the check begins, up to its keywords."""
    own = advice.declaration
    question = next(text for name, text in _QUESTIONS.items() if name in advice.added)
    return (
        f"hint: it would pass under '{spelled(own.names)}'. {question}\n"
        "  A small bug may pass too. "
        f"If it is by design, declare it: {check}, arithmetic={own.keyword!r})"
    )


def format_hint(expectation: Expectation, result: Sequence[np.ndarray], miss: Miss) -> str | None:
    """Names the format whose rounding errors would look like this result's."""
    if not _is_widely_off(miss) or expectation.problem.half or _is_systematic(miss):
        return None
    for format, words in _FORMATS.items():
        if ROUNDOFF[format] > expectation.problem.u:
            coarser = expectation.under(format=format)
            if (worst := coarser.worst(result)) <= 1:
                fits = worst >= _LEAST_OF_COARSER_BOUND and not coarser.admits_zeros(expectation)
                return f"hint: the result is as accurate as {words}" if fits else None
    return None
