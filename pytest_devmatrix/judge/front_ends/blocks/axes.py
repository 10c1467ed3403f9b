"""The axes along which a step treats each index alone, found by trying the step on small arrays."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import TypeAlias

import numpy as np

from ...noise import kinds
from ..casts import COPY
from ..memory import Place, wide_dtype
from ..step import Step

OperandAxes: TypeAlias = tuple[int | None, ...]
"""For each operand, the axis that goes with one of the result's; ``None`` if it is read whole."""

# A small trial speaks for the large call only if no parameter is a size or an offset. On a small
# matrix, ``tril(x, 1000)`` would seem to work on each element alone. NumPy's ufuncs count too.
_SIZE_FREE = frozenset(
    """_to_copy add_any all amax amin and any astype bmm clamp clip clone copy cumprod cumsum div
    dot dot_general einsum embedding eq gather ge gt integer_pow is_finite le logistic lt max mean
    min mm mul mv ne neg not one_minus_square or prod reduce_and reduce_max reduce_min reduce_or
    reduce_prod reduce_sum round rsqrt scatter scatter_add select_n sgn std sub sum take_along_axis
    tensordot threshold_backward var where""".split()  # noqa: SIM905
)
_JOINING = frozenset(("cat", "concat", "concatenate", "stack"))
# These have windows, but none along their first axis.
_WINDOWED = frozenset(
    """avg_pool2d avg_pool3d conv_general_dilated convolution max_pool2d_with_indices
    max_pool3d_with_indices""".split()  # noqa: SIM905
)
_POINTWISE = (COPY.kind, kinds.exact_pointwise, kinds.pointwise, kinds.staircase)
# Each index is moved or left out, which shows any dependence on positions or on other indices.
_PICKS = ([2, 0], [1])
_MOST_GUESSES = 64


def has_no_sizes(name: str) -> bool:
    """Whether each length of this primitive's result is 1 or that of one of its operands' axes."""
    return name in _SIZE_FREE or isinstance(vars(np).get(name), np.ufunc)


def is_size_free(step: Step) -> bool:
    return getattr(step.kind, "func", step.kind) in _POINTWISE or has_no_sizes(step.primitive)


def small_lengths(shapes: Iterable[Sequence[int]]) -> dict[int, int]:
    """Return a small length for each that the shapes have. Only equal ones stay equal."""
    lengths = sorted({0, 1, 2}.union(*shapes))
    return {length: place for place, length in enumerate(lengths)}


def independent_axes(step: Step) -> Mapping[int, OperandAxes]:
    """Return the axes of its one result along which a slice needs only slices of the operands."""
    name, shape = step.primitive, step.results[0].shape
    axes = range(len(shape) if is_size_free(step) or name in _JOINING else name in _WINDOWED)
    # Its number of rows is a parameter, but each column is a sum of its own.
    axes = range(1, 2) if name == "embedding_dense_backward" else axes
    trial = _Trial(step)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        found = {axis: trial.operand_axes(axis) for axis in axes if shape[axis] > 2}
    return {axis: each for axis, each in found.items() if each}


class _Trial:
    """One step on small, random operands."""

    def __init__(self, step: Step) -> None:
        self._step = step
        small, rng = small_lengths(x.shape for x in step.operands), np.random.default_rng(0)

        def drawn(x: Place) -> np.ndarray:
            # As integers these are valid divisors, and indices of all but the shortest axes.
            values = rng.uniform(1, 3, [small[length] for length in x.shape])
            return np.asarray(values > 2 if x.dtype == "bool" else values, wide_dtype(x.dtype))

        operands = [drawn(x) for x in step.operands]
        self._tries = [operands]
        if step.primitive in ("gather", "scatter"):
            # JAX skips an index that is beyond a short axis, which would hide all that it does.
            self._tries.append([operands[0], np.zeros_like(operands[1]), *operands[2:]])

    def operand_axes(self, axis: int) -> OperandAxes | None:
        guesses = product(*(self._candidates(x, axis) for x in self._step.operands))
        for guess in islice(guesses, _MOST_GUESSES):
            if all(self._holds(operands, axis, guess) for operands in self._tries):
                return guess
        return None

    def _candidates(self, operand: Place, axis: int) -> Iterator[int | None]:
        shape = self._step.results[0].shape
        alike = [own for own, length in enumerate(operand.shape) if length == shape[axis]]
        # Broadcasting pairs the axes from the last one, so that guess comes first.
        yield from sorted(alike, key=lambda own: len(operand.shape) - own != len(shape) - axis)
        yield None

    def _holds(self, operands: Sequence[np.ndarray], axis: int, guess: OperandAxes) -> bool:
        """Whether slices of the operands along `guess` give that slice of the result."""
        call, pairs = self._step.call, list(zip(operands, guess, strict=True))
        try:
            whole = call(*operands)[0]
            for picks in _PICKS:
                found = call(*(x if own is None else x.take(picks, own) for x, own in pairs))
                part, wanted = found[0], whole.take(picks, axis)
                if part.shape != wanted.shape or not np.allclose(part, wanted, equal_nan=True):
                    return False
        except Exception:
            # Libraries refuse operands that do not go together in many ways.
            return False
        return any(own is not None for own in guess)
