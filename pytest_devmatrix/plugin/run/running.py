"""Running a cell as its verdict says."""

from __future__ import annotations

import inspect
import os
import traceback
from collections.abc import Callable, Container, Generator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from ...core.arithmetic import VacuousBoundError
from ...core.device import DeviceInfo
from ...core.dtypes import NARROWED
from ...core.errors import BadInputError, UnsupportedError
from ...core.node_ids import file_of
from ...core.records import Ask, CellRecord, Failure, FailureKind
from ...core.running_cell import Gauge, using
from ...core.status import Outcome
from ...devices.library import check_library, settings_restored
from ...matrix import Verdict
from .. import compat
from ..collect.cells import Cells, record_before_running
from ..collect.collecting import Collecting
from ..config.options import FAILED_CELL, SHRINKABLE
from ..events import Listener
from . import outcomes
from .cell_run import CellRun
from .errors import died_with_its_thread
from .fixtures import Fixtures
from .health import Health
from .runner_protocol import Shrink
from .whole_tests import WholeTestJudge

if TYPE_CHECKING:
    from .operators import OperatorRun


class Runner:
    def __init__(self, cells: Cells, listener: Listener) -> None:
        self.cells, self.project, self._listener = cells, cells.project, listener
        self.collecting = Collecting(cells, listener)
        self.fixtures = Fixtures(self)
        self.health = Health(self.project)
        self.item: pytest.Item | None = None
        self.current: CellRun | None = None
        self.shrink: Shrink | None = None
        self._operators: OperatorRun | None = None
        self._whole_tests = WholeTestJudge(cells, listener)
        self.retire: Callable[[pytest.TestReport], None] | None = None
        """In a worker: ends the process, leaving the controller to log this teardown report."""
        self._cell_settings = ExitStack()
        self._attempted = self._failure_logged = False
        self._warm: set[str] = set()
        self._items: list[pytest.Item] = []
        self._of_module: dict[str, list[Verdict]] = {}

    def required_at_import(self, verdict: Verdict) -> None:
        """What a module requires as it is imported holds for each of its tests."""
        self._of_module.setdefault(self.collecting.importing, []).append(verdict)

    @property
    def operators(self) -> OperatorRun:
        """The checks of the current cell's operators. Most cells have none, and import nothing."""
        if self._operators is None:
            from .operators import OperatorRun

            assert self.current is not None
            self._operators = OperatorRun(self.current, self.cells)
        return self._operators

    def _check_operators(self, declared: frozenset[str]) -> AbstractContextManager[None]:
        return self.operators.block(declared)

    def abort(self, error: BadInputError) -> None:
        """Stop the run, with exit status 4, once pytest is back in our hands."""
        self.collecting.fatal = error

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """Under ``--dm-assume`` every cell is judged, and none is run."""
        # pytest's own loop reports the collection errors, and stops.
        stops = session.testsfailed and not session.config.option.continue_on_collection_errors
        if self.project.settings.assume is None or stops:
            return None
        try:
            for item in session.items:
                self._listener.finished(self._assumed(item))
        except BadInputError as error:
            raise pytest.UsageError(str(error)) from None
        return True

    # Outermost, so that a library's warm-up is neither timed nor timed out.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        try:
            run = self.current = self._begin(item)
            self.item, self._attempted, self._failure_logged = item, False, False
            if not run.before.status.skips and not self._device_is_broken(run):
                known = replace(run.before, where=self._where(item))
                self._listener.started(known, self._rerun_command(item, run))
                if run.cell.marked:
                    self._warm_up(run.cell.device)
            result = yield
            self._listener.finished(self._record())
            if self.collecting.fatal is not None:
                raise self.collecting.fatal
        except BadInputError as error:
            self._listener.aborted(str(error))
            raise pytest.UsageError(str(error)) from None
        finally:
            self._cell_settings.close()
            self.item = self.current = self._operators = None
        return result

    def _warm_up(self, info: DeviceInfo) -> None:
        if info.name in self._warm:
            return
        try:
            device = self.project.device(info)
            device.warm_up()
        except Exception:
            # It fails again in the set-up, where that is the cell's error.
            return
        check_library(device)
        self._warm.add(info.name)

    def _begin(self, item: pytest.Item) -> CellRun:
        cell = self.cells.cell_of(item)
        verdict = self.project.matrix.verdict(cell)
        before = record_before_running(cell, verdict)
        gauge = Gauge(check_operators=self._check_operators)
        run = CellRun(cell, before, [verdict], gauge, item.path)
        for required in self._of_module.get(file_of(cell.id), ()):
            run.apply(required)
        return run

    def judged(self, item: pytest.Item) -> CellRecord:
        """The record of an item that is not going to run."""
        return self._begin(item).record()

    def _assumed(self, item: pytest.Item) -> CellRecord:
        """A plain ``skip`` mark holds on any device. The condition of a ``skipif`` may not."""
        record, mark = self.judged(item), item.get_closest_marker("skip")
        if mark is None or record.status.skips:
            return record
        reason = mark.kwargs.get("reason", mark.args[0] if mark.args else "unconditional skip")
        return replace(record, outcome=Outcome.SKIPPED, reason=str(reason))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._items = session.items

    def unrun(self, ids: Container[str]) -> list[CellRecord]:
        return [self.judged(item) for item in self._items if self.cells.ids.of(item) in ids]

    def _device_is_broken(self, run: CellRun) -> bool:
        return run.cell.device.name in self.health.broken_by

    def _record(self) -> CellRecord:
        assert self.current is not None
        record = self.current.record()
        if self._operators is not None:
            record = self._operators.added_to(record)
        if record.failure is not None and record.where is None and self.item is not None:
            record = replace(record, where=self._where(self.item))
        lost = record.outcome is Outcome.SKIPPED and not record.status.skips
        if lost and self.health.broken_by.get(record.device or "", record.id) != record.id:
            return replace(record, outcome=Outcome.NOT_RUN)
        return record

    def _where(self, item: pytest.Item, error: BaseException | None = None) -> str:
        """The last line of the test's own file that `error` passed through, or else the test's."""
        file, index, _ = item.location
        path = Path(os.path.normpath(item.config.rootpath / file))
        line = None if index is None or index < 0 else index + 1
        for frame, number in traceback.walk_tb(None if error is None else error.__traceback__):
            if Path(frame.f_code.co_filename) == path:
                line = number
        return self.cells.ids.of_path(path) + ("" if line is None else f":{line}")

    def _rerun_command(self, item: pytest.Item, run: CellRun) -> str:
        settings = self.project.settings
        device = self.project.primary.name if settings.devices else None
        if run.cell.marked:
            device = run.cell.device.name
        return self.cells.ids.rerun_command(item, device)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        if self.current is None:
            return
        if self._attempted:
            # A plugin such as pytest-rerunfailures is trying again. The last attempt counts,
            # but it cannot mend a device.
            if self.current.outcome is Outcome.CRASHED and self.current.failure is not None:
                pytest.fail(self.current.failure.message, pytrace=False)
            self.current, self._operators = self._begin(item), None
        run, self._attempted = self.current, True
        if run.before.status.skips:
            raise compat.skip_at_test(str(run.before.reason))
        device = self.project.device(run.cell.device)
        if self._device_is_broken(run):
            culprit = self.health.broken_by[device.name]
            raise compat.skip_at_test(f"not run: {device.name} stopped working in {culprit}")
        self._cell_settings.enter_context(using(run.gauge))
        if run.cell.marked:
            device.warm_up()
            precision = str(run.cell.axes.get("precision", "ieee"))
            self._cell_settings.enter_context(device.activated(precision))
            is_64_bit = run.cell.axes.get("dtype") in NARROWED
            self._cell_settings.enter_context(device.with_64_bits(is_64_bit))
        for ask, verdict in self.fixtures.prepare(item):
            self.note(ask, verdict)
            if ask.call == "require" or (ask.call == "expect" and verdict.status.skips):
                run.apply(verdict)
                if verdict.status.skips:
                    raise compat.skip_at_test(verdict.reason)

    def note(self, ask: Ask, verdict: Verdict) -> None:
        """Record a call that the matrix answered."""
        if self.current is None:
            self.collecting.note(ask)
            return
        if ask not in self.current.asks:
            self.current.asks.append(ask)
        self.fixtures.remember(ask, verdict)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        if (run := self.current) is None:
            return (yield)
        # Not around the fixtures: what one of wider scope sets is meant for later cells too.
        device = self.project.device(run.cell.device) if run.cell.marked else None
        run.in_call = True
        try:
            with nullcontext() if device is None else settings_restored(device):
                yield
            # pytest would only warn of it, or not even that.
            for error in filter(died_with_its_thread, run.failed_checks):
                raise error
        except UnsupportedError as lack:
            run.apply(Verdict.of((), run.cell.needs, str(lack)))
            raise compat.skip_at_test(str(lack)) from None
        except VacuousBoundError as vacuous:
            run.unjudged = str(vacuous)
            raise compat.skip_at_test(run.unjudged) from None
        finally:
            run.in_call = False
        if run.cell.values is not None and run.gauge.judged_under is None:
            # The test may have left its check to a finalizer.
            run.may_check_late |= "request" in inspect.signature(item.obj).parameters  # type: ignore[attr-defined]
        if run.cell.marked:
            try:
                self.health.synchronize()
            except Exception as error:
                # If a TestCase has failed already, pytest reports that failure instead.
                run.late_error = error
                raise
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        run = self.current
        with self._cell_settings:
            yield
            if run is not None and run.cell.marked and not run.before.status.skips:
                self.health.synchronize()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (run := self.current) is None:
            return report
        # Read after the yield: for a TestCase, pytest's own implementation fills it in.
        error = None if call.excinfo is None else call.excinfo.value
        if not run.in_call:
            run.seconds += call.duration
        run.subtest = self._ask_about_subtest(run) if run.in_call else None
        earlier = run.failure
        late = None if run.in_call else self._late_error(run, report)
        broken = None if run.in_call else self._check_devices(run, report, error)
        if broken is None:
            suites_xfail = getattr(report, "wasxfail", None)
            outcomes.judge(run, report, error, excusing=not item.config.option.runxfail)
            if late is not None:
                outcomes.judge_late_error(run, report, late)
            if self._operators is not None:
                self._operators.settle(report, error, suites_xfail)
            is_last = report.when == "call" or (report.when == "setup" and report.skipped)
            if is_last and not run.in_call:
                self._whole_tests.settle(item, run, report)
        else:
            shown = report.longreprtext if error is not None and not report.passed else ""
            outcomes.fail(report, f"{shown}\n\n{broken}".strip())
            run.conclude(Outcome.CRASHED, Failure(FailureKind.CRASH, broken))
        if self.retire is not None:
            outcomes.crash_on_timeout(run, report, error)
        if run.failure is not earlier:
            run.where = self._where(item, error)
        if report.failed and not run.in_call:
            add_rerun_command(report, self._rerun_command(item, run))
            if report.when == "call":
                vars(report).update({FAILED_CELL: run.cell.id, SHRINKABLE: run.is_shrinkable})
        if report.when == "teardown" and not run.in_call:
            rerun = self._rerun_command(item, run) if run.outcome.is_failure else None
            properties = junit_properties(run.before.device, run.rule_ids, rerun)
            report.user_properties += self.cells.ids.secrets.mask_all(properties)
            if self.retire is not None and self.health.broken_by:
                if not (self._failure_logged or report.failed) and run.failure is not None:
                    # A plugin that retries holds reports back, and they would die with us.
                    outcomes.fail(report, run.failure.message)
                self._listener.finished(self._record())
                self.retire(report)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failure_logged |= report.failed
        if self.current is not None and self.current.in_call:
            outcomes.label_subtest(self.current, report)
        # A plugin such as pytest-forked has run the cell, and judged it, in another process.
        if self.current is not None and not self._attempted:
            self.current.seconds += report.duration
            outcomes.conclude(self.current, report, None)

    def _ask_about_subtest(self, run: CellRun) -> Verdict | None:
        """The verdict for the subtest that has just ended, if it has parameters of its own."""
        if not (given := compat.subtest_params()):
            return None
        cell = self.cells.subtest_of(run.cell, given)
        axes = {
            name: value for name, value in cell.axes.items() if run.cell.axes.get(name) != value
        }
        run.unrecorded.update(given, axes)
        verdict = self.project.matrix.verdict(cell)
        if own := tuple(rule.id for rule in verdict.rules if rule.id not in run.before.rules):
            self.note(Ask("subtest", verdict.status, own, axes=axes), verdict)
        return verdict

    def _late_error(self, run: CellRun, report: pytest.TestReport) -> Exception | None:
        """The error of work that was still queued when a failure or a skip ended the cell."""
        late, run.late_error = run.late_error, None
        # The suite's own xfail excuses this too.
        if report.passed or hasattr(report, "wasxfail"):
            return None
        if late is None and run.cell.marked and not run.before.status.skips:
            try:
                self.health.synchronize()
            except Exception as error:
                return error
        return late

    def _check_devices(
        self, run: CellRun, report: pytest.TestReport, error: BaseException | None
    ) -> str | None:
        if run.before.status.skips or (report.when == "setup" and report.passed):
            return None
        failed = error is not None and not isinstance(error, pytest.skip.Exception)
        if run.cell.marked or failed or run.outcome in (Outcome.FAILED, Outcome.XFAILED):
            return self.health.newly_broken(run.cell.id)
        return None


def add_rerun_command(report: pytest.TestReport, command: str) -> None:
    report.sections.append(("to rerun this test alone", command))


def junit_properties(
    device: str | None, rules: tuple[str, ...], rerun: str | None
) -> list[tuple[str, object]]:
    properties = {"device": device, "rules": ",".join(rules), "rerun": rerun}
    return [(name, value) for name, value in properties.items() if value]
