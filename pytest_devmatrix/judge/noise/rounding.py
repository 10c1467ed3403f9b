"""Where a right kernel may round, and to which format."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ..problem import Problem


@dataclass(frozen=True, slots=True)
class Rounding:
    """The name of a format for each kind of value, and the error of a sum."""

    computing: str
    """What one operation works in."""
    results: str
    """What any intermediate result may be stored in."""
    operands: str
    """What any operation may read. A kernel that orders its algebra otherwise rounds other values
    than the reference does, which is as if it had read slightly different ones."""
    factors: str
    """What a matrix product may read."""
    inputs: str
    """The inputs' own. A backward pass may find the forward result in it."""
    sum_bound: Callable[[Any, Any, Any], Any]
    """From the absolute sum, the result and the number of terms."""
    lost_share: Callable[[Any], Any]
    """How much of a sum of so many terms may be missing, beside that error."""
    has_copies: bool
    """An input repeats its elements, so that many values are equal and are rounded alike."""
    has_tf32_products: bool
    """A matrix product or a convolution may cut its operands to TF32."""
    is_backward: bool
    """It is a gradient, for which a kernel may compute parts of the forward pass again."""
    single: Rounding | None
    """If it computes in float64, the rounding of the steps that a reference takes in float32."""

    @classmethod
    def of(cls, problem: Problem) -> Rounding:
        plain = problem.without_tf32()
        computing = plain.format
        kept = problem.half_intermediates or computing
        inputs = problem.half or computing
        formats = (computing, kept, kept, kept if problem.rounds_as_written else inputs, inputs)
        return cls(
            *formats,
            plain.drift_bound,
            plain.lost_share,
            has_copies=problem.repeats > 1,
            has_tf32_products=problem.has_tf32_products,
            is_backward=problem.phase == "backward",
            single=cls.of(replace(problem, format="float32")) if computing == "float64" else None,
        )
