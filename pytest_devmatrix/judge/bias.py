"""Finding a narrow result whose errors lean one way, though each element is within its bound."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arithmetic import HALF_INTERMEDIATES, NORMWISE, Declaration
from ..devices.host import rounded
from .expectation import Expectation
from .roundoff import ROUNDOFF, SMALLEST_NORMAL, in_chunks, storage_error, widen

_CHANCE = 1e-9
"""How unlikely a count must be, if each error is as likely to go one way as the other."""
_TIE = 2.0**-30
# Errors that lean one way by this share of what a bias takes are counted in full.
_SUSPECT = 0.25


@dataclass(frozen=True, slots=True)
class _Evidence:
    """What it takes to call a result biased."""

    fewest: int
    """Distinct values that could show the bias."""
    share: float
    """Of those, the share that went that way, less the share that went the other."""


# By the bytes of the dtype. A 16-bit kernel may use a factor that is rounded to 16 bits, such as
# 1/3, which moves many values one way. No 8-bit kernel computes in 8 bits, and stochastic rounding
# moves no value with a chance above one half.
_ENOUGH = {2: _Evidence(100, 0.9), 1: _Evidence(30, 0.5)}


@np.errstate(all="ignore")
def complaint(expectation: Expectation, result: Sequence[np.ndarray]) -> str | None:
    """Return what to say of the first array of the result that is biased, if one is."""
    for index, actual, enough in _narrow_arrays(expectation, result):
        if (bound := expectation.bounds[index]) is None:
            continue
        for way, could, went, against in _counts(actual, expectation.expected[index], bound):
            is_large = could >= enough.fewest and went - against >= enough.share * could
            if is_large and _chance(went, against) <= _CHANCE:
                return _words(expectation.names[index], actual.dtype.name, way, could, went)
    return None


@np.errstate(all="ignore")
def is_suspect(strict: Expectation, declared: Declaration, result: Sequence[np.ndarray]) -> bool:
    """Whether the errors of a large result lean one way, in the whole or in a stretch of it.

    Right kernels lean in a few stretches, where they have a choice. Only those get their bounds.
    """
    expectation = strict.declaring(declared)
    arrays = [*_narrow_arrays(expectation, result)]
    leaning = [np.zeros(actual.shape, bool) for actual in result]
    for index, whole, enough in arrays:
        sums = np.zeros(3, int)
        for actual, exact, out in in_chunks(whole, expectation.expected[index], out=leaning[index]):
            sums += (leads := _leads(actual, exact))
            out[...] = _leans(enough, *leads)
        if _leans(enough, *sums):
            return True
    if not any(where.any() for where in leaning):
        return False
    narrowed = replace(strict, problem=replace(strict.problem, in_doubt=leaning))
    bounds = narrowed.declaring(declared).bounds
    for index, whole, enough in arrays:
        if (bound := bounds[index]) is not None:
            there = (x[leaning[index]] for x in (whole, expectation.expected[index], bound))
            for _, could, went, against in _counts(*there):
                if went - against >= _SUSPECT * enough.share * max(enough.fewest, could):
                    return True
    return False


def _leans(enough: _Evidence, total: int, *leads: int) -> bool:
    return max(map(abs, leads)) >= enough.share * max(enough.fewest, _SUSPECT * total)


def _leads(actual: np.ndarray, exact: np.ndarray) -> tuple[int, ...]:
    """Return how many errors count, and by how many those upwards and those outwards lead."""
    dtype, errors, size = actual.dtype.type.__name__, widen(actual) - exact, np.abs(exact)
    # A smaller error is that of rounding to nearest, whichever way it goes.
    counts = (np.abs(errors) > ROUNDOFF[dtype] / 2 * size) & (size >= SMALLEST_NORMAL[dtype])
    total, is_up = int(np.count_nonzero(counts)), errors > 0
    ways = (is_up, is_up == (exact > 0))
    return total, *(2 * int(np.count_nonzero(counts & went)) - total for went in ways)


def _narrow_arrays(
    expectation: Expectation, result: Sequence[np.ndarray]
) -> Iterator[tuple[int, np.ndarray, _Evidence]]:
    """Yield each array that must not be biased, with its place and what would show a bias."""
    for index, actual in enumerate(result):
        dtype, enough = expectation.dtypes[index], _ENOUGH.get(actual.itemsize)
        if not enough or actual.size < enough.fewest or dtype not in ROUNDOFF:
            continue
        # Declared 16-bit steps may round a 16-bit result any way, but not an 8-bit one.
        declared = expectation.problem_for(index).declared
        is_excused = NORMWISE in declared or (
            HALF_INTERMEDIATES in declared and actual.itemsize > 1
        )
        if not is_excused and actual.dtype.name == dtype:
            yield index, actual, enough


def _counts(
    actual: np.ndarray, exact: np.ndarray, bound: np.ndarray
) -> Iterator[tuple[str, int, int, int]]:
    """For each way to err: how many values could show it, went that way, and went the other."""
    dtype = actual.dtype.name
    nearest = widen(rounded(exact, dtype))
    if np.array_equal(widen(actual), nearest):
        return
    # Further from a midpoint than the arithmetic can err, a right kernel has no choice.
    slack = np.maximum(bound - storage_error(exact, dtype), _TIE * np.abs(exact))
    tells = np.isfinite(nearest) & (np.abs(exact) >= SMALLEST_NORMAL[dtype])
    for moved in (exact - slack, exact + slack):
        tells &= widen(rounded(np.asarray(moved), dtype)) == nearest
    # Equal values are rounded alike, so they count once.
    _, distinct = np.unique(np.abs(exact[tells]), return_index=True)
    exact, nearest, found = (x[tells][distinct] for x in (exact, nearest, widen(actual)))
    step, side, sign = np.sign(found - nearest), np.sign(exact - nearest), np.sign(exact)
    ways = {"towards zero": -sign, "away from zero": sign, "down": -1, "up": 1}
    for way, direction in ways.items():
        # A bias moves first the values that lie on its side of the nearest number. Values that
        # need no rounding are counted apart, since a wrong mode of rounding leaves them alone.
        for among, could in ((side != 0, side == direction), (side == 0, side == 0)):
            went, against = could & (step == direction), among & (step == -direction)
            yield way, int(could.sum()), int(went.sum()), int(against.sum())


def _chance(went: int, against: int) -> float:
    """Chernoff's bound on the chance that a fair coin gives so many more heads than tails."""
    total = went + against
    return math.exp(-sum(n * math.log(2 * n / total) for n in (went, against) if n))


def _words(name: str, dtype: str, way: str, could: int, went: int) -> str:
    what = f"truncated to {dtype}, not rounded" if way == "towards zero" else f"biased in {dtype}"
    text = f"{name} is {what}: of {could} values that should not round {way}, {went} did"
    if dtype.startswith("float8"):
        return f"{text}\nhint: is a scale slightly off, or does the cast not round to nearest?"
    return (
        f"{text}\nhint: a factor that is rounded to 16 bits, such as 1/6, has this effect too; "
        "if that is by design, declare arithmetic: half_intermediates"
    )
