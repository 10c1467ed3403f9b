"""Sorting the cells of some runs: failures to write rules for, failures to show to a person, and
cells that no new rule may cover.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from ..core import error_kinds
from ..core.arithmetic import Remedy
from ..core.cell import Cell
from ..core.device import DeviceInfo
from ..core.errors import BadInputError
from ..core.one_line import one_line
from ..core.operators import without_operators
from ..core.plurals import counted
from ..core.recorded_cells import cell_of
from ..core.status import Outcome, Status, strongest
from ..matrix import Matrix
from ..results import CellRecord, Failure, FailureKind, Run

# These are not instances of Exception, so no rule excuses them.
_INTERRUPTIONS = ("SystemExit", "GeneratorExit", "CancelledError", "BaseExceptionGroup")
_DIED = Failure(FailureKind.CRASH, "the process died in this test")
_UNEXPLAINED = Failure(FailureKind.EXCEPTION, "it failed, and the results file does not say how")


@dataclass(frozen=True, slots=True)
class Failed:
    cell: Cell
    failure: Failure
    status: Status
    """The status that a rule must give the cell to make the run green."""
    remedies: tuple[Remedy | None, ...] = ()
    """For each run in which it failed, the arithmetic that would have explained it, if any."""


@dataclass(slots=True)
class SortedCells:
    failed: list[Failed] = field(default_factory=list)
    protected: list[Cell] = field(default_factory=list)
    """No new rule may cover these: they passed, were excused, never ran or are set apart.
    A skipped cell is in no list, since a rule on it would change nothing."""
    passed: set[tuple[str, DeviceInfo]] = field(default_factory=set)
    """The id and device of each protected cell that passed."""
    set_apart: dict[str, list[str]] = field(default_factory=dict)
    """The ids of failures that get no rule, under the reason why they are not the device's."""
    notes: list[str] = field(default_factory=list)


def sort_cells(runs: Sequence[Run], matrix: Matrix) -> SortedCells:
    """Sort each cell by all that the runs recorded of it on one device with the same facts."""
    for run in runs:
        if run.header.assumed is not None:
            raise BadInputError(
                f"{run.source}: made with --dm-assume {run.header.assumed}, so nothing ran; "
                "learn from a run on the device"
            )
    known: dict[Hashable, DeviceInfo] = {}
    history: dict[tuple[str, DeviceInfo], list[CellRecord]] = {}
    for run in runs:
        devices = {
            device.name: known.setdefault(frozenset(device.facts.items()), device)
            for device in run.header.devices
        }
        for record in _records(run):
            if record.device in devices:
                history.setdefault((record.id, devices[record.device]), []).append(record)
            elif record.outcome.is_failure and record.device is not None:
                raise BadInputError(
                    f"{run.source}: damaged: {one_line(record.id)} ran on {record.device!r}, "
                    "which the first line does not list"
                )

    cells, stale, unrun = SortedCells(), 0, set()
    for (cell_id, device), records in history.items():
        outcomes = {record.outcome for record in records}
        if Outcome.SKIPPED in outcomes and not any(outcome.ran for outcome in outcomes):
            continue
        # A cell that its process died in has no axes, unless another run recorded them.
        cell = cell_of(max(records, key=lambda record: len(record.axes)), device)
        failed = [r for r in records if r.outcome.is_failure and not _passed(r)]
        if not failed:
            cells.protected.append(cell)
            if outcomes <= {Outcome.PASSED, Outcome.NOT_RUN}:
                cells.passed.add((cell_id, device))
            stale += any(record.stale for record in records)
            if any(map(error_kinds.passed_a_strict_xfail, records)):
                cells.notes.append(f"{one_line(cell_id)} passes; remove its strict xfail mark")
            if outcomes == {Outcome.NOT_RUN} and not any(r.operators for r in records):
                unrun.add(cell_id)
            continue
        # One run's trouble does not hide a gap that another run shows.
        reasons = [_why_set_apart(record, cell, matrix) for record in failed]
        if all(reasons):
            cells.protected.append(cell)
            error = error_kinds.error_text(failed[0].failure or _UNEXPLAINED)
            cells.set_apart.setdefault(f"{reasons[0]}: {error}", []).append(cell_id)
            continue
        failed = [record for record, why in zip(failed, reasons, strict=True) if not why]
        statuses = list(map(_status, failed))
        status = strongest(statuses)
        failure = failed[statuses.index(status)].failure or _UNEXPLAINED
        if any(map(_passed, records)) and all(_excusable(record, matrix) for record in failed):
            status = Status.FLAKY
        remedies = tuple(record.failure.remedy if record.failure else None for record in failed)
        cells.failed.append(Failed(cell, failure, status, remedies))
    cells.failed.sort(key=lambda each: (each.cell.id, each.cell.device.name))
    cells.notes += _notes(runs, stale, len(unrun))
    return cells


