"""A condition in a suite's source, as a formula: "and", "or" and "not" over atoms.

An atom is a criterion, which a rule can say, or a doubt, which it cannot.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from ...matrix.writing.rule_text import put
from ...matrix.writing.yaml_text import one_or_list


@dataclass(frozen=True, slots=True, order=True)
class RuleCriterion:
    """One key of a rule's ``when``, with the values that it allows."""

    key: str
    name: str
    """The name under ``params`` or ``facts``, else empty."""
    spelt: str
    """The values are kept as JSON, since in Python true would equal 1."""
    library: str = field(default="", compare=False)
    """The built-in library that the source asks, if that is known."""

    @classmethod
    def of(cls, label: str, values: Iterable[object]) -> RuleCriterion:
        """`label` is a key, or for example ``facts.tpu``."""
        key, _, name = label.partition(".")
        return cls(key, name, json.dumps(list(values)))

    @property
    def label(self) -> str:
        return f"{self.key}.{self.name}" if self.name else self.key

    @property
    def values(self) -> list[Any]:
        return list(json.loads(self.spelt))

    @property
    def device(self) -> bool:
        return self.key not in ("params", "os")


@dataclass(frozen=True, slots=True)
class Doubt:
    """Something that no rule can say. It may be true or false, whatever else holds."""

    why: str
    device: bool = False
    """Whether it is known to ask about the device."""
    name: str = ""
    """The unknown name behind it, which a vocabulary could teach."""
    where: Formula | None = None
    """If it is given, the doubt is false wherever this condition is."""


@dataclass(frozen=True, slots=True)
class Not:
    part: Formula


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple[Formula, ...]


Formula: TypeAlias = RuleCriterion | Doubt | Not | AllOf | AnyOf

TRUE: Formula = AllOf(())
FALSE: Formula = AnyOf(())


def all_of(*parts: Formula) -> Formula:
    return AllOf(parts)


def any_of(*parts: Formula) -> Formula:
    return AnyOf(parts)


def atoms(formula: Formula) -> Iterator[RuleCriterion | Doubt]:
    if isinstance(formula, RuleCriterion | Doubt):
        yield formula
    elif isinstance(formula, Not):
        yield from atoms(formula.part)
    else:
        for part in formula.parts:
            yield from atoms(part)


def asked_of(library: str, formula: Formula) -> Formula:
    """Return the same formula, with a note on each criterion of the library that is asked."""
    match formula:
        case RuleCriterion():
            return replace(formula, library=library)
        case Not(part):
            return Not(asked_of(library, part))
        case AllOf(parts) | AnyOf(parts):
            return replace(formula, parts=tuple(asked_of(library, part) for part in parts))
    return formula


def about_device(formula: Formula) -> bool:
    return any(atom.device for atom in atoms(formula))


def as_mapping(criteria: Iterable[RuleCriterion]) -> dict[str, Any]:
    """Write criteria, no two of which share a label, as one mapping of a ``when``."""
    mapping: dict[str, Any] = {}
    for each in sorted(criteria, key=lambda c: (not c.device, c.key != "platform", c)):
        put(mapping, each.key, each.name or None, one_or_list(each.values))
    return mapping
