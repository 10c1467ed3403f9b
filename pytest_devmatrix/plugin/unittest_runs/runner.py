"""The plugin's `Runner` for one test of `unittest`, and what the tests of a project share."""

from __future__ import annotations

import os
import sys
import threading
import unittest
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cache
from pathlib import Path
from traceback import walk_stack
from types import ModuleType
from typing import NoReturn

import pytest

from ...core.errors import BadInputError
from ...core.garbage_collector import collector_paused
from ...core.secrets import mask
from ...matrix import Verdict
from ..config.project import project_of
from ..parametrizers import check_parametrizers
from ..run.cell_run import CellRun
from ..run.health import Health
from ..run.recording import Recorder
from ..run.running import Runner
from .items import TestCaseCells, file_of_module, module_of
from .settings import arguments_for, open_config

_setting_up = threading.RLock()
"""Some runners, such as JAX's, run tests in several threads, and our caches serve only one."""
_running: dict[int, TestCaseRunner] = {}
"""The runner of the test that each thread is running."""


class SkippedModule(unittest.SkipTest, ImportError):
    """`require` skipped a module. A loader that was given its name survives only an ImportError."""


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """End the process with the message alone, as pytest does for a usage error."""
    try:
        yield
    except (BadInputError, pytest.UsageError) as error:
        print(mask(f"devmatrix: error: {error}"), file=sys.__stderr__)
        raise SystemExit(pytest.ExitCode.USAGE_ERROR.value) from None


class ProjectRun:
    """What the tests of one project share."""

    def __init__(self, config: pytest.Config) -> None:
        project = project_of(config)
        self.cells = TestCaseCells(project)
        self.recorder = Recorder(project, probes_here=True)
        self.health = Health(project)
        self.warm: set[str] = set()
        self.required: dict[object, list[Verdict]] = defaultdict(list)
        """What each module or class required as it was imported or set up."""
        _ = project.present
        for warning in project.matrix.warnings(date.today()):
            print(mask(f"devmatrix: warning: {warning}"), file=sys.__stderr__)


@cache
def _run_with(arguments: tuple[str, ...]) -> ProjectRun:
    return ProjectRun(open_config(arguments))


@cache
def _run_in(folder: Path, real_folder: Path, package: str) -> ProjectRun:
    return _run_with(arguments_for(folder, real_folder, package))


@cache
def _run_of(module: ModuleType) -> ProjectRun:
    file, package = file_of_module(module), (module.__package__ or "").partition(".")[0]
    with collector_paused():
        check_parametrizers()
        return _run_in(file.parent, file.resolve().parent, package)


class TestCaseRunner(Runner):
    """Each test has a runner of its own. With no test, it answers a module that is imported."""

    def __init__(self, module: ModuleType, test: unittest.TestCase | None = None) -> None:
        with _setting_up:
            self._shared = shared = _run_of(module)
            super().__init__(shared.cells, shared.recorder)
            self.health, self._warm = shared.health, shared.warm
            self.test, self._module = test, module
            self.collecting.importing = shared.cells.ids.of_path(file_of_module(module))
            if test is not None:
                self.item = shared.cells.item_of(test)
                self.collecting.check_devices([self.item])

    @classmethod
    def of(cls, test: unittest.TestCase) -> TestCaseRunner:
        return cls(module_of(test), test)

    def _begin(self, item: pytest.Item) -> CellRun:
        with _setting_up:
            run = super()._begin(item)
        assert self.test is not None
        for owner in self._owners():
            for verdict in self._shared.required.get(owner, ()):
                run.apply(verdict)
        return run

    def _owners(self) -> tuple[object, ...]:
        cls = type(self.test)
        return tuple({self._module, sys.modules.get(cls.__module__), cls})

    def is_skipped(self) -> bool:
        """Return whether the test's own verdict skips it, so that it needs no set-up."""
        assert self.item is not None
        return self._begin(self.item).before.status.skips

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Answer the questions of this thread."""
        _running[threading.get_ident()] = self
        try:
            yield
        finally:
            del _running[threading.get_ident()]

    @contextmanager
    def setting_up(self, owner: object) -> Iterator[None]:
        """What the set-up of a module or class requires holds for each of its tests."""
        assert self.item is not None
        run = self.current = self._begin(self.item)
        earlier = len(run.verdicts)
        with self.answering():
            yield
        self._shared.required[owner] += run.verdicts[earlier:]

    def required_at_import(self, verdict: Verdict) -> None:
        self._shared.required[self._module].append(verdict)

    def skip(self, reason: str) -> NoReturn:
        if self.current is not None:
            # unittest's set-ups catch no BaseException, which pytest's skip is.
            raise (pytest.skip.Exception if self.current.in_call else unittest.SkipTest)(reason)
        if self._module.__name__ != "__main__":
            raise SkippedModule(reason)
        # The file's own runner will not start, and Bazel wants this file of any sharded test.
        if status_file := os.environ.get("TEST_SHARD_STATUS_FILE"):
            Path(status_file).touch()
        print(mask(f"skipped {self.collecting.importing}: {reason}"), file=sys.stderr)
        raise SystemExit(0)


def is_in_a_test() -> bool:
    return threading.get_ident() in _running


def runner_of_caller() -> TestCaseRunner:
    """A thread that a test has started belongs to that test."""
    running = dict(_running)
    if running:
        return running.get(threading.get_ident()) or running.popitem()[1]
    with exit_on_bad_input():
        return TestCaseRunner(_calling_module())


def _calling_module() -> ModuleType:
    """Return the outermost module below unittest's own code: the one that is being loaded."""
    found = sys.modules["__main__"]
    for frame, _ in walk_stack(sys._getframe()):
        name = str(frame.f_globals.get("__name__"))
        if name in ("unittest.loader", "unittest.suite"):
            break
        is_a_fixture = frame.f_code.co_name in ("tearDownClass", "tearDownModule")
        if frame.f_code.co_name == "<module>" or is_a_fixture:
            found = sys.modules.get(name, found)
    return found
