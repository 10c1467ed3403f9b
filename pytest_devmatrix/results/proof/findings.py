"""A finding is one thing that is wrong with a set of results."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto


class FindingKind(Enum):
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
    """Tests ran, and failed."""


@dataclass(frozen=True, slots=True)
class Finding:
    kind: FindingKind
    text: str
    """One sentence. In a `Proof` it starts by naming the job, and the shard if it is about one."""
    items: tuple[str, ...] = ()
    """A line to show for each test, shard or file that the finding is about."""
    lost: tuple[str, ...] = ()
    """The ids of the tests that have no result for this reason."""
    unnamed: int = 0
    """How many more tests have no result, but cannot be named because no file has their ids."""

    job: str | None = None

    @property
    def is_gap(self) -> bool:
        """Whether it leaves the run less than whole. Only a failed test does not."""
        return self.kind is not FindingKind.FAILED
