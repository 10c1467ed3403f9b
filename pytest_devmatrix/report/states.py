"""One word for what became of a cell, whether it ran or was only judged."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import StrEnum

from ..core.dtypes import DTYPES
from ..core.status import Outcome
from ..results import CellRecord, Failure, FailureKind, Run
from ..results.roster import roster_of


class State(StrEnum):
    """From what most needs a look to what least does."""

    FAILED = "failed"
    NOT_RUN = "not run"
    EXCUSED = "excused"
    PASSED = "passed"
    WOULD_FAIL = "expected to fail"
    WOULD_RUN = "would run"
    SKIPPED = "skipped"


def state_of(cell: CellRecord, *, assumed: bool) -> State:
    if cell.outcome.is_failure:
        return State.FAILED
    if cell.outcome is Outcome.SKIPPED or (not cell.outcome.ran and cell.status.skips):
        return State.SKIPPED
    if assumed:
        return State.WOULD_FAIL if cell.status.expects_failure else State.WOULD_RUN
    if cell.outcome is Outcome.NOT_RUN:
        return State.NOT_RUN
    return State.EXCUSED if cell.outcome is Outcome.XFAILED else State.PASSED


def every_cell(run: Run) -> Iterator[CellRecord]:
    """The run's cells, and those that it planned but has no line for because it was killed."""
    yield from run.cells
    recorded = {cell.id for cell in run.cells}
    expected = dict.fromkeys((*run.unfinished, *run.header.planned))
    missing = [cell_id for cell_id in expected if cell_id not in recorded]
    if not missing:
        return
    known = {cell.id: cell for _, cell in roster_of(run, set(missing))}
    known |= _guessed((cell_id for cell_id in missing if cell_id not in known), run)
    for cell_id in missing:
        cell = known[cell_id]
        if cell_id not in run.unfinished:
            yield replace(cell, reason="the run ended before it")
            continue
        if (start := run.starts.get(cell_id)) is not None:
            cell = replace(cell, where=start.where, rerun=start.rerun)
        died = Failure(FailureKind.CRASH, "the run ended while this cell was running")
        yield replace(cell, outcome=Outcome.CRASHED, failure=died)


def _guessed(ids: Iterable[str], run: Run) -> dict[str, CellRecord]:
    """For a file with no roster: what each id spells, and the op that its test's cells share."""
    names = [device.name for device in run.header.devices]
    ops = {str(cell.axes["op"]) for cell in run.cells if "op" in cell.axes}
    labels = {
        cell.id.partition("[")[0]: cell.axes["op"]
        for cell in run.cells
        if "op" in cell.axes and cell.axes["op"] not in _parameters(cell.id)
    }
    cells = {}
    for cell_id in ids:
        axes = {"op": op} if (op := labels.get(cell_id.partition("[")[0])) else {}
        for axis, values in (("op", ops), ("dtype", DTYPES)):
            if len(spelt := _parameters(cell_id).intersection(values)) == 1:
                axes.setdefault(axis, spelt.pop())
        devices = [name for name in names if f"[{name}" in cell_id] or names
        device = devices[0] if len(devices) == 1 else None
        cells[cell_id] = CellRecord(cell_id, device, Outcome.NOT_RUN, axes=axes)
    return cells


def _parameters(cell_id: str) -> set[str]:
    return set(cell_id.partition("[")[2].removesuffix("]").split("-"))


def what_happened(cell: CellRecord) -> str:
    """The error, or else why the cell did not run."""
    if cell.failure is None:
        return cell.reason or ""
    return ": ".join(filter(None, (cell.failure.type, cell.failure.message)))
