"""An index that finds the rules that may cover a given rule, without comparing it with them all.

A set of alternatives is a *mask*: an integer with one bit for each alternative of each ``when``.
A wider rule must accept every value that the given rule does. So the index looks up a few such
values in a table for each key, and intersects the masks. `covers` then decides on those left.

The tables compare key with key, so they miss a rule on ``hip`` that covers one on ``rocm``.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import accumulate, combinations
from operator import or_
from typing import Any, TypeAlias

from ..conditions.clauses import (
    Alternative,
    AxisClause,
    Clause,
    FactClause,
    IdClause,
    NameClause,
    ParamClause,
    SourceClause,
    VersionClause,
    named_needs,
)
from ..conditions.ranges import release
from ..verdicts.bit_sets import bits, union
from ..verdicts.rules import Rule
from .possible_devices import NAMING, Devices
from .solver import Solver
from .useless_rules import covers
from .witnesses import compares_versions, samples, written_values

_Limits: TypeAlias = Sequence[tuple[str, Any]]

_UPPER_SIGNS = ("<", "<=", "==")
_MOST_SHARING = 64
"""A test that more rules than this except is not indexed: that would cost more than it saves."""


class WiderRules:
    def __init__(self, rules: Sequence[Rule], solver: Solver) -> None:
        self._solver = solver
        self._rule_at: list[Rule] = []
        self._bits: dict[Rule, int] = defaultdict(int)
        self._by_labels: dict[frozenset[str], int] = defaultdict(int)
        self._by_devices: dict[Devices, int] = defaultdict(int)
        self._by_capability: dict[str, int] = defaultdict(int)
        self._by_match: dict[Hashable, int] = defaultdict(int)
        self._by_raises: dict[str, int] = defaultdict(int)
        clauses: dict[str, list[tuple[Clause, int]]] = defaultdict(list)
        for rule in rules:
            for alternative in rule.when.alternatives:
                bit = 1 << len(self._rule_at)
                self._rule_at.append(rule)
                self._bits[rule] |= bit
                self._by_devices[solver.devices_of(alternative)] |= bit
                own = _plain_clauses(alternative)
                self._by_labels[frozenset(clause.label for clause in own)] |= bit
                for clause in own:
                    clauses[clause.label].append((clause, bit))
                for name in named_needs(alternative.clauses):
                    self._by_capability[name] |= bit
            skips = rule.status and rule.status.skips
            self._by_match[None if skips else rule.match] |= self._bits[rule]
            for raised in () if skips else rule.raises:
                self._by_raises[raised] |= self._bits[rule]
        self._tables = {label: _ClauseTable(each) for label, each in clauses.items()}
        self._raising = union(self._by_raises.values())
        self._needing = union(self._by_capability.values())
        self._derived = [name for name in self._by_capability if solver.is_derived(name)]
        self._within_labels = cache(self._find_within_labels)
        self._on_all_of = cache(self._find_on_all_of)
        self._excepted = _ExceptedTests(self._bits)
        self._dropped = 0

    def drop(self, rule: Rule) -> None:
        """Leave the rule out of later answers."""
        self._dropped |= self._bits[rule]

    def covering(self, narrow: Rule) -> Rule | None:
        """Return the first of the other rules that covers this one."""
        own = narrow.when.alternatives[0]
        left = self._within_labels(frozenset(clause.label for clause in _plain_clauses(own)))
        left &= self._on_all_of(self._solver.devices_of(own)) & ~self._dropped & ~self._bits[narrow]
        if narrow.status:
            left &= self._by_match.get(None, 0) | self._by_match.get(narrow.match, 0)
            first = narrow.raises[0] if narrow.raises else ""
            left &= ~self._raising | self._by_raises.get(first, 0)
        if left & self._needing:
            derived = (name for name in self._derived if self._solver.needs(own.clauses, name))
            names = [*named_needs(own.clauses), *derived]
            left &= ~self._needing | union(self._by_capability.get(name, 0) for name in names)
        for clause in _plain_clauses(own):
            left &= self._tables[clause.label].may_contain(clause)
        left &= self._excepted.allowed(narrow)
        while left:
            wide = self._rule_at[(left & -left).bit_length() - 1]
            if covers(wide, narrow, self._solver):
                return wide
            left &= ~self._bits[wide]
        return None

    def _find_within_labels(self, labels: frozenset[str]) -> int:
        """Return the alternatives that have no keys but these."""
        subsets = _subsets(labels) if 2 ** len(labels) < len(self._by_labels) else self._by_labels
        return union(self._by_labels.get(each, 0) for each in subsets if each <= labels)

    def _find_on_all_of(self, devices: Devices) -> int:
        """Return the alternatives that can hold on each of these devices."""
        return union(mask for theirs, mask in self._by_devices.items() if devices <= theirs)


class _ExceptedTests:
    """A rule whose ``unless`` names a test covers only the rules that except that test too."""

    def __init__(self, masks: dict[Rule, int]) -> None:
        rules = [rule for rule in masks if rule.unless]
        table = _ClauseTable(
            [
                (clause, 1 << number)
                for number, rule in enumerate(rules)
                for clause in rule.unless.clauses()
                if isinstance(clause, IdClause)
            ]
        )
        self._restricted = 0
        self._exempt: dict[Rule, int] = defaultdict(int)
        for wide in rules:
            alone = (each.clauses[0] for each in wide.unless.alternatives if len(each.clauses) == 1)
            if test := next((clause for clause in alone if isinstance(clause, IdClause)), None):
                sharing = table.may_contain(test) & table.with_key
                if sharing.bit_count() <= _MOST_SHARING:
                    self._restricted |= masks[wide]
                    for number in bits(sharing):
                        self._exempt[rules[number]] |= masks[wide]

    def allowed(self, narrow: Rule) -> int:
        """Return the alternatives whose rule's ``unless`` may let them cover this rule."""
        exceptions = narrow.unless.alternatives
        if any(all(clause.key in (*NAMING, "needs") for clause in e.clauses) for e in exceptions):
            return -1
        return ~self._restricted | self._exempt.get(narrow, 0)


