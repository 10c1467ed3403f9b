"""Making a user's text, such as an error or a test's id, safe to show on one line."""

from __future__ import annotations

import re

from .secrets import mask


def one_line(text: str, longest: int = 160) -> str:
    """Return the text with its secrets masked, without control characters, and cut to length."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", mask(text[: 40 * longest])[: 20 * longest])
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return text if len(text) <= longest else text[: longest - 3] + "..."
