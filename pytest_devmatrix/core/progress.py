"""How far a long check has come, shown where the terminal's cursor is and then erased."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

_Item = TypeVar("_Item")

_QUIET_SECONDS, _SECONDS_BETWEEN = 1.0, 0.2


def with_progress(items: Sequence[_Item], title: str) -> Iterator[_Item]:
    """Yield the items. If the work on them takes long, show the share that is done."""
    due, is_shown = time.monotonic() + _QUIET_SECONDS, False
    try:
        for done, item in enumerate(items):
            if time.monotonic() >= due:
                _show(f" {title}: {done / len(items):.0%}")
                due, is_shown = time.monotonic() + _SECONDS_BETWEEN, True
            yield item
    finally:
        if is_shown:
            _show("")


def _show(text: str) -> None:
    """Write to the terminal itself, since pytest captures both streams while a test runs."""
    if "PYTEST_XDIST_WORKER" in os.environ or os.environ.get("TERM", "dumb") == "dumb":
        return
    with suppress(OSError), Path("/dev/tty").open("w", encoding="utf-8") as terminal:
        if os.tcgetpgrp(terminal.fileno()) == os.getpgrp():
            # The codes save the cursor, stop the line from wrapping, erase its rest, and go back.
            terminal.write(f"\x1b7\x1b[?7l\x1b[K{text}\x1b[?7h\x1b8")
