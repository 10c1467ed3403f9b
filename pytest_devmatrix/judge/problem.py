"""What a family's judge is given, and what it answers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Final, TypeAlias

import numpy as np

from ..core.arithmetic import HALF_INTERMEDIATES, HALF_SUMS, TF32
from ..devices.host import float_info
from .comparison import Comparison
from .roundoff import ROUNDOFF, SMALLEST_NORMAL, is_inexact, storage_error, without_overflow
from .trees import Tree, map_arrays

EXACT: Final = "exact"
"""The bound of a result that involves no rounding."""

FEW_REPEATS: Final = 4
"""The usual bound of a sum has room for so many copies of each term."""

# How often each term of a sum may pass through 16 bits: as a product, and within a partial result.
_STAGES = 2


@dataclass(frozen=True, eq=False)
class Problem:
    """One call of an op and its right answer, in double precision on the host."""

    op: str
    case: str
    phase: str
    dtype: str
    format: str
    """The format that a right kernel computes in: float64, float32 (for 16-bit input too) or tf32.

    To find a hint, a failed result is judged again with coarser ones, bfloat16 too.
    """
    function: Callable[..., Tree]
    arguments: Mapping[str, Any]
    """Every argument of `function` by name, defaults included."""
    expected: Tree
    declared: frozenset[str] = frozenset()
    """The kernel's arithmetic, where it is coarser than the default."""
    has_sorted_signs: bool = False
    """The positive terms of a sum may all come before the negative ones."""
    repeats: int = 1
    """How often a sum may meet the same term, because an input is a broadcast view."""
    values: str | None = None
    """The case's regime of values."""
    rounds_as_written: bool = False
    """`function` sees the real dtypes, and says itself where a value may be held in 16 bits."""
    largest: int = 0
    """The number of elements in the largest array that `function` makes on its way, if known."""
    saved: Tree = None
    """For a gradient, the forward results that are stored in 16 bits, if not all of them are."""
    traced: Sequence[Any] = ()
    """If the computation is large, each array of `expected` in a graph of `front_ends.blocks`."""
    in_doubt: Sequence[np.ndarray] = ()
    """For each of those arrays, the elements that need a bound, if the others have passed."""

    @property
    def u(self) -> float:
        """The unit roundoff of `format`."""
        return ROUNDOFF[self.format]

    @property
    def half(self) -> str | None:
        """The 16-bit format that goes with the inputs; ``None`` if they are wider."""
        if self.dtype.startswith("float8"):
            return "bfloat16"
        return self.dtype if self.dtype in ("float16", "bfloat16") else None

    @property
    def half_intermediates(self) -> str | None:
        """The 16-bit format that intermediate results are declared to have, if any."""
        return self.half if HALF_INTERMEDIATES in self.declared else None

    @property
    def has_half_sums(self) -> bool:
        return self.half is not None and HALF_SUMS in self.declared

    @property
    def has_tf32_products(self) -> bool:
        """Whether matrix products may cut their operands to TF32. Those may be intermediates."""
        return self.format == "tf32" or (self.format == "float32" and TF32 in self.declared)

    def without_tf32(self) -> Problem:
        """Return the same problem for bounding a plain sum, which TF32 does not affect."""
        return replace(self, format="float32") if self.format == "tf32" else self

    @property
    def intermediate_u(self) -> float:
        return ROUNDOFF[self.half_intermediates or self.format]

    def reference(self, **changed: Any) -> Tree:
        """The reference's result with some arguments replaced."""
        return self.function(**{**self.arguments, **changed})

    def absolute(self) -> Tree:
        """The result for the inputs' magnitudes: of a sum of products, the absolute sum."""
        return self.reference(**map_arrays(_magnitude, self.arguments))

    def sum_bound(self, absolute_sum: Any, result: Any, terms: float) -> Any:
        """The error of a sum of `terms` products, under the declared arithmetic."""
        bound = self.adding_bound(absolute_sum, result, terms)
        if (half := self.half_intermediates) is None:
            return bound
        underflow = np.where(absolute_sum > 0, terms * SMALLEST_NORMAL[half], 0.0)
        bound = bound + _STAGES * ROUNDOFF[half] * (absolute_sum + underflow)
        return self.unless_overflowing(bound, absolute_sum)

    def unless_overflowing(self, bound: Any, size: Any) -> Any:
        """`bound`, or none at all where a declared float16 intermediate could reach `size`."""
        if self.half_intermediates != "float16":
            return bound
        return np.where(size > np.finfo(np.float16).max, np.inf, bound)

    def adding_bound(self, absolute_sum: Any, result: Any, terms: Any) -> Any:
        """The error of adding up `terms` products, in any order."""
        drift = self.drift_bound(absolute_sum, result, terms)
        if not self.has_half_sums:
            return drift
        lost = self.lost_share(terms) * self._largest_partial_sum(absolute_sum, result)
        return np.minimum(terms * self.intermediate_u * absolute_sum, drift + lost)

    def drift_bound(self, absolute_sum: Any, result: Any, terms: Any) -> Any:
        """The part of a sum's error that may have either sign.

        Rounding errors add like a random walk (Ipsen and Zhou, arXiv:1906.10465), and are
        each in proportion to a partial sum. With mixed signs that stays within a few roundoffs of
        the absolute sum at any length; with like signs it grows as √terms times the partial sums.
        """
        partial_sum = self._largest_partial_sum(absolute_sum, result)
        # A term that comes again is rounded the same way again, so those errors do not cancel.
        steps = terms * np.maximum(np.minimum(self.repeats, terms), FEW_REPEATS)
        growth = 16 * absolute_sum + np.sqrt(steps) * partial_sum
        if self.has_half_sums:
            return self.intermediate_u * np.minimum(terms * absolute_sum, growth)
        if self.format == "tf32":
            # Both factors are cut to TF32, perhaps by truncation, and summed in float32.
            return 4 * self.u * absolute_sum + ROUNDOFF["float32"] * growth
        return self.u * growth

    def lost_share(self, terms: Any) -> Any:
        """How much of a 16-bit sum may be missing: past about 1 / u terms, each is rounded away."""
        if not self.has_half_sums:
            return 0.0
        return np.minimum(np.square(terms * self.intermediate_u / math.e), 1.0)

    def _largest_partial_sum(self, absolute_sum: Any, result: Any) -> Any:
        return (absolute_sum + np.abs(result)) / 2 if self.has_sorted_signs else np.abs(result)


