"""Finding the rules that match a cell without trying each of them.

Every alternative of every condition has one bit. Each aspect of a cell (device, axes, id, markers,
each parameter) gives the mask of the alternatives that it does not rule out, and few distinct
values occur, so the masks are kept. Their intersection decides the verdict.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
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
from .bit_sets import bits, keep, union
from .id_index import IdIndex
from .rules import Capability, Rule, Verdict

_PLAIN_TYPES = frozenset((str, int, float, bool, type(None), type))


class _Values:
    """All the clauses on one axis or parameter."""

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
        self._members: dict[str, dict[str, int]] = {"needs": {}, "marker": {}}
        self._on_device: list[tuple[DeviceClause, int]] = []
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
            elif isinstance(clause, MemberClause):
                users = self._members[clause.key]
                for name in clause.names:
                    users[name] = users.get(name, 0) | bit
            else:
                # Left out of the index, the clause would hold for every cell.
                raise TypeError(f"the index cannot match a clause of type {type(clause).__name__}")
        self._axes = {name: _Values(clauses) for name, clauses in axes.items()}
        self._params = {name: _Values(clauses) for name, clauses in params.items()}
        self._of_case = [(first, _Values(clauses)) for first, clauses in of_case.values()]
        self._ids, self._sources = IdIndex(patterns), IdIndex(sources)
        self._member_users = {key: union(users.values()) for key, users in self._members.items()}

        self._devices: dict[DeviceInfo, int] = {}
        self._by_source: dict[str, int] = {}
        self._shapes: dict[Hashable, tuple[int, list[tuple[str, _Values]]]] = {}
        self._verdicts: dict[Hashable, Verdict] = {}
        self._distinct: dict[Hashable, Verdict] = {}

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
        key = (alive, cell.needs, lacks)
        verdict = self._verdicts.get(key)
        if verdict is None:
            verdict = keep(self._verdicts, key, self._decide(alive, cell.needs, lacks))
        return verdict

    def _for_shape(self, cell: Cell) -> tuple[int, list[tuple[str, _Values]]]:
        """What device, markers, axes and the parameters' names allow, and what is left to ask."""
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

    def _for_device(self, device: DeviceInfo) -> int:
        if device not in self._devices:
            alive = (1 << self._size) - 1
            for clause, bit in self._on_device:
                value = clause.value_on(device)
                if value is ABSENT or not clause.accepts(value):
                    alive &= ~bit
            keep(self._devices, device, alive)
        return self._devices[device]

    def _for_source(self, source: str) -> int:
        if (allowed := self._by_source.get(source)) is None:
            allowed = keep(self._by_source, source, self._sources.allowed(source, alive=-1))
        return allowed

    def _for_members(self, key: str, present: Iterable[str]) -> int:
        users = self._members[key]
        return ~self._member_users[key] | union(users.get(name, 0) for name in present)

    def _decide(self, alive: int, needs: frozenset[str], lacks: str | None) -> Verdict:
        while True:
            holding = alive & self._for_members("needs", needs)
            more = [name for name, mask in self._needed_by if mask & holding and name not in needs]
            if not more:
                break
            needs = needs.union(more)
        key = (holding, needs, lacks)
        if key not in self._distinct:
            candidates = (self._rule_at[position] for position in bits(holding & self._when))
            rules = {rule.id: rule for rule, unless in candidates if not unless & holding}
            ordered = tuple(rules[name] for name in sorted(rules))
            keep(self._distinct, key, Verdict.of(ordered, needs, lacks))
        return self._distinct[key]
