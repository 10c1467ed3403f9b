"""Stopping a run in which a rule from ``scan`` would not act as the check that it replaced."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...core.cell import Cell
from ...core.device import DeviceInfo
from ...core.errors import BadInputError
from ...matrix import Matrix
from ..config.project import Project


def left_out_accelerators(project: Project) -> dict[Path, DeviceInfo]:
    """Return for each file of scanned rules the accelerator that its checks would have found.

    There is none unless ``--dm-device`` has made a CPU the primary device beside one.
    """
    if not project.settings.devices or project.settings.assume or project.primary.is_accelerator:
        return {}
    from ...matrix.writing.scanned import scanned_files

    first = {file.source.path: asked[0] for file, asked in scanned_files(project.matrix) if asked}
    present = project.probe_beside([*first.values()]) if first else ()
    found: dict[Path, DeviceInfo] = {}
    for path, pattern in first.items():
        for device in present:
            if device.is_accelerator and device.matches(pattern):
                found.setdefault(path, device)
    return found


def check_scanned_rules(matrix: Matrix, cell: Cell, left_out: Mapping[Path, DeviceInfo]) -> None:
    """Raise if a scanned rule would not act as its check did, which saw the accelerator."""
    for path, device in left_out.items():
        here, there = (matrix.verdict(c).rules for c in (cell, replace(cell, device=device)))
        for rule in (*here, *there):
            if rule.path == path and (rule in here) != (rule in there):
                raise BadInputError(
                    f"rule {rule.id} ({rule.where}) replaced a check that would see "
                    f"{device.name}, but --dm-device has {cell.id} judged for "
                    f"{cell.device.name}; name {device.name} first, or hide it from the "
                    "library, as with CUDA_VISIBLE_DEVICES="
                )
