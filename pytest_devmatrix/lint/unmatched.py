"""Finding rules that do nothing, by comparing them with the results of a whole suite."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ..core.device import DeviceInfo
from ..core.errors import did_you_mean, nearest
from ..core.recorded_cells import cell_of
from ..matrix import Matrix, Rule
from ..matrix.analysis.idle_lines import IdleLines
from ..matrix.analysis.idle_rules import RuleWarning, absent_tests, names_a_test_in, own_clauses
from ..matrix.analysis.reachability import unreachable
from ..matrix.conditions.clauses import AxisClause
from ..matrix.conditions.operators import name_an_operator
from ..results import CellRecord, Run

_ANY_DEVICE = DeviceInfo({"backend": "any", "platform": "device"})
_MOST_DOUBTFUL_LINES = 10


def unmatched_patterns(matrix: Matrix, runs: Sequence[Run]) -> list[RuleWarning]:
    cells = [cell for run in runs for cell in run.cells]
    ids = _ids_in(runs)
    unseen = {module.id for run in runs for module in run.modules}
    sources = ids.union(*(cell.sources for cell in cells)) - {c.id for c in cells if c.sources}
    return [*absent_tests(matrix, ids, unseen, sources), *_unmatched_ops(matrix, runs)]


def _ids_in(runs: Sequence[Run]) -> set[str]:
    ran = {cell.id for run in runs for cell in run.cells}
    return ran.union(*(run.header.planned for run in runs))


def _unmatched_ops(matrix: Matrix, runs: Sequence[Run]) -> Iterator[RuleWarning]:
    """Warn of the ops that no test has. With ``op_from``, loading lets any name through."""
    ops = {cell.axes.get("op", "") for run in runs for cell in run.cells}
    known = ops.union(matrix.vocabulary.axes["op"])
    for rule, clause in own_clauses((*matrix.project_rules, *matrix.suite.labels)):
        if isinstance(clause, AxisClause) and clause.key == "op":
            for op in sorted({str(name) for _, name in clause.choices.tokens} - known):
                problem = f"op {op!r} matches nothing{did_you_mean(nearest(op, ops))}"
                yield RuleWarning.of(rule, problem)


def unmatched_lines(
    matrix: Matrix, runs: Sequence[Run], doubt: str | None
) -> tuple[list[str], list[str]]:
    """Return the lines of lists that match nothing as findings, and the doubtful as warnings.

    `doubt` says why the results may lack tests, if they may. Most of a long list is then doubtful,
    so only the first few lines are shown.
    """
    unseen = {module.id for run in runs for module in run.modules if not module.outcome.ran}
    lines = IdleLines(matrix, _ids_in(runs), [d for run in runs for d in run.header.devices])
    findings, warnings = list[str](), list[str]()
    for listing in matrix.lists:
        idle = lines.of(listing)
        doubtful = {e for e in idle if doubt or any(listing.may_be_in(e, m) for m in unseen)}
        findings += lines.messages(listing, set(idle) - doubtful)
        why = doubt or "some modules were not imported"
        shown = listing.in_order(doubtful)[:_MOST_DOUBTFUL_LINES]
        warnings += (f"{each} (but {why})" for each in lines.messages(listing, shown))
        if more := len(doubtful) - len(shown):
            warnings.append(f"{listing.source.name}: and {more:,} more such lines")
    return findings, warnings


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
        if not name_an_operator(rule.when.clauses())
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
            remedies = {"dtype": "'dtype_from' under 'suite'", "op": "'labels' or 'op_from'"}
            remedy = remedies.get(axis, "'labels'")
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
