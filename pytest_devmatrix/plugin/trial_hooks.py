"""The hooks of a trial, the run in which ``devmatrix audit`` tries cells with the rules lifted.

The audit loads this module as a plugin of its own, so that no other run pays for these hooks.
"""

from __future__ import annotations

import faulthandler
import json
import os
from collections.abc import Generator
from pathlib import Path

import pytest

from ..core.files import replace_file
from ..core.node_ids import file_of
from ..results import encode_cell
from .activation import runner_of
from .run.running import Runner

PLACES, SELECTION = "at-*.json", "selection.json"
"""Beside the trial's file: where each process has got to, and what was collected."""

# Importing an array library can take far longer than any one test.
_LEAST_IMPORT_SECONDS = 60.0
_MOST_EXIT_SECONDS = 10.0

# Options that would stop a trial early, drop its cells, wait for a person or overwrite a report.
_OPTIONS: dict[str, object] = {
    **dict.fromkeys(("lf", "failedfirst", "stepwise", "stepwise_skip", "looponfail"), False),
    **dict.fromkeys(("usepdb", "trace", "runxfail", "store_durations", "json_report"), False),
    **dict.fromkeys(("dm_shard", "dm_timings", "xmlpath", "htmlpath", "report_log"), None),
    **dict.fromkeys(("pastebin", "debug"), None),
    "maxfail": 0,
    "log_file": os.devnull,
    "continue_on_collection_errors": True,
}


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    for name, value in _OPTIONS.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    return (yield)


@pytest.hookimpl(trylast=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    # pytest-xdist's controller has no runner.
    if (runner := runner_of(session.config)) is not None:
        session.config.pluginmanager.register(_Witness(runner), "devmatrix-witness")


class _Witness:
    """Writes down what a process is about to do, so that the audit knows where it died."""

    def __init__(self, runner: Runner) -> None:
        project = runner.project
        assert project.trial is not None and project.settings.trial is not None
        self._runner, self._ids, self._trial = runner, runner.cells.ids, project.trial
        project.matrix = self._trial.applied_to(project.matrix)
        self._folder = project.settings.trial.parent
        self._place = self._folder / PLACES.replace("*", str(os.getpid()))
        self._done = frozenset(self._trial.done)
        self._partial = self._ids.partly_collected()
        # pytest stops if it cannot find a test that the command line names.
        self._files = {file_of(each) for each in self._trial.only or ()} | self._partial
        self._ignored: list[str] = []
        # Never closed: the last timer is for a process that will not end.
        self._stderr = os.dup(2)

    def _end_after(self, seconds: float) -> None:
        faulthandler.dump_traceback_later(seconds, exit=True, file=self._stderr)

    @pytest.hookimpl(wrapper=True)
    def pytest_ignore_collect(self, collection_path: Path) -> Generator[None, object, object]:
        """Note what pytest ignores here. It may run on other machines, so no fix may free it."""
        ignored = yield
        if ignored and not collection_path.name.startswith((".", "__pycache__")):
            self._ignored.append(self._ids.of_path(collection_path))
        return ignored

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.File):
            return None
        file = self._ids.of(collector)
        if file in self._done or (self._trial.only is not None and file not in self._files):
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        self._place.write_text(json.dumps({"module": file}))
        if self._trial.timeout is not None:
            self._end_after(max(self._trial.timeout, _LEAST_IMPORT_SECONDS))
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        faulthandler.cancel_dump_traceback_later()
        self._place.unlink(missing_ok=True)
        replace_file(self._folder / SELECTION, json.dumps(self._selection(items)))
        return (yield)

    def _selection(self, items: list[pytest.Item]) -> dict[str, list[str]]:
        return {
            "roots": self._ids.named_paths(),
            "partial": sorted(self._partial),
            "ids": [*map(self._ids.of, items), *self._ignored],
        }

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        run = self._runner.current
        if run is not None and not run.before.status.skips:
            self._place.write_text(json.dumps({"cell": encode_cell(run.before)}))
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        """A thread that a test left behind could keep the process alive for ever."""
        if self._trial.timeout is not None:
            self._end_after(min(self._trial.timeout, _MOST_EXIT_SECONDS))
