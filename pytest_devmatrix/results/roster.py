"""A roster lists every test of a job, with its shard, device, op and dtype.

A cell that never ran has no line of its own, and a shard that is lost has no file. So that a report
can still show them, each shard stores the whole job's roster. It is compressed, because it would
outweigh the shard's own results.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from ..core.axes import AxisValue
from ..core.cell import Cell
from ..core.errors import BadInputError
from ..core.records import CellRecord
from ..core.secrets import Secrets
from ..core.status import Outcome
from .codec import decode
from .records import Run

_AXES = ("op", "dtype")
_LARGEST_BYTES = 2**30
_DAMAGE = (ValueError, zlib.error, TypeError, LookupError, AttributeError, RecursionError)


@dataclass(frozen=True)
class _Group:
    """The tests that agree in all but their ids."""

    shard: int
    marked: bool
    device: str | None = None
    axes: dict[str, AxisValue] = field(default_factory=dict)
    ids: list[str] = field(default_factory=list)


def pack_roster(cells: Iterable[tuple[int, Cell]]) -> str:
    """Return the stored text of a roster. Each cell comes with the number of its shard."""
    ids_of = defaultdict(list)
    for shard, cell in cells:
        axes = tuple((axis, cell.axes[axis]) for axis in _AXES if axis in cell.axes)
        device = cell.device.name if cell.unfit is None else None
        ids_of[shard, cell.marked, device, axes].append(cell.id)
    groups = [vars(_Group(*key[:3], dict(key[3]), ids)) for key, ids in ids_of.items()]
    return _packed({"groups": groups})


def masked_roster(roster: str, secrets: Secrets) -> str:
    try:
        if not secrets.may_be_in(text := _unpacked(roster)):
            return roster
        data = json.loads(text)
        groups = [{key: secrets.mask_all(group[key]) for key in group} for group in data["groups"]]
    except _DAMAGE:
        return roster  # `roster_of` reports the damage, if the roster is ever needed.
    return roster if groups == data["groups"] else _packed({**data, "groups": groups})


def roster_of(run: Run, only: Container[str] | None = None) -> list[tuple[int, CellRecord]]:
    """Return each test of the run's job as a cell that has not run, after its shard's number."""
    if not run.header.roster:
        return []
    try:
        groups = decode(json.loads(_unpacked(run.header.roster)).get("groups", []), list[_Group])
    except _DAMAGE:
        raise BadInputError(f"{run.source}: damaged: its 'roster' cannot be unpacked") from None
    return [
        (of.shard, CellRecord(id, of.device, Outcome.NOT_RUN, axes=of.axes, marked=of.marked))
        for of in groups
        for id in of.ids
        if only is None or id in only
    ]


def _packed(data: object) -> str:
    return base64.b64encode(zlib.compress(json.dumps(data).encode())).decode()


def _unpacked(roster: str) -> str:
    return zlib.decompressobj().decompress(base64.b64decode(roster), _LARGEST_BYTES).decode()
