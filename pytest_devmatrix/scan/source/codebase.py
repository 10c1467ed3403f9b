"""All the scanned files together: what a name refers to, and which classes inherit which."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .modules import Binding, FunctionNode, Module, bindings_in, dotted
from .resolver import Definition, Resolver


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
    def family(self) -> list[ScannedClass]:
        """The class with its subclasses, and the scanned bases of all these."""
        return [*dict.fromkeys(b for each in (self, *self.descendants) for b in each.lineage)]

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
    def __init__(self, modules: Sequence[Module], root: Path) -> None:
        self.modules = modules
        self.resolve = Resolver(modules).resolve
        self._project = Resolver(modules, root)
        self._scanned = set(modules)
        self.classes = {
            node: ScannedClass(module, node)
            for module in modules
            for name in module.bindings
            if isinstance(node := Definition(module, name).only, ast.ClassDef)
        }
        self._link_classes()

    def origin(self, module: Module, name: str) -> Definition | None:
        """Find where a dotted name is defined, in the scanned files or the rest of the project."""
        return self._project.resolve(module, name)[1]

    def origin_of_import(self, importer: Module, name: str) -> Definition | None:
        """Do as `origin` does, for the full name of something that a function imports."""
        return self._project.follow(importer, name)[1]

    def mentioning(self, word: str) -> list[Module]:
        """Return the scanned files whose text holds this word."""
        return self._by_word.get(word, [])

    def may_be_imported(self, module: Module) -> bool:
        """Return whether another scanned file mentions this one's name."""
        word = max(re.split(r"\W", module.path.stem), key=len)
        return any(each is not module for each in self.mentioning(word))

    @cached_property
    def _by_word(self) -> dict[str, list[Module]]:
        found = defaultdict(list)
        for module in self.modules:
            for word in module.words:
                found[word].append(module)
        return found

    def is_scanned(self, module: Module) -> bool:
        return module in self._scanned

    @property
    def read_modules(self) -> list[Module]:
        """The scanned files, and the project's others that have been read so far."""
        return [module for module in self._project.files.values() if module]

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
