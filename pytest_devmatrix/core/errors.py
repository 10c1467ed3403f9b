"""Mistakes that a user can mend, and the wording that helps them to."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from difflib import get_close_matches

_MOST_COMPARED, _NEIGHBOURS = 100, 10


class BadInputError(Exception):
    """Its text is the whole message: it is shown with no traceback, and exit status 4."""


class UnsupportedError(NotImplementedError):
    """The device lacks what the cell needs, so the cell is skipped as ``unsupported``."""


class Spellings:
    """Finds the name that another was most likely meant to be.

    Comparing two names is slow, and a file may have 30,000 tests. A slip leaves a name's start or
    its end as it was, so among many names only those that start or end most like it are compared.
    """

    def __init__(self, names: Iterable[object]) -> None:
        self._by_folded = {str(name).casefold(): str(name) for name in names}
        self._forwards = sorted(self._by_folded)
        self._backwards = sorted(name[::-1] for name in self._by_folded)

    def nearest(self, name: object) -> str | None:
        folded, compared = str(name).casefold(), self._forwards
        if len(compared) > _MOST_COMPARED:
            by_end = _around(folded[::-1], self._backwards)
            compared = [*_around(folded, self._forwards), *(each[::-1] for each in by_end)]
        close = get_close_matches(folded, compared, n=1, cutoff=0.6)
        return self._by_folded[close[0]] if close else None


def _around(name: str, ordered: list[str]) -> list[str]:
    at = bisect_left(ordered, name)
    return ordered[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]


def nearest(name: object, known: Iterable[object]) -> str | None:
    """The known name that `name` was most likely meant to be."""
    return Spellings(known).nearest(name)


def did_you_mean(guess: str | None) -> str:
    """Return the end of a message that offers the guess, or nothing if there is none."""
    return "" if guess is None else f"; did you mean {guess!r}?"


def unknown(what: str, name: object, known: Iterable[object]) -> str:
    """``unknown platform 'rcom'; did you mean 'rocm'?``, or the choices if none is near."""
    choices = [str(candidate) for candidate in known]
    message = f"unknown {what} {name!r}"
    if (guess := nearest(name, choices)) is not None:
        return message + did_you_mean(guess)
    return f"{message}; choose from {', '.join(choices)}" if choices else message
