"""The words for how a process ended."""

from __future__ import annotations

import re
import signal


def cause_of_death(status: int) -> str:
    """Return the name of the signal that a negative exit status stands for, or else the status."""
    try:
        return signal.Signals(-status).name
    except ValueError:
        return f"exit status {status}"


def with_signal_named(text: str) -> str:
    """Name the signal in pytest-forked's report of a crash, which gives only its number."""
    number = r"(?<=CRASHED with signal )[1-9]\d*"
    return re.sub(number, lambda found: cause_of_death(-int(found[0])), text)
