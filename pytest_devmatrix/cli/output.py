"""Printing lines that hold users' text."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from ..core.secrets import secrets_in


def print_lines(lines: Iterable[str], file: TextIO | None = None) -> None:
    """Ids and messages must not steer the terminal, nor bring a secret into a log."""
    lines = map(secrets_in().mask, lines)
    text = "\n".join(line if line.isprintable() else _escaped(line) for line in lines)
    # If the reader has gone, the exit status must still tell of the findings.
    try:
        print(text, file=file, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), (file or sys.stdout).fileno())


def print_notes(lines: Iterable[str]) -> None:
    """Print to standard error, which leaves standard output to a command's result."""
    for line in lines:
        print_lines([line], sys.stderr)


def listed(items: Sequence[str], most: int | None, indent: str = "  ") -> Iterator[str]:
    """Yield a line for each of the first `most` items, and one that counts the rest."""
    yield from (indent + item for item in items[:most])
    if most is not None and len(items) > most:
        yield f"{indent}... and {len(items) - most:,} more (--verbose lists them)"


def _escaped(line: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
