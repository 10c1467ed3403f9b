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
from typing import Any

from ..core.cell import Cell
from ..core.errors import BadInputError
from ..core.records import CellRecord
from ..core.secrets import Secrets
from ..core.status import Outcome
from .fields import list_of, optional, required, scalars
from .records import Run

_AXES = ("op", "dtype")
_LARGEST_BYTES = 2**30
_DAMAGE = (ValueError, zlib.error, AttributeError, RecursionError)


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
    return _packed({"groups": roster})


def masked_roster(roster: str, secrets: Secrets) -> str:
    try:
        data = _unpacked(roster)
        groups = [{key: secrets.mask_all(group[key]) for key in group} for group in data["groups"]]
    except (*_DAMAGE, TypeError, LookupError):
        return roster  # `roster_of` says so, if the roster is needed.
    return roster if groups == data["groups"] else _packed({**data, "groups": groups})


def _packed(data: object) -> str:
    return base64.b64encode(zlib.compress(json.dumps(data).encode())).decode()


def _unpacked(roster: str) -> Any:
    return json.loads(zlib.decompressobj().decompress(base64.b64decode(roster), _LARGEST_BYTES))


def roster_of(run: Run, only: Container[str] | None = None) -> list[tuple[int, CellRecord]]:
    """Each test of the run's job as a cell that has not run, with the number of its shard."""
    if not run.header.roster:
        return []
    try:
        cells = []
        for group in list_of(_unpacked(run.header.roster), "groups", dict):
            shard, device = required(group, "shard", int), optional(group, "device", str)
            axes, marked = scalars(group, "axes"), required(group, "marked", bool)
            cells += [
                (shard, CellRecord(id_, device, Outcome.NOT_RUN, axes=axes, marked=marked))
                for id_ in list_of(group, "ids", str)
                if only is None or id_ in only
            ]
    except _DAMAGE:
        raise BadInputError(f"{run.source}: damaged: its 'roster' cannot be unpacked") from None
    return cells
