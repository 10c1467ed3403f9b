"""Finding the checks that may run while a mock answers for the device."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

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
)
from .checks import Check
from .reach import holds_tests, is_test

_PATCHERS = ("patch", "object", "multiple", "setattr")
_MAY_PATCH = rb"patch|setattr|^\s*(?!self\.)\w+(\.\w+)+\s*=[^=]"


@dataclass(frozen=True, slots=True)
class _Patch:
    name: str
    """The last part of the name that it replaces."""
    is_of_the_device: bool
    where: str
    scopes: tuple[str, ...]
    """The ids of the tests under which it may be in force start with one of these."""


class Patches:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._modules = evaluator.codebase.modules
        self._patches = [
            _Patch(name, self._tells_of_device(name), f"{module.name}:{node.lineno}", scopes)
            for module in self._modules
            for node in module.nodes_on_lines(_MAY_PATCH)
            if isinstance(node, ast.Call | ast.Assign)
            for name in _replaced_by(node, module)
            if (scopes := tuple(self._scopes(module, node.lineno)))
        ]

    def why(self, check: Check) -> str:
        """Name a patch that may change the check's answer, or return the empty text."""
        tests = [f"{name}::" for name in (check.test, *(target.name for target, _ in check.reach))]
        words = set(re.findall(r"\w+", check.condition))
        for patch in self._patches:
            if (patch.is_of_the_device or patch.name in words) and any(
                test.startswith(scope) or (scope.startswith(test) and not _is_a_mark(check))
                for test in tests
                for scope in patch.scopes
            ):
                return f"{patch.where} replaces `{patch.name}`, and a rule would not see that"
        return ""

    def _tells_of_device(self, name: str) -> bool:
        """Return whether a vocabulary has the name, or the suite defines it from the device."""
        if name in self._evaluator.vocabulary.parts:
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
                yield f"{cls.source}::{inner.name}::"
            else:
                family = {base for each in (cls, *cls.descendants) for base in each.lineage}
                yield from (f"{each.source}::" for each in family)
        elif isinstance(outer, FunctionNode) and is_test(outer):
            yield f"{module.name}::{outer.name}::"
        elif outer is None or _runs_by_itself(outer):
            yield f"{module.name}::" if outer and holds_tests(module) else ""
        else:
            yield from (f"{each.name}::" for each in self._modules if outer.name in each.text)


def _is_a_mark(check: Check) -> bool:
    return isinstance(check.cut, ast.expr)


def _runs_by_itself(node: FunctionNode | ast.ClassDef) -> bool:
    return node.name.startswith("pytest_") or "autouse" in "".join(
        map(ast.unparse, node.decorator_list)
    )


def _definition_at(body: list[ast.stmt], line: int) -> FunctionNode | ast.ClassDef | None:
    definitions = (each for each in body if isinstance(each, FunctionNode | ast.ClassDef))
    return next((each for each in definitions if first_line(each) <= line <= last_line(each)), None)


def _replaced_by(node: ast.Call | ast.Assign, module: Module) -> Iterator[str]:
    """Yield the last part of each name that a call or an assignment replaces in a module."""
    if isinstance(node, ast.Assign):
        for first, *rest in (dotted(target).split(".") for target in node.targets):
            if any(isinstance(each, Imported) for each in module.bindings.get(first, ())):
                yield from rest[-1:]
    elif last_name(node) in _PATCHERS:
        named = [
            each.value for each in node.keywords if each.arg in ("target", "attribute", "name")
        ]
        texts = (each.value for each in (*node.args[:2], *named) if isinstance(each, ast.Constant))
        yield from [text.rpartition(".")[2] for text in texts if isinstance(text, str)][:1]
        if last_name(node) == "multiple":
            yield from (each.arg for each in node.keywords if each.arg)
