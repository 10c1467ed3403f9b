"""Which tests reach each skip, and under what condition.

Each test and set-up method is walked once for every class that has it, into the helpers that it
calls. A rule can replace a skip only if these walks followed every use of its function.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from ...core.grouping import grouped
from ..logic.formula import Formula, all_of, any_of
from ..meaning.parameters import names_at_start
from ..source.codebase import Function, ScannedClass
from ..source.modules import (
    FunctionNode,
    Module,
    dotted,
    first_line,
    is_fixture,
    last_line,
    last_name,
)
from ..source.resolver import Definition
from .checks import Check, Target
from .finder import Finder
from .flow import Position, Stop, Walk

_UNITTEST_SET_UP = ("setUp", "setUpClass")
_PYTEST_SET_UP = ("setup_method", "setup_class")
_MODULE_SET_UP = ("setUpModule", "setup_module")


def is_test(node: FunctionNode) -> bool:
    return node.name.startswith("test") and not is_fixture(node)


def is_autouse(node: FunctionNode) -> bool:
    match node.decorator_list:
        case [ast.Call(keywords=keywords) as call] if last_name(call) == "fixture":
            given = {keyword.arg: getattr(keyword.value, "value", None) for keyword in keywords}
            return given.get("autouse") is True and given.get("scope") not in ("session", "package")
    return False


def _targets(classes: Iterable[ScannedClass], test: str) -> Iterator[Target]:
    """Name the test in just these classes. A ``source`` covers subclasses, unless excepted."""
    chosen = list(classes)
    covered: set[ScannedClass] = set()
    suffix = f"::{test}" if test else ""
    for cls in sorted(chosen, key=lambda each: len(each.mro)):
        if cls not in covered:
            inheriting = [
                each for each in cls.descendants if each.provider(test) is cls.provider(test)
            ]
            others = [each for each in inheriting if each not in chosen]
            below = {each for other in others for each in other.descendants}
            covered |= {cls, *inheriting} - below
            excepted = tuple(each.source + suffix for each in others if each not in below)
            yield Target("source", cls.source + suffix, excepted)


class Reach:
    def __init__(self, finder: Finder, holders: Mapping[Check, Function]) -> None:
        """`holders` gives the top-level function or method that holds each skip or return."""
        self.finder = finder
        self._holders = holders
        self._codebase = finder.evaluator.codebase
        self.uses_of = cache(self._uses_of)
        self._mentions = cache(self._find_mentions)
        self.followed: dict[ast.AST, bool] = {}
        """For the name in each call that was met, whether it was followed every time."""
        self.leads_to_a_check = self._callers_of(set(holders.values()))
        self.firings: dict[Check, list[Formula]] = {}
        """The conditions under which the test that is being walked reaches each check."""

    def trace(self) -> None:
        """Fill in the `reach` of each check, or its `obstacle`."""
        found: dict[tuple[Check, str], dict[ScannedClass, Formula]] = defaultdict(dict)
        for module in self._codebase.modules:
            for function, target in self._functions(module):
                for check, formula in self._fire(function, None):
                    check.reach.append((target, formula))
        for cls in self._codebase.classes.values():
            for function in self._methods(cls):
                test = function.node.name if is_test(function.node) else ""
                for check, formula in self._fire(function, cls):
                    earlier = found[check, test].get(cls)
                    found[check, test][cls] = any_of(earlier, formula) if earlier else formula
        for (check, test), by_class in found.items():
            ways = {cls: self.finder.simplifier.ways(formula) for cls, formula in by_class.items()}
            for classes in grouped(ways, ways.get).values():
                check.reach += [(each, by_class[classes[0]]) for each in _targets(classes, test)]
        for check, function in self._holders.items():
            if not check.obstacle and not self._is_traced(function):
                check.obstacle = f"not every use of `{function.node.name}` could be followed"

    def _functions(self, module: Module) -> Iterator[tuple[Function, Target]]:
        for name in module.bindings:
            node = Definition(module, name).only
            if isinstance(node, FunctionNode) and node in self.leads_to_a_check:
                if is_test(node):
                    yield Function(module, node), Target("source", f"{module.name}::{name}")
                elif (name in _MODULE_SET_UP or is_autouse(node)) and holds_tests(module):
                    yield Function(module, node), Target("test", module.name)

    def _methods(self, cls: ScannedClass) -> Iterator[Function]:
        """Yield the tests and set-up methods of a class that may lead to a check."""
        set_up = (*_PYTEST_SET_UP, *(_UNITTEST_SET_UP if cls.may_be_test_case else ()))
        for owner in cls.lineage:
            for name, bindings in owner.members.items():
                node = bindings[-1]
                if (
                    isinstance(node, FunctionNode)
                    and node in self.leads_to_a_check
                    and cls.provider(name) is owner
                    and (is_test(node) or name in set_up or is_autouse(node))
                ):
                    yield Function(owner.module, node, owner)

    def _fire(
        self, function: Function, cls: ScannedClass | None
    ) -> Iterator[tuple[Check, Formula]]:
        """Walk one test or set-up function, and return each check's condition for firing there."""
        self.firings = defaultdict(list)
        sets_up = not is_test(function.node)
        obstacle = ""
        if sets_up and cls and function.owner and cls.behind_unscanned(function.owner):
            obstacle = f"a base of `{cls.node.name}` that was not scanned may hide it"
        elif function.owner and len(function.owner.members[function.node.name]) > 1:
            obstacle = f"`{function.node.name}` is defined more than once"
        start = Position(names_at_start(self.finder.evaluator, function, cls), obstacle=obstacle)
        _Trace(self, function, sets_up, is_entry=True).run(start)
        return ((check, any_of(*formulas)) for check, formulas in self.firings.items())

    def _callers_of(self, functions: set[Function]) -> set[FunctionNode]:
        pending, seen = list(functions), set(functions)
        while pending:
            for _, caller in self.uses_of(pending.pop()):
                if caller is not None and caller not in seen:
                    seen.add(caller)
                    pending.append(caller)
        return {function.node for function in seen}

    def _is_traced(self, start: Function) -> bool:
        """Return whether every use of the function was followed, and every use of its callers."""
        pending, seen = [start], {start}
        while pending:
            for use, caller in self.uses_of(function := pending.pop()):
                if caller is not None and self._is_elsewhere(use, caller, function):
                    continue
                if caller is None or not self.followed.get(use, False):
                    return False
                if caller not in seen:
                    seen.add(caller)
                    pending.append(caller)
        return True

    @staticmethod
    def _is_elsewhere(use: ast.AST, caller: Function, function: Function) -> bool:
        """Return whether the use is a ``super()`` call that never leads to the function."""
        if not (
            isinstance(use, ast.Attribute) and last_name(use.value) == "super" and caller.owner
        ):
            return False
        return all(
            cls.provider(use.attr, after=caller.owner) is not function.owner
            for cls in (caller.owner, *caller.owner.descendants)
        )

    def _uses_of(self, function: Function) -> list[tuple[ast.AST, Function | None]]:
        """Return each mention that may mean the function, and the function that holds it."""
        name, owner = function.node.name, function.owner
        family = set(owner.family if owner else ())
        modules = {cls.module for cls in family} if owner else self._codebase.mentioning(name)
        uses: list[tuple[ast.AST, Function | None]] = []
        is_helper = not (is_test(function.node) or name in (*_UNITTEST_SET_UP, *_PYTEST_SET_UP))
        for module in sorted(modules, key=lambda each: each.name):
            if (module is function.module or owner) and is_helper:
                uses += [(key, None) for key in _computed_mentions(module, name)]
            if module.text.count(name) <= (module is function.module):
                continue
            for node, caller in self._mentions(module, name):
                if owner is None:
                    _, definition = self._codebase.resolve(module, dotted(node))
                    if definition is not None and definition.only is not function.node:
                        continue
                elif isinstance(node, ast.Attribute):
                    base = node.value
                    on_self = dotted(base) in ("self", "cls") or last_name(base) == "super"
                    if on_self and caller and caller.owner and caller.owner not in family:
                        continue
                    named = self._codebase.class_named(module, base)
                    if named is not None and named.provider(name) is not owner:
                        continue
                elif caller is not None:
                    continue
                uses.append((node, caller))
        return uses

    def _find_mentions(self, module: Module, name: str) -> list[tuple[ast.AST, Function | None]]:
        lines = [number for number, line in enumerate(module.lines, 1) if name.encode() in line]
        aliases = set(re.findall(rf"\b{name}\s+as\s+(\w+)", module.text))
        found: list[tuple[ast.AST, Function | None]] = []

        def search(node: ast.stmt, owner: ScannedClass | None) -> None:
            first = first_line(node)
            if aliases <= {name} and not any(first <= line <= last_line(node) for line in lines):
                return
            if isinstance(node, ast.ClassDef) and node in self._codebase.classes:
                for statement in node.body:
                    search(statement, self._codebase.classes[node])
                return
            caller = Function(module, node, owner) if isinstance(node, FunctionNode) else None
            found.extend(
                (each, caller)
                for each in ast.walk(node)
                if (isinstance(each, ast.Attribute) and each.attr == name)
                or (isinstance(each, ast.Name) and each.id in (name, *aliases))
                or (isinstance(each, ast.Constant) and each.value == name)
            )

        for statement in module.tree.body:
            search(statement, None)
        return found


