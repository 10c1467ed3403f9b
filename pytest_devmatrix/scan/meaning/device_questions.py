"""Guessing from its form that code asks about the device, where no vocabulary says so.

A guess only puts a check on the list. It never gives a condition for a rule.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ..logic.formula import Doubt, Formula, atoms
from ..source.modules import FunctionNode, dotted, last_name, quoted
from .namespaces import argument_names
from .values import Known, Value, as_members

_DEVICE_TYPE = re.compile(r"(cuda|rocm|mps|xla|mtia|[cgnhtx]pu)(:\d*)?")
_NAMES_A_DEVICE = re.compile(r"(?i)device|\bdev\b|accel")
WHERE_A_TENSOR_IS = ("is_cuda", "is_xpu", "is_mps", "is_cpu")
_ASKS = re.compile(r"_?(is|has|on|can|use|should|supports?)_.*|.*(available|supported|reason)")
_TAKES_A_CONDITION = re.compile(r"(?i).*skip.*(if|unless)|xfail")


def answers_a_question(node: FunctionNode) -> bool:
    """Return whether its result is likely a fact, and not data that it made on the device."""
    is_boolean = node.returns is not None and dotted(node.returns) == "bool"
    return is_boolean or not argument_names(node) or _ASKS.fullmatch(node.name) is not None


def answers_in(statement: ast.stmt) -> Iterator[ast.expr]:
    """Yield the statement's own condition or result, and the condition of each mark in it."""
    match statement:
        case ast.If(test):
            yield test
        case ast.Return(ast.expr() as value) | ast.Assign(value=value) | ast.Expr(value):
            if isinstance(statement, ast.Return):
                yield value
            for node in ast.walk(value):
                if isinstance(node, ast.Call) and _TAKES_A_CONDITION.fullmatch(last_name(node)):
                    yield from node.args[:1]


def is_device_type(value: Value) -> bool:
    """Return whether it is a text such as "cuda", or a list that holds one."""
    given = members.value if isinstance(members := as_members(value), Known) else None
    texts = given if isinstance(given, tuple | list) else [given]
    return any(isinstance(each, str) and _DEVICE_TYPE.fullmatch(each) for each in texts)


def is_a_device_api(name: str) -> bool:
    """Return whether it is the full name of a module such as ``torch.cuda``."""
    package, _, last = name.rpartition(".")
    return bool(package and _DEVICE_TYPE.fullmatch(last))


def about_own_device(formula: Formula, comparison: ast.expr) -> Formula:
    """Count a comparison such as ``self.device_type == "cuda"`` as a question about the device."""
    doubts = list(atoms(formula))
    is_unknown = all(isinstance(each, Doubt) and not each.device for each in doubts)
    if doubts and is_unknown and _NAMES_A_DEVICE.search(ast.unparse(comparison)):
        return Doubt(f"{quoted(comparison)} asks about a device that no rule can see", device=True)
    return formula
