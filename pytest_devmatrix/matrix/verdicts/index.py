"""Finding the rules that match a cell without trying each of them.

Each alternative of each condition gets a number, and a mask is a set of those numbers. Each aspect
of a cell (its device, an axis, its id, a parameter) gives the mask of the alternatives that it
allows. Those that every aspect allows are the ones that hold. Few distinct values occur in a run,
so the mask of each value is computed once and kept.

In names, `users` are the alternatives that have a clause about an aspect, and `alive` are those
that no aspect has ruled out so far.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ...core.cell import Cell
from ...core.device import DeviceInfo
from ..conditions.clauses import (
    ABSENT,
    AxisClause,
    CaseClause,
    Clause,
    Condition,
    DeviceClause,
    IdClause,
    ListClause,
    MemberClause,
    ParamClause,
    SourceClause,
    axis_value,
    param_value,
    sources_of,
)
from ..conditions.params import root_of
from ..conditions.patterns import IdPattern
from ..conditions.values import Choices, Token, number_of, tokens_of
from .bit_sets import bits, keep, memoized, union
from .id_index import IdIndex
from .rules import Capability, Rule, Verdict

_PLAIN_TYPES = frozenset((str, int, float, bool, type(None), type))


class _Values:
    """Finds the alternatives that a value of one axis or parameter allows."""

    def __init__(self, clauses: Mapping[Choices, int]) -> None:
        self.users = union(clauses.values())
        self._others = ~self.users
        self._by_token: dict[Token, int] = defaultdict(int)
        for choices, mask in clauses.items():
            for token in choices.tokens:
                self._by_token[token] |= mask
        self._nested = [(c, mask) for c, mask in clauses.items() if c.sequences or c.mappings]
        self._ranges = [(numbers, mask) for c, mask in clauses.items() for numbers in c.ranges]
        self._edges = sorted({edge for numbers, _ in self._ranges for _, edge in numbers.limits})
        # All the numbers between two neighbouring edges lie in the same ranges.
        self._stretches: dict[tuple[int, bool], int] = {}
        self._memo: dict[Hashable, int] = {}

    def allowed(self, value: Any) -> int:
        if value is ABSENT:
            return self._others
        kind = type(value)
        key: Any
        if kind in _PLAIN_TYPES:
            key = (kind, value)
        elif kind in (tuple, list) and _PLAIN_TYPES.issuperset(kinds := tuple(map(type, value))):
            key = (kinds, *value)
        else:
            return self._others | self._accepting(value)
        mask = self._memo.get(key)
        if mask is None:
            mask = keep(self._memo, key, self._others | self._accepting(value))
        return mask

    def _accepting(self, value: object) -> int:
        if self._nested and isinstance(value, tuple | list | Mapping):
            return union(mask for choices, mask in self._nested if choices.accept(value))
        mask = 0
        for token in tokens_of(value):
            mask |= self._by_token.get(token, 0)
        if self._ranges and (number := number_of(value)) is not None:
            at = bisect_left(self._edges, number) if number == number else -1
            stretch = (at, at < len(self._edges) and self._edges[at] == number)
            if stretch not in self._stretches:
                self._stretches[stretch] = union(m for r, m in self._ranges if number in r)
            mask |= self._stretches[stretch]
        return mask


class Index:
    def __init__(self, rules: Sequence[Rule], capabilities: Iterable[Capability]) -> None:
        self._size = 0
        self._clauses: list[tuple[Clause, int]] = []
        self._needed_by = [(c.name, self._add(c.needed_by)) for c in capabilities if c.needed_by]
        self._rule_at: dict[int, tuple[Rule, int]] = {}
        """For each alternative of a ``when``, its rule and the mask of that rule's ``unless``."""
        self._when = 0
        for rule in rules:
            when, unless = self._add(rule.when), self._add(rule.unless)
            self._when |= when
            self._rule_at |= dict.fromkeys(bits(when), (rule, unless))

        axes: dict[str, dict[Choices, int]] = defaultdict(lambda: defaultdict(int))
        params: dict[str, dict[Choices, int]] = defaultdict(lambda: defaultdict(int))
        of_case: dict[str, tuple[CaseClause, dict[Choices, int]]] = {}
        patterns: dict[IdPattern, int] = defaultdict(int)
        sources: dict[IdPattern, int] = defaultdict(int)
        self._members: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        self._on_device: list[tuple[DeviceClause, int]] = []
        self._listing: list[tuple[ListClause, int]] = []
        for clause, bit in self._clauses:
            if isinstance(clause, DeviceClause):
                self._on_device.append((clause, bit))
            elif isinstance(clause, AxisClause):
                axes[clause.key][clause.choices] |= bit
            elif isinstance(clause, CaseClause):
                _, alike = of_case.setdefault(clause.label, (clause, defaultdict(int)))
                alike[clause.choices] |= bit
            elif isinstance(clause, ParamClause):
                params[str(clause.name)][clause.choices] |= bit
            elif isinstance(clause, IdClause | SourceClause):
                for pattern in clause.patterns:
                    (patterns if isinstance(clause, IdClause) else sources)[pattern] |= bit
            elif isinstance(clause, ListClause):
                self._listing.append((clause, bit))
            elif isinstance(clause, MemberClause):
                for name in clause.names:
                    self._members[clause.key][name] |= bit
            else:
                # Left out of the index, the clause would hold for every cell.
                raise TypeError(f"the index cannot match a clause of type {type(clause).__name__}")
        self._axes = {name: _Values(clauses) for name, clauses in axes.items()}
        self._params = {name: _Values(clauses) for name, clauses in params.items()}
        self._of_case = [(first, _Values(clauses)) for first, clauses in of_case.values()]
        self._ids, self._sources = IdIndex(patterns), IdIndex(sources)
        self._member_users = {k: union(self._members[k].values()) for k in ("needs", "marker")}

        self._for_device = memoized(self._allowed_on)
        self._for_source = memoized(partial(self._sources.allowed, alive=-1))
        self._verdict_of = memoized(self._decide)
        self._shared_verdict = memoized(self._verdict_where)
        self._shapes: dict[Hashable, tuple[int, list[tuple[str, _Values]]]] = {}

    def _add(self, condition: Condition) -> int:
        mask = 0
        for alternative in condition.alternatives:
            bit = 1 << self._size
            self._size += 1
            self._clauses += [(clause, bit) for clause in alternative.clauses]
            mask |= bit
        return mask

    def verdict(self, cell: Cell, lacks: str | None) -> Verdict:
        axes = cell.axes
        # The types are in the key because True and 1 are equal.
        shape = (cell.device, cell.markers, *axes.items(), *map(type, axes.values()), *cell.params)
        known = self._shapes.get(shape)
        if known is None:
            known = keep(self._shapes, shape, self._for_shape(cell))
        alive, params = known
        for name, values in params:
            alive &= values.allowed(param_value(cell, name) if name else axis_value(cell, "dtype"))
        for clause, values in self._of_case:
            if alive & values.users:
                each = clause.candidates(clause.value_in(cell)) or (ABSENT,)
                alive &= union(map(values.allowed, each))
        if alive & self._ids.users:
            alive &= self._ids.allowed(cell.id, alive)
        if alive & self._sources.users:
            alive &= union(map(self._for_source, sources_of(cell)))
        for listing, bit in self._listing:
            if alive & bit and not listing.holds(cell):
                alive &= ~bit
        return self._verdict_of(alive, cell.needs, lacks)

    def _for_shape(self, cell: Cell) -> tuple[int, list[tuple[str, _Values]]]:
        """Return the alternatives that can still hold, and the parameters left to be checked.

        A cell's shape is its device, markers, axes and the names of its parameters, which many
        cells share. The parameter with the empty name is the dtype of an unmarked test.
        """
        alive = self._for_device(cell.device) & self._for_members("marker", cell.markers)
        left = []
        for name, values in self._axes.items():
            if name == "dtype" and name in cell.params and name not in cell.axes:
                left.append(("", values))
            else:
                alive &= values.allowed(cell.axes.get(name, ABSENT))
        for name, values in self._params.items():
            if root_of(name, cell.params) is not None:
                left.append((name, values))
            else:
                alive &= values.allowed(cell.axes.get(name, ABSENT))
        return alive, [entry for entry in left if entry[1].users & alive]

    def _allowed_on(self, device: DeviceInfo) -> int:
        alive = (1 << self._size) - 1
        for clause, bit in self._on_device:
            value = clause.value_on(device)
            if value is ABSENT or not clause.accepts(value):
                alive &= ~bit
        return alive

    def _for_members(self, key: str, present: Iterable[str]) -> int:
        users = self._members[key]
        return ~self._member_users[key] | union(users.get(name, 0) for name in present)

    def _decide(self, alive: int, needs: frozenset[str], lacks: str | None) -> Verdict:
        """Add the needs that ``needed_by`` derives, until no more follow, and then decide."""
        while True:
            holding = alive & self._for_members("needs", needs)
            more = [name for name, mask in self._needed_by if mask & holding and name not in needs]
            if not more:
                return self._shared_verdict(holding, needs, lacks)
            needs = needs.union(more)

    def _verdict_where(self, holding: int, needs: frozenset[str], lacks: str | None) -> Verdict:
        candidates = (self._rule_at[number] for number in bits(holding & self._when))
        rules = {rule.id: rule for rule, unless in candidates if not unless & holding}
        return Verdict.of(tuple(rules[name] for name in sorted(rules)), needs, lacks)