def _records(run: Run) -> Iterator[CellRecord]:
    """Yield every planned cell. One with no line gets each device that its id may stand for."""
    recorded = set()
    for record in map(without_operators, run.cells):
        if record.device is not None or record.outcome is not Outcome.CRASHED:
            recorded.add(record.id)
            yield record
    died = {*run.unfinished, *(r.id for r in run.cells if r.outcome is Outcome.CRASHED)}
    names = [device.name for device in run.header.devices]
    for cell_id in dict.fromkeys((*run.header.planned, *sorted(died))):
        if cell_id not in recorded:
            own = [name for name in names if re.search(rf"[\[-]{re.escape(name)}[\]-]", cell_id)]
            for name in own or names:
                if cell_id in died:
                    yield CellRecord(cell_id, name, Outcome.CRASHED, failure=_DIED, marked=False)
                else:
                    yield CellRecord(cell_id, name, Outcome.NOT_RUN, marked=False)


def _passed(record: CellRecord) -> bool:
    passed = record.stale or record.outcome in (Outcome.PASSED, Outcome.XPASSED)
    return passed or error_kinds.passed_a_strict_xfail(record)


def _is_fatal(record: CellRecord) -> bool:
    kind = record.failure and record.failure.kind
    return record.outcome is Outcome.CRASHED or kind in (FailureKind.CRASH, FailureKind.TIMEOUT)


def _excusable(record: CellRecord, matrix: Matrix) -> bool:
    """Whether a ``broken`` or ``flaky`` rule would turn this failure into an expected one."""
    if record.outcome is Outcome.ERROR or _is_fatal(record):
        return False
    if record.failure is not None and record.failure.type in _INTERRUPTIONS:
        return False
    if not record.status.expects_failure or record.failure is None:
        return True
    # An error in a TestCase's setUp looks like any failure, until a rule fails to excuse it.
    direct = set(record.rules).difference(*(ask.rules for ask in record.asks))
    return not any(
        rule.id in direct and record.failure.type in rule.raises and rule.match is None
        for rule in matrix.rules
    )


def _status(record: CellRecord) -> Status:
    if _is_fatal(record):
        return Status.CRASHES
    is_refusal = error_kinds.is_refusal(record.failure or _UNEXPLAINED)
    return Status.UNSUPPORTED if is_refusal else Status.BROKEN


def _why_set_apart(record: CellRecord, cell: Cell, matrix: Matrix) -> str | None:
    """Return why a person should look at this failure, if a rule would only hide it."""
    failure = record.failure or _UNEXPLAINED
    if error_kinds.judged_nothing(failure):
        return "the test judged no result, which no rule excuses"
    if _status(record) is not Status.BROKEN:
        return None
    # The built-in suite's tests are known to be sound, so there any error is the library's.
    if not cell.in_conformance_suite and (why := error_kinds.why_not_the_device(failure)):
        return why
    if failure.type in _INTERRUPTIONS:
        return "it tried to end the run, which no rule excuses"
    if not _excusable(record, matrix):
        return "it failed in its set-up or teardown, which no rule excuses"
    return None


def _notes(runs: Sequence[Run], stale: int, unrun: int) -> Iterator[str]:
    broken = {m.id: m.reason for run in runs for m in run.modules if m.outcome is Outcome.ERROR}
    for module, reason in broken.items():
        yield f"no rule can help {one_line(module)}, which was not collected: {one_line(reason)}"
    if stale:
        yield (
            f"{counted(stale, 'test')} failed by passing where a failure was expected; "
            "'devmatrix audit --fix' mends the rules that expect it"
        )
    if unrun:
        yield f"{counted(unrun, 'cell')} never ran; run again with these rules, and learn again"
