"""The cells that have no line of their own in any results file."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..core.status import Outcome
from ..results import CellRecord, Failure, FailureKind, ModuleRecord, Run
from ..results.proof import FlawKind, Proof
from ..results.roster import roster_of
from .states import every_cell


def with_absent_cells(proof: Proof) -> Iterator[Run]:
    """The runs with all that they planned, then a stand-in for the shards that each job lost."""
    for run in (*proof.runs, *proof.assumed):
        yield replace(run, cells=tuple(every_cell(run)))
    for flaw in proof.flaws:
        if flaw.kind is not FlawKind.MISSING_SHARD or flaw.job is None:
            continue
        wanted = set(flaw.lost)
        for run in proof.jobs[flaw.job]:
            if not wanted:
                break
            cells = tuple(
                replace(cell, reason=f"its shard, number {shard}, is missing")
                for shard, cell in roster_of(run, wanted)
            )
            wanted -= {cell.id for cell in cells}
            yield replace(run, cells=cells)


def module_as_cell(module: ModuleRecord) -> CellRecord:
    """pytest counts a module that skips itself as one skip, and a broken one as one error."""
    rules = tuple(dict.fromkeys(rule for ask in module.asks for rule in ask.rules))
    cell = CellRecord(module.id, None, module.outcome, rules=rules, marked=False)
    if module.outcome is Outcome.ERROR:
        return replace(cell, failure=Failure(FailureKind.EXCEPTION, module.reason))
    return replace(cell, reason=module.reason)
