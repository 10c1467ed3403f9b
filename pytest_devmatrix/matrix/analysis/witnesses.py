"""Finding a value for one key that some clauses accept and others reject.

A key has endless values, but a clause's answer changes only at the values that it names. So it is
enough to try a few *samples*: each named value, and one on either side of each limit. A sample
that gives every clause the wanted answer is a *witness*.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

from ...core.facts import LIBRARY_FACTS
from ..conditions.clauses import (
    ABSENT,
    AxisClause,
    Clause,
    FactClause,
    IdClause,
    ListClause,
    MemberClause,
    NameClause,
    ParamClause,
    SourceClause,
    VersionClause,
)


@dataclass(slots=True)
class Demand:
    """The clauses on one key that must hold, and those that must fail."""

    holding: list[Clause] = field(default_factory=list)
    failing: list[Clause] = field(default_factory=list)

    def allows(self, value: Any) -> bool:
        is_excluded = any(clause.accepts(value) for clause in self.failing)
        return not is_excluded and all(clause.accepts(value) for clause in self.holding)

    def can_be_met(self) -> bool:
        """If no clause must hold, a cell that lacks the key meets the demand."""
        if len(self.holding) == 1 and not self.failing and not _has_ranges(self.holding[0]):
            return True
        return all(next(found, ABSENT) is not ABSENT for found in self.witnesses())

    def witnesses(self) -> Iterator[Iterator[Any]]:
        """Yield the witnesses of each group of holding clauses; an empty group is a contradiction.

        Clauses are tried together only if their samples are sure to include a value that they
        share. A cell may have two markers, for example, so each ``marker`` is tried alone.
        """
        if together := [clause for clause in self.holding if _combines(clause)]:
            yield _tried(together, self.failing)
        for clause in self.holding:
            if clause not in together and _has_samples(clause):
                yield _tried([clause], self.failing)
            if self.failing and isinstance(clause, ParamClause | FactClause | ListClause):
                yield iter(written_values(clause).difference(*map(written_values, self.failing)))


def _tried(holding: list[Clause], failing: Sequence[Clause]) -> Iterator[Any]:
    # A pattern such as *1 may match every sample of a range of versions, and not the whole range.
    failing = [c for c in failing if not isinstance(c, FactClause) or compares_versions(c)]
    tried = (value for clause in (*holding, *failing) for value in samples(clause))
    return filter(Demand(holding, failing).allows, tried)


def samples(clause: Clause) -> Iterator[Any]:
    """A pattern is its own sample: its ``*`` is then a character that only a wildcard matches."""
    if isinstance(clause, NameClause):
        yield from clause.patterns
    elif isinstance(clause, IdClause):
        yield from (pattern.text for pattern in clause.patterns)
    elif isinstance(clause, SourceClause):
        yield from ([pattern.text] for pattern in clause.patterns)
    elif isinstance(clause, MemberClause):
        yield from ([name] for name in clause.names)
    elif isinstance(clause, VersionClause | FactClause):
        versions = (version for each in clause.ranges for version in each.landmarks())
        yield from (".".join(map(str, version)) or "0" for version in versions)
        # A project's own fact may be a number, and 0.25 is below 0.5 only as a number.
        if isinstance(clause, FactClause) and clause.name not in LIBRARY_FACTS:
            yield from clause.choices.landmarks()
    elif isinstance(clause, AxisClause | ParamClause):
        yield from clause.choices.landmarks()
        if isinstance(clause, AxisClause):
            yield from (value for kind, value in clause.choices.tokens if kind != "number")


def written_values(clause: Clause) -> frozenset[Hashable]:
    """Return the values that a clause lists, in a form that another clause's can equal."""
    if isinstance(clause, MemberClause):
        return clause.names
    if isinstance(clause, ListClause):
        return frozenset(clause.lists)
    assert isinstance(clause, AxisClause | ParamClause | FactClause), clause
    return frozenset((*clause.choices.tokens, *clause.choices.sequences, *clause.choices.mappings))


def compares_versions(clause: Clause) -> TypeGuard[VersionClause | FactClause]:
    """Whether the clause lists nothing but ranges of versions."""
    if isinstance(clause, FactClause):
        return len(clause.ranges) == len(clause.patterns)
    return isinstance(clause, VersionClause)


def _has_ranges(clause: Clause) -> bool:
    """Only a clause with a range, such as ``>7,<6``, can accept nothing at all."""
    if isinstance(clause, AxisClause | ParamClause):
        return bool(clause.choices.ranges)
    return compares_versions(clause)


def _has_samples(clause: Clause) -> bool:
    """A parameter or fact may be any object, so only its numbers and versions can be sampled.

    A list changes from day to day, so all that counts of it is which file it is.
    """
    if isinstance(clause, ListClause):
        return False
    if isinstance(clause, ParamClause):
        return clause.choices.are_numbers
    return not isinstance(clause, FactClause) or compares_versions(clause)


def _combines(clause: Clause) -> bool:
    """Whether a value that this clause shares with another is among the samples of the two."""
    if isinstance(clause, NameClause):
        return not any("*" in pattern[:-1] for pattern in clause.patterns)
    # A size of several axes can be both above 5 and below 3.
    has_several = (
        isinstance(clause, IdClause | SourceClause | MemberClause) or clause.key == "sizes"
    )
    return not has_several and _has_samples(clause)
