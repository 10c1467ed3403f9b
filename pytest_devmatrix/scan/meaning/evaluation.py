"""Working out an expression's value, through aliases, constants, attributes and small helpers."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...core.device import BUILTIN_PLATFORMS
from ..logic.formula import (
    Doubt,
    Formula,
    Not,
    about_device,
    all_of,
    any_of,
    asked_of,
)
from ..source.codebase import Codebase
from ..source.modules import (
    Binding,
    FunctionNode,
    Imported,
    Module,
    bindings_in,
    bound_by,
    callee_of,
    chained,
    dotted,
    last_name,
    quoted,
)
from ..source.resolver import Definition
from .comparisons import compare, doubt_about, dtype_called, is_complex, truth
from .device_questions import (
    WHERE_A_TENSOR_IS,
    about_own_device,
    answers_a_question,
    is_a_device_api,
    is_device_type,
)
from .helpers import Helpers
from .namespaces import Namespace, local
from .signatures import Arguments
from .values import (
    Alias,
    Choice,
    Known,
    Parameter,
    PartlyKnown,
    Quantity,
    System,
    Value,
    tells_of_device,
)
from .versions import as_number, first_number
from .vocabulary import Vocabulary

_SIGNS: dict[type, tuple[str, bool]] = {
    ast.Eq: ("==", True),
    ast.NotEq: ("==", False),
    ast.Is: ("is", True),
    ast.IsNot: ("is", False),
    ast.In: ("in", True),
    ast.NotIn: ("in", False),
    ast.Lt: ("<", True),
    ast.LtE: ("<=", True),
    ast.Gt: (">", True),
    ast.GtE: (">=", True),
}
_TYPES = {each.__name__: each for each in (bool, int, float, complex)}
_CONSTANTS: dict[str, Value] = {
    **dict.fromkeys(("numpy.inf", "math.inf"), Known(math.inf)),
    "sys.platform": System(),
}
_PASSES_ON = re.compile(r"any|all|map|str|join|float|tuple|min|max|(?i:.*version.*|parse)")
"""The names of functions whose result still tells of the device if an argument does."""


class Evaluator:
    """Evaluates source without running it. Whatever it cannot work out becomes a `Doubt`."""

    def __init__(self, codebase: Codebase, vocabulary: Vocabulary) -> None:
        self.codebase = codebase
        self.vocabulary = vocabulary
        self._globals: dict[Definition, Value] = {}
        self.helpers = Helpers(self)

    def truth(self, node: ast.expr, at: Namespace) -> Formula:
        return truth(self.value(node, at))

    def value(self, node: ast.expr, at: Namespace) -> Value:
        match node:
            case ast.Constant(constant):
                return Known(constant)
            case ast.Name() | ast.Attribute():
                return self._name(node, at)
            case ast.Call():
                return self._call(node, at)
            case ast.BoolOp(op, parts):
                join = all_of if isinstance(op, ast.And) else any_of
                return join(*(self.truth(part, at) for part in parts))
            case ast.UnaryOp(ast.Not(), operand):
                return Not(self.truth(operand, at))
            case ast.UnaryOp(ast.USub(), operand):
                match self.value(operand, at):
                    case Known(int() | float() | complex() as number):
                        return Known(-number)
            case ast.Compare():
                return self._comparison(node, at)
            case ast.IfExp(test, then, otherwise):
                return Choice(self.truth(test, at), self.value(then, at), self.value(otherwise, at))
            case ast.Tuple(elts) | ast.List(elts) | ast.Set(elts):
                items = tuple(self.value(item, at) for item in elts)
                known = [item.value for item in items if isinstance(item, Known)]
                if len(known) == len(items) and not isinstance(node, ast.Set):
                    return Known(tuple(known) if isinstance(node, ast.Tuple) else known)
                if not any(isinstance(item, ast.Starred) for item in elts):
                    return PartlyKnown(items, isinstance(node, ast.Tuple))
            case ast.Subscript(whole, index):
                return self._item(self.value(whole, at), self.value(index, at), node)
            case ast.BinOp(left, op, right):
                one, other = self.value(left, at), self.value(right, at)
                if isinstance(op, ast.Add) and isinstance(one, Known) and isinstance(other, Known):
                    with suppress(TypeError):
                        return Known(one.value + other.value)
                match one, op, other:
                    case Quantity(), ast.FloorDiv(), Known(int(divisor)) if divisor > 0:
                        return replace(one, divisor=one.divisor * divisor)
                return doubt_about(f"it computes {quoted(node)}", one, other)
            case ast.NamedExpr(value=assigned):
                return Doubt("it assigns a variable", tells_of_device(self.value(assigned, at)))
            case ast.GeneratorExp(elt):
                return Doubt("it has a loop", tells_of_device(self.value(elt, at)))
        return Doubt("it computes a value")

    def full_name(self, node: ast.expr, at: Namespace) -> tuple[str, Definition | None]:
        """Spell out a name's imports, and find its definition. A variable's full name is empty."""
        name, call, of_result = chained(node).partition("()")
        first, dot, rest = name.partition(".")
        if not name:
            return "", None
        if first not in at.names:
            full, definition = self.codebase.resolve(at.module, name)
            definition = definition or self.codebase.origin(at.module, name)
        elif isinstance(alias := at.names[first], Alias):
            full = alias.dotted + dot + rest
            definition = self.codebase.origin_of_import(at.module, full)
        else:
            return (name if first in ("self", "cls") and not call else ""), None
        return (full + call + of_result, None) if call else (full, definition)

    def in_vocabulary(
        self, section: str, node: ast.expr, at: Namespace
    ) -> tuple[Value, dict[str, Value]] | None:
        """Return what the vocabulary says that a name or call means, and the call's arguments."""
        callee = callee_of(node)
        full, definition = self.full_name(callee, at)
        file = definition.module.path if definition else None
        for name in dict.fromkeys((full, chained(callee))) if full else ():
            if self.vocabulary.may_know(section, name):
                arguments = self.arguments(node, at) if isinstance(node, ast.Call) else None
                if (found := self.vocabulary.look_up(section, name, arguments, file)) is not None:
                    meaning, library = found[0], full.partition(".")[0]
                    if library not in BUILTIN_PLATFORMS:
                        return found
                    if isinstance(meaning, Quantity):
                        return replace(meaning, library=library), found[1]
                    return asked_of(library, truth(meaning)), found[1]
        return None

    def arguments(self, call: ast.Call, at: Namespace) -> Arguments:
        positional: list[Value] = []
        for node in call.args:
            if not isinstance(node, ast.Starred):
                positional.append(self.value(node, at))
            elif isinstance(many := self.value(node.value, at), Known) and many.value:
                positional += map(Known, many.value if type(many.value) in (tuple, list) else ())
            else:
                return Arguments((), {"*": many})
        return Arguments(positional, {k.arg or "*": self.value(k.value, at) for k in call.keywords})

    def _name(self, node: ast.Name | ast.Attribute, at: Namespace) -> Value:
        if isinstance(node, ast.Name) and not isinstance(at.names.get(node.id, Alias("")), Alias):
            return at.names[node.id]
        if (found := self.in_vocabulary("", node, at)) is not None:
            return found[0]
        full, definition = self.full_name(node, at)
        if definition is not None:
            return self._global(definition)
        if full in _CONSTANTS:
            return _CONSTANTS[full]
        if isinstance(node, ast.Name):
            if node.id in _TYPES:
                return Known(_TYPES[node.id])
        elif dotted(node.value) in ("self", "cls"):
            return self._attribute(node.attr, at)
        else:
            whole = self.value(node.value, at)
            if isinstance(whole, Parameter):
                return Parameter(f"{whole.path}.{node.attr}")
            if node.attr in WHERE_A_TENSOR_IS and not full:
                return Doubt(f"{quoted(node)} asks where a tensor is", device=True)
            if not full or full.startswith(("self.", "cls.")) or tells_of_device(whole):
                return doubt_about(f"it depends on {quoted(node)}", whole)
        return dtype_called(full) or Doubt(f"it depends on {quoted(node)}", name=chained(node))

    def _global(self, definition: Definition) -> Value:
        if definition not in self._globals:
            name, module = definition.name, definition.module
            self._globals[definition] = doubt = Doubt(f"it depends on `{name}`", name=name)
            value = self._bound(definition.bindings, Namespace(module), doubt)
            match value:
                case Known(list()) | PartlyKnown(is_tuple=False) if module.mutates(name):
                    value = replace(doubt, device=tells_of_device(value))
            if value == doubt and self._is_chosen_by_device(definition):
                value = replace(doubt, device=True)
            self._globals[definition] = value if self._is_trusted(value, module) else doubt
        return self._globals[definition]

    def _is_chosen_by_device(self, definition: Definition) -> bool:
        """Return whether an ``if`` about the device sets the name to a flag or a stand-in."""
        module, name = definition.module, definition.name
        is_a_flag = any(
            isinstance(each, ast.Constant | ast.Lambda)
            or (isinstance(each, FunctionNode) and answers_a_question(each))
            for each in definition.bindings
        )
        return is_a_flag and any(
            isinstance(each, ast.If)
            and name in bindings_in([each])
            and about_device(self.truth(each.test, Namespace(module)))
            for each in module.tree.body
        )

    def _is_trusted(self, value: Value, module: Module) -> bool:
        """Return False for a setting in an unscanned file, which code out of sight may change."""
        return self.codebase.is_scanned(module) or tells_of_device(value)

    def _bound(self, bindings: Sequence[Binding], at: Namespace, doubt: Doubt) -> Value:
        values = [self.value(each, at) for each in bindings if isinstance(each, ast.expr)]
        if len(values) == len(bindings) == 1 and _can_be_kept(values[0]):
            return values[0]
        # A name may be imported, and set to a fallback if that fails.
        aliases = (Alias(each.dotted) for each in bindings if isinstance(each, Imported))
        values += (self.value(ast.Name("it"), at.with_names({"it": each})) for each in aliases)
        return replace(doubt, device=any(map(tells_of_device, values)))

    def _attribute(self, name: str, at: Namespace) -> Value:
        doubt = Doubt(f"it depends on the attribute `self.{name}`")
        cls = at.instance or at.owner
        if cls is None or any(name in each.assigned for each in cls.lineage):
            return doubt
        provider, parameter = cls.provider(name), at.attributes(name)
        if provider is None:
            return parameter or doubt
        in_class = Namespace(provider.module).with_unknown(provider.members)
        value = self._bound(provider.members[name], in_class, doubt)
        patched = re.search(rf"\.{name}\s*=[^=]|setattr\(.*['\"]{name}['\"]", cls.module.text)
        hidden = cls.behind_unscanned(provider) or (at.instance is None and cls.descendants)
        if parameter or patched or hidden:
            return replace(doubt, device=tells_of_device(value))
        # A constant of one class must not make a check dead: it is there to be overridden.
        return doubt if at.instance is None and isinstance(value, Known) else value

    def _comparison(self, node: ast.Compare, at: Namespace) -> Formula:
        values = [self.value(each, at) for each in (node.left, *node.comparators)]
        has_a_device = any(  # As in ``x.device == torch.device("cpu")``.
            isinstance(each, ast.Call) and dotted(each.func) == "torch.device"
            for each in (node.left, *node.comparators)
        )
        parts = []
        for left, op, right in zip(values, node.ops, values[1:], strict=False):
            sign, holds = _SIGNS[type(op)]
            # Citing is slow, and an operand that is in doubt brings its own reason.
            is_in_doubt = isinstance(left, Doubt) or isinstance(right, Doubt)
            part = compare(left, sign, right, "" if is_in_doubt else quoted(node))
            if has_a_device or any(map(is_device_type, (left, right))):
                part = about_own_device(part, node)
            parts.append(part if holds else Not(part))
        return all_of(*parts)

    def _item(self, whole: Value, index: Value, node: ast.expr) -> Value:
        if isinstance(index, Known) and type(index.value) in (int, str):
            key = index.value
            if isinstance(whole, Parameter) and re.fullmatch(r"-?\w+", str(key)) and key != "len":
                return _part(whole, str(key), operator.itemgetter(key))
            if isinstance(whole, Quantity) and key == 0 and (first := first_number(whole)):
                return first
        return doubt_about(f"it computes {quoted(node)}", whole, index)

    def _call(self, node: ast.Call, at: Namespace) -> Value:
        if (found := self.in_vocabulary("", node, at)) is not None:
            return found[0]
        name = last_name(node)
        parts: list[Value] = []
        full, definition = self.full_name(node.func, at)
        if (helper := self.helpers.function(node.func, at)) is not None:
            value = self.helpers.result(helper, node, at)
            if value is not None and self._is_trusted(value, helper.module):
                return value
            parts.append(
                Doubt("", answers_a_question(helper.node) and self.helpers.asks(helper, at))
            )
        elif (value := self._builtin(name, node, at)) is not None:
            return value
        elif definition is not None:
            parts.append(self._global(definition))
        if _PASSES_ON.fullmatch(name):
            parts += (self.value(each, at) for each in node.args)
        if isinstance(node.func, ast.Attribute):
            parts.append(self.value(node.func.value, at))
        written = chained(node.func)
        why = f"it calls `{written or name}`"
        doubt = Doubt(why, any(map(tells_of_device, parts)), f"{written}()" if full else "")
        if name == "startswith" and any(is_device_type(self.value(n, at)) for n in node.args):
            return about_own_device(doubt, node)
        return doubt

    def _builtin(self, name: str, node: ast.Call, at: Namespace) -> Value | None:
        match name, node.args:
            case "bool", [only]:
                return self.truth(only, at)
            case "int", [only]:
                return _whole_number(self.value(only, at), node)
            case "len", [only]:
                if isinstance(value := self.value(only, at), Parameter):
                    return _part(value, "len", len)
                return doubt_about(f"it computes {quoted(node)}", value)
            case "getattr", [whole, ast.Constant(str(attribute)), *_]:
                found = self.in_vocabulary("", ast.Attribute(whole, attribute), at)
                return found and found[0]
            case "hasattr", [whole, _] if is_a_device_api(self.full_name(whole, at)[0]):
                return Doubt(f"{quoted(node)} asks what the device's API offers", device=True)
            case "issubdtype", [dtype, kind] if last_name(kind) == "complexfloating":
                value = self.value(dtype, at)
                return is_complex(value) if isinstance(value, Parameter) else None
        return None

    def _known_object(self, node: ast.expr, at: Namespace) -> Alias | None:
        """Return an alias for a call such as ``get_accelerator()``, if its methods have entries."""
        match node:
            case ast.Call(callee, [], []) if f"{last_name(node)}()" in self.vocabulary.objects:
                full, _ = self.full_name(callee, at)
                return Alias(f"{full}()") if full else None
        return None

    def after(
        self, statement: ast.stmt, at: Namespace, wanted: Container[str] | None = None
    ) -> Namespace:
        """Return the names after a statement has run, ignoring what its blocks do.

        If `wanted` is given, other variables are left unknown unless they may be aliases.
        """
        names: dict[str, Value] = {}
        for name, binding in bound_by(statement):
            names[name] = local(name)
            if isinstance(binding, Imported):
                names[name] = Alias(binding.dotted)
            elif isinstance(binding, ast.expr) and (
                wanted is None or name in wanted or dotted(binding)
            ):
                value = self.value(binding, at)
                names[name] = value if _can_be_kept(value) else local(name, tells_of_device(value))
                full, definition = self.full_name(binding, at)
                if isinstance(value, Doubt) and value.name and full and definition is None:
                    names[name] = Alias(full)
                elif made := self._known_object(binding, at):
                    names[name] = made
        for changed in _changed_in_place(statement):
            if isinstance(at.names.get(changed), Known | Parameter | PartlyKnown):
                names[changed] = local(changed)
        return at.with_names(names)


