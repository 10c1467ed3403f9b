"""Where a failing call's two files go."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

from ...cases.calls import FailedCheck
from ...core.outputs import OutputKind, write_output
from ...core.secrets import mask
from .archive import archive_of
from .script import Scene, script_of

_LONGEST_NAME = 120


def save(folder: Path, suffix: str, failed: FailedCheck, scene: Scene) -> Path:
    archive, script = archive_of(failed.call), script_of(failed, scene)
    return write_call(folder, scene.cell.id, suffix, archive, script)


def write_call(folder: Path, cell_id: str, suffix: str, archive: bytes, text: str) -> Path:
    """The script's path. Its name is no module's and no test file's, whatever the test's is."""
    cell_id = mask(cell_id)
    words = re.sub(r"[^A-Za-z0-9_]+", "-", cell_id.partition("::")[2]).strip("-")
    digest = hashlib.sha256(cell_id.encode(errors="backslashreplace")).hexdigest()[:8]
    script = folder / f"call-{words[:_LONGEST_NAME]}-{digest}{suffix}.py"
    write_output(script.with_suffix(".npz"), archive, OutputKind.NPZ)
    write_output(script, text, OutputKind.SCRIPT)
    return script
