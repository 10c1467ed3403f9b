"""Printing lines that hold users' text."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable

from ..core.secrets import secrets_in


def print_lines(lines: Iterable[str]) -> None:
    """Ids and messages must not steer the terminal, nor bring a secret into a log."""
    lines = map(secrets_in().mask, lines)
    text = "\n".join(line if line.isprintable() else _escaped(line) for line in lines)
    # If the reader has gone, the exit status must still tell of the findings.
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _escaped(line: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
