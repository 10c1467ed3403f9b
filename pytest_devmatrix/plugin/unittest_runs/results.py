"""Judging what a `unittest.TestCase` reports, before the suite's own result hears of it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import contextmanager, suppress
from typing import Any, Literal
from unittest import SkipTest, TestCase

import pytest

from ...core.secrets import mask
from ..run.errors import can_be_excused
from .runner import TestCaseRunner, exit_on_bad_input

_Phase = Literal["setup", "call", "teardown"]


class JudgedResult:
    """Stands between one test and the real result, as pytest's item does.

    It calls the runner's hooks in pytest's order, and passes on the outcome that they leave.
    """

    def __init__(self, runner: TestCaseRunner, result: Any) -> None:
        assert runner.item is not None
        assert runner.test is not None
        self._runner, self._item, self._test = runner, runner.item, runner.test
        self._result = result
        self._errors: list[BaseException] = []
        self._passed_on: list[BaseException] = []
        self._excused: BaseException | None = None
        self._has_failed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._result, name)

    def run(self, run_test: Callable[[JudgedResult], object]) -> None:
        runner, item = self._runner, self._item
        # A hook that wraps is a generator, which makes it a context manager too.
        protocol = contextmanager(runner.pytest_runtest_protocol)(item)
        with runner.answering(), exit_on_bad_input(), protocol:
            self._result.startTest(self._test)
            try:
                self._run_phases(run_test)
            finally:
                self._result.stopTest(self._test)

    def _run_phases(self, run_test: Callable[[JudgedResult], object]) -> None:
        runner, item = self._runner, self._item

        def call() -> None:
            with contextmanager(runner.pytest_runtest_call)(item):
                run_test(self)

        def tear_down() -> None:
            with contextmanager(runner.pytest_runtest_teardown)():
                pass

        ends = [self._phase("setup", lambda: runner.pytest_runtest_setup(item))]
        if ends[0][0].passed:
            ends.append(self._phase("call", call))
        ends.append(self._phase("teardown", tear_down))
        for report, error in ends:
            if report.failed:
                self._fail(report, error)
        # unittest reports an error of each clean-up, where pytest keeps only the first.
        for error in filter(_is_a_failure, self._errors):
            self._add_error(error)
        if not self._has_failed:
            self._end_well(*next((end for end in ends if end[0].skipped), ends[-1]))

    def _phase(
        self, when: _Phase, step: Callable[[], None]
    ) -> tuple[pytest.TestReport, BaseException | None]:
        call = pytest.CallInfo.from_call(step, when, reraise=(KeyboardInterrupt, pytest.UsageError))
        raised = None if call.excinfo is None else call.excinfo.value
        error = self._errors.pop(0) if self._errors else raised
        return self._judge(when, call, error), error

    def _judge(
        self, when: _Phase, call: pytest.CallInfo[None], error: BaseException | None
    ) -> pytest.TestReport:
        """Return pytest's report of a phase or a subtest, as the runner amends it."""
        item = self._item
        report = pytest.TestReport(item.nodeid, item.location, {}, "passed", None, when)
        if isinstance(error, SkipTest):
            error = pytest.skip.Exception(str(error))
        if isinstance(error, pytest.skip.Exception):
            report.outcome, report.longrepr = "skipped", (str(item.path), 0, f"Skipped: {error}")
        elif isinstance(error, pytest.xfail.Exception):
            report.outcome, report.wasxfail = "skipped", str(error)
        elif error is not None:
            report.outcome = "failed"
        if error is not None:
            call.excinfo = pytest.ExceptionInfo.from_exc_info(_exc_info(error))
        hook = self._runner.pytest_runtest_makereport(item, call)
        next(hook)
        with suppress(StopIteration):
            hook.send(report)
        return report

    def _fail(self, report: pytest.TestReport, error: BaseException | None) -> None:
        """A report has a text only if the runner has failed it, for a reason of its own."""
        if error is not None and _is_a_failure(error):
            for title, text in report.sections:
                if title == "not excused":
                    error.add_note(f"{title}: {text}")
            self._add_error(error)
        run = self._runner.current
        repeats_subtests = run is not None and run.failed_subtests and report.when == "call"
        if report.longrepr is not None and not repeats_subtests:
            self._add_error(self._test.failureException(mask(report.longreprtext)))

    def _add_error(self, error: BaseException) -> None:
        self._has_failed = True
        if any(error is each for each in self._passed_on):
            return
        self._passed_on.append(error)
        if isinstance(error, _UnexpectedSuccess) and hasattr(self._result, "addUnexpectedSuccess"):
            self._result.addUnexpectedSuccess(self._test)
        elif isinstance(error, self._test.failureException | pytest.fail.Exception):
            self._result.addFailure(self._test, _exc_info(error))
        else:
            self._result.addError(self._test, _exc_info(error))

    def _end_well(self, report: pytest.TestReport, error: BaseException | None) -> None:
        if report.passed:
            self._result.addSuccess(self._test)
        elif hasattr(report, "wasxfail"):
            cause = error or self._excused or AssertionError(report.wasxfail)
            if isinstance(cause, pytest.xfail.Exception):
                cause = cause.__cause__ or cause
            self._result.addExpectedFailure(self._test, _exc_info(cause))
        else:
            self._result.addSkip(self._test, _reason_of(report))

    # The test calls the members below, whose names are those of `unittest.TestResult`.

    @property
    def failfast(self) -> bool:
        """unittest would end the test at a subtest that failed, though a rule excuses it."""
        return self._has_failed and getattr(self._result, "failfast", False)

    def startTest(self, test: TestCase) -> None:
        """The real result hears of the start, the end and a success from `run`."""

    stopTest = addSuccess = startTest

    def addError(self, test: TestCase, info: Any) -> None:
        error, run = info[1], self._runner.current
        self._errors.append(error)
        # Clean-ups such as absl's look in the result for their test's failure.
        if run is not None and not run.status.expects_failure and can_be_excused(error):
            self._add_error(error)

    addFailure = addError

    def addSkip(self, test: TestCase, reason: str) -> None:
        if test is self._test:
            self._errors.append(SkipTest(reason))
        else:
            self.addSubTest(self._test, test, _exc_info(SkipTest(reason)))

    def addExpectedFailure(self, test: TestCase, info: Any) -> None:
        self._errors.append(expected := pytest.xfail.Exception(""))
        expected.__cause__ = info[1]

    def addUnexpectedSuccess(self, test: TestCase) -> None:
        self._errors.append(_UnexpectedSuccess("Unexpected success"))

    def addSubTest(self, parent: TestCase, test: TestCase, info: Any) -> None:
        error = None if info is None else info[1]
        report = self._judge("call", pytest.CallInfo.from_call(lambda: None, "call"), error)
        if hasattr(report, "wasxfail"):
            self._excused = error
        elif report.skipped:
            self._result.addSkip(test, _reason_of(report))
        elif hasattr(self._result, "addSubTest"):
            self._has_failed |= report.failed
            self._result.addSubTest(parent, test, info)
        elif error is not None:
            self._add_error(error)


class _UnexpectedSuccess(AssertionError):
    """A test under `unittest.expectedFailure` passed."""


def _is_a_failure(error: BaseException) -> bool:
    return not isinstance(error, SkipTest | pytest.skip.Exception | pytest.xfail.Exception)


def _exc_info(error: BaseException) -> Any:
    return type(error), error, error.__traceback__


def _reason_of(report: pytest.TestReport) -> str:
    assert isinstance(report.longrepr, tuple)
    return mask(report.longrepr[2].removeprefix("Skipped: "))
