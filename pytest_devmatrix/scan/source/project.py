"""The rootdir, the settings and the files of a scan.

Starting pytest would import ``conftest.py`` files and plugins, so its ini file is read directly.
"""

from __future__ import annotations

import configparser
import os
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import BadInputError
from ...core.files import python_files_below
from ...core.text import decode_text
from ...matrix import Matrix, load
from ...plugin.config.options import DEFAULT_MATRICES

_INI_FILES = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), "pytest"),
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
_PROJECT_FILES = ("pyproject.toml", "setup.py")


@dataclass(frozen=True, slots=True)
class Rootdir:
    path: Path
    ini: Mapping[str, Any]

    @classmethod
    def of(cls, paths: Sequence[Path]) -> Rootdir:
        """Find the folder of the nearest ini file or ``setup.py``, or take the working folder."""
        start = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
        folders = (start, *start.parents)
        for folder in folders:
            for name, section in _INI_FILES.items():
                if (ini := _settings(folder / name, section)) is not None:
                    return cls(folder, ini)
        marked = (f for name in _PROJECT_FILES for f in folders if (f / name).exists())
        return cls(next(marked, Path.cwd() if Path.cwd() in folders else start), {})

    @property
    def checkout(self) -> Path:
        """The project's top folder. It is above a rootdir that holds only the tests."""
        folders = (self.path, *self.path.parents)
        marks = (*_PROJECT_FILES, ".git")
        return next((f for f in folders for name in marks if (f / name).exists()), self.path)

    @property
    def strict_xfail(self) -> bool:
        keys = [key for key in ("strict_xfail", "xfail_strict", "strict") if key in self.ini]
        return bool(keys) and str(self.ini[keys[0]]).lower() in ("true", "1", "yes", "on")

    def matrix(self, given: Sequence[str]) -> Matrix:
        listed = self.ini.get("devmatrix_paths", [])
        listed = shlex.split(listed) if isinstance(listed, str) else listed
        own = [name if name.startswith("builtin:") else self.path / name for name in listed]
        default = [self.path / name for name in DEFAULT_MATRICES if (self.path / name).exists()]
        return load(given or own or default, root=self.path)


def _settings(file: Path, section: str) -> Mapping[str, Any] | None:
    """Return pytest's settings in the file, or None if pytest would look further."""
    if not file.is_file():
        return None
    settings: Any
    try:
        text = decode_text(file.read_bytes())
        if file.suffix == ".toml":
            settings = tomllib.loads(text)
            for key in section.split("."):
                settings = settings and settings.get(key)
            settings = settings.get("ini_options", settings) if settings else None
        else:
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text)
            settings = dict(parser[section]) if section in parser else None
    except (OSError, ValueError, configparser.Error) as error:
        raise BadInputError(f"{file}: cannot read pytest's settings: {error}") from None
    return settings if settings is not None or "pytest" not in file.name else {}


def python_files(paths: Sequence[Path]) -> list[Path]:
    """Return each Python file once, however many links lead to it."""
    found: dict[Path, Path] = {}
    files = (file for path in paths for file in python_files_below(path))
    for file in sorted(files, key=Path.is_symlink):
        found.setdefault(Path(os.path.realpath(file)), file)
    return sorted(found.values())
