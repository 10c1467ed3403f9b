"""The roster: every test of a job, with its shard and its place in a report.

A cell that never ran has no line of its own, and a shard that is lost has no file. So each shard
carries the whole job's roster. It is compressed, because it would outweigh the shard's own results.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Container, Iterable

from ..model.cell import Cell
from ..model.errors import BadInputError
from ..model.records import CellRecord
from ..model.status import Outcome
from .fields import list_of, optional, required, scalars
from .records import Run

_AXES = ("op", "dtype")
_LARGEST_BYTES = 2**30


def pack_roster(cells: Iterable[tuple[int, Cell]]) -> str:
    """Each cell comes with the number of its shard."""
    groups = defaultdict(list)
    for shard, cell in cells:
        axes = tuple((axis, cell.axes[axis]) for axis in _AXES if axis in cell.axes)
        device = cell.device.name if cell.unfit is None else None
        groups[shard, device, cell.marked, axes].append(cell.id)
    roster = [
        {"shard": shard, "device": device, "marked": marked, "axes": dict(axes), "ids": ids}
        for (shard, device, marked, axes), ids in groups.items()
    ]
    return base64.b64encode(zlib.compress(json.dumps({"groups": roster}).encode())).decode()


def roster_of(run: Run, only: Container[str] | None = None) -> list[tuple[int, CellRecord]]:
    """Each test of the run's job as a cell that has not run, with the number of its shard."""
    if not run.header.roster:
        return []
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(run.header.roster), _LARGEST_BYTES)
        cells = []
        for group in list_of(json.loads(text), "groups", dict):
            shard, device = required(group, "shard", int), optional(group, "device", str)
            axes, marked = scalars(group, "axes"), required(group, "marked", bool)
            cells += [
                (shard, CellRecord(id_, device, Outcome.NOT_RUN, axes=axes, marked=marked))
                for id_ in list_of(group, "ids", str)
                if only is None or id_ in only
            ]
    except (ValueError, zlib.error, AttributeError, RecursionError):
        raise BadInputError(f"{run.source}: damaged: its 'roster' cannot be unpacked") from None
    return cells
