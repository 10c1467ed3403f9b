"""What a module does as it is imported, beyond defining names.

A skip at the top of a module stops its import, and a rule does not.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from ..meaning.evaluation import Evaluator
from ..meaning.namespaces import Namespace
from ..source.modules import FunctionNode, Module, callee_of
from .checks import Check

_ONLY_DESCRIBE_TESTS = (
    *("pytest.mark.", "pytest.fixture", "pytest.param", "pytest.skip"),
    *("unittest.skip", "unittest.SkipTest", "absl.testing.parameterized."),
)
_PURE = ("staticmethod", "classmethod", "property", "range", "list", "tuple", "dict", "int")


def first_effect(evaluator: Evaluator, module: Module, check: Check) -> int | None:
    """Return the first line from the check on that may do more than define a name."""
    at = Namespace(module)
    effects = (
        node.lineno
        for node in _actions(module.tree.body)
        if node.lineno >= check.line
        and not (isinstance(node, ast.expr) and is_harmless(evaluator, node, at))
    )
    return min(effects, default=None)


def is_harmless(evaluator: Evaluator, call: ast.expr, at: Namespace) -> bool:
    """Return whether a call or decorator only describes tests, or asks about the device."""
    name, _ = evaluator.full_name(callee_of(call), at)
    known = (evaluator.in_vocabulary(section, call, at) for section in ("", "skips"))
    return name.startswith(_ONLY_DESCRIBE_TESTS) or name in _PURE or any(known)


def _actions(block: Sequence[ast.stmt]) -> Iterator[ast.stmt | ast.expr]:
    """Yield each call and decorator that runs with the block, and each statement with an effect."""
    for statement in block:
        evaluated: list[ast.AST] = []
        match statement:
            case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()]), orelse=[]) | ast.Pass():
                pass
            case ast.If(test, then, otherwise):
                evaluated = [test]
                yield from _actions([*then, *otherwise])
            case ast.ClassDef():
                evaluated = [*statement.decorator_list, *statement.bases]
                yield from (keyword.value for keyword in statement.keywords)
                yield from (*statement.decorator_list, *_actions(statement.body))
            case _ if isinstance(statement, FunctionNode):
                evaluated = [*statement.decorator_list, statement.args]
                yield from statement.decorator_list
            case ast.Assign([ast.Name()]) | ast.AnnAssign(ast.Name()) | ast.Expr() | ast.Raise():
                evaluated = [statement]
            case _:
                yield statement
        yield from (n for part in evaluated for n in ast.walk(part) if isinstance(n, ast.Call))
