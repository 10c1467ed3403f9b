"""The lines that tell a run's devices before its first test."""

from __future__ import annotations

from collections.abc import Iterator

from ...core.device import DeviceInfo
from ...core.plurals import counted
from ..config.project import Project


def device_lines(project: Project) -> Iterator[str]:
    """Describe what has been probed. Nothing more is probed for the sake of these lines."""
    if (profile := project.settings.assume) is not None:
        yield f"devmatrix: assuming {profile}: {_with_facts(project.present[0])}; nothing is run"
    else:
        devices = ", ".join(map(_with_facts, project.present_so_far))
        yield f"devmatrix: devices: {devices or 'none'}"
        left_out = [f"{entry.name} ({entry.why})" for entry in project.found.absent]
        left_out += (f"{name} (not needed)" for name in project.not_probed)
        if left_out:
            yield f"devmatrix: left out: {', '.join(left_out)}"
    if count := len(project.matrix.project_rules):
        line = f"devmatrix: {counted(count, 'rule')}"
        if project.knows_primary:
            primary = " or ".join(device.name for device in project.primary_candidates)
            line += f"; unmarked tests count as on {primary}"
        yield line


def _with_facts(device: DeviceInfo) -> str:
    facts = device.facts
    known = [str(facts[name]) for name in ("version", "arch") if name in facts]
    known += [f"{name} {facts[name]}" for name in ("cuda", "rocm") if name in facts]
    return f"{device.name} ({', '.join(known)})" if known else device.name
