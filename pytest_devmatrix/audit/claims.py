"""Claims, which are what an audit tests, and the results of running their cells.

A rule makes one *claim* on each cell that it applies to: "this cell needs me". A test can also ask
the matrix a *question*, with ``require``, ``supports`` or ``expect``. Each rule that answers makes
a further claim, about that question alone.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ..core.cell import Cell
from ..core.error_kinds import is_refusal, judged_nothing, passed_a_strict_xfail
from ..core.status import Outcome, Status
from ..matrix import Matrix, Rule
from ..plugin.config.trial import loosens, question
from ..results import Ask, CellRecord, Failure, FailureKind


class Result(StrEnum):
    PASSED = "passed"
    REFUSED = "refused"
    WRONG = "wrong"
    RAISED = "raised"
    CRASHED = "crashed"
    HUNG = "hung"
    UNRELATED = "unrelated"
    """It fails, and not for what the rule says."""
    ALONGSIDE = "alongside"
    """It passes without the rule's arithmetic, which another case of the same kernel needs."""
    SKIPPED = "skipped"

    @property
    def bears_out(self) -> bool:
        """Whether this result shows that the rule is still needed."""
        return self not in (Result.PASSED, Result.UNRELATED, Result.ALONGSIDE, Result.SKIPPED)


@dataclass(frozen=True, slots=True)
class Sighting:
    """What became of a cell, or of a module's tests together, in one run."""

    result: Result
    failure: Failure | None = None
    asks: tuple[Ask, ...] = ()
    beyond_bound: bool = False
    passes: int = 0
    """How many of a module's tests passed."""

    @classmethod
    def of(cls, record: CellRecord) -> Sighting:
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
    def of_lifted(cls, record: CellRecord) -> Sighting:
        """A cell that is ``unsupported`` with no rule in force was refused by its backend."""
        skipped = record.outcome is Outcome.SKIPPED and record.status is Status.UNSUPPORTED
        if skipped and not any(ask.status.skips for ask in record.asks):
            refusal = Failure(FailureKind.EXCEPTION, record.reason or "", "UnsupportedError")
            return cls(Result.REFUSED, refusal, record.asks)
        return cls.of(record)


def result_of(failure: Failure) -> Result:
    kinds = {
        FailureKind.TIMEOUT: Result.HUNG,
        FailureKind.CRASH: Result.CRASHED,
        FailureKind.ASSERTION: Result.WRONG,
    }
    return kinds.get(failure.kind) or (Result.REFUSED if is_refusal(failure) else Result.RAISED)


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    """One rule and one cell that it applies to, with the question if it applies through one."""

    rule: Rule
    cell: Cell
    """For a question at import time, the module as a cell."""
    ask: Ask | None = None
    on_a_part: bool = False
    """The answer skips or excuses only a part of the test, and the rest still runs."""
    overruled: bool = False
    """A ``skip`` rule applies too. Those are never lifted, so the claim cannot be tested."""

    @property
    def question(self) -> str | None:
        return None if self.ask is None else question(self.ask.capability, self.ask.axes)

    @property
    def of_module(self) -> bool:
        return "::" not in self.cell.id

    def subject(self, matrix: Matrix) -> Cell:
        """The cell that the rule's conditions were held against."""
        if self.ask is None:
            return self.cell
        needs = self.cell.needs.union(filter(None, [self.ask.capability]))
        return matrix.resolve(
            replace(self.cell, axes={**self.cell.axes, **self.ask.axes}, needs=needs)
        )


def is_audited(rule: Rule) -> bool:
    return rule.status is not Status.SKIP and (rule.status is not None or loosens(rule))


def why_never_fixed(rule: Rule) -> str | None:
    if rule.builtin:
        return "it is built in; name it under 'disable' to drop it"
    if rule.status in (Status.CRASHES, Status.FLAKY):
        return f"a good run proves little against '{rule.status}'"
    return None


def claims_of_asks(
    matrix: Matrix, cell: Cell, asks: Sequence[Ask], rules: Mapping[str, Rule]
) -> Iterator[Claim]:
    for ask in asks:
        if matrix.lacks(cell, ask.axes):
            continue
        answering = [rules[name] for name in ask.rules]
        skips = any(rule.status and rule.status.skips for rule in answering)
        on_a_part = ask.call == "supports" or (ask.call == "expect" and not skips)
        overruled = any(rule.status is Status.SKIP for rule in answering)
        for rule in filter(is_audited, answering):
            yield Claim(rule, cell, ask, on_a_part, overruled)


def claims_of_cell(
    matrix: Matrix,
    record: CellRecord,
    cell: Cell,
    at_import: Sequence[Ask],
    rules: Mapping[str, Rule],
) -> Iterator[Claim]:
    """A cell's claims. It has none if its device lacks its dtype or mode: it never runs anyway."""
    if cell.marked and matrix.lacks(cell, cell.axes):
        return
    asked = {name for ask in record.asks for name in ask.rules}
    inherited = {name for ask in at_import for name in ask.rules}
    own = [
        rule
        for rule in map(rules.__getitem__, record.rules)
        if rule.id not in asked and (rule.id not in inherited or rule.matches(cell))
    ]
    overruled = any(rule.status is Status.SKIP for rule in own)
    for rule in filter(is_audited, own):
        yield Claim(rule, cell, overruled=overruled)
    yield from claims_of_asks(matrix, cell, record.asks, rules)
