"""Checking the operators of a running cell, and putting each wrong one to the rules.

The test's own outcome is judged first and kept apart, so a rule about an operator never excuses
one of the test's own assertions, and never fails it as stale.
"""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ...core.arithmetic import with_remedy
from ...core.error_details import with_details
from ...core.errors import BadInputError
from ...core.grouping import grouped
from ...core.operators import OPERATOR, device_named, operator_cell
from ...core.records import Ask, CellRecord, Operator, OperatorsRecord, WrongOperator
from ...core.running_cell import Allowance
from ...core.status import Outcome, Status
from ...matrix import Rule, Verdict
from ...matrix.conditions.operators import name_an_operator
from ...matrix.verdicts.rules import SlowMatchError
from ...operator_check.block import warn_of_unjudged
from ...operator_check.findings import Unjudged, WrongCall, describe
from ..collect.cells import Cells
from . import outcomes
from .cell_run import CellRun, is_graver
from .errors import failure_of

if TYPE_CHECKING:
    from ...operator_check.watching import OperatorCheck


@dataclass(slots=True)
class _Finding:
    call: WrongCall
    operator: Operator
    error: AssertionError
    excuse: str | None
    """Why it is an expected failure, if it is one."""


class OperatorRun:
    """What the checks of one cell's operators have found so far."""

    def __init__(self, run: CellRun, cells: Cells) -> None:
        self._run, self._cells = run, cells
        self._ask = cache(self._ask_the_matrix)
        self._judged: Counter[str] = Counter()
        self._devices: set[str] = set()
        """The names of the devices on which calls were judged."""
        self._unjudged: Counter[Unjudged] = Counter()
        self._findings: list[_Finding] = []
        self._saved: Counter[Operator] = Counter()
        self._reported = 0
        """How many of the findings a report has shown."""
        self._raised: list[tuple[AssertionError, list[_Finding]]] = []
        """The error of each block that failed. Its findings count unless the test catches it."""
        self._outcome, self._error = Outcome.NOT_RUN, AssertionError()
        """What the wrong operators make of the cell, whatever the test itself did."""

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Check the operators of a part of the test. Its next report shows the wrong ones."""
        with self._checking(frozenset(), self._findings, is_lowest=True):
            yield

    @contextmanager
    def block(self, declared: frozenset[str]) -> Iterator[None]:
        """Be the test's own ``with check_operators():``, which raises what no rule excuses."""
        __tracebackhide__ = True
        found: list[_Finding] = []
        try:
            with self._checking(declared, found, is_lowest=False) as check:
                yield
        except BaseException:
            self._findings += found
            raise
        self._findings += (each for each in found if each.excuse)
        if unexcused := [each for each in found if not each.excuse]:
            error = self._error_for(unexcused)
            self._raised.append((error, unexcused))
            raise error
        warn_of_unjudged(check)

    @contextmanager
    def _checking(
        self, declared: frozenset[str], found: list[_Finding], *, is_lowest: bool
    ) -> Iterator[OperatorCheck]:
        from ...operator_check.watching import OperatorCheck

        blocks: dict[int, list[Verdict]] = {}

        def allowance(name: str, dtype: str, device: object) -> Allowance | None:
            # If this call is wrong, it gets this number. Its `expect` blocks will have ended.
            blocks[len(check.wrong)] = [*self._run.blocks]
            return self._allowance(declared, name, dtype, device)

        check = OperatorCheck(allowance, is_lowest=is_lowest)
        try:
            with check:
                yield check
        finally:
            self._count(check)
            found += (self._finding(call, blocks[n]) for n, call in enumerate(check.wrong))

    def _ask_the_matrix(self, name: str, dtype: str, device: object) -> tuple[Operator, Verdict]:
        """Return the operator with its verdict.

        The test's own rules hold on any device, since an unmarked test's device is only a guess.
        """
        run, matrix, info = self._run, self._cells.project.matrix, self._cells.device_of(device)
        operator = Operator(name, dtype, info.name)
        there = matrix.verdict(operator_cell(run.cell, operator, info))
        here = matrix.verdict(operator_cell(run.cell, operator, run.cell.device))
        rules = (*there.rules, *(rule for rule in here.rules if rule.id in run.before.rules))
        verdict = Verdict.of(tuple(dict.fromkeys(rules)), there.needs, None)
        self._note(operator, verdict, lambda rule: rule.status is Status.SKIP)
        return operator, verdict

    def _allowance(
        self, declared: frozenset[str], name: str, dtype: str, device: object
    ) -> Allowance | None:
        _, verdict = self._ask(name, dtype, device)
        if any(rule.status is Status.SKIP for rule in verdict.rules):
            return None
        in_force = [verdict, *self._run.verdicts[1:], *self._run.blocks]
        arithmetic = declared.union(*(each.arithmetic for each in in_force))
        return Allowance(arithmetic, max(each.factor for each in in_force))

    def _note(self, operator: Operator, verdict: Verdict, matters: Callable[[Rule], bool]) -> None:
        """Record the rules that match only with this operator, and for which `matters` holds."""
        run = self._run
        own = tuple(r for r in verdict.rules if r.id not in run.before.rules and matters(r))
        status, ids = Verdict.of(own, verdict.needs, None).status, tuple(r.id for r in own)
        if own and (ask := Ask(OPERATOR, status, ids, operator=operator)) not in run.asks:
            run.asks.append(ask)

    def _count(self, check: OperatorCheck) -> None:
        wrong = {(call.operator, call.dtype, call.device) for call in check.wrong}
        for key, calls in check.judged.items():
            operator, verdict = self._ask(*key)
            self._judged[operator.name] += calls
            self._devices.add(operator.device)
            self._note(operator, verdict, (lambda _: True) if key in wrong else _bears_on_a_pass)
        self._unjudged.update(check.unjudged)

    def _finding(self, call: WrongCall, blocks: Sequence[Verdict]) -> _Finding:
        run = self._run
        operator, verdict = self._ask(call.operator, call.dtype, call.device)
        error = with_remedy(AssertionError(f"{operator} is wrong\n{call.message}"), call.remedy)
        with_details(error, error_map=call.error_map)
        try:
            rule = None
            if not self._cells.project.config.option.runxfail:
                rule = run.excuse(error, part=verdict) or run.excuse_among(blocks, error)
        except SlowMatchError as slow:
            rule, error = None, AssertionError(f"{error}\n\n{slow}")
        return _Finding(call, operator, error, None if rule is None else str(rule))

    def _error_for(self, findings: Sequence[_Finding]) -> AssertionError:
        error = AssertionError(describe([each.call for each in findings], self._unjudged))
        return with_details(error, error_map=findings[0].call.error_map)

    def _save(self, findings: Sequence[_Finding], report: pytest.TestReport) -> None:
        """Save the first wrong call of each operator, if the run asks for that."""
        if (folder := self._cells.project.settings.save) is not None:
            groups = grouped(findings, lambda each: each.operator).values()
            lines = [self._saved_in(folder, first.operator, first.call) for first, *_ in groups]
            _add_failure(report, "saved calls", "\n".join(lines))

    def _saved_in(self, folder: Path, operator: Operator, call: WrongCall) -> str:
        from ..saving.files import write_call
        from ..saving.operators import files_of

        self._saved[operator] += 1
        number, cell_id = self._saved[operator], self._run.cell.id
        suffix = re.sub(r"\W", "-", f"-{operator.name}-{operator.dtype}-{operator.device}")
        suffix += f"-{number}" * (number > 1)
        try:
            script = write_call(folder, cell_id, suffix, *files_of(call, cell_id))
        except BadInputError as error:
            return f"the call of {operator.name} was not saved: {error}"
        return f"to repeat the call of {operator.name}: python {shlex.quote(str(script))}"

    def settle(
        self, report: pytest.TestReport, error: BaseException | None, suites_xfail: str | None
    ) -> None:
        """Amend a report whose own outcome has been judged, for the operators that led up to it."""
        run = self._run
        for raised, findings in self._raised:
            if raised is error:
                excuse = None if report.failed else getattr(report, "wasxfail", "") or "xfail"
                self._findings[:0] = (replace(each, excuse=excuse) for each in findings)
                self._reported += len(findings)
                if report.failed:
                    self._save(findings, report)
        if run.in_call or (report.when == "setup" and report.passed):
            return
        new, self._reported = self._findings[self._reported :], len(self._findings)
        for each in new if suites_xfail is not None else ():
            each.excuse = each.excuse or suites_xfail or "xfail"
        if unexcused := [each for each in new if not each.excuse]:
            error = self._error_for(unexcused)
            _add_failure(report, "wrong operators", f"AssertionError: {error}")
            self._save(unexcused, report)
            self._conclude(Outcome.FAILED if report.when == "call" else Outcome.ERROR, error)
        elif new and report.passed and report.when == "call":
            report.outcome, report.wasxfail = "skipped", str(new[0].excuse)
            self._conclude(Outcome.XFAILED, new[0].error)
            run.passed_under.clear()

    def _conclude(self, outcome: Outcome, error: AssertionError) -> None:
        if is_graver(outcome, self._outcome):
            self._outcome, self._error = outcome, error

    def added_to(self, record: CellRecord) -> CellRecord:
        """Return the record of the test's own outcome, with its operators added."""
        if not (self._judged or self._unjudged):
            return record
        own_outcome, blocks_errors = None, [failure_of(error).message for error, _ in self._raised]
        if is_graver(self._outcome, record.outcome):
            own_outcome = record.outcome
            record = replace(record, outcome=self._outcome, failure=failure_of(self._error))
        elif record.failure and record.failure.message in blocks_errors:
            own_outcome = Outcome.NOT_RUN
        # Many calls of an operator may be wrong. `learn` needs one for each remedy.
        alike = grouped(self._findings, lambda f: (f.operator, bool(f.excuse), f.call.remedy))
        firsts = (first for first, *_ in alike.values())
        wrong = (WrongOperator(f.operator, failure_of(f.error), bool(f.excuse)) for f in firsts)
        unjudged: dict[str, dict[str, int]] = {}
        for (name, reason), calls in self._unjudged.items():
            unjudged.setdefault(reason, {})[name] = calls
        # A model that was never moved to the accelerator passes, and says nothing about it.
        platforms = {device_named(name).platform for name in self._devices}
        only_on_cpu = self._run.cell.device.is_accelerator and platforms == {"cpu"}
        found = OperatorsRecord(
            dict(self._judged), unjudged, tuple(wrong), own_outcome, only_on_cpu
        )
        return replace(record, operators=found)


def _bears_on_a_pass(rule: Rule) -> bool:
    """Whether to record the rule for an operator that is right.

    A rule that only skips the float64 tests claims nothing of a float64 call in another test.
    """
    return bool(rule.arithmetic or rule.tolerance_factor) or name_an_operator(rule.when.clauses())


def _add_failure(report: pytest.TestReport, title: str, text: str) -> None:
    shown: Any = report.longrepr
    if report.failed and hasattr(shown, "addsection"):
        shown.addsection(title, text)
    else:
        outcomes.fail(report, f"{shown}\n\n{text}" if report.failed else text)
