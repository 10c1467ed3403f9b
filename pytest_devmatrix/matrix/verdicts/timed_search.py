"""Searching with a user's regular expression, under a time limit.

A pattern such as ``(\\w|\\w\\w)+!`` can take time that doubles with each letter of the text. `re`
has no time limit, so the search is made by the library `regex`, which has.
"""

from __future__ import annotations

import re
import time
from contextlib import suppress

LIMIT_SECONDS = 2.0

_ESCAPE = r"\\N\{[^}]*\}|\\."
_ESCAPE_SET_OR_BRACE = re.compile(
    rf"{_ESCAPE}|\[\^?\]?(?:{_ESCAPE}|[^]])*+\]|\{{(?!(?:[0-9]+|[0-9]*,[0-9]*)\}})", re.DOTALL
)
# A pattern gets its time once. Otherwise a thousand failing cells would each wait for it.
_too_slow: set[re.Pattern[str]] = set()


def search(pattern: re.Pattern[str], text: str) -> bool:
    """Return whether the pattern occurs in the text, or raise `TimeoutError`."""
    import regex

    same, seconds = _ESCAPE_SET_OR_BRACE.sub(_keep_literal, pattern.pattern), LIMIT_SECONDS
    while pattern not in _too_slow:
        began = time.thread_time()
        with suppress(TimeoutError):
            return regex.search(same, text, regex.VERSION0, timeout=seconds) is not None
        # The library counts wall time, so a search that a busy machine held up gets longer.
        if time.thread_time() - began > LIMIT_SECONDS / 2:
            _too_slow.add(pattern)
        seconds *= 2
    raise TimeoutError


def _keep_literal(token: re.Match[str]) -> str:
    """Escape what is plain text to `re`, but syntax to `regex`: ``{e}`` and ``[[:alpha:]]``."""
    if token[0] == "{":
        return r"\{"
    return token[0][0] + token[0][1:].replace("[:", r"[\:")
