"""What a matrix says of a cell, and what became of it."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum


class Status(StrEnum):
    """From the weakest to the strongest."""

    SUPPORTED = "supported"
    BROKEN = "broken"
    FLAKY = "flaky"
    SKIP = "skip"
    UNSUPPORTED = "unsupported"
    CRASHES = "crashes"

    @property
    def skips(self) -> bool:
        return self in (Status.SKIP, Status.UNSUPPORTED, Status.CRASHES)

    @property
    def expects_failure(self) -> bool:
        return self in (Status.BROKEN, Status.FLAKY)


_STRENGTH = {status: rank for rank, status in enumerate(Status)}


def strongest(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=_STRENGTH.__getitem__, default=Status.SUPPORTED)


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    CRASHED = "crashed"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    XPASSED = "xpassed"
    NOT_RUN = "not_run"

    @property
    def is_failure(self) -> bool:
        return self in (Outcome.FAILED, Outcome.ERROR, Outcome.CRASHED)

    @property
    def ran(self) -> bool:
        return self not in (Outcome.SKIPPED, Outcome.NOT_RUN)
