"""The reporting side of a run: the terminal summary and the exit status, and the file if asked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace

import pytest

from ...core.errors import BadInputError
from ...core.operators import OperatorTally
from ...core.records import CellRecord
from ...core.secrets import secrets_in
from ...core.status import Outcome
from ...core.whole_tests import WholeTests
from ..config.earlier_results import may_write
from ..config.project import Project
from ..events import Collected
from ..shrinking.requests import Shrinking
from ..terminal.failures import FailedChecks
from ..terminal.header import device_lines
from ..terminal.summary import Tally


class Recorder:
    """Under xdist it lives in the controller, and hears of cells from the workers."""

    def __init__(self, project: Project, *, probes_here: bool) -> None:
        self._project, self._config = project, project.config
        self._probes_here, self._devices_shown = probes_here, False
        self._shard_count = 1 if project.shard is None else project.shard[0].total
        self._tally = Tally(assumed=project.settings.assume is not None)
        self._operators = OperatorTally()
        self._failed = FailedChecks(self._config)
        self._shrinking = Shrinking(self._config, self._failed)
        self._config.pluginmanager.register(self._failed, "devmatrix-failed-checks")
        self._config.pluginmanager.register(self._shrinking, "devmatrix-shrinking")
        self.whole_tests = WholeTests()
        self._finished = 0
        self._collected: Collected | None = None
        self._file = None
        if project.settings.results is not None and may_write(
            self._config, project.settings.results
        ):
            from .results_file import ResultsFile

            self._file = ResultsFile(project, project.settings.results)
        self.unrun: Callable[[Counter[str]], Iterable[CellRecord]] = lambda missing: ()
        """Describes the cells with these ids, which a run that stopped early never reached."""

    def pytest_report_header(self) -> list[str]:
        if not (self._probes_here and self._project.probes_all):
            return []
        self._devices_shown = True
        return list(device_lines(self._project))

    def pytest_report_collectionfinish(self) -> list[str]:
        if self._collected is None:
            return []
        quiet = self._config.get_verbosity() < 0 or self._config.getoption("no_header", False)
        lines = [] if self._devices_shown or quiet else list(self._collected.device_lines)
        if self._collected.shard_line is not None:
            lines.append(f"devmatrix: {self._collected.shard_line}")
        return lines

    def collected(self, collected: Collected) -> None:
        self._collected = collected
        for module in collected.modules:
            self._tally.add_module(module)
        if self._file is not None:
            self._file.collected(collected)

    def started(self, record: CellRecord, rerun: str) -> None:
        if self._file is not None:
            self._file.started(record, rerun)

    def finished(self, record: CellRecord) -> None:
        self.whole_tests.add(record)
        self._tally.add(record)
        self._operators.add(record)
        self._failed.add(record)
        self._finished += 1
        if self._file is not None:
            self._file.finished(record)

    def settled_by(self, record: CellRecord) -> list[str | None]:
        return self.whole_tests.settled_by(record)

    def aborted(self, message: str) -> None:
        """pytest itself prints the usage error that follows."""

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        # Inside the terminal's wrapper, which prints the summary, and after xdist's workers end.
        yield
        collected = self._collected
        if collected is None:
            return
        not_judged = any(module.outcome is Outcome.NOT_RUN for module in collected.modules)
        all_skipped = any(module.asks for module in collected.modules)
        # Other shards may have files with tests in them, which only 'devmatrix merge' can tell.
        is_a_part = bool(collected.files) and self._shard_count > 1
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and (
            collected.selected
            or is_a_part
            or (self._project.settings.assume and (not_judged or all_skipped))
        ):
            session.exitstatus = pytest.ExitCode.OK
        # xdist exits 0, with nothing run, if it gives up on a worker that died while collecting.
        with_workers = self._config.pluginmanager.hasplugin("dsession")
        if with_workers and not session.exitstatus and self._finished < len(collected.planned):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if not session.exitstatus and self.whole_tests.errors():
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self._file is not None:
            try:
                self._record_the_rest(Counter(collected.planned) - self._file.recorded)
                self._file.end(int(session.exitstatus))
            except BadInputError as error:
                pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)
        shrunk = self._shrinking.run(has_file=self._file is not None)
        if shrunk and self._file is not None:
            self._file.add_shrunk(shrunk)

    def _record_the_rest(self, missing: Counter[str]) -> None:
        known = {record.id: record for record in self.unrun(missing)} if missing else {}
        only_collected = self._config.getoption("collectonly")
        reason = "only collected" if only_collected else "the run stopped before this test"
        for cell_id in missing.elements():
            record = known.get(cell_id) or CellRecord(cell_id, None, Outcome.NOT_RUN)
            self.finished(replace(record, reason=record.reason or reason))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._collected is None or terminalreporter.no_summary:
            return
        rules = self._project.matrix.rules_with(self._tally.rule_ids)
        verbose = self._config.get_verbosity() > 0
        grid = self._tally.grid([each.name for each in self._collected.devices], verbose=verbose)
        affected = list(self._tally.rules(rules, verbose=verbose))
        affected += self._operators.lines(were_checked=self._project.settings.checks_operators)
        affected += self._failed.lines()
        warnings = [
            *self._collected.warnings,
            *(w for w in self._collected.rule_warnings if w.lacking not in self._tally.supplied),
            *self._tally.idle_tolerances(rules),
        ]
        notes, errors = self.whole_tests.notes(), self.whole_tests.errors()
        if not (grid or affected or warnings or notes or errors):
            return
        profile = self._project.settings.assume
        title = "devmatrix" if profile is None else f"devmatrix: what {profile} would do"
        terminalreporter.write_sep("=", title)
        mask = secrets_in().mask
        for line in [*grid, *([""] if grid and affected else []), *affected]:
            terminalreporter.write_line(mask(line))
        for warning in warnings:
            terminalreporter.write_line(mask(f"warning: {warning}"), yellow=True)
        for note in notes:
            terminalreporter.write_line(mask(f"note: {note}"))
        for error in errors:
            terminalreporter.write_line(mask(f"error: {error}"), red=True)
