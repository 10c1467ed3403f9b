"""Turning a formula into the fewest and shortest conditions of rules that say the same.

This is only rewriting. The matrix's solver answers every question of what is possible.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

from ...core.errors import BadInputError
from ...matrix import Clause, Matrix, condition_from
from ...matrix.analysis.solver import Solver
from ...matrix.conditions.ranges import looks_like_range
from ...matrix.conditions.vocabulary import PLATFORMS
from .formula import FALSE, AllOf, Doubt, Formula, Not, RuleCriterion, all_of, as_mapping

_MOST_WAYS = 200
_MOST_JOINED = 8
"""Asking whether several ways together cover another may take time exponential in their number."""
_STRANGER = Doubt(
    "a rule takes an accelerator that is not built in for the CPU, and 'supported' allows one",
    device=True,
)


@dataclass(frozen=True, slots=True)
class Way:
    """One way for a formula to hold: all of `when` hold, and none of `unless` does.

    A way with a `doubt` also depends on something that no rule can say.
    """

    when: frozenset[RuleCriterion] = frozenset()
    unless: frozenset[RuleCriterion] = frozenset()
    doubt: Doubt | None = None

    def __and__(self, other: Way) -> Way:
        return Way(self.when | other.when, self.unless | other.unless, self.doubt or other.doubt)

    def without(self, opposite: Way) -> Way:
        """Return this way without the criterion that one of its `opposites` denies."""
        return Way(self.when - opposite.unless, self.unless - opposite.when, self.doubt)

    def opposites(self) -> list[Way]:
        """Return the ways for this one to fail: one for each of its criteria."""
        return [
            *(Way(unless=frozenset([criterion])) for criterion in sorted(self.when)),
            *(Way(when=frozenset([criterion])) for criterion in sorted(self.unless)),
        ]


class Simplifier:
    """`ways` and `clause` remember their answers, since a suite repeats its checks many times."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix, self._solver = matrix, Solver(matrix)
        self.clause = cache(self._clause)
        self.ways = cache(self._ways)
        self._possible = cache(self._is_possible)
        built_in = frozenset([RuleCriterion.of("platform", PLATFORMS)])
        self._has_strangers = self._possible(Way(unless=built_in), supported=True)
        if not self._solver.is_supported(()):
            raise BadInputError("no device fits 'supported', so every check would be dead")

    def _clause(self, criterion: RuleCriterion) -> Clause:
        """Read the criterion as a matrix would, which raises `MatrixError` for a bad one."""
        return next(iter(condition_from(as_mapping([criterion]), self._matrix).clauses()))

    def _ways(self, formula: Formula) -> tuple[Way, ...]:
        """Return the ways for the formula to hold on a supported device; none covers another."""
        found = [self._shortened(way) for way in self._expand(formula, True)]
        found = [way for way in dict.fromkeys(found) if self._possible(way, supported=True)]
        for way in list(found):
            if any(other is not way and self._implies(way, other) for other in found):
                found.remove(way)
        return tuple(self._with_lists(self._joined(found)))

    def _joined(self, ways: Sequence[Way]) -> Sequence[Way]:
        """Widen a way wherever the formula holds anyway, if that makes another way needless.

        So "no GPU, or not CUDA, or CUDA below 9.0" becomes "unless compute is at least 9.0".
        """
        sure = [way for way in ways if way.doubt is None]
        for way in sure if 1 < len(sure) <= _MOST_JOINED else ():
            wide = way
            for opposite in way.opposites():
                if self._is_covered(wide.without(opposite) & opposite, sure):
                    wide = wide.without(opposite)
            kept = [each for each in ways if each is way or not self._implies(each, wide)]
            if len(kept) < len(ways):
                return self._joined([wide if each is way else each for each in kept])
        return ways

    def _is_covered(self, narrow: Way, ways: Sequence[Way]) -> bool:
        """Return whether one of the ways holds wherever `narrow` does."""
        if not self._possible(narrow):
            return True
        rests = (narrow & opposite for way in ways[:1] for opposite in way.opposites())
        return bool(ways) and all(self._is_covered(rest, ways[1:]) for rest in rests)

    def _with_lists(self, ways: Sequence[Way]) -> Sequence[Way]:
        """Make one way of any two that differ only in the values of one key, by listing these."""
        for (place, one), (_, other) in combinations(enumerate(ways), 2):
            match [*(one.when - other.when)], [*(other.when - one.when)]:
                case [first], [second] if first.label == second.label:
                    # Each takes on the other's exceptions, so these must be nothing to it.
                    extra = (Way(frozenset([c])) for c in one.unless ^ other.unless)
                    tried = (way & each for each in extra for way in (one, other))
                    if one.doubt or other.doubt or any(map(self._possible, tried)):
                        continue
                    values = {json.dumps(each): each for each in (*first.values, *second.values)}
                    both = RuleCriterion.of(first.label, values.values())
                    merged = Way(one.when - {first} | {both}, one.unless | other.unless)
                    rest = (way for way in ways[place + 1 :] if way is not other)
                    return self._with_lists([*ways[:place], merged, *rest])
        return ways

    def allowing_for_strangers(self, way: Way) -> Way:
        """Put the way in doubt if it tells the CPU from a platform that is not built in.

        Where no backend finds such a device, a rule is judged for the CPU beside it.
        """
        about = (self.clause(c) for c in way.when | way.unless if c.key == "platform")
        if self._has_strangers and any(c.accepts("cpu") != c.accepts("?") for c in about):
            return replace(way, doubt=way.doubt or _STRANGER)
        return way

    def without_idle_doubts(self, formula: Formula, skipped: Formula) -> Sequence[Way]:
        """Return the formula's ways, less those in doubt where the test is `skipped` anyway."""
        ways = self.ways(formula)
        kept = [
            way
            for way in ways
            if not (way.doubt and any(self._implies(way, each) for each in self.ways(skipped)))
        ]
        return kept or ways

    def _expand(self, formula: Formula, holds: bool) -> list[Way]:
        """Multiply the formula out, into the ways for it to hold, or else to fail."""
        if isinstance(formula, Not):
            return self._expand(formula.part, not holds)
        if isinstance(formula, Doubt) and formula.where is not None:
            narrowed = all_of(formula.where, replace(formula, where=None))
            return self._expand(narrowed if self.ways(formula.where) else FALSE, holds)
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
            ways = [way for way in joined if self._possible(way)]
            if len(ways) > _MOST_WAYS:
                return [Way(doubt=Doubt("the condition has too many parts"))]
        return ways

    def _implies(self, narrow: Way, wide: Way) -> bool:
        return wide.doubt is None and not any(
            self._possible(narrow & opposite) for opposite in wide.opposites()
        )

    def _shortened(self, way: Way) -> Way:
        """Drop the criteria that the others imply, and merge those on one key."""
        way = replace(way, when=frozenset(self._narrowed(each, way) for each in way.when))
        for opposite in way.opposites():
            rest = way.without(opposite)
            if not self._possible(rest & opposite):
                way = rest
        by_label: dict[str, RuleCriterion] = {}
        for criterion in sorted(way.when):
            earlier = by_label.get(criterion.label)
            both = self._merged(earlier, criterion) if earlier else criterion
            if both is None:
                return replace(way, doubt=way.doubt or Doubt(f"it tests {criterion.label} twice"))
            by_label[criterion.label] = both
        return replace(way, when=frozenset(by_label.values()))

    def _narrowed(self, criterion: RuleCriterion, way: Way) -> RuleCriterion:
        """Leave out of a list of platforms those that the way excepts."""
        if criterion.key != "platform" or any(map(_is_open, criterion.values)):
            return criterion
        excepting = [self.clause(each) for each in way.unless if each.key == "platform"]
        kept = [each for each in criterion.values if not any(c.accepts(each) for c in excepting)]
        return RuleCriterion.of("platform", kept or criterion.values)

    def _merged(self, one: RuleCriterion, other: RuleCriterion) -> RuleCriterion | None:
        """Return one criterion that says both, if a rule can write it."""
        for listed, second in ((one, other), (other, one)):
            if listed.key in ("platform", "params") and not any(map(_is_open, listed.values)):
                kept = list(filter(self.clause(second).accepts, listed.values))
                return RuleCriterion.of(one.label, kept) if kept else None
        values = [*one.values, *other.values]
        if len(values) == 2 and all(looks_like_range(str(value)) for value in values):
            return RuleCriterion.of(one.label, [",".join(sorted(values, reverse=True))])
        return None

    def _is_possible(self, way: Way, *, supported: bool = False) -> bool:
        ask = self._solver.is_supported if supported else self._solver.is_possible
        return ask([self.clause(c) for c in way.when], [[self.clause(c)] for c in way.unless])


def _is_open(value: object) -> bool:
    """Whether the value stands for others too, as a range or a pattern does."""
    return isinstance(value, str) and (looks_like_range(value) or "*" in value or value == "gpu")
