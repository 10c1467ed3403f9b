"""What the process that runs tests tells the one that reports: itself, or xdist's controller."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from ..core.device import DeviceInfo
from ..core.records import CellRecord, ModuleRecord
from ..matrix.analysis.idle_rules import RuleWarning


@dataclass(frozen=True, slots=True)
class Collected:
    """What collection found. A field that `RunRecord` also has means the same as there."""

    devices: tuple[DeviceInfo, ...]
    planned: tuple[str, ...]
    selected: int
    job: str
    modules: tuple[ModuleRecord, ...]
    device_lines: tuple[str, ...]
    warnings: tuple[str, ...]
    rule_warnings: tuple[RuleWarning, ...]
    parameter_digests: dict[str, list[str]]
    fingerprint: str | None = None
    shard_line: str | None = None
    roster: str = ""
    """It is empty if no results file is written."""
    files: Mapping[str, tuple[int, ...]] | None = None
    """If this is set, `selected` counts only the tests of this shard's files."""


class Listener(Protocol):
    def collected(self, collected: Collected) -> None: ...

    def started(self, record: CellRecord, rerun: str) -> None:
        """A cell is about to run. If its process dies, this is all that is known of it."""

    def settled_by(self, record: CellRecord) -> list[str | None]:
        """Return those doubts of a running cell that the cells of all processes now prove."""

    def finished(self, record: CellRecord) -> None: ...

    def aborted(self, message: str) -> None:
        """The run is about to stop for bad input."""
