"""Walking a body, to learn under which condition each skip, return and branch is reached."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..logic.formula import TRUE, Doubt, Formula, Not, all_of
from ..meaning.comparisons import truth
from ..meaning.evaluation import Evaluator
from ..meaning.namespaces import Namespace, local
from ..meaning.values import Choice, Known, Value, tells_of_device
from ..source.codebase import Function
from ..source.modules import (
    FunctionNode,
    bindings_in,
    blocks_of,
    callee_of,
    dotted,
    last_name,
    quoted,
    statements_in,
)

_STOPS = re.compile(
    r"(.*\.)?(skipTest|SkipTest)|pytest\.(skip|xfail)(\.Exception)?|_pytest\.outcomes\.(skip|xfail)"
)
_ASSERTION = re.compile(r"(?i)assert|check(?!point|ify)|verify|compare|^_?test|raises|warns|^fail")
_HARMLESS = re.compile(
    r"(?i).*(skip|seed|setup|enter_?context|cleanup).*|print|info|debug|warn(ing)?"
)
_REASON_NAMES = ("reason", "skip_reason", "msg", "message", "skip_message")


@dataclass(frozen=True, slots=True)
class Position:
    """What is known on reaching a statement."""

    at: Namespace
    guards: tuple[Formula, ...] = ()
    """The conditions of the ``if``s around it."""
    tests: tuple[tuple[ast.expr, bool], ...] = ()
    """The same conditions as the source has them, each with whether it holds here."""
    obstacle: str = ""
    """Why skipping from here differs from skipping before the test starts."""
    callers: tuple[Formula, ...] = ()
    """The condition under which the helper that holds it is called."""

    @property
    def wording(self) -> list[str]:
        return [wording_of(test, holds) for test, holds in self.tests]


@dataclass(frozen=True, slots=True)
class Stop:
    """A statement that skips the test."""

    condition: Formula = TRUE
    """Where it skips. That is everywhere, unless it calls a helper from the vocabulary."""
    reason: str = ""
    is_xfail: bool = False


def reason_in(arguments: dict[str, Value]) -> str:
    given = (arguments.get(name) for name in _REASON_NAMES)
    return next((v.value for v in given if isinstance(v, Known) and isinstance(v.value, str)), "")


def message(node: ast.expr | None, at: Namespace, evaluator: Evaluator) -> str:
    """Return a skip's reason. The fields of an f-string stay as they are written."""
    match node:
        case ast.JoinedStr(parts):
            return "".join(message(part, at, evaluator) for part in parts)
        case ast.FormattedValue(value):
            return f"{{{ast.unparse(value)}}}"
        case ast.BinOp(left, ast.Mod()) | ast.Call(ast.Attribute(left, "format")):
            return message(left, at, evaluator)
        case ast.BinOp(left, ast.Add(), right):
            return message(left, at, evaluator) + message(right, at, evaluator)
    text = evaluator.value(node, at) if node else None
    return text.value if isinstance(text, Known) and isinstance(text.value, str) else ""


def wording_of(test: ast.expr, holds: bool) -> str:
    match holds, test:
        case False, ast.UnaryOp(ast.Not(), negated):
            return ast.unparse(negated)
    return ast.unparse(test if holds else ast.UnaryOp(ast.Not(), test))


