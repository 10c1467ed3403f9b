"""All the scanned files together: what a name refers to, and which classes inherit which."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from .modules import Binding, FunctionNode, Imported, Module, bindings_in, dotted

_LONGEST_CHAIN = 20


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


@dataclass(eq=False)
class ScannedClass:
    module: Module
    node: ast.ClassDef
    mro: list[ScannedClass | str] = field(default_factory=list, repr=False)
    """The class and then its bases, in Python's order. An unscanned base is given by name."""
    descendants: list[ScannedClass] = field(default_factory=list, repr=False)

    @property
    def source(self) -> str:
        return f"{self.module.name}::{self.node.name}"

    @property
    def lineage(self) -> list[ScannedClass]:
        """The class and those of its bases that were scanned."""
        return [each for each in self.mro if isinstance(each, ScannedClass)]

    @property
    def may_be_test_case(self) -> bool:
        """Some base was not scanned, and so may be ``unittest.TestCase``."""
        return len(self.lineage) < len(self.mro)

    @cached_property
    def members(self) -> dict[str, list[Binding]]:
        return bindings_in(self.node.body)

    @cached_property
    def assigned(self) -> set[str]:
        """The attributes that its methods assign, on any object."""
        return {
            node.attr
            for node in ast.walk(self.node)
            if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load)
        }

    def provider(self, name: str, after: ScannedClass | None = None) -> ScannedClass | None:
        """Return the class that provides a member. With `after`, look as its ``super()`` does."""
        lineage = self.lineage
        start = lineage.index(after) + 1 if after in lineage else 0
        return next((each for each in lineage[start:] if name in each.members), None)

    def behind_unscanned(self, base: ScannedClass) -> bool:
        """Return whether an unscanned class comes before `base`, and so may hide its members."""
        return any(isinstance(each, str) for each in self.mro[: self.mro.index(base)])


@dataclass(frozen=True, slots=True)
class Function:
    module: Module
    node: FunctionNode
    owner: ScannedClass | None = None


class Codebase:
    def __init__(self, modules: Sequence[Module]) -> None:
        self.modules = modules
        self.resolve = cache(self._resolve)
        self._module = cache(self._find_module)
        self._with_stars = cache(self._find_with_stars)
        self._by_stem: dict[str, list[tuple[Path, Module]]] = defaultdict(list)
        for module in modules:
            path = module.path.with_suffix("")
            path = path.parent if path.name == "__init__" else path
            self._by_stem[path.name].append((path, module))
        self.classes = {
            node: ScannedClass(module, node)
            for module in modules
            for name in module.bindings
            if isinstance(node := Definition(module, name).only, ast.ClassDef)
        }
        self._link_classes()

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
            return self._follow(module, imports.pop().dotted + dot + rest, depth)
        if isinstance(here.only, ast.expr) and (alias := dotted(here.only)):
            return self.resolve(module, alias + dot + rest, depth + 1)
        return name, None if rest else here

    def _follow(self, importer: Module, name: str, depth: int) -> tuple[str, Definition | None]:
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
        found = [module for path, module in named if path == beside]
        if not found and not level:
            found = [module for path, module in named if path.parts[-len(parts) :] == parts]
        return found[0] if len(found) == 1 else None

    def class_named(self, module: Module, node: ast.expr) -> ScannedClass | None:
        _, definition = self.resolve(module, dotted(node))
        binding = definition and definition.only
        return self.classes.get(binding) if isinstance(binding, ast.ClassDef) else None

    def _link_classes(self) -> None:
        """Fill in each `mro`. Python works out the order, on empty stand-ins for the classes."""
        stand_ins: dict[ScannedClass | str, type] = {}
        originals: dict[type, ScannedClass | str] = {}

        def stand_in(original: ScannedClass | str, seen: tuple[object, ...]) -> type:
            if original not in stand_ins:
                bases = [] if isinstance(original, str) else self._bases(original)
                made = tuple(stand_in(b, (*seen, original)) for b in bases if b not in seen)
                stand_ins[original] = type("StandIn", made[:1], {})
                with suppress(TypeError):  # Python would refuse the real class too.
                    stand_ins[original] = type("StandIn", made, {})
                originals[stand_ins[original]] = original
            return stand_ins[original]

        for each in self.classes.values():
            each.mro = [originals[made] for made in stand_in(each, (each,)).__mro__[:-1]]
            for base in each.lineage[1:]:
                base.descendants.append(each)

    def _bases(self, child: ScannedClass) -> Iterator[ScannedClass | str]:
        for base in child.node.bases:
            name, _ = self.resolve(child.module, dotted(base))
            if name not in ("object", "abc.ABC"):
                yield self.class_named(child.module, base) or name or ast.unparse(base)


def _split(imported: str) -> tuple[int, tuple[str, ...]]:
    """Return the number of dots that an imported name starts with, and the parts of the rest."""
    rest = imported.lstrip(".")
    return len(imported) - len(rest), tuple(rest.split("."))
