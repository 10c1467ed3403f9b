"""The words of a case's id."""

from __future__ import annotations

from functools import lru_cache

from ..core.secrets import mask


def case_id(*parts: object) -> str:
    """Join the parts that say something: ``case_id("2d", groups > 1 and "grouped", (3, 5))``."""
    return "-".join(
        "x".join(map(str, part)) if isinstance(part, tuple) else str(part)
        for part in parts
        if part is not None and part is not False and part != ""
    )


def word(value: object, separator: str = "x") -> str:
    """Spell a size or an option's value in characters that a shell and ``-k`` leave alone."""
    if isinstance(value, tuple | list):
        return separator.join(word(part, "_") for part in value)
    return _plain_text(str(value))


@lru_cache(maxsize=4096)
def _plain_text(given: str) -> str:
    # A secret is masked first, since it could not be told afterwards.
    text = mask(given).lower().replace("-", "m")
    return "".join(c if c.isascii() and c.isalnum() else "_" for c in text)
