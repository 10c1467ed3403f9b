"""The loaded matrices, and the one function that gives a cell its verdict."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path

from ...core.axes import BUILTIN_AXES, AxisValue
from ...core.cell import CONFORMANCE_PREFIX, Cell
from ...core.device import DeviceInfo
from ...core.dtypes import dtype_name
from ...core.ops import OpListing
from ..conditions.clauses import NEVER, Condition
from ..conditions.lists import ListFile
from ..conditions.vocabulary import Vocabulary
from ..document.nodes import Table
from .index import Index
from .rules import Capability, Profile, Rule, Verdict
from .suite import Suite


@dataclass(frozen=True, slots=True)
class Scope:
    """All that applies to one kind of test: the project's own, or those of the built-in suite."""

    rules: Callable[[], tuple[Rule, ...]]
    """It is a function because most runs never need the built-in suite's rules to be read."""
    axes: Mapping[str, tuple[AxisValue, ...]]
    capabilities: Mapping[str, Capability]


@dataclass(frozen=True, eq=False)
class Matrix:
    """All that the project's files and the built-in files say, put together."""

    project: Scope = field(repr=False)
    conformance: Scope = field(repr=False)
    vocabulary: Vocabulary = field(repr=False)
    devices: tuple[str, ...]
    """The entries under ``devices``, in order. It is empty if no file has that section."""
    profiles: Mapping[str, Profile] = field(repr=False)
    documents: tuple[Table, ...] = field(repr=False)
    """The project's own files, as they were parsed."""
    digest: str
    """A hash of what the project's files hold, wherever they are and however they are saved."""
    default_ops: tuple[AxisValue, ...]
    """The ops that an ``op`` argument takes if the marker does not narrow it."""
    added_ops: tuple[OpListing, ...]
    """The ops from the project's hooks."""
    notes: tuple[str, ...] = ()
    """Warnings from loading."""
    backend_files: tuple[tuple[str, Path], ...] = ()
    """Pairs of a backend's name and a file of rules that it brings."""
    suite: Suite = field(default_factory=Suite, repr=False)
    supported: Condition = field(default=NEVER, repr=False)
    """The devices that the project still runs on. It is false if no file lists them."""

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(table.source.path for table in self.documents)

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """Every rule that is not disabled, including those for the built-in suite alone."""
        return self.conformance.rules()

    @cached_property
    def project_rules(self) -> tuple[Rule, ...]:
        """The rules that apply to the project's own tests."""
        return self.project.rules()

    @cached_property
    def lists(self) -> dict[ListFile, list[Rule]]:
        """Each list that the project's own rules and labels name, with those that name it."""
        users: dict[ListFile, list[Rule]] = {}
        for rule in (*self.project_rules, *self.suite.labels):
            for each in () if rule.builtin else dict.fromkeys(rule.when.lists + rule.unless.lists):
                users.setdefault(each, []).append(rule)
        return users

    def axes(self, conformance: bool = False) -> Mapping[str, tuple[AxisValue, ...]]:
        return (self.conformance if conformance else self.project).axes

    def capabilities(self, conformance: bool = False) -> Mapping[str, Capability]:
        return (self.conformance if conformance else self.project).capabilities

    def rules_with(self, ids: Collection[str]) -> list[Rule]:
        """Return the rules with these ids. More files are read only if one is missing."""
        found = [rule for rule in self.project_rules if rule.id in ids]
        return found if len(found) == len(ids) else [r for r in self.rules if r.id in ids]

    def expiry_warnings(self, today: date) -> list[str]:
        # The package's own rules never expire, so they need not be read for this.
        return [
            f"{rule.where}: rule {rule.id!r} expired on {rule.expires}; "
            "remove it, or move the date if it still holds"
            for rule in (self.rules if self.backend_files else self.project_rules)
            if rule.expires and rule.expires < today
        ]

    def warnings(self, today: date) -> list[str]:
        return [*self.expiry_warnings(today), *self.notes]

    def verdict(self, cell: Cell) -> Verdict:
        """Return what the rules make of the cell. The strongest status wins, in any order."""
        if cell.unfit is not None:
            return Verdict.of((), cell.needs, f"no device fits this test: {cell.unfit}")
        inside = cell.id.startswith(CONFORMANCE_PREFIX)
        index = self._conformance_index if inside else self._project_index
        return index.verdict(cell, self.lacks(cell, cell.axes) if cell.marked else None)

    def resolve(self, cell: Cell) -> Cell:
        """Add the needs that ``needed_by`` derives, which `Rule.matches` cannot derive itself."""
        return replace(cell, needs=self.verdict(cell).needs)

    def ask(self, cell: Cell, capability: str | None, axes: Mapping[str, AxisValue]) -> Verdict:
        """Answer a test's question, by the rules that match only with this capability and axes."""
        if "dtype" in axes:
            axes = {**axes, "dtype": dtype_name(axes["dtype"]) or axes["dtype"]}
        needs = cell.needs if capability is None else cell.needs | {capability}
        before = self.verdict(cell).rules
        after = self.verdict(replace(cell, axes={**cell.axes, **axes}, needs=needs))
        rules = tuple(rule for rule in after.rules if rule not in before)
        return Verdict.of(rules, after.needs, self.lacks(cell, axes))

    def lacks(self, cell: Cell, axes: Mapping[str, AxisValue]) -> str | None:
        """Say which dtype, mode or precision among `axes` the cell's device does not have.

        Devices know nothing of the values that a project gives these axes itself. That goes for
        ``graph`` too, if the project lists its own modes.
        """
        device = cell.device
        for axis, offered in (
            ("dtype", device.dtypes),
            ("mode", device.modes),
            ("precision", device.precisions),
        ):
            if axis not in axes or (value := axes[axis]) in offered:
                continue
            builtin = BUILTIN_AXES[axis]
            is_own = value == "graph" and self.axes(cell.in_conformance_suite)[axis] != builtin
            if value in builtin and not is_own:
                return f"{device.name} has no {axis} {value}"
        return None

    def without(self, rule_ids: Iterable[str]) -> Matrix:
        gone = frozenset(rule_ids)

        def less(scope: Scope) -> Scope:
            return replace(scope, rules=lambda: tuple(r for r in scope.rules() if r.id not in gone))

        return replace(self, project=less(self.project), conformance=less(self.conformance))

    def tells_apart(self, cell: Cell, devices: Sequence[DeviceInfo]) -> Rule | None:
        """Return a rule that matches this cell on some of the devices, but not on all."""
        matching = [self.verdict(replace(cell, device=device)).rules for device in devices]
        partial = (r for rules in matching for r in rules if any(r not in m for m in matching))
        return min(partial, key=lambda rule: rule.id, default=None)

    @cached_property
    def _project_index(self) -> Index:
        return Index(self.project_rules, self.project.capabilities.values())

    @cached_property
    def _conformance_index(self) -> Index:
        return Index(self.rules, self.conformance.capabilities.values())
