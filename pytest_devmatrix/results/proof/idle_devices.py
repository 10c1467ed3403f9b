"""Checks that each device which a job requires ran at least one of its cells."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from ...core.status import Outcome
from .. import ModuleRecord, Run
from .findings import Finding, FindingKind

_BACKEND_OF_PACKAGE = {"cupyx": "cupy", "jaxlib": "jax", "array_api_strict": "strict"}
# An older file does not record the missing import, so we read `pytest.importorskip`'s message.
_SKIPPED_FOR = re.compile(r"No module named '([\w.]+)'|module '([\w.]+)' has __version__")


def idle_devices(runs: list[Run], planned: Sequence[str]) -> Iterator[Finding]:
    """Report each required device that ran nothing. `planned` has the plan's device patterns."""
    origins = {pattern: f"the plan has --dm-device {pattern}" for pattern in planned}
    origins |= {p: f"--dm-device {p}" for run in runs for p in run.header.required}
    for pattern, origin in sorted(origins.items()):
        if strays := [r for r in runs if not any(d.matches(pattern) for d in r.header.devices)]:
            yield Finding(
                FindingKind.IDLE_DEVICE,
                f"the required device {pattern} ({origin}) is not among those that ran",
                tuple(f"{run.source}: ran on {_device_names(run)}" for run in strays),
            )
        else:
            yield from _idle(runs, pattern, origin)


def _idle(runs: list[Run], pattern: str, origin: str) -> Iterator[Finding]:
    devices = [d for run in runs for d in run.header.devices if d.matches(pattern)]
    names, backends = {d.name for d in devices}, {d.backend for d in devices}
    cells = [cell for run in runs for cell in run.cells if cell.device in names]
    marked = [cell for cell in cells if cell.marked]
    skipped = {m.id: m for run in runs for m in run.modules if _was_for_a_device(m, backends)}
    # An unmarked test is recorded under the primary device even if it never uses the device. So it
    # counts only if no marked cell and no skipped module was meant for the device.
    counting = marked if marked or skipped else cells
    if any(cell.outcome.ran for cell in counting):
        return
    what = "marked cell" if len(counting) < len(cells) else "cell"
    causes = [f"{len(counting):,} skipped or not run"] if counting or not skipped else []
    causes += ["modules that were meant for it skipped themselves"] if skipped else []
    yield Finding(
        FindingKind.IDLE_DEVICE,
        f"the required device {', '.join(sorted(names))} ({origin}) ran no {what}; "
        + ", and ".join(causes),
        tuple(f"{id}: {module.reason}" for id, module in skipped.items()),
    )


def _was_for_a_device(module: ModuleRecord, backends: Collection[str]) -> bool:
    if module.outcome is not Outcome.SKIPPED:
        return False
    match = _SKIPPED_FOR.search(module.reason)
    missing = module.missing or (match and (match[1] or match[2])) or ""
    # A missing part of a library, such as cupy.cuda.nccl, is an optional import like any other.
    return module.marked or _BACKEND_OF_PACKAGE.get(missing, missing) in backends


def _device_names(run: Run) -> str:
    return ", ".join(device.name for device in run.header.devices) or "no device"
