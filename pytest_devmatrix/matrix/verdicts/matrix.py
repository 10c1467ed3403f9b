"""The loaded matrices, and the one function that gives a cell its verdict."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, cached_property
from pathlib import Path

from ...core.axes import BUILTIN_AXES, AxisValue
from ...core.cell import CONFORMANCE_PREFIX, Cell
from ...core.device import DeviceInfo
from ...core.dtypes import dtype_name
from ...core.ops import OpListing
from ..conditions.clauses import NEVER, Condition
from ..conditions.vocabulary import Vocabulary
from ..document.nodes import Table
from .index import Index
from .rules import Capability, Profile, Rule, Verdict
from .suite import Suite


class UnreadRules:
    """Rules that are read when they are first wanted, which in most runs is never."""

    def __init__(self, read: Callable[[], tuple[Rule, ...]]) -> None:
        self._read = cache(read)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._read())


@dataclass(frozen=True, slots=True)
class Scope:
    """What is in force in the conformance suite, or else outside it."""

    rules: tuple[Rule, ...] | UnreadRules
    axes: Mapping[str, tuple[AxisValue, ...]]
    capabilities: Mapping[str, Capability]


@dataclass(frozen=True, eq=False)
class Matrix:
    project: Scope = field(repr=False)
    conformance: Scope = field(repr=False)
    vocabulary: Vocabulary = field(repr=False)
    devices: tuple[str, ...]
    """Patterns, in order; empty if no file names any."""
    profiles: Mapping[str, Profile] = field(repr=False)
    documents: tuple[Table, ...] = field(repr=False)
    """The project's own files, as they were parsed."""
    digest: str
    """A hash of what the project's files hold, wherever they are and however they are saved."""
    default_ops: tuple[AxisValue, ...]
    """What an ``op`` argument takes if the marker does not narrow it."""
    added_ops: tuple[OpListing, ...]
    """The ops from the project's hooks."""
    notes: tuple[str, ...] = ()
    """Warnings from loading."""
    backend_files: tuple[tuple[str, Path], ...] = ()
    """The rule files that backends bring, each after its backend's name."""
    suite: Suite = field(default_factory=Suite, repr=False)
    supported: Condition = field(default=NEVER, repr=False)
    """All the devices that the project still runs on; false as a bool if no file says."""

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(table.source.path for table in self.documents)

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """All in force, with the built-in ones that apply to the conformance suite alone."""
        return tuple(self.conformance.rules)

    @property
    def project_rules(self) -> tuple[Rule, ...]:
        """Those that apply outside the conformance suite."""
        return tuple(self.project.rules)

    def axes(self, conformance: bool = False) -> Mapping[str, tuple[AxisValue, ...]]:
        return (self.conformance if conformance else self.project).axes

    def capabilities(self, conformance: bool = False) -> Mapping[str, Capability]:
        return (self.conformance if conformance else self.project).capabilities

    def rules_for(self, cell: Cell) -> tuple[Rule, ...]:
        """The rules that may apply where this cell is."""
        return self.rules if cell.in_conformance_suite else self.project_rules

    def rules_with(self, ids: Collection[str]) -> list[Rule]:
        found = [rule for rule in self.project_rules if rule.id in ids]
        return found if len(found) == len(ids) else [r for r in self.rules if r.id in ids]

    def expiry_warnings(self, today: date) -> list[str]:
        # Only the package's own rules are left unread, and those never expire.
        is_unread = isinstance(self.conformance.rules, UnreadRules)
        return [
            f"{rule.where}: rule {rule.id!r} expired on {rule.expires}; "
            "remove it, or move the date if it still holds"
            for rule in (self.project_rules if is_unread else self.rules)
            if rule.expires and rule.expires < today
        ]

    def warnings(self, today: date) -> list[str]:
        return [*self.expiry_warnings(today), *self.notes]

    def verdict(self, cell: Cell) -> Verdict:
        """The strongest status among the rules that match; their order never matters."""
        if cell.unfit is not None:
            return Verdict.of((), cell.needs, f"no device fits this test: {cell.unfit}")
        inside = cell.id.startswith(CONFORMANCE_PREFIX)
        index = self._conformance_index if inside else self._project_index
        return index.verdict(cell, self.lacks(cell, cell.axes) if cell.marked else None)

    def resolve(self, cell: Cell) -> Cell:
        """The cell with all that it needs, as `Rule.matches` and `Condition.holds` want it."""
        return replace(cell, needs=self.verdict(cell).needs)

    def ask(self, cell: Cell, capability: str | None, axes: Mapping[str, AxisValue]) -> Verdict:
        """The verdict of the rules that match only once the capability and axes are added."""
        if "dtype" in axes:
            axes = {**axes, "dtype": dtype_name(axes["dtype"]) or axes["dtype"]}
        needs = cell.needs if capability is None else cell.needs | {capability}
        before = self.verdict(cell).rules
        after = self.verdict(replace(cell, axes={**cell.axes, **axes}, needs=needs))
        rules = tuple(rule for rule in after.rules if rule not in before)
        return Verdict.of(rules, after.needs, self.lacks(cell, axes))

    def lacks(self, cell: Cell, axes: Mapping[str, AxisValue]) -> str | None:
        return lacks(cell.device, axes, self.axes(cell.in_conformance_suite))

    def without(self, rule_ids: Iterable[str]) -> Matrix:
        gone = frozenset(rule_ids)

        def less(scope: Scope) -> Scope:
            return replace(scope, rules=tuple(r for r in scope.rules if r.id not in gone))

        return replace(self, project=less(self.project), conformance=less(self.conformance))

    def tells_apart(self, cell: Cell, devices: Sequence[DeviceInfo]) -> Rule | None:
        """A rule that matches this cell on some of the devices, but not on all."""
        matching = [self.verdict(replace(cell, device=device)).rules for device in devices]
        partial = (r for rules in matching for r in rules if any(r not in m for m in matching))
        return min(partial, key=lambda rule: rule.id, default=None)

    @cached_property
    def _project_index(self) -> Index:
        return Index(self.project_rules, self.project.capabilities.values())

    @cached_property
    def _conformance_index(self) -> Index:
        return Index(self.rules, self.conformance.capabilities.values())


def lacks(
    device: DeviceInfo,
    axes: Mapping[str, AxisValue],
    declared: Mapping[str, Sequence[AxisValue]] = BUILTIN_AXES,
) -> str | None:
    """The dtype, mode or precision that the device does not have.

    A project may give these axes values of its own, of which devices know nothing. A matrix that
    lists ``graph`` among the modes that it has `declared` may mean anything by it.
    """
    for axis, offered in (
        ("dtype", device.dtypes),
        ("mode", device.modes),
        ("precision", device.precisions),
    ):
        if axis not in axes or (value := axes[axis]) in offered:
            continue
        is_own = value == "graph" and declared[axis] != BUILTIN_AXES[axis]
        if value in BUILTIN_AXES[axis] and not is_own:
            return f"{device.name} has no {axis} {value}"
    return None
