"""The *scope* of a pass: the devices on which a cell that passed is taken out of its rule.

The scope is the same kind of device, at the same versions and at all later ones. So a gap that
opens again fails its test. Were only one version taken out, the next would be skipped in silence.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

from ...core.cell import Cell
from ...core.device import VERSION_FACTS, DeviceInfo, pattern_matches
from ...core.secrets import mask
from .. import Clause, Matrix, Rule, condition_from, loads
from ..analysis.possible_devices import NAMING
from ..analysis.solver import Solver
from ..conditions.clauses import ABSENT, Alternative, DeviceClause, FactClause
from ..conditions.patterns import glob_matches
from ..conditions.ranges import release
from ..conditions.values import Choices
from ..document.nodes import from_data, listed, to_data
from .rule_text import put, range_from

_SOFTWARE = ("version", "cuda", "rocm")
_HARDWARE = ("compute", "count")
"""These are written like versions, but a larger one is another machine and not a later release."""


class CannotFreeError(Exception):
    """A rule cannot be mended automatically. The text tells the user why."""


class DeviceScopes:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self._solver = matrix, Solver(matrix)

    def condition(self, rule: Rule, device: DeviceInfo) -> dict[str, Any]:
        """Return the scope of a pass on this device, naming every fact that the rule looks at."""
        is_sole = all(self._names_of(each) <= {device.name} for each in rule.when.alternatives)
        facts = [*_SOFTWARE, "arch", *(() if is_sole else ("os", "machine"))]
        facts += [clause.key for clause in rule.when.clauses() if isinstance(clause, DeviceClause)]
        scope: dict[str, Any] = {"device": device.name}
        for fact in facts:
            value = device.facts.get(fact)
            if fact in VERSION_FACTS:
                value = range_from("==" if fact in _HARDWARE else ">=", value)
            if value is not None and fact not in NAMING:
                scope[fact] = value
        # An extension's kernels come with its own releases, which need not follow PyTorch's.
        if (since := range_from(">=", device.facts.get("extension"))) is not None:
            put(scope, "facts", "extension", since)
        for clause, written in _named_values(rule, device):
            put(scope, clause.key, clause.name, written)
        return scope

    def what_else(self, rule: Rule, devices: Collection[DeviceInfo]) -> str | None:
        """Say what the rule covers outside the scopes of these devices, or return ``None``."""
        conditions = [self.condition(rule, device) for device in devices]
        scopes = condition_from(conditions, self.matrix).alternatives
        for own in rule.when.alternatives:
            if not self._names_of(own) <= {device.name for device in devices}:
                return "other devices"
            facts = (c for c in own.clauses if isinstance(c, DeviceClause) and c.key not in NAMING)
            for clause in facts:
                limits = [c for scope in scopes for c in scope.clauses if c.label == clause.label]
                if not limits or not all(self.lies_within(clause, each) for each in limits):
                    return f"other values of '{clause.label}'"
            for name, other in self._profiles.items():
                is_meant = other.name in self._names_of(own) and _may_hold(own, other)
                if is_meant and not any(_may_hold(scope, other) for scope in scopes):
                    return f"the profile {name}"
        return None

    def implies(self, rule: Rule, key: str, value: object) -> bool:
        """Whether the rule's ``when`` holds only where `key` has this value."""
        (wide,) = condition_from({key: value}, self.matrix).alternatives
        return all(self._solver.implies(own, wide) for own in rule.when.alternatives)

    def lies_within(self, narrow: Clause, wide: Clause) -> bool:
        return not self._solver.is_possible([narrow], unless=[[wide]])

    def _names_of(self, alternative: Alternative) -> set[str]:
        """Return the names of the project's devices that the alternative can hold on."""
        devices = self._solver.devices_of(alternative) & self._project_devices
        # The solver allows for backends that nobody has registered, but no test runs on one.
        return {"-".join(each) for each in devices if each[0] in self.matrix.vocabulary.backends}

    @cached_property
    def _project_devices(self) -> set[tuple[str, str]]:
        """The devices that the matrix lists or names anywhere, or all if it lists none."""
        matrix, devices_of = self.matrix, self._solver.devices_of
        every = devices_of(Alternative((), from_data({})))
        if not matrix.devices:
            return set(every)
        conditions = [c for rule in matrix.project_rules for c in (rule.when, rule.unless)]
        named = (devices_of(a) for c in (*conditions, matrix.supported) for a in c.alternatives)
        return {
            *(each for each in every if any(pattern_matches(p, *each) for p in matrix.devices)),
            *((device.backend, device.platform) for device in self._profiles.values()),
            *(each for devices in named if devices != every for each in devices),
        }

    @cached_property
    def _profiles(self) -> dict[str, DeviceInfo]:
        """The devices that the project's own profiles describe."""
        builtin = loads("devmatrix: 1").profiles
        return {
            name: DeviceInfo(profile.facts)
            for name, profile in self.matrix.profiles.items()
            if profile != builtin.get(name)
        }


def _may_hold(alternative: Alternative, profile: DeviceInfo) -> bool:
    """Whether the alternative can hold on a profile. A fact that it lacks may have any value."""
    clauses = (each for each in alternative.clauses if isinstance(each, DeviceClause))
    return all(c.holds(Cell("", profile)) for c in clauses if c.value_on(profile) is not ABSENT)


def _named_values(rule: Rule, device: DeviceInfo) -> Iterator[tuple[Clause, object]]:
    """Yield each package, fact and variable that the rule names, with the value to write for it."""
    cell = Cell("", device)
    for alternative in rule.when.alternatives:
        clauses = [each for each in alternative.clauses if isinstance(each, DeviceClause)]
        on_this_device = all(each.holds(cell) for each in clauses if each.name is None)
        for clause in (each for each in clauses if each.name is not None):
            same_name = (each for each in rule.when.clauses() if each.label == clause.label)
            if (written := _safe_value(clause, clause.value_on(device), same_name)) is not None:
                yield clause, written
            elif on_this_device:
                raise CannotFreeError(
                    f"it also applies where {clause.label} is set otherwise than here, and no "
                    "'unless' can say that it is not; split the rule"
                )


def _safe_value(clause: Clause, value: object, same_name: Iterable[Clause]) -> object:
    """Return what to write for a value, or ``None`` if no clause on the same name accepts it.

    A variable may be private, and so may a fact that is text, which a hook may have read from one.
    So the rule's own pattern is written in place of such a value.
    """
    if value is ABSENT:
        return None
    if not isinstance(clause, FactClause):
        return range_from(">=", value)
    if clause.key == "facts" and not isinstance(value, str):
        return value
    is_version = clause.key == "facts" and clause.ranges and release(value) is not None
    if is_version and mask(str(value)) == value:
        return range_from(">=", value)
    for each in same_name:
        if each.accepts(value):
            for item in listed(each.node):
                if Choices.of([item]).accept(value) or glob_matches(str(to_data(item)), str(value)):
                    return to_data(item)
            return to_data(each.node)
    return None
