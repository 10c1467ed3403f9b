"""Python source that rebuilds a kernel in a script of its own.

A library's or a project's function is imported. One that a test or this package defines is copied,
with whatever it refers to, since the script must run without either.
"""

from __future__ import annotations

import ast
import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import partial
from importlib import import_module
from importlib.util import resolve_name
from keyword import iskeyword
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any
from weakref import WeakSet

from ...core.secrets import mask, secrets_in
from .definitions import definition_of, free_names, local_names, scope_of

_OWN_PACKAGES = (__name__.partition(".")[0], "reference_ops")
_LONGEST_CONTAINER = 100
_CONTAINERS = (tuple, list, set, frozenset, dict)


class KernelSource:
    """Gives an expression for each object, and collects the statements that those rely on."""

    def __init__(
        self, test_file: Path, reserved: Iterable[str], special: Callable[[Any], str | None]
    ) -> None:
        """`special` gives the expression for objects that the script has its own way to make."""
        self.statements: list[str] = []
        self.folders: dict[str, None] = {}
        """The folders that the imports need on ``sys.path``."""
        self._test_file, self._taken = test_file, set(reserved)
        self._special, self._known, self._alive = special, dict[int, str](), list[object]()
        self._variables: dict[tuple[str, str], str] = {}
        self._secrets = secrets_in()

    def expression(self, value: Any, hint: str = "value") -> str:
        if id(value) in self._known:
            return self._known[id(value)]
        if type(value) in (str, bytes):
            return self._reading_secrets(value) or repr(value)
        if value is None or value is ... or type(value) in (bool, int, range, slice):
            return repr(value)
        if type(value) in (float, complex):
            return (
                repr(value) if math.isfinite(abs(value)) else f"{type(value).__name__}('{value}')"
            )
        if (text := self._special(value)) is not None:
            return text
        if isinstance(value, WeakSet):
            return self._container(frozenset(value), hint)
        if type(value) in _CONTAINERS and len(value) <= _LONGEST_CONTAINER:
            return self._container(value, hint)
        if isinstance(value, ModuleType) and not self._is_copied(value.__name__):
            name = self._name_for(value, hint)
            self._import(value.__name__, f"import {value.__name__} as {name}")
            return name
        if isinstance(value, partial):
            parts = [self.expression(part, "function") for part in (value.func, *value.args)]
            parts += [f"**{self.expression(value.keywords)}"] * bool(value.keywords)
            return f"{self.expression(partial)}({', '.join(parts)})"
        if isinstance(value, MethodType):
            if self._is_copied(value.__module__):
                # Many a method never uses its object, which may be one that cannot be rebuilt.
                return self.expression(partial(value.__func__, value.__self__))
            return f"getattr({self.expression(value.__self__, hint)}, {value.__name__!r})"
        if isinstance(value, Enum):
            return f"{self.expression(type(value))}[{value.name!r}]"
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return f"{self.expression(type(value))}({', '.join(map(self.expression, value))})"
        found = self._imported(value) or self._copied(value, hint) or self._rebuilt(value, hint)
        return found or missing(value)

    def variable(self, value: object, hint: str) -> str:
        """A name at the top level of the script that has this value."""
        text = self.expression(value, hint)
        if text.isidentifier() and not iskeyword(text):
            return text
        if (hint, text) not in self._variables:
            self._variables[hint, text] = self._new_name(hint)
            self.statements.append(f"{self._variables[hint, text]} = {text}")
        return self._variables[hint, text]

    def _reading_secrets(self, value: str | bytes) -> str | None:
        """An expression that takes the text's secrets from the environment, if it has any."""
        if not self._secrets or self._secrets.mask(text := os.fsdecode(value)) == text:
            return None
        parts = self._secrets.for_python(text)
        return f"({parts})" if isinstance(value, str) else f"os.fsencode({parts})"

    def _container(self, value: Any, hint: str) -> str:
        name = self._name_for(value, hint) if isinstance(value, list | set | dict) else None
        if isinstance(value, dict):
            pairs = (f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items())
            text = f"{{{', '.join(pairs)}}}"
        else:
            text = f"[{', '.join(map(self.expression, value))}]"
            text = text if isinstance(value, list) else f"{type(value).__name__}({text})"
        if name is not None:
            self.statements.append(f"{name} = {text}")
        return name or text

    def _rebuilt(self, value: Any, hint: str) -> str | None:
        """An object whose class is copied, with all its bases, from the attributes that it has."""
        *classes, _ = type(value).__mro__
        if not classes or _is_a_test(value):
            return None
        if not all(self._is_copied(each.__module__) and definition_of(each) for each in classes):
            return None
        kind, name = self.expression(type(value)), self._name_for(value, hint)
        self.statements.append(f"{name} = object.__new__({kind})")
        state = object.__getstate__(value)
        for attributes in state if isinstance(state, tuple) else (state,):
            for key, part in (attributes or {}).items():
                text = self.expression(part, key)
                self.statements.append(f"object.__setattr__({name}, {key!r}, {text})")
        return name

    def _new_name(self, hint: str) -> str:
        name = hint if hint.isidentifier() else "function"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _name_for(self, value: object, hint: str) -> str:
        name = self._known[id(value)] = self._new_name(hint)
        self._alive.append(value)
        return name

    def _is_copied(self, module: str) -> bool:
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        last = module.rpartition(".")[2]
        return (
            module.partition(".")[0] in (*_OWN_PACKAGES, "__main__")
            or last == "conftest"
            or Path(file) == self._test_file
        )

    def _import(self, module: str, statement: str) -> None:
        if file := getattr(sys.modules.get(module.partition(".")[0]), "__file__", None):
            folder = Path(file).parents[Path(file).stem == "__init__"]
            if not any(folder.is_relative_to(p) for p in (sys.prefix, sys.base_prefix)):
                self.folders[str(folder)] = None
        self.statements.append(statement)

    def can_import(self, value: Any) -> bool:
        return self._place_of(value) is not None

    def _place_of(self, value: Any) -> tuple[str, str] | None:
        """A module that the script may import, and the value's name in it."""
        module = getattr(value, "__module__", None) or type(value).__module__
        if not isinstance(module, str) or self._is_copied(module):
            return None
        parts, own = module.split("."), getattr(value, "__name__", None)
        # The shortest name is the public one.
        for holder in (".".join(parts[:end]) for end in range(1, len(parts) + 1)):
            members = getattr(sys.modules.get(holder), "__dict__", {})
            # It may stand under another name than its own, as in ``fast = jit(slow)``.
            if names := [key for key, member in members.items() if member is value]:
                return holder, str(own) if own in names else names[0]
        return None

    def _imported(self, value: Any) -> str | None:
        if (place := self._place_of(value)) is None:
            return None
        holder, key = place
        name = self._name_for(value, key)
        self._import(holder, f"from {holder} import {key}" + f" as {name}" * (name != key))
        return name

    def _copied(self, value: Any, hint: str) -> str | None:
        # A decorator keeps what it wrapped as `__wrapped__`; Triton's keep it as `fn`.
        inner = value
        while not isinstance(inner, type) and (wrapped := _wrapped_by(inner)) is not None:
            inner = wrapped
        node = definition_of(inner)
        if inner is not value and not getattr(node, "decorator_list", None):
            inner, node = value, definition_of(value)
        # What a transformation returns may pose as the function that it was given. Only a
        # decorator then tells which transformation it was.
        poses = isinstance(value, FunctionType) and type(value) is not FunctionType
        if node is None or (poses and not getattr(node, "decorator_list", None)):
            return None
        name = self._name_for(value, getattr(node, "name", hint))
        scope = scope_of(inner)
        if isinstance(node, ast.FunctionDef) and inner is value and not poses:
            node.decorator_list = []
        bound = local_names(node)

        def variable(value: object, hint: str) -> str:
            found = self.variable(value, hint)
            if found == hint or found not in bound:
                return found
            # A local variable of the copy would hide it.
            self.statements.append(f"{(alias := self._new_name(f'{found}_'))} = {found}")
            return alias

        _Rebinding(variable, self._is_copied, scope, free_names(node, inner)).visit(node)
        if self._secrets:
            _WithoutSecrets(self._reading_secrets, variable).visit(node)
        if not isinstance(node, ast.ClassDef):
            self._freeze_defaults(node.args, inner)
        if isinstance(node, ast.Lambda):
            self.statements.append(f"{name} = {ast.unparse(node)}")
        else:
            node.name = name
            self.statements.append(f"\n\n{ast.unparse(node)}\n\n")
        if inner is not value and not isinstance(value, FunctionType):
            # The decorator's object may have been given more functions, as by JAX's ``defvjp``.
            for key, part in vars(value).items():
                is_ours = isinstance(part, FunctionType) and self._is_copied(part.__module__)
                if is_ours and part is not inner:
                    self.statements.append(
                        f"setattr({name}, {key!r}, {self.expression(part, key)})"
                    )
        return name

    def _freeze_defaults(self, arguments: ast.arguments, function: FunctionType) -> None:
        """Write defaults as their values, since the scope that they were computed in is gone."""

        def node(value: object) -> ast.expr:
            return ast.parse(self.expression(value), mode="eval").body

        keywords = function.__kwdefaults__ or {}
        arguments.defaults = list(map(node, function.__defaults__ or ()))
        arguments.kw_defaults = [
            node(keywords[each.arg]) if each.arg in keywords else None
            for each in arguments.kwonlyargs
        ]


