"""What follows from conditions alone, without any cell.

Every answer errs on the safe side: what cannot be proved is taken to be false.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from ...core.device import ANY_ACCELERATOR
from ...core.facts import PLATFORM_OF_FACT
from ...core.status import strongest
from ..conditions.clauses import (
    Alternative,
    AxisClause,
    Clause,
    Condition,
    FactClause,
    IdClause,
    MemberClause,
    NameClause,
    ParamClause,
    SourceClause,
    VersionClause,
)
from ..conditions.values import Choices
from ..conditions.vocabulary import PLATFORMS
from ..verdicts.matrix import Matrix
from ..verdicts.rules import Rule

NAMING = ("device", "backend", "platform")
_PLATFORM_OF_ARCH = {"gfx": "rocm", "sm_": "cuda"}
_DEVICE_KEYS = (*NAMING, *PLATFORM_OF_FACT, "arch")
_STRANGER = "?"
"""Stands for the backends and platforms that this matrix has not heard of."""


class Logic:
    def __init__(self, matrix: Matrix) -> None:
        self._capabilities = matrix.capabilities()
        self._supported = matrix.supported
        vocabulary = matrix.vocabulary
        # A third-party device may be on a platform that only a rule names.
        named = (name.rpartition("-")[2].replace("*", _STRANGER) for name in _names_in(matrix))
        platforms = {*vocabulary.platforms, *named, _STRANGER} - {ANY_ACCELERATOR}
        others = (*vocabulary.registered, _STRANGER)
        self._all = frozenset([*vocabulary.devices, *product(others, platforms)])
        self._devices: dict[tuple[str, ...], frozenset[tuple[str, str]]] = {}
        self._keys: dict[Alternative, dict[str, Clause]] = {}

    def why_never(self, rule: Rule) -> str | None:
        """Why no cell can match the rule, if that is so."""
        reasons = [self._why_not(each, rule.unless) for each in rule.when.alternatives]
        return "; ".join(dict.fromkeys(map(str, reasons))) if all(reasons) else None

    def covers(self, wide: Rule, narrow: Rule) -> bool:
        """Whether removing `narrow` would change no cell's treatment while `wide` stays."""
        return _outweighs(wide, narrow) and all(
            any(self.implies(own, other) for other in wide.when.alternatives)
            and all(
                self._disjoint(own, exception)
                or any(self.implies(exception, each) for each in narrow.unless.alternatives)
                for exception in wide.unless.alternatives
            )
            for own in narrow.when.alternatives
        )

    def implies(self, narrow: Alternative, wide: Alternative, _via: tuple[str, ...] = ()) -> bool:
        """Whether `wide` holds wherever `narrow` does."""
        own = self._by_label(narrow)
        for label, clause in self._by_label(wide).items():
            if label in own and self._within(own[label], clause):
                continue
            if label == "needs" and isinstance(clause, MemberClause):
                if not any(self.needs(narrow, name, _via) for name in clause.names):
                    return False
            elif label not in NAMING:
                return False
        return self.devices_of(narrow) <= self.devices_of(wide)

    def needs(self, alternative: Alternative, capability: str, via: tuple[str, ...] = ()) -> bool:
        """Whether ``needed_by`` gives the capability to every cell of the alternative."""
        return capability not in via and any(
            self.implies(alternative, source, (*via, capability))
            for source in self._capabilities[capability].needed_by.alternatives
        )

    def is_derived(self, capability: str) -> bool:
        """Whether a cell can need the capability without naming it."""
        return bool(self._capabilities[capability].needed_by)

    def _why_not(self, alternative: Alternative, unless: Condition) -> str | None:
        for clause in alternative.clauses:
            if not self._has_a_value(clause):
                return f"no value fits {clause}"
        if all(backend == _STRANGER for backend, _ in self.devices_of(alternative)):
            keys = (str(clause) for clause in alternative.clauses if clause.label in _DEVICE_KEYS)
            return f"no device has {' and '.join(keys)}"
        if any(self.implies(alternative, exception) for exception in unless.alternatives):
            return "its 'unless' excludes all of its 'when'"
        supported = self._supported.alternatives
        if supported and all(self._disjoint(alternative, each) for each in supported):
            return "all of its devices are outside 'supported'"
        return None

    def _disjoint(self, one: Alternative, other: Alternative) -> bool:
        theirs = self._by_label(other)
        return any(
            not any(clause.accepts(v) and rival.accepts(v) for v in self.samples(clause, rival))
            for label, clause in self._by_label(one).items()
            if isinstance(clause, AxisClause | VersionClause) and (rival := theirs.get(label))
        ) or self.devices_of(one).isdisjoint(self.devices_of(other))

    def _by_label(self, alternative: Alternative) -> dict[str, Clause]:
        if alternative not in self._keys:
            self._keys[alternative] = {clause.label: clause for clause in alternative.clauses}
        return self._keys[alternative]

    def devices_of(self, alternative: Alternative) -> frozenset[tuple[str, str]]:
        """The backend and platform of each device that the alternative can hold on."""
        clauses = [clause for clause in alternative.clauses if clause.label in _DEVICE_KEYS]
        key = tuple(str(c) if isinstance(c, NameClause) else c.label for c in clauses)
        if key not in self._devices:
            allowed = (each for each in self._all if all(_allows(c, *each) for c in clauses))
            self._devices[key] = frozenset(allowed)
        return self._devices[key]

    def _has_a_value(self, clause: Clause) -> bool:
        if isinstance(clause, ParamClause):
            choices = clause.choices
            others = len(choices.tokens) > len(choices.ranges) or not choices.ranges
            if others or choices.sequences or choices.mappings:
                return True
        elif not isinstance(clause, AxisClause | VersionClause):
            return True
        return any(map(clause.accepts, self.samples(clause)))

    def samples(self, *clauses: Clause) -> Iterator[Any]:
        """Values enough to tell apart everything that these clauses on one key can."""
        for clause in clauses:
            if isinstance(clause, VersionClause):
                for versions in clause.ranges:
                    yield from (".".join(map(str, v)) or "0" for v in versions.landmarks())
            elif isinstance(clause, AxisClause | ParamClause):
                yield from _landmarks(clause.choices)
                # A parameter's range is also a text that the parameter could equal, but never does.
                if isinstance(clause, AxisClause):
                    yield from (value for _, value in clause.choices.tokens)

    def _within(self, narrow: Clause, wide: Clause) -> bool:
        if isinstance(narrow, IdClause) and isinstance(wide, IdClause):
            return all(wide.accepts(pattern.text) for pattern in narrow.patterns)
        if isinstance(narrow, SourceClause) and isinstance(wide, SourceClause):
            return all(wide.accepts([pattern.text]) for pattern in narrow.patterns)
        if isinstance(narrow, MemberClause) and isinstance(wide, MemberClause):
            return narrow.names <= wide.names
        if isinstance(narrow, NameClause):
            return narrow.label not in NAMING and all(map(wide.accepts, narrow.patterns))
        if isinstance(narrow, FactClause) and isinstance(wide, FactClause):
            return narrow.choices.tokens <= wide.choices.tokens
        if isinstance(narrow, ParamClause) and isinstance(wide, ParamClause):
            return _choices_within(narrow.choices, wide.choices)
        return isinstance(narrow, AxisClause | VersionClause) and all(
            wide.accepts(v) for v in self.samples(narrow, wide) if narrow.accepts(v)
        )


