"""Waking up: putting together the parts that this process needs.

That happens at the start of the session if there is a flag or a matrix, and otherwise at the first
marked test. The imports wait too, since a run under xdist comes here even if it never wakes.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pytest

from ..core.errors import BadInputError
from ..core.garbage_collector import many_imports
from ..core.private_names import MovedNameError
from . import compat

if TYPE_CHECKING:
    from .run.running import Runner
    from .workers.worker import Worker

_RUNNER: pytest.StashKey[Runner] = pytest.StashKey()
_WORKER: pytest.StashKey[Worker] = pytest.StashKey()
_STDERR = pytest.StashKey[int]()


def start(config: pytest.Config, *, wanted: bool) -> None:
    """At the start of the session: wake now if `wanted`, and otherwise get ready to."""
    compat.leave_our_asserts_alone(config)
    try:
        if config.pluginmanager.hasplugin("dsession"):
            from .workers.controller import Controller

            config.pluginmanager.register(Controller(config, wanted=wanted), "devmatrix-controller")
            return
        # Copy standard error here, while pytest is not capturing it.
        config.stash[_STDERR] = stderr = os.dup(2)
        config.add_cleanup(lambda: os.close(stderr))
        if wanted or _worker_input(config).get("digest") is not None:
            activate(config)
    except BadInputError as error:
        if (worker := config.stash.get(_WORKER, None)) is not None:
            # This early, xdist would call it an internal error. So it is raised after collection.
            config.pluginmanager.register(worker.failing_with(error))
        else:
            raise pytest.UsageError(str(error)) from None


def _worker_input(config: pytest.Config) -> dict[str, Any]:
    found: dict[str, Any] = getattr(config, "workerinput", {}).get("devmatrix", {})
    return found


def runner_of(config: pytest.Config) -> Runner | None:
    return config.stash.get(_RUNNER, None)


def activate(config: pytest.Config) -> Runner:
    if (runner := runner_of(config)) is None:
        with many_imports():
            runner = config.stash[_RUNNER] = _assemble(config)
    return runner


def _assemble(config: pytest.Config) -> Runner:
    compat.leave_our_asserts_alone(config)
    from .collect.cells import Cells
    from .config.project import project_of
    from .events import Listener
    from .run.recording import Recorder
    from .run.running import Runner

    worker = None
    if given := _worker_input(config):
        from ..backends import worker_environment
        from .workers.worker import Worker

        worker = config.stash[_WORKER] = Worker(config, given)
        for name, value in worker_environment().items():
            os.environ.setdefault(name, value)
    project = project_of(config)
    if worker is not None:
        worker.join(project)
    cells = Cells(project)
    # Bad input stops the run before any test is collected.
    _ = project.timed_jobs, project.present_so_far

    listener: Listener = worker or Recorder(project, probes_here=True)
    runner = Runner(cells, listener)
    plugins = {
        "listener": listener,
        "collecting": runner.collecting,
        "fixtures": runner.fixtures,
        "runner": runner,
    }
    if project.settings.checks_operators and project.settings.assume is None:
        from .run.operator_hooks import OperatorHooks

        plugins["operators"] = OperatorHooks(runner)
    limit = None if project.trial is None else project.trial.timeout
    if worker is not None:
        runner.retire, worker.unrun = worker.retire, runner.unrun
    elif isinstance(listener, Recorder):
        listener.unrun = runner.unrun
    if worker is not None or limit is not None:
        from .run.watchdog import Watchdog

        on_arming = None if worker is None else worker.armed
        plugins["watchdog"] = Watchdog(config.stash[_STDERR], limit, on_arming)
    for name, plugin in plugins.items():
        config.pluginmanager.register(plugin, f"devmatrix-{name}")
    return runner


def parametrize_test(metafunc: pytest.Metafunc) -> None:
    """Give a marked test its cells. Bad input is an error of its collector, with no traceback."""
    try:
        activate(metafunc.config).cells.parametrize(metafunc)
    except BadInputError as error:
        assert isinstance(metafunc.definition.parent, pytest.Collector)
        _note_invalid(metafunc.definition.parent, error)
        raise pytest.Collector.CollectError(str(error)) from None


def label_test_cases(
    collector: pytest.Collector, items: Sequence[Any], report: pytest.CollectReport
) -> None:
    """Check the markers of a ``TestCase``'s methods, and fail its `report` if one is wrong."""
    try:
        for item in items:
            activate(collector.config).cells.label(item, "pytest cannot parametrize a TestCase")
    except BadInputError as error:
        _note_invalid(collector, error)
        report.outcome, report.longrepr, report.result = "failed", str(error), []


def _note_invalid(collector: pytest.Collector, error: BadInputError) -> None:
    if isinstance(error, MovedNameError):
        # Every other marked test would fail with the same message.
        collector.session.shouldfail = "pytest-devmatrix cannot run"
    if (runner := runner_of(collector.config)) is not None:
        runner.collecting.invalid.add(runner.cells.ids.of(collector))
