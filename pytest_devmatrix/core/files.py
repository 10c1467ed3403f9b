"""Finding a project's files, and writing one so that it is never seen half written."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from .errors import BadInputError

_NOT_SOURCE = ("__pycache__", "node_modules")


def python_files_below(path: Path) -> Iterator[Path]:
    """Yield a folder's Python files, but none of a hidden folder or a virtual environment."""
    if not path.is_dir():
        yield path
        return
    unlisted: list[OSError] = []
    for folder, folders, files in os.walk(path, onerror=unlisted.append):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".")
            and name not in _NOT_SOURCE
            and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        yield from (Path(folder, name) for name in files if name.endswith(".py"))
    # A folder that cannot be listed is passed on, so that it is reported like a bad file.
    yield from (Path(error.filename) for error in unlisted)


def text_of_other_tests(root: Path, known: Collection[Path]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each test file below the rootdir that is not `known`."""
    for path in python_files_below(root):
        if "test" in path.name and path not in known and path.is_file():
            with suppress(OSError):
                yield path.relative_to(root).as_posix(), path.read_bytes()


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
