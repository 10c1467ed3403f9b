"""Finding the imports and definitions that only the removed checks used.

A name goes only if the file used it before the patch, and nothing can want it afterwards.
"""

from __future__ import annotations

import ast
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TypeAlias

from ...core.device import BUILTIN_PLATFORMS
from ..finding.import_time import is_harmless
from ..finding.reach import holds_tests, is_autouse
from ..meaning.evaluation import Evaluator
from ..meaning.namespaces import Namespace, argument_names
from ..source.modules import (
    FunctionNode,
    Module,
    callee_of,
    dotted,
    last_name,
    parse,
    statements_in,
)
from ..source.project import python_files

_Import: TypeAlias = ast.Import | ast.ImportFrom
_Scope: TypeAlias = ast.Module | FunctionNode
_WITHOUT_EFFECTS = frozenset((*sys.stdlib_module_names, *BUILTIN_PLATFORMS, "pytest", "absl"))
_ADDS_A_DEVICE = re.compile(r"torch_\w+|\w+_for_(pytorch|tensorflow)|habana_frameworks|jax_plugins")
_FOUND_BY_NAME = re.compile(r"test|Test|pytest|(?i:set_?up|tear_?down)|load_tests|__")
_LOOKS_UP_NAMES = re.compile(
    r"\b(globals|locals)\(\)|(?<![\w.])(eval|exec)\(|getattr\((self|cls)\b"
)
_KEYS_OF_NAMES = ("name", "id", "attr", "arg", "value")


