"""Finding the checks in the body of one function, without regard to who calls it."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...core.status import Status
from ..logic.formula import TRUE, Doubt, Formula, about_device, all_of
from ..meaning.namespaces import Namespace
from ..meaning.values import tells_of_device
from ..source.codebase import Function
from ..source.modules import (
    FunctionNode,
    bound_by,
    first_line,
    last_line,
    last_name,
    quoted,
    statements_in,
)
from .checks import Arm, Check, Effect
from .finder import OBSTACLES, TOLERANCE_NAME, Finder, is_removable, joined
from .flow import Position, Stop, Walk, wording_of

_SIMPLE = (ast.Assign, ast.Expr, ast.Import, ast.ImportFrom, ast.Pass)
_MAY_CHECK = re.compile(rb"else|kip|xfail")
_SKIPS_A_MODULE = re.compile(r"allow_module_level=True|SkipTest")


class BodySearch(Walk):
    def __init__(self, finder: Finder, function: Function, test: str, is_test: bool) -> None:
        super().__init__(finder.evaluator, function)
        self._finder = finder
        self._found = finder.found
        self._module = function.module
        self._test = test
        self._is_test = is_test
        self._arms: dict[ast.stmt, tuple[Arm, Sequence[ast.stmt]]] = {}
        self._exit_wording: list[str] = []
        """The conditions under which a helper has not returned yet, in the source's words."""
        self._forks: list[tuple[ast.If, Formula, Position]] = []
        self._guard_clauses: list[ast.stmt] = []
        """A helper's early returns. If a skip follows, they are only a part of its condition."""
        self._stopping: set[ast.stmt] = set()
        self.at_top: list[Check] = []
        """The skips that, in the body of a module, would skip all of it."""
        self.nested: list[tuple[FunctionNode | ast.ClassDef, Namespace]] = []
        """The functions and classes defined in it, each with the names that it can see."""

    def run_until(self, line: int, here: Position) -> None:
        """Walk the statements of the function that start by this line."""
        body = [each for each in self.function.node.body if first_line(each) <= line]
        self.wanted = self._read_by_checks(body)
        self.block(body, self.start(here))
        self._judge_forks()

    def _read_by_checks(self, body: Sequence[ast.stmt]) -> set[str]:
        """Return the variables that a check may depend on. Most others only hold a test's data."""
        pending: list[ast.AST] = []
        values: dict[str, list[ast.expr]] = defaultdict(list)
        for statement in statements_in(body, into_definitions=False):
            if isinstance(statement, FunctionNode | ast.ClassDef):
                pending.append(statement)
            elif isinstance(statement, ast.If) or self._may_hold_a_check(statement):
                parts = ast.iter_child_nodes(statement)
                pending += (each for each in parts if isinstance(each, ast.expr | ast.withitem))
            for name, binding in bound_by(statement):
                values[name] += [binding] if isinstance(binding, ast.expr) else []
        wanted: set[str] = set()
        while pending:
            names = {each.id for each in ast.walk(pending.pop()) if isinstance(each, ast.Name)}
            wanted |= names
            pending += (value for name in names for value in values.pop(name, ()))
        return wanted

    def _may_hold_a_check(self, statement: ast.stmt) -> bool:
        called = last_name(statement.value) if isinstance(statement, ast.Expr) else ""
        may_know = self.evaluator.vocabulary.may_know
        return bool(_MAY_CHECK.search(self._module.text_of(statement))) or may_know("skips", called)

    def run_scope(self, here: Position) -> None:
        """Walk the body of a module or class, in which the names are not local variables."""
        for statement in self.function.node.body:
            self.block([statement], here)
        self._judge_forks()

    def _judge_forks(self) -> None:
        for statement, test, position in self._forks:
            self._judge_fork(statement, test, position)

    def on_statement(self, statement: ast.stmt, here: Position) -> None:
        if isinstance(statement, FunctionNode | ast.ClassDef):
            self.nested.append((statement, here.at))
        elif b"else" in (lines := self._module.text_of(statement)):
            own_lines = b"" if isinstance(statement, ast.If) else lines
            self._finder.switches(statement, own_lines, self._test, here)

    def on_fork(self, statement: ast.If, test: Formula, here: Position) -> None:
        for taken_if, body in ((True, statement.body), (False, statement.orelse)):
            self._arms.update(dict.fromkeys(body, (Arm(statement, taken_if), body)))
        if about_device(test):
            self._forks.append((statement, test, here))

    def on_stop(self, statement: ast.stmt, stop: Stop, here: Position) -> None:
        guards = all_of(*here.guards, stop.condition)
        self._found.note_unknown(guards)
        # In a helper, "if not is_hip: return" is the condition of the skips that follow.
        inherited = [] if self._is_test else self._exit_wording
        if not about_device(guards) and not inherited:
            return
        for clause in self._guard_clauses:
            self._found.checks.pop(clause, None)
        check = self._check(statement, Effect.SKIP, here, whole_arm=stop.condition == TRUE)
        own = [] if stop.condition == TRUE else [ast.unparse(statement)]
        check.condition = joined([*inherited, *here.wording, *own])
        check.formula = all_of(check.formula, stop.condition)
        check.reason = stop.reason
        if not here.obstacle and _SKIPS_A_MODULE.search(ast.unparse(statement)):
            self.at_top.append(check)
        if stop.is_xfail:
            check.status = Status.SKIP

    def on_leave(self, statement: ast.Return | ast.Continue, here: Position) -> None:
        if not about_device(all_of(*here.guards)):
            return
        if isinstance(statement, ast.Continue):
            check = self._check(statement, Effect.CONTINUE, here)
            check.silent, check.obstacle = True, OBSTACLES[Effect.CONTINUE]
            return
        if not self._is_test:
            whole = ast.parse(joined(here.wording), mode="eval").body
            self._exit_wording.append(wording_of(whole, False))
        if statement.value is not None and ast.unparse(statement.value) != "None":
            return
        check = self._check(statement, Effect.RETURN, here)
        check.silent = self._is_test
        if self._is_test:
            check.obstacle = self._computed_before(statement)
        else:
            check.obstacle = OBSTACLES[Effect.RETURN]
            rest = self._module.lines[statement.lineno : last_line(self.function.node)]
            check.silent = b"assert" in b"".join(rest)
            if not check.silent:
                self._guard_clauses.append(statement)
                if not any(line.strip() not in (b"", b"pass") for line in rest):
                    del self._found.checks[statement]

    def _computed_before(self, leaving: ast.Return) -> str:
        """Name a call that the test makes before it returns. The test would fail if that raised."""
        at = Namespace(self._module)
        for statement in statements_in(self.function.node.body, into_definitions=False):
            if statement is leaving:
                break
            is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
            for node in ast.walk(statement) if is_assignment else ():
                if isinstance(node, ast.Call) and not tells_of_device(
                    self.evaluator.value(node, at)
                ):
                    return f"the test calls {quoted(node.func)} before it"
        return ""

    def _check(
        self, statement: ast.stmt, effect: Effect, here: Position, whole_arm: bool = True
    ) -> Check:
        self._stopping.add(statement)
        cut: Arm | ast.stmt = statement
        first, last = statement.lineno, last_line(statement)
        line = first
        if statement in self._arms:
            arm, body = self._arms[statement]
            before = body[: body.index(statement)]
            if whole_arm and all(isinstance(each, _SIMPLE) for each in before):
                cut, line = arm, arm.fork.lineno
                first, last = line if arm.taken_if else body[0].lineno, last_line(body[-1])
        check = Check(
            self._module,
            line,
            self._test,
            effect,
            joined(here.wording),
            self.reached(here),
            cut,
            range(first, last + 1),
        )
        if isinstance(cut, Arm) and not all(map(is_removable, [cut.fork.test, *body])):
            check.formula = Doubt("it assigns a variable", device=True)
        self._found.checks[statement] = check
        return check

    def _judge_fork(self, statement: ast.If, test: Formula, here: Position) -> None:
        """Note an ``if`` that asks about the device, unless it only leads to other checks."""
        own = {each for each, _, _ in self._forks}
        arms = (statement.body, statement.orelse)
        if any(each in self._stopping for arm in arms for each in arm[-1:]):
            return
        work = [each for arm in arms for each in self._work(arm, statement, own)]
        if work:
            lines = b"".join(map(self._module.text_of, work))
            assigns = all(
                isinstance(each, ast.Assign | ast.AugAssign | ast.Return) for each in work
            )
            effect = Effect.VALUE if assigns else Effect.PART
            if assigns and TOLERANCE_NAME.search(lines):
                effect = Effect.TOLERANCE
            self._finder.fork(statement, test, effect, self._test, here)
        elif is_removable(statement) and not self._finder.simplifier.ways(
            all_of(*here.guards, test)
        ):
            self._found.dead_arms.add(Arm(statement, True))

    def _work(
        self, block: Sequence[ast.stmt], fork: ast.If, own: set[ast.If]
    ) -> Iterator[ast.stmt]:
        """Yield the statements of a branch that are no checks, and do not only serve one."""
        for statement in block:
            if statement in self._stopping:
                return
            if isinstance(statement, ast.If):
                for arm in () if statement in own else (statement.body, statement.orelse):
                    if not arm or arm[-1] not in self._stopping:
                        yield from self._work(arm, statement, own)
            elif self._only_serves_checks(statement, fork):
                self._found.setup_of_checks.add(statement)
            elif not isinstance(statement, ast.Pass):
                yield statement

    def _only_serves_checks(self, statement: ast.stmt, fork: ast.If) -> bool:
        """Return whether it stores a fact about the device that only this ``if`` uses."""
        match statement:
            case ast.Assign([ast.Name(name)], value) if self.function.node.name:
                calls = [each for each in ast.walk(value) if isinstance(each, ast.Call)]
                at = Namespace(self._module)
                if all(self.evaluator.in_vocabulary("", call, at) for call in calls):
                    return 1 < _uses(name, fork) == _uses(name, self.function.node)
        return False


def _uses(name: str, code: ast.AST) -> int:
    return sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(code))
