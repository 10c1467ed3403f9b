"""The language of ``when``, ``unless`` and ``needed_by``, and what each key means.

A condition is a list of alternatives, and an alternative is a mapping of clauses. `Condition.holds`
defines when it holds; `verdicts.index` gives the same answers faster.
"""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from ...core.cell import Cell
from ...core.device import ANY_ACCELERATOR, DeviceInfo, pattern_matches
from ...core.dtypes import dtype_name
from ...core.facts import installed_version
from ...core.node_ids import function_of
from ..document.nodes import Node, render
from .lists import ListFile
from .params import ABSENT as ABSENT
from .params import look_up
from .patterns import IdPattern, glob_matches
from .ranges import VersionRange, release
from .values import Choices


class Environment:
    """Reads each package's version and each variable once, so that no test changes a verdict."""

    def __init__(self) -> None:
        self.version = cache(installed_version)
        self.variable = cache(lambda name: os.environ.get(name, ABSENT))


# Clauses are never changed, and this class is abstract. But frozen classes would slow every run's
# start, and `ABC` would slow each `isinstance`.
@dataclass(slots=True, eq=False)
class Clause:
    """One key of a mapping. Each name under ``params`` and its like is a clause of its own."""

    key: str
    name: str | None
    """The name under a key that takes a mapping, such as ``params`` or ``facts``."""
    node: Node
    """The value or list of values, as written."""

    @abstractmethod
    def value_in(self, cell: Cell) -> Any:
        """Return the cell's value for this key, or `ABSENT`."""

    @abstractmethod
    def accepts(self, value: Any) -> bool: ...

    def holds(self, cell: Cell) -> bool:
        value = self.value_in(cell)
        return value is not ABSENT and self.accepts(value)

    @property
    def label(self) -> str:
        """The key with its name, as in ``params.n``. No two clauses of a mapping share one."""
        return self.key if self.name is None else f"{self.key}.{self.name}"

    def __str__(self) -> str:
        value = render(self.node)
        return f"{self.key}: " + (value if self.name is None else f"{{{self.name}: {value}}}")


class DeviceClause(Clause):
    """A key whose value is the same for all the cells of a device."""

    __slots__ = ()

    def value_in(self, cell: Cell) -> Any:
        return self.value_on(cell.device)

    def value_on(self, device: DeviceInfo) -> Any:
        if self.key == "device":
            return device.name
        return device.facts.get(self.name or self.key, ABSENT)


@dataclass(slots=True, eq=False)
class NameClause(DeviceClause):
    """The key ``device``, or a fact that is a name, such as ``platform`` or ``arch``."""

    patterns: tuple[str, ...]
    """These are in lower case."""

    def accepts(self, value: Any) -> bool:
        text = str(value).lower()
        if any(glob_matches(pattern, text) for pattern in self.patterns):
            return True
        if self.key == "device":
            backend, _, platform = text.rpartition("-")
            return any(pattern_matches(pattern, backend, platform) for pattern in self.patterns)
        return self.key == "platform" and ANY_ACCELERATOR in self.patterns and text != "cpu"


@dataclass(slots=True, eq=False)
class VersionClause(DeviceClause):
    ranges: tuple[VersionRange, ...]

    def accepts(self, value: Any) -> bool:
        version = release(value)
        return version is not None and any(version in versions for versions in self.ranges)


@dataclass(slots=True, eq=False)
class PackageClause(VersionClause):
    environment: Environment

    def value_on(self, device: DeviceInfo) -> Any:
        return self.environment.version(str(self.name)) or ABSENT


@dataclass(slots=True, eq=False)
class FactClause(DeviceClause):
    """A name under ``facts``. Each written value is tried as a choice, a pattern and a range."""

    choices: Choices
    patterns: tuple[str, ...]
    ranges: tuple[VersionRange, ...]
    """These apply to a fact that is text, which is compared as a version."""

    def accepts(self, value: Any) -> bool:
        if self.choices.accept(value) or any(glob_matches(p, str(value)) for p in self.patterns):
            return True
        version = release(value) if isinstance(value, str) else None
        return version is not None and any(version in versions for versions in self.ranges)


@dataclass(slots=True, eq=False)
class EnvClause(FactClause):
    environment: Environment

    def value_on(self, device: DeviceInfo) -> Any:
        return self.environment.variable(str(self.name))


@dataclass(slots=True, eq=False)
class AxisClause(Clause):
    choices: Choices

    def value_in(self, cell: Cell) -> Any:
        return axis_value(cell, self.key)

    def accepts(self, value: Any) -> bool:
        return self.choices.accept(value)


@dataclass(slots=True, eq=False)
class ParamClause(Clause):
    choices: Choices

    def value_in(self, cell: Cell) -> Any:
        return param_value(cell, str(self.name))

    def accepts(self, value: Any) -> bool:
        return self.choices.accept(value)


