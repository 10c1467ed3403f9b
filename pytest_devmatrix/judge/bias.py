"""Finding a narrow result whose errors lean one way, though each element is within its bound."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.arithmetic import HALF_INTERMEDIATES, NORMWISE
from .expectation import Expectation
from .roundoff import ROUNDOFF, SMALLEST_NORMAL, storage_error, widen

_CHANCE = 1e-9
"""How unlikely a count must be, if each error is as likely to go one way as the other."""
# A cast may go through float32, so a value this near a midpoint can land on either side.
_TIE = 2 * ROUNDOFF["float32"]


@dataclass(frozen=True, slots=True)
class Evidence:
    """What it takes to call a result biased."""

    fewest: int
    """Distinct values that could show the bias."""
    share: float
    """Of those, the share that went that way, less the share that went the other."""

    @property
    def fewest_wrong(self) -> float:
        return self.share * self.fewest


# By the bytes of the dtype. A 16-bit kernel may use a factor that is rounded to 16 bits, such as
# 1/3, which moves many values one way. No 8-bit kernel computes in 8 bits, and stochastic rounding
# moves no value with a chance above one half.
_ENOUGH = {2: Evidence(100, 0.9), 1: Evidence(30, 0.5)}


class _Count(NamedTuple):
    """How many values could show one way to err, went that way, and went the other."""

    way: str
    could: int
    went: int
    against: int

    def shows(self, enough: Evidence) -> bool:
        return (
            self.could >= enough.fewest
            and self.went - self.against >= enough.share * self.could
            and _chance(self.went, self.against) <= _CHANCE
        )


@np.errstate(all="ignore")
def complaint(expectation: Expectation, result: Sequence[np.ndarray]) -> str | None:
    """Return what to say of the first array of the result that is biased, if one is."""
    for index, actual in enumerate(result):
        enough, exact = evidence(expectation, index, actual), expectation.expected[index]
        if not enough or (bound := expectation.bounds[index]) is None:
            continue
        if not is_misrounded(actual, exact).any():
            continue
        for count in _counts(actual, exact, bound - storage_error(exact, actual.dtype.name)):
            if count.shows(enough):
                return _words(expectation.names[index], actual.dtype.name, count)
    return None


def is_ruled_out(
    enough: Evidence, actual: np.ndarray, exact: np.ndarray, blocks: Iterable[Sequence[np.ndarray]]
) -> bool:
    """Whether some `blocks` of a large array prove that there will be no complaint about it.

    `actual` and `exact` are all its values that might count as rounded the wrong way. Each block
    has the same two, and the error that the arithmetic may add to each.
    """
    most = [count.went for count in _counts(actual, exact, 0.0)]
    known: list[Sequence[np.ndarray]] = []
    for block in blocks:
        known.append([x.ravel() for x in block])
        if len(known).bit_count() > 1:
            continue
        counts = [*_counts(*map(np.concatenate, zip(*known, strict=True)))]
        if any(count.shows(enough) for count in counts):
            break
        if all(
            went < enough.fewest_wrong
            or went - x.against < enough.share * (went + x.could - x.went)
            for went, x in zip(most, counts, strict=True)
        ):
            return True
    return False


def evidence(expectation: Expectation, index: int, actual: np.ndarray) -> Evidence | None:
    """Return what would show that an array of the result is biased, if it must not be."""
    dtype, enough = expectation.dtypes[index], _ENOUGH.get(actual.itemsize)
    if not enough or actual.size < enough.fewest or dtype not in ROUNDOFF:
        return None
    # Declared 16-bit steps may round a 16-bit result any way, but not an 8-bit one.
    declared = expectation.problem_for(index).declared
    is_excused = NORMWISE in declared or (HALF_INTERMEDIATES in declared and actual.itemsize > 1)
    return enough if not is_excused and actual.dtype.name == dtype else None


def is_misrounded(actual: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Return which elements are not the number nearest to the exact one."""
    return np.asarray(actual != _nearest(exact, actual.dtype))


def has_no_choice(exact: np.ndarray, error: Any, dtype: np.dtype[Any]) -> np.ndarray:
    """Return which values lie further from a midpoint than the arithmetic's `error`."""
    size = np.abs(exact)
    slack = np.maximum(error, _TIE * size)
    low, high = (_nearest(x, dtype).astype(np.float32) for x in (exact - slack, exact + slack))
    return np.asarray((low == high) & np.isfinite(low) & (size >= SMALLEST_NORMAL[dtype.name]))


def _nearest(exact: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    return np.asarray(exact, np.float32).astype(dtype)


def _counts(actual: np.ndarray, exact: np.ndarray, error: Any) -> Iterator[_Count]:
    tells = has_no_choice(exact, error, actual.dtype)
    # Equal values are rounded alike, so they count once.
    _, distinct = np.unique(np.abs(exact[tells]), return_index=True)
    exact, found = exact[tells][distinct], widen(actual[tells][distinct])
    nearest = widen(_nearest(exact, actual.dtype))
    step, side, sign = np.sign(found - nearest), np.sign(exact - nearest), np.sign(exact)
    ways = {"towards zero": -sign, "away from zero": sign, "down": -1, "up": 1}
    for way, direction in ways.items():
        # A bias moves first the values that lie on its side of the nearest number. Values that
        # need no rounding are counted apart, since a wrong mode of rounding leaves them alone.
        for among, could in ((side != 0, side == direction), (side == 0, side == 0)):
            went, against = could & (step == direction), among & (step == -direction)
            yield _Count(way, int(could.sum()), int(went.sum()), int(against.sum()))


def _chance(went: int, against: int) -> float:
    """Chernoff's bound on the chance that a fair coin gives so many more heads than tails."""
    total = went + against
    return math.exp(-sum(n * math.log(2 * n / total) for n in (went, against) if n))


def _words(name: str, dtype: str, count: _Count) -> str:
    way, could, went, _ = count
    what = f"truncated to {dtype}, not rounded" if way == "towards zero" else f"biased in {dtype}"
    text = f"{name} is {what}: of {could} values that should not round {way}, {went} did"
    if dtype.startswith("float8"):
        return f"{text}\nhint: is a scale slightly off, or does the cast not round to nearest?"
    return (
        f"{text}\nhint: a factor that is rounded to 16 bits, such as 1/6, has this effect too; "
        "if that is by design, declare arithmetic: half_intermediates"
    )
