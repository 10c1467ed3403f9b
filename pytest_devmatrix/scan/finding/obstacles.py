"""Finding the tests on which a rule would not act like a check, whatever its condition."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from ...plugin.config.options import MARKER
from ..meaning.evaluation import Evaluator
from ..meaning.namespaces import Namespace, argument_names
from ..source.codebase import ScannedClass
from ..source.modules import (
    Binding,
    FunctionNode,
    Module,
    callee_of,
    dotted,
    is_fixture,
    last_name,
    listed,
    quoted,
    statements_in,
)
from .checks import Check, Effect, Target
from .decorators import GOES_ON, UNKNOWN, applied_by

_MARK = f"mark.{MARKER}"
_LEAVE_A_CLASS_ALONE = ("super", "isinstance", "issubclass", "instantiate_parametrized_tests")
_COPIES_EACH_TEST = "instantiate_device_type_tests"
"""PyTorch's copies keep all that is on and in a test, but another class's set-up comes first."""
_CHANGE_HOW_TESTS_SKIP = ("__init_subclass__", "__unittest_skip__", "skipTest")
_EXPECTS_A_FAILURE = re.compile(r"(?i)xfail|expected_?failure|raises")
_IMPORTED = re.compile(rb"(?m)^[ \t]*(?:from[ \t]+\S+[ \t]+)?import[ \t]+(?:\([^)]*|.*)")


class Obstacles:
    """Knows which tests have their own device, are copied, or are changed out of sight."""

    def __init__(
        self,
        evaluator: Evaluator,
        device_from: Collection[str],
        unscanned: Iterable[tuple[str, bytes]],
        conftests: Sequence[Module],
    ) -> None:
        """`unscanned` gives the name and content of each test file that was not scanned."""
        self._conftests = conftests
        self._applied_by = cache(lambda node, home: [*applied_by(evaluator, node, Namespace(home))])
        self._codebase = codebase = evaluator.codebase
        self._modules = {module.name: module for module in codebase.modules}
        self._classes = {cls.source: cls for cls in codebase.classes.values()}
        self._device_names = {name.partition(".")[0] for name in device_from}
        self.has_markers = any(_MARK in module.text for module in codebase.modules)
        self._own_devices = list(self._with_own_devices())
        self._copied = set(self._find_copied())
        self._hidden_subclasses = dict(self._find_hidden_subclasses())
        self._importers = {
            word.decode(): name
            for name, data in unscanned
            for word in re.findall(rb"\w+", b" ".join(_IMPORTED.findall(data)))
        }

    def why(self, check: Check) -> str:
        """Say why no rule can replace the check, or return the empty text if one can."""
        for target, _ in check.reach:
            name, owner = f"{target.name}::", "::".join(target.name.split("::")[:2])
            if any(name.startswith(each) or each.startswith(name) for each in self._own_devices):
                return "a rule would ask about the test's own device, and this asks about the run's"
            if (owner, False) in self._copied or (target.name, True) in self._copied:
                return (
                    "other code may copy the tests of its class, and a rule would reach the copies"
                )
            subclass = self._hidden_subclasses.get(owner)
            if subclass and not isinstance(check.cut, ast.expr):
                return f"the subclass `{subclass}`, which no rule can name, may change what it does"
            for mark, applied in self._marks_on(target):
                if UNKNOWN in applied:
                    return f"the decorator {quoted(callee_of(mark))} may replace the test"
                if check.effect is Effect.RETURN and _judges_a_return(mark, applied):
                    return f"{quoted(callee_of(mark))} may fail a test that only returns"
            if reason := self._why_it_may_not_act(check, target):
                return reason
        files = (check.module.name, *(target.name.partition("::")[0] for target, _ in check.reach))
        for stem in (self._modules[name].import_path.name for name in files):
            if stem in self._importers:
                return f"{self._importers[stem]} imports `{stem}`, and was not scanned"
        return ""

    def _why_it_may_not_act(self, check: Check, target: Target) -> str:
        """Name what may keep the check from some of the tests that its rule would reach."""
        file, *names = target.name.split("::")
        holder = check.test.rpartition("::")[2]
        if (
            not names
            and len(re.findall(rf"def {re.escape(holder)}\(", self._modules[file].text)) > 1
        ):
            return f"a class has its own `{holder}`"
        for cls in self._family(target):
            for keyword in cls.node.keywords:
                if last_name(keyword.value) != "ABCMeta":
                    return f"{quoted(keyword)} may replace the tests of `{cls.node.name}`"
            for name, bindings in cls.members.items():
                has_inner_tests = name.startswith("Test") and isinstance(bindings[-1], ast.ClassDef)
                if name in _CHANGE_HOW_TESTS_SKIP or (has_inner_tests and not names[1:]):
                    return f"`{cls.node.name}.{name}` may keep it from some tests"
        return ""

    def _family(self, target: Target) -> list[ScannedClass]:
        cls = self._classes.get("::".join(target.name.split("::")[:2]))
        return cls.family if cls else []

    def _marks_on(self, target: Target) -> Iterator[tuple[ast.expr, list[str]]]:
        """Yield each decorator and ``pytestmark`` that reaches the test, with what it applies."""
        file, *names = target.name.split("::")
        module = self._modules[file]
        decorated = [(module, each) for name in names[:1] for each in module.bindings.get(name, ())]
        cls = self._classes.get("::".join([file, *names[:1]]))
        if cls and names[1:] and (provider := cls.provider(names[1])):
            decorated += [(provider.module, each) for each in provider.members[names[1]]]
        family = self._family(target)
        for home, node in (*decorated, *((each.module, each.node) for each in family)):
            for decorator in getattr(node, "decorator_list", ()):
                yield decorator, self._applied_by(decorator, home)
        for home, names_set in (
            (module, module.bindings),
            *((c.module, c.members) for c in family),
        ):
            given = (each for each in names_set.get("pytestmark", ()) if isinstance(each, ast.expr))
            for mark in (each for marks in given for each in listed(marks)):
                yield mark, [name for name in self._applied_by(mark, home) if name != UNKNOWN]

    def _with_own_devices(self) -> Iterator[str]:
        """Yield each test that a marker or a parameter gives a device, followed by ``::``."""
        if not (self.has_markers or self._device_names):
            return
        yield from self._add_fixtures_with_devices()
        for module in self._codebase.modules:
            if self._gives_a_device(module, module.bindings.get("pytestmark", ())):
                yield f"{module.name}::"
            for name, bindings in module.bindings.items():
                if any(self._has_a_device(module, each) for each in bindings):
                    yield f"{module.name}::{name}::"
        for cls in self._codebase.classes.values():
            for owner in cls.lineage:
                marks = [*owner.node.decorator_list, *owner.members.get("pytestmark", ())]
                tests = [
                    f"{name}::"
                    for name, bindings in owner.members.items()
                    if self._has_a_device(owner.module, bindings[-1])
                ]
                if self._gives_a_device(owner.module, marks):
                    tests = [""]
                yield from (f"{each.source}::{test}" for each in cls.lineage for test in tests)

    def _add_fixtures_with_devices(self) -> Iterator[str]:
        """Count each fixture that takes a device as one. Yield the ids that autouse ones reach."""
        fixtures = [
            (module, node)
            for module in (*self._codebase.modules, *self._conftests)
            for node in statements_in(module.tree.body, into_definitions=True)
            if isinstance(node, FunctionNode) and is_fixture(node)
        ]
        names = self._device_names
        while (
            more := {n.name for _, n in fixtures if names.intersection(argument_names(n))} - names
        ):
            names |= more
        for module, node in fixtures:
            if node.name in names and "autouse" in "".join(map(ast.unparse, node.decorator_list)):
                yield "" if module.path.name == "conftest.py" else f"{module.name}::"

    def _has_a_device(self, module: Module, node: Binding) -> bool:
        if not (isinstance(node, FunctionNode) and node.name.startswith("test")):
            return False
        arguments = {each.arg for each in (*node.args.args, *node.args.kwonlyargs)}
        takes_one = not arguments.isdisjoint(self._device_names)
        return takes_one or self._gives_a_device(module, node.decorator_list)

    def _gives_a_device(self, module: Module, marks: Sequence[Binding]) -> bool:
        for node in (n for mark in marks if isinstance(mark, ast.expr) for n in ast.walk(mark)):
            if isinstance(node, ast.Constant) and node.value in self._device_names:
                return True
            name, definition = self._codebase.resolve(module, dotted(node))
            alias = definition and definition.only
            if _MARK in name or (alias and isinstance(alias, ast.AST) and _has_the_mark(alias)):
                return True
        return False

    def _find_copied(self) -> Iterator[tuple[str, bool]]:
        """Yield each test class that is used as a value, and whether PyTorch is what copies it.

        ``copy_tests(Template, Other)``, ``type(name, (Base,), ...)`` and ``test_a = Other.test_a``
        all make tests that a rule for the class reaches, though its checks may not.
        """
        with_tests = {
            cls.node.name
            for cls in self._classes.values()
            if any(name.startswith("test") for each in cls.lineage for name in each.members)
        }
        for module in self._codebase.modules:
            if not (names := with_tests & module.words):
                continue
            for name in [each for each in names if f"{each} as" in module.text]:
                names.update(re.findall(rf"\b{name}\s+as\s+(\w+)", module.text))
            harmless: set[ast.AST] = set()
            by_torch: set[ast.AST] = set()
            pattern = rf"^(?!class ).*\b({'|'.join(names)})\b"
            for node in module.nodes_on_lines(pattern.encode()):
                match node:
                    case ast.ClassDef(bases=bases):
                        harmless.update(bases)
                    case ast.Call(callee, arguments):
                        harmless.update([callee, getattr(callee, "value", callee)])
                        harmless.update(
                            arguments if last_name(node) in _LEAVE_A_CLASS_ALONE else ()
                        )
                        by_torch.update(arguments if last_name(node) == _COPIES_EACH_TEST else ())
                    case ast.Attribute(whole, name) if not name.startswith(("test", "__dict__")):
                        harmless.add(whole)
                if isinstance(node, ast.Name | ast.Attribute) and node not in harmless:
                    cls = self._codebase.class_named(module, node)
                    yield from ((c.source, node in by_torch) for c in (cls.lineage if cls else ()))

    def _find_hidden_subclasses(self) -> Iterator[tuple[str, str]]:
        """Yield each class with the name of a hidden subclass that may change what its tests do.

        A class is hidden if it is nested or defined twice, since no rule can name it then.
        """
        for module in self._codebase.modules:
            for node in statements_in(module.tree.body, into_definitions=True):
                if isinstance(node, ast.ClassDef) and node not in self._codebase.classes:
                    for base in node.bases:
                        cls = self._codebase.class_named(module, base)
                        if cls is not None and _changes(ScannedClass(module, node), cls):
                            yield from ((each.source, node.name) for each in cls.lineage)


def _judges_a_return(mark: ast.expr, applied: Sequence[str]) -> bool:
    """Return whether a test that returns early may still fail, which a skipped one does not."""
    names = (*applied, *map(dotted, ast.walk(mark)))
    return GOES_ON in applied or any(map(_EXPECTS_A_FAILURE.search, names))


def _has_the_mark(node: ast.AST) -> bool:
    return any(dotted(each).endswith(_MARK) for each in ast.walk(node))


def _changes(subclass: ScannedClass, base: ScannedClass) -> bool:
    own = (name for name in (*subclass.members, *subclass.assigned) if not name.startswith("test"))
    return len(subclass.node.bases) > 1 or any(map(base.provider, own))
