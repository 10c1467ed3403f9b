"""The ways in which a cell was judged leniently that its outcome does not show."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

from ..core.arithmetic import ARITHMETICS, declaration
from ..core.status import Status
from ..results import CellRecord, RuleRecord
from .changes import Change
from .entries import rules_named

_PARTS = ("subtest", "operator")


@dataclass(frozen=True, slots=True)
class Allowance:
    """One thing that a cell was let off, such as a looser bound or a part that may fail."""

    change: Change
    """What to call it if it is new."""
    what: str
    rule: RuleRecord | None
    is_asked: bool
    """Whether the cell got it only as it ran, so that an early failure would have missed it."""
    size: float = 1.0

    @property
    def cause(self) -> str:
        return ": ".join(filter(None, (self.what, cited(self.rule) if self.rule else "")))


def cited(rule: RuleRecord) -> str:
    return f"{rule.id} ({rule.where}): {rule.reason}" if rule.where else rule.id


def allowances_of(
    cell: CellRecord, known: Mapping[str, RuleRecord], *, ran: bool
) -> dict[Hashable, Allowance]:
    """Return each allowance under a key that is the same in another run, whichever rule gives it.

    Without `ran`, it leaves out those that a cell gets only as it runs.
    """
    found = sorted(_allowances(cell, known), key=lambda pair: (pair[1].size, not pair[1].is_asked))
    return {key: allowance for key, allowance in found if ran or not allowance.is_asked}


def _allowances(
    cell: CellRecord, known: Mapping[str, RuleRecord]
) -> Iterator[tuple[Hashable, Allowance]]:
    # What the test declared comes first, so that a rule which says the same is named instead.
    for name in _implied(cell.arithmetic or ()):
        yield name, Allowance(Change.LOOSER, f"arithmetic {name}", None, is_asked=True)

    asked = {id for ask in cell.asks for id in ask.rules}
    # The answer of `supports` is only yes or no. It brings no rule into force.
    in_force = {id for ask in cell.asks if ask.call != "supports" for id in ask.rules}
    own = rules_named((id for id in cell.rules if id not in asked), known)
    for_all = max((rule.tolerance_factor or 1.0 for rule in own), default=1.0)
    for rule in (*own, *rules_named(sorted(in_force), known)):
        is_asked, factor = rule.id in asked, rule.tolerance_factor or 1.0
        if factor > (for_all if is_asked else 1):
            what = f"tolerance_factor {factor:g}"
            yield ("factor", is_asked), Allowance(Change.LOOSER, what, rule, is_asked, factor)
        for name in _implied(rule.arithmetic):
            yield name, Allowance(Change.LOOSER, f"arithmetic {name}", rule, is_asked)
        if rule.status is cell.status and cell.status.expects_failure:
            yield Change.MAY_FAIL, Allowance(Change.MAY_FAIL, "", rule, is_asked)

    for ask in cell.asks:
        if ask.call in ("supports", "expect", *_PARTS) and ask.status is not Status.SUPPORTED:
            axes = (f"{name}={ask.axes[name]}" for name in sorted(ask.axes))
            about = (ask.capability, *axes, str(ask.operator or ""))
            what = f"{ask.call}({', '.join(filter(None, about))})"
            answering = rules_named(ask.rules, known)
            deciding = next((r for r in answering if r.status in (ask.status, None)), None)
            kind = Change.PART_SKIPPED if ask.call == "supports" else Change.PART_EXCUSED
            # Subtests with other parameters are told apart only by the rules that match them.
            key = (what, ask.rules) if ask.call in _PARTS else what
            yield key, Allowance(kind, what, deciding, is_asked=True)


def _implied(names: tuple[str, ...]) -> frozenset[str]:
    """Return these declarations and all that they imply. An unknown one implies only itself."""
    return declaration(set(names).intersection(ARITHMETICS)).union(names)
