"""Comparing what a matrix says with a parameter, which may be any object.

Neither side's ``==`` is called: an array's is not a bool, and ``True == 1``. Both sides are turned
into *tokens* instead, such as ``("number", 1)`` and ``("text", "1")``, and match if they share one.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any, TypeAlias

from ...core.dtypes import GROUPS, dtype_name, expand_dtype
from ..document.nodes import Items, Node, Scalar, is_null
from .ranges import NumberRange, parse_number_range

Token: TypeAlias = tuple[str, Hashable]

_LONGEST_TYPE_CODE = len("<c16")


@dataclass(frozen=True, slots=True)
class Choices:
    """The values that a key lists. A parameter is accepted if it matches one of them."""

    tokens: frozenset[Token]
    ranges: tuple[NumberRange, ...] = ()
    sequences: tuple[tuple[Choices, ...], ...] = ()
    mappings: tuple[tuple[tuple[str, Choices], ...], ...] = ()

    @classmethod
    def of(cls, nodes: Iterable[Node], name: str = "") -> Choices:
        tokens: set[Token] = set()
        ranges, sequences, mappings = [], [], []
        for node in nodes:
            if isinstance(node, Scalar):
                tokens.update(_written_tokens(node, name))
                if (numbers := parse_number_range(node.text)) is not None:
                    ranges.append(numbers)
            elif isinstance(node, Items):
                sequences.append(tuple(cls.of([item], name) for item in node.items))
            else:
                entries = sorted(node.entries.items())
                mappings.append(tuple((key, cls.of([v], key)) for key, (_, v) in entries))
        return cls(frozenset(tokens), tuple(ranges), tuple(sequences), tuple(mappings))

    @property
    def are_numbers(self) -> bool:
        """Whether every choice is a number or a range. Each also has a token for its own text."""
        numbers = sum(kind == "number" and value != "nan" for kind, value in self.tokens)
        only_theirs = len(self.tokens) == 2 * numbers + len(self.ranges)
        return only_theirs and not self.sequences and not self.mappings

    def landmarks(self) -> Iterator[float]:
        """Yield the numbers at which, or beside which, `accept` changes its answer."""
        numbers = (value for kind, value in self.tokens if kind == "number")
        yield from (number for number in numbers if isinstance(number, int | float))
        yield from (number for each in self.ranges for number in each.landmarks())

    def accept(self, value: object) -> bool:
        if isinstance(value, tuple | list):
            return any(
                len(value) == len(items) and all(map(Choices.accept, items, value))
                for items in self.sequences
            )
        if self.mappings and isinstance(value, Mapping):
            return any(
                len(value) == len(entries)
                and all(key in value and choices.accept(value[key]) for key, choices in entries)
                for entries in self.mappings
            )
        if not self.tokens.isdisjoint(tokens_of(value)):
            return True
        number = number_of(value)
        return number is not None and any(number in numbers for numbers in self.ranges)


def _written_tokens(node: Scalar, name: str) -> Iterator[Token]:
    text = node.text
    if is_null(node):
        yield ("none", None)
        return
    yield ("text", text)
    if node.plain and text == "None":
        yield ("none", None)
    elif node.boolean is not None:
        yield ("bool", node.boolean)
    elif (number := node.number) is not None:
        yield _number_token(number)
    elif dtypes := expand_dtype(text):
        # A parameter that is text may be no dtype: "F" may be an order, and "half" a mode. So two
        # texts match as dtypes only if the spelling, or the parameter's name, leaves no doubt.
        sure = len(text) > _LONGEST_TYPE_CODE or text.lower() in ("bool", "int8")
        sure = (sure and text.lower() not in GROUPS) or "type" in name or name == "dt"
        for dtype in dtypes:
            yield ("dtype", dtype)
            if sure:
                yield ("dtype text", dtype)


def _number_token(number: float) -> Token:
    return ("number", number if number == number else "nan")


def number_of(value: Any) -> float | None:
    """Return the value as a Python number, if it is a real number and not a boolean."""
    if type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    if isinstance(value, bool) or not isinstance(value, Real):
        return None
    try:
        if isinstance(value, Integral):
            return int(value)
        # The float32 that prints as 0.1 is the 0.1 that a person would write.
        return float(str(value)) if hasattr(value, "dtype") else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def tokens_of(value: Any) -> list[Token]:
    if type(value) is int:
        return [("number", value)]
    if isinstance(value, Enum):
        names = (value.name, f"{type(value).__name__}.{value.name}")
        return [*(("text", name) for name in names), *tokens_of(value.value)]
    if isinstance(value, str):
        dtype = dtype_name(value)
        return [("text", str(value)), ("dtype text", dtype)] if dtype else [("text", str(value))]
    if value is None:
        return [("none", None)]
    kind = type(value)
    if kind is bool or (kind.__module__ == "numpy" and kind.__name__ in ("bool", "bool_")):
        return [("bool", bool(value))]
    if (number := number_of(value)) is not None:
        return [_number_token(number)]
    if isinstance(value, bytes):
        return [("text", value.decode(errors="replace"))]
    if isinstance(value, PurePath):
        return [("text", value.as_posix())]
    if isinstance(value, complex):
        return [("text", str(complex(value)).strip("()"))]
    tokens: list[Token] = []
    if (dtype := dtype_name(value)) is not None:
        tokens.append(("dtype", dtype))
    # pytest puts the name of a class, function or module in the id. Any other object may raise.
    with suppress(Exception):
        if isinstance(label := getattr(value, "__name__", None), str):
            tokens.append(("text", label))
    return tokens
