"""Following a call into a function of the suite, to a limited depth."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Protocol

from ..logic.formula import (
    Doubt,
    Formula,
)
from ..source.codebase import Function
from ..source.modules import (
    FunctionNode,
    bindings_in,
    dotted,
    last_name,
    statements_in,
)
from ..source.resolver import Definition
from .device_questions import (
    answers_in,
)
from .namespaces import Namespace, argument_names, defaults_of, local
from .signatures import Arguments
from .values import (
    Choice,
    Known,
    Value,
    tells_of_device,
)

_DEEPEST = 8
_LONGEST_HELPER = 25
_MOST_CALLS = 300
"""One call is followed into at most this many others, since each level may multiply them."""
_PLAIN_DECORATORS = ("staticmethod", "classmethod", "cache", "lru_cache")


class _Evaluator(Protocol):
    def value(self, node: ast.expr, at: Namespace) -> Value: ...
    def truth(self, node: ast.expr, at: Namespace) -> Formula: ...
    def full_name(self, node: ast.expr, at: Namespace) -> tuple[str, Definition | None]: ...
    def arguments(self, call: ast.Call, at: Namespace) -> Arguments: ...
    def after(self, statement: ast.stmt, at: Namespace) -> Namespace: ...


class Helpers:
    """Finds the function that a call means, the names inside it, and what it returns."""

    def __init__(self, evaluator: _Evaluator) -> None:
        self._evaluator = evaluator
        self._results: dict[tuple[object, ...], tuple[Value | None, int]] = {}
        """The result of each call of a plain function, and how many calls it led to."""
        self._asking: dict[FunctionNode, bool] = {}
        self._locals = cache(lambda node: (*bindings_in(node.body), *argument_names(node)))
        self._calls = 0

    def function(self, callee: ast.expr, at: Namespace) -> Function | None:
        """Return the scanned function or method that is called, if there is no doubt which."""
        cls = at.instance or at.owner
        if isinstance(callee, ast.Attribute) and cls is not None:
            base, name = callee.value, callee.attr
            provider = None
            if dotted(base) in ("self", "cls"):
                provider = cls.provider(name)
                if not at.instance and any(
                    d.provider(name) is not provider for d in cls.descendants
                ):
                    return None
            elif isinstance(base, ast.Call) and dotted(base.func) == "super":
                own = not base.args or (at.owner and dotted(base.args[0]) == at.owner.node.name)
                provider = cls.provider(name, after=at.owner) if own else None
                if provider is not None and cls.behind_unscanned(provider):
                    return None
            if provider is not None:
                last = provider.members[name][-1]
                if isinstance(last, FunctionNode):
                    return Function(provider.module, last, provider)
                return None
        _, definition = self._evaluator.full_name(callee, at)
        if definition is not None and isinstance(node := definition.only, FunctionNode):
            return Function(definition.module, node)
        return None

    def enter(self, helper: Function, call: ast.Call, at: Namespace) -> Namespace | None:
        """Return the names inside a called helper, or None if the call cannot be followed."""
        node = helper.node
        decorators = [last_name(each) for each in node.decorator_list]
        if at.depth >= _DEEPEST or not set(decorators) <= set(_PLAIN_DECORATORS):
            return None
        self._calls = self._calls + 1 if at.depth else 0
        if isinstance(node, ast.AsyncFunctionDef) or self._calls > _MOST_CALLS:
            return None
        names: dict[str, Value] = {name: local(name) for name in self._locals(node)}
        given = self._evaluator.arguments(call, at)
        if "*" not in given.named:
            order = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
            for name, default in defaults_of(node).items():
                names[name] = self._evaluator.value(default, Namespace(helper.module))
            bound = helper.owner is not None and "staticmethod" not in decorators
            names |= dict(zip(order[bound:], given.positional, strict=False))
            names |= {name: value for name, value in given.named.items() if name in names}
        if helper.owner is None:
            return Namespace(helper.module, names, depth=at.depth + 1)
        return replace(
            at, module=helper.module, names=names, owner=helper.owner, depth=at.depth + 1
        )

    def result(self, helper: Function, call: ast.Call, at: Namespace) -> Value | None:
        """Return what a helper returns, or None if that cannot be worked out."""
        is_short = _length(helper.node.body) <= _LONGEST_HELPER
        if not is_short or (inside := self.enter(helper, call, at)) is None:
            return None
        if helper.owner is not None:
            return self._returned(helper.node.body, inside)
        # One unknown argument is as good as another, so most calls of a function are alike.
        vague = [n for n, v in inside.names.items() if isinstance(v, Doubt) and not v.device]
        inside = inside.with_unknown(vague)
        given = [each for each in inside.names.items() if each[0] not in vague]
        key, before = (helper.node, at.depth, repr(given)), self._calls
        if key in self._results:
            result, calls = self._results[key]
            self._calls += calls
            return result if self._calls <= _MOST_CALLS or not at.depth else None
        result = self._returned(helper.node.body, inside)
        if self._calls <= _MOST_CALLS or not at.depth:
            self._results[key] = result, self._calls - before
        return result

    def asks(self, helper: Function, at: Namespace) -> bool:
        """Return whether a condition or a result anywhere in the helper tells of the device."""
        node = helper.node
        if node not in self._asking and at.depth < _DEEPEST:
            self._asking[node] = False
            inside = Namespace(helper.module, depth=at.depth + 1).with_unknown(self._locals(node))
            for statement in statements_in(node.body, into_definitions=True):
                if any(
                    tells_of_device(self._evaluator.value(n, inside)) for n in answers_in(statement)
                ):
                    self._asking[node] = True
                    break
                inside = self._evaluator.after(statement, inside)
        return self._asking.get(node, False)

    def _returned(self, body: Sequence[ast.stmt], at: Namespace) -> Value | None:
        """Return the result of a helper that only assigns, branches and returns."""
        if _length(body) > _LONGEST_HELPER:
            return None
        for index, statement in enumerate(body):
            match statement:
                case ast.Return(result):
                    return self._evaluator.value(result, at) if result else Known(None)
                case ast.If(test, then, otherwise) if at.depth < _DEEPEST:
                    rest, deeper = body[index + 1 :], replace(at, depth=at.depth + 1)
                    one, other = (
                        self._returned([*arm, *rest], deeper) for arm in (then, otherwise)
                    )
                    return one and other and Choice(self._evaluator.truth(test, at), one, other)
                case ast.Assign([ast.Name()]) | ast.Import() | ast.ImportFrom():
                    at = self._evaluator.after(statement, at)
                case ast.Expr(ast.Constant()) | ast.Pass():
                    pass
                case _:
                    return None
        return Known(None)


def _length(body: Sequence[ast.stmt]) -> int:
    """Count the lines of the statements but the first, which is often a docstring."""
    return sum(1 + (each.end_lineno or 0) - each.lineno for each in body[1:])
