"""Finding the tests that no device ran."""

from __future__ import annotations

from collections.abc import Sequence

from ..core.node_ids import file_of
from ..core.records import CellRecord
from ..core.status import Outcome
from .records import Run


def skipped_everywhere(runs: Sequence[Run]) -> list[str]:
    """Return the modules, whole tests and cells that every device skipped, sorted.

    A cell's id has ``*`` in place of its device.
    """
    skipped: dict[str, str] = {}
    tried: set[str] = set()
    tried_functions: set[str] = set()
    for run in runs:
        for cell in run.cells:
            path, separator, name = cell.id.partition("::")
            function = path + separator + name.partition("[")[0]
            if cell.outcome is Outcome.SKIPPED:
                skipped[_on_any_device(cell, function)] = function
            else:
                tried.add(_on_any_device(cell, function))
                tried_functions.add(function)

    found = set()
    for test, function in skipped.items():
        if function not in tried_functions:
            found.add(function)
        elif test not in tried and test != function and test != f"{function}[*]":
            found.add(test)

    modules = {m.id for run in runs for m in run.modules if m.outcome is Outcome.SKIPPED}
    if modules:
        files = {file_of(function) for function in tried_functions}
        found.update(
            module
            for module in modules - files
            if not any(file.startswith(f"{module}/") for file in files)
        )
    return sorted(found)


def _on_any_device(cell: CellRecord, function: str) -> str:
    if not cell.marked:
        return cell.id
    if cell.device is None:
        # Such a record stands for all the cells of a test that fits none of this job's devices.
        return function
    return function + cell.id[len(function) :].replace(cell.device, "*", 1)
