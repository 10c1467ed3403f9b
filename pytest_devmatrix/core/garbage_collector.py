"""Pausing Python's garbage collector."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and keeps them all, which the collector scans in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def many_imports() -> Iterator[None]:
    """Pause the collector, then count all objects as old, which spares it two scans."""
    loaded = len(sys.modules)
    with collector_paused():
        yield
        # Counting the frozen objects walks through them all, so it must not follow each lookup.
        if len(sys.modules) == loaded:
            return
        # Thawing puts objects in the oldest generation. It would also undo a program's own freeze.
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
