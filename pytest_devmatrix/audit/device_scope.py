"""The devices that a pass speaks for, and whether a rule is about any others.

A pass speaks for the same kind of device, at the same versions and at all later ones. A gap that
opens again then fails its test, where a rule pinned to one version would skip it without a word.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..core.cell import Cell
from ..core.device import VERSION_FACTS, DeviceInfo, pattern_matches
from ..core.secrets import mask
from ..matrix import Clause, Matrix, Rule, condition_from, loads
from ..matrix.analysis.logic import NAMING, Logic
from ..matrix.conditions.clauses import ABSENT, Alternative, DeviceClause, FactClause
from ..matrix.conditions.patterns import glob_matches
from ..matrix.conditions.ranges import release
from ..matrix.conditions.values import Choices
from ..matrix.document.nodes import Items, to_data

_SOFTWARE = ("version", "cuda", "rocm")
_HARDWARE = ("compute", "count")
"""These are written like versions, but a larger one is another machine and not a later release."""


class CannotFreeError(Exception):
    """A rule cannot be mended automatically. The text tells the user why."""


class DeviceScopes:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self._logic = matrix, Logic(matrix)

    def condition(self, rule: Rule, device: DeviceInfo) -> dict[str, Any]:
        """The condition for this device from today on, with every fact that the rule looks at."""
        is_alone = all(self._names_of(each) <= {device.name} for each in rule.when.alternatives)
        facts = [*_SOFTWARE, "arch", *(() if is_alone else ("os", "machine"))]
        facts += [clause.key for clause in rule.when.clauses() if isinstance(clause, DeviceClause)]
        scope: dict[str, Any] = {"device": device.name}
        for fact in facts:
            value = device.facts.get(fact)
            if fact in VERSION_FACTS:
                value = _range("==" if fact in _HARDWARE else ">=", value)
            if value is not None and fact not in NAMING:
                scope[fact] = value
        for clause, written in _named_values(rule, device):
            scope.setdefault(clause.key, {})[clause.name] = written
        return scope

    def what_else(self, rule: Rule, devices: Collection[DeviceInfo]) -> str | None:
        """What the rule is about besides these devices from today on; ``None`` if nothing."""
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
        """Whether the rule's ``when`` says this already."""
        (wide,) = condition_from({key: value}, self.matrix).alternatives
        return all(self._logic.implies(own, wide) for own in rule.when.alternatives)

    def lies_within(self, narrow: Clause, wide: Clause) -> bool:
        inner, outer = (Alternative((each,), each.node) for each in (narrow, wide))
        return self._logic.implies(inner, outer)

    def _names_of(self, alternative: Alternative) -> set[str]:
        """The names of the project's devices that the alternative can hold on."""
        return {
            f"{backend}-{platform}"
            for backend, platform in self._logic.devices_of(alternative)
            if self._is_the_projects(backend, platform)
        }

    def _is_the_projects(self, backend: str, platform: str) -> bool:
        """``devices`` gives only the default, so a device that the matrix names counts too."""
        patterns = self.matrix.devices
        return (
            not patterns
            or any(pattern_matches(pattern, backend, platform) for pattern in patterns)
            or (backend, platform) in self._named_devices
        )

    @cached_property
    def _named_devices(self) -> set[tuple[str, str]]:
        named = {(device.backend, device.platform) for device in self._profiles.values()}
        conditions = [c for rule in self.matrix.project_rules for c in (rule.when, rule.unless)]
        for condition in (*conditions, self.matrix.supported):
            for each in condition.alternatives:
                devices = self._logic.devices_of(each)
                if devices != self._logic.devices_of(replace(each, clauses=())):
                    named |= devices
        return named

    @cached_property
    def _profiles(self) -> dict[str, DeviceInfo]:
        """The devices that the project's own profiles describe."""
        builtin, nothing = loads("devmatrix: 1").profiles, frozenset[str]()
        return {
            name: DeviceInfo(profile.facts, nothing, nothing, nothing)
            for name, profile in self.matrix.profiles.items()
            if profile != builtin.get(name)
        }


def _may_hold(alternative: Alternative, profile: DeviceInfo) -> bool:
    """A profile gives only some facts, so one that it lacks may have any value."""
    clauses = (each for each in alternative.clauses if isinstance(each, DeviceClause))
    return all(c.holds(Cell("", profile)) for c in clauses if c.value_on(profile) is not ABSENT)


def _range(sign: str, version: object) -> str | None:
    numbers = None if version is None else release(version)
    return None if numbers is None else sign + ".".join(map(str, numbers or (0,)))


def _named_values(rule: Rule, device: DeviceInfo) -> Iterator[tuple[Clause, object]]:
    """For each package, fact and variable that the rule names, what to write of its value here."""
    cell = Cell("", device)
    for alternative in rule.when.alternatives:
        clauses = [each for each in alternative.clauses if isinstance(each, DeviceClause)]
        on_this_device = all(each.holds(cell) for each in clauses if each.name is None)
        for clause in (each for each in clauses if each.name is not None):
            namesakes = (each for each in rule.when.clauses() if each.label == clause.label)
            if (written := _written(clause, clause.value_on(device), namesakes)) is not None:
                yield clause, written
            elif on_this_device:
                raise CannotFreeError(
                    f"it also applies where {clause.label} is set otherwise than here, and no "
                    "'unless' can say that it is not; split the rule"
                )


def _written(clause: Clause, value: object, namesakes: Iterable[Clause]) -> object:
    """A variable's value may be private, so the rule's own word for it is written in its place.

    So it is with a fact that is text, which a hook may have read from a variable.
    """
    if value is ABSENT:
        return None
    if not isinstance(clause, FactClause):
        return _range(">=", value)
    if clause.key == "facts" and not isinstance(value, str):
        return value
    is_version = clause.key == "facts" and clause.ranges and release(value) is not None
    if is_version and mask(str(value)) == value:
        return _range(">=", value)
    for each in namesakes:
        if each.accepts(value):
            items = each.node.items if isinstance(each.node, Items) else [each.node]
            for item in items:
                if Choices.of([item]).accept(value) or glob_matches(str(to_data(item)), str(value)):
                    return to_data(item)
            return to_data(each.node)
    return None
