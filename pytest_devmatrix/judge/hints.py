"""What a result that misses its bound says about the arithmetic that made it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.arithmetic import (
    HALF_INTERMEDIATES,
    HALF_SUMS,
    NORMWISE,
    declaration,
    shortest,
    spelled,
)
from .expectation import Expectation, Miss
from .roundoff import ROUNDOFF

NEAR = 4
"""A miss by no more than this many times the bound may be any slightly coarser rounding."""

# Rounding to a format moves most elements, and by a fair part of the bound that the format gives.
_LEAST_SHARE_OFF = 0.1
_LEAST_OF_COARSER_BOUND = 1e-3

_FORMATS = {
    "float32": "float32: is something computed or stored in single precision?",
    "tf32": "TF32: are the operands rounded to TF32 or float16?",
    "bfloat16": "bfloat16 arithmetic: is something computed in 16 bits?",
}
_QUESTIONS = {
    HALF_SUMS: "Is a sum kept in 16 bits?",
    HALF_INTERMEDIATES: "Is an intermediate result or a short sum kept in 16 bits?",
    NORMWISE: "Does the method mix a batch item's elements, as Winograd's and the FFT do?",
}


def coarser_declarations(expectation: Expectation) -> list[frozenset[str]]:
    """Those that allow more than is declared, the least first."""
    problem = expectation.problem
    halves = [HALF_INTERMEDIATES, HALF_SUMS] if problem.half else []
    additions = [*halves, NORMWISE, *([half, NORMWISE] for half in halves)]
    widened = dict.fromkeys(problem.declared | declaration(names) for names in additions)
    return [declared for declared in widened if declared != problem.declared]


def declaration_hint(needed: frozenset[str], declared: frozenset[str]) -> str:
    question = next(text for name, text in _QUESTIONS.items() if name in needed - declared)
    names = shortest(needed)
    keyword = f"arithmetic={names[0] if len(names) == 1 else list(names)!r}"
    return (
        f"hint: it would pass under '{spelled(needed)}'. {question}\n"
        "  A small bug may pass too. "
        f"If it is by design, declare it: case.check(kernel, {keyword})"
    )


def format_hint(expectation: Expectation, result: Sequence[np.ndarray], miss: Miss) -> str | None:
    """Names the format whose rounding errors would look like this result's."""
    if miss.multiple <= NEAR or miss.share_off < _LEAST_SHARE_OFF or expectation.problem.half:
        return None
    for format, words in _FORMATS.items():
        if ROUNDOFF[format] > expectation.problem.u:
            coarser = expectation.under(format=format)
            if (worst := coarser.worst(result)) <= 1:
                fits = worst >= _LEAST_OF_COARSER_BOUND and not coarser.admits_zeros(expectation)
                return f"hint: the result is as accurate as {words}" if fits else None
    return None
