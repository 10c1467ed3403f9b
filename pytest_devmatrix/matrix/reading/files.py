"""Finding and parsing the files of a matrix, through its folders and includes."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TypeAlias

from ...core.errors import nearest, unknown
from ..document.nodes import Node, Table, to_number
from ..document.parsing import parse_yaml
from ..document.source import Diagnostic, MatrixError, read_source, real_path, shown_path
from ..verdicts.rules import BUILTIN_PREFIX
from .reader import Reader
from .sections import FORMAT, SECTIONS

_PACKAGE = Path(__file__).resolve().parents[2]
_SUFFIXES = (".yaml", ".yml")
_MAX_INCLUDE_DEPTH = 64
DEFINING = ("capabilities", "profiles")
"""The built-in files that every matrix needs. The rest hold only rules, and are read on demand."""
# Any other section would change the cells of other backends.
_BACKEND_SECTIONS = {"devmatrix", "capabilities", "profiles", "rules"}

BackendFiles: TypeAlias = Iterable[tuple[str, Path]]
"""Pairs of a backend's name and a file of rules that it brings."""


def builtin_files() -> dict[str, Path]:
    folder = _PACKAGE / "matrices"
    if not folder.is_dir():
        folder = _PACKAGE.parent / "matrices"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


@cache
def _parse_builtin(path: Path) -> Node | None:
    return parse_yaml(read_source(path, f"pytest_devmatrix/matrices/{path.name}", builtin=True))


