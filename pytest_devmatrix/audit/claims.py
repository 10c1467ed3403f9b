"""Claims, which are what an audit tests, and the results of running their cells.

A rule makes one *claim* on each cell that it applies to: "this cell needs me". A test can also ask
the matrix a *question*, with ``require``, ``supports`` or ``expect``. Each rule that answers makes
a further claim, about that question alone. So does a rule that matches one of the test's operators.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ..core.cell import Cell
from ..core.device import DeviceInfo
from ..core.error_kinds import is_refusal, judged_nothing, passed_a_strict_xfail
from ..core.errors import BadInputError
from ..core.operators import device_named, operator_cell, without_operators
from ..core.records import Operator, WrongOperator
from ..core.status import Outcome, Status
from ..matrix import Matrix, Rule
from ..plugin.config.trial import loosens, question
from ..results import Ask, CellRecord, Failure, FailureKind


class Result(StrEnum):
    """What became of a cell when its rule was lifted, in the words that the audit prints."""

    PASSED = "passed"
    REFUSED = "refused"
    WRONG = "gave a wrong answer"
    RAISED = "raised an error"
    CRASHED = "crashed"
    HUNG = "hung"
    UNRELATED = "failed for another reason"
    """It fails, but not for the reason that the rule gives."""
    ALONGSIDE = "passed beside a case that needs it"
    """It passes without the rule, which another call of the same kernel or operator needs."""
    SKIPPED = "stayed skipped"

    @property
    def confirms_the_rule(self) -> bool:
        return self not in (Result.PASSED, Result.UNRELATED, Result.ALONGSIDE, Result.SKIPPED)


_RESULT_OF_KIND = {
    FailureKind.EXCEPTION: Result.RAISED,
    FailureKind.ASSERTION: Result.WRONG,
    FailureKind.TIMEOUT: Result.HUNG,
    FailureKind.CRASH: Result.CRASHED,
}


@dataclass(frozen=True, slots=True)
class Observation:
    """What became of a cell, or of a module's tests together, in one trial."""

    result: Result
    failure: Failure | None = None
    asks: tuple[Ask, ...] = ()
    beyond_bound: bool = False
    """Whether a looser bound might have made it pass."""
    passes: int = 0
    """How many tests passed in a module that failed."""
    wrong_operators: tuple[WrongOperator, ...] = ()

    @classmethod
    def of(cls, record: CellRecord) -> Observation:
        """A wrong operator speaks for the test's rules only if it has no rule of its own."""
        seen = cls._of_the_test(without_operators(record))
        wrong = record.operators.wrong if record.operators else ()
        with_rules = {ask.operator for ask in record.asks}
        failure = next((each.failure for each in wrong if each.operator not in with_rules), None)
        if failure is not None and not seen.result.confirms_the_rule:
            seen = replace(seen, result=Result.WRONG, failure=failure)
        beyond_bound = seen.beyond_bound or failure is not None
        return replace(seen, beyond_bound=beyond_bound, wrong_operators=wrong)

    def of_operator(self, operator: Operator) -> Observation:
        """Return what became of one of the test's operators, which a rule matches."""
        for wrong in self.wrong_operators:
            if wrong.operator == operator:
                return Observation(Result.WRONG, wrong.failure)
        was_judged = any(ask.operator == operator for ask in self.asks)
        return Observation(Result.PASSED if was_judged else Result.SKIPPED)

    @classmethod
    def _of_the_test(cls, record: CellRecord) -> Observation:
        if record.stale or record.outcome in (Outcome.PASSED, Outcome.XPASSED):
            return cls(Result.PASSED, asks=record.asks)
        # pytest.xfail() and xfail(run=False) end a test before it can show anything.
        if not record.outcome.ran or (record.failure and record.failure.type == "XFailed"):
            return cls(Result.SKIPPED, asks=record.asks)
        if passed_a_strict_xfail(record) or (record.failure and judged_nothing(record.failure)):
            return cls(Result.UNRELATED, record.failure, record.asks)
        failure = record.failure or Failure(FailureKind.ASSERTION, "the suite expects it to fail")
        beyond_bound = record.took_factor or not (record.bound_used or 0) <= 1
        return cls(result_of(failure), failure, record.asks, beyond_bound)

    @classmethod
    def of_lifted(cls, record: CellRecord) -> Observation:
        """Read a cell whose rules were lifted. If it is still unsupported, its backend refused."""
        skipped = record.outcome is Outcome.SKIPPED and record.status is Status.UNSUPPORTED
        if skipped and not any(ask.status.skips for ask in record.asks):
            refusal = Failure(FailureKind.EXCEPTION, record.reason or "", "UnsupportedError")
            return cls(Result.REFUSED, refusal, record.asks)
        return cls.of(record)


