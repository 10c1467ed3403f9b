"""One cell while it runs: what the matrix has said so far, and what has happened."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...core.arithmetic import shortest
from ...core.cell import Cell
from ...core.doubts import Doubt, Sign
from ...core.records import Ask, CellRecord, Failure
from ...core.running_cell import Gauge
from ...core.status import Outcome, Status, strongest
from ...matrix import Rule, Verdict
from .errors import came_through_a_check, can_be_excused, holds_an_assertion, is_mistake

STRICT_VARIABLE = "DEVMATRIX_STRICT_BUILTIN"

# If a cell's phases or subtests end differently, it gets the outcome that comes last in this list.
_GRAVITY = (
    Outcome.NOT_RUN,
    Outcome.PASSED,
    Outcome.XPASSED,
    Outcome.SKIPPED,
    Outcome.XFAILED,
    Outcome.ERROR,
    Outcome.FAILED,
    Outcome.CRASHED,
)


@dataclass(slots=True)
class CellRun:
    cell: Cell
    before: CellRecord
    """The record as it stands if nothing runs."""
    verdicts: list[Verdict]
    """The verdicts for the whole cell: its own, and one for each ``require``."""
    gauge: Gauge
    path: Path
    """The test's file."""
    asks: list[Ask] = field(default_factory=list)
    outcome: Outcome = Outcome.NOT_RUN
    failure: Failure | None = None
    reason: str | None = None
    xfail_reason: str | None = None
    """The reason of the suite's own ``xfail``."""
    where: str | None = None
    stale: bool = False
    seconds: float = 0.0
    setups: dict[str, float] = field(default_factory=dict)
    in_call: bool = False
    """A report that is made while this holds is a subtest's."""
    late_error: Exception | None = None
    """The error of work that the test left queued on a device."""
    failed_checks: list[Exception] = field(default_factory=list)
    is_shrinkable: bool = False
    unjudged: str | None = None
    """Why a check could not judge its result."""
    holding_the_case: set[str] = field(default_factory=lambda: {"case"})
    """The fixtures that were given the case, directly or not."""
    may_check_late: bool = False
    """Whether a teardown has the case, and so may yet check it."""
    skipped_subtest: bool = False
    failed_subtests: list[Failure] = field(default_factory=list)
    excused_subtest: Rule | None = None
    subtest: Verdict | None = None
    """While a subtest is judged: the cell's own verdict, with the subtest's parameters added."""
    unrecorded: set[str] = field(default_factory=set)
    """What `CellRecord.unrecorded` gains as the cell runs."""
    blocks: list[Verdict] = field(default_factory=list)
    """The verdicts of the ``expect`` blocks that are open."""
    borne_out: list[Rule] = field(default_factory=list)
    """The rules of each block that excused a failure. A pass elsewhere does not make them stale."""
    passed_under: list[Rule] = field(default_factory=list)
    """The ``broken`` rules under which the cell, or one of its blocks, passed."""
    doubts: list[Doubt] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.gauge.precision = str(self.cell.axes.get("precision", "ieee"))
        self._set_gauge()

    def _set_gauge(self) -> None:
        in_force = [*self.verdicts, *self.blocks]
        self.gauge.factor = max(verdict.factor for verdict in in_force)
        self.gauge.arithmetic = frozenset().union(*(verdict.arithmetic for verdict in in_force))

    @property
    def status(self) -> Status:
        return strongest([self.before.status, *(verdict.status for verdict in self.verdicts)])

    def rules_with(self, status: Status) -> list[Rule]:
        return [rule for v in self.verdicts for rule in v.rules if rule.status is status]

    def apply(self, verdict: Verdict) -> None:
        self.verdicts.append(verdict)
        self._set_gauge()

    @contextmanager
    def block(self, verdict: Verdict) -> Iterator[None]:
        self.blocks.append(verdict)
        self._set_gauge()
        try:
            yield
        finally:
            self.blocks.remove(verdict)
            self._set_gauge()

    def excuse(self, error: BaseException, part: Verdict | None = None) -> Rule | None:
        """`part` is the verdict for one of the test's operators."""
        if not can_be_excused(error):
            return None
        own, *required = self.verdicts
        if (part := part or self.subtest) is not None:
            own = part
            # A part cannot be skipped before it has run, so such a rule excuses it instead.
            if own.status.skips and own.deciding:
                return own.deciding[0]
        return self.excuse_among([own, *required], error)

    def excuse_among(self, verdicts: Sequence[Verdict], error: BaseException) -> Rule | None:
        """The rule that expects this failure, or else a built-in one that expects another."""
        rules = [r for v in verdicts for r in v.rules if r.status and r.status.expects_failure]
        if not rules or not can_be_excused(error):
            return None
        mistake = is_mistake(error, self.path)
        for verdict in verdicts:
            if (rule := verdict.excuse(error, needs_raises=mistake)) is not None:
                return rule
        if mistake or any(map(can_be_mended, rules)):
            return None
        return next((rule for rule in rules if self._is_outdated_by(error, rule)), None)

    def _is_outdated_by(self, error: BaseException, rule: Rule) -> bool:
        """Whether the error is another way of refusing the call, and surely no wrong result."""
        only_allows_a_miss = rule.status is Status.FLAKY and rule.raises == ("AssertionError",)
        if only_allows_a_miss or holds_an_assertion(error):
            return False
        # Our checks report a wrong result as an AssertionError. Others, such as gradcheck, may not.
        is_ours = self.cell.in_conformance_suite or came_through_a_check(error)
        return is_ours or rule.names(error)

    def accept(self, rule: Rule, error: BaseException) -> None:
        """Note it if the rule that excuses this failure expects another."""
        doubt = Doubt(Sign.BUILTIN_RAISED, rule.id)
        if not can_be_mended(rule) and not rule.covers(error) and doubt not in self.doubts:
            self.doubts.append(doubt)

    def excuse_in_block(self, error: BaseException, blocks: Sequence[Verdict]) -> Rule | None:
        """The rule of the innermost of these ``expect`` blocks that excuses the failure."""
        for verdict in reversed(blocks):
            if (rule := self.excuse_among([verdict], error)) is not None:
                self.accept(rule, error)
                self.borne_out += verdict.rules
                return rule
        return None

    def conclude(self, outcome: Outcome, failure: Failure | None = None) -> None:
        if is_graver(outcome, self.outcome):
            self.outcome = outcome
            self.failure = failure or self.failure

    @property
    def rule_ids(self) -> tuple[str, ...]:
        asked = (rule for ask in self.asks for rule in ask.rules)
        applied = (rule.id for verdict in self.verdicts for rule in verdict.rules)
        return tuple(dict.fromkeys((*self.before.rules, *applied, *asked)))

    def record(self) -> CellRecord:
        started, declared = not self.before.status.skips, self.gauge.judged_under
        return replace(
            self.before,
            outcome=self.outcome,
            status=self.status,
            rules=self.rule_ids,
            seconds=max(self.seconds, 0.0) if started else 0.0,
            setups=self.setups,
            asks=tuple(self.asks),
            stale=self.stale,
            failure=self.failure,
            reason=self.xfail_reason if self.outcome.ran else self.reason or self.before.reason,
            bound_used=self.gauge.worst,
            took_factor=self.gauge.taken,
            arithmetic=None if declared is None else shortest(declared),
            unrecorded=tuple(sorted(self.unrecorded.union(self.before.unrecorded))),
            where=self.where,
            doubts=tuple(self.doubts),
            subtests=tuple(self.failed_subtests),
        )


def is_graver(outcome: Outcome, other: Outcome) -> bool:
    return _GRAVITY.index(outcome) > _GRAVITY.index(other)


def can_be_mended(rule: Rule) -> bool:
    """A user cannot edit a built-in rule. Whoever can, says so with `STRICT_VARIABLE`."""
    return not rule.builtin or os.environ.get(STRICT_VARIABLE, "") not in ("", "0")


def stale_message(what: str, rules: list[Rule]) -> str:
    cited = "".join(f"\n  {rule}" for rule in rules)
    return f"stale rule: {what} passed, but the matrix says it is broken; remove or narrow{cited}"
