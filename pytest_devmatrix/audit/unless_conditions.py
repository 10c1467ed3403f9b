"""Writing the ``unless`` that takes the cells which passed out of a rule, and no other cells."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ..core.cell import Cell
from ..core.device import DeviceInfo
from ..core.node_ids import enclosing_ids
from ..matrix import Matrix, Rule, condition_from
from ..matrix.writing.cover import Cover, Piece
from ..matrix.writing.terms import Terms, bits
from ..matrix.writing.yaml_text import as_pattern
from .audited_tests import AuditedTests
from .device_scope import DeviceScopes


def describe(wanted: Sequence[Cell], others: Sequence[Cell], matrix: Matrix) -> list[Piece]:
    """Conditions that hold for the wanted cells and for none of the others."""
    cover = Cover(Terms(wanted, others, matrix))
    return cover.find([(1 << len(wanted)) - 1], ((1 << len(others)) - 1) << len(wanted))


def exceptions(
    rule: Rule,
    freed: Sequence[Cell],
    kept: Sequence[Cell],
    tested: AuditedTests,
    scopes: DeviceScopes,
) -> list[dict[str, Any]]:
    """Conditions for the rule's ``unless``. A cell that none can single out stays in the rule."""
    on_device: dict[DeviceInfo, list[Cell]] = defaultdict(list)
    for cell in freed:
        if tested.saw_all_of(cell.id):
            on_device[cell.device].append(cell)
    # The conditions need not avoid a module that was not imported: `_confined` excludes it later.
    kept = [cell for cell in kept if "::" in cell.id or cell.id not in tested.missed]
    found, matrix = [], scopes.matrix
    for device, cells in on_device.items():
        scope = scopes.condition(rule, device)
        others = [cell for cell in kept if cell.device.name == device.name]
        everything = Piece({}, (1 << len(cells)) - 1)
        for piece in describe(cells, others, matrix) if others else [everything]:
            if piece.exact:
                covered = [cells[row] for row in bits(piece.cells)]
                when = scope | _confined(piece.when, covered, rule, tested, matrix)
                found.append(_without_repeats(when, rule, scopes) or scope)
    return found


def _without_repeats(when: dict[str, Any], rule: Rule, scopes: DeviceScopes) -> dict[str, Any]:
    """Drop the device, tests and op that the rule's own ``when`` is limited to anyway."""
    return {
        key: value
        for key, value in when.items()
        if key not in ("device", "test", "source", "op") or not scopes.implies(rule, key, value)
    }


def _confined(
    when: dict[str, Any], cells: Sequence[Cell], rule: Rule, tested: AuditedTests, matrix: Matrix
) -> dict[str, Any]:
    """The condition, with a ``test`` key if it could hold for tests that the audit did not run."""
    confined = dict(when)
    if "test" in when or not tested.saw_all_under(rule):
        within = condition_from({"test": when.get("test", "*")}, matrix).alternatives[0].clauses[0]
        known: dict[str, bool] = {}

        def widest(cell: Cell) -> Iterator[str]:
            for level in reversed(enclosing_ids(cell.id)):
                if level not in known:
                    known[level] = within.accepts(level) and tested.saw_all_of(level)
                if known[level]:
                    yield level
            yield cell.id

        confined["test"] = _one_or_more({as_pattern(next(widest(cell))) for cell in cells})
    return confined


def _one_or_more(values: set[str]) -> str | list[str]:
    return sorted(values) if len(values) > 1 else values.pop()
