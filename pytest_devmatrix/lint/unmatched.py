"""Finding rules that do nothing, by comparing them with the results of a whole suite."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..core.device import DeviceInfo
from ..core.recorded_cells import cell_of
from ..matrix import Matrix, Rule
from ..matrix.analysis.idle_rules import RuleWarning, absent_tests, names_a_test_in
from ..matrix.analysis.reachability import unreachable
from ..matrix.conditions.clauses import AxisClause
from ..results import CellRecord, Run

_ANY_DEVICE = DeviceInfo({"backend": "any", "platform": "device"})


def unmatched_patterns(matrix: Matrix, runs: Sequence[Run]) -> list[RuleWarning]:
    cells = [cell for run in runs for cell in run.cells]
    ids = {cell.id for cell in cells}.union(*(run.header.planned for run in runs))
    unseen = {module.id for run in runs for module in run.modules}
    sources = ids.union(*(cell.sources for cell in cells)) - {c.id for c in cells if c.sources}
    return absent_tests(matrix, ids, unseen, sources)


def unreached_rules(
    matrix: Matrix, runs: Sequence[Run], named_already: Collection[str]
) -> list[RuleWarning]:
    """Warn of each rule that no recorded test could match, except those in `named_already`."""
    cells = [cell for run in runs for cell in run.cells]
    asks = (ask for run in runs for module in run.modules for ask in module.asks)
    reached = {*named_already}.union(*(c.rules for c in cells), *(ask.rules for ask in asks))
    unseen = {module.id for run in runs for module in run.modules if not module.outcome.ran}
    rules = [
        rule
        for rule in matrix.project_rules
        if not (rule.builtin or rule.id in reached or names_a_test_in(rule, unseen))
    ]
    known = (
        (cell_of(cell, _ANY_DEVICE), (*cell.unrecorded, *(["device"] if cell.marked else [])))
        for cell in cells
    )
    return [
        RuleWarning(rule.id, rule.where, _why_unreached(rule, cells))
        for rule in unreachable(matrix, rules, known)
    ]


def _why_unreached(rule: Rule, cells: Sequence[CellRecord]) -> str:
    problem = "no recorded test could match it, on any device"
    for axis in (clause.key for clause in rule.when.clauses() if isinstance(clause, AxisClause)):
        if not any(axis in cell.axes for cell in cells):
            remedy = "'dtype_from' under 'suite'" if axis == "dtype" else "'labels'"
            return f"{problem}: none has the axis {axis!r}; give it with a marker, or {remedy}"
    return problem


def why_tests_may_still_match(runs: Sequence[Run]) -> str:
    """Say what the results do not show that might match a rule after all; empty if nothing."""
    cells = [cell for run in runs for cell in run.cells]
    if any(run.header.matrix is None for run in runs):
        return "these results come from a release that recorded less"
    if any(run.modules for run in runs):
        return "some modules were not imported, or asked the matrix as they were"
    if any(cell.unrecorded for cell in cells) and not all(cell.outcome.ran for cell in cells):
        return "a test that did not run might have asked about it"
    if any(cell.device is None for cell in cells):
        return "no device fitted some of the tests"
    return ""
