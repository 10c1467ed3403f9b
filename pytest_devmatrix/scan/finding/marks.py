"""The checks in decorators, in ``pytestmark`` and on the entries of a ``parametrize``."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ...core.status import Status
from ..logic.formula import Doubt, Formula, about_device, all_of, any_of, atoms
from ..meaning.comparisons import truth
from ..meaning.evaluation import Evaluator
from ..meaning.namespaces import Namespace, argument_names
from ..meaning.parameters import with_instance
from ..meaning.values import Known
from ..meaning.vocabulary import ABOUT_A_COPY
from ..source.codebase import Function, ScannedClass
from ..source.modules import (
    Module,
    callee_of,
    dotted,
    last_line,
    last_name,
    listed,
    parse,
    statements_in,
)
from .checks import Check, Effect
from .entries import entry_conditions
from .finder import Finder, is_removable
from .flow import Position, Stop, Walk, message, reason_in

_PYTEST = re.compile(r"(.*\.)?mark\.(skipif|xfail)")
_UNITTEST = re.compile(r"(.*\.)?(unittest|absltest)\.(case\.)?skip(If|Unless)")
_SOUNDS_LIKE_A_SKIP = re.compile(r"(?i)skip|only|require|disable|xfail|expectedFailure|run_?on")
_MAY_SKIP = re.compile(rb"(?i)skip|xfail|expectedFailure")
_MAY_BE_A_MARK = rb"(?i)skip|only|xfail|expectedFailure|decorate"
_FRAMEWORKS = ("pytest.", "unittest.", "absl.")


@dataclass(frozen=True, slots=True)
class Mark:
    """What a decorator or mark does."""

    formula: Formula
    framework: Literal["pytest", "unittest", "own"]
    """Whose decorator it is. A wrapper that the project wrote is its ``own``."""
    reason: str = ""
    status: Status = Status.UNSUPPORTED
    raises: tuple[str, ...] = ()
    wording: str = ""


class MarkSearch:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._evaluator = finder.evaluator
        self._class: ScannedClass | None = None
        """The class of the test whose decorator is being read."""
        self.wrapped: set[ast.stmt] = set()
        """The skips inside the project's own decorators. Each use of the decorator is the check."""

    def check(self, node: ast.expr, test: str, at: Namespace) -> tuple[Check, Mark] | None:
        """Note a decorator or mark, if it is a vendor check. The caller says what it reaches."""
        self._class = at.owner
        mark = self._mark(node, at)
        if mark is None:
            callee = callee_of(node)
            known = self._evaluator.full_name(callee, at)[0].startswith(_FRAMEWORKS)
            if dotted(callee) and not known and _SOUNDS_LIKE_A_SKIP.search(last_name(node)):
                written = dotted(callee) + "()" * (callee is not node)
                self._finder.found.unknown.append((written, True))
            return None
        self._finder.found.note_unknown(mark.formula)
        if not about_device(mark.formula):
            return None
        check = Check(
            at.module,
            node.lineno,
            test,
            Effect.SKIP if mark.status.skips else Effect.XFAIL,
            mark.wording or ast.unparse(node),
            mark.formula if is_removable(node) else Doubt("it assigns a variable", device=True),
            node,
            range(node.lineno, last_line(node) + 1),
            mark.reason,
            mark.status,
            mark.raises,
        )
        if any(isinstance(a, Doubt) and a.why == ABOUT_A_COPY for a in atoms(mark.formula)):
            check.obstacle = ABOUT_A_COPY
        self._finder.found.checks[node] = check
        return check, mark

    def on_entries(
        self, code: ast.AST, test: str, at: Namespace
    ) -> Iterator[tuple[Check, Formula]]:
        """Yield each check on a ``pytest.param``, and the condition that picks out its entry."""
        marked = [
            (found[0], entry)
            for entry in ast.walk(code)
            if isinstance(entry, ast.Call) and last_name(entry) == "param"
            for keyword in entry.keywords
            for node in (listed(keyword.value) if keyword.arg == "marks" else ())
            if (found := self.check(node, test, at))
        ]
        return entry_conditions(self._evaluator, code, marked, at)

    def in_tables(self, module: Module) -> None:
        """Note the marks that are items of a list, such as the ``skips`` of PyTorch's ``OpInfo``.

        Other code decides which tests they reach, so they are neither converted nor called dead.
        """
        at, checks = Namespace(module), self._finder.found.checks
        for table in module.nodes_on_lines(_MAY_BE_A_MARK):
            for node in _items(table):
                if node in checks or not re.search(_MAY_BE_A_MARK, last_name(node).encode()):
                    continue
                if found := self.check(node, module.name, at):
                    check = found[0]
                    check.formula = Doubt("it is an entry of a table", device=True)
                    check.obstacle, check.effect = check.formula.why, _effect_of(check, node)

    def _mark(self, node: ast.expr, at: Namespace) -> Mark | None:
        if (found := self._evaluator.in_vocabulary("skips", node, at)) is not None:
            is_xfail = self._evaluator.in_vocabulary("xfails", node, at) is not None
            status = Status.BROKEN if is_xfail else Status.UNSUPPORTED
            return Mark(truth(found[0]), "own", reason_in(found[1]), status)
        callee = callee_of(node)
        name, definition = self._evaluator.full_name(callee, at)
        if isinstance(node, ast.Call):
            if _PYTEST.fullmatch(name):
                return self._pytest(node, name.endswith("xfail"), at)
            if _UNITTEST.fullmatch(name) or last_name(node) == "disable_with_predicate":
                return self._conditional(node, name, at)
        if at.depth > 4:
            return None
        mark = None
        if (helper := self._evaluator.helpers.function(callee, at)) is not None:
            mark = self._helper(helper, node, at) or self._unreadable(helper, at)
        elif definition and callee is node:
            there = Namespace(definition.module, depth=at.depth + 1)
            given = (each for each in definition.bindings if isinstance(each, ast.expr))
            mark = next(filter(None, (self._mark(each, there) for each in given)), None)
            if mark and definition.only is None:
                doubt = Doubt(f"`{definition.name}` may be set to another mark")
                mark = replace(mark, formula=replace(doubt, device=about_device(mark.formula)))
        return mark and replace(mark, wording="")

    def _unreadable(self, decorator: Function, at: Namespace) -> Mark | None:
        """Read a decorator of which it is only known that it may skip, and asks for the device."""
        text = decorator.module.text_of(decorator.node)
        if not (_MAY_SKIP.search(text) and self._evaluator.helpers.asks(decorator, at)):
            return None
        why = f"`{decorator.node.name}` may do more than skip, and no vocabulary says what"
        return Mark(Doubt(why, device=True), "own")

    def _pytest(self, call: ast.Call, is_xfail: bool, at: Namespace) -> Mark | None:
        named = {keyword.arg: keyword.value for keyword in call.keywords}
        conditions = [named["condition"]] if "condition" in named else call.args
        if not conditions:
            return None
        formula = any_of(*(self._condition(each, at) for each in conditions))
        reason = message(named.get("reason"), at, self._evaluator)
        mark = Mark(formula, "pytest", reason, wording=" or ".join(map(ast.unparse, conditions)))
        if not is_xfail:
            return mark
        default = {"strict": self._finder.strict_xfail, "run": True}
        strict, run = (
            self._evaluator.value(named[key], at) if key in named else Known(default[key])
            for key in default
        )
        given = listed(named["raises"]) if "raises" in named else []
        raised = [each for each in given if ast.unparse(each) != "None"]
        resolved = [self._evaluator.full_name(each, at) for each in raised]
        readable = all(n and (d is None or isinstance(d.only, ast.ClassDef)) for n, d in resolved)
        if not (isinstance(strict, Known) and isinstance(run, Known) and readable) or None in named:
            formula = all_of(formula, Doubt("its options are computed"))
            return replace(mark, formula=formula, status=Status.FLAKY)
        if not run.value:
            return replace(mark, status=Status.SKIP)
        raises = tuple(name.rpartition(".")[2] for name, _ in resolved)
        return replace(mark, status=Status.BROKEN if strict.value else Status.FLAKY, raises=raises)

    def _condition(self, node: ast.expr, at: Namespace) -> Formula:
        """Return where a mark's condition holds. As in pytest, a text is evaluated as Python."""
        value = self._evaluator.value(node, at)
        if not (isinstance(value, Known) and isinstance(value.value, str)):
            return truth(value)
        try:
            match parse(value.value.strip()).body:
                case [ast.Expr(condition)]:
                    return self._evaluator.truth(condition, at)
        except (SyntaxError, ValueError):
            pass
        return Doubt("its condition is not Python")

    def _conditional(self, call: ast.Call, name: str, at: Namespace) -> Mark | None:
        """Read a decorator that takes a condition and then a reason."""
        named = {keyword.arg: keyword.value for keyword in call.keywords}
        first = [named[key] for key in ("condition", "pred") if key in named]
        given = [*call.args, *first, *(each for each in named.values() if each not in first)]
        if not given:
            return None
        condition = given[0]
        if name.endswith("disable_with_predicate"):
            condition = (
                condition.body if isinstance(condition, ast.Lambda) else ast.Call(condition, [], [])
            )
        if name.endswith("Unless"):
            condition = ast.UnaryOp(ast.Not(), condition)
        formula = self._evaluator.truth(condition, at)
        reason = message(given[1] if given[1:] else None, at, self._evaluator)
        mark = Mark(formula, "own", reason, wording=ast.unparse(condition))
        return replace(mark, framework="unittest") if _UNITTEST.fullmatch(name) else mark

    def _helper(self, helper: Function, use: ast.expr, at: Namespace) -> Mark | None:
        """Read a decorator of the project's own, or a function that makes one."""
        call = use if isinstance(use, ast.Call) else ast.Call(use, [], [])
        inside = self._evaluator.helpers.enter(helper, call, at)
        if inside is None:
            return None
        if call is not use:
            return self._decorator(helper, inside)
        match _without_docstring(helper.node.body):
            case [ast.Return(ast.expr() as result)]:
                return self._mark(result, inside)
            case [ast.FunctionDef() as inner, ast.Return(ast.Name(name))] if name == inner.name:
                return self._decorator(Function(helper.module, inner), inside)
        return None

    def _decorator(self, decorator: Function, at: Namespace) -> Mark | None:
        names = argument_names(decorator.node)
        at = at.with_unknown(names)
        match _without_docstring(decorator.node.body):
            case [ast.Return(ast.Call(made, [ast.Name(name)], []))] if names == [name]:
                return self._mark(made, at)
            case [ast.FunctionDef() as inner, ast.Return(ast.Name(name))] if name == inner.name:
                if len(names) == 1 and _only_passes_on(inner, names[0]):
                    return self._wrapper(Function(decorator.module, inner), at)
        return None

    def _wrapper(self, wrapper: Function, at: Namespace) -> Mark | None:
        """Read a wrapper that does nothing but skip or call the test."""
        walk, names = _WrapperWalk(self._evaluator, wrapper), argument_names(wrapper.node)
        at = at.with_unknown(names)
        if self._class and not self._class.descendants and names[:1] == ["self"]:
            at = with_instance(self._evaluator, at, self._class)
        guards = wrapper.node.body[:-1]
        walk.block(guards, Position(at))
        inside = statements_in(guards, into_definitions=True)
        if not walk.stops or not all(n in walk.stops or isinstance(n, ast.If) for n in inside):
            return None
        formula = any_of(*(formula for formula, _ in walk.stops.values()))
        self.wrapped.update(walk.stops)
        return Mark(formula, "own", next(iter(walk.stops.values()))[1])


