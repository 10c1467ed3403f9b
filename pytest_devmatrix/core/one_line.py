"""Making a user's text, such as an error or a test's id, safe to show on one line."""

from __future__ import annotations

import re

from .secrets import mask

# A terminal's codes for colours and the cursor, and for links. pytest may cut one short with "...".
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[@-~]?|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)?")


def without_colours(text: str) -> str:
    """Remove a terminal's codes. Mask secrets afterwards, since a code may stand inside one."""
    return _TERMINAL_CODE.sub("", text)


def readable(text: str) -> str:
    """Return a text from a results file, whose secrets are masked, without a terminal's codes."""
    return mask(without_colours(text)) if "\x1b" in text else text


def one_line(text: str, longest: int = 160) -> str:
    """Return the text with its secrets masked, without control characters, and cut to length.

    A long text ends with a whole sentence if it can, and otherwise with a whole word and dots.
    """
    text = mask(without_colours(text[: 40 * longest]))[: 20 * longest]
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if len(text) <= longest:
        return text
    if (end := text.rfind(". ", longest // 3, longest)) > 0:
        return text[: end + 1]
    end = text.rfind(" ", longest // 2, longest - 2)
    return text[: end if end > 0 else longest - 3] + "..."


def opening_of(text: str, longest: int = 160) -> str:
    """Return the first line of a text, and the next too if the first only leads up to it."""
    first, *others = without_colours(text[: 40 * longest]).strip().splitlines() or [""]
    second = next(filter(str.strip, others), "") if first.rstrip().endswith((":", ",")) else ""
    return one_line(f"{first} {second}", longest)
