"""Naming the few cells that still fail, in place of a long list of those that passed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...core.cell import Cell
from .. import Clause, Rule, condition_from
from ..analysis.possible_devices import NAMING
from ..conditions.clauses import Alternative, IdClause, SourceClause
from ..document.nodes import to_data
from ..verdicts.bit_sets import bits
from .cover import describe
from .device_scope import DeviceScopes
from .pending_edits import Edit, copy_of
from .rule_text import put
from .yaml_text import WIDTH, flow, one_or_list


def narrowed(edit: Edit, cells: Sequence[Cell], scopes: DeviceScopes) -> Edit | None:
    """Return a shorter edit with the same effect on `cells`, if this one adds a long ``unless``.

    The shorter edit replaces the rule's ``when``. If the rule is about other devices too, it stays
    for those, and a copy with the new ``when`` takes over on these.
    """
    rule, length = edit.rule, len(flow(edit.unless))
    frees = condition_from(edit.unless, scopes.matrix).holds
    kept, freed = [cell for cell in cells if not frees(cell)], list(filter(frees, cells))
    if not kept or length <= 2 * WIDTH:
        return None
    devices = sorted({cell.device for cell in cells}, key=lambda device: device.name)
    in_place = scopes.what_else(rule, devices) is None
    if not (when := _narrower_when(rule, kept, freed, scopes, in_place=in_place)):
        return None
    expected = [(cell, rule.matches(cell) and not frees(cell)) for cell in cells]
    if in_place:
        is_shorter = len(flow(when)) < length + len(str(rule.when))
        return Edit(rule, when=when, expected=expected, fallback=edit) if is_shorter else None
    unless = [scopes.condition(rule, device) for device in devices]
    if len(flow([rule.node, when, unless])) >= length:
        return None
    copy = copy_of(rule, "-".join(device.name for device in devices), scopes.matrix, when=when)
    return Edit(rule, unless, copy=copy, expected=expected, fallback=edit)


def _narrower_when(
    rule: Rule, kept: Sequence[Cell], freed: Sequence[Cell], scopes: DeviceScopes, *, in_place: bool
) -> list[dict[str, Any]] | None:
    """Return a condition within the rule's ``when`` that holds for `kept` and not for `freed`."""
    names_the_device = not in_place or len({cell.device for cell in (*kept, *freed)}) > 1
    found = []
    for piece in describe(kept, freed, scopes.matrix):
        if not piece.exact:
            return None
        when = {key: x for key, x in piece.when.items() if key != "device" or names_the_device}
        added = condition_from(when, scopes.matrix).alternatives[0].clauses if when else ()
        cells = [kept[row] for row in bits(piece.cells)]
        for own in rule.when.alternatives:
            if held := [cell for cell in cells if own.holds(cell)]:
                cells = [cell for cell in cells if not own.holds(cell)]
                if (both := _intersection(own, added, held, scopes)) is None:
                    return None
                found.append(both)
    return found


def _intersection(
    own: Alternative, added: Sequence[Clause], cells: Sequence[Cell], scopes: DeviceScopes
) -> dict[str, Any] | None:
    """Join two conditions. A key of both gets the narrower value; without one, return ``None``."""
    names_a_device = any(clause.key == "device" for clause in added)
    old = {c.label: c for c in own.clauses if not (names_a_device and c.key in NAMING)}
    new = {clause.label: clause for clause in added}
    data: dict[str, Any] = {}
    for label, clause in sorted((old | new).items(), key=lambda entry: entry[0] not in NAMING):
        rival = old.get(label, clause)
        if isinstance(clause, IdClause | SourceClause) and isinstance(rival, type(clause)):
            value: object = _common_patterns(clause, rival, cells)
        elif label in new and (rival is clause or scopes.lies_within(clause, rival)):
            value = to_data(clause.node)
        elif rival is clause or scopes.lies_within(rival, clause):
            value = rival.node
        else:
            return None
        put(data, clause.key, clause.name, value)
    return data


def _common_patterns(
    one: IdClause | SourceClause, other: IdClause | SourceClause, cells: Sequence[Cell]
) -> object:
    """Return the patterns of each clause that lie within the other's and match some cell."""
    ids = {cell.id for cell in cells}
    if isinstance(one, SourceClause):
        ids = {source for cell in cells for source in one.value_in(cell)}
    needed = {
        pattern.text
        for narrow, wide in ((one, other), (other, one))
        for pattern in narrow.patterns
        if any(each.matches(pattern.text) for each in wide.patterns)
        if any(map(pattern.matches, ids))
    }
    return one_or_list(sorted(needed))
