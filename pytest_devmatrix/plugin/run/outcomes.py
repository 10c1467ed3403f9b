"""Judging pytest's reports by the matrix.

pytest's own ``xfail`` will not do: it also excuses fixture errors and time-outs, and when it is
strict it fails each subtest that passes.
"""

from __future__ import annotations

from dataclasses import replace

import pytest

from ...core.arithmetic import VacuousBoundError
from ...core.deaths import with_signal_named
from ...core.error_details import fit_to_store
from ...core.one_line import one_line
from ...core.plurals import counted
from ...core.records import LONGEST_MESSAGE, Failure, FailureKind
from ...core.status import Outcome, Status
from ...matrix.verdicts.rules import SlowMatchError
from .cell_run import CellRun
from .errors import can_be_excused, failure_of, is_mistake, is_timeout

_MOST_SUBTESTS_IN_FULL = 10
"""Of a later failed subtest, only the label and the start of the message are kept."""
_LONGEST_LABEL = 300
_NEVER_CHECKED = (
    "the test takes a 'case' but never called case.check, so no kernel was judged; "
    "call it, or skip with require() or pytest.skip()"
)
_NEEDS_RAISES = (
    "this looks like a mistake in the test itself; mend the test, or give its rule 'raises: {}' if "
    "the library is at fault"
)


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
    # A skip is an exception too, but its record has no failure. A large suite has many.
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    failure = None if error is None or is_skip else failure_of(error)
    run.xfail_reason = getattr(report, "wasxfail", "").removeprefix("reason: ") or run.xfail_reason
    if isinstance(error, VacuousBoundError) and (run.in_call or report.when == "setup"):
        run.unjudged = str(error)
        _skip(run, report, run.unjudged)
    elif error is not None and report.failed and report.when == "call" and excusing:
        # A subtest's failure never reaches the `expect` blocks around it.
        if run.in_call and (rule := run.excuse_in_block(error, run.blocks)) is not None:
            # A failure that an `expect` block excuses does not change the cell's outcome.
            report.outcome, report.wasxfail = "skipped", str(rule)
            return
        if (rule := run.excuse(error)) is not None:
            run.accept(rule, error)
            report.outcome, report.wasxfail = "skipped", str(rule)
            if run.in_call:
                run.excused_subtest = rule
        elif run.status.expects_failure and can_be_excused(error) and is_mistake(error, run.path):
            report.sections.append(("not excused", _NEEDS_RAISES.format(type(error).__name__)))

    if run.in_call:
        if report.failed:
            run.failed_subtests.append(failure or _failure_in(report, FailureKind.ASSERTION))
        run.skipped_subtest |= report.skipped
        if report.failed or (report.skipped and hasattr(report, "wasxfail")):
            run.conclude(Outcome.FAILED if report.failed else Outcome.XFAILED, failure)
        return
    if report.when == "call" and report.passed:
        failure = _judge_a_pass(run, report, excusing)
    elif report.when == "call" and report.skipped and run.failed_subtests:
        _fail_for_subtests(run, report)
    elif report.when == "call" and report.failed and run.failed_subtests and failure is not None:
        # The cell keeps its first failure, and the test's own error must not be lost.
        run.failed_subtests.append(failure)
    elif report.when == "teardown" and report.passed and _missed_its_last_chance(run):
        failure = _fail_unchecked(report)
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
        report.outcome, report.wasxfail = "skipped", str(run.excused_subtest)
    elif run.outcome is Outcome.XFAILED:
        pass
    elif run.unjudged is not None:
        _skip(run, report, run.unjudged)
    elif _never_checked(run) and (reason := _why_no_check(run)) is not None:
        _skip(run, report, f"case.check was not called: {reason}")
    elif _never_checked(run) and not run.may_check_late:
        return _fail_unchecked(report)
    elif excusing and run.status.expects_failure:
        broken = run.rules_with(Status.BROKEN)
        borne_out = [rule for rule in broken if rule in run.borne_out]
        if borne_out and run.status is Status.BROKEN:
            report.outcome, report.wasxfail = "skipped", str(borne_out[0])
        else:
            report.wasxfail = str(run.rules_with(run.status)[0])
            run.passed_under += [] if borne_out or _never_checked(run) else broken
    return None


def _never_checked(run: CellRun) -> bool:
    return run.cell.values is not None and run.gauge.judged_under is None


def _missed_its_last_chance(run: CellRun) -> bool:
    has_passed = run.outcome in (Outcome.PASSED, Outcome.XPASSED)
    return run.may_check_late and has_passed and _never_checked(run)


def _why_no_check(run: CellRun) -> str | None:
    """What kept the test from its check, if the matrix or a skip did."""
    for ask in run.asks:
        if ask.call == "supports" and ask.status is not Status.SUPPORTED:
            return f"supports() was false, by {', '.join(ask.rules) or 'what the device lacks'}"
    if run.borne_out:
        return f"its expect() block failed first, as {run.borne_out[0]}"
    return "its subtests were skipped" if run.skipped_subtest else None


def _fail_unchecked(report: pytest.TestReport) -> Failure:
    fail(report, _NEVER_CHECKED)
    return Failure(FailureKind.EXCEPTION, _NEVER_CHECKED, "NeverChecked")


def _skip(run: CellRun, report: pytest.TestReport, reason: str) -> None:
    line = (report.location[1] or 0) + 1
    report.outcome, report.longrepr = "skipped", (str(run.path), line, f"Skipped: {reason}")
    vars(report).pop("wasxfail", None)


def _fail_for_subtests(run: CellRun, report: pytest.TestReport) -> None:
    fail(report, f"contains {counted(len(run.failed_subtests), 'failed subtest')}")


def conclude(run: CellRun, report: pytest.TestReport, failure: Failure | None) -> None:
    # How pytest-forked reports a process that died: in no phase of the test.
    if report.when not in ("setup", "call", "teardown"):
        failure = _failure_in(report, FailureKind.CRASH)
        run.conclude(Outcome.CRASHED if report.failed else Outcome.XFAILED, failure)
    elif report.failed:
        failure = failure or _failure_in(report, FailureKind.ASSERTION)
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


def _failure_in(report: pytest.TestReport, kind: FailureKind) -> Failure:
    """Return the failure of a report that came with no exception."""
    return Failure(kind, fit_to_store(with_signal_named(report.longreprtext), LONGEST_MESSAGE))


def label_subtest(run: CellRun, report: pytest.TestReport) -> None:
    """Label the subtest that has just failed. Its report gets the label only once it is judged."""
    if not run.failed_subtests or (failure := run.failed_subtests[-1]).subtest is not None:
        return
    if len(run.failed_subtests) > _MOST_SUBTESTS_IN_FULL:
        failure = Failure(failure.kind, one_line(failure.message), failure.type)
    label = (report.head_line or "").removeprefix(report.location[2])
    run.failed_subtests[-1] = replace(failure, subtest=one_line(label, _LONGEST_LABEL))


def fail(report: pytest.TestReport, message: str) -> None:
    report.outcome, report.longrepr = "failed", message
    vars(report).pop("wasxfail", None)


def crash_on_timeout(run: CellRun, report: pytest.TestReport, error: BaseException | None) -> None:
    """In a worker a hang is a crash, whether a signal could end it or only the watchdog could."""
    if error is not None and report.failed and is_timeout(error):
        run.conclude(Outcome.CRASHED, failure_of(error))
