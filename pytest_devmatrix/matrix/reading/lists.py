"""Reading the files that the key ``listed_in`` names."""

from __future__ import annotations

from pathlib import Path

from ...core.errors import did_you_mean, nearest
from ...core.garbage_collector import collector_paused
from ..conditions.clauses import Environment
from ..conditions.lists import IdList, ListFile
from ..document.nodes import Scalar
from ..document.source import MatrixError, read_source, real_path, shown_path
from .reader import Reader

_MOST_MEBIBYTES = 64


class Lists:
    """The lists of a matrix. Each is read once, however many conditions name it."""

    def __init__(self, reader: Reader, root: Path, environment: Environment) -> None:
        self._reader, self._root, self._environment = reader, real_path(root), environment
        self._by_path: dict[Path, ListFile] = {}
        self.named: list[tuple[str, ListFile]] = []
        """Each list that the project's own files name, after its path as they write it."""

    def read(self, name: Scalar) -> ListFile | None:
        written = name.text.strip()
        try:
            path = real_path(real_path(name.source.path).parent / written.replace("\\", "/"))
            if path not in self._by_path:
                with collector_paused():
                    self._by_path[path] = self._parsed(path, name)
        except MatrixError as error:
            self._reader.problems += error.problems
            return None
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            self._reader.complain(name, f"cannot read the list {written!r}: {why}")
            return None
        if not name.source.builtin:
            self.named.append((written, self._by_path[path]))
        return self._by_path[path]

    def _parsed(self, path: Path, name: Scalar) -> ListFile:
        shown = shown_path(path, self._root)
        if path.is_dir():
            raise name.error(f"{shown!r} is a folder; name a file that lists tests")
        if not path.is_file():
            guess = nearest(path.name, (each.name for each in path.parent.glob("*")))
            advice = did_you_mean(guess) or "; a list's path starts at the matrix's folder"
            raise name.error(f"no such file: {shown!r}{advice}")
        source = read_source(path, shown, most_mebibytes=_MOST_MEBIBYTES)
        if path.suffix.lower() != ".json" and not source.text.lstrip().startswith(("{", "[")):
            return IdList(source)
        from ..conditions.disabled_tests import DisabledTests

        return DisabledTests(source, self._environment, self._root)