def _can_be_kept(value: Value) -> bool:
    """Return whether a variable can be trusted to keep the value. An empty list will be filled."""
    return not isinstance(value, Doubt) and value != Known([])


def _changed_in_place(statement: ast.stmt) -> list[str]:
    targets: list[ast.expr] = []
    match statement:
        case ast.Assign(targets=assigned) | ast.Delete(targets=assigned):
            targets += [each for each in assigned if not isinstance(each, ast.Name)]
    match statement:
        case (
            ast.AugAssign(target)
            | ast.Expr(ast.Call(ast.Attribute(target)))
            | ast.Assign(value=ast.Call(ast.Attribute(target, "pop" | "setdefault")))
        ):
            targets.append(target)
    return [node.id for each in targets for node in ast.walk(each) if isinstance(node, ast.Name)]


def _whole_number(value: Value, call: ast.Call) -> Value:
    match value:
        case Choice(test, then, otherwise):
            return Choice(test, _whole_number(then, call), _whole_number(otherwise, call))
        case Quantity():
            return as_number(value)
        case Known(int()):
            return value
    return doubt_about(f"it computes {quoted(call)}", value)


def _part(whole: Parameter, key: str, take: Callable[[Any], Any]) -> Parameter:
    path = f"{whole.path}.{key}"
    if all(isinstance(each, tuple | list | str) for each in whole.seen):
        with suppress(TypeError, IndexError):
            return Parameter(path, tuple(map(take, whole.seen)), whole.complete)
    return Parameter(path)
