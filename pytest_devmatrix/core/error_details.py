"""What an exception says beyond its message: its notes, its causes, and what a check put on it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeVar

from .one_line import without_colours
from .secrets import mask

_Error = TypeVar("_Error", bound=BaseException)

CALL_NOTE = "call: "
"""The note that shows a failed check's call starts with this."""
FORMAT_HINT = "hint: the result is as accurate as"
"""The hint that a result fits a coarser format starts with this."""


@dataclass(frozen=True, slots=True)
class ErrorMap:
    """Where in one array the errors lie. Two of its axes are cut into a grid of blocks."""

    name: str
    """What messages call the array."""
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    """The axes that run down and across the grid. An array with one axis has only the second."""
    edges: tuple[tuple[int, ...], ...]
    """For each of `axes`, the index at which each block starts, and last the axis's length."""
    levels: tuple[str, ...]
    """Each row of blocks, with a character for the worst error in each block. That is ``.`` within
    the bound, a digit n for up to 10 ** n times the bound (9 has no limit), and ``x`` for an
    infinite multiple, as of a misplaced NaN."""


@dataclass(frozen=True, slots=True)
class Details:
    """What a check knows of its failure."""

    kernel_call: str | None = None
    error_map: ErrorMap | None = None


def with_details(error: _Error, **details: Any) -> _Error:
    """Put fields of `Details` on the error.

    No subclass carries them, since rules and results go by the name of an error's class.
    """
    vars(error)[__name__] = replace(details_of(error), **details)
    return error


def details_of(error: BaseException) -> Details:
    """Return the details of the error, or else those of the failed check that led to it."""
    found = (vars(each).get(__name__) for each in chain_of(error, only_shown=True))
    return next(filter(None, found), Details())


def causes_of(error: BaseException) -> list[BaseException]:
    """Return the errors that a traceback shows with this one, the nearest first."""
    return chain_of(error, only_shown=True)[1:]


def chain_of(error: BaseException, *, only_shown: bool = False) -> list[BaseException]:
    """Return the error, and those that it wraps or groups."""
    errors = [error]
    for each in errors:
        context = None if only_shown and each.__suppress_context__ else each.__context__
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        for inner in (each.__cause__, context, *members):
            if inner is not None and not any(inner is known for known in errors):
                errors.append(inner)
    return errors


def notes_of(error: BaseException) -> list[str]:
    """Return the error's notes, but for the one that repeats its `Details.kernel_call`."""
    notes, call = getattr(error, "__notes__", ()), details_of(error).kernel_call
    texts = [note for note in notes if isinstance(note, str)] if isinstance(notes, list) else []
    return [text for text in texts if call is None or not text.startswith(CALL_NOTE + call)]


def message_of(error: BaseException) -> str:
    try:
        return str(error).strip()
    except Exception:
        return "(the exception could not be printed)"


def fit_to_store(text: str, longest: int) -> str:
    """Return the text without colours and secrets, and without its middle if it is too long.

    Both ends are kept: a message starts with what failed, and often ends with the cause.
    """
    text = mask(without_colours(text))
    if len(text) < longest:
        return text
    kept = longest // 2 - 50
    return f"{text[:kept]}\n[... {len(text) - 2 * kept:,} characters left out ...]\n{text[-kept:]}"
