"""Which arguments and attributes of a test are parameters that rules see, and their values."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from ..logic.formula import Doubt
from ..source.codebase import Function, ScannedClass
from ..source.modules import last_name
from ..source.resolver import Definition
from .evaluation import Evaluator
from .namespaces import Namespace, argument_names, defaults_of
from .values import Known, Parameter, PartlyKnown, Value

ABSL = ("parameters", "named_parameters", "product", "sample_product")
_PRODUCTS = ("product", "sample_product")
_TORCH = {"dtypes": "dtype", "ops": "op"}
_LEAVES_ARGUMENTS = re.compile(
    r"(?i).*(skip|xfail|run_on|only|requires|ignore_warning|thread_unsafe|with_config).*|slow"
)
_UNREAD: Value = Doubt("")
"""A value of a parameter that cannot be read from the source."""
_Decorators: TypeAlias = Mapping[ast.Call, Namespace]
"""Each decorator that is a call, with the names of the file in which it is written."""


def names_at_start(evaluator: Evaluator, function: Function, cls: ScannedClass | None) -> Namespace:
    """Return the names with which a test or set-up method starts, in an instance of `cls`."""
    owner = cls or function.owner
    own, around = _decorators_of([function]), _decorators_of(owner.lineage if owner else ())
    names = {
        name: _Lookup(evaluator, name).argument(function, own, around)
        for name in argument_names(function.node)
    }
    at = Namespace(function.module, names, function.owner)
    return with_instance(evaluator, at, cls) if cls else at


def with_instance(evaluator: Evaluator, at: Namespace, cls: ScannedClass) -> Namespace:
    """Return the same names, but with ``self`` known to be of this class."""
    around = _decorators_of(cls.lineage)
    return replace(at, instance=cls, attributes=lambda n: _Lookup(evaluator, n).attribute(around))


def _decorators_of(decorated: Sequence[Function | ScannedClass]) -> _Decorators:
    return {
        call: Namespace(each.module)
        for each in decorated
        for call in each.node.decorator_list
        if isinstance(call, ast.Call)
    }


def names_of(call: ast.Call) -> list[str]:
    """Return the arguments that a ``parametrize`` fills."""
    match call.args[:1]:
        case [ast.Constant(str(text))]:
            return [name.strip() for name in text.split(",") if name.strip()]
        case [ast.Tuple(items) | ast.List(items)]:
            return [str(getattr(item, "value", "")) for item in items]
    return []


def row_of(node: ast.expr, width: int) -> Sequence[ast.expr]:
    """Return the values in one entry of a ``parametrize``, or none if they cannot be told apart."""
    if isinstance(node, ast.Call) and last_name(node) == "param":
        row = node.args
    else:
        row = [node] if width == 1 else getattr(node, "elts", [])
    return row if len(row) == width and not any(isinstance(n, ast.Starred) for n in row) else []


def is_direct(call: ast.Call) -> bool:
    """Return whether the test gets the values themselves, and not what a fixture makes of them."""
    return len(call.args) <= 2 and all(keyword.arg != "indirect" for keyword in call.keywords)


class _Lookup:
    """Searches decorators for the values that they give to one argument or attribute."""

    def __init__(self, evaluator: Evaluator, name: str) -> None:
        self._evaluator = evaluator
        self._name = name

    def argument(self, function: Function, own: _Decorators, around: _Decorators) -> Value:
        name, given = self._name, function.node.args
        order = [each.arg for each in (*given.posonlyargs, *given.args)]
        doubt = Doubt(
            f"`{name}` comes from a fixture or a decorator's loop, which rules do not see"
        )
        if name not in (*order, *(each.arg for each in given.kwonlyargs)) or name == "self":
            return doubt
        # An unknown decorator may fill or change any argument that no parametrizer names.
        plain = all(
            last_name(each) in ABSL or _LEAVES_ARGUMENTS.fullmatch(last_name(each))
            for each in function.node.decorator_list
        )
        for call, at in (*own.items(), *around.items()):
            kind = last_name(call)
            values: list[Value] = []
            if kind == "parametrize" and name in (names := names_of(call)) and is_direct(call):
                values = self._column(call.args[1:], names.index(name), len(names), at)
            elif _TORCH.get(kind) == name or (kind, name) == ("ops", "dtype"):
                values = [_UNREAD]
            elif kind in ABSL and call in own:
                values = self._named(call, at)
                if name in defaults_of(function.node) and not any(
                    k.arg == name for k in call.keywords
                ):
                    return Doubt(f"`{name}` has a default, which rules do not see")
                if not values and plain and name in order[1:]:
                    first = int(kind == "named_parameters")
                    place, width = order.index(name) - 1 + first, len(order) - 1 + first
                    cases = call.args if len(call.args) == 1 else [ast.List(call.args)]
                    values = self._column(cases, place, width, at)
                    if width == 1 and any(
                        isinstance(getattr(v, "value", 0), tuple | list) for v in values
                    ):
                        values = [_UNREAD]
            if values:
                return self._parameter(values)
        return doubt

    def attribute(self, around: _Decorators) -> Value | None:
        values: list[Value] = []
        may_be_given = False
        for call, at in around.items():
            kind = last_name(call)
            if kind == "parameterize":
                values += self._named(call, at)
                may_be_given |= None in self._within(call, at, False, is_decorator=True)
            else:
                may_be_given |= kind.startswith("parameteri")
        if values:
            return self._parameter(values)
        return (
            Doubt(f"a decorator may give `self.{self._name}` its value") if may_be_given else None
        )

    def _parameter(self, values: Sequence[Value]) -> Parameter:
        seen = tuple(value.value for value in values if isinstance(value, Known))
        return Parameter(self._name, seen, len(seen) == len(values))

    def _column(
        self, table: Sequence[ast.expr], place: int, width: int, at: Namespace
    ) -> list[Value]:
        """Return the values at one place in each entry of a list."""
        match table:
            case [ast.List(entries) | ast.Tuple(entries)] if entries:
                rows = (row_of(entry, width) for entry in entries)
                return [self._evaluator.value(row[place], at) if row else _UNREAD for row in rows]
            case [listed]:
                entries_read = _members(self._evaluator.value(listed, at))
                if width == 1:
                    return entries_read
                rows_read = map(_members, entries_read)
                return [row[place] if len(row) == width else _UNREAD for row in rows_read]
        return [_UNREAD]

    def _named(self, call: ast.Call, at: Namespace) -> list[Value]:
        """Return the values under this name in the decorator's dicts and keywords."""
        values = list(self._within(call, at, listed=False, is_decorator=True))
        return [each or _UNREAD for each in values] if any(values) else []

    def _within(
        self, node: ast.AST, at: Namespace, listed: bool, is_decorator: bool = False
    ) -> Iterator[Value | None]:
        """Yield the name's values in an expression, and None for each part that may hide more.

        `listed` says that the name leads to a list of values, as it does inside a ``product``.
        """
        pairs: list[tuple[object, ast.expr]] = []
        inner: list[ast.AST] = []
        match node:
            case ast.Call(args=arguments, keywords=keywords):
                listed = last_name(node) in _PRODUCTS or (listed and last_name(node) == "dict")
                pairs, inner = [(each.arg, each.value) for each in keywords], list(arguments)
                if not (is_decorator or last_name(node) in (*_PRODUCTS, "product_dict", "dict")):
                    yield None
            case ast.Dict(keys, values):
                pairs = list(
                    zip((getattr(key, "value", None) for key in keys), values, strict=True)
                )
            case ast.ListComp(element) | ast.GeneratorExp(element):
                yield from (_UNREAD if each else None for each in self._within(element, at, False))
                yield None
            case ast.Name() | ast.Attribute():
                _, found = self._evaluator.full_name(node, at)
                if found is not None and isinstance(found.only, ast.expr) and at.depth < 3:
                    there = Namespace(found.module, depth=at.depth + 1)
                    yield from self._within(found.only, there, listed)
                if found is None or at.depth >= 3 or not _is_constant(found):
                    yield None
            case _:
                inner, listed = list(ast.iter_child_nodes(node)), False
        for key, given in pairs:
            if key == self._name:
                value = self._evaluator.value(given, at)
                yield from _members(value) if listed else [value]
            elif key is None:
                yield from self._within(given, at, listed)
        for child in inner:
            yield from self._within(child, at, listed)


def _is_constant(definition: Definition) -> bool:
    return isinstance(definition.only, ast.expr) and not definition.module.mutates(definition.name)


def _members(value: Value) -> list[Value]:
    if isinstance(value, Known) and isinstance(value.value, tuple | list) and value.value:
        return list(map(Known, value.value))
    return list(value.items) if isinstance(value, PartlyKnown) else [_UNREAD]
