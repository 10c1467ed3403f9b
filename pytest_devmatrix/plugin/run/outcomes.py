"""Judging pytest's reports by the matrix.

pytest's own ``xfail`` will not do: it also excuses fixture errors and time-outs, and when it is
strict it fails each subtest that passes.
"""

from __future__ import annotations

import pytest

from ...matrix.verdicts.rules import SlowMatchError
from ...model.records import Failure, FailureKind
from ...model.status import Outcome, Status
from .cell_run import CellRun, StaleRule, cite, failure_of, is_timeout, stale_message


def judge(
    run: CellRun, report: pytest.TestReport, error: BaseException | None, *, excusing: bool
) -> None:
    """Amend `report` as the matrix says, and note its outcome in `run`."""
    try:
        _judge(run, report, error, excusing)
    except SlowMatchError as slow:
        fail(report, f"{report.longreprtext}\n\n{slow}")
        _judge(run, report, slow, excusing)


def _judge(
    run: CellRun, report: pytest.TestReport, error: BaseException | None, excusing: bool
) -> None:
    failure = None if error is None else failure_of(error)
    run.xfail_reason = getattr(report, "wasxfail", "").removeprefix("reason: ") or run.xfail_reason
    if error is not None and report.skipped and hasattr(report, "wasxfail"):
        # The suite's own xfail has excused it.
        if isinstance(error, StaleRule):
            fail(report, str(error))
    elif error is not None and report.failed and report.when == "call" and excusing:
        if run.in_call and (rule := run.excuse_in_block(error)) is not None:
            # A failure that an `expect` block excuses does not change the cell's outcome.
            report.outcome, report.wasxfail = "skipped", cite(rule)
            return
        if (rule := run.excuse(error)) is not None:
            report.outcome, report.wasxfail = "skipped", cite(rule)
            if run.in_call:
                run.excused_subtest = rule
    run.stale |= isinstance(error, StaleRule)

    if run.in_call:
        run.failed_subtests += report.failed
        if report.failed or (report.skipped and hasattr(report, "wasxfail")):
            run.conclude(Outcome.FAILED if report.failed else Outcome.XFAILED, failure)
        return
    if report.when == "call" and report.passed:
        failure = _judge_a_pass(run, report, excusing)
    elif report.when == "call" and report.skipped and run.failed_subtests:
        _fail_for_subtests(run, report)
    conclude(run, report, failure)


def judge_late_error(run: CellRun, report: pytest.TestReport, error: Exception) -> None:
    """Neither a skip nor an expected failure hides an error of queued work that no rule covers."""
    try:
        shows = report.skipped and (report.when != "call" or run.excuse(error) is None)
    except SlowMatchError as slow:
        shows, error = True, slow
    if shows:
        failure = failure_of(error)
        fail(report, f"work that this test queued failed: {failure.type}: {failure.message}")
        conclude(run, report, failure)


def _judge_a_pass(run: CellRun, report: pytest.TestReport, excusing: bool) -> Failure | None:
    if run.failed_subtests:
        _fail_for_subtests(run, report)
    elif run.excused_subtest is not None:
        report.outcome, report.wasxfail = "skipped", cite(run.excused_subtest)
    elif run.outcome is Outcome.XFAILED or not excusing:
        pass
    elif run.status is Status.BROKEN:
        rules = run.rules_with(Status.BROKEN)
        if borne_out := [rule for rule in rules if rule in run.borne_out]:
            report.outcome, report.wasxfail = "skipped", cite(borne_out[0])
            return None
        if run.cell.may_pass:
            report.wasxfail = cite(rules[0])
            return None
        run.stale = True
        fail(report, stale_message("this test", rules))
        return Failure(FailureKind.ASSERTION, str(report.longrepr))
    elif run.status is Status.FLAKY:
        report.wasxfail = cite(run.rules_with(Status.FLAKY)[0])
    return None


def _fail_for_subtests(run: CellRun, report: pytest.TestReport) -> None:
    count = run.failed_subtests
    fail(report, f"contains {count} failed subtest{'s' if count > 1 else ''}")


def conclude(run: CellRun, report: pytest.TestReport, failure: Failure | None) -> None:
    # How pytest-forked reports a process that died: in no phase of the test.
    if report.when not in ("setup", "call", "teardown"):
        failure = Failure(FailureKind.CRASH, report.longreprtext)
        run.conclude(Outcome.CRASHED if report.failed else Outcome.XFAILED, failure)
    elif report.failed:
        failure = failure or Failure(FailureKind.ASSERTION, report.longreprtext)
        run.conclude(Outcome.FAILED if report.when == "call" else Outcome.ERROR, failure)
    elif hasattr(report, "wasxfail"):
        run.conclude(Outcome.XFAILED if report.skipped else Outcome.XPASSED, failure)
    elif report.skipped:
        if report.when != "teardown":
            run.conclude(Outcome.SKIPPED)
            if isinstance(report.longrepr, tuple):
                run.reason = report.longrepr[2].removeprefix("Skipped: ")
    elif report.when == "call":
        run.conclude(Outcome.PASSED)


def fail(report: pytest.TestReport, message: str) -> None:
    report.outcome, report.longrepr = "failed", message
    vars(report).pop("wasxfail", None)


def crash_on_timeout(run: CellRun, report: pytest.TestReport, error: BaseException | None) -> None:
    """In a worker a hang is a crash, whether a signal could end it or only the watchdog could."""
    if error is not None and report.failed and is_timeout(error):
        run.conclude(Outcome.CRASHED, failure_of(error))
