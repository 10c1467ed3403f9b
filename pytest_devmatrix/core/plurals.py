"""Small pieces of the messages that users read."""

from __future__ import annotations


def counted(number: int, noun: str) -> str:
    """``1 rule``, or ``1,200 rules``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
