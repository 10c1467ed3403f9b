"""Mistakes that a user can mend, and the wording that helps them to."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches


class BadInputError(Exception):
    """Its text is the whole message: it is shown with no traceback, and exit status 4."""


class UnsupportedError(NotImplementedError):
    """The device lacks what the cell needs, so the cell is skipped as ``unsupported``."""


def nearest(name: object, known: Iterable[object]) -> str | None:
    """The known name that `name` was most likely meant to be."""
    by_folded = {str(candidate).casefold(): str(candidate) for candidate in known}
    close = get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0.6)
    return by_folded[close[0]] if close else None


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
