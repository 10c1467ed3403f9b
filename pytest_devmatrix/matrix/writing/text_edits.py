"""Changing one rule in a file's text, and leaving every other character as it is.

Each change is a `Splice` of the text as it was read, so that many can be applied in one pass.
YAML's *flow* style uses brackets and braces, and its *block* style uses indentation.
A YAML anchor can carry a change into other rules, so the caller checks the result by loading it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import Rule
from ..document.nodes import Items, Scalar, Table, is_empty
from .rule_text import rule_lines
from .yaml_text import WIDTH, condition, flow, list_items, one_or_list

_LINE_END = re.compile(r"\r\n?|\n|\Z")
_ALIAS = re.compile(r"\s*:\s*(?:#.*\s+)*(\*[^\s,\[\]{}]+)")
_DASH = re.compile(r"(?<![^\r\n])( *)-(?=\s)")
_FILLER = r"(?:\s|#[^\r\n]*)*"
_BLANK_LINE = re.compile(r"[ \t]*(?:\r\n?|\n)")
# This matches up to the next comma and space that are not in quotes.
_FLOW_PART = re.compile(r'(?:"(?:[^"\\]|\\.)*"|.)*?(?:, |\Z)')


@dataclass(frozen=True, slots=True)
class Splice:
    """``text[start:end]`` is to be replaced with `new`."""

    start: int
    end: int
    new: str


_NO_CHANGE = Splice(0, 0, "")


def applied(text: str, splices: Iterable[Splice]) -> str:
    pieces, done = [], 0
    for splice in sorted(splices, key=lambda splice: splice.start):
        pieces += [text[done : splice.start], splice.new]
        done = max(done, splice.end)
    return "".join([*pieces, text[done:]])


def add_exceptions(rule: Rule, alternatives: Sequence[dict[str, Any]]) -> Splice:
    """Add alternatives to the rule's ``unless``, in the style that it is already written in."""
    table, text = rule.node, rule.node.source.text
    everything = [*(each.node for each in rule.unless.alternatives), *alternatives]
    entry = table.entries.get("unless")
    if entry is None or not _is_own(table, entry[0]):
        return _new_unless(table, everything)
    key, value = entry
    new = [flow(each) for each in alternatives]
    if value.start < key.end:
        # The value is an alias, so its node has the place of an anchor further up.
        alias = _ALIAS.match(text, key.end)
        if alias is None:
            return _NO_CHANGE
        old = [alias[1]] if isinstance(value, Table) else map(flow, everything[: -len(new)])
        return _folded(table, alias.start(1), alias.end(1), _listed([*old, *new]))
    if is_empty(value):
        gap = "" if text[value.start - 1] == " " else " "
        return _folded(table, value.start, value.end, gap + _listed(new))
    if isinstance(value, Items):
        return _appended(table, value, alternatives)
    if isinstance(value, Table) and not value.flow:
        return _mapping_to_list(value, alternatives)
    written, first = text[value.start : value.end], text[key.end : value.start]
    if not table.flow and first.strip() == ":" and not re.search(r"[\r\n]", first + written):
        # The comment at the end of the line stays beside the condition that it is about.
        dash, end = " " * (_indent(table) + 2) + "-", _line_end(text, value.end)
        lines = [f"{dash} {text[value.start : end]}", *list_items(dash, alternatives)]
        return Splice(key.end, end, ":" + _lines_after(text, value.end, lines).new)
    added = _folded(table, value.end, value.end, "".join(f", {item}" for item in new) + "]")
    return Splice(value.start, value.end, f"[{written}{added.new}")


def replace_when(rule: Rule, alternatives: Sequence[dict[str, Any]]) -> Splice:
    """Replace the rule's ``when``, unless it is written elsewhere or has comments in it."""
    table, text = rule.node, rule.node.source.text
    key, value = table.entries["when"]
    end = len(text[: value.end].rstrip())
    if not _is_own(table, key) or value.start < key.end or re.search(r"\s#", text[key.end : end]):
        return _NO_CHANGE
    if table.flow:
        return _folded(table, value.start, end, flow(one_or_list(alternatives)))
    lines = condition(" " * _indent(table) + "when:", alternatives)
    return Splice(key.start, end, _line_break(text, end).join(lines).lstrip())


def remove_rule(rule: Rule, siblings: Items) -> Splice:
    table, text = rule.node, rule.node.source.text
    if siblings.flow:
        comma = re.compile(r"\s*,[ \t]*").match(text, table.end)
        return Splice(table.start, comma.end() if comma else table.end, "")
    start, end, indent = _item_start(table), _line_end(text, table.end), _dash_indent(siblings)
    end += len(_break_at(text, end))
    # The comment above a rule goes with it, unless it may be about the next rule too.
    while start and not _DASH.match(text, end):
        above = _line_above(text, start)
        if not text.startswith(f"{indent}#", above):
            break
        start = above
    # So does the blank line that set it apart.
    if blank := _BLANK_LINE.match(text, end):
        is_first = table.start == siblings.items[0].start
        if is_first or _BLANK_LINE.match(text, _line_above(text, start)):
            end = blank.end()
    elif end == len(text):
        above = _line_above(text, start)
        start = above if _BLANK_LINE.match(text, above) else start
    return Splice(start, end, "")


