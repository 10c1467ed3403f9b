"""Failing the cell that proves a doubt about its whole test."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import pytest

from ...core.doubts import Doubt, Sign
from ...core.node_ids import function_of
from ...core.records import Failure, FailureKind
from ...core.status import Outcome, Status
from ...core.whole_tests import NOTHING_JUDGED
from ...matrix import Rule
from ..collect.cells import Cells
from ..events import Listener
from . import outcomes
from .cell_run import CellRun, can_be_mended, stale_message


class WholeTestJudge:
    def __init__(self, cells: Cells, listener: Listener) -> None:
        self._cells, self._listener = cells, listener
        self._matched: dict[str, Counter[str]] = {}
        """For each test that has been in doubt, how many of its cells each rule matches."""

    def settle(self, item: pytest.Item, run: CellRun, report: pytest.TestReport) -> None:
        """Note the doubts of a cell whose call has ended, and amend `report` if one is proven."""
        if report.failed or not (run.passed_under or run.unjudged or run.gauge.only_zeros):
            return
        passed = {rule.id: rule for rule in run.passed_under}
        run.doubts += (self._doubt(item, run, rule) for rule in passed.values())
        # An audit's trial lifts rules, and asks only what each cell then does.
        if run.unjudged and run.outcome is Outcome.SKIPPED and self._cells.project.trial is None:
            run.doubts.append(Doubt(Sign.UNJUDGED, None, len(self._cells.siblings(item)) or None))
        elif run.gauge.only_zeros and report.passed:
            run.doubts.append(Doubt(Sign.ONLY_ZEROS))
        if all(doubt.among is None for doubt in run.doubts):
            return
        proven = self._listener.settled_by(run.record())
        if None in proven and run.unjudged:
            message = f"{function_of(run.cell.id)}: {NOTHING_JUDGED}\nin this case, {run.unjudged}"
            failure = Failure(FailureKind.EXCEPTION, message, "VacuousBoundError")
        elif stale := [rule for rule in passed.values() if rule.id in proven]:
            run.stale = True
            what = "this test" if set(stale) <= set(run.rules_with(Status.BROKEN)) else "the block"
            if len(self._cells.siblings(item)) > 1:
                what = f"in each cell that the rule matches, {what}"
            cells = list(map(self._cells.cell_of, self._cells.siblings(item))) or [run.cell]
            lines = (f"\n  {line}" for rule in stale for line in rule.when.lines_for(cells))
            failure = Failure(FailureKind.ASSERTION, stale_message(what, stale) + "".join(lines))
        else:
            return
        outcomes.fail(report, failure.message)
        run.conclude(Outcome.FAILED, failure)

    def _doubt(self, item: pytest.Item, run: CellRun, rule: Rule) -> Doubt:
        doubt = Doubt(Sign.PASSED, rule.id)
        is_flaky_too = run.status is Status.FLAKY and rule in run.rules_with(Status.BROKEN)
        if run.cell.may_pass or is_flaky_too:
            return replace(doubt, sign=Sign.MAY_PASS)
        if not can_be_mended(rule):
            return replace(doubt, sign=Sign.BUILTIN_PASSED)
        siblings = self._cells.siblings(item)
        if rule not in run.verdicts[0].rules or any(rule.id in ask.rules for ask in run.asks):
            return replace(doubt, among=len(siblings) or None)
        if (test := function_of(run.cell.id)) not in self._matched:
            cells, matrix = map(self._cells.cell_of, siblings), self._cells.project.matrix
            self._matched[test] = Counter(r.id for c in cells for r in matrix.verdict(c).rules)
        return replace(doubt, among=self._matched[test][rule.id] or None)