def _computed_mentions(module: Module, name: str) -> Iterator[ast.expr]:
    """Yield each key that may turn out to be the name, as in ``getattr(self, f"need_{what}")``."""
    for key in module.computed_names:
        parts = key.values if isinstance(key, ast.JoinedStr) else [key]
        texts = (re.escape(str(p.value)) if isinstance(p, ast.Constant) else ".*" for p in parts)
        if re.fullmatch("".join(texts), name):
            yield key


def holds_tests(module: Module) -> bool:
    """Return False for a file whose fixtures and marks serve other files."""
    tests = [name for name in module.bindings if "test" in name.lower() and name != "pytest"]
    own = any(isinstance(b, FunctionNode | ast.ClassDef) for n in tests for b in module.bindings[n])
    return own and module.path.name not in ("conftest.py", "__init__.py")


class _Trace(Walk):
    def __init__(self, reach: Reach, function: Function, sets_up: bool, is_entry: bool) -> None:
        super().__init__(reach.finder.evaluator, function, sets_up)
        self._reach = reach
        self._is_entry = is_entry

    def on_stop(self, statement: ast.stmt, stop: Stop, here: Position) -> None:
        self._fire(statement, all_of(self.reached(here), stop.condition), here.obstacle)

    def on_leave(self, statement: ast.Return | ast.Continue, here: Position) -> None:
        elsewhere = "" if self._is_entry else "another test calls this one"
        self._fire(statement, self.reached(here), here.obstacle or elsewhere)

    def _fire(self, statement: ast.stmt, formula: Formula, obstacle: str) -> None:
        if (check := self._reach.finder.found.checks.get(statement)) is not None:
            self._reach.firings[check].append(formula)
            check.obstacle = check.obstacle or obstacle

    def follow(self, call: ast.Call, here: Position) -> Position | None:
        helper = self.evaluator.helpers.function(call.func, here.at)
        followed = self._reach.followed
        followed[call.func] = followed.get(call.func, True) and helper is not None
        if helper is None or helper.node not in self._reach.leads_to_a_check:
            return None
        inside = self.evaluator.helpers.enter(helper, call, here.at)
        is_generator = any(isinstance(n, ast.Yield | ast.YieldFrom) for n in ast.walk(helper.node))
        if inside is None or is_generator:
            followed[call.func] = False
            return None
        start = Position(inside, obstacle=here.obstacle, callers=(self.reached(here),))
        end = _Trace(self._reach, helper, self.sets_up, is_entry=False).run(start)
        return replace(here, obstacle=end.obstacle)