class CaseClause(ParamClause):
    """The key ``values``, or a name under ``sizes`` or ``options``."""

    __slots__ = ()

    def value_in(self, cell: Cell) -> Any:
        if self.name is None:
            return cell.values or ABSENT
        return look_up(self.name, cell.sizes if self.key == "sizes" else cell.options)

    def accepts(self, value: Any) -> bool:
        return any(map(self.choices.accept, self.candidates(value)))

    def candidates(self, value: Any) -> tuple[Any, ...]:
        """A size of several axes matches if one of them does."""
        return value if self.key == "sizes" and isinstance(value, tuple) else (value,)


@dataclass(slots=True, eq=False)
class MemberClause(Clause):
    """The key ``needs`` or ``marker``, which holds if the cell has any of the names."""

    names: frozenset[str]

    def value_in(self, cell: Cell) -> Any:
        return cell.needs if self.key == "needs" else cell.markers

    def accepts(self, value: Any) -> bool:
        return not self.names.isdisjoint(value)


@dataclass(slots=True, eq=False)
class IdClause(Clause):
    """The key ``test``, which looks at the cell's node id."""

    patterns: tuple[IdPattern, ...]

    def value_in(self, cell: Cell) -> Any:
        return cell.id

    def accepts(self, value: Any) -> bool:
        return any(pattern.matches(value) for pattern in self.patterns)


@dataclass(slots=True, eq=False)
class SourceClause(Clause):
    """The key ``source``, which looks at where the test is written."""

    patterns: tuple[IdPattern, ...]

    def value_in(self, cell: Cell) -> Any:
        return sources_of(cell)

    def accepts(self, value: Any) -> bool:
        return any(pattern.matches(source) for pattern in self.patterns for source in value)


@dataclass(slots=True, eq=False)
class ListClause(Clause):
    """The key ``listed_in``. A cell's value is the entries that match it, each after its list."""

    lists: tuple[ListFile, ...]

    def value_in(self, cell: Cell) -> Any:
        return [(each, entry) for each in self.lists for entry in each.matching(cell)]

    def accepts(self, value: Any) -> bool:
        return bool(value)


def named_needs(clauses: Iterable[Clause]) -> list[str]:
    """Return the capabilities that the clauses list under ``needs``."""
    listing = (c for c in clauses if isinstance(c, MemberClause) and c.key == "needs")
    return [name for clause in listing for name in clause.names]


def sources_of(cell: Cell) -> tuple[str, ...]:
    return cell.sources or (function_of(cell.id),)


def axis_value(cell: Cell, axis: str) -> Any:
    if axis == "dtype" and axis not in cell.axes and axis in cell.params:
        return dtype_name(cell.params[axis]) or ABSENT
    return cell.axes.get(axis, ABSENT)


def param_value(cell: Cell, name: str) -> Any:
    value = look_up(name, cell.params)
    return cell.axes.get(name, ABSENT) if value is ABSENT else value


@dataclass(frozen=True, slots=True, eq=False)
class Alternative:
    """A mapping whose keys must all hold."""

    clauses: tuple[Clause, ...]
    node: Node

    def holds(self, cell: Cell) -> bool:
        return all(clause.holds(cell) for clause in self.clauses)

    def may_hold_on(self, cell: Cell) -> bool:
        """Whether the keys that are about the device hold for this cell's."""
        return all(each.holds(cell) for each in self.clauses if isinstance(each, DeviceClause))

    def misses(self, cell: Cell) -> list[Clause]:
        return [clause for clause in self.clauses if not clause.holds(cell)]

    def __str__(self) -> str:
        return render(self.node)


@dataclass(frozen=True, slots=True, eq=False)
class Condition:
    """Alternatives of which one must hold. With none it never holds, and is false as a bool."""

    alternatives: tuple[Alternative, ...] = ()
    node: Node | None = None

    def holds(self, cell: Cell) -> bool:
        """``needs`` sees only ``cell.needs``; call `Matrix.resolve` first, for ``needed_by``."""
        return any(alternative.holds(cell) for alternative in self.alternatives)

    def clauses(self) -> Iterable[Clause]:
        return (clause for alternative in self.alternatives for clause in alternative.clauses)

    @property
    def lists(self) -> list[ListFile]:
        """The files that the condition names under ``listed_in``."""
        listing = (clause for clause in self.clauses() if isinstance(clause, ListClause))
        return list(dict.fromkeys(each for clause in listing for each in clause.lists))

    def lines_for(self, cells: Sequence[Cell]) -> list[str]:
        """Cite each line of the condition's lists that matches one of the cells."""
        return [
            line
            for each in self.lists
            for line in each.cited(entry for cell in cells for entry in each.matching(cell))
        ]

    def __bool__(self) -> bool:
        return bool(self.alternatives)

    def __str__(self) -> str:
        return "" if self.node is None else render(self.node)


NEVER = Condition()
