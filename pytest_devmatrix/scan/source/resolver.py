"""Following imports and aliases, to the file in which a name is defined."""

from __future__ import annotations

import ast
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...core.device import BUILTIN_PLATFORMS
from ...core.grouping import grouped
from .modules import UNREADABLE, Binding, Imported, Module, dotted

_LONGEST_CHAIN = 20
_KNOWN_BY_NAME = {*BUILTIN_PLATFORMS, *sys.stdlib_module_names, "pytest"}
"""The packages whose source is not read for helpers, even in their own checkout."""


@dataclass(frozen=True, slots=True)
class Definition:
    """A top-level name of a scanned file."""

    module: Module
    name: str

    @property
    def bindings(self) -> list[Binding]:
        return self.module.bindings[self.name]

    @property
    def only(self) -> Binding:
        """What the name is set to, or None if it is set more than once."""
        return self.bindings[0] if len(self.bindings) == 1 else None


class Resolver:
    """Resolves names among some files. Given a `root`, it reads those below it that they import."""

    def __init__(self, modules: Sequence[Module], root: Path | None = None) -> None:
        self._root = root
        self.files: dict[Path, Module | None] = {module.path: module for module in modules}
        """Each path that has been tried, with the file that was read there."""
        self.resolve = cache(self._resolve)
        self._module = cache(self._find_module)
        self._with_stars = cache(self._find_with_stars)
        self._by_stem = grouped(modules, lambda module: module.import_path.name)

    def _resolve(self, module: Module, name: str, depth: int = 0) -> tuple[str, Definition | None]:
        """Spell out the imports and aliases in a dotted name, and find where it is defined."""
        first, dot, rest = name.partition(".")
        if depth > _LONGEST_CHAIN:
            return name, None
        if first not in module.bindings:
            provider = self._provider(module, first)
            return self.resolve(provider, name, depth + 1) if provider else (name, None)
        here = Definition(module, first)
        # A name that is set to None where its import fails is still that import.
        imports = {each for each in here.bindings if isinstance(each, Imported)}
        others = [each for each in here.bindings if each and not isinstance(each, Imported)]
        if len(imports) == 1 and all(getattr(each, "value", 0) is None for each in others):
            return self.follow(module, imports.pop().dotted + dot + rest, depth)
        if isinstance(here.only, ast.expr) and (alias := dotted(here.only)):
            return self.resolve(module, alias + dot + rest, depth + 1)
        return name, None if rest else here

    def follow(self, importer: Module, name: str, depth: int = 0) -> tuple[str, Definition | None]:
        """Do as `resolve` does, for the full name of something that is imported."""
        level, parts = _split(name)
        for cut in range(len(parts) - 1, -1 if level else 0, -1):
            module = self._module(importer, level, parts[:cut])
            if module is not None and self._provider(module, parts[cut]):
                return self.resolve(module, ".".join(parts[cut:]), depth + 1)
        return name[level:], None

    def _provider(self, module: Module, name: str) -> Module | None:
        """Return the module itself if it sets the name, or else one that ``import *`` leads to."""
        return next((each for each in self._with_stars(module) if name in each.bindings), None)

    def _find_with_stars(self, start: Module) -> list[Module]:
        """List the module and all that it imports with a star. As in Python, later stars win."""
        found: dict[Module, None] = {}
        pending = [start]
        while pending:
            if (module := pending.pop()) not in found:
                found[module] = None
                for star in module.bindings.get("*", ()):
                    assert isinstance(star, Imported)
                    level, parts = _split(star.dotted)
                    pending += filter(None, [self._module(module, level, parts[:-1])])
        return list(found)

    def _find_module(self, importer: Module, level: int, parts: tuple[str, ...]) -> Module | None:
        beside = importer.path.parents[min(max(level, 1), len(importer.path.parents)) - 1]
        beside = beside.joinpath(*parts)
        named = self._by_stem.get(beside.name, [])
        found = [each for each in named if each.import_path == beside]
        if not found and not level:
            found = [each for each in named if each.import_path.parts[-len(parts) :] == parts]
        if not found and self._root is not None:
            places = [beside] if level else self._places(importer, parts)
            files = (f for p in places for f in (p / "__init__.py", p.parent / f"{p.name}.py"))
            found = list(filter(None, map(self._read, dict.fromkeys(files))))
        return found[0] if len(found) == 1 else None

    def _places(self, importer: Module, parts: tuple[str, ...]) -> list[Path]:
        """Return the paths in the project that an absolute import may mean, without ``.py``."""
        if self._root is None or parts[0] in _KNOWN_BY_NAME:
            return []
        folders = [self._root, self._root / "src"]
        if self._read(importer.path.with_name("__init__.py")) is None:
            folders.append(importer.path.parent)  # pytest puts such a folder on sys.path.
        return [folder.joinpath(*parts) for folder in folders]

    def _read(self, path: Path) -> Module | None:
        """Return the file at this path of the project, or None if there is none that parses."""
        if path not in self.files:
            self.files[path] = None
            with suppress(*UNREADABLE):
                self.files[path] = Module.read(path, self._root) if self._root else None
        return self.files[path]


def _split(imported: str) -> tuple[int, tuple[str, ...]]:
    """Return the number of dots that an imported name starts with, and the parts of the rest."""
    rest = imported.lstrip(".")
    return len(imported) - len(rest), tuple(rest.split("."))
