"""Several runs of one computation side by side, and the errors that each of them makes.

The values of all runs form one array, whose first axis is the run. Run `EXACT` makes no errors. Run
`RANGED` makes none either, but overflows, underflows and stalls as the kernel's format does. The
`RANDOM` runs make random rounding errors.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from random import Random
from typing import Any, Final

import numpy as np

from ...devices.host import float_info, numpy_dtype
from ..roundoff import ROUNDOFF, SMALLEST_NORMAL
from .rounding import Rounding

EXACT: Final = 0
RANGED: Final = 1
RANDOM: Final = slice(2, None)

SIGMAS = 8
"""A bound is this many times the root mean square of the random runs' errors."""

DOUBT = 5
"""Within this many standard deviations of a jump, a right kernel may be on either side."""

# Noise as small as float64's own would be rounded away, so it is scaled up and the errors down.
_LEAST_NOISE = 2.0**-40
# Uniform noise of this amplitude gives a bound of 1.
_AMPLITUDE_OF_BOUND = math.sqrt(3) / SIGMAS
_POOL, _LEVELS = 2**20, 2**15 - 1
# A forward result is a sum, and so is what a backward pass makes of it.
_ROUNDOFFS_OF_A_SAVED_RESULT = 8
# Cutting off digits shrinks a value by this many roundoffs on average, and by two at most.
_MEAN_CUT = 0.72
_SPREAD_OF_MEAN_CUT = 0.25


@cache
def _pool() -> np.ndarray:
    """Drawing numbers would take most of the time, so each operation reads a stretch of these."""
    return np.random.default_rng(0).uniform(-1, 1, _POOL)


@cache
def _short_pool() -> np.ndarray:
    """The pool in `_LEVELS` steps each way, twice over. Scattered reads of it stay in a cache."""
    return np.tile(np.rint(_pool() * _LEVELS).astype(np.int16), 2)


@cache
def limits(format: str) -> tuple[float, float]:
    """The magnitudes below which a value may become zero, and above which infinite."""
    info = float_info(format)
    # Accelerators flush subnormal numbers to zero, except those of float16.
    least = info.smallest_subnormal if format == "float16" else info.smallest_normal
    # A kernel's values are near the reference's, and may pass the limit first. It may also divide
    # by way of a reciprocal, which underflows before the divisor overflows.
    most = min(float(info.max), 1 / float(least)) / 2
    # And it may apply a small factor, such as attention's scale, before the reference does.
    return float(least) * (1 if format == "float16" else 32), most


def _nearest(values: np.ndarray, format: str) -> Any:
    if values.dtype.kind == "c":
        return _nearest(values.real, format) + 1j * _nearest(values.imag, format)
    # A kernel goes through float32 too, and ml_dtypes is four times as fast from there.
    values = values.astype(np.float32) if format == "bfloat16" else values
    return values.astype(numpy_dtype(format)).astype(np.float64)


def _places_by_value(exact: np.ndarray) -> np.ndarray:
    """Return for each element a place in the pool, which is the same for equal digits."""
    bits = np.asarray(np.frexp(exact)[0], np.float32).view(np.uint32)
    return np.asarray(bits % (_POOL - 1), np.intp)


def _real_parts(values: np.ndarray) -> tuple[np.ndarray, ...]:
    return (values.real, values.imag) if values.dtype.kind == "c" else (values,)