def _names_in(matrix: Matrix) -> Iterator[str]:
    for rule in matrix.rules:
        for clause in (*rule.when.clauses(), *rule.unless.clauses()):
            if isinstance(clause, NameClause) and clause.key in ("device", "platform"):
                yield from clause.patterns


def _allows(clause: Clause, backend: str, platform: str) -> bool:
    if clause.label in NAMING:
        names = {"device": f"{backend}-{platform}", "backend": backend, "platform": platform}
        return clause.accepts(names[clause.label])
    if platform not in PLATFORMS:
        return True
    if clause.label == "arch" and isinstance(clause, NameClause):
        return any(_PLATFORM_OF_ARCH.get(p[:3], platform) == platform for p in clause.patterns)
    return PLATFORM_OF_FACT.get(clause.label, platform) == platform


def _landmarks(*choices: Choices) -> Iterable[float]:
    return (number for each in choices for numbers in each.ranges for number in numbers.landmarks())


def _choices_within(narrow: Choices, wide: Choices) -> bool:
    numbers = [value for kind, value in narrow.tokens | wide.tokens if kind == "number"]
    # A number or a range also stands for its own text, which no one means by it.
    texts = [text for kind, text in narrow.tokens if kind == "text"]
    numeric = len(texts) == len(narrow.ranges) + sum(kind == "number" for kind, _ in narrow.tokens)
    return (
        (narrow.tokens <= wide.tokens or (numeric and ("none", None) not in narrow.tokens))
        and all(wide.accept(n) for n in (*numbers, *_landmarks(narrow, wide)) if narrow.accept(n))
        and ("number", "nan") not in narrow.tokens - wide.tokens
        and set(narrow.sequences) <= set(wide.sequences)
        and set(narrow.mappings) <= set(wide.mappings)
    )


def _outweighs(wide: Rule, narrow: Rule) -> bool:
    if narrow.status and (
        not wide.status or strongest((wide.status, narrow.status)) != wide.status
    ):
        return False
    if wide.status and wide.status.skips:
        return True
    if not wide.allows_as_much_as(narrow):
        return False
    if not narrow.status:
        return True
    same_raises = not wide.raises or (narrow.raises and set(narrow.raises) <= set(wide.raises))
    return bool(same_raises) and wide.match in (None, narrow.match)