class Walk:
    """One pass through one function. Subclasses listen through the ``on_`` methods."""

    def __init__(self, evaluator: Evaluator, function: Function, sets_up: bool = False) -> None:
        self.evaluator = evaluator
        self.function = function
        self.sets_up = sets_up
        """The function runs before the test, so only an assertion counts as a part of the test."""
        self.exits: list[Formula] = []
        """The conditions under which the function has been left so far."""
        self.wanted: set[str] | None = None
        """The variables whose values the walk needs, if it does not need them all."""
        self._enclosed = 0
        """How many loops and ``with``, ``try`` or ``match`` blocks surround the statement."""
        self._unsteady = set(_assigned_in_passing(function))
        self._work_left = ""
        """The obstacle from a branch that did some work and then left. The caller inherits it."""

    def on_stop(self, statement: ast.stmt, stop: Stop, here: Position) -> None: ...

    def on_leave(self, statement: ast.Return | ast.Continue, here: Position) -> None: ...

    def on_fork(self, statement: ast.If, test: Formula, here: Position) -> None: ...

    def on_statement(self, statement: ast.stmt, here: Position) -> None: ...

    def follow(self, call: ast.Call, here: Position) -> Position | None:
        """A subclass may walk into the called helper, and then returns the position after it."""
        return None

    def reached(self, here: Position) -> Formula:
        return all_of(*here.callers, *here.guards, *map(Not, self.exits))

    def start(self, here: Position) -> Position:
        """Return the position at the top of the function, where its variables are not yet known."""
        own = bindings_in(self.function.node.body).keys() - here.at.names.keys()
        return replace(here, at=here.at.with_unknown(own))

    def run(self, here: Position) -> Position:
        end = self.block(self.function.node.body, self.start(here))
        return replace(end, obstacle=end.obstacle or self._work_left)

    def block(self, body: Sequence[ast.stmt], here: Position) -> Position:
        for statement in body:
            self.on_statement(statement, here)
            here = self._statement(statement, here)
        return here

    def stop_in(self, statement: ast.stmt, at: Namespace) -> Stop | None:
        match statement:
            case ast.Expr(ast.Call() as node) | ast.Return(ast.Call() as node):
                raised = False
            case ast.Raise(ast.Call() | ast.Name() | ast.Attribute() as node):
                raised = True
            case _:
                return None
        callee = callee_of(node)
        name = self.evaluator.full_name(callee, at)[0] or dotted(callee)
        if _STOPS.fullmatch(name) and (raised or not name.endswith(("SkipTest", "Exception"))):
            given = [*getattr(node, "args", ()), *(k.value for k in getattr(node, "keywords", ()))]
            reason = message(given[0] if given else None, at, self.evaluator)
            return Stop(reason=reason, is_xfail="xfail" in name)
        is_statement = isinstance(statement, ast.Expr) and name.startswith("self.")
        if is_statement and (found := self.evaluator.in_vocabulary("skips", node, at)):
            return Stop(truth(found[0]), reason_in(found[1]))
        return None

    def ends(self, block: Sequence[ast.stmt], at: Namespace) -> bool:
        """Return whether the block's last statement always skips or returns."""
        stop = self.stop_in(block[-1], at) if block else None
        return bool(block) and (
            isinstance(block[-1], ast.Return) or (stop is not None and stop.condition == TRUE)
        )

    def _statement(self, statement: ast.stmt, here: Position) -> Position:
        if (stop := self.stop_in(statement, here.at)) is not None:
            self.on_stop(statement, stop, here)
            return here
        if isinstance(statement, ast.If):
            return self._fork(statement, here)
        if isinstance(statement, ast.Return | ast.Continue):
            self.on_leave(statement, here)
        if isinstance(statement, ast.Return | ast.Raise):
            unsure = [Doubt("it may have returned before")] if self._enclosed else []
            self.exits.append(all_of(*here.guards, *unsure))
            return here
        if isinstance(statement, FunctionNode | ast.ClassDef):
            return replace(here, at=self.evaluator.after(statement, here.at))
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            followed = self.follow(statement.value, here)
            if followed is not None:
                return followed
        obstacle = here.obstacle or self._work_in(statement)
        at = self.evaluator.after(statement, here.at, self.wanted)
        at = at.with_unknown(name for name in self._unsteady if name in at.names)
        here = replace(here, at=at, obstacle=obstacle)
        return self._compound(statement, here) if any(blocks_of(statement)) else here

    def _fork(self, statement: ast.If, here: Position) -> Position:
        test = self.evaluator.truth(statement.test, here.at)
        self.on_fork(statement, test, here)
        if b":=" in self.function.module.text_of(statement.test):
            here = replace(here, at=_forgetting(here.at, [], statement.test))
        then = self._arm(statement, True, test, here)
        # A first arm that skips or returns never gets past here, so the rest needs no guard.
        if self.ends(statement.body, here.at):
            return self.block(statement.orelse, here)
        otherwise = self._arm(statement, False, Not(test), here) if statement.orelse else here
        if self.ends(statement.orelse, here.at):
            return replace(here, at=then.at, obstacle=then.obstacle)
        changed = {
            name: _either(name, test, value, otherwise.at.names.get(name, local(name)))
            for name, value in then.at.names.items()
            if value is not otherwise.at.names.get(name)
        }
        obstacle = then.obstacle or otherwise.obstacle
        return replace(here, at=here.at.with_names(changed), obstacle=obstacle)

    def _arm(self, fork: ast.If, taken_if: bool, guard: Formula, here: Position) -> Position:
        body, tests = fork.body if taken_if else fork.orelse, (*here.tests, (fork.test, taken_if))
        inside = replace(here, guards=(*here.guards, guard), tests=tests)
        end = self.block(body, inside)
        # A rule for a later check must not cut short the work that this arm does before it skips.
        if end.obstacle != here.obstacle and self.ends(body, here.at):
            self.exits.append(all_of(*inside.guards))
            self._work_left = self._work_left or end.obstacle
        return end

    def _compound(self, statement: ast.stmt, here: Position) -> Position:
        """Walk a loop, ``with``, ``try`` or ``match``. Its blocks may run in part, or often."""
        kind = type(statement).__name__.lower().removeprefix("async").removesuffix("star")
        at = _forgetting(here.at, [statement], statement)
        within = f"it is inside a `{kind}` block"
        obstacle = here.obstacle
        self._enclosed += 1
        for block in blocks_of(statement):
            self.block(block, replace(here, at=at, obstacle=within))
            work = map(self._work_in, statements_in(block, into_definitions=False))
            obstacle = obstacle or next(filter(None, work), "")
        self._enclosed -= 1
        return replace(here, at=at, obstacle=obstacle)

    def _work_in(self, statement: ast.stmt) -> str:
        """Say what the statement itself does that would be lost if a rule skipped the test."""
        if isinstance(statement, ast.Assert):
            return "an assertion comes before it"
        if isinstance(statement, FunctionNode | ast.ClassDef):
            return ""
        for part in ast.iter_child_nodes(statement):
            for node in ast.walk(part) if isinstance(part, ast.expr | ast.withitem) else ():
                if isinstance(node, ast.Yield | ast.YieldFrom):
                    return "it comes after a `yield`"
                name = last_name(node) if isinstance(node, ast.Call) else ""
                if _ASSERTION.search(name) and name != "test_device_matches":
                    return "an assertion comes before it"
        match statement:
            case ast.Expr(ast.Call() as call) if not _HARMLESS.fullmatch(last_name(call)):
                return "" if self.sets_up else f"the test calls {quoted(call.func)} before it"
        return ""


