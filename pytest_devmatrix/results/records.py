"""What a results file holds beside its cells and modules.

A field's name is its key in the file, and docs/reference/formats.md describes each key.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..core.device import DeviceInfo
from ..core.records import CellRecord, ModuleRecord, ShrinkRecord
from ..core.status import Status

FORMAT = 1
FIRST_RELEASE = "0.1"
"""A file that names no release was written by this one."""
LONGEST_TIME = 1e12
"""A stored time of this many seconds or more is taken for damage."""


@dataclass(frozen=True, slots=True, order=True)
class Shard:
    """Shard `index` of `total`, counted from 1."""

    index: int
    total: int

    def __str__(self) -> str:
        return f"{self.index}/{self.total}"

    @classmethod
    def parse(cls, text: str) -> Shard | None:
        """Read ``K/N``, without checking that K is in range. Return ``None`` for other text."""
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        return cls(int(match[1]), int(match[2])) if match else None


@dataclass(frozen=True, slots=True)
class RuleRecord:
    id: str
    reason: str = ""
    where: str = ""
    """The rule's place, as ``file:line``."""
    status: Status | None = None
    tolerance_factor: float | None = None
    link: str | None = None
    arithmetic: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RunRecord:
    """The first line, or header, which says what was about to run, and where."""

    devices: tuple[DeviceInfo, ...]
    rules: tuple[RuleRecord, ...]
    planned: tuple[str, ...]
    """The ids that this shard was given, in the order of running."""
    started: str
    """The time in ISO 8601, in UTC, to the microsecond."""
    job: str | None = None
    shard: Shard | None = None
    """``None`` if the run was not split."""
    fingerprint: str | None = None
    """A hash of which test is in which shard. Every shard of a job has the same."""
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
    checks_operators: bool = False
    """Whether ``--dm-check-operators`` was given."""
    release: str = FIRST_RELEASE
    """The version of pytest-devmatrix, which decides what cells a test has."""
    seed: int = 0
    matrix: str | None = None
    """A hash of what the rules say, wherever their files are."""
    narrowed: tuple[str, ...] = ()
    """The arguments that chose only some of the tests, such as ``-k fft``."""
    paths: tuple[str, ...] = ()
    """The ids of the paths on the command line, unless they hold the whole suite."""
    roster: str = ""
    """A compressed list of every test of the job, which `roster_of` reads."""
    files: Mapping[str, tuple[int, ...]] | None = None
    """Under ``--dm-split files``, every file that the run saw, with the shards that collect it. The
    roster then has only the tests of this shard's files, and `selected` is not known."""
    parameter_digests: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """In a split run, the digests of each test function's parameters. The key is ``meanings``."""


@dataclass(frozen=True, slots=True)
class Start:
    """The line that is written before a cell runs, in case its process dies."""

    id: str
    where: str | None = None
    rerun: str | None = None
    failed: CellRecord | None = None
    """The first release wrote the cell's result before shrinking. It stands if no line follows."""


@dataclass(frozen=True, slots=True)
class EndRecord:
    exit_status: int = 0
    seconds: float = 0.0
    """The wall time of the whole run."""


@dataclass(frozen=True, slots=True)
class ExpectedJob:
    """What a plan says of one job."""

    job: str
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


KINDS: dict[type, str] = {
    RunRecord: "run",
    Start: "start",
    CellRecord: "cell",
    ModuleRecord: "module",
    ShrinkRecord: "shrunk",
    EndRecord: "end",
    MergeRecord: "merge",
}
"""The ``kind`` that each record has on its line."""


@dataclass(frozen=True, slots=True)
class Run:
    """One run, as read back. A merged file holds several, one after another."""

    source: str
    """The file's name, for messages."""
    header: RunRecord
    cells: tuple[CellRecord, ...]
    modules: tuple[ModuleRecord, ...] = ()
    unfinished: tuple[str, ...] = ()
    """The ids of the cells that started and have no result, because the process died in them."""
    end: EndRecord | None = None
    """``None`` if the run was killed."""
    starts: Mapping[str, Start] = field(default_factory=dict, compare=False)
    """The ``start`` line of each id in `unfinished`."""
    lines: Sequence[str] = field(default=(), compare=False, repr=False)
    """The run's text, which ``merge`` copies so that the keys of later releases survive."""
