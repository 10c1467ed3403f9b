"""The controller's record of what each worker is doing, so that a worker's death loses no test."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import execnet
import pytest

from ...core.deaths import cause_of_death
from ...core.device import DeviceInfo
from ...core.errors import BadInputError
from ...core.records import CellRecord, Failure, FailureKind
from ...core.secrets import secrets_in
from ...core.status import Outcome
from ...results.codec import decode, encode
from ...results.parameter_digests import reordered
from .. import compat
from ..config.project import project_of
from ..events import Collected
from ..run.recording import Recorder
from ..run.running import add_rerun_command, junit_properties
from .environment import host_of, prepare_worker
from .specs import is_local

# Hosts may differ in these and still be the same kind of runner.
_INCIDENTAL_FACTS = ("count", "python")
_CLOCK_SLACK_SECONDS = 0.5


@dataclass(slots=True)
class _Running:
    """A cell that a worker has started. Its time `limit` runs from the moment `armed`."""

    record: CellRecord
    rerun: str
    began: float
    limit: float | None = None
    armed: float = 0.0


class WorkerTracker:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._project = config, project_of(config)
        self.digest = self._project.matrix.digest
        _ = self._project.timed_jobs
        # A machine with no GPU may well drive hosts that have one.
        local = any(is_local(execnet.XSpec(tx.rpartition("*")[2])) for tx in config.option.tx)
        self._devices_here = self._project.present if local else ()
        self._recorder = Recorder(self._project, probes_here=local)
        self._recorder.unrun = lambda missing: self._unrun
        config.pluginmanager.register(self._recorder, "devmatrix-listener")
        self._first: tuple[Any, Collected] | None = None
        self._heard_from: set[Any] = set()
        self.collecting: dict[Any, str] = {}
        """The file or folder that each worker last began to collect."""
        self._id_of: dict[str, str] = {}
        self._running: dict[Any, _Running] = {}
        self._last_finished: dict[Any, str] = {}
        self._retired: dict[Any, tuple[str | None, list[tuple[str, object]]]] = {}
        self._unrun: list[CellRecord] = []
        self._asked_for_unrun = self._any_crashed = False

    def prepare(self, gateway: Any, specs: Sequence[Any]) -> None:
        prepare_worker(gateway, specs, self._project.settings.gpus_per_worker, self._devices_here)

    def receive(self, node: Any, kind: str, content: Any) -> object:
        """Handle one message from `Worker`, and return the answer if the worker waits for one."""
        match kind:
            case "probe":
                return encode(self._project.found)
            case "collecting":
                self.collecting[node] = content
            case "collected":
                self._collected(node, decode(content, Collected))
            case "started":
                record, rerun = decode(content, tuple[CellRecord, str])
                self._running[node] = _Running(record, rerun, time.monotonic())
                self._recorder.started(record, rerun)
            case "armed" if node in self._running:
                self._running[node].limit, self._running[node].armed = content, time.monotonic()
            case "finished":
                record = decode(content, CellRecord)
                self._running.pop(node, None)
                self._last_finished[node] = record.id
                self._recorder.finished(record)
            case "doubts":
                return self._recorder.settled_by(decode(content, CellRecord))
            case "retired":
                self._retired[node] = decode(content, tuple[str | None, list[tuple[str, object]]])
            case "aborted":
                raise BadInputError(content if is_local(node.gateway.spec) else _on(node, content))
            case "leaving":
                return self._ids_to_describe(stopped=content)
            case "unrun":
                self._unrun = decode(content, list[CellRecord])
        return None

    def _ids_to_describe(self, *, stopped: bool) -> Sequence[str]:
        """If the run stops early, ask the first worker that leaves to describe every cell."""
        if self._asked_for_unrun or not (stopped or compat.run_is_stopping(self._config)):
            return ()
        self._asked_for_unrun = True
        return () if self._first is None else self._first[1].planned

    def _collected(self, node: Any, collected: Collected) -> None:
        self._heard_from.add(node)
        if self._first is None:
            self._first = node, collected
            self._recorder.collected(collected)
        elif difference := _difference(self._first[1].devices, collected.devices):
            first = _on(self._first[0], difference[0])
            raise BadInputError(
                f"the workers have different devices: {first}; {_on(node, difference[1])}. "
                "Give each kind of host a job of its own, or narrow the run with --dm-device"
            )
        elif tests := reordered([self._first[1].parameter_digests, collected.parameter_digests]):
            raise BadInputError(
                f"the workers hold the same parameters under different ids in {', '.join(tests)}, "
                "so some would run twice and others never. If they come from a set, sort them"
            )
        elif self._any_crashed and collected.planned != self._first[1].planned:
            # xdist compares the first workers only, and hands out tests by their place in the list.
            odd = set(collected.planned).symmetric_difference(self._first[1].planned)
            how = f"such as {min(odd)}" if odd else "or in another order"
            raise BadInputError(
                _on(node, f"it replaces one that died, but collected other tests, {how}")
            )

    def collection_finished(self, node: Any, nodeids: Sequence[str]) -> None:
        if node not in self._heard_from:
            raise BadInputError(_on(node, "pytest-devmatrix is not loaded there, or has no matrix"))
        compat.tolerate_sudden_death(node)
        compat.never_retry_a_crash(self._config)
        if self._first is not None and node is self._first[0]:
            self._id_of = dict(zip(nodeids, self._first[1].planned, strict=True))
            terminal = self._config.pluginmanager.getplugin("terminalreporter")
            for line in self._recorder.pytest_report_collectionfinish() if terminal else ():
                terminal.write_line(line)

    def crashed(self, report: pytest.TestReport) -> None:
        """Turn xdist's report of a dead worker into the end of the cell that it was running."""
        node, self._any_crashed = report.node, True
        cell_id = self._id_of.get(report.nodeid, report.nodeid)
        running = self._running.pop(node, None)
        compat.allow_another_restart(self._config)
        error, properties = self._retired.pop(node, (None, []))
        if running is not None or self._last_finished.get(node) != cell_id:
            record = self._record_of_crash(cell_id, running, compat.exit_status_of(node))
            assert record.failure is not None
            self._recorder.finished(record)
            message = f"{report.longrepr}: {record.failure.message}"
            location = (report.location[0], None, cell_id.partition("::")[2].replace("::", "."))
            call = pytest.TestReport(
                report.nodeid, location, {}, "failed", message, "call", node=node
            )
            call.sections, report.sections = report.sections, []
            if running is not None:
                add_rerun_command(call, running.rerun)
            self._config.hook.pytest_runtest_logreport(report=call)
            compat.count_failure(self._config, call)
            rerun = None if running is None else running.rerun
            properties = secrets_in().mask_all(junit_properties(record.device, record.rules, rerun))
        # JUnit XML ends a test, and writes its properties, when it gets the teardown's report.
        report.when, report.user_properties = "teardown", properties
        report.outcome, report.longrepr = ("passed", None) if error is None else ("failed", error)

    def _record_of_crash(
        self, cell_id: str, running: _Running | None, status: int | None
    ) -> CellRecord:
        cause = "" if status is None else f" with {cause_of_death(status)}"
        failure = Failure(FailureKind.CRASH, f"the process died{cause}")
        if running is None:
            return CellRecord(cell_id, None, Outcome.CRASHED, failure=failure)
        now = time.monotonic()
        seconds = now - running.began
        if running.limit and now - running.armed >= running.limit - _CLOCK_SLACK_SECONDS:
            message = f"it hung, and its process was ended after {running.limit:g} s"
            failure = Failure(FailureKind.TIMEOUT, message)
        return replace(running.record, outcome=Outcome.CRASHED, failure=failure, seconds=seconds)


def _on(node: Any, what: str) -> str:
    return f"worker {node.gateway.id} on {host_of(node.gateway.spec)}: {what}"


def _difference(ours: Sequence[DeviceInfo], theirs: Sequence[DeviceInfo]) -> tuple[str, str] | None:
    """Return a phrase for each of two workers that shows how their devices differ, if they do."""
    names = [", ".join(device.name for device in side) or "none" for side in (ours, theirs)]
    if names[0] != names[1]:
        return names[0], names[1]
    for one, other in zip(ours, theirs, strict=True):
        for fact in sorted({*one.facts, *other.facts}.difference(_INCIDENTAL_FACTS)):
            if one.facts.get(fact) != other.facts.get(fact):
                first, second = (f"{d.name} with {fact} {d.facts.get(fact)}" for d in (one, other))
                return first, second
    return None