class _ClauseTable:
    """The alternatives that have a clause on one key, filed by the values that it accepts."""

    def __init__(self, clauses: Sequence[tuple[Clause, int]]) -> None:
        self.with_key = union(bit for _, bit in clauses)
        self._exact: dict[Hashable, int] = defaultdict(int)
        ranges: list[tuple[_Limits, int]] = []
        patterns: list[tuple[Sequence[str], int]] = []
        for clause, bit in clauses:
            if isinstance(clause, IdClause | SourceClause):
                patterns += [(pattern.parts, bit) for pattern in clause.patterns]
            elif isinstance(clause, NameClause):
                patterns += [(pattern.split("*"), bit) for pattern in clause.patterns]
            elif isinstance(clause, VersionClause):
                ranges += [(versions.limits, bit) for versions in clause.ranges]
            else:
                for key in written_values(clause):
                    self._exact[key] |= bit
                if isinstance(clause, FactClause):
                    ranges += [(versions.limits, bit) for versions in clause.ranges]
                elif isinstance(clause, AxisClause | ParamClause):
                    ranges += [(numbers.limits, bit) for numbers in clause.choices.ranges]
        self._ranges, self._patterns = _RangeTable(ranges), _PatternTable(patterns)

    def may_contain(self, clause: Clause) -> int:
        """Return the alternatives that lack this key, or may accept all that the clause does."""
        mask = -1
        for accepting in self._accepting(clause):
            mask &= accepting
        return mask | ~self.with_key

    def _accepting(self, clause: Clause) -> Iterator[int]:
        """For some values that the clause accepts, yield the alternatives that may do so too."""
        if isinstance(clause, IdClause | SourceClause):
            yield from (self._patterns.near(pattern.text) for pattern in clause.patterns)
        elif isinstance(clause, NameClause):
            yield from map(self._patterns.near, clause.patterns)
        elif compares_versions(clause):
            versions = (v for v in samples(clause) if isinstance(v, str) and clause.accepts(v))
            yield from (self._ranges.around(release(version)) for version in versions)
            # No version is "just below" an upper limit, so the limit itself is looked up.
            for each in clause.ranges:
                highs = [edge for sign, edge in each.limits if sign in _UPPER_SIGNS]
                if highs and not each.holes and any(v in each for v in each.landmarks()):
                    yield self._ranges.reaching(min(highs))
        elif isinstance(clause, AxisClause | ParamClause) and list(clause.choices.landmarks()):
            for number in filter(clause.accepts, clause.choices.landmarks()):
                yield self._exact.get(("number", number), 0) | self._ranges.around(number)
        else:
            yield from (self._exact.get(key, 0) for key in written_values(clause))


