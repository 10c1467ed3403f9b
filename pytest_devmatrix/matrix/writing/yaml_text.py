"""Writing data as YAML, so that the matrix reads back just what was meant."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...core.secrets import MASK, mask
from ..document.nodes import Items, Scalar, Table, to_number

WIDTH = 100

_PLAIN = re.compile(r"[A-Za-z_][\w./+-]*(?:::[\w.-]+)*(?: [\w./+-]+)*", re.ASCII)
# These words need quotes. Some are text to our reader, but not to one that follows YAML 1.1.
_SPECIAL = frozenset(("null", "none", "true", "false", "yes", "no", "on", "off", "y", "n"))
_SURROGATE = re.compile("[\ud800-\udfff]")


def unwrapped(data: object) -> Any:
    """Return a `Table` as a dict of nodes and an `Items` as a list of them. Other data stays."""
    if isinstance(data, Table):
        return {name: value for name, (_, value) in data.entries.items()}
    return data.items if isinstance(data, Items) else data


def one_or_list(values: Sequence[Any]) -> Any:
    """Return the values as a matrix gives them: one alone, unless it is itself a list."""
    return values[0] if len(values) == 1 and not isinstance(values[0], list) else list(values)


def flow(data: object) -> str:
    """Return plain data, or a node of a matrix as it was typed, on one line."""
    data = unwrapped(data)
    if isinstance(data, Scalar):
        bare = data.plain and not set(data.text) & set(",[]{}\n")
        return (data.text or "null") if bare else _quoted(data.text)
    if isinstance(data, Mapping):
        return "{" + ", ".join(f"{_key(name)}: {flow(value)}" for name, value in data.items()) + "}"
    if isinstance(data, list | tuple):
        return "[" + ", ".join(map(flow, data)) + "]"
    if isinstance(data, str):
        is_text = data.lower() not in _SPECIAL and to_number(data) is None
        return data if is_text and _PLAIN.fullmatch(data) else _quoted(data)
    return "null" if data is None else str(data).lower()


def block(lead: str, data: object, width: int = WIDTH) -> Iterator[str]:
    """Yield the lines of a key or a dash, `lead`, with its value. What fits stays on one line."""
    data = unwrapped(data)
    line, indent = f"{lead} {flow(data)}", " " * (len(lead) - len(lead.lstrip()) + 2)
    if len(line) <= width or not data or not isinstance(data, Mapping | list | tuple):
        yield line
    elif isinstance(data, Mapping):
        entries = (block(f"{indent}{_key(name)}:", value, width) for name, value in data.items())
        first, *rest = (line for lines in entries for line in lines)
        yield from [f"{lead} {first.lstrip()}"] if lead.endswith("-") else [lead, first]
        yield from rest
    else:
        yield lead
        yield from list_items(f"{indent}-", data, width)


def list_items(dash: str, items: Sequence[object], width: int = WIDTH) -> list[str]:
    """Return the lines of a list, each of whose items starts with the indented `dash`."""
    return [line for item in items for line in block(dash, item, width)]


def condition(lead: str, alternatives: Sequence[object]) -> Iterator[str]:
    """Yield the lines of a ``when`` or ``unless``, with an item for each of several mappings."""
    if len(alternatives) == 1:
        yield from block(lead, alternatives[0])
    elif alternatives:
        yield lead
        dash = " " * (len(lead) - len(lead.lstrip()) + 2) + "-"
        yield from list_items(dash, alternatives)


def _key(name: str) -> str:
    return name if name in ("n", "y") else flow(name)


def _quoted(text: str) -> str:
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(character: str) -> str:
    if character in '"\\':
        return "\\" + character
    if character == "\n":
        return "\\n"
    if " " <= character <= "~":
        return character
    # Only ASCII is written, since a shell's `>` may save it in any encoding.
    code = 0xFFFD if _SURROGATE.match(character) else ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def as_pattern(node_id: str) -> str:
    """Return an id with ``*`` in place of each secret, and of bytes that YAML cannot hold."""
    pattern = MASK.sub("*", mask(node_id))
    return pattern if pattern.isascii() else _SURROGATE.sub("*", pattern)
