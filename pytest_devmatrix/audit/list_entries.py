"""Choosing the entries of a rule's lists that can go, because all of their tests now pass."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from ..core.cell import Cell
from ..core.node_ids import file_of
from ..matrix import Rule
from ..matrix.conditions.clauses import ListClause
from ..matrix.conditions.lists import ListFile
from ..matrix.writing.device_scope import DeviceScopes
from .audited_tests import AuditedTests
from .claims import Result
from .verdicts import AuditedRule


@dataclass(frozen=True, slots=True)
class Unlisting:
    """What deleting entries can do for a rule."""

    entries: dict[ListFile, set[str]] = field(default_factory=dict)
    """The entries to delete from each list."""
    freed: list[Cell] = field(default_factory=list)
    """The cells that the rule then lets go of."""
    for_others: list[Cell] = field(default_factory=list)
    """The cells that passed, but whose entries name other platforms too."""
    obstacle: str | None = None
    """Why a whole list stays as it is, or one of the entries of `for_others`."""


def unlisting(
    audited: AuditedRule, held: Collection[str], tested: AuditedTests, scopes: DeviceScopes
) -> Unlisting:
    """Find the entries whose tests all ran and passed, and are not among those that are `held`."""
    rule, results = audited.rule, audited.results
    if rest := scopes.what_else(rule, {each.claim.cell.device for each in results}):
        return Unlisting(obstacle=f"its lines stay, since it is also about {rest}")
    unproven = {e.claim.cell.id for e in results if e.result is not Result.PASSED}
    unproven.update(held, tested.unrun)
    passed = [each.claim.cell for each in results if each.claim.cell.id not in unproven]
    entries, for_others, obstacle = {}, [], None
    for listing in rule.when.lists:
        if scopes.matrix.lists[listing] != [rule] or listing in rule.unless.lists:
            obstacle = f"the lines of {listing.source.name} stay, since another condition reads it"
            continue
        needed = {entry for test in unproven for entry in listing.naming(test)}
        needless = set()
        for cell in passed:
            for entry in listing.matching(cell):
                needless.add(entry)
                if not listing.is_only_for(entry, cell.device):
                    needed.add(entry)
                    for_others.append(cell)
                    obstacle = f"{listing.where(entry)} stays, since it names other platforms too"
                elif not tested.ran_all_of(listing.extent(entry, cell.id)):
                    needed.add(entry)
        if needless - needed and not tested.is_whole:
            seen = tested.files | {file_of(cell.id) for cell in passed}
            for entry, file in listing.reaching_beyond(needless - needed, seen).items():
                needed.add(entry)
                obstacle = f"{listing.where(entry)} stays, since it may name a test of {file} too"
        if needless - needed:
            entries[listing] = needless - needed
    freed = [cell for cell in passed if _lets_go(rule, cell, entries)]
    return Unlisting(entries, freed, for_others, obstacle)


def _lets_go(rule: Rule, cell: Cell, deleted: dict[ListFile, set[str]]) -> bool:
    """Whether each alternative fails for the cell without the entries, and one because of that."""
    lost_its_entries = False
    for alternative in rule.when.alternatives:
        clauses = (clause for clause in alternative.clauses if isinstance(clause, ListClause))
        matching = [each for clause in clauses for each in clause.value_in(cell)]
        if matching and all(entry in deleted.get(listing, ()) for listing, entry in matching):
            lost_its_entries = True
        elif alternative.holds(cell):
            return False
    return lost_its_entries
