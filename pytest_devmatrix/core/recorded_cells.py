"""Rebuilding a cell from its record, so that rules can be tried on it after the run."""

from __future__ import annotations

from functools import lru_cache

from .cell import Cell
from .device import DeviceInfo
from .records import CellRecord


def cell_of(record: CellRecord, device: DeviceInfo) -> Cell:
    """Return the cell as the rules saw it, less any parameter that the record could not hold."""
    needs, markers = _shared_set(record.needs), _shared_set(record.markers)
    parts = (record.axes, needs, markers, record.params, record.marked)
    case = (record.sizes, record.values, record.options)
    return Cell(record.id, device, *parts, None, record.sources, *case)


@lru_cache(maxsize=4096)
def _shared_set(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(names)
