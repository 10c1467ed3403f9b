"""Writing the ``unless`` that takes the cells which passed out of a rule, and no other cells."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from ..core.cell import Cell
from ..core.grouping import grouped
from ..core.node_ids import enclosing_ids
from ..matrix import Matrix, Rule, condition_from
from ..matrix.verdicts.bit_sets import bits
from ..matrix.writing.cover import Piece, describe
from ..matrix.writing.device_scope import CannotFreeError, DeviceScopes
from ..matrix.writing.yaml_text import WIDTH, as_pattern, flow, one_or_list
from .audited_tests import AuditedTests

_LONGEST_BESIDE_A_LIST = 10 * WIDTH
"""A longer ``unless`` would be a second list, inside the matrix, that undoes lines of the first."""


def exceptions(
    rule: Rule,
    freed: Sequence[Cell],
    kept: Sequence[Cell],
    tested: AuditedTests,
    scopes: DeviceScopes,
) -> list[dict[str, Any]]:
    """Return alternatives for the rule's ``unless``. A cell that none singles out is not freed."""
    audited = (cell for cell in freed if tested.ran_all_of(cell.id))
    # The conditions need not avoid a module that was not imported: `_confined` excludes it later.
    to_avoid = [cell for cell in kept if "::" in cell.id or cell.id not in tested.missed]
    found, matrix = [], scopes.matrix
    for device, cells in grouped(audited, lambda cell: cell.device).items():
        scope = scopes.condition(rule, device)
        others = [cell for cell in to_avoid if cell.device.name == device.name]
        everything = Piece({}, (1 << len(cells)) - 1)
        for piece in describe(cells, others, matrix) if others else [everything]:
            if piece.exact:
                covered = [cells[row] for row in bits(piece.cells)]
                when = scope | _confined(piece.when, covered, rule, tested, matrix)
                found.append(_without_repeats(when, rule, scopes) or scope)
    if rule.when.lists and len(flow(found)) > _LONGEST_BESIDE_A_LIST:
        raise CannotFreeError(
            "an 'unless' would be too long; give this device a rule and a list of its own, with a "
            "line for each test"
        )
    frees = condition_from(found, matrix).holds if found else None
    if frees is None or any(map(frees, kept)) or not any(map(frees, freed)):
        raise CannotFreeError("no condition tells what passed from what failed or did not run")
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
    """Add a ``test`` key if the condition could hold for tests that the audit did not run."""
    confined = dict(when)
    if "test" in when or not tested.ran_all_under(rule):
        within = condition_from({"test": when.get("test", "*")}, matrix).alternatives[0].clauses[0]

        @cache
        def is_safe(level: str) -> bool:
            return within.accepts(level) and tested.ran_all_of(level)

        widest = {next(filter(is_safe, reversed(enclosing_ids(c.id))), c.id) for c in cells}
        confined["test"] = one_or_list(sorted(set(map(as_pattern, widest))))
    return confined
