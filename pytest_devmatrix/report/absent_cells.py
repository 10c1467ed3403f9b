"""The cells that have no line of their own in any results file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..core.dtypes import DTYPES
from ..core.status import Outcome
from ..results import CellRecord, Failure, FailureKind, ModuleRecord, Run
from ..results.proof import FindingKind, Proof
from ..results.roster import roster_of

_DIED = Failure(
    FailureKind.CRASH,
    "the run ended while this cell was running",
    notes=("A process cannot record what kills it. With pytest-xdist's -n 1, a signal is named.",),
)


def with_absent_cells(proof: Proof) -> Iterator[Run]:
    """Yield each run with all that it planned, and then stand-ins for the shards that were lost."""
    for run in (*proof.runs, *proof.assumed):
        yield replace(run, cells=tuple(every_cell(run)))
    for finding in proof.findings:
        if finding.kind is not FindingKind.MISSING_SHARD or finding.job is None:
            continue
        wanted = set(finding.lost)
        for run in proof.jobs[finding.job]:
            if not wanted:
                break
            cells = tuple(
                replace(cell, reason=f"its shard, number {shard}, is missing")
                for shard, cell in roster_of(run, wanted)
            )
            wanted -= {cell.id for cell in cells}
            yield replace(run, cells=cells)


def every_cell(run: Run) -> Iterator[CellRecord]:
    """Yield the run's cells, and those that it planned but has no line for, as it was killed."""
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
        yield replace(cell, outcome=Outcome.CRASHED, failure=_DIED)


def _guessed(ids: Iterable[str], run: Run) -> dict[str, CellRecord]:
    """Guess each cell's device, op and dtype from its id and its test, if no roster gives them."""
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


def module_as_cell(module: ModuleRecord) -> CellRecord:
    """Return a cell for a module that skipped itself or failed, since pytest counts it as one."""
    rules = tuple(dict.fromkeys(rule for ask in module.asks for rule in ask.rules))
    cell = CellRecord(module.id, None, module.outcome, rules=rules, marked=False)
    if module.outcome is Outcome.ERROR:
        return replace(
            cell, failure=Failure(FailureKind.EXCEPTION, module.reason), rerun=module.rerun
        )
    return replace(cell, reason=module.reason)
