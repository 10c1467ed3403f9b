"""Proving that a rule can never match, or that another rule covers it."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.status import strongest
from ..conditions.clauses import Alternative
from ..verdicts.rules import Rule
from .possible_devices import DEVICE_LABELS
from .solver import Clauses, Solver
from .witnesses import Demand


def why_never(rule: Rule, solver: Solver) -> str | None:
    """Return why no cell on a supported device can match the rule, or ``None`` if one can."""
    unless = [each.clauses for each in rule.unless.alternatives]
    alternatives = [each.clauses for each in rule.when.alternatives]
    if any(solver.is_supported(when, unless) for when in alternatives):
        return None
    return "; ".join(dict.fromkeys(_obstacle(when, unless, solver) for when in alternatives))


def _obstacle(when: Clauses, unless: Sequence[Clauses], solver: Solver) -> str:
    for clause in when:
        if not Demand([clause]).can_be_met():
            return f"no value fits {clause}"
    if not solver.is_possible(when):
        return f"no device has {' and '.join(str(c) for c in when if c.label in DEVICE_LABELS)}"
    if not solver.is_possible(when, unless):
        return "its 'unless' excludes all of its 'when'"
    return "all of its devices are outside 'supported'"


def covers(wide: Rule, narrow: Rule, solver: Solver) -> bool:
    """Whether removing `narrow` would change no cell's treatment while `wide` stays."""

    def is_within(inner: Alternative, outer: tuple[Alternative, ...]) -> bool:
        return any(solver.implies(inner, each) for each in outer)

    return _outweighs(wide, narrow) and all(
        is_within(own, wide.when.alternatives)
        and all(
            is_within(exception, narrow.unless.alternatives)
            or not solver.is_possible((*own.clauses, *exception.clauses))
            for exception in wide.unless.alternatives
        )
        for own in narrow.when.alternatives
    )


def _outweighs(wide: Rule, narrow: Rule) -> bool:
    """Whether `wide` excuses all that `narrow` does, in a cell that both match."""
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
