"""Finding the rules that none of a suite's tests could match, on whatever device they ran."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ...core.cell import Cell
from ..conditions.clauses import (
    NEVER,
    CaseClause,
    Clause,
    Condition,
    DeviceClause,
    ListClause,
    ParamClause,
)
from ..verdicts.index import Index
from ..verdicts.matrix import Matrix
from ..verdicts.rules import Rule


def unreachable(
    matrix: Matrix, rules: Sequence[Rule], cells: Iterable[tuple[Cell, Collection[str]]]
) -> list[Rule]:
    """Return the rules that match none of the cells, whatever their unknown values are.

    Each cell comes with the names of the parameters and axes whose values were not recorded.
    """
    groups: dict[frozenset[str], list[Cell]] = defaultdict(list)
    for cell, unknown in cells:
        groups[frozenset(unknown)].append(cell)
    left = {rule.id: rule for rule in rules}
    # The first group is usually most of the suite, and leaves few rules for the others.
    for unknown in sorted(groups, key=len):
        index = Index(
            [replace(r, when=_relaxed(r.when, unknown), unless=NEVER) for r in left.values()],
            [
                replace(capability, needed_by=_relaxed(capability.needed_by, unknown))
                for capability in matrix.capabilities().values()
            ],
        )
        for matching in {index.verdict(cell, None).rules for cell in groups[unknown]}:
            for rule in matching:
                left.pop(rule.id, None)
    return list(left.values())


def _relaxed(condition: Condition, unknown: frozenset[str]) -> Condition:
    """Drop the clauses whose answer a recorded cell does not give."""

    def is_known(clause: Clause) -> bool:
        if isinstance(clause, CaseClause):
            # A search may draw any size or regime.
            return False
        if isinstance(clause, ListClause):
            # A list may be empty, or for other platforms. Its lines are checked one by one instead.
            return False
        if isinstance(clause, ParamClause):
            # A record holds an object's name, and not its attributes.
            return clause.name not in unknown and "." not in str(clause.name)
        return not isinstance(clause, DeviceClause) and clause.key not in unknown

    each = condition.alternatives
    return Condition(tuple(replace(a, clauses=tuple(filter(is_known, a.clauses))) for a in each))
