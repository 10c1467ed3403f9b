"""The plugin of the process that shrinks. It runs as a trial of the failed cells.

Any call may be its last, so before each one it writes down what is to be said in that event.
"""

from __future__ import annotations

import faulthandler
import json
import os
import time
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from ..cases import CaseSpec
from ..cases.calls import FailedCheck
from ..cases.shrink import MOST_SECONDS, Attempt, shrink, way_of
from ..core.cell import Cell
from ..core.records import CellRecord, ShrinkRecord
from ..core.running_cell import Gauge, using
from ..core.secrets import secrets_in
from ..core.status import Outcome
from ..devices import Inventory
from ..results.codec import decode, encode
from ..results.masking import masked
from .collect.cells import record_before_running
from .collect.parametrize import CaseToken, case_axes
from .config.project import project_of
from .config.trial import override
from .run.cell_run import CellRun
from .run.errors import failure_of
from .run.failures import will_fail
from .run.runner_protocol import SaveSmallest
from .run.running import Runner
from .shrinking.parent import DIED_OR_HUNG, GIVEN, JOURNAL, PATIENCE_SECONDS
from .shrinking.requests import MOST_IN_A_TEST

_AT_ITS_LIMIT = "shrinking stopped at its limit, so a smaller call may fail too"
# Left on, these options would start other processes, or touch the real run's files.
_OPTIONS: dict[str, object] = {
    **dict.fromkeys(("distload", "forked", "cacheclear", "clean_alluredir"), False),
    "dm_check_operators": False,
    **dict.fromkeys(("dm_results", "dm_gpus_per_worker", "allure_report_dir"), None),
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "reruns": 0,
    "tbstyle": "no",
}


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    override(config, _OPTIONS)
    return (yield)


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    project_of(config).probe = lambda: decode(_given(config)["devices"], Inventory)


def _given(config: pytest.Config) -> Any:
    return json.loads(Path(config.option.dm_trial).with_name(GIVEN).read_text())


@pytest.hookimpl(trylast=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    runner = session.config.pluginmanager.get_plugin("devmatrix-runner")
    assert isinstance(runner, Runner)
    session.config.pluginmanager.register(_Child(runner), "devmatrix-shrinking-child")


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_timeout_set_timer() -> bool:
    """The test's own time-out does not allow for shrinking, which has deadlines of its own."""
    return True


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish() -> Generator[None, None, None]:
    """Leave before any plugin can write this run's report over the real one."""
    os._exit(0)
    yield


class _Child:
    def __init__(self, runner: Runner) -> None:
        project = runner.project
        assert project.trial is not None and project.settings.trial is not None
        self._runner, self._longest = runner, project.trial.timeout or PATIENCE_SECONDS
        self._deadline: float = _given(project.config)["deadline"]
        self._journal = project.settings.trial.with_name(JOURNAL)
        self._cell, self._check, self._began = "", 0, 0.0
        runner.shrink = self._shrink

    def _write(self, record: ShrinkRecord) -> None:
        # A fixture may know secrets that the parent does not. The parent needs the id as it is.
        data = masked(encode(record), secrets_in()) | {"id": record.id}
        with self._journal.open("a") as journal:
            journal.write(json.dumps([self._check, data]) + "\n")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._cell, self._check = self._runner.cells.ids.of(item), 0
        self._began = time.monotonic()
        if time.time() >= self._deadline:
            os._exit(0)
        note = "not shrunk: the check did not fail again when it was run in a new process"
        self._write(ShrinkRecord(self._cell, notes=(note,)))
        return (yield)

    def _shrink(self, token: CaseToken, failed: FailedCheck, save: SaveSmallest) -> None:
        run = self._runner.current
        if run is None or self._check >= MOST_IN_A_TEST:
            return
        patience = PATIENCE_SECONDS + 2 * (time.monotonic() - self._began)
        smallest, saved = self._record_of(run, token, failed), list[str]()

        def write(*notes: str, **found: Any) -> None:
            self._write(ShrinkRecord(self._cell, smallest, notes=(*notes, *saved), **found))

        def attempt(spec: CaseSpec) -> Attempt:
            nonlocal smallest, saved
            write(f"shrinking stopped: the case {spec.id} {DIED_OR_HUNG}")
            # This timer needs no help from Python, so it also ends a hang in C.
            faulthandler.dump_traceback_later(patience, exit=True, file=2)
            with self._standing_in(run, replace(token, spec=spec)) as other:
                result, again = _attempted(spec, other, failed)
            if lost := self._runner.health.newly_broken(run.cell.id):
                write(f"shrinking stopped at the case {spec.id}: {lost}")
                os._exit(0)
            faulthandler.dump_traceback_later(self._longest, exit=True, file=2)
            if again is not None:
                smallest = self._record_of(run, replace(token, spec=spec), again)
                saved = list(save(again))
            return result

        seconds = min(MOST_SECONDS, self._deadline - time.time())
        with warnings.catch_warnings(record=True):
            shrunk = shrink(token.spec, attempt, token.limits, seconds=seconds)
        write(
            *([] if shrunk.is_complete else [_AT_ITS_LIMIT]),
            passes_with=tuple(shrunk.changes()),
            passing=tuple(self._record_of(run, replace(token, spec=s)) for s in shrunk.passing),
        )
        self._check, self._began = self._check + 1, time.monotonic()

    def _cell_with(self, run: CellRun, token: CaseToken) -> Cell:
        """Return the cell that the test would be, if it had this case."""
        runner, axes = self._runner, run.cell.axes
        assert runner.item is not None
        token = replace(token, axes=case_axes(token.spec, axes["dtype"], axes["phase"]))
        return runner.cells.cell_of(runner.item, token)

    def _record_of(
        self, run: CellRun, token: CaseToken, failed: FailedCheck | None = None
    ) -> CellRecord:
        cell = self._cell_with(run, token)
        record = record_before_running(cell, self._runner.project.matrix.verdict(cell))
        if failed is None:
            return replace(record, outcome=Outcome.PASSED)
        return replace(record, outcome=Outcome.FAILED, failure=failure_of(failed.error))

    @contextmanager
    def _standing_in(self, run: CellRun, token: CaseToken) -> Iterator[CellRun]:
        """Swap in the state of the cell that the test would be, if it had this case."""
        runner, cell = self._runner, self._cell_with(run, token)
        verdicts = [runner.project.matrix.verdict(cell), *run.verdicts[1:], *run.blocks]
        other = runner.current = CellRun(cell, run.before, verdicts, Gauge(), run.path)
        try:
            with using(other.gauge):
                yield other
        finally:
            runner.current = run


def _attempted(
    spec: CaseSpec, run: CellRun, failed: FailedCheck
) -> tuple[Attempt, FailedCheck | None]:
    # A call that a rule expects to fail might crash, so it is not tried either.
    own, axes = run.verdicts[0], run.cell.axes
    is_new_risk = own.status.expects_failure and own.status is not run.before.status
    if own.status.skips or is_new_risk or not spec.runs(str(axes["dtype"]), str(axes["phase"])):
        return Attempt.TOLD_NOTHING, None
    try:
        again = failed.again(spec)
    except (Exception, pytest.skip.Exception, pytest.fail.Exception):
        return Attempt.TOLD_NOTHING, None
    if again is None:
        return Attempt.PASSED, None
    if way_of(again.error) == way_of(failed.error) and will_fail(run, again.error):
        return Attempt.FAILED_ALIKE, again
    return Attempt.TOLD_NOTHING, None
