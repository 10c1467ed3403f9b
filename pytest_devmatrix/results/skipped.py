"""Finding the tests that no device ran."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..core.node_ids import file_of, function_of
from ..core.records import CellRecord
from ..core.status import Outcome
from .records import Run


def skipped_everywhere(runs: Sequence[Run]) -> list[str]:
    """Return the modules, whole tests and cells that every device skipped, sorted.

    A cell's id has ``*`` in place of its device.
    """
    skipped: dict[str, list[CellRecord]] = defaultdict(list)
    tried: dict[str, list[CellRecord]] = defaultdict(list)
    for cell in (cell for run in runs for cell in run.cells):
        (skipped if cell.outcome is Outcome.SKIPPED else tried)[function_of(cell.id)].append(cell)

    found = skipped.keys() - tried.keys()
    for function in skipped.keys() & tried.keys():
        never_tried = {_on_any_device(cell, function) for cell in skipped[function]}
        never_tried -= {_on_any_device(cell, function) for cell in tried[function]}
        found |= never_tried - {function, f"{function}[*]"}

    files = set(map(file_of, tried))
    modules = {m.id for run in runs for m in run.modules if m.outcome is Outcome.SKIPPED}
    found |= {m for m in modules - files if not any(file.startswith(f"{m}/") for file in files)}
    return sorted(found)


def _on_any_device(cell: CellRecord, function: str) -> str:
    if not cell.marked:
        return cell.id
    if cell.device is None:
        # Such a record stands for all the cells of a test that fits none of this job's devices.
        return function
    return function + cell.id[len(function) :].replace(cell.device, "*", 1)
