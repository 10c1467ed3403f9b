"""Running one of an audit's trials to its end. After a crash or a hang, a new process goes on."""

from __future__ import annotations

import json
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from .. import results
from ..core.deaths import cause_of_death
from ..core.errors import BadInputError
from ..core.status import Outcome
from ..plugin.config.trial import Trial
from ..plugin.trial_hooks import PLACES, SELECTION, Selection
from ..plugin.trial_process import RESULTS, ChildPytest
from ..results import CellRecord, Failure, FailureKind, ModuleRecord, RunRecord
from ..results.codec import decode

# faulthandler and pytest-timeout's thread print this before they end a process.
_TIMED_OUT = re.compile(r"Timeout \(\d+:\d\d:\d\d[.\d]*\)!|\+ Timeout \+")
_NO_FAILURE = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
_LINES_SHOWN = 25


@dataclass(slots=True)
class TrialResults:
    """All that the processes of one trial recorded."""

    header: RunRecord | None = None
    cells: dict[str, CellRecord] = field(default_factory=dict)
    modules: dict[str, ModuleRecord] = field(default_factory=dict)
    fatal: dict[str, Failure] = field(default_factory=dict)
    """The modules whose import ended a process."""
    selection: Selection = field(default_factory=Selection)
    failed: bool = False
    """Whether the last process ended with a failing exit status."""


@dataclass(frozen=True, slots=True)
class TrialRunner:
    child: ChildPytest
    timeout: float
    has_cache: bool
    progress: Callable[[str, int, int | None], None]
    """Is given the title of a trial, the number of cells done, and the number in all."""

    def with_full_cases(self) -> TrialRunner:
        """Return a runner of the ``full`` cases, unless the user gave ``--dm-cases``."""
        arguments = ("--dm-cases=full", *self.child.arguments)
        return replace(self, child=replace(self.child, arguments=arguments))

    def run(self, trial: Trial, title: str) -> TrialResults:
        found = TrialResults()
        while True:
            done = (*trial.done, *found.cells, *found.fatal)
            rest = replace(trial, done=done, timeout=self.timeout)
            with TemporaryDirectory(prefix="devmatrix-", ignore_cleanup_errors=True) as folder:
                if self._run_process(rest, Path(folder), title, found):
                    return found

    def _run_process(self, trial: Trial, folder: Path, title: str, found: TrialResults) -> bool:
        """Add what one process records to `found`, and return whether the trial is complete."""
        tail, known = _Tail(folder / RESULTS), len(found.cells) + len(found.fatal)

        def show_progress() -> bool:
            tail.catch_up()
            total = None if tail.planned is None else len(trial.done) + tail.planned
            self.progress(title, len(trial.done) + tail.finished, total)
            return True

        options = ["-p", "devmatrix", "--tb=no", "--color=no"]
        options += ["-o", f"cache_dir={folder / 'cache'}"] if self.has_cache else []
        status, output = self.child.run(trial, folder, options, show_progress)
        assert status is not None
        if status == pytest.ExitCode.USAGE_ERROR and "ERROR: " in output:
            raise BadInputError(_why_nothing_ran(status, output))

        places, death = list(map(_json_in, folder.glob(PLACES))), _failure_of_death(status, output)
        if tail.planned is None:
            found.fatal |= {place["module"]: death for place in places if "module" in place}
        else:
            run = results.read(folder / RESULTS)[0]
            found.header = found.header or run.header
            found.selection = Selection(**_json_in(folder / SELECTION))
            found.modules |= {module.id: module for module in run.modules}
            found.cells |= {r.id: r for r in run.cells if r.outcome is not Outcome.NOT_RUN}
            # A cell that began and left no outcome is the one that ended the process.
            begun = [CellRecord(cell_id, None, Outcome.CRASHED) for cell_id in tail.started]
            begun += [decode(place["cell"], CellRecord) for place in places if "cell" in place]
            unfinished = set(tail.started) - found.cells.keys()
            lost = (record for record in begun if record.id in unfinished)
            found.cells |= {r.id: replace(r, outcome=Outcome.CRASHED, failure=death) for r in lost}
            found.failed = status not in _NO_FAILURE
            if all(cell_id in found.cells for cell_id in run.header.planned):
                return True
        if len(found.cells) + len(found.fatal) == known:
            raise BadInputError(_why_nothing_ran(status, output))
        return False


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into an exit that unwinds the stack, so that children are ended."""
    with ExitStack() as stack:
        for number in signal.Signals:
            if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, lambda received, _: sys.exit(128 + received))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


class _Tail:
    """Counts the cells of a results file as it grows."""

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
                match json.loads(line):
                    case {"kind": "run", "planned": planned}:
                        self.planned = len(planned)
                    case {"kind": "start", "id": cell_id}:
                        self.started.append(cell_id)
                    case {"kind": "cell"}:
                        self.finished += 1


def _json_in(path: Path) -> Any:
    """Return what the file holds, or an empty mapping if its process died before writing it."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}


def _failure_of_death(status: int, output: str) -> Failure:
    if status == 1 and _TIMED_OUT.search(output):
        return Failure(FailureKind.TIMEOUT, "it ran past the time limit")
    return Failure(FailureKind.CRASH, f"the process ended with {cause_of_death(status)}")


def _why_nothing_ran(status: int, output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()]
    first = next((at for at, line in enumerate(lines) if line.startswith("ERROR: ")), None)
    if first is not None:
        return "\n".join(lines[first : first + _LINES_SHOWN]).removeprefix("ERROR: ")
    shown = "\n".join(lines[-_LINES_SHOWN:])
    return f"pytest ran no test and ended with exit status {status}:\n{shown}"
