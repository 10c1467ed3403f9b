"""Checking accelerators after a cell, so that an error lands on the cell that caused it."""

from __future__ import annotations

from collections.abc import Iterator

from ...devices import Device
from ..config.project import Project


class Health:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.broken_by: dict[str, str] = {}
        """For each device that no longer works, the id of the cell that broke it."""

    def _in_use(self) -> Iterator[Device]:
        # Every device is checked: libraries share a context, and an unmarked test may use any.
        project = self._project
        accelerators = (project.device(d) for d in project.in_use if d.is_accelerator)
        return (d for d in accelerators if d.name not in self.broken_by and d.is_loaded)

    def synchronize(self) -> None:
        """Wait for every device, and raise the first error that queued work left."""
        __tracebackhide__ = True
        errors = []
        for device in self._in_use():
            try:
                device.synchronize()
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def newly_broken(self, cell_id: str) -> str | None:
        """What to say if a device has stopped working since the last check."""
        causes = {}
        for device in self._in_use():
            # The first try may only collect an error that was left waiting.
            if _error_of(device) is not None and (error := _error_of(device)) is not None:
                causes[device.name] = f"{type(error).__name__}: {error}"
        self.broken_by.update(dict.fromkeys(causes, cell_id))
        # Libraries share the context, so one that is not loaded yet has lost its GPU too.
        lost = {d.platform for d in self._project.in_use if d.name in causes} & {"cuda", "rocm"}
        for info in self._project.in_use:
            if info.platform in lost:
                self.broken_by.setdefault(info.name, cell_id)
        lines = [f"{name} no longer works after this test: {why}" for name, why in causes.items()]
        return "\n".join(lines) or None


def _error_of(device: Device) -> Exception | None:
    try:
        device.check()
    except Exception as error:
        return error
    return None
