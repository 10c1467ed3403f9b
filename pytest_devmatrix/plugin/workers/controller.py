"""pytest-xdist's controller. It neither collects nor runs tests, and learns of both from workers.

A run under xdist loads this module even if the plugin never wakes, so the heavy imports wait.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any

import pytest

from ...core.errors import BadInputError
from .. import compat
from .specs import is_local

if TYPE_CHECKING:
    from .tracker import WorkerTracker


class Controller:
    def __init__(self, config: pytest.Config, *, wanted: bool) -> None:
        """If the plugin is not `wanted` yet, the first message from a worker wakes it."""
        self._config, self._wanted = config, wanted
        self._specs: Sequence[Any] = ()
        # Messages arrive on execnet's threads, one for each worker, and hooks on the main one.
        self._lock = threading.RLock()
        self._tracker: WorkerTracker | None = None
        self._error: BaseException | None = None
        self._any_collected = False
        self._early_deaths: dict[str, None] = {}
        if wanted:
            self._woken_tracker()

    def _woken_tracker(self) -> WorkerTracker:
        if self._tracker is None:
            from .tracker import WorkerTracker

            self._tracker = WorkerTracker(self._config)
        return self._tracker

    def _receive(self, node: Any, channel: Any, message: tuple[str, str]) -> None:
        kind, content = message
        answer: object = None
        with self._lock:
            try:
                answer = self._woken_tracker().receive(node, kind, json.loads(content))
            except Exception as error:
                self._error = self._error or error
                answer = {"error": str(error)} if kind == "probe" else None
        if kind in ("probe", "leaving", "doubts"):
            channel.send(json.dumps(answer))

    def _raise_what_went_wrong(self) -> None:
        error, self._error = self._error, None
        if isinstance(error, BadInputError):
            raise pytest.UsageError(str(error))
        if error is not None:
            raise error

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        self._specs = specs

    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        if self._tracker is not None:
            try:
                self._tracker.prepare(gateway, self._specs)
            except BadInputError as error:
                compat.stop_workers(self._config)
                raise pytest.UsageError(str(error)) from None

    def pytest_configure_node(self, node: Any) -> None:
        channel, spec = node.gateway.newchannel(), node.gateway.spec
        channel.setcallback(lambda message: self._receive(node, channel, message))
        node.workerinput["devmatrix"] = {
            "channel": channel,
            "local": is_local(spec),
            "digest": self._woken_tracker().digest if self._wanted else None,
        }

    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        self._any_collected = True
        with self._lock:
            self._raise_what_went_wrong()
            if self._tracker is not None:
                try:
                    self._tracker.collection_finished(node, ids)
                except BadInputError as error:
                    raise pytest.UsageError(str(error)) from None

    def pytest_runtest_logfinish(self) -> None:
        self._raise_what_went_wrong()

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._raise_what_went_wrong()
        if error is not None and not self._any_collected:
            place = self._tracker.collecting.get(node) if self._tracker else None
            doing = f"collecting {place}" if place else "starting or collecting"
            last_line = str(error).strip().rpartition("\n")[2]
            self._early_deaths[f"{doing}: {last_line}"] = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # xdist would say that there were no tests, which many scripts allow.
        looks_fine = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if self._any_collected or (self._early_deaths and not self._is_used()):
            self._early_deaths.clear()
        if looks_fine and self._early_deaths:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _is_used(self) -> bool:
        """Workers that died before the first marked test never woke the plugin."""
        from ..collect.modules import suite_names_the_marker

        return self._tracker is not None or suite_names_the_marker(self._config)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for death in self._early_deaths:
            terminalreporter.write_line(f"error: no test ran: workers died while {death}", red=True)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_handlecrashitem(
        self, report: pytest.TestReport, sched: Any
    ) -> Generator[None, object, object]:
        """Other plugins hear of the crash, but can neither queue the cell again nor excuse it."""
        if self._tracker is None:
            return (yield)
        queue_again, sched.mark_test_pending = sched.mark_test_pending, lambda item: None
        try:
            answer = yield
        finally:
            sched.mark_test_pending = queue_again
        with self._lock:
            self._tracker.crashed(report)
        return answer