def _assigned_in_passing(function: Function) -> Iterator[str]:
    """Yield the variables that an inner function or a ``:=`` may assign within a statement."""
    text = function.module.text_of(function.node) if function.node.name else b""
    for node in ast.walk(function.node) if b"nonlocal" in text or b":=" in text else ():
        if isinstance(node, ast.Nonlocal):
            yield from node.names
        elif isinstance(node, ast.NamedExpr):
            yield node.target.id


def _either(name: str, test: Formula, then: Value, otherwise: Value) -> Value:
    """Return a variable's value after an ``if``. A nested choice counts as unknown."""
    # Otherwise each further `if` could double the size of the value.
    if any(isinstance(each, Doubt | Choice) for each in (then, otherwise)):
        return local(name, tells_of_device(then) or tells_of_device(otherwise))
    return Choice(test, then, otherwise)


def _forgetting(at: Namespace, statements: Sequence[ast.stmt], code: ast.AST) -> Namespace:
    """Forget the values of the variables that the code assigns, or may change in place."""
    names = set(bindings_in(statements))
    for node in ast.walk(code):
        match node:
            case ast.NamedExpr(ast.Name(name)):
                names.add(name)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))) | (
                ast.Subscript(ast.Name(name), _, ast.Store())
                | ast.Attribute(ast.Name(name), _, ast.Store())
            ) if name in at.names:
                names.add(name)
    return at.with_unknown(names)
