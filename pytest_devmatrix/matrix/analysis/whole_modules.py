"""Finding the rules that skip a whole module or folder, whatever tests it turns out to hold."""

from __future__ import annotations

from collections.abc import Iterable

from ...core.cell import Cell
from ...core.device import DeviceInfo
from ..conditions.clauses import Clause, DeviceClause, IdClause, ListClause
from ..verdicts.matrix import Matrix
from ..verdicts.rules import Rule, Verdict
from ..verdicts.suite import Suite


def verdict_on_all_below(
    matrix: Matrix, prefix: str, devices: Iterable[DeviceInfo], *, has_markers: bool
) -> Verdict | None:
    """Return the verdict if, on each device, a rule skips every id that starts with `prefix`."""
    skipping: dict[str, Rule] = {}
    for device in devices:
        # This cell has no axes, parameters or markers, so a `when` that it meets holds for any.
        cell = Cell(prefix, device, marked=False)
        labels = () if has_markers else matrix.suite.labels
        cell = Suite(labels=tuple(x for x in labels if _excepts_none(x, cell))).describe(cell)
        rules = matrix.verdict(cell).rules
        sure = {r.id: r for r in rules if r.status and r.status.skips and _excepts_none(r, cell)}
        if not sure:
            return None
        skipping |= sure
    return Verdict.of(tuple(skipping.values()), frozenset(), None)


def _excepts_none(rule: Rule, cell: Cell) -> bool:
    """Whether the rule's ``unless`` holds for no test below the cell's id, on its device."""

    def never_holds(clause: Clause) -> bool:
        if isinstance(clause, IdClause):
            return not any(pattern.may_match_below(cell.id) for pattern in clause.patterns)
        if isinstance(clause, ListClause):
            return not any(each.may_name_below(cell.id) for each in clause.lists)
        return isinstance(clause, DeviceClause) and not clause.holds(cell)

    return all(any(map(never_holds, each.clauses)) for each in rule.unless.alternatives)
