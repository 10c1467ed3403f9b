"""Writing a file so that it is never seen half written."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from .errors import BadInputError


def replace_file(path: Path, content: str | bytes) -> None:
    """Write beside `path` and move into place, keeping its permissions and any link to it."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            # A pipe or terminal, such as /dev/stdout, cannot be replaced.
            path.write_bytes(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            draft.write_bytes(data)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadInputError(f"{path}: cannot write: {error.strerror}") from None
