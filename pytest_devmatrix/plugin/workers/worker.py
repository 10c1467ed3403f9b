"""The `Listener` of an xdist worker, which sends each event to the controller."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import pytest

from ...core.errors import BadInputError
from ...core.records import CellRecord
from ...core.secrets import Secrets, secrets_in
from ...core.whole_tests import WholeTests
from ...devices import Inventory
from ...results.codec import decode, encode
from ...results.masking import masked
from ..config.project import Project
from ..events import Collected

# The controller looks up the names under these keys, so they travel unmasked. It masks them later.
_NAMES = ("rules", "rule", "rule_warnings", "devices", "device")


class Worker:
    """Each message is a kind and JSON text, because xdist's channel takes only plain types."""

    def __init__(self, config: pytest.Config, given: Mapping[str, Any]) -> None:
        self._config, self._given, self._channel = config, given, given["channel"]
        self._pid = os.getpid()
        self._secrets = Secrets({})
        self.unrun: Callable[[Counter[str]], Iterable[CellRecord]] = lambda missing: ()

    def _send(self, kind: str, content: object = None) -> None:
        # A worker may know secrets that the controller does not.
        self._channel.send((kind, json.dumps(masked(encode(content), self._secrets, keep=_NAMES))))

    def _request(self, kind: str, content: object = None) -> Any:
        self._send(kind, content)
        return json.loads(self._channel.receive())

    def join(self, project: Project) -> None:
        """Check that this worker has the controller's matrix, and use its probe if local."""
        if self._given["local"]:
            project.probe = self._shared_probe
        expected = self._given["digest"]
        if expected is not None and project.matrix.digest != expected:
            files = ", ".join(map(str, project.matrix.files)) or f"none in {project.root}"
            raise BadInputError(
                f"it lacks the controller's matrix, or has another version of it (found: {files})"
            )

    def _shared_probe(self) -> Inventory:
        answer = self._request("probe")
        if "error" in answer:
            raise BadInputError(answer["error"])
        return decode(answer, Inventory)

    def failing_with(self, error: BadInputError) -> object:
        """Have the controller stop the run, and return a plugin that collects nothing here."""
        self.aborted(str(error))
        return _CollectNothing()

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File | pytest.Directory):
            self._send("collecting", collector.nodeid)

    def collected(self, collected: Collected) -> None:
        if self._config.getoption("dm_trial") is None:
            self._secrets = secrets_in()
        self._send("collected", collected)

    def started(self, record: CellRecord, rerun: str) -> None:
        self._send("started", [record, rerun])

    def armed(self, seconds: float) -> None:
        self._send("armed", seconds)

    def finished(self, record: CellRecord) -> None:
        self._send("finished", record)

    def settled_by(self, record: CellRecord) -> list[str | None]:
        # In a child of pytest-forked, no thread is left to receive the answer.
        if os.getpid() != self._pid:
            return WholeTests().settled_by(record)
        settled: list[str | None] = self._request("doubts", record)
        return settled

    def aborted(self, message: str) -> None:
        self._send("aborted", message)

    def retire(self, teardown: pytest.TestReport) -> None:
        """Exit, so that xdist starts another worker. Only a new process can use a broken device."""
        properties = [(str(name), str(value)) for name, value in teardown.user_properties]
        self._send("retired", [teardown.longreprtext if teardown.failed else None, properties])
        os._exit(1)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._config.getoption("dm_results") is None:
            return
        # The controller may be gone already, after an interrupt.
        with suppress(OSError, EOFError):
            missing = self._request("leaving", bool(session.shouldfail or session.shouldstop))
            if missing:
                unrun = self.unrun(Counter(map(self._secrets.unmask, missing)))
                self._send("unrun", list(unrun))


class _CollectNothing:
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        session.config.hook.pytest_collection_finish(session=session)
        return True