class Files:
    """The parsed files of a matrix. Each is read once, and comes before those that it includes."""

    def __init__(self, reader: Reader, root: Path, of_backends: BackendFiles = ()) -> None:
        self._reader = reader
        self.root = real_path(root)
        self._builtin_paths = builtin_files()
        self._seen: set[Path] = set()
        self._chain: list[Path] = []
        """The file that is being read, after the files that led to it by ``include``."""
        self.project: list[Table] = []
        self._builtin: dict[Path, Table | None] = dict.fromkeys(self._builtin_paths.values())
        self.included_builtins: set[Path] = set()
        self.complete = True
        """Every file could be read, so a name that none of them defines is really unknown."""
        for name in DEFINING:
            self._read_builtin(self._builtin_paths[name])
        self.of_backends = tuple((name, real_path(path)) for name, path in of_backends)
        for backend, path in self.of_backends:
            if path not in self._builtin:
                self._add_of_backend(backend, path)

    @property
    def builtin(self) -> dict[Path, Table]:
        """The package's files that have been read, sorted by name, and then the backends' files."""
        return {path: table for path, table in self._builtin.items() if table is not None}

    def read_other_builtins(self) -> list[Table]:
        """Read and return those of the package's files that have not been needed so far."""
        unread = [path for path in self._builtin_paths.values() if self._builtin[path] is None]
        return list(map(self._read_builtin, unread))

    def _read_builtin(self, path: Path) -> Table:
        table = self._builtin[path] = self._checked(path.name, _parse_builtin(path))
        return table

    def _include_builtin(self, path: Path) -> None:
        self.included_builtins.add(path)
        self._read_builtin(path)

    def _add_of_backend(self, backend: str, path: Path) -> None:
        """Its rules count as built in: they are for the built-in suite, and are never edited."""
        is_ours = path.is_relative_to(_PACKAGE)
        name = path.relative_to(_PACKAGE.parent).as_posix() if is_ours else self.shown(path)
        if not path.is_file():
            message = f"no such file, though the backend {backend!r} lists it in 'matrices'"
            self._fail(None, name, message)
        elif table := self._read(path, name, builtin=True):
            self._builtin[path] = table
            for key in (table.entries.keys() & SECTIONS) - _BACKEND_SECTIONS:
                message = f"a backend's matrix cannot have {key!r}"
                self._reader.complain(table.entries[key][0], message)

    def add(self, written: str | Path, folder: Path, origin: Node | None = None) -> None:
        """Add a file, a folder or ``builtin:NAME``. `origin` is the ``include`` that names it."""
        text = str(written)
        if text.startswith(BUILTIN_PREFIX):
            name = text.removeprefix(BUILTIN_PREFIX)
            if name in self._builtin_paths:
                self._include_builtin(self._builtin_paths[name])
            else:
                known = [BUILTIN_PREFIX + each for each in self._builtin_paths]
                self._fail(origin, text, unknown("built-in matrix", text, known))
            return
        try:
            path = folder / text
            if "\\" in text and not path.exists():
                path = folder / text.replace("\\", "/")
            if path.is_dir():
                self._add_folder(path, origin)
            elif path.exists():
                self.add_file(path, origin)
            else:
                self._fail(origin, self.shown(path), self._missing(path, text, origin))
        except (OSError, ValueError) as error:
            self._fail(origin, text, f"cannot read {text!r}: {getattr(error, 'strerror', error)}")

    def shown(self, path: Path) -> str:
        return shown_path(real_path(path), self.root)

    def _add_folder(self, folder: Path, origin: Node | None) -> None:
        paths = sorted(
            path
            for path in folder.iterdir()
            if path.suffix.lower() in _SUFFIXES and path.name[0] != "." and not path.is_dir()
        )
        if not paths:
            shown = self.shown(folder)
            self._fail(origin, shown, f"the folder {shown!r} holds no .yaml or .yml file")
        for path in paths:
            # A file may include the folder that it is in.
            if self._chain[-1:] != [real_path(path)]:
                self.add_file(path, origin)

    def add_file(self, written: Path, origin: Node | None, data: bytes | None = None) -> None:
        """Add a file and all that it includes. `data` stands in for what the file holds."""
        path = real_path(written)
        if data is None and path in self._builtin_paths.values():
            self._include_builtin(path)
        elif path in self._chain and origin is not None:
            cycle = [*self._chain[self._chain.index(path) :], path]
            self._reader.complain(origin, f"include cycle: {' -> '.join(map(self.shown, cycle))}")
        elif len(self._chain) >= _MAX_INCLUDE_DEPTH:
            self._fail(origin, "", f"includes are nested more than {_MAX_INCLUDE_DEPTH} deep")
        elif path not in self._seen:
            self._seen.add(path)
            if table := self._read(written.absolute(), self.shown(path), data=data):
                self.project.append(table)
                self._chain.append(path)
                for entry in self._reader.scalars(table.filled("include"), "'include'"):
                    self.add(entry.text.strip(), path.parent, entry)
                self._chain.pop()

    def _missing(self, path: Path, written: str, origin: Node | None) -> str:
        message = "no such file or folder" + ("" if origin is None else f": {written!r}")
        if written in self._builtin_paths:
            return f"{message}; did you mean '{BUILTIN_PREFIX}{written}'?"
        siblings = path.parent.iterdir() if path.parent.is_dir() else ()
        guess = nearest(path.name, (each.name for each in siblings if each.suffix in _SUFFIXES))
        return message if guess is None else f"{message}; did you mean {guess!r}?"

    def _read(
        self, path: Path, name: str, *, builtin: bool = False, data: bytes | None = None
    ) -> Table | None:
        try:
            source = read_source(path, name, builtin=builtin, data=data)
            return self._checked(name, parse_yaml(source))
        except MatrixError as error:
            self._reader.problems += error.problems
            self.complete = False
            return None

    def _checked(self, name: str, node: Node | None) -> Table:
        """Return the document, or raise if it is no matrix in a format that this release reads."""
        reader = self._reader
        first_line = f"a matrix starts with 'devmatrix: {FORMAT}'"
        if node is None:
            raise MatrixError(Diagnostic(name, 1, 1, f"the file is empty; {first_line}"))
        if not isinstance(node, Table) or not node.entries.keys() & SECTIONS:
            raise node.error(f"this is not a matrix; {first_line}")
        if node.get("devmatrix") is None:
            reader.complain(node, f"the format version is missing; {first_line}")
        elif version := reader.scalar(node.get("devmatrix"), "'devmatrix'"):
            number = to_number(text := version.text.strip())
            if number is not None and number > FORMAT:
                advice = f"this release reads format {FORMAT}, so upgrade pytest-devmatrix"
                raise version.error(f"format version {text} is newer: {advice}")
            if number != FORMAT:
                reader.complain(version, f"unknown format version {text!r}; {first_line}")
        reader.check_keys(node, SECTIONS)
        return node

    def _fail(self, origin: Node | None, name: str, message: str) -> None:
        """Note a file that cannot be read, at the ``include`` that names it if there is one."""
        problem = Diagnostic(name, 0, 0, message) if origin is None else origin.problem(message)
        self._reader.problems.append(problem)
        self.complete = False
