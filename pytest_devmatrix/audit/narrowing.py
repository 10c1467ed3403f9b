"""Naming the few cells that still fail, in place of a long list of those that passed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..core.cell import Cell
from ..matrix import Clause, Rule, condition_from
from ..matrix.analysis.logic import NAMING
from ..matrix.conditions.clauses import Alternative, IdClause, SourceClause
from ..matrix.document.nodes import to_data
from ..matrix.writing.terms import bits
from .device_scope import DeviceScopes
from .unless_conditions import describe


def narrowed_when(
    rule: Rule, kept: Sequence[Cell], freed: Sequence[Cell], scopes: DeviceScopes, *, in_place: bool
) -> list[dict[str, Any]] | None:
    """Return a condition within the rule's ``when`` that holds for `kept` and not for `freed`.

    One that is to take the place of that ``when`` names the device only if it must.
    """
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
                if (both := _both(own, added, held, scopes)) is None:
                    return None
                found.append(both)
    return found


def _both(
    own: Alternative, added: Sequence[Clause], cells: Sequence[Cell], scopes: DeviceScopes
) -> dict[str, Any] | None:
    """The keys of both, with the narrower value where they share one; ``None`` if neither is."""
    names_a_device = any(clause.key == "device" for clause in added)
    old = {c.label: c for c in own.clauses if not (names_a_device and c.key in NAMING)}
    new = {clause.label: clause for clause in added}
    data: dict[str, Any] = {}
    for label, clause in sorted((old | new).items(), key=lambda entry: entry[0] not in NAMING):
        rival = old.get(label, clause)
        if isinstance(clause, IdClause | SourceClause) and isinstance(rival, type(clause)):
            value: object = _patterns_of_both(clause, rival, cells)
        elif label in new and (rival is clause or scopes.lies_within(clause, rival)):
            value = to_data(clause.node)
        elif rival is clause or scopes.lies_within(rival, clause):
            value = rival.node
        else:
            return None
        if clause.name is None:
            data[clause.key] = value
        else:
            data.setdefault(clause.key, {})[clause.name] = value
    return data


def _patterns_of_both(
    one: IdClause | SourceClause, other: IdClause | SourceClause, cells: Sequence[Cell]
) -> str | list[str]:
    """The patterns of each that lie within the other's, less those that none of the cells needs."""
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
    return needed.pop() if len(needed) == 1 else sorted(needed)
