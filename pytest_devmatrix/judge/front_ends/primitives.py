"""What the front ends say alike of sorts, bit casts, stored sums and random numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..noise import kinds
from ..noise.array import Computation, Noisy, exact_of, is_discrete
from ..noise.kinds import Call
from ..noise.ordering import magnified

MOST_STORED_SUMS = 32
"""A 16-bit sum of more terms than this loses so much that a kernel must declare it."""

RANDOM_ADVICE = "Pass the random numbers, such as a dropout's mask, as an argument"


def reinterpreted(c: Computation, call: Call, x: Noisy) -> list[Noisy]:
    """It reads the bits of `x` as another dtype."""
    return kinds.exact(c, call, magnified(x))


def descending(x: Any) -> Any:
    """Return keys that sort `x` from its largest element down. NaN counts as the largest."""
    if is_discrete(x):
        return ~x
    return np.where(x != x, -np.inf, -x) if np.isnan(exact_of(x)).any() else -x


def stored_additions(terms: np.ndarray) -> np.ndarray:
    """Return how often a kernel may store a sum of so many terms before it is complete."""
    return np.where(terms <= MOST_STORED_SUMS, np.maximum(terms - 1, 0), 0)
