"""What can be wrong with a set of results, as data."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from .. import Shard


class FlawKind(Enum):
    NO_RESULTS = auto()
    """A file is empty, or ends inside its first line."""
    MISSING_JOB = auto()
    MISSING_SHARD = auto()
    DISAGREEMENT = auto()
    """Runs that should be parts of one differ in split, commit, matrix, devices or parameters."""
    UNFINISHED = auto()
    """The process was killed."""
    NEVER_RAN = auto()
    RAN_TWICE = auto()
    UNPLANNED = auto()
    UNCOLLECTED = auto()
    """A module could not be collected."""
    BAD_EXIT = auto()
    """pytest failed though no test did, as it does after Ctrl-C."""
    IDLE_DEVICE = auto()
    """A device that the run or the plan requires ran nothing."""
    FAILED = auto()
    """Tests ran, and failed. It is the only kind that leaves a run whole."""


@dataclass(frozen=True, slots=True)
class Flaw:
    kind: FlawKind
    text: str
    """One sentence, which names the job and the shard."""
    items: tuple[str, ...] = ()
    """A line to show for each test, shard or file that it is about."""
    job: str | None = None
    shard: Shard | None = None
    lost: tuple[str, ...] = ()
    """The ids of the tests that it left without a result."""
    unnamed: int = 0
    """How many more it left without a result, whose ids are in no file."""

    @property
    def is_gap(self) -> bool:
        return self.kind is not FlawKind.FAILED


@dataclass(frozen=True, slots=True)
class LostTest:
    id: str
    flaw: Flaw
    """Why it has no result. The kind is ``UNFINISHED`` if the process died in this test."""