class Runs:
    """Adds the errors that `rounding` allows to the values of `count` random runs.

    An estimate counts only a `share` of their errors, and so doubts fewer jumps.
    """

    def __init__(
        self,
        rounding: Rounding,
        count: int,
        seed: int,
        saved: Sequence[np.ndarray] = (),
        *,
        may_scale: bool = True,
        share: float = 1.0,
    ) -> None:
        self.size, self._doubt = RANDOM.start + count, DOUBT * share
        self._use(rounding, _LEAST_NOISE / ROUNDOFF[rounding.computing] if may_scale else 1.0)
        self.has_half_factors = rounding.factors != rounding.results
        self.has_overflowed = False
        self.has_jumped = False
        """Whether the runs took different sides of a jump, or made another error with no gain."""
        self._saved = saved if rounding.inputs != rounding.results else ()
        self._saved_in = rounding.inputs if saved else rounding.computing
        self._rng, self._starts = np.random.default_rng(seed), Random(seed)

    def _use(self, rounding: Rounding, gain: float) -> None:
        self.rounding, self.gain = rounding, max(gain, 1.0)
        self.u = self.gain * ROUNDOFF[rounding.computing]
        """The roundoff of one operation, times the gain."""
        self.operand_error = self.error_of(rounding.operands)

    @contextmanager
    def computing_for(self, format: str) -> Iterator[None]:
        """Make float32's errors inside this, if a result in `format` has no use for float64."""
        rounding, gain = self.rounding, self.gain
        if rounding.single and self.is_coarser(format):
            self.has_jumped = True
            self._use(rounding.single, 1.0)
        try:
            yield
        finally:
            self._use(rounding, gain)

    def error_of(self, format: str) -> float:
        """The largest relative error of a value that is computed, then stored in `format`."""
        return max(2 * self.u, ROUNDOFF[format])

    def rounded(self, values: np.ndarray, extra: Any = 0.0) -> np.ndarray:
        """Add the error of storing a result, and up to `extra` more, in place."""
        is_saved = self._saved and self._is_saved(values[EXACT])
        format = self.rounding.inputs if is_saved else self.rounding.results
        self._perturb(values, self._storage_error(values[EXACT], format) + extra)
        return self.ranged(values, format)

    def summed(self, values: np.ndarray, absolute_sum: Any, terms: Any, extra: Any = 0.0) -> Any:
        bound = self.rounding.sum_bound(absolute_sum, values[EXACT], terms)
        # A sum that stalls loses a large part of itself, which no small error stands for.
        if np.any(lost := self.rounding.lost_share(terms)):
            run = values[RANGED, ...]
            np.multiply(run, 1 - lost, out=run, where=np.isfinite(run))
        return self.rounded(values, self.gain * _AMPLITUDE_OF_BOUND * bound + extra)

    def factor(self, values: np.ndarray) -> np.ndarray:
        """An operand as a matrix product may read it. What fits 16 bits already loses nothing."""
        if not self.has_half_factors or values.dtype != np.float64:
            return values
        if not (error := self.factor_error(values[EXACT])).any():
            return values
        values = values.copy()
        self._perturb(values, error)
        return self.ranged(values, self.rounding.factors)

    def factor_error(self, exact: np.ndarray) -> np.ndarray:
        """Return how far each element may move when a sum of products reads it."""
        format = self.rounding.factors
        if not (changes := np.asarray(_nearest(exact, format) != exact)).any():
            return np.zeros(exact.shape)
        return np.asarray(self._storage_error(exact, format) * changes)

    def cut_to_tf32(self, values: np.ndarray) -> np.ndarray:
        """Return an operand of a matrix product as TF32 may hold it.

        What fits that format changes too, since a kernel may have scaled it first.
        """
        if not self.rounding.has_tf32_products or values.dtype.char not in "dD":
            return values
        values = values.copy()
        self._perturb(values, ROUNDOFF["tf32"] * np.abs(values[EXACT]))
        return self.shrunk_by_tf32(values)

    def shrunk_by_tf32(self, values: np.ndarray) -> np.ndarray:
        """Scale each run in place. Hardware truncates to TF32, so its errors all lean one way."""
        shares = np.zeros(self.size)
        shares[RANGED] = _MEAN_CUT
        shares[RANDOM] = _SPREAD_OF_MEAN_CUT * self._uniform(self.size - RANDOM.start)
        for part in _real_parts(values):
            part *= (1 - ROUNDOFF["tf32"] * shares).reshape(-1, *[1] * (values.ndim - 1))
        return values

    def as_saved(self, exact: np.ndarray) -> np.ndarray:
        """Return one run's values, with the errors of a forward result that was saved."""
        computed = _ROUNDOFFS_OF_A_SAVED_RESULT * self.u * np.abs(exact)
        error = np.maximum(computed, self._storage_error(exact, self._saved_in))
        return np.asarray(exact + error * self._uniform(exact.size).reshape(exact.shape))

    def is_coarser(self, format: str) -> bool:
        """Whether storing a value in `format` adds to the errors that every operation has."""
        is_floating = format in ("float16", "bfloat16", "float32")
        return is_floating and ROUNDOFF[format] > ROUNDOFF[self.rounding.results]

    def held(self, values: np.ndarray, format: str, where: Any = True) -> np.ndarray:
        """Return values that the reference stores in `format`, as a kernel may but need not.

        The run that keeps to a format's range really rounds them. So it shows the errors that lean
        one way, as when many values near 1 all become 1, and the ties that rounding makes.
        """
        exact = values[EXACT]
        changes = (nearest := _nearest(exact, format)) != exact
        if not (changes := changes if np.all(where) else changes & where).any():
            return values
        is_shared, values = values.strides[0] == 0, np.array(values, order="C")
        # 16 bits have few numbers, so many values are equal, and those are rounded alike.
        self._perturb(values, self._storage_error(exact, format) * changes, by_value=True)
        values[RANGED] = nearest if is_shared else _nearest(values[RANGED], format)
        return self.ranged(values, format)

    def ranged(self, values: np.ndarray, format: str) -> np.ndarray:
        least, most = limits(format)
        run = values[RANGED, ...]
        size = np.abs(run)
        run[size < least] = 0
        if np.count_nonzero(too_large := size > most):
            self.has_overflowed |= bool(np.isfinite(size[too_large]).any())
            run[too_large] *= np.inf
        return values

    def stepped(
        self, outcomes: np.ndarray, margins: np.ndarray, shifted: Callable[[Any], Any]
    ) -> np.ndarray:
        """Make sure that some run takes each side of a jump that is in doubt, in place.

        `margins` is what the outcomes depend on, and ``shifted(by)`` gives the exact outcome if it
        were that much larger. Left to chance, too few runs would cross.
        """
        errors = margins[RANDOM] - margins[EXACT]
        reach = self._doubt * np.sqrt(np.mean(np.square(errors), axis=0))
        reach = np.where(np.isfinite(reach), reach, 0.0)
        for by in (reach, -reach):
            self.allow(outcomes, shifted(by), reach > 0)
        return outcomes

    def allow(self, outcomes: np.ndarray, other: Any, where: Any = True) -> None:
        """Give some run the `other` outcome of each element, in place."""
        other = np.broadcast_to(other, outcomes.shape[1:])
        crosses = (other != outcomes[EXACT]) & where
        if crosses.any():
            self.has_jumped = True
            run = self._rng.integers(RANDOM.start, self.size, crosses.shape)
            chosen = np.equal.outer(np.arange(self.size), run) & crosses
            np.copyto(outcomes, other, where=chosen)

    def threshold(self, constant: Any) -> Any:
        """A number as a kernel may hold it to compare with: in the inputs' dtype, if it fits."""
        format = self.rounding.inputs
        held = np.asarray(constant).astype(numpy_dtype(format)).astype(np.float64)
        fits = np.abs(held - constant) <= 2 * ROUNDOFF[format] * np.abs(constant)
        return np.where(fits, held, constant)

    def shuffled(self, run: int, length: int) -> np.ndarray:
        """An order in which a run meets elements. Two of the runs have opposite ones."""
        if run > RANDOM.start + 1:
            return self._rng.permutation(length)
        return np.arange(length)[:: -1 if run == RANDOM.start else 1]

    def _is_saved(self, exact: np.ndarray) -> bool:
        return any(
            saved.shape == exact.shape
            # The first element mostly settles it.
            and not (exact.size and abs(exact.flat[0] - saved.flat[0]) > 1e-9 * abs(saved.flat[0]))
            and np.allclose(exact, saved, 1e-9, 0, equal_nan=True)
            for saved in self._saved
        )

    def _storage_error(self, exact: np.ndarray, format: str) -> Any:
        size, rate = np.abs(exact), self.error_of(format)
        if format != "float16":
            return rate * size
        # Subnormal numbers are evenly spaced, but rounding to one never changes a sign.
        return np.maximum(rate * size, np.minimum(size, rate * SMALLEST_NORMAL[format]))

    def _perturb(self, values: np.ndarray, amplitude: Any, by_value: bool = False) -> None:
        if np.count_nonzero(finite := np.isfinite(amplitude)) < finite.size:
            amplitude = np.where(finite, amplitude, 0.0)
        for part in _real_parts(values):
            random = part[RANDOM]
            blocks = random[None] if random.size <= _POOL // 16 else random[:, None]
            if by_value or self.rounding.has_copies:
                places = _places_by_value(part[EXACT])
                starts = self._rng.integers(_POOL, size=blocks.shape[:2])
                step = amplitude / _LEVELS
                for block, own in zip(blocks, starts, strict=True):
                    block += _short_pool().take(np.add.outer(own, places)) * step
                continue
            for block in blocks:
                block += self._uniform(block.size).reshape(block.shape) * amplitude

    def _uniform(self, count: int) -> np.ndarray:
        if count > _POOL // 2:
            return self._rng.uniform(-1, 1, count)
        start = int(self._starts.random() * (_POOL - count))
        return _pool()[start : start + count]
