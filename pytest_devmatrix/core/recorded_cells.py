"""Cells after their run: rebuilding one from its record, and telling which test one kernel."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache

from .cell import Cell
from .device import DeviceInfo
from .node_ids import function_of
from .records import CellRecord


def cell_of(record: CellRecord, device: DeviceInfo) -> Cell:
    """Return the cell as the rules saw it, less any parameter that the record could not hold."""
    needs, markers = _shared_set(record.needs), _shared_set(record.markers)
    parts = (record.axes, needs, markers, record.params, record.marked)
    case = (record.sizes, record.values, record.options)
    return Cell(record.id, device, *parts, None, record.sources, *case)


def kernel_of(cell: Cell) -> Hashable:
    """Return a key that cells share if they differ only in their case, and so test one kernel."""
    return key_without(cell, "case", "ndim", "layout")


def key_without(cell: Cell, *names: str) -> Hashable:
    """Return a key that cells share if they differ only in these axes or parameters."""
    given = {**cell.params, **cell.axes}
    rest = frozenset((name, repr(value)) for name, value in given.items() if name not in names)
    return function_of(cell.id), cell.device, rest


@lru_cache(maxsize=4096)
def _shared_set(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(names)
