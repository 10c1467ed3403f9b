"""Warnings of rules that do nothing, or not what was meant, for the tests that were collected."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import pytest

from ...core.node_ids import file_of
from ...matrix.analysis import idle_rules
from ...matrix.analysis.idle_lines import IdleLines
from ...matrix.analysis.idle_rules import RuleWarning, blind_rules
from ...matrix.conditions.clauses import NameClause
from .cells import Cells


def rule_warnings(
    cells: Cells, items: Sequence[pytest.Item], modules_not_imported: Collection[str]
) -> list[RuleWarning]:
    matrix, config, ids = cells.project.matrix, cells.project.config, cells.ids
    is_named = idle_rules.named_files(matrix)
    files: dict[object, str | None] = {}
    named: list[pytest.Item] = []
    for item in items:
        if item.parent not in files:
            file = file_of(ids.of(item))
            is_wanted = (matrix.lists or is_named(file)) and file not in modules_not_imported
            files[item.parent] = file if is_wanted else None
        if files[item.parent] is not None:
            named.append(item)
    whole = {file for file in files.values() if file is not None} - ids.partly_collected()
    whole -= {file_of(module) for module in modules_not_imported}
    if config.getoption("lf", False):
        whole.clear()
    unmatched = idle_rules.unmatched_tests(
        matrix, map(ids.of, named), whole, _sources(cells, items)
    )
    if matrix.lists:
        devices = (*cells.project.present, *cells.project.primary_candidates)
        unmatched += IdleLines(matrix, list(map(ids.of, named)), devices).in_files(whole)
    unmatched += idle_rules.misspelt_operators(matrix)
    return [*unmatched, *_blind_rules(cells, named), *_backend_rules_that_miss_xp(cells, items)]


def _one_of_each_function(items: Sequence[pytest.Item]) -> Collection[pytest.Item]:
    return {(i.parent, getattr(i, "originalname", i.name)): i for i in items}.values()


def _sources(cells: Cells, items: Sequence[pytest.Item]) -> Iterator[str]:
    for item in _one_of_each_function(items):
        yield from cells.sources.of(item) or [cells.ids.of(item)]


def _blind_rules(cells: Cells, items: Sequence[pytest.Item]) -> list[RuleWarning]:
    """Rules that name a parameter or axis which all their tests lack.

    One item of each test function is tried first, which is fast, and all of them only to confirm.
    """
    matrix = cells.project.matrix
    suspect = blind_rules(matrix, map(cells.cell_of, _one_of_each_function(items)))
    return suspect and blind_rules(matrix, map(cells.cell_of, items))


def _backend_rules_that_miss_xp(cells: Cells, items: Sequence[pytest.Item]) -> list[RuleWarning]:
    """Without ``device_from``, an unmarked test is on the primary device, whatever its xp."""
    matrix = cells.project.matrix
    naming = (
        rule
        for rule, clause in idle_rules.own_clauses(matrix.project_rules)
        if isinstance(clause, NameClause)
        if clause.key == "backend" or (clause.key == "device" and _names_a_backend(cells, clause))
    )
    if matrix.suite.device_from or (rule := next(naming, None)) is None:
        return []
    for item in items:
        has_xp = "xp" in getattr(getattr(item, "callspec", None), "params", ())
        if has_xp and not cells.was_parametrized(item):
            problem = (
                f"it names a backend, but {cells.ids.of(item)} and other unmarked tests count as "
                f"on {cells.project.primary.name} whatever their 'xp' is; "
                "add 'suite: {device_from: xp}' to the matrix"
            )
            return [RuleWarning(rule.id, rule.where, problem)]
    return []


def _names_a_backend(cells: Cells, clause: NameClause) -> bool:
    backends = cells.project.matrix.vocabulary.backends
    return any(pattern.partition("-")[0] in backends for pattern in clause.patterns)
