"""Finding the tests on which a rule would not act like a check, whatever its condition."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence

from ...plugin.config.options import MARKER
from ..source.codebase import Codebase, ScannedClass
from ..source.modules import Binding, FunctionNode, Module, dotted, statements_in
from .checks import Check

_MARK = f"mark.{MARKER}"


class Obstacles:
    """Knows which tests have their own device, are borrowed, or have a hidden subclass."""

    def __init__(self, codebase: Codebase, device_from: Collection[str]) -> None:
        self._codebase = codebase
        self._device_names = {name.partition(".")[0] for name in device_from}
        self.has_markers = any(_MARK in module.text for module in codebase.modules)
        self._own_devices = list(self._with_own_devices())
        self._borrowed_from = set(self._find_borrowed_from())
        self._hidden_subclasses = dict(self._find_hidden_subclasses())

    def why(self, check: Check) -> str:
        """Say why no rule can replace the check, or return the empty text if one can."""
        for target, _ in check.reach:
            name = f"{target.name}::"
            if any(name.startswith(each) or each.startswith(name) for each in self._own_devices):
                return "a rule would ask about the test's own device, and this asks about the run's"
            if target.name in self._borrowed_from:
                return "another class borrows a test of this one, and a rule would reach it there"
            subclass = self._hidden_subclasses.get("::".join(target.name.split("::")[:2]))
            if subclass and not isinstance(check.cut, ast.expr):
                return f"the subclass `{subclass}`, which no rule can name, may change what it does"
        return ""

    def _with_own_devices(self) -> Iterator[str]:
        """Yield each test that a marker or a parameter gives a device, followed by ``::``."""
        if not (self.has_markers or self._device_names):
            return
        for module in self._codebase.modules:
            if self._gives_a_device(module, module.bindings.get("pytestmark", ())):
                yield f"{module.name}::"
            for name, bindings in module.bindings.items():
                if any(self._has_a_device(module, each) for each in bindings):
                    yield f"{module.name}::{name}::"
        for cls in self._codebase.classes.values():
            for owner in cls.lineage:
                marks = [*owner.node.decorator_list, *owner.members.get("pytestmark", ())]
                tests = [
                    f"{name}::"
                    for name, bindings in owner.members.items()
                    if self._has_a_device(owner.module, bindings[-1])
                ]
                if self._gives_a_device(owner.module, marks):
                    tests = [""]
                yield from (f"{each.source}::{test}" for each in cls.lineage for test in tests)

    def _has_a_device(self, module: Module, node: Binding) -> bool:
        if not (isinstance(node, FunctionNode) and node.name.startswith("test")):
            return False
        arguments = {each.arg for each in (*node.args.args, *node.args.kwonlyargs)}
        takes_one = not arguments.isdisjoint(self._device_names)
        return takes_one or self._gives_a_device(module, node.decorator_list)

    def _gives_a_device(self, module: Module, marks: Sequence[Binding]) -> bool:
        for node in (n for mark in marks if isinstance(mark, ast.expr) for n in ast.walk(mark)):
            if isinstance(node, ast.Constant) and node.value in self._device_names:
                return True
            name, definition = self._codebase.resolve(module, dotted(node))
            alias = definition and definition.only
            if _MARK in name or (alias and isinstance(alias, ast.AST) and _has_the_mark(alias)):
                return True
        return False

    def _find_borrowed_from(self) -> Iterator[str]:
        """Yield the classes from which another takes a test, as in ``test_a = Other.test_a``."""
        for cls in self._codebase.classes.values():
            for name, bindings in cls.members.items():
                if name.startswith("test") and isinstance(bindings[-1], ast.expr):
                    for node in ast.walk(bindings[-1]):
                        if isinstance(node, ast.Attribute):
                            lender = self._codebase.class_named(cls.module, node.value)
                            lineage = lender.lineage if lender else ()
                            yield from (each.source for each in lineage if each not in cls.lineage)

    def _find_hidden_subclasses(self) -> Iterator[tuple[str, str]]:
        """Yield each class with the name of a hidden subclass that may change what its tests do.

        A class is hidden if it is nested or defined twice, since no rule can name it then.
        """
        for module in self._codebase.modules:
            for node in statements_in(module.tree.body, into_definitions=True):
                if isinstance(node, ast.ClassDef) and node not in self._codebase.classes:
                    for base in node.bases:
                        cls = self._codebase.class_named(module, base)
                        if cls is not None and _changes(ScannedClass(module, node), cls):
                            yield from ((each.source, node.name) for each in cls.lineage)


def _has_the_mark(node: ast.AST) -> bool:
    return any(dotted(each).endswith(_MARK) for each in ast.walk(node))


def _changes(subclass: ScannedClass, base: ScannedClass) -> bool:
    own = (name for name in (*subclass.members, *subclass.assigned) if not name.startswith("test"))
    return len(subclass.node.bases) > 1 or any(map(base.provider, own))
