"""Parsing YAML text into a tree of nodes. The first mistake ends the parse.

Only PyYAML's stream of events is used. Its own tree would drop repeated keys and nest without
limit, and its values would turn the version ``5.10`` into 5.1.
"""

from __future__ import annotations

import re
from typing import Any

import yaml
from yaml import events

from .nodes import Items, Node, Scalar, Table, is_null, listed
from .source import MatrixError, Source
from .syntax import advise_quotes, explain, value_at

MAX_DEPTH = 64
MAX_NODES = 1_000_000

_ENDS = (events.SequenceEndEvent, events.MappingEndEvent)
_TOO_DEEP = f"the file is nested more than {MAX_DEPTH} levels deep"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_INDENT_OF_NOTHING = re.compile(r"(?<![^\r\n])[ \t]+(?=[#\r\n]|\Z)")


def parse_yaml(source: Source) -> Node | None:
    """Return the file's one document, or None if it is empty. A mistake raises `MatrixError`."""
    if found := _UNPRINTABLE.search(source.text):
        message = f"control character U+{ord(found[0]):04X}; remove it, and save the file as UTF-8"
        raise source.error_at(found.start(), message)
    text = source.text
    if "\t" in text:
        # Editors leave tabs on blank lines and before comments, where YAML would refuse them.
        text = _INDENT_OF_NOTHING.sub(lambda blank: " " * len(blank[0]), text)
    builder = _TreeBuilder(source, text)
    try:
        return builder.document()
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark.index if error.problem_mark else 0
        # libyaml looks ahead, so it can meet its own limit on depth before we meet ours.
        is_too_deep = "nesting depth" in str(error.problem)
        at, message = (at, _TOO_DEEP) if is_too_deep else explain(text, at, error)
    except (ValueError, OverflowError) as error:
        # A PyYAML that was built without libyaml raises these for an escape beyond Unicode.
        at, message = builder.last_end, f"not valid YAML after here: {error}"
    raise source.error_at(at, message)


class _TreeBuilder:
    """Turns events into nodes. An alias counts towards the limits as all that it stands for."""

    def __init__(self, source: Source, text: str) -> None:
        self._source = source
        parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text)
        self._next = parser.get_event
        self._anchors: dict[str, tuple[Node, int, int] | None] = {}
        """Each anchor's node, number of nodes and height, or None until the node has ended."""
        self._count = 0
        self._deepest = 0
        self.last_end = 0
        """The offset at which the last node ended."""

    def document(self) -> Node | None:
        root = None
        self._next()
        while isinstance(start := self._next(), events.DocumentStartEvent):
            node = self._node(self._next(), 0)
            self._next()
            if is_null(node):
                continue
            if root is not None:
                raise self._error(start, "a second YAML document starts here; give it its own file")
            root = node
        return root

    def _node(self, event: Any, depth: int) -> Node:
        kind = type(event)
        if kind is events.AliasEvent:
            return self._alias(event, depth)
        if event.tag is not None:
            raise self._needs_quotes(event, "a matrix takes no YAML tags; remove the tag, or ")
        anchor = event.anchor
        if anchor is not None:
            self._anchors[anchor] = None
            count, deepest, self._deepest = self._count, self._deepest, depth
        mark = event.start_mark
        place = (self._source, mark.line + 1, mark.column + 1, mark.index, event.end_mark.index)
        node: Node
        if kind is events.ScalarEvent:
            self._add(event, 1, depth)
            if event.style == ">" and not event.value:
                # YAML reads the range >6 as the start of a block of text.
                raise self._needs_quotes(event, "")
            node = Scalar(*place, event.value, not event.style)
            self.last_end = node.end
        else:
            self._add(event, 1, depth + 1)
            node = self._collection(event, place, depth + 1)
        if anchor is not None:
            self._anchors[anchor] = (node, self._count - count, self._deepest - depth)
            self._deepest = max(deepest, self._deepest)
        return node

    def _collection(
        self, start: Any, place: tuple[Source, int, int, int, int], depth: int
    ) -> Items | Table:
        children = []
        while type(event := self._next()) not in _ENDS:
            children.append(self._node(event, depth))
        flow = bool(start.flow_style)
        node: Items | Table
        if isinstance(start, events.SequenceStartEvent):
            node = Items(*place, children, flow)
        else:
            node = Table(*place, _entries(children), flow)
        # A block's end event comes after any comments that follow, so its last child ends it.
        if flow and event.end_mark.index > event.start_mark.index:
            self.last_end = event.end_mark.index
        node.end = self.last_end
        return node

    def _alias(self, event: Any, depth: int) -> Node:
        name = event.anchor
        if name not in self._anchors:
            raise self._needs_quotes(event, f"there is no anchor &{name} above; for text, ")
        if (known := self._anchors[name]) is None:
            raise self._error(event, f"the alias *{name} is inside its own anchor")
        node, count, height = known
        self._add(event, count, depth + height)
        self.last_end = event.end_mark.index
        return node

    def _add(self, event: Any, count: int, depth: int) -> None:
        """Count more nodes, which reach down to this depth."""
        self._count += count
        if self._count > MAX_NODES:
            raise self._error(event, "the file has more than a million nodes, aliases included")
        if depth > self._deepest:
            self._deepest = depth
            if depth > MAX_DEPTH:
                raise self._error(event, _TOO_DEEP)

    def _needs_quotes(self, event: Any, cause: str) -> MatrixError:
        value = value_at(self._source.text, event.start_mark.index)
        return self._error(event, cause + advise_quotes(value))

    def _error(self, event: Any, message: str) -> MatrixError:
        return self._source.error_at(event.start_mark.index, message)


def _entries(children: list[Node]) -> dict[str, tuple[Scalar, Node]]:
    """Pair keys with values, and fill in those that the merge key ``<<`` brings."""
    entries: dict[str, tuple[Scalar, Node]] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key, Scalar):
            raise key.error("a key must be a name, not a list or mapping")
        if key.text in entries:
            first = entries[key.text][0].line
            raise key.error(f"repeated key {key.text!r}; the first is on line {first}")
        entries[key.text] = (key, value)
    if "<<" in entries and entries["<<"][0].plain:
        merged = entries.pop("<<")[1]
        for table in listed(merged):
            if not isinstance(table, Table):
                raise table.error("'<<' merges mappings only")
            entries |= {k: v for k, v in table.entries.items() if k not in entries}
    return entries
