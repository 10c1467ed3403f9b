"""What a results file holds beside its cells and modules. docs/results.md describes the format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..core.device import DeviceInfo
from ..core.records import CellRecord, ModuleRecord
from ..core.status import Status
from .parameter_digests import Meanings

FORMAT = 1
FIRST_RELEASE = "0.1"
"""Its files do not name their release."""


@dataclass(frozen=True, slots=True, order=True)
class Shard:
    index: int
    """Counted from 1."""
    total: int

    def __str__(self) -> str:
        return f"{self.index}/{self.total}"


@dataclass(frozen=True, slots=True)
class RuleRecord:
    id: str
    reason: str
    where: str
    """``file:line``."""
    status: Status | None = None
    tolerance_factor: float | None = None
    link: str | None = None
    arithmetic: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RunRecord:
    """The first line: what was about to run, and where."""

    devices: tuple[DeviceInfo, ...]
    rules: tuple[RuleRecord, ...]
    planned: tuple[str, ...]
    """The ids that this shard was given, in the order of running."""
    started: str
    """ISO 8601, in UTC, to the microsecond."""
    job: str | None = None
    shard: Shard | None = None
    """``None`` if the run was not split."""
    fingerprint: str | None = None
    """Of the whole split: every shard of a job has the same."""
    selected: int | None = None
    """How many tests all the job's shards have together."""
    required: tuple[str, ...] = ()
    """The patterns of ``--dm-device``."""
    commit: str | None = None
    """The suite's git commit."""
    assumed: str | None = None
    """The profile of ``--dm-assume``."""
    cases: str = "quick"
    search: int = 0
    """The count of ``--dm-search``."""
    release: str = FIRST_RELEASE
    """The version of pytest-devmatrix, which decides what cells a test has."""
    seed: int = 0
    roster: str = ""
    """Every test of the job, packed; `roster.roster_of` reads it."""
    matrix: str | None = None
    """A hash of what the rules say, wherever their files are."""
    narrowed: tuple[str, ...] = ()
    """The arguments that chose only some of the tests, such as ``-k fft``."""
    paths: tuple[str, ...] = ()
    """The ids of the paths on the command line, unless they hold the whole suite."""
    meanings: Meanings = field(default_factory=dict)
    """What the ids of the whole selection stand for in this process, if the run was split."""
    files: Mapping[str, tuple[int, ...]] | None = None
    """Under ``--dm-split files``: every file that it saw, with the shards that collect it. The
    roster then has only the tests of this shard's files, and `selected` is not known."""


@dataclass(frozen=True, slots=True)
class Start:
    """What is written before a cell runs, in case its process dies."""

    id: str
    where: str | None = None
    rerun: str | None = None
    failed: CellRecord | None = None
    """The first release wrote the cell's result before shrinking. It stands if no line follows."""


@dataclass(frozen=True, slots=True)
class EndRecord:
    exit_status: int
    seconds: float
    """Wall time of the whole run."""


@dataclass(frozen=True, slots=True)
class ExpectedJob:
    """What a plan says of one job."""

    name: str
    devices: tuple[str, ...] = ()
    """The patterns of ``--dm-device``."""
    shards: int | None = None


@dataclass(frozen=True, slots=True)
class MergeRecord:
    """What ``merge`` knew that no run says, so that the merged file is judged as its parts were.

    It also tells a merged file of one run from that run's own file.
    """

    expected: tuple[ExpectedJob, ...] = ()
    unusable: tuple[str, ...] = ()
    """A message for each file that its run left without results."""


@dataclass(frozen=True, slots=True)
class Run:
    """One run, as read back. A merged file holds several, one after another."""

    source: str
    """The file's name, for messages."""
    header: RunRecord
    cells: tuple[CellRecord, ...]
    modules: tuple[ModuleRecord, ...] = ()
    unfinished: tuple[str, ...] = ()
    """Cells that started and have no result: where the process died."""
    end: EndRecord | None = None
    """``None`` if the run was killed."""
    starts: Mapping[str, Start] = field(default_factory=dict, compare=False)
    """For each id in `unfinished`, what its ``start`` line holds."""
