"""One of an audit's runs, in a child pytest. After a crash or a hang, a new child runs the rest."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytest

from .. import results
from ..core.errors import BadInputError
from ..core.status import Outcome
from ..plugin import trial_hooks as plugin
from ..plugin.config.trial import Trial
from ..results import CellRecord, Failure, FailureKind, ModuleRecord, Run, RunRecord
from . import selection_hooks

Progress = Callable[[str, int, int | None], None]
"""Is given the title of a step, the number of cells done, and the number in all."""

# What faulthandler and pytest-timeout's thread print before they end a process.
_TIMED_OUT = re.compile(r"Timeout \(\d+:\d\d:\d\d[.\d]*\)!|\+ Timeout \+")
_NO_FAILURE = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
_POLL_SECONDS = 0.2
_LINES_SHOWN = 25


@dataclass(slots=True)
class Seen:
    """All that the processes of one trial recorded."""

    header: RunRecord | None = None
    cells: dict[str, CellRecord] = field(default_factory=dict)
    modules: dict[str, ModuleRecord] = field(default_factory=dict)
    fatal: dict[str, Failure] = field(default_factory=dict)
    """The modules whose import ended a process."""
    selection: dict[str, list[str]] = field(default_factory=dict)
    deselected: dict[str, list[str]] = field(default_factory=dict)
    """The tests that pytest deselected, each with the ids of the rules that match it."""
    is_whole: bool = False
    """The command line's paths hold the whole suite."""
    failed: bool = False
    """The last process ended with a failing exit status."""


@dataclass(frozen=True, slots=True)
class _Ended:
    run: Run | None
    started: list[str]
    places: list[dict[str, Any]]
    selection: dict[str, list[str]]
    left_out: dict[str, Any]
    output: str
    status: int


@dataclass(frozen=True, slots=True)
class Pytest:
    arguments: Sequence[str]
    timeout: float
    has_cache: bool
    progress: Progress

    def with_full_cases(self) -> Pytest:
        """The flag comes first, so that a ``--dm-cases`` of the user's wins."""
        return replace(self, arguments=("--dm-cases=full", *self.arguments))

    def run(self, trial: Trial, title: str) -> Seen:
        seen = Seen()
        while True:
            done = (*trial.done, *seen.cells, *seen.fatal)
            ended = self._process(replace(trial, done=done, timeout=self.timeout), title)
            if ended.status == pytest.ExitCode.USAGE_ERROR and "ERROR: " in ended.output:
                raise BadInputError(_trouble(ended))
            if ended.run is None:
                modules = {place["module"] for place in ended.places if "module" in place}
                if modules <= seen.fatal.keys():
                    raise BadInputError(_trouble(ended))
                seen.fatal |= dict.fromkeys(modules, self._death(ended))
                continue
            seen.header, seen.selection = seen.header or ended.run.header, ended.selection
            seen.deselected |= ended.left_out.get("deselected", {})
            seen.is_whole = ended.left_out.get("whole", False)
            seen.modules |= {module.id: module for module in ended.run.modules}
            seen.cells |= {r.id: r for r in ended.run.cells if r.outcome is not Outcome.NOT_RUN}
            seen.cells |= self._lost(ended, seen)
            if all(cell_id in seen.cells for cell_id in ended.run.header.planned):
                seen.failed = ended.status not in _NO_FAILURE
                return seen
            if len(trial.done) + len(seen.cells) + len(seen.fatal) == len(done):
                raise BadInputError(_trouble(ended))

    def _lost(self, ended: _Ended, seen: Seen) -> dict[str, CellRecord]:
        """The cells that began and left no outcome."""
        before = [results.decode_cell(place["cell"]) for place in ended.places if "cell" in place]
        known = {record.id: record for record in before}
        return {
            cell_id: replace(
                known.get(cell_id) or CellRecord(cell_id, None, Outcome.CRASHED),
                outcome=Outcome.CRASHED,
                failure=self._death(ended),
            )
            for cell_id in ended.started
            if cell_id not in seen.cells
        }

    def _death(self, ended: _Ended) -> Failure:
        if ended.status == 1 and _TIMED_OUT.search(ended.output):
            return Failure(FailureKind.TIMEOUT, "it ran past the time limit")
        cause = f"exit status {ended.status}"
        with suppress(ValueError):
            cause = signal.Signals(-ended.status).name
        return Failure(FailureKind.CRASH, f"the process ended with {cause}")

    def _process(self, trial: Trial, title: str) -> _Ended:
        with tempfile.TemporaryDirectory(prefix="devmatrix-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            (folder / "trial.json").write_text(trial.to_json())
            log, path = folder / "output", folder / "results.jsonl"
            tail = _Tail(path)
            with _running(self._command(folder), log) as process:
                while process.returncode is None:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_POLL_SECONDS)
                    tail.catch_up()
                    total = None if tail.planned is None else len(trial.done) + tail.planned
                    self.progress(title, len(trial.done) + tail.finished, total)
            return _Ended(
                run=None if tail.planned is None else results.read(path)[0],
                started=tail.started,
                places=list(map(_json_in, folder.glob(plugin.PLACES))),
                selection=_json_in(folder / plugin.SELECTION),
                left_out=_json_in(folder / selection_hooks.LEFT_OUT),
                output=log.read_bytes()[-200_000:].decode(errors="replace"),
                status=process.returncode,
            )

    def _command(self, folder: Path) -> list[str]:
        # As with the `pytest` script, the working folder must not shadow an installed package.
        imports_from_here = bool({"", str(Path.cwd())}.intersection(sys.path))
        return [
            *(sys.executable, *([] if imports_from_here else ["-P"]), "-m", "pytest"),
            *("-p", "devmatrix", "-p", plugin.__name__, "-p", selection_hooks.__name__),
            *self.arguments,
            *(["-o", f"cache_dir={folder / 'cache'}"] if self.has_cache else []),
            f"--dm-trial={folder / 'trial.json'}",
            f"--dm-results={folder / 'results.jsonl'}",
            *("--tb=no", "--color=no"),
        ]


@contextmanager
def _running(command: Sequence[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """On leaving, end the process and all that it started: a hung child may hold the device."""
    # A file, not a pipe, which a test's own child processes could hold open.
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield process
    finally:
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()


@contextmanager
def ending_with_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into an exit that unwinds the stack, so that children are ended."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    caught = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        caught = []
    for number in caught:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


class _Tail:
    """Follows a results file as it grows."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0
        self.planned: int | None = None
        self.started: list[str] = []
        self.finished = 0

    def catch_up(self) -> None:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                self._take(json.loads(line))

    def _take(self, data: dict[str, Any]) -> None:
        if data["kind"] == "run":
            self.planned = len(data["planned"])
        elif data["kind"] == "start":
            self.started.append(data["id"])
        self.finished += data["kind"] == "cell"


def _json_in(path: Path) -> dict[str, Any]:
    try:
        data: dict[str, Any] = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return data


def _trouble(ended: _Ended) -> str:
    lines = [line for line in ended.output.splitlines() if line.strip()]
    first = next((at for at, line in enumerate(lines) if line.startswith("ERROR: ")), None)
    if first is not None:
        return "\n".join(lines[first : first + _LINES_SHOWN]).removeprefix("ERROR: ")
    shown = "\n".join(lines[-_LINES_SHOWN:])
    return f"pytest ran no test and ended with exit status {ended.status}:\n{shown}"