class UnusedNames:
    def __init__(self, evaluator: Evaluator, root: Path) -> None:
        self._evaluator = evaluator
        self._root = root
        self._mentioning = cache(self._find_mentioning)
        self._mentions_before = cache(_mentions)

    @cached_property
    def _texts(self) -> dict[Path, bytes]:
        """The content of every Python file of the project, scanned or not."""
        texts = {}
        for path in filter(Path.is_file, python_files([self._root])):
            with suppress(OSError):
                texts[path] = path.read_bytes()
        return texts

    @cached_property
    def _conftests(self) -> bytes:
        return b"".join(data for path, data in self._texts.items() if path.name == "conftest.py")

    def left_in(self, old: Module, new: Module) -> set[ast.stmt | ast.alias]:
        """Return the parts of `new`, which is `old` without its checks, that are now unused."""
        unused: set[ast.stmt | ast.alias] = set()
        before = dict(_scopes(old.tree))
        may_look_up = _LOOKS_UP_NAMES.search(new.text) is not None
        for path, scope in _scopes(new.tree):
            earlier = before.get(path, scope)
            if path and _text(old, earlier) == _text(new, scope):
                continue
            dropped = self._mentions_before(earlier) - _mentions(scope)
            dropped = {name for name in dropped if path or not self._is_exported(old, name)}
            unused.update(self._imports_among(dropped, old, new, scope))
            if isinstance(scope, ast.FunctionDef) and not _LOOKS_UP_NAMES.search(_text(new, scope)):
                unused.update(self._emptied(old, new, path, scope))
                inside = statements_in(scope.body, into_definitions=False)
                unused.update(each for each in inside if self._defined(old, each) in dropped)
            elif not path and holds_tests(old) and not may_look_up:
                unused.update(each for each in scope.body if self._defined(old, each) in dropped)
        return unused

    def _imports_among(
        self, dropped: set[str], old: Module, new: Module, scope: _Scope
    ) -> set[ast.alias]:
        unused: set[ast.alias] = set()
        for statement, alias in _imports(scope):
            name = alias.asname or alias.name
            is_dropped = {name, name.partition(".")[0]} <= dropped
            if is_dropped and not self._is_wanted(old, new, statement, alias):
                staying = (pair for pair in _imports(new.tree) if pair[1] not in {alias, *unused})
                # To import a module is to import the packages above it too.
                source = f"{_source(statement, alias)}."
                is_loaded_anyway = any(f"{_source(*pair)}.".startswith(source) for pair in staying)
                if is_loaded_anyway or not self._acts(old, statement, alias):
                    unused.add(alias)
        return unused

    def _emptied(
        self, old: Module, new: Module, path: tuple[str, ...], function: ast.FunctionDef
    ) -> list[ast.stmt]:
        """Return a helper or set-up function that does nothing now, and the calls of it."""
        name = function.name
        is_empty = all(isinstance(each, ast.Pass) for each in function.body)
        if not is_empty or name.startswith(("test", "pytest", "__")) or not holds_tests(old):
            return []
        if function.decorator_list and not (
            is_autouse(function) and argument_names(function) in ([], ["self"])
        ):
            return []
        # The function must hide no other of its name, and no other file may call it.
        outer = next((each for each in new.tree.body if getattr(each, "name", "") == path[0]), None)
        if self._mentioning(old) or name.encode() in self._conftests or outer is None:
            return []
        if outer is not function and not self._stands_alone(old, path):
            return []
        nodes = list(ast.walk(new.tree if outer is function else outer))
        calls: list[ast.stmt] = [
            each for each in nodes if isinstance(each, ast.Expr) and _only_calls(each.value, name)
        ]
        named = [getattr(node, key, None) for node in nodes for key in _KEYS_OF_NAMES]
        is_looked_up = _LOOKS_UP_NAMES.search(new.text) and not name.lower().startswith("setup")
        return [] if named.count(name) > 1 + len(calls) or is_looked_up else [function, *calls]

    def _stands_alone(self, module: Module, path: tuple[str, ...]) -> bool:
        """Return whether the path is a method that no other class has a part in."""
        cls = self._evaluator.codebase.class_named(module, ast.Name(path[0]))
        if cls is None or cls.descendants or len(path) != 2 or path[1] in module.bindings:
            return False
        return cls.mro[1:] in ([], ["unittest.TestCase"]) and ".".join(path) not in module.text

    def _defined(self, module: Module, statement: ast.stmt) -> str | None:
        """Return the name of a helper or constant, if the statement does nothing but define it."""
        match statement:
            case ast.FunctionDef(name, decorator_list=decorators):
                is_plain = {*map(last_name, decorators)} <= {"cache", "lru_cache"}
            case ast.Assign([ast.Name(name)], value):
                calls = (node for node in ast.walk(value) if isinstance(node, ast.Call))
                is_plain = all(is_harmless(self._evaluator, c, Namespace(module)) for c in calls)
            case _:
                return None
        return name if is_plain and not _FOUND_BY_NAME.match(name) else None

    def _is_wanted(self, old: Module, new: Module, statement: _Import, alias: ast.alias) -> bool:
        """Return whether the import is marked as one to keep, or may bring tests or a fixture."""
        if b"noqa" in new.text_of(statement) or alias.asname == alias.name:
            return True
        _, definition = self._evaluator.codebase.resolve(old, alias.asname or alias.name)
        match definition and definition.only:
            case ast.ClassDef(name, bases):
                return bool(bases) or name.startswith("Test")
            case ast.FunctionDef(name, decorator_list=decorators):
                return name.startswith("test") or "fixture" in map(last_name, decorators)
        return False

    def _acts(self, module: Module, statement: _Import, alias: ast.alias) -> bool:
        """Return whether the imported module may do something that the tests need as it loads."""
        package = _source(statement, alias).partition(".")[0]
        if package in _WITHOUT_EFFECTS or _ADDS_A_DEVICE.fullmatch(package):
            return package not in _WITHOUT_EFFECTS
        _, definition = self._evaluator.codebase.resolve(module, alias.asname or alias.name)
        if definition is None or definition.module is module:
            # People write a bare `import` where they want what an unknown module does.
            return isinstance(statement, ast.Import)
        for each in statements_in(definition.module.tree.body, into_definitions=False):
            match each:
                case ast.Expr(ast.Call()) | ast.Assign([ast.Attribute() | ast.Subscript(), *_]):
                    return True
        return False

    def _is_exported(self, module: Module, name: str) -> bool:
        """Return whether another file, or the target of a mock, may take the name from this one."""
        stem, name = re.escape(module.path.stem), re.escape(name)
        is_a_target = re.search(rf"\b({stem}|__main__)\.{name}\b", module.text)
        if is_a_target or module.path.name == "__init__.py":
            return True
        for text in self._mentioning(module):
            spellings = "|".join([stem, *re.findall(rf"\b{stem}\s+as\s+(\w+)", text)])
            imported = rf"\b{stem}\s+import\b(\s*\([^)]*|(\\\r?\n|.)*)(\b{name}\b|\*)"
            looked_up = rf"\b({spellings})(\.|,\s*['\"]){name}\b"
            if re.search(f"{imported}|{looked_up}", text):
                return True
        return False

    def _find_mentioning(self, module: Module) -> list[str]:
        stem = os.fsencode(module.path.stem)
        others = (data for path, data in self._texts.items() if path != module.path)
        return [data.decode(errors="replace") for data in others if stem in data]


