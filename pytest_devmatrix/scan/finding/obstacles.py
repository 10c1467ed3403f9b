"""The tests for which a rule would not do what a check does, whatever its condition."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence

from ...plugin.config.options import MARKER
from ..source.codebase import Codebase, ScannedClass
from ..source.modules import Binding, FunctionNode, Module, blocks_of, dotted
from .checks import Check

_MARK = f"mark.{MARKER}"


class Misfits:
    def __init__(self, codebase: Codebase, device_from: Collection[str]) -> None:
        self._codebase = codebase
        self._device_names = {name.partition(".")[0] for name in device_from}
        self.has_markers = any(_MARK in module.text for module in codebase.modules)
        self._own_devices = list(self._with_own_devices())
        self._lenders = set(self._find_lenders())
        self._hidden_heirs = dict(self._find_hidden_heirs())

    def why(self, check: Check) -> str:
        for target, _ in check.reach:
            name = f"{target.name}::"
            if any(name.startswith(each) or each.startswith(name) for each in self._own_devices):
                return "a rule would ask about the test's own device, and this asks about the run's"
            if target.name in self._lenders:
                return "another class borrows a test of this one, and a rule would reach it there"
            heir = self._hidden_heirs.get("::".join(target.name.split("::")[:2]))
            if heir and not isinstance(check.cut, ast.expr):
                return f"the subclass `{heir}`, which no rule can name, may change what it does"
        return ""

    def _with_own_devices(self) -> Iterator[str]:
        """The tests that get a device from a marker or a parameter, each followed by ``::``."""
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
        return bool(arguments & self._device_names) or self._gives_a_device(
            module, node.decorator_list
        )

    def _gives_a_device(self, module: Module, marks: Sequence[Binding]) -> bool:
        for node in (n for mark in marks if isinstance(mark, ast.expr) for n in ast.walk(mark)):
            if isinstance(node, ast.Constant) and node.value in self._device_names:
                return True
            name, definition = self._codebase.resolve(module, dotted(node))
            alias = definition and definition.only
            if _MARK in name or (alias and isinstance(alias, ast.AST) and _has_the_mark(alias)):
                return True
        return False

    def _find_lenders(self) -> Iterator[str]:
        """The classes behind ``test_a = Other.test_a``."""
        for cls in self._codebase.classes.values():
            for name, bindings in cls.members.items():
                if name.startswith("test") and isinstance(bindings[-1], ast.expr):
                    for node in ast.walk(bindings[-1]):
                        if isinstance(node, ast.Attribute):
                            lender = self._codebase.class_named(cls.module, node.value)
                            lineage = lender.lineage if lender else ()
                            yield from (each.source for each in lineage if each not in cls.lineage)

    def _find_hidden_heirs(self) -> Iterator[tuple[str, str]]:
        """Each base of a class that is nested or defined twice, if that class changes it."""
        for module in self._codebase.modules:
            for node in _classes_in(module.tree.body):
                for base in () if node in self._codebase.classes else node.bases:
                    cls = self._codebase.class_named(module, base)
                    if cls is not None and _changes(ScannedClass(module, node), cls):
                        yield from ((each.source, node.name) for each in cls.lineage)


def _has_the_mark(node: ast.AST) -> bool:
    return any(dotted(each).endswith(_MARK) for each in ast.walk(node))


def _changes(heir: ScannedClass, base: ScannedClass) -> bool:
    own = (name for name in (*heir.members, *heir.assigned) if not name.startswith("test"))
    return len(heir.node.bases) > 1 or any(map(base.provider, own))


def _classes_in(body: Sequence[ast.stmt]) -> Iterator[ast.ClassDef]:
    pending = list(body)
    while pending:
        if isinstance(statement := pending.pop(), ast.ClassDef):
            yield statement
        if hasattr(statement, "body") or isinstance(statement, ast.Match):
            pending += (each for block in blocks_of(statement) for each in block)
