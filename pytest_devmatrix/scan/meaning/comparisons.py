"""The truth of a value, and of a comparison between two."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ...core.dtypes import dtype_name, expand_dtype
from ...matrix.conditions.ranges import COMPARISONS, looks_like_range
from ...matrix.conditions.values import Choices
from ...matrix.document.nodes import from_data
from ..logic.formula import FALSE, TRUE, Doubt, Formula, Not, RuleCriterion, all_of, any_of
from .values import (
    Alias,
    Choice,
    Known,
    Parameter,
    PartlyKnown,
    Quantity,
    System,
    Value,
    as_members,
    tells_of_device,
)
from .versions import compare_quantity, has_value

_MIRRORED = {"==": "==", "is": "is", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_FALSY: tuple[object, ...] = (False, None, 0, "", (), {})
_NARROW_DTYPE = re.compile(r"u?int[124]|float[468]_e\w+")
_ARRAY_LIBRARY = re.compile(r"numpy|cupy|jax|torch|tensorflow|(ml_)?dtypes|np|jnp|cp|tf")
_SYSTEMS = {"linux": "linux", "darwin": "macos", "win32": "windows"}
_TORCH_DTYPES = {"float": "float32", "int": "int32", "long": "int64", "cfloat": "complex64"}


@cache
def _dtype(name: str) -> type:
    return type(name, (), {})


def dtype_called(dotted: str) -> Known | None:
    """Return the dtype that a name such as ``numpy.float32`` stands for."""
    library, last = dotted.partition(".")[0], dotted.rpartition(".")[2]
    if not _ARRAY_LIBRARY.fullmatch(library):
        return None
    name = dtype_name(last) if len(last) > 3 else None
    if library == "torch":
        name = _TORCH_DTYPES.get(last, name)
    elif name is None and _NARROW_DTYPE.fullmatch(last):
        name = last
    return Known(_dtype(name)) if name else None


def truth(value: Value) -> Formula:
    match value:
        case Known(constant):
            return TRUE if constant else FALSE
        case Choice(test, then, otherwise):
            return any_of(all_of(test, truth(then)), all_of(Not(test), truth(otherwise)))
        case Parameter(seen=seen, complete=complete):
            if complete and all(isinstance(each, bool) for each in seen):
                return RuleCriterion.of(f"params.{value.path}", [True])
            return Not(_matches(value, _FALSY, lambda each: not each))
        case Quantity(name, readings):
            if all(each.spelling == "text" for each in readings.values()):
                return has_value(value)
            return Doubt(f"no fact tells whether `{name}` is true", device=True)
        case PartlyKnown() | System() | Alias():
            return Doubt("it tests an object for truth", tells_of_device(value))
    return value


def compare(left: Value, sign: str, right: Value, text: str) -> Formula:
    """Return where a comparison holds. `sign` is a key of `_MIRRORED`, or ``in``.

    `text` cites the comparison, for the message if no rule can express it.
    """
    if isinstance(left, Choice):
        arms = (compare(arm, sign, right, text) for arm in (left.then, left.otherwise))
        return truth(Choice(left.test, *arms))
    found = _member(left, right, text) if sign == "in" else _ordered(left, sign, right, text)
    return doubt_about(f"a rule cannot say {text}", left, right) if found is None else found


def doubt_about(why: str, *parts: Value) -> Doubt:
    """Return the doubt about a whole. A part that is in doubt itself gives the better reason."""
    device = any(map(tells_of_device, parts))
    first = next((part for part in parts if isinstance(part, Doubt)), Doubt(why))
    return Doubt(first.why, device, first.name)


def _ordered(left: Value, sign: str, right: Value, text: str) -> Formula | None:
    if isinstance(left, Known) and not isinstance(right, Known):
        return compare(right, _MIRRORED[sign], left, text)
    if not isinstance(right, Known):
        return None
    constant = right.value
    if sign == "is" and not (constant is None or isinstance(constant, bool)):
        return None
    holds: Callable[[Any, Any], Any] = COMPARISONS.get(sign, operator.is_)
    match left:
        case Known(value):
            return _decided(lambda: holds(value, constant))
        case Quantity() if constant is None and sign in ("is", "=="):
            return Not(has_value(left))
        case Quantity() if sign != "is":
            return compare_quantity(left, sign, constant)
        case System() if sign == "==" and isinstance(constant, str) and constant in _SYSTEMS:
            return RuleCriterion.of("os", [_SYSTEMS[constant]])
        case PartlyKnown(items, is_tuple=True) if sign == "==" and isinstance(constant, tuple):
            if len(items) != len(constant):
                return FALSE
            pairs = zip(items, constant, strict=True)
            return all_of(*(compare(item, sign, Known(each), text) for item, each in pairs))
        case Parameter() if constant is None:
            return RuleCriterion.of(f"params.{left.path}", [None]) if sign in ("==", "is") else None
        case Parameter() if sign in ("==", "is"):
            return _matches(left, [constant], lambda each: holds(each, constant))
        case Parameter() if type(constant) in (int, float) and math.isfinite(constant):
            # To a rule, true and false are no numbers.
            if not any(isinstance(each, bool) for each in left.seen):
                return RuleCriterion.of(f"params.{left.path}", [f"{sign}{constant}"])
    return None


def _member(left: Value, right: Value, text: str) -> Formula | None:
    right = as_members(right)
    if isinstance(right, PartlyKnown):
        return any_of(*(compare(left, "==", item, text) for item in right.items))
    if isinstance(left, Known) and isinstance(right, Parameter) and right.complete:
        # No rule can look inside a value, but it can list the values that pass.
        if not all(isinstance(each, str) for each in (left.value, *right.seen)):
            return None
        passing = list(dict.fromkeys(each for each in right.seen if left.value in each))
        return _matches(right, passing, lambda each: left.value in each) if passing else None
    if not isinstance(right, Known):
        return None
    listed = right.value
    if isinstance(left, Known):
        return _decided(lambda: left.value in listed)
    if not isinstance(listed, tuple | list) or not listed:
        return None
    if isinstance(left, Parameter):
        return _matches(left, listed, lambda each: each in listed)
    return any_of(*(compare(left, "==", Known(each), text) for each in listed))


def _decided(question: Callable[[], object]) -> Formula | None:
    try:
        return TRUE if question() else FALSE
    except TypeError:
        return None


def is_complex(parameter: Parameter) -> Formula:
    names = ("complex64", "complex128")
    return _matches(parameter, [_dtype(name) for name in names], lambda v: dtype_name(v) in names)


def _matches(parameter: Parameter, wanted: Sequence[Any], holds: Callable[[Any], bool]) -> Formula:
    """Return the criterion that the parameter is among `wanted`, if it means what `holds` does.

    A rule is looser than ``==``: to it the text "float32" is also the dtype, and (1,) is [1]. So
    the rule and `holds` are both tried on every value, and the source must spell them all out.
    """
    if not parameter.complete and not parameter.path.endswith(".len"):
        return Doubt(f"the values of `{parameter.path}` are computed, so a rule may match others")
    doubt = Doubt(f"a rule would not tell the values of `{parameter.path}` apart as Python does")
    try:
        values = [_spelt(each, parameter.complete) for each in wanted]
    except ValueError:
        return doubt
    choices = Choices.of(map(from_data, values), parameter.path)
    if any(choices.accept(each) != holds(each) for each in parameter.seen):
        return doubt
    return RuleCriterion.of(f"params.{parameter.path}", values)


def _spelt(value: Any, will_be_tried: bool) -> object:
    """Return the value as a rule writes it, or raise `ValueError` if a rule might misread it."""
    if isinstance(value, tuple | list):
        return [_spelt(each, will_be_tried) for each in value]
    if isinstance(value, type):
        if value.__module__ != "builtins" and (will_be_tried or dtype_name(value)):
            return value.__name__
    elif isinstance(value, str):
        if not looks_like_range(value) and (will_be_tried or not expand_dtype(value)):
            return value
    elif isinstance(value, complex) and will_be_tried:
        return str(value).strip("()")
    elif value is None or isinstance(value, int | float) or value == {}:
        return value
    raise ValueError(value)