def _scopes(
    node: ast.Module | ast.ClassDef | FunctionNode, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], _Scope]]:
    """Yield the module and each function, with the names that lead to it."""
    if not isinstance(node, ast.ClassDef):
        yield path, node
    for statement in statements_in(node.body, into_definitions=False):
        if isinstance(statement, FunctionNode | ast.ClassDef):
            yield from _scopes(statement, (*path, statement.name))


def _text(module: Module, scope: _Scope) -> str:
    return module.text if isinstance(scope, ast.Module) else module.text_of(scope).decode()


def _only_calls(node: ast.expr, name: str) -> bool:
    """Return whether it is a call of this name, whose arguments compute nothing."""
    calls = [each for each in ast.walk(node) if isinstance(each, ast.Call | ast.NamedExpr)]
    return calls == [node] and dotted(callee_of(node)) in (name, f"self.{name}")


def _mentions(code: ast.AST) -> set[str]:
    """Return the dotted names that code uses.

    An argument counts, since it may ask for a fixture. So does a text that is code, as in
    ``__all__``, an annotation, a doctest, the condition of a mark or the target of a mock.
    A name that an inner function imports for itself does not.
    """
    names, pending = set(), [code]
    while pending:
        match node := pending.pop():
            case ast.Name(ctx=ast.Load() | ast.Del()) | ast.Attribute():
                names.add(dotted(node))
            case ast.arg(name) | ast.AugAssign(ast.Name(name)):
                names.add(name)
            case ast.FunctionDef(body=body) if node is not code and (own := _own_imports(node)):
                inside = _mentions(ast.Module(body, []))
                names.update(name for name in inside if name.partition(".")[0] not in own)
                pending += (each for each in ast.iter_child_nodes(node) if each not in body)
                continue
            case ast.Global(declared) | ast.Nonlocal(declared):
                names.update(declared)
            case ast.Constant(str(text)):
                with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                    parse("" if ">>>" in text else text.strip().lstrip("."))
                    names.update(re.findall(r"(?<!\w\.)\b\w+", text))
        pending += ast.iter_child_nodes(node)
    return names


def _own_imports(function: FunctionNode) -> set[str]:
    """Return the local names that its imports bind."""
    names = {(alias.asname or alias.name).partition(".")[0] for _, alias in _imports(function)}
    return set() if names and any(type(n) is ast.Global for n in ast.walk(function)) else names


def _imports(scope: _Scope) -> Iterator[tuple[_Import, ast.alias]]:
    """Yield what a scope always imports. An import under ``try`` or ``if`` may be a probe."""
    for statement in scope.body:
        if isinstance(statement, _Import):
            yield from ((statement, alias) for alias in statement.names)


def _source(statement: _Import, alias: ast.alias) -> str:
    """Return the name of the module that is imported."""
    if isinstance(statement, ast.Import):
        return alias.name
    return "." * statement.level + (statement.module or "")
