"""The kinds of operation that a library's front end can name, each with its rounding errors.

A front end need not spell a primitive in NumPy. It gives a `Call`, which is the library's own
primitive on plain arrays in double precision, and says which of these kinds that is.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..roundoff import ROUNDOFF
from . import elementwise, sums
from .array import Computation, Noisy, aligned, exact_of, is_discrete
from .ordering import magnified
from .runs import EXACT, RANDOM, RANGED

Call: TypeAlias = Callable[..., Sequence[np.ndarray]]
Kind: TypeAlias = Callable[..., Sequence[Noisy]]
"""Takes the `Computation`, a `Call` and the call's operands, and returns the call's results."""

CHOOSING_ADVICE = "Use where(mask, a, b), or pass the choice, such as a router's, as an argument"

# The roundoffs by which an algorithm that is stable as a whole may move its input and its result.
_OPAQUE_ROUNDOFFS = 8
# A kernel adds a longer run of equal terms in blocks. Room for more would let mistakes through.
_LONGEST_DRIFT = 1024


def exact(c: Computation, call: Call, *operands: Noisy) -> list[Noisy]:
    """It moves or picks elements, and rounds nothing."""

    def in_run(run: int) -> Sequence[np.ndarray]:
        try:
            return call(*(x.values[run, ...] for x in operands))
        except (IndexError, RuntimeError):
            # Noise has pushed an index out of range, which no right kernel lets happen.
            return call(*(x.values[EXACT if is_discrete(x) else run, ...] for x in operands))

    runs = [in_run(run) for run in range(c.runs.size)]
    if len({tuple(y.shape for y in results) for results in runs}) > 1:
        c.refuse("a result whose shape a rounding error could change", CHOOSING_ADVICE)
    return [Noisy(c, np.stack(each)) for each in zip(*runs, strict=True)]


def exact_pointwise(c: Computation, call: Call, *operands: Noisy) -> list[Noisy]:
    """It is exact, and works on each element alone, so that one call serves all the runs."""
    return [Noisy(c, y) for y in call(*aligned(*operands))]


def choosing(c: Computation, call: Call, *operands: Noisy) -> list[Noisy]:
    """It is exact, and its integers are positions that follow from comparing its operands."""
    results = exact(c, call, *operands)
    if any(map(is_discrete, results)):
        bolder = exact(c, call, *map(magnified, operands))
        for result, other in zip(results, bolder, strict=True):
            if is_discrete(result):
                result.values = other.values
                c.runs.has_jumped |= not result.is_settled
    return results


def pointwise(c: Computation, call: Call, *operands: Noisy, name: str = "") -> list[Noisy]:
    """It is a smooth function of each element. `name` is NumPy's or SciPy's, if they have it."""
    (values,) = call(*aligned(*operands))
    inexact = [place for place, x in enumerate(operands) if not is_discrete(x)]
    given = [exact_of(x) for x in operands]
    error = elementwise.function_error(
        c, lambda *xs: call(*xs)[0], name, values[EXACT], given, inexact
    )
    return [c.rounded(values, error)]


def staircase(c: Computation, call: Call, x: Noisy) -> list[Noisy]:
    """It rounds each element on purpose, as a cast to an integer or to float8 does."""
    (values,) = call(x.values)
    c.runs.stepped(values, x.values, lambda by: call(np.asarray(exact_of(x) + by))[0])
    return [Noisy(c, values)]


def linear(
    c: Computation,
    call: Call,
    *operands: Noisy,
    least_terms: float = 0,
    stored_sums: tuple[str, Any] | None = None,
) -> list[Noisy]:
    """It adds up its operand's elements with weights that are not negative, or products of two.

    Integers among the operands are indices.

    Parameters
    ----------
    least_terms
        For an average, how many terms it has.
    stored_sums
        The format in which the library stores a sum that is not yet complete, and how often it may.
    """

    def function(*arrays: np.ndarray) -> np.ndarray:
        return call(*arrays)[0]

    indices = [place for place, x in enumerate(operands) if is_discrete(x)]
    result = sums.linear(c, function, operands, indices=indices, least_terms=least_terms)
    if stored_sums and ROUNDOFF[stored_sums[0]] > ROUNDOFF[c.runs.rounding.computing]:
        format, count = stored_sums
        given = map(exact_of, operands)
        squares = (x if is_discrete(x) else np.square(np.abs(x)) for x in given)
        partial_sum = np.maximum(np.sqrt(function(*squares)), np.abs(exact_of(result)))
        result = c.rounded(result.values, ROUNDOFF[format] * np.sqrt(count / 2) * partial_sum)
    return [result]


def opaque(
    c: Computation, call: Call, *operands: Noisy, batch_axes: Collection[int] = (), more: float = 0
) -> list[Noisy]:
    """It is an algorithm that is stable as a whole, as a factorisation or an FFT is.

    Its result is that of a slightly different input. Each element of the input, and then of the
    result, may be off by a few roundoffs of the array's typical size. An input's zeros stay.

    Parameters
    ----------
    batch_axes
        Each item along these is computed alone, and so has a typical size of its own.
    more
        The roundoffs that it needs beyond those few.
    """

    def shaken(x: Noisy, is_input: bool) -> Noisy:
        if is_discrete(x) or not x.size:
            return x
        size = np.abs(exact_of(x))
        size = np.where(np.isfinite(size), size, 0.0)
        axes = tuple(axis for axis in range(x.ndim) if axis not in batch_axes)
        top = size.max(axes, keepdims=True)
        shares = size / np.where(top > 0, top, 1)
        typical = top * np.sqrt(np.square(shares).mean(axes, keepdims=True))
        error = (_OPAQUE_ROUNDOFFS + more) * c.runs.u * (size + typical)
        return c.rounded(x.values.copy(), error * (size > 0) if is_input else error)

    results = exact(c, call, *(shaken(x, is_input=True) for x in operands))
    return [shaken(y, is_input=False) for y in results]


def gathering(c: Computation, call: Call, *operands: Noisy) -> list[Noisy]:
    """It is opaque, but each result is a sum or a product of some elements, and of no others."""
    most = max(x.ndim for x in operands)
    return opaque(c, call, *operands, batch_axes=range(most + 1))


def on_matrices(c: Computation, call: Call, *operands: Noisy) -> list[Noisy]:
    """It is opaque, and takes each matrix of its first operand alone."""
    return opaque(c, call, *operands, batch_axes=range(operands[0].ndim - 2))


def packed(c: Computation, call: Call, *operands: Noisy) -> list[Noisy]:
    """Its first result holds two triangular factors, each of which has a scale of its own."""

    def apart(*arrays: np.ndarray) -> list[np.ndarray]:
        factors, *more = call(*arrays)
        return [np.tril(factors, -1), np.triu(factors), *more]

    lower, upper, *more = on_matrices(c, apart, *operands)
    is_lower = np.tri(lower.shape[-2], lower.shape[-1], -1, dtype=bool)
    return [Noisy(c, np.where(is_lower, lower.values, upper.values)), *more]


def on_a_triangle(
    is_lower: bool, has_unit_diagonal: bool, c: Computation, call: Call, a: Noisy, b: Noisy
) -> list[Noisy]:
    """The part of `a` that it does not read must not set the scale of the errors."""
    skipped = int(has_unit_diagonal)
    read = np.tril(a.values, -skipped) if is_lower else np.triu(a.values, skipped)
    return on_matrices(c, call, Noisy(c, read), b)


def up_to_signs(axes: Mapping[int, int], c: Computation, call: Call, *operands: Noisy) -> Any:
    """It is opaque, and gives vectors that are as right with the other sign, as eigenvectors are.

    `axes` has the place of each such result, and the axis that tells its vectors apart.
    """
    results = on_matrices(c, call, *operands)
    for place, axis in axes.items():
        if results[place].ndim > 1:
            vectors = np.moveaxis(results[place].values, axis, 1)[RANDOM]
            # Each vector changes its sign in some runs, and the same runs for each result.
            flips = np.random.default_rng(0).integers(2, size=vectors.shape[1::-1]).T
            vectors[flips == 1] *= -1
    return results


def unwritten(c: Computation, call: Call, *operands: Noisy) -> list[Noisy]:
    """It allocates memory. An element that is never written may hold anything."""
    (result,) = [c.exact(np.zeros_like(y)) for y in call(*map(exact_of, operands))]
    if not is_discrete(result):
        result.values[RANGED] = np.nan
    return [result]


def added(a: Any, b: Any) -> Any:
    """``a + b``, which is exact where either is zero.

    Autodiff gives the gradient of a slice as a whole array of zeros, and adds many of those up.
    """
    if not (isinstance(a, Noisy) and isinstance(b, Noisy) and a.shape == b.shape and a.ndim):
        return a + b
    rounds = np.logical_and(exact_of(a), exact_of(b))
    if 2 * np.count_nonzero(rounds) > rounds.size:
        return a + b
    c, values = a.computation, a.values + b.values
    values[:, rounds] = (Noisy(c, a.values[:, rounds]) + Noisy(c, b.values[:, rounds])).values
    return Noisy(c, values)


def total(x: Noisy, axis: Any = None, *, keepdims: bool = False) -> Noisy:
    """``np.sum``, with room for runs of equal terms, as the gradient of a mean has them.

    A term that comes again is rounded the same way again, so those errors do not cancel.
    """
    c, axes = x.computation, sums.axes_of(x, axis)
    result: Noisy = x.sum(axes, keepdims=keepdims)
    terms = np.moveaxis(exact_of(x), axes, range(-len(axes), 0))
    terms = terms[terms != 0]
    # Numbers of 16 bits are often equal by chance, but seldom next to one another.
    if 3 * np.count_nonzero(terms[1:] == terms[:-1]) <= terms.size or not result.size:
        return result
    count = x.size / result.size
    repeats = min(terms.size / np.unique(terms).size, count)
    norm = np.sqrt(np.square(np.abs(exact_of(x))).sum(axes, keepdims=keepdims))
    # One large term among small repeated ones makes `norm` large, but no partial sum.
    most = np.abs(exact_of(x)).sum(axes, keepdims=keepdims)
    partial_sum = np.maximum(np.abs(exact_of(result)), np.minimum(math.sqrt(repeats) * norm, most))
    drift = min(math.sqrt(count * repeats), _LONGEST_DRIFT) / 2
    return c.rounded(result.values, c.runs.u * drift * partial_sum)


def is_noise_free(x: Noisy) -> np.ndarray:
    """Return which elements no operation has rounded."""
    return np.asarray(x.values[RANDOM.start] == x.values[EXACT])
