"""Telling whether a decorator leaves a test what it was, with its name, its marks and its skips."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..meaning.evaluation import Evaluator
from ..meaning.namespaces import Namespace, argument_names
from ..source.modules import FunctionNode, callee_of, dotted, last_name, listed, statements_in

UNKNOWN = ""
GOES_ON = "a wrapper that goes on"
"""It stands for a wrapper of the project's own that has more to do once the test returns."""
LIBRARIES = (
    *("pytest.", "unittest.", "mock.", "absl.", "hypothesis.", "functools.wraps"),
    *("numpy.", "cupy.", "jax.", "torch.", "tensorflow."),
)
_BUILT_IN = ("staticmethod", "classmethod")
_CATCH_A_SKIP = frozenset(("BaseException", "Exception", "SkipTest", "Skipped"))
_DEEPEST = 5


def applied_by(evaluator: Evaluator, decorator: ast.expr, at: Namespace) -> Iterator[str]:
    """Yield the full name of each library's decorator that this one is, or applies.

    It yields `UNKNOWN` unless the source shows that all else leaves the test what it was.
    """
    callee = callee_of(decorator)
    name, definition = evaluator.full_name(callee, at)
    is_a_skip = name.endswith("disable_with_predicate") or evaluator.in_vocabulary(
        "skips", decorator, at
    )
    if name.startswith(LIBRARIES) or name in _BUILT_IN or is_a_skip:
        yield name
    elif definition is None or at.depth > _DEEPEST:
        yield UNKNOWN
    else:
        made, there = definition.only, Namespace(definition.module, depth=at.depth + 1)
        if isinstance(made, ast.expr):
            yield from applied_by(evaluator, made, there)
        elif not isinstance(made, FunctionNode):
            yield UNKNOWN
        elif "contextmanager" not in map(last_name, made.decorator_list):
            yield from _applied_in(evaluator, made, callee is not decorator, there)
        else:
            yield GOES_ON


def _applied_in(
    evaluator: Evaluator, function: FunctionNode, is_factory: bool, at: Namespace
) -> Iterator[str]:
    """Read a decorator of the project's own or, with `is_factory`, a function that makes one."""
    statements = list(statements_in(function.body, into_definitions=False))
    inner = {each.name: each for each in statements if isinstance(each, FunctionNode)}
    test = "" if is_factory else next(iter(argument_names(function)), "")
    results = [each.value for each in statements if isinstance(each, ast.Return)]
    returned = {each.id for each in results if isinstance(each, ast.Name)}
    # A statement that hands the test to other code may make copies of it.
    handing = (each for each in statements if isinstance(each, ast.Expr | ast.For))
    if not results or any(test and dotted(n) == test for each in handing for n in ast.walk(each)):
        yield UNKNOWN
    for result in (*results, *_assigned_to(test, statements)):
        match result:
            case ast.Call(ast.Name(name)) if is_factory and name in {*inner} & returned:
                pass  # It allows for a use without brackets, and this use has them.
            case ast.Name(name) if name in inner and is_factory:
                yield from _applied_in(evaluator, inner[name], False, at)
            case ast.expr() if is_factory:
                yield from applied_by(evaluator, result, at)
            case ast.Name(name) if name == test:
                pass
            case ast.Name(name) if name in inner and _wraps(inner[name], test):
                if dotted(callee_of(getattr(inner[name].body[-1], "value", result))) != test:
                    yield GOES_ON
            case ast.Call(decorator, [ast.Name(name)], []) if name == test:
                yield from applied_by(evaluator, decorator, at)
            case _:
                yield UNKNOWN


def _wraps(wrapper: FunctionNode, test: str) -> bool:
    """Return whether the wrapper keeps the test's name and marks, and lets its skips through."""
    for handler in (each for each in ast.walk(wrapper) if isinstance(each, ast.ExceptHandler)):
        caught = map(last_name, listed(handler.type)) if handler.type else _CATCH_A_SKIP
        if _CATCH_A_SKIP.intersection(caught) and not isinstance(handler.body[-1], ast.Raise):
            return False
    calls = (c for c in wrapper.decorator_list if isinstance(c, ast.Call) and not c.keywords)
    return any(last_name(c) == "wraps" and [*map(dotted, c.args)] == [test] for c in calls)


def _assigned_to(name: str, statements: list[ast.stmt]) -> list[ast.expr]:
    assignments = (each for each in statements if isinstance(each, ast.Assign))
    return [each.value for each in assignments if name and name in map(dotted, each.targets)]
