"""Shapes written with named sizes."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...core.errors import BadInputError

_OPERATORS: Mapping[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    # A size below zero makes a case invalid, as a quotient by zero must.
    ast.FloorDiv: lambda a, b: a // b if b else -1,
}
_EXAMPLE = "names, whole numbers or formulas between spaces, as in 'rows 3 2*d n+1 k//128'"


@dataclass(frozen=True, slots=True)
class Formula:
    """A sum, a difference, a product or a quotient of two dimensions."""

    operation: Callable[[int, int], int]
    left: Dimension
    right: Dimension


Dimension = int | str | Formula
"""The length of one axis: a whole number, a named size, or a formula of those."""


def length_of(dimension: Dimension, sizes: Mapping[str, int]) -> int:
    if isinstance(dimension, Formula):
        left, right = length_of(dimension.left, sizes), length_of(dimension.right, sizes)
        return dimension.operation(left, right)
    return sizes[dimension] if isinstance(dimension, str) else dimension


def names_in(dimension: Dimension) -> tuple[str, ...]:
    if isinstance(dimension, Formula):
        return names_in(dimension.left) + names_in(dimension.right)
    return (dimension,) if isinstance(dimension, str) else ()


def read_shape(argument: str, text: object) -> tuple[Dimension, ...]:
    if not isinstance(text, str):
        raise BadInputError(f"shapes[{argument!r}] must be text, not {text!r}: {_EXAMPLE}")
    shape = []
    for word in re.sub(r"\s*([-+*/])\s*|(?<=\()\s+|\s+(?=\))", r"\1", text).split():
        try:
            # The prefix lets a size have the name of one of Python's keywords, such as ``in``.
            source = re.sub(r"\b(?=[A-Za-z_])", "_", word).encode("ascii")
            shape.append(_dimension(ast.parse(source, mode="eval").body))
        except (SyntaxError, ValueError):
            raise BadInputError(
                f"shapes[{argument!r}]: cannot read {word!r}; write {_EXAMPLE}"
            ) from None
    return tuple(shape)


def _dimension(node: ast.expr) -> Dimension:
    match node:
        case ast.Name(name):
            return name[1:]
        case ast.Constant(int(number)):
            return number
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return Formula(_OPERATORS[type(sign)], _dimension(left), _dimension(right))
    raise ValueError(node)
