"""What the runner's helpers use of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol, TypeAlias

import pytest

from ..collect.cells import Cells
from ..collect.parametrize import CaseToken
from ..config.project import Project
from .cell_run import CellRun
from .health import Health

if TYPE_CHECKING:
    from ...cases.calls import FailedCheck

SaveSmallest: TypeAlias = Callable[["FailedCheck"], Iterable[str]]
"""Saves a smaller failing call if the run asks for that, and gives the lines that say so."""
Shrink: TypeAlias = Callable[[CaseToken, "FailedCheck", SaveSmallest], None]


class RunnerState(Protocol):
    cells: Cells
    project: Project
    item: pytest.Item | None
    current: CellRun | None
    health: Health
    shrink: Shrink | None
    """Set only in the process that is started to shrink failures."""