def result_of(failure: Failure) -> Result:
    return Result.REFUSED if is_refusal(failure) else _RESULT_OF_KIND[failure.kind]


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    rule: Rule
    cell: Cell
    """The cell as the rule saw it, with the axes and the capability of the question. A module
    that asks as it is imported counts as a cell."""
    question: str | None = None
    is_for_a_part: bool = False
    """Whether the answer skips or excuses only a part of the test, so that the rest still runs."""
    is_blocked: bool = False
    """Whether a ``skip`` rule applies too. Those are never lifted, so the claim goes untested."""
    operator: Operator | None = None
    """The operator that the claim is about. `question` is then its text."""

    @property
    def of_module(self) -> bool:
        return "::" not in self.cell.id

    def was_reached_in(self, seen: Observation) -> bool:
        """Whether the test asked this claim's question, if it has one, and was told to go ahead."""
        granted = (ask for ask in seen.asks if ask.status is Status.SUPPORTED)
        return self.question in (None, *(question(ask.capability, ask.axes) for ask in granted))


def is_audited(rule: Rule) -> bool:
    return rule.status is not Status.SKIP and (rule.status is not None or loosens(rule))


def why_never_fixed(rule: Rule) -> str | None:
    if rule.builtin:
        return "it is built in; name it under 'disable' to drop it"
    if rule.status in (Status.CRASHES, Status.FLAKY):
        return f"a good run proves little against '{rule.status}'"
    return None


class ClaimFinder:
    """Finds the claims in the records of a run."""

    def __init__(self, matrix: Matrix, devices: Mapping[str, DeviceInfo]) -> None:
        self._matrix, self._by_id = matrix, {rule.id: rule for rule in matrix.rules}
        self._devices = devices

    def _rules(self, ids: Sequence[str]) -> list[Rule]:
        if not all(name in self._by_id for name in ids):
            raise BadInputError("the matrix changed during the audit; run it again")
        return [self._by_id[name] for name in ids]

    def of_asks(self, cell: Cell, asks: Sequence[Ask]) -> Iterator[Claim]:
        for ask in asks:
            answering = self._rules(ask.rules)
            is_blocked = any(rule.status is Status.SKIP for rule in answering)
            if (operator := ask.operator) is not None:
                device = self._devices.get(operator.device) or device_named(operator.device)
                seen = self._matrix.resolve(operator_cell(cell, operator, device))
                for rule in filter(is_audited, answering):
                    yield Claim(rule, seen, str(operator), False, is_blocked, operator)
                continue
            if self._matrix.lacks(cell, ask.axes):
                continue
            skips = any(rule.status and rule.status.skips for rule in answering)
            is_for_a_part = ask.call == "supports" or (ask.call == "expect" and not skips)
            needs = cell.needs.union(filter(None, [ask.capability]))
            seen = self._matrix.resolve(replace(cell, axes={**cell.axes, **ask.axes}, needs=needs))
            asked = question(ask.capability, ask.axes)
            for rule in filter(is_audited, answering):
                yield Claim(rule, seen, asked, is_for_a_part, is_blocked)

    def of_cell(self, cell: Cell, record: CellRecord, at_import: Sequence[Ask]) -> Iterator[Claim]:
        """Yield a cell's claims. If its device lacks its dtype or mode, no rule holds it back."""
        if cell.marked and self._matrix.lacks(cell, cell.axes):
            return
        asked = {name for ask in record.asks for name in ask.rules}
        inherited = {name for ask in at_import for name in ask.rules}
        own = [
            rule
            for rule in self._rules(record.rules)
            if rule.id not in asked and (rule.id not in inherited or rule.matches(cell))
        ]
        is_blocked = any(rule.status is Status.SKIP for rule in own)
        for rule in filter(is_audited, own):
            yield Claim(rule, cell, is_blocked=is_blocked)
        yield from self.of_asks(cell, record.asks)
