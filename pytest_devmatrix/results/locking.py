"""Telling a results file that a live run is writing from one whose run has ended or died."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import BadInputError

_held: set[int] = set()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs from the file, or raise if one has it. The lock ends with this process."""
    if sys.platform == "win32" or not path.is_file():
        yield
        return
    import fcntl

    # NFS grants this lock only on a file that is open for writing.
    descriptor = os.open(path, os.O_WRONLY)
    _held.add(descriptor)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInputError(
                f"{path}: another run is writing its results to this file; "
                "give each run a file of its own with --dm-results"
            ) from None
        except OSError:
            pass  # This file system has no locks.
        yield
    finally:
        if descriptor in _held:
            _held.remove(descriptor)
            os.close(descriptor)


def _release_in_child() -> None:
    """A forked process may outlive its run, and must not keep the run's lock."""
    while _held:
        with suppress(OSError):
            os.close(_held.pop())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_release_in_child)
