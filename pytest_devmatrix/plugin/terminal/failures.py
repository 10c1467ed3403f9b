"""The failures of checks in the terminal: like ones are folded, and their conditions are said."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pytest

from ...core.error_kinds import error_text
from ...core.grouping import grouped
from ...core.node_ids import function_of
from ...core.plurals import counted
from ...core.records import CellRecord, ShrinkRecord
from ...core.secrets import secrets_in
from ..config.options import FAILED_CELL, SHRINKABLE

if TYPE_CHECKING:
    from ...diagnosis import LikeFailures

_MOST_GROUPS = 10


class FailedChecks:
    """A plugin for the process that reports: the only one, or xdist's controller.

    It leaves a test that makes none of our checks as pytest shows it.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._cells: list[CellRecord] = []
        self._reports: dict[str, pytest.TestReport] = {}
        self._groups: list[LikeFailures] = []
        self._all_reports: list[Any] | None = None

    def add(self, cell: CellRecord) -> None:
        # A cell that made no check is kept too, since a condition must be true of its whole test.
        if cell.outcome.ran:
            self._cells.append(cell)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and (cell_id := getattr(report, FAILED_CELL, None)) is not None:
            # The record that a worker sends has its id masked.
            self._reports[cell_id] = self._reports[secrets_in().mask(cell_id)] = report

    def groups(self) -> list[LikeFailures]:
        """Return the groups of failures. Call it only once every test has ended."""
        if self._groups:
            return self._groups
        if tests := {function_of(cell.id) for cell in self._cells if _failed_check(cell)}:
            from ...diagnosis import like_failures

            self._groups = like_failures(c for c in self._cells if function_of(c.id) in tests)
        return self._groups

    def id_to_shrink(self, cell: CellRecord) -> str | None:
        """Return the cell's unmasked id, if it has a check that can be shrunk."""
        report = self._reports.get(cell.id)
        return getattr(report, FAILED_CELL) if getattr(report, SHRINKABLE, False) else None

    def add_shrunk(self, records: list[ShrinkRecord]) -> None:
        by_id = grouped(records, lambda record: record.id)
        for at, cell in enumerate(self._cells):
            if own := tuple(by_id.get(cell.id, ())):
                self._cells[at], self._groups = replace(cell, shrunk=own), []
                lines = (line for record in own for line in record.lines)
                _add_section(self._reports[cell.id], "shrinking", "\n".join(lines))

    # Outermost, since pytest prints the failures in its own wrapper of this hook.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter
    ) -> Generator[None, None, None]:
        is_folded = self._config.get_verbosity() <= 0 and self._config.option.tbstyle != "line"
        if is_folded and (hidden := {id(r) for group in self.groups() for r in self._fold(group)}):
            self._all_reports = terminalreporter.stats["failed"]
            terminalreporter.stats["failed"] = [r for r in self._all_reports if id(r) not in hidden]
        return (yield)

    @pytest.hookimpl(tryfirst=True, specname="pytest_terminal_summary")
    def pytest_list_every_failure(self, terminalreporter: pytest.TerminalReporter) -> None:
        """The tracebacks have been printed. The short summary and the counts get every report."""
        if self._all_reports is not None:
            terminalreporter.stats["failed"] = self._all_reports

    def _fold(self, group: LikeFailures) -> list[pytest.TestReport]:
        """Say at the group's first failure how many are like it, and return those reports."""
        shown = {cell.id for cell in group.examples}
        alike = (cell.id for cell in group.cells if cell.id not in shown)
        hidden = [self._reports[cell_id] for cell_id in alike if cell_id in self._reports]
        if not hidden or (first := self._reports.get(group.cells[0].id)) is None:
            return []
        count = f"{counted(len(hidden), 'more cell')} failed like this one; -v shows each"
        _add_section(first, "like failures", f"{count}\n{group.condition}".strip())
        return hidden

    def lines(self) -> Iterator[str]:
        """Yield what each group of failures has in common, for the summary."""
        telling = [group for group in self.groups() if group.condition or group.shrunk]
        shown = telling[: None if self._config.get_verbosity() > 0 else _MOST_GROUPS]
        for group in shown:
            cell, count = group.cells[0], counted(len(group.cells), "failure")
            test = function_of(cell.id)
            op = "" if str(name := cell.axes.get("op", "")) in test else f" ({name})"
            # Groups may share a test and a condition, and differ only in their errors.
            failure = cell.failure
            error = f", with {error_text(failure)}" if failure and not failure.error_map else ""
            yield f"{test}{op} on {cell.device}: {count}{error}"
            if group.condition:
                yield f"    {group.condition}"
            if (found := group.shrunk) is not None:
                edges = f"; it passes with {', '.join(found.passes_with)}"
                yield f"    smallest: {found.kernel_call}{edges if found.passes_with else ''}"
        if rest := len(telling) - len(shown):
            yield f"and {counted(rest, 'more group')} of failures (-v lists them)"


def _failed_check(cell: CellRecord) -> bool:
    """Whether the cell failed, and made one of our checks or has a case for one."""
    if not cell.outcome.is_failure:
        return False
    has_call = cell.failure is not None and cell.failure.kernel_call is not None
    return has_call or cell.values is not None or cell.bound_used is not None


def _add_section(report: pytest.TestReport, title: str, text: str) -> None:
    failure: Any = report.longrepr
    if hasattr(failure, "addsection"):
        failure.addsection(title, text)
    else:
        report.longrepr = f"{failure}\n{text}"
