"""Going through a file's classes and functions, for the checks in and on each."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence

from ..logic.formula import TRUE, Formula, all_of
from ..meaning.namespaces import Namespace, argument_names
from ..meaning.parameters import ABSL
from ..source.codebase import Function, ScannedClass
from ..source.modules import FunctionNode, Module, bindings_in, dotted, last_line, last_name, listed
from .bodies import BodySearch
from .checks import Check, Effect, Target
from .decorators import applied_by
from .finder import Finder
from .flow import Position
from .import_time import first_effect
from .marks import Mark, MarkSearch
from .reach import Reach, holds_tests, is_test

_MAY_CHECK = re.compile(rb"\bif\b|kip|^\s*@|^\s*self\.(?P<method>\w+)\(")
_AT_IMPORT = "it acts as the module is imported"


class Search:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._checks = finder.found.checks
        self._codebase = finder.evaluator.codebase
        self._marks = MarkSearch(finder)
        self._holders: dict[Check, Function] = {}
        self._decorated: dict[Check, Function] = {}

    def module(self, module: Module) -> None:
        at = Namespace(module)
        whole = [Target("test", module.name)] if holds_tests(module) else []
        self._scope(module.tree.body, module.name, at, whole)
        self._marks.in_tables(module)

    def forget(self, module: Module) -> None:
        """Drop what was found in a file whose search did not end."""
        for node, check in list(self._checks.items()):
            if check.module is module:
                del self._checks[node]
                self._holders.pop(check, None)

    def finish(self) -> None:
        """Find what each skip reaches, once all the files have been searched."""
        for statement in self._marks.wrapped:
            self._checks.pop(statement, None)
        reach = Reach(self._finder, self._holders)
        reach.trace()
        for check, function in self._decorated.items():
            if not check.obstacle and reach.uses_of(function):
                check.obstacle = f"other code uses `{function.node.name}`"

    def _scope(
        self, body: Sequence[ast.stmt], test: str, at: Namespace, whole: Sequence[Target]
    ) -> None:
        """Search the body of a module or class. `whole` names all the tests in it."""
        holder = ast.FunctionDef("", ast.arguments([], [], None, [], [], None, []), list(body), [])
        holder.lineno, holder.end_lineno = 0, 0
        search = BodySearch(self._finder, Function(at.module, holder), test, is_test=False)
        before = len(self._checks)
        search.run_scope(Position(at))
        for check in list(self._checks.values())[before:]:
            skips_the_file = check in search.at_top and whole and at.owner is None
            # A file that imports this one is skipped with it.
            if skips_the_file and not self._codebase.may_be_imported(at.module):
                self._reach(check, whole)
                if line := first_effect(self._finder.evaluator, at.module, check):
                    check.obstacle = f"it also keeps line {line} from running at import"
            else:
                check.obstacle = check.obstacle or _AT_IMPORT
        once = len(bindings_in(body).get("pytestmark", ())) == 1
        for statement in body:
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
                target = (
                    statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
                )
                for node in listed(statement.value) if dotted(target) == "pytestmark" else ():
                    if found := self._marks.check(node, test, at):
                        self._reach(found[0], whole if once else ())
                if b"marks" in at.module.text_of(statement):
                    for check, _ in self._marks.on_entries(statement, test, at):
                        check.obstacle = "its entry is in a list that any test may use"
        for inner, _ in search.nested:
            self._definition(inner, test, at, at.owner if whole else None)

    def _definition(
        self,
        node: FunctionNode | ast.ClassDef,
        parent: str,
        at: Namespace,
        owner: ScannedClass | None,
    ) -> None:
        test = f"{parent}::{node.name}"
        if isinstance(node, ast.ClassDef):
            cls = self._codebase.classes.get(node)
            whole = [Target("source", cls.source)] if cls else []
            self._decorators(node, test, at, whole, cls)
            inside = Namespace(at.module, at.names, cls).with_unknown(bindings_in(node.body))
            self._scope(node.body, test, inside, whole)
            return
        function = Function(at.module, node, owner)
        bindings = (owner.members if owner else at.module.bindings).get(node.name, [])
        named = bindings == [node] and (owner is not None or parent == at.module.name)
        reached = [Target("source", test)] if named and is_test(node) else []
        for check in self._decorators(node, test, at, reached, None):
            self._decorated[check] = function
        self._body(function, test, at, named)

    def _last_line_to_search(self, function: Function) -> int:
        """Return the last line that may hold a check, or 0. In most tests it is an early one."""
        may_know = self._finder.evaluator.vocabulary.may_know
        for line in range(last_line(function.node), function.node.lineno - 1, -1):
            for found in _MAY_CHECK.finditer(function.module.lines[line - 1]):
                if not found["method"] or may_know("skips", found["method"].decode()):
                    return line
        return 0

    def _body(self, function: Function, test: str, around: Namespace, named: bool) -> None:
        node = function.node
        if not (until := self._last_line_to_search(function)):
            return
        # The arguments count as unknown here, since what is found must hold for every caller.
        names = argument_names(node)
        outer = {} if function.owner else around.names
        at = Namespace(function.module, outer, function.owner).with_unknown(names)
        search = BodySearch(self._finder, function, test, is_test(node) and not _is_wrapper(node))
        before = len(self._checks)
        # `Reach` finds the work that comes before each check, so this walk need not look for it.
        search.run_until(until, Position(at, obstacle="it is in a function"))
        for check in list(self._checks.values())[before:]:
            if check.effect in (Effect.SKIP, Effect.RETURN) and not check.obstacle:
                if named:
                    self._holders[check] = function
                else:
                    check.obstacle = "it is in a function that no rule can name"
        changing = [name for name, values in bindings_in(node.body).items() if len(values) > 1]
        for inner, there in search.nested:
            there = there.with_unknown((*changing, *names))
            self._definition(inner, test, Namespace(there.module, there.names), None)

    def _decorators(
        self,
        node: FunctionNode | ast.ClassDef,
        test: str,
        at: Namespace,
        reached: Sequence[Target],
        cls: ScannedClass | None,
    ) -> Iterable[Check]:
        checks = []
        for index, decorator in enumerate(node.decorator_list):
            lines = at.module.text_of(decorator)
            if b"else" in lines:
                self._finder.switches(decorator, lines, test, Position(at))
            if found := self._marks.check(decorator, test, at):
                check, mark = found
                above, below = (
                    [name for each in part for name in applied_by(self._finder.evaluator, each, at)]
                    for part in (node.decorator_list[:index], node.decorator_list[index + 1 :])
                )
                check.obstacle = check.obstacle or _misplaced(mark, node, above, below, cls)
                self._reach(check, reached)
                checks.append(check)
            elif b"marks" in lines:
                for check, entry in self._marks.on_entries(decorator, test, at):
                    self._reach(check, reached, entry)
                    checks.append(check)
        return checks

    @staticmethod
    def _reach(check: Check, reached: Sequence[Target], entry: Formula = TRUE) -> None:
        check.reach = [(target, all_of(check.formula, entry)) for target in reached]
        if not reached:
            check.obstacle = "it is not on a test that a rule can name"


def _is_wrapper(node: FunctionNode) -> bool:
    return any("wraps" in last_name(each) for each in node.decorator_list)


def _misplaced(
    mark: Mark,
    node: FunctionNode | ast.ClassDef,
    above: Sequence[str],
    below: Sequence[str],
    cls: ScannedClass | None,
) -> str:
    """Say why the decorator may not work in this place, or return the empty text if it does.

    `above` and `below` hold the full names of the libraries' decorators around it.
    """
    if mark.framework == "pytest" and any(name.startswith("tensorflow.") for name in above):
        return "a decorator of TensorFlow's above it may drop the mark"
    kinds = {name.rpartition(".")[2] for name in below}
    if isinstance(node, ast.ClassDef):
        if mark.framework == "own":
            return "the decorator may be only for functions, and hide a class from pytest"
        if mark.framework == "unittest" and cls is not None and not cls.may_be_test_case:
            return "pytest ignores unittest's skips on a class that is no TestCase"
        if cls and cls.may_be_test_case and "parameterize" in kinds:
            return "it stands above `parameterize`, so it does not reach a TestCase's cases"
    elif mark.framework != "unittest" and kinds & {*ABSL, "parameterized_filterable"}:
        return "it stands above absl's decorator, so it does not reach the tests that absl makes"
    return ""
