"""Finding and parsing the files of a matrix: sources, folders, built-ins and includes."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from ...core.errors import nearest, unknown
from ..document import parsing as document
from ..document.nodes import Node, Table, to_number
from ..document.source import Diagnostic, MatrixError, Source, read_source
from ..verdicts.rules import BUILTIN_PREFIX
from .reader import Reader
from .sections import FORMAT, SECTIONS, section

_PACKAGE = Path(__file__).resolve().parents[2]
_SUFFIXES = (".yaml", ".yml")
_MAX_INCLUDE_DEPTH = 64
DEFINING = ("capabilities", "profiles")
"""The built-in files that every matrix needs. The rest hold only rules, and are read on demand."""
# Any other section would change the cells of other backends.
_BACKEND_SECTIONS = ("devmatrix", "capabilities", "profiles", "rules")

BackendFiles: TypeAlias = Iterable[tuple[str, Path]]
"""Rule files, each after the name of the backend that brings it."""


def builtin_files() -> dict[str, Path]:
    folder = _PACKAGE / "matrices"
    if not folder.is_dir():
        folder = _PACKAGE.parent / "matrices"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


@lru_cache(maxsize=64)
def _parse_builtin(path: Path, _stamp: tuple[int, int]) -> tuple[Node | None, list[Diagnostic]]:
    name = f"pytest_devmatrix/matrices/{path.name}"
    return document.parse(read_source(path, name, builtin=True))


class Files:
    """The documents that some sources lead to, each once, a file before those that it includes."""

    def __init__(self, reader: Reader, root: Path, of_backends: BackendFiles = ()) -> None:
        self._reader = reader
        self._root = _real(root)
        self._builtin_paths = builtin_files()
        self._seen: set[Path] = set()
        self._chain: list[Path] = []
        self.project: list[Table] = []
        self._builtin: dict[Path, Table | None] = dict.fromkeys(self._builtin_paths.values())
        self.included_builtins: set[Path] = set()
        self.complete = True
        """False if a file could not be read, so that what it defines is unknown."""
        for name in DEFINING:
            self._read_builtin(self._builtin_paths[name])
        self.of_backends = tuple((name, _real(path)) for name, path in of_backends)
        for backend, path in self.of_backends:
            if path not in self._builtin:
                self._add_of_backend(backend, path)

    @property
    def builtin(self) -> dict[Path, Table]:
        """The package's files that have been read, by name, and then those of the backends."""
        return {path: table for path, table in self._builtin.items() if table is not None}

    @property
    def unread(self) -> list[Path]:
        """The package's files that have not been needed so far."""
        return [path for path in self._builtin_paths.values() if path not in self._seen]

    def read_other_builtins(self) -> list[Table]:
        return [table for table in map(self._read_builtin, self.unread) if table is not None]

    def _read_builtin(self, path: Path) -> Table | None:
        if path not in self._seen:
            self._seen.add(path)
            status = path.stat()
            try:
                node, problems = _parse_builtin(path, (status.st_mtime_ns, status.st_size))
            except MatrixError as error:
                self._lost(error.problems)
            else:
                self._builtin[path] = self._checked(path.name, node, problems)
        return self._builtin[path]

    def _include_builtin(self, path: Path) -> None:
        self.included_builtins.add(path)
        self._read_builtin(path)

    def _add_of_backend(self, backend: str, path: Path) -> None:
        """Its rules count as built in: they hold in the suite alone, and no command edits them."""
        is_ours = path.is_relative_to(_PACKAGE)
        name = path.relative_to(_PACKAGE.parent).as_posix() if is_ours else self.shown(path)
        if not path.is_file():
            self._fail(
                None, name, f"no such file, though the backend {backend!r} lists it in 'matrices'"
            )
            return
        try:
            table = self._checked(name, *document.parse(read_source(path, name, builtin=True)))
        except MatrixError as error:
            self._lost(error.problems)
            return
        if table is None:
            return
        self._builtin[path] = table
        for key, (place, _) in table.entries.items():
            if key in SECTIONS and key not in _BACKEND_SECTIONS:
                self._reader.complain(place, f"a backend's matrix cannot have {key!r}")

    def add(self, written: str | Path, folder: Path, origin: Node | None = None) -> None:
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
                self._add_file(path, origin)
            else:
                self._fail(origin, self.shown(path), self._missing(path, text, origin))
        except (OSError, ValueError) as error:
            self._fail(origin, text, f"cannot read {text!r}: {getattr(error, 'strerror', error)}")

    def add_source(self, source: Source) -> None:
        path = _real(source.path)
        self._seen.add(path)
        try:
            table = self._checked(source.name, *document.parse(source))
        except MatrixError as error:
            self._lost(error.problems)
            return
        if table is None:
            return
        self.project.append(table)
        self._chain.append(path)
        if (include := section(table, "include")) is not None:
            for entry in self._reader.scalars(include, "'include'"):
                self.add(entry.text.strip(), path.parent, entry)
        self._chain.pop()

    def shown(self, path: Path) -> str:
        path = _real(path)
        return (
            path.relative_to(self._root) if path.is_relative_to(self._root) else path
        ).as_posix()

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
            if self._chain[-1:] != [_real(path)]:
                self._add_file(path, origin)

    def _add_file(self, written: Path, origin: Node | None) -> None:
        path = _real(written)
        if path in self._builtin_paths.values():
            self._include_builtin(path)
        elif path in self._chain and origin is not None:
            cycle = [*self._chain[self._chain.index(path) :], path]
            self._reader.complain(origin, f"include cycle: {' -> '.join(map(self.shown, cycle))}")
        elif len(self._chain) >= _MAX_INCLUDE_DEPTH:
            self._fail(origin, "", f"includes are nested more than {_MAX_INCLUDE_DEPTH} deep")
        elif path not in self._seen:
            self._seen.add(path)
            try:
                source = read_source(written.absolute(), self.shown(path))
            except MatrixError as error:
                self._lost(error.problems)
            else:
                self.add_source(source)

    def _missing(self, path: Path, written: str, origin: Node | None) -> str:
        message = "no such file or folder" + ("" if origin is None else f": {written!r}")
        if written in self._builtin_paths:
            return f"{message}; did you mean '{BUILTIN_PREFIX}{written}'?"
        siblings = path.parent.iterdir() if path.parent.is_dir() else ()
        guess = nearest(path.name, (each.name for each in siblings if each.suffix in _SUFFIXES))
        return message if guess is None else f"{message}; did you mean {guess!r}?"

    def _checked(self, name: str, node: Node | None, problems: list[Diagnostic]) -> Table | None:
        """The document, if it is a matrix in the format that this release reads."""
        reader = self._reader
        first_line = f"a matrix starts with 'devmatrix: {FORMAT}'"
        reader.add_syntax_problems(problems)
        if node is None:
            self._lost([Diagnostic(name, 1, 1, f"the file is empty; {first_line}")])
            return None
        if not isinstance(node, Table) or not node.entries.keys() & SECTIONS:
            self._lost([node.problem(f"this is not a matrix; {first_line}")])
            return None
        version = node.get("devmatrix")
        if version is None:
            reader.complain(node, f"the format version is missing; {first_line}")
        elif (text := reader.text(version, "'devmatrix'")) and (
            number := to_number(text)
        ) != FORMAT:
            if number is not None and number > FORMAT:
                advice = f"this release reads format {FORMAT}, so upgrade pytest-devmatrix"
                self._lost([version.problem(f"format version {text} is newer: {advice}")])
                return None
            reader.complain(version, f"unknown format version {text!r}; {first_line}")
        reader.check_keys(node, SECTIONS)
        return node

    def _fail(self, origin: Node | None, name: str, message: str) -> None:
        self._lost([Diagnostic(name, 0, 0, message) if origin is None else origin.problem(message)])

    def _lost(self, problems: Iterable[Diagnostic]) -> None:
        self._reader.problems += problems
        self.complete = False


def _real(path: Path) -> Path:
    # Unlike Path.resolve before Python 3.13, this does not raise on a loop of links.
    return Path(os.path.realpath(path))