class _Rebinding(ast.NodeTransformer):
    """Replaces each free name of a definition by the script's expression for its value."""

    def __init__(
        self,
        variable: Callable[[object, str], str],
        is_copied: Callable[[str], bool],
        scope: Mapping[str, Any],
        names: set[str],
    ) -> None:
        self._variable, self._is_copied = variable, is_copied
        self._scope, self._names = scope, names & scope.keys()

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self._names:
            return node
        return ast.Name(self._variable(self._scope[node.id], node.id), node.ctx)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id in self._names:
            holder = self._scope[node.value.id]
            is_copied = isinstance(holder, ModuleType) and self._is_copied(holder.__name__)
            is_read = _is_a_test(holder) and isinstance(node.ctx, ast.Load)
            if (is_copied or is_read) and hasattr(holder, node.attr):
                value = getattr(holder, node.attr)
                return ast.Name(self._variable(value, node.attr), node.ctx)
        return self.generic_visit(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | list[ast.stmt]:
        """An import inside the definition, from a module that the script will not have."""
        package = self._scope.get("__package__")
        name = resolve_name("." * node.level + (node.module or ""), package)
        if not self._is_copied(name):
            return ast.ImportFrom(name, node.names, 0)
        module = import_module(name)
        return [
            ast.parse(
                f"{each.asname or each.name} = "
                f"globals()[{self._variable(getattr(module, each.name), each.name)!r}]"
            ).body[0]
            for each in node.names
        ]

    def visit_Nonlocal(self, node: ast.Nonlocal) -> ast.AST:
        """What enclosed the definition is the script's top level."""
        if not self._names.issuperset(node.names):
            return node
        return ast.Global([self._variable(self._scope[name], name) for name in node.names])


class _WithoutSecrets(ast.NodeTransformer):
    """Replaces each literal that holds a secret by a variable of the script."""

    def __init__(
        self, holds_one: Callable[[str | bytes], object], variable: Callable[[object, str], str]
    ) -> None:
        self._holds_one, self._variable = holds_one, variable

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str | bytes) and self._holds_one(node.value):
            return ast.Name(self._variable(node.value, "secret_text"), ast.Load())
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        parts = map(self.visit, node.values)
        return ast.JoinedStr(
            [ast.FormattedValue(p, -1, None) if isinstance(p, ast.Name) else p for p in parts]
        )

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        """A name would match anything, so a secret in a pattern is only masked."""
        if isinstance(node.value, ast.Constant) and self._holds_one(text := str(node.value.value)):
            return ast.MatchValue(ast.Constant(mask(text)))
        return node


def missing(value: object) -> str:
    return f"Missing({type(value).__name__!r})"


def _is_a_test(value: object) -> bool:
    """Its class is never copied: that would bring the other tests, and they import pytest."""
    return type(value).__name__.startswith("Test")


def _wrapped_by(value: object) -> object:
    attributes = getattr(value, "__dict__", {})
    return attributes.get("__wrapped__") or attributes.get("fn")
