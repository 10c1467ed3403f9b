"""The hooks of a trial (see `config.trial`). Only a trial loads them, so no other run pays."""

from __future__ import annotations

import faulthandler
import json
import os
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from ..core.errors import BadInputError
from ..core.files import replace_file
from ..core.node_ids import file_of
from ..results.codec import encode
from .activation import runner_of
from .config.narrowing import paths_hold_the_suite
from .config.trial import override
from .run.running import Runner

PLACES, SELECTION = "at-*.json", "selection.json"
"""These files, in the trial's folder, say where each process has got to and hold a `Selection`."""

# Importing an array library can take far longer than any one test.
_LEAST_IMPORT_SECONDS = 60.0
_MOST_EXIT_SECONDS = 10.0

# Left on, these would stop a trial early, drop cells, wait for a person or overwrite a report.
_OPTIONS: dict[str, object] = {
    **dict.fromkeys(("lf", "failedfirst", "stepwise", "stepwise_skip", "looponfail"), False),
    **dict.fromkeys(("usepdb", "trace", "runxfail", "store_durations", "json_report"), False),
    **dict.fromkeys(("dm_shard", "dm_timings", "xmlpath", "htmlpath", "report_log"), None),
    **dict.fromkeys(("pastebin", "debug"), None),
    "maxfail": 0,
    "log_file": os.devnull,
    "continue_on_collection_errors": True,
}


@dataclass(frozen=True)
class Selection:
    """Which tests pytest collected, and which of them it then left out."""

    roots: Sequence[str] = ()
    partial: Sequence[str] = ()
    """The files of which the command line names only some tests."""
    ids: Sequence[str] = ()
    """The tests that were collected, and the files and folders that were ignored."""
    deselected: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The tests that were left out, each with the ids of the rules that match it."""
    is_whole: bool = False
    """Whether the command line's paths take in the whole suite."""


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    override(config, _OPTIONS)
    return (yield)


@pytest.hookimpl(trylast=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    # pytest-xdist's controller has no runner.
    if (runner := runner_of(session.config)) is not None:
        session.config.pluginmanager.register(_TrialHooks(runner), "devmatrix-trial")


class _TrialHooks:
    """Applies the trial, and writes down each step first, so the parent knows where it died."""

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
        # This is never closed, since the last timer is for a process that will not end.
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
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        faulthandler.cancel_dump_traceback_later()
        self._place.unlink(missing_ok=True)
        collected = {item: self._ids.of(item) for item in items}
        yield
        dropped = collected.keys() - set(items)
        ignores = any(str(each).startswith("--ignore") for each in config.invocation_params.args)
        selection = Selection(
            roots=self._ids.named_paths(),
            partial=sorted(self._partial),
            ids=[*collected.values(), *self._ignored],
            deselected={collected[item]: self._rules_of(item) for item in dropped},
            is_whole=paths_hold_the_suite(config) and not ignores,
        )
        replace_file(self._folder / SELECTION, json.dumps(vars(selection)))
        if under := set(self._trial.under):
            items[:] = [item for item in items if under.intersection(self._rules_of(item))]

    def _rules_of(self, item: pytest.Item) -> list[str]:
        """Return the ids of the rules that match a test, or of all rules if that is not known."""
        matrix = self._runner.project.matrix
        try:
            return [rule.id for rule in matrix.verdict(self._runner.cells.cell_of(item)).rules]
        except BadInputError:
            return [rule.id for rule in matrix.rules]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        run = self._runner.current
        if run is not None and not run.before.status.skips:
            self._place.write_text(json.dumps({"cell": encode(run.before)}))
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        """Limit the time to exit, since a thread that a test left behind could run for ever."""
        if self._trial.timeout is not None:
            self._end_after(min(self._trial.timeout, _MOST_EXIT_SECONDS))