def add_rule(
    rule: Rule, siblings: Items, entries: Mapping[str, Any], *, in_its_place: bool
) -> Splice:
    """Write a new rule after `rule`, or in its place."""
    table, text = rule.node, rule.node.source.text
    if siblings.flow:
        start, comma = (table.start, "") if in_its_place else (table.end, ", ")
        short = {key: one_or_list(x) if isinstance(x, list) else x for key, x in entries.items()}
        return _folded(table, start, table.end, comma + flow(short))
    rules = text[siblings.start : siblings.end].rstrip()
    is_spaced = not in_its_place and re.search(r"\n[ \t]*\r?\n", rules)
    lines = [*([""] if is_spaced else []), *rule_lines(entries, _dash_indent(siblings))]
    added = _lines_after(text, table.end, lines)
    return (
        Splice(_item_start(table), added.end, added.new.lstrip("\r\n")) if in_its_place else added
    )


def _folded(rule: Table, start: int, end: int, new: str) -> Splice:
    """Put in some text of flow style, with a line break after a comma wherever a line is full."""
    text = rule.source.text
    column, tail = start - _line_start(text, start), len(text[end : _line_end(text, end)])
    parts = [part for part in _FLOW_PART.findall(new) if part]
    indent, folded = " " * (rule.column + 2), ""
    for number, part in enumerate(parts, 1):
        needed = len(part.rstrip()) + (tail if number == len(parts) else 0)
        if folded and column + needed > WIDTH:
            folded, column = folded.rstrip() + _line_break(text, end) + indent, len(indent)
        folded, column = folded + part, column + len(part)
    return Splice(start, end, folded)


def _item_start(item: Table) -> int:
    """Return the start of the line that holds the dash of this item of a block list."""
    text = item.source.text
    at = _line_start(text, item.start)
    while at and not _DASH.match(text, at):
        at = _line_start(text, at - 1)
    return at


def _dash_indent(items: Items) -> str:
    dash = _DASH.search(items.source.text, _line_start(items.source.text, items.start))
    return "" if dash is None else dash[1]


def _is_own(table: Table, key: Scalar) -> bool:
    """Whether the key is written in this mapping, and not brought in by a YAML merge key."""
    return table.start <= key.start < table.end and (table.flow or key.column == _indent(table) + 1)


def _indent(table: Table) -> int:
    columns = (key.column for key, _ in table.entries.values() if key.start >= table.start)
    return min(columns, default=table.column) - 1


def _listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"[{', '.join(items)}]"


def _new_unless(table: Table, alternatives: Sequence[object]) -> Splice:
    text = table.source.text
    entries = (table.entries[name] for name in ("when", "id"))
    key, value = next((e for e in entries if _is_own(table, e[0])), table.entries["id"])
    if table.flow:
        entry = f"unless: {flow(one_or_list(alternatives))}"
        if value.start >= key.end:
            return _folded(table, value.end, value.end, f", {entry}")
        at = text.index("{", table.start) + 1
        return _folded(table, at, at, f"{entry}, ")
    lines = list(condition(" " * _indent(table) + "unless:", alternatives))
    return _lines_after(text, max(key.end, value.end), lines)


def _appended(rule: Table, items: Items, new: Sequence[object]) -> Splice:
    text = items.source.text
    if not items.flow:
        return _lines_after(text, items.end, list_items(f"{_dash_indent(items)}-", new))
    last = items.items[-1]
    rest = text[last.end : items.end]
    if items.start < last.start and re.fullmatch(f"{_FILLER},?{_FILLER}]", rest):
        return _folded(rule, last.end, last.end, "".join(f", {flow(item)}" for item in new))
    at = text.index("[", items.start) + 1
    return _folded(rule, at, at, "".join(f"{flow(item)}, " for item in new))


def _mapping_to_list(table: Table, new: Sequence[object]) -> Splice:
    text = table.source.text
    starts = (key.start for key, _ in table.entries.values() if key.start >= table.start)
    first = min(starts, default=table.start) if text[table.start] == "&" else table.start
    indent, end = " " * _indent(table), _line_end(text, table.end)
    moved = "- " + re.sub(r"(?<=[\r\n])(?=[^\r\n])", "  ", text[first:end])
    added = _lines_after(text, table.end, list_items(f"{indent}-", new))
    return Splice(first, end, moved + added.new)


def _lines_after(text: str, after: int, lines: Sequence[str]) -> Splice:
    end = _line_end(text, after)
    return Splice(end, end, "".join(_line_break(text, after) + line for line in lines))


def _line_break(text: str, near: int) -> str:
    return _break_at(text, _line_end(text, near)) or _break_at(text, _line_end(text, 0)) or "\n"


def _line_above(text: str, start: int) -> int:
    """Return the start of the line before the one that starts here."""
    return _line_start(text, start - (2 if text.endswith("\r\n", 0, start) else 1))


def _line_start(text: str, at: int) -> int:
    while at and text[at - 1] not in "\r\n":
        at -= 1
    return at


def _line_end(text: str, at: int) -> int:
    # A block scalar ends after its line breaks, so step back over those first.
    while at and text[at - 1].isspace():
        at -= 1
    return next(_LINE_END.finditer(text, at)).start()


def _break_at(text: str, at: int) -> str:
    found = _LINE_END.match(text, at)
    return "" if found is None else found[0]
