"""What a result that misses its bound says about the arithmetic that made it.

A bug's errors may fit a coarser bound too, and a hint to declare that bound would hide the bug. So
a hint names a method only if the op has a place for it and the errors look like that method's.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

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
from ..core.error_details import FORMAT_HINT
from ..core.running_cell import Gauge, current_gauge
from .error_patterns import (
    LEAST_VALUES,
    excess,
    excess_of_an_argument,
    is_smooth,
    is_systematic,
    keeps_its_norm,
    spares_a_region,
)
from .expectation import Expectation, Miss
from .in_blocks import around_the_worst
from .noise import UnboundedReferenceError
from .roundoff import ROUNDOFF

NEAR = 4
"""A miss by no more than this many times the bound may be any slightly coarser rounding."""

# Rounding to a format moves most elements, and by a fair part of the bound that the format gives.
_LEAST_SHARE_OFF = 0.1
_LEAST_OF_COARSER_BOUND = 1e-3
# A factor that is held in 16 bits, or made from two that are, is off by at most so many roundoffs.
_ROUNDOFFS_OF_A_FACTOR = 2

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
    is_patterned = is_systematic(miss.failed[0])
    # This runs the reference many times, so it is asked last, and only once.
    excess_of_argument = cache(partial(excess_of_an_argument, strict, miss.failed[0]))
    has_halves = strict.problem.half and not _is_scaled_beyond_16_bits(
        strict, miss, excess_of_argument
    )
    halves = [declaration(HALF_INTERMEDIATES), declaration(HALF_SUMS)] if has_halves else []
    looks_like_tf32 = not is_patterned and _looks_like_tf32(strict, declared, result, miss)
    tf32 = [declaration(TF32)] if looks_like_tf32 and not excess_of_argument() else []

    def with_normwise(bases: Sequence[frozenset[str]]) -> list[frozenset[str]]:
        if is_patterned or not strict.declaring(declared).criterion.mixes_elements:
            return []
        return [
            names | {NORMWISE}
            for names in bases
            if all(
                map(keeps_its_norm, strict.declaring(declared.adding(names)).comparisons(result))
            )
            and not excess_of_argument()
        ]

    if strict.problem.half:
        return [*tf32, *halves, *with_normwise([frozenset(), *halves])]
    # Errors that only move between elements are milder than TF32's.
    return [*with_normwise([frozenset()]), *tf32]


def _looks_like_tf32(
    strict: Expectation, declared: Declaration, result: Sequence[np.ndarray], miss: Miss
) -> bool:
    # A result of 16 bits is too coarse to show it.
    roundoffs = {ROUNDOFF.get(strict.dtypes[index]) for index in _off(strict, miss)}
    if roundoffs != {ROUNDOFF["float32"]} or not _is_widely_off(miss):
        return False
    worst = strict.declaring(declared.adding([TF32])).worst(result)
    return _LEAST_OF_COARSER_BOUND <= worst <= current_gauge().factor


def _off(expectation: Expectation, miss: Miss) -> list[int]:
    """Return the places of the arrays that are off; all of them, if it is a residual that is."""
    names = {found.name for found in miss.failed}
    places = [index for index, name in enumerate(expectation.names) if name in names]
    return places or [*range(len(expectation.names))]


def _is_widely_off(miss: Miss) -> bool:
    return miss.multiple > NEAR and miss.share_off >= _LEAST_SHARE_OFF


def _is_scaled_beyond_16_bits(
    strict: Expectation, miss: Miss, excess_of_argument: Callable[[], float]
) -> bool:
    """Whether one factor explains the worst array, and is further from 1 than rounding explains."""
    worst, roundoff = miss.failed[0], ROUNDOFF[strict.problem.half or strict.problem.format]
    expected = np.atleast_2d(worst.expected)
    # One 16-bit row may well be off by one factor: that of a sum that was kept in 16 bits.
    is_wider = all(ROUNDOFF.get(strict.dtypes[i], 1) < roundoff for i in _off(strict, miss))
    has_rows = len(np.unique(expected[..., :1])) >= LEAST_VALUES
    if not is_wider and not has_rows:
        return False
    share = excess(worst) or excess_of_argument()
    return share > _ROUNDOFFS_OF_A_FACTOR * roundoff


def declaration_hint(advice: Advice, check: str) -> str:
    """Return the hint. `check` is how the user's call of the check begins, up to its keywords."""
    own = advice.declaration
    question = next(text for name, text in _QUESTIONS.items() if name in advice.added)
    comma = "" if check.endswith("(") else ", "
    return (
        f"hint: it would pass under '{spelled(own.names)}'. {question}\n"
        "  A small bug may pass too. "
        f"If it is by design, declare it: {check}{comma}arithmetic={own.keyword!r})"
    )


def format_hint(expectation: Expectation, result: Sequence[np.ndarray], miss: Miss) -> str | None:
    """Names the format whose rounding errors would look like this result's."""
    near, result = around_the_worst(expectation, result, miss)
    if near is not expectation:
        own = near.miss(result, Gauge())
        return format_hint(near, result, own) if own else None
    found = miss.failed[0]
    if (
        not _is_widely_off(miss)
        or expectation.problem.half
        or is_systematic(found)
        or spares_a_region(found)
    ):
        return None
    for format, words in _FORMATS.items():
        if ROUNDOFF[format] > expectation.problem.u:
            coarser = expectation.under(format=format)
            try:
                worst = coarser.worst(result)
            except UnboundedReferenceError:
                # Errors of that size could change the reference's path, as in routing to experts.
                return None
            if worst <= 1:
                fits = worst >= _LEAST_OF_COARSER_BOUND and not coarser.admits_zeros(expectation)
                # Few bugs are as small as single precision's errors.
                is_formula = format != "float32" and is_smooth(expectation, found)
                if not fits or is_formula or excess_of_an_argument(expectation, found):
                    return None
                return f"{FORMAT_HINT} {words} A small bug may look the same."
    return None
