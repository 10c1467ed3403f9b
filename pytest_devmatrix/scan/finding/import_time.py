"""What a module does as it is imported, beyond defining names.

A skip at the top of a module stops its import, and a rule does not.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

from ..logic.formula import Doubt
from ..meaning.comparisons import dtype_called
from ..meaning.evaluation import Evaluator
from ..meaning.namespaces import Namespace
from ..meaning.values import Quantity
from ..source.modules import FunctionNode, Module, bindings_in, callee_of, dotted
from .checks import Check
from .decorators import LIBRARIES

_ONLY_DESCRIBE_TESTS = (
    *("pytest.mark.", "pytest.fixture", "pytest.param", "pytest.skip"),
    *("unittest.skip", "unittest.SkipTest", "absl.testing.parameterized."),
)
_IN_EVERY_BUILD = re.compile(
    r"(pytest|unittest|absl|typing|numpy|math|sys)\..*|.*\.\w*TestCase"
    r"|torch\.(Tensor|dtype|device|nn\.Module)"
)
_PURE = ("staticmethod", "classmethod", "property", "range", "list", "tuple", "dict", "int")


def first_effect(evaluator: Evaluator, module: Module, check: Check) -> int | None:
    """Return the first line from the check on that may do more than define a name."""
    at = Namespace(module)
    # A name that a branch sets may be missing on just the machines that the check skips.
    branches = (each for each in module.tree.body if isinstance(each, ast.If | ast.Try))
    unsure = bindings_in(list(branches)).keys()

    def is_safe(node: ast.stmt | ast.expr, is_called: bool) -> bool:
        if not isinstance(node, ast.expr) or dotted(node) in unsure:
            return False
        if not is_called:
            return isinstance(node, ast.Name) or _is_always_there(evaluator, node, at)
        # A question about a GPU's model or version raises where there is no GPU.
        meaning, _ = evaluator.in_vocabulary("", node, at) or (None, None)
        return is_harmless(evaluator, node, at) and not isinstance(meaning, Quantity | Doubt)

    def is_plain_base(base: ast.expr) -> bool:
        name, definition = evaluator.full_name(base, at)
        return definition is not None or name.startswith(LIBRARIES) or name == "object"

    effects = [
        node for node, is_called in _actions(module.tree.body) if not is_safe(node, is_called)
    ]
    # An unknown class may register its subclasses.
    classes = (each for each in module.tree.body if isinstance(each, ast.ClassDef))
    effects += [base for each in classes for base in each.bases if not is_plain_base(base)]
    return min((node.lineno for node in effects if node.lineno >= check.line), default=None)


def _is_always_there(evaluator: Evaluator, node: ast.expr, at: Namespace) -> bool:
    """Return whether an attribute or item surely exists, even on a platform that is skipped."""
    whole = node.value if isinstance(node, ast.Subscript) else node
    name, definition = evaluator.full_name(whole, at)
    if isinstance(node, ast.Subscript):
        return name in _PURE or name.startswith(("typing.", "collections.abc."))
    is_known = _IN_EVERY_BUILD.fullmatch(name) or dtype_called(name)
    return bool(is_known or (definition and definition.only) or is_harmless(evaluator, node, at))


def is_harmless(evaluator: Evaluator, call: ast.expr, at: Namespace) -> bool:
    """Return whether a call or decorator only describes tests, or asks about the device."""
    name, _ = evaluator.full_name(callee_of(call), at)
    known = (evaluator.in_vocabulary(section, call, at) for section in ("", "skips"))
    return name.startswith(_ONLY_DESCRIBE_TESTS) or name in _PURE or any(known)


def _actions(block: Sequence[ast.stmt]) -> Iterator[tuple[ast.stmt | ast.expr, bool]]:
    """Yield the calls, look-ups and other statements that run with the block, and which call."""
    for statement in block:
        evaluated: list[ast.AST] = []
        called: list[ast.expr] = []
        match statement:
            case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()]), orelse=[]) | ast.Pass():
                pass
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) if name.startswith("pytest_"):
                yield statement, False
            case ast.If(test, then, otherwise):
                evaluated = [test]
                yield from _actions([*then, *otherwise])
            case ast.ClassDef():
                evaluated = [*statement.decorator_list, *statement.bases]
                called = [*statement.decorator_list, *(each.value for each in statement.keywords)]
                yield from _actions(statement.body)
            case _ if isinstance(statement, FunctionNode):
                evaluated = [*statement.decorator_list, statement.args]
                called = statement.decorator_list
            case ast.Assign([ast.Name()]) | ast.AnnAssign(ast.Name()) | ast.Expr() | ast.Raise():
                evaluated = [statement]
            case _:
                yield statement, False
        yield from ((node, True) for node in called)
        nodes = [n for part in evaluated for n in ast.walk(part) if isinstance(n, ast.expr)]
        # A dotted name is judged whole, and with its call if it has one.
        parts = {each.value for each in nodes if isinstance(each, ast.Attribute)}
        parts.update(called, (each.func for each in nodes if isinstance(each, ast.Call)))
        for node in nodes:
            is_whole = isinstance(node, ast.Attribute) and node not in parts
            if is_whole or isinstance(node, ast.Call | ast.Name | ast.Subscript):
                yield node, isinstance(node, ast.Call)