class _RangeTable:
    """The alternatives that have a range of numbers or of versions, sorted by each of its ends."""

    def __init__(self, ranges: Sequence[tuple[_Limits, int]]) -> None:
        lows, highs = [], []
        for limits, bit in ranges:
            lows.append(([edge for sign, edge in limits if sign in (">", ">=", "==")], bit))
            highs.append(([edge for sign, edge in limits if sign in _UPPER_SIGNS], bit))
        rising = sorted((max(edges), bit) for edges, bit in lows if edges)
        falling = sorted(((min(edges), bit) for edges, bit in highs if edges), reverse=True)
        self._lows, self._highs = [edge for edge, _ in rising], [edge for edge, _ in falling][::-1]
        no_low = union(bit for edges, bit in lows if not edges)
        no_high = union(bit for edges, bit in highs if not edges)
        self._begun = list(accumulate((bit for _, bit in rising), or_, initial=no_low))
        self._not_ended = list(accumulate((bit for _, bit in falling), or_, initial=no_high))[::-1]

    def around(self, value: Any) -> int:
        """Return those whose range may hold the value."""
        return self._begun[bisect_right(self._lows, value)] & self.reaching(value)

    def reaching(self, value: Any) -> int:
        """Return those whose range does not end below the value."""
        return self._not_ended[bisect_left(self._highs, value)]


class _PatternTable:
    """The alternatives that have a pattern, filed under its rarest stretch of literal text."""

    def __init__(self, patterns: Sequence[tuple[Sequence[str], int]]) -> None:
        shared = Counter(part for parts, _ in patterns for part in parts)
        self._starts: dict[str, int] = defaultdict(int)
        self._inner: dict[str, int] = defaultdict(int)
        for parts, bit in patterns:
            rarest = min(parts, key=lambda part: (not part, shared[part], -len(part)))
            (self._starts if rarest == parts[0] else self._inner)[rarest] |= bit
        self._start_lengths = set(map(len, self._starts))
        self._inner_lengths = set(map(len, self._inner))

    def near(self, text: str) -> int:
        """Return those whose pattern may match the text."""
        starts = {text[:length] for length in self._start_lengths} & self._starts.keys()
        pieces = {text[at : at + n] for n in self._inner_lengths for at in range(len(text) - n + 1)}
        inner = union(self._inner[piece] for piece in pieces & self._inner.keys())
        return inner | union(self._starts[start] for start in starts)


def _plain_clauses(alternative: Alternative) -> list[Clause]:
    """Return the clauses that the index looks up key by key."""
    return [clause for clause in alternative.clauses if clause.label not in (*NAMING, "needs")]


def _subsets(labels: frozenset[str]) -> Iterator[frozenset[str]]:
    return (frozenset(each) for n in range(len(labels) + 1) for each in combinations(labels, n))