def _magnitude(x: np.ndarray) -> np.ndarray:
    return np.abs(x) if is_inexact(x) else x


def largest(dtype: str) -> float:
    return float(float_info(dtype).max)


def is_too_large(exact: np.ndarray, dtype: str) -> np.ndarray:
    """The finite elements that a floating `dtype` cannot hold."""
    limit = largest(dtype) if dtype in SMALLEST_NORMAL else np.inf
    return np.asarray(np.isfinite(exact) & (np.abs(exact) > limit))


@dataclass(frozen=True, eq=False)
class Output:
    """One array of a kernel's result."""

    name: str
    dtype: str
    values: np.ndarray
    """Widened to double."""

    def compared(self, expected: np.ndarray, bound: Any) -> Comparison:
        """The claim that it is within `bound` of `expected`, and then rounded to its dtype."""
        bound = np.where(np.isfinite(expected), bound + storage_error(expected, self.dtype), 0.0)
        actual = without_overflow(self.values, expected, bound, self.dtype)
        return Comparison(self.name, np.where(np.isinf(bound), expected, actual), expected, bound)


Demand: TypeAlias = Callable[[Sequence[Output]], Iterable[Comparison]]


@dataclass(frozen=True, eq=False)
class Criterion:
    """What makes a result right."""

    bounds: Tree
    """The error that the arithmetic may add to each element, in the structure of the result.

    The rounding of the result to its dtype is added to it. A number, `EXACT` or ``None`` covers all
    below its place. ``None`` leaves the values to `residuals`. Integers must be exact.
    """
    residuals: Callable[[Tree], Iterable[Comparison]] | None = None
    """For results that are not unique: comparisons made from the result, widened to double."""
    note: str = ""
    """What `residuals` demands, for those who read exported cases; or why nothing is bounded."""
    demands: Sequence[Demand] = ()
    """What else must hold where an element has several right values, and so a wide bound."""
    frees_unbounded: bool = False
    """An element whose bound is infinite may be anything, even NaN. Integers have bounds too."""
    is_nonzero: bool = False
    """The true result is not zero, so only overflow or underflow can let zeros pass for it."""
    mixes_elements: bool = True
    """The op has a product, a transform or a recurrence, which a normwise method could compute."""
    batch_axes: Sequence[Sequence[int]] = ()
    """For each array of the result, the axes that tell its batch items apart, for ``normwise``.

    An array that is left off the end is one item. Residuals have the axes of the last entry.
    """


Judge: TypeAlias = Callable[[Problem], Criterion]