class _WrapperWalk(Walk):
    def __init__(self, evaluator: Evaluator, function: Function) -> None:
        super().__init__(evaluator, function)
        self.stops: dict[ast.stmt, tuple[Formula, str]] = {}

    def on_stop(self, statement: ast.stmt, stop: Stop, here: Position) -> None:
        self.stops[statement] = all_of(self.reached(here), stop.condition), stop.reason


def _items(node: ast.AST) -> list[ast.expr]:
    """Return the items of a list, tuple or set, the values of a dict, or what a call appends."""
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(values=items):
            return items
        case ast.Call(ast.Attribute(attr="append" | "add"), items):
            return items
        case ast.keyword("skips" | "decorators", value):
            return [value]
    return []


def _effect_of(check: Check, entry: ast.expr) -> Effect:
    """Return what a table's entry does, which the decorator that it carries may tell."""
    carried = last_name(entry.args[0]) if isinstance(entry, ast.Call) and entry.args else ""
    if carried in ("toleranceOverride", "precisionOverride"):
        return Effect.TOLERANCE
    return Effect.XFAIL if carried == "expectedFailure" else check.effect


def _only_passes_on(wrapper: ast.FunctionDef, test: str) -> bool:
    """Return whether it keeps the test's name and marks, and ends by passing on every argument."""
    match wrapper.decorator_list, wrapper.body[-1]:
        case [wraps], ast.Return(ast.Call() as call) | ast.Expr(ast.Call() as call):
            passed = [getattr(each, "value", each) for each in (*call.args, *call.keywords)]
            same = list(map(dotted, passed)) == argument_names(wrapper)
            return same and dotted(call.func) == test and last_name(wraps) == "wraps"
    return False


def _without_docstring(body: Sequence[ast.stmt]) -> Sequence[ast.stmt]:
    match body:
        case [ast.Expr(ast.Constant()), *rest]:
            return rest
    return body
