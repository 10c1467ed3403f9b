"""A YAML document as a tree whose scalars are still the text that was typed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from ...core.axes import AxisValue
from .source import Diagnostic, MatrixError, Source

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_BOOLEANS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_WHOLE = re.compile(r"[-+]?[0-9]{1,400}")
_REAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.?(inf|nan)", re.IGNORECASE)
_ZEROS_MATTER = re.compile(r"[0-9]+\.[0-9]+0|0[0-9]+")


@dataclass(slots=True, eq=False)
class _Placed:
    """Where a node is written. A node that was reached through an alias has its anchor's place.

    The line and column count from 1. ``source.text[start:end]`` holds the node and its anchor,
    but no comment that follows it.
    """

    source: Source
    line: int
    column: int
    start: int
    end: int

    def problem(self, message: str) -> Diagnostic:
        return Diagnostic(self.source.name, self.line, self.column, message)

    def error(self, message: str) -> MatrixError:
        return MatrixError(self.problem(message))

    @property
    def where(self) -> str:
        return f"{self.source.name}:{self.line}"


@dataclass(slots=True, eq=False)
class Scalar(_Placed):
    text: str
    plain: bool
    """It has no quotes, so it may also stand for a number, a boolean or null."""

    @property
    def boolean(self) -> bool | None:
        return _BOOLEANS.get(self.text) if self.plain else None

    @property
    def number(self) -> int | float | None:
        return to_number(self.text) if self.plain else None

    @property
    def value(self) -> AxisValue:
        """The boolean or number that it spells, or else its text. ``5.10`` and ``007`` are text."""
        if self.boolean is not None:
            return self.boolean
        number = self.number
        if number is None or _ZEROS_MATTER.fullmatch(self.text) or _NOT_FINITE.fullmatch(self.text):
            return self.text
        return number


@dataclass(slots=True, eq=False)
class Items(_Placed):
    items: list[Node]
    flow: bool
    """It is written in brackets, and not with dashes."""


@dataclass(slots=True, eq=False)
class Table(_Placed):
    entries: dict[str, tuple[Scalar, Node]]
    """The nodes of each key and its value, including those that ``<<`` has merged in."""
    flow: bool
    """It is written in braces."""

    def get(self, key: str) -> Node | None:
        """Return the key's value, or None if it is absent or null."""
        entry = self.entries.get(key)
        return None if entry is None or is_null(entry[1]) else entry[1]

    def filled(self, key: str) -> Node | None:
        """Return the key's value, or None if it is absent, null, ``[]`` or ``{}``."""
        node = self.get(key)
        return None if node is None or is_empty(node) else node


Node: TypeAlias = Scalar | Items | Table


def is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and node.plain and node.text in _NULLS


def is_empty(node: Node) -> bool:
    if isinstance(node, Table):
        return not node.entries
    return not node.items if isinstance(node, Items) else is_null(node)


def listed(node: Node | None) -> list[Node]:
    """Return the items of a list. Any other node counts as a list of one."""
    return node.items if isinstance(node, Items) else [node] if node else []


def to_number(text: str) -> int | float | None:
    if _WHOLE.fullmatch(text):
        return int(text)
    if _REAL.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else None


def to_data(node: Node) -> object:
    """Turn a tree into plain Python data."""
    if isinstance(node, Items):
        return [to_data(item) for item in node.items]
    if isinstance(node, Table):
        return {key: to_data(value) for key, (_, value) in node.entries.items()}
    return None if is_null(node) else node.value


_NOWHERE = (Source(Path(), "condition", ""), 0, 0, 0, 0)


def from_data(data: object) -> Node:
    """Turn plain Python data into a tree, in which every string counts as quoted."""
    if isinstance(data, Mapping):
        entries = {
            str(key): (Scalar(*_NOWHERE, str(key), False), from_data(value))
            for key, value in data.items()
        }
        return Table(*_NOWHERE, entries, True)
    if isinstance(data, list | tuple):
        return Items(*_NOWHERE, [from_data(item) for item in data], True)
    return Scalar(*_NOWHERE, "null" if data is None else str(data), not isinstance(data, str))


def render(node: Node) -> str:
    """Write the node on one line, much as it was typed."""
    if isinstance(node, Items):
        return f"[{', '.join(map(render, node.items))}]"
    if isinstance(node, Table):
        pairs = (f"{key}: {render(value)}" for key, (_, value) in node.entries.items())
        return f"{{{', '.join(pairs)}}}"
    return node.text if node.plain else f'"{node.text}"'
