"""Finding the checks that may run while a mock answers for the device."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from ..meaning.evaluation import Evaluator
from ..meaning.namespaces import Namespace
from ..meaning.values import tells_of_device
from ..source.modules import (
    FunctionNode,
    Imported,
    Module,
    dotted,
    first_line,
    last_line,
    last_name,
    statements_in,
)
from .checks import Check
from .reach import holds_tests, is_test

_PATCHERS = ("patch", "object", "multiple", "setattr")
_MAY_PATCH = r"patch|setattr|(^|[:;])\s*(?!self\.)\w+(\.\w+)+\s*=[^=]"
_CHOOSES_DEVICES = re.compile(
    r"[A-Z]+_VISIBLE_DEVICES|(?i:jax_platform(s|_name))|set_visible_devices"
)
_ANY_NAME = "?"
"""It stands for the target of a mock that cannot be read, which may be the device."""


@dataclass(frozen=True, slots=True)
class _Patch:
    name: str
    """The last part of the name that it replaces."""
    where: str
    scopes: tuple[str, ...]
    """The ids of the tests under which it may be in force start with one of these."""


class Patches:
    def __init__(self, evaluator: Evaluator, conftests: Sequence[Module]) -> None:
        """`conftests` are those that act on the scanned files, but were not scanned themselves."""
        self._evaluator = evaluator
        modules = evaluator.codebase.modules
        self._is_of_the_device = cache(self._tells_of_device)
        self._patches = [
            _Patch(name, f"{module.name}:{node.lineno}", scopes)
            for module in (*modules, *conftests)
            for node in module.nodes_on_lines(_lines_that_may_patch(module))
            if isinstance(node, ast.Call | ast.Assign)
            for name in self._replaced_by(node, module)
            if (scopes := tuple(self._scopes(module, node.lineno)))
        ]
        # The probe does not see what a test file sets as it is imported.
        self._patches += [
            _Patch(found[0], f"{module.name}:{each.lineno}", (f"{module.name}::",))
            for module in modules
            if holds_tests(module) and _CHOOSES_DEVICES.search(module.text)
            for each in statements_in(module.tree.body, into_definitions=False)
            if isinstance(each, ast.Assign | ast.Expr)
            and not any(isinstance(target, ast.Name) for target in getattr(each, "targets", ()))
            and (found := _CHOOSES_DEVICES.search(ast.unparse(each)))
        ]

    def why(self, check: Check) -> str:
        """Name a patch that may change the check's answer, or return the empty text."""
        tests = (f"{check.test}::", *(f"{target.name}::" for target, _ in check.reach))
        words = set(re.findall(r"\w+", check.condition))
        for patch in self._patches:
            is_in_force = any(test.startswith(patch.scopes) for test in tests) or (
                not _is_a_mark(check) and any(scope.startswith(tests) for scope in patch.scopes)
            )
            if is_in_force and (patch.name in words or self._is_of_the_device(patch.name)):
                name = "a computed name" if patch.name == _ANY_NAME else f"`{patch.name}`"
                return f"{patch.where} replaces {name}, and a rule would not see that"
        return ""

    def _tells_of_device(self, name: str) -> bool:
        """Return whether a vocabulary has the name, or the suite defines it from the device."""
        parts = self._evaluator.vocabulary.parts
        if name == _ANY_NAME or name in parts or _CHOOSES_DEVICES.fullmatch(name):
            return True
        uses = (ast.Name(name), ast.Call(ast.Name(name), [], []))
        return any(
            tells_of_device(self._evaluator.value(use, Namespace(module)))
            for module in self._evaluator.codebase.read_modules
            if name in module.bindings
            for use in uses
        )

    def _scopes(self, module: Module, line: int) -> Iterator[str]:
        """Yield the starts of the ids of the tests that may run with a patch from this line."""
        outer = _definition_at(module.tree.body, line)
        if isinstance(outer, ast.ClassDef) and (cls := self._evaluator.codebase.classes.get(outer)):
            inner = _definition_at(outer.body, line)
            if isinstance(inner, FunctionNode) and is_test(inner):
                yield from (f"{each.source}::{inner.name}::" for each in (cls, *cls.descendants))
            else:
                yield from (f"{each.source}::" for each in cls.family)
        elif isinstance(outer, FunctionNode) and is_test(outer):
            yield f"{module.name}::{outer.name}::"
        elif outer is None or _runs_by_itself(outer):
            yield f"{module.name}::" if outer and holds_tests(module) else ""
        else:
            yield from (
                f"{each.name}::" for each in self._evaluator.codebase.mentioning(outer.name)
            )

    def _replaced_by(self, node: ast.Call | ast.Assign, module: Module) -> Iterator[str]:
        """Yield the last part of each name that a call or an assignment replaces in a module."""
        if isinstance(node, ast.Assign):
            for first, *rest in (dotted(target).split(".") for target in node.targets):
                if any(isinstance(each, Imported) for each in module.bindings.get(first, ())):
                    yield from rest[-1:]
            return
        full, _ = self._evaluator.full_name(node.func, Namespace(module))
        if full.endswith(("patch.multiple", "patch.dict")):
            yield from (each.arg for each in node.keywords if each.arg)
        if (full.rpartition(".")[2] or last_name(node)) in _PATCHERS:
            named = [k.value for k in node.keywords if k.arg in ("target", "attribute", "name")]
            texts = (_endings(each, module) for each in (*node.args[:2], *named))
            unread = [_ANY_NAME] if full.endswith(("mock.patch", "mock.patch.object")) else []
            yield from (text.rpartition(".")[2] for text in next(filter(None, texts), unread))


def _endings(node: ast.expr, module: Module) -> list[str]:
    """Return the texts that an expression may end in, or none if they are not known."""
    match node:
        case ast.JoinedStr([*_, last]) | ast.BinOp(_, ast.Add(), last):
            return _endings(last, module)
        case ast.Constant(str(text)):
            return [text]
        case ast.Name(name):
            return re.findall(rf"(?m)^\s*{name}\s*=\s*['\"]([\w.]+)['\"]\s*$", module.text)
    return []


def _lines_that_may_patch(module: Module) -> bytes:
    return "|".join([_MAY_PATCH, *re.findall(r"\bpatch\s+as\s+(\w+)", module.text)]).encode()


def _is_a_mark(check: Check) -> bool:
    return isinstance(check.cut, ast.expr)


def _runs_by_itself(node: FunctionNode | ast.ClassDef) -> bool:
    return node.name.lower().startswith(("pytest_", "setup")) or "autouse" in "".join(
        map(ast.unparse, node.decorator_list)
    )


def _definition_at(body: list[ast.stmt], line: int) -> FunctionNode | ast.ClassDef | None:
    definitions = (each for each in body if isinstance(each, FunctionNode | ast.ClassDef))
    return next((each for each in definitions if first_line(each) <= line <= last_line(each)), None)
