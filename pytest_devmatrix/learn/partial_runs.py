"""Telling on which devices the results hold only a part of the suite.

A general rule is safe only if every cell that it could cover is known to fail. On such a device,
the rules therefore name each failed cell alone.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cache

from ..core.cell import Cell
from ..core.node_ids import enclosing_ids, file_of
from ..core.operators import without_operators
from ..core.status import Outcome
from ..matrix.writing.yaml_text import as_pattern
from ..results import Run
from ..results.proof import Evidence, prove


def partial_devices(evidence: Evidence, devices: Collection[str]) -> dict[str, str]:
    """Return the name of each of these devices that did not run the whole suite, with the reason.

    With no `devices` it looks at all of them, since only a whole run shows that nothing fails.
    """
    runs = evidence.runs

    @cache
    def gaps(numbers: tuple[int, ...]) -> list[str]:
        return prove(Evidence([runs[n] for n in numbers], unusable=evidence.unusable)).partial

    found = {}
    for name in sorted(devices or {d.name for run in runs for d in run.header.devices}):
        own = [n for n, run in enumerate(runs) if any(d.name == name for d in run.header.devices)]
        # A rerun of the failures takes nothing away from a whole run beside it.
        numbers = tuple([n for n in own if not runs[n].header.narrowed] or own)
        cells = (without_operators(c) for n in numbers for c in runs[n].cells if c.device == name)
        if gaps(numbers):
            found[name] = gaps(numbers)[0]
        elif devices and not any(cell.outcome is Outcome.PASSED for cell in cells):
            # Older results files do not record --lf, and this is what such a run looks like.
            found[name] = "no cell passed"
    return found


def paths_around(cells: Iterable[Cell], runs: Sequence[Run]) -> list[str]:
    """Return the command lines' paths that hold these cells, or none if a run was given no path."""
    found, listed = set(), list(cells)
    for name in {cell.device.name for cell in listed}:
        headers = [r.header for r in runs if any(d.name == name for d in r.header.devices)]
        if not all(header.paths for header in headers):
            return []
        # A module that is named with --pyargs has no suffix.
        paths = {each for h in headers for path in h.paths for each in (path, f"{path}.py")}
        for file in {file_of(cell.id) for cell in listed if cell.device.name == name}:
            found.add(next((each for each in reversed(enclosing_ids(file)) if each in paths), file))
    return sorted(map(as_pattern, found))
