"""Where a formula can hold, and its shortest form as rules.

Every answer errs on the safe side: what cannot be ruled out is taken to be possible.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

from ...core.errors import BadInputError
from ...core.facts import PLATFORM_OF_FACT
from ...matrix import Clause, Matrix, condition_from
from ...matrix.conditions.clauses import FactClause, VersionClause
from ...matrix.conditions.ranges import looks_like_range, release
from ...matrix.conditions.vocabulary import PLATFORMS
from .formula import AllOf, Doubt, Formula, Not, RuleCriterion, as_mapping

_MOST_WAYS = 200
_PLATFORM_OF = {**PLATFORM_OF_FACT, "facts.tpu": "tpu", "facts.libtpu": "tpu"}
_STRANGER = ("?", "?")
_PLAIN_PLATFORMS = (*PLATFORMS, _STRANGER[1])
"""A platform that a profile brings may have any of these facts."""
HIP_IS_ROCM_UNTIL = (7,)
"""Before this release, HIP and ROCm have the same version."""

_Wanted: TypeAlias = tuple[Clause, bool]
"""A clause, and whether it must hold or must not."""


@dataclass(frozen=True, slots=True)
class Way:
    """One way for a formula to hold: all of `when`, none of `unless`, and perhaps a doubt."""

    when: frozenset[RuleCriterion] = frozenset()
    unless: frozenset[RuleCriterion] = frozenset()
    doubt: Doubt | None = None

    def __and__(self, other: Way) -> Way:
        return Way(self.when | other.when, self.unless | other.unless, self.doubt or other.doubt)

    def opposites(self) -> list[Way]:
        """The negation of each of its criteria."""
        return [
            *(Way(unless=frozenset([criterion])) for criterion in sorted(self.when)),
            *(Way(when=frozenset([criterion])) for criterion in sorted(self.unless)),
        ]


class Solver:
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._devices = [*matrix.vocabulary.devices, _STRANGER]
        self._supported = [each.clauses for each in matrix.supported.alternatives] or [()]
        self.clause = cache(self._clause)
        self.ways = cache(self._ways)
        self._possible = cache(self._is_possible)
        if not self._possible(Way(), True):
            raise BadInputError("no device fits 'supported', so every check would be dead")

    def _clause(self, criterion: RuleCriterion) -> Clause:
        """The criterion as the matrix reads it; a `MatrixError` if it cannot."""
        return next(iter(condition_from(as_mapping([criterion]), self._matrix).clauses()))

    def _ways(self, formula: Formula) -> tuple[Way, ...]:
        """The ways in which it holds on a supported device, with nothing said twice."""
        found = [self._short(way) for way in self._expand(formula, True)]
        found = [way for way in dict.fromkeys(found) if self._possible(way, True)]
        for way in list(found):
            if any(other is not way and self._within(way, other) for other in found):
                found.remove(way)
        return tuple(found)

    def _expand(self, formula: Formula, holds: bool) -> list[Way]:
        if isinstance(formula, Not):
            return self._expand(formula.part, not holds)
        if isinstance(formula, Doubt):
            return [Way(doubt=formula)]
        if isinstance(formula, RuleCriterion):
            return [Way(when=frozenset([formula])) if holds else Way(unless=frozenset([formula]))]
        parts = [self._expand(part, holds) for part in formula.parts]
        if isinstance(formula, AllOf) != holds:
            return [way for part in parts for way in part]
        ways = [Way()]
        for part in parts:
            joined = dict.fromkeys(way & other for way in ways for other in part)
            ways = [way for way in joined if self._possible(way, False)]
            if len(ways) > _MOST_WAYS:
                return [Way(doubt=Doubt("the condition has too many parts"))]
        return ways

    def _within(self, narrow: Way, wide: Way) -> bool:
        return wide.doubt is None and not any(
            self._possible(narrow & opposite, False) for opposite in wide.opposites()
        )

    def _short(self, way: Way) -> Way:
        """Without the criteria that the others imply, and with one criterion for each label."""
        for opposite in way.opposites():
            rest = Way(way.when - opposite.unless, way.unless - opposite.when, way.doubt)
            if not self._possible(rest & opposite, False):
                way = rest
        by_label: dict[str, RuleCriterion] = {}
        for criterion in sorted(way.when):
            both = (
                self._both(by_label[criterion.label], criterion)
                if criterion.label in by_label
                else criterion
            )
            if both is None:
                return replace(way, doubt=way.doubt or Doubt(f"it tests {criterion.label} twice"))
            by_label[criterion.label] = both
        return replace(way, when=frozenset(by_label.values()))

    def _both(self, one: RuleCriterion, other: RuleCriterion) -> RuleCriterion | None:
        for listed, second in ((one, other), (other, one)):
            if listed.key in ("platform", "params") and not any(map(_is_open, listed.values)):
                kept = list(filter(self.clause(second).accepts, listed.values))
                return RuleCriterion.of(one.label, kept) if kept else None
        values = [*one.values, *other.values]
        if len(values) == 2 and all(looks_like_range(str(value)) for value in values):
            return RuleCriterion.of(one.label, [",".join(sorted(values, reverse=True))])
        return None

    def _is_possible(self, way: Way, supported_only: bool) -> bool:
        if way.when & way.unless:
            return False
        wanted = [(self.clause(t), t in way.when) for t in way.when | way.unless if t.device]
        return any(
            _fits([*wanted, *((clause, True) for clause in clauses)], *device)
            for clauses in (self._supported if supported_only else [()])
            for device in self._devices
        )


def _is_open(value: object) -> bool:
    """Whether the value stands for more than itself."""
    return isinstance(value, str) and (looks_like_range(value) or "*" in value or value == "gpu")


def _fits(wanted: Iterable[_Wanted], backend: str, platform: str) -> bool:
    names = {"device": f"{backend}-{platform}", "backend": backend, "platform": platform}
    versions: dict[str, list[_Wanted]] = defaultdict(list)
    for clause, holds in wanted:
        if clause.label in names:
            if clause.accepts(names[clause.label]) != holds:
                return False
        elif _PLATFORM_OF.get(clause.label, platform) != platform and platform in _PLAIN_PLATFORMS:
            if holds:
                return False
        elif isinstance(clause, VersionClause) or (
            isinstance(clause, FactClause) and len(clause.ranges) == len(clause.patterns)
        ):
            versions[clause.label].append((clause, holds))
    if "hip" in versions and "rocm" in versions:
        hip, rocm = versions.pop("hip"), versions.pop("rocm")
        apart = all(_has_value(each, HIP_IS_ROCM_UNTIL) for each in (hip, rocm))
        if not apart and not _has_value([*hip, *rocm]):
            return False
    return all(map(_has_value, versions.values()))


def _has_value(wanted: Sequence[_Wanted], lowest: tuple[int, ...] = ()) -> bool:
    """Whether some version, or the lack of one, gives each clause the answer that is wanted."""
    if not any(holds for _, holds in wanted):
        return True
    samples = {lowest}
    for clause, _ in wanted:
        assert isinstance(clause, VersionClause | FactClause)
        samples.update(mark for versions in clause.ranges for mark in versions.landmarks())
    texts = (".".join(map(str, sample)) or "0" for sample in samples)
    return any(
        all(clause.accepts(text) == holds for clause, holds in wanted)
        for text in texts
        if (release(text) or ()) >= lowest
    )
