"""One cell while it runs: what the matrix has said so far, and what has happened."""

from __future__ import annotations

import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import pytest

from ...matrix import Rule, Verdict
from ...matrix.verdicts.rules import SlowMatchError
from ...model.arithmetic import VacuousBoundError, remedy_of, shortest
from ...model.cell import Cell
from ...model.gauge import Gauge
from ...model.records import LONGEST_MESSAGE, Ask, CellRecord, Failure, FailureKind
from ...model.status import Outcome, Status, strongest
from .. import compat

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


class StaleRule(pytest.fail.Exception):  # type: ignore[misc,name-defined]
    """A block that a ``broken`` rule covers has passed. No rule excuses this."""


@dataclass(slots=True)
class CellRun:
    cell: Cell
    before: CellRecord
    """The record as it stands if nothing runs."""
    verdicts: list[Verdict]
    """The verdicts for the whole cell: its own, and one for each ``require``."""
    gauge: Gauge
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
    lost_device: str | None = None
    """What to say of a device that stopped working in a call that shrinking made."""
    failed_subtests: int = 0
    excused_subtest: Rule | None = None
    subtest: Verdict | None = None
    """While a subtest is judged: the cell's own verdict, with the subtest's parameters added."""
    unrecorded: set[str] = field(default_factory=set)
    """What `CellRecord.unrecorded` gains as the cell runs."""
    blocks: list[Verdict] = field(default_factory=list)
    """The verdicts of the ``expect`` blocks that are open."""
    borne_out: list[Rule] = field(default_factory=list)
    """The rules of each block that excused a failure. A pass elsewhere does not make them stale."""

    def __post_init__(self) -> None:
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

    def excuse(self, error: BaseException) -> Rule | None:
        if not can_be_excused(error):
            return None
        own, *required = self.verdicts
        if self.subtest is not None:
            own = self.subtest
            # A subtest cannot be skipped before it has run, so such a rule excuses it instead.
            if own.status.skips and own.deciding:
                return own.deciding[0]
        return next(filter(None, (verdict.excuse(error) for verdict in (own, *required))), None)

    def excuse_in_block(self, error: BaseException) -> Rule | None:
        """For a subtest's failure, which never reaches the ``expect`` blocks around it."""
        for verdict in reversed(self.blocks) if can_be_excused(error) else ():
            if (rule := verdict.excuse(error)) is not None:
                self.borne_out += verdict.rules
                return rule
        return None

    def conclude(self, outcome: Outcome, failure: Failure | None = None) -> None:
        if _GRAVITY.index(outcome) > _GRAVITY.index(self.outcome):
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
        )


class BadQuestionError(ValueError):
    """A misspelt capability or axis. No rule excuses this either."""


def cite(rule: Rule) -> str:
    return f"{rule.id}: {rule.reason} ({rule.where})"


def stale_message(what: str, rules: list[Rule]) -> str:
    cited = "".join(f"\n  {cite(rule)}" for rule in rules)
    return f"stale rule: {what} passed, but the matrix says it is broken; remove or narrow{cited}"


def is_timeout(error: BaseException) -> bool:
    """Also if the code under test has wrapped it in an exception of its own, or in a group."""
    errors = [error]
    for each in errors:
        grouped = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        for inner in (each.__cause__, each.__context__, *grouped):
            if inner is not None and not any(inner is known for known in errors):
                errors.append(inner)
    return any(map(compat.is_timeout_alarm, errors))


def can_be_excused(error: BaseException) -> bool:
    """A failure of the code under test, not a skip, time-out, interruption or fixture's error."""
    if isinstance(error, StaleRule | BadQuestionError | SlowMatchError | pytest.xfail.Exception):
        return False
    if isinstance(error, pytest.exit.Exception | pytest.UsageError | unittest.SkipTest):
        return False
    if isinstance(error, VacuousBoundError) or is_timeout(error) or compat.in_fixture(error):
        return False
    return isinstance(error, Exception | pytest.fail.Exception)


def failure_of(error: BaseException) -> Failure:
    if is_timeout(error):
        kind = FailureKind.TIMEOUT
    elif isinstance(error, AssertionError | pytest.fail.Exception):
        kind = FailureKind.ASSERTION
    else:
        kind = FailureKind.EXCEPTION
    try:
        message = str(error).strip()
    except Exception:
        message = "(the exception could not be printed)"
    return Failure(kind, _shortened(message), type(error).__name__, remedy_of(error))


def _shortened(message: str) -> str:
    """Both ends are kept: a message starts with what failed, and often ends with the cause."""
    if len(message) < LONGEST_MESSAGE:
        return message
    kept = LONGEST_MESSAGE // 2 - 50
    mark = f"[... {len(message) - 2 * kept:,} characters left out ...]"
    return f"{message[:kept]}\n{mark}\n{message[-kept:]}"
