"""Probing backends side by side, each in a child process that may crash or hang."""

from __future__ import annotations

import faulthandler
import math
import os
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.errors import BadInputError
from .device import Backend
from .inventory import NOT_INSTALLED
from .library import is_builtin
from .probe_child import ProbeResult, broken, examine, one_line, read_report, report

TIMEOUT_VARIABLE = "DEVMATRIX_PROBE_TIMEOUT"
_DEFAULT_TIMEOUT = 120.0
_LONGEST_TIMEOUT = 86_400.0
_POLL_SECONDS = 0.005
# A process that is stuck inside a GPU driver does not die when it is killed.
_SECONDS_TO_DIE = 2.0

# The alarm ends a hung child whose parent was killed.
_BOOTSTRAP = f"""\
import signal, sys
hasattr(signal, "alarm") and signal.alarm(int(sys.argv[4]))
sys.path[:] = sys.argv[5:]
from {__package__}.probe_child import main
main()
"""


@dataclass(frozen=True, slots=True)
class Job:
    backend: Backend
    platforms: tuple[str, ...]
    """Those to try, the CPU first. Only built-in backends can be asked for a part."""
    environment: Mapping[str, str] = field(default_factory=dict)


def probe(jobs: Sequence[Job]) -> dict[str, list[ProbeResult]]:
    """The results of each job, by the name of its backend."""
    limit = _time_limit()
    found: dict[str, list[ProbeResult]] = {}
    apart = []
    for job in jobs:
        backend = job.backend
        if backend.module is not None and not _is_installed(backend.module):
            found[backend.name] = [ProbeResult(None, why=NOT_INSTALLED)]
        elif backend.isolated if is_builtin(backend) else hasattr(os, "fork"):
            apart.append(job)
        else:
            found[backend.name] = list(examine(backend, job.platforms))
    if apart:
        found |= _probe_apart(apart, limit)
    return found


def _time_limit() -> float:
    text = os.environ.get(TIMEOUT_VARIABLE, "").strip()
    with suppress(ValueError):
        if (seconds := float(text or _DEFAULT_TIMEOUT)) > 0:
            return min(seconds, _LONGEST_TIMEOUT)
    raise BadInputError(f"{TIMEOUT_VARIABLE} is {text!r}; give a number of seconds above 0")


def _is_installed(module: str) -> bool:
    try:
        spec = find_spec(module.partition(".")[0])
    except ImportError:
        return False
    except ValueError:
        # It is loaded already, and was made by hand.
        return True
    # Any folder of that name on the path, such as tests/torch/, passes for a namespace package.
    return spec is not None and (spec.origin is not None or "." in module)


def _probe_apart(jobs: Sequence[Job], limit: float) -> dict[str, list[ProbeResult]]:
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(TemporaryDirectory(prefix="devmatrix-", ignore_cleanup_errors=True))
        )
        children = [_Child(job, folder, limit) for job in jobs]
        for child in children:
            stack.callback(child.stop)
            child.start()
        deadline = time.monotonic() + limit
        return {child.job.backend.name: child.results(deadline) for child in children}


class _Child:
    """It writes to files: a pipe would fill, or be held open by a process that it started."""

    def __init__(self, job: Job, folder: Path, limit: float) -> None:
        self.job = job
        self._limit = limit
        self._alarm = math.ceil(limit) + 10
        self._report = folder / f"{job.backend.name}.jsonl"
        self._log = folder / f"{job.backend.name}.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._pid: int | None = None
        self._status: int | None = None
        self._start_error = ""

    def start(self) -> None:
        try:
            with self._log.open("wb") as log:
                start = self._spawn if is_builtin(self.job.backend) else self._fork
                self._pid = start(log.fileno())
        except OSError as error:
            self._start_error = f"cannot start the probe: {error}"

    def _spawn(self, log: int) -> int:
        job = self.job
        shared = job.backend.environment if is_builtin(job.backend) else {}
        kind = type(job.backend)
        name = f"{kind.__module__}:{kind.__name__}"
        arguments = [name, ",".join(job.platforms), self._report, self._alarm]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP, *map(str, [*arguments, *sys.path])],
            env={**os.environ, **shared, **job.environment},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        return self._process.pid

    def _fork(self, log: int) -> int:
        """For a backend that a fresh interpreter could not import, such as a conftest's."""
        with warnings.catch_warnings():
            # Python and libraries warn that the child may deadlock; the time limit covers that.
            warnings.simplefilter("ignore")
            if pid := os.fork():
                return pid
        try:
            os.setsid()
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(self._alarm)
            # pytest points it at the terminal.
            faulthandler.disable()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(log, 1)
            os.dup2(log, 2)
            with open(log, "w", buffering=1, errors="replace") as sys.stdout:
                sys.stderr = sys.stdout
                report(self.job.backend, self.job.platforms, self._report)
        finally:
            os._exit(1)

    def results(self, deadline: float) -> list[ProbeResult]:
        if self._pid is None:
            return [ProbeResult(None, why=broken(self._start_error))]
        self._wait(deadline)
        found, complete = read_report(self._report)
        if complete:
            return found
        why = broken(self._fate())
        if not found or not is_builtin(self.job.backend):
            return [ProbeResult(None, why=why)]
        # It died on the first platform that it has not reported.
        rest = self.job.platforms[len(found) :]
        return [*found, *(ProbeResult(platform, why=why) for platform in rest[:1])]

    def _fate(self) -> str:
        if self._status is None:
            return f"the probe gave no answer in {self._limit:g} s (see {TIMEOUT_VARIABLE})"
        fate = f"the probe exited with status {self._status}"
        with suppress(ValueError):
            fate = f"the probe was killed by {signal.Signals(-self._status).name}"
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - 4096))
            last_words = log.read().decode(errors="replace").strip().splitlines()
        return f"{fate}: {one_line(last_words[-1])}" if last_words else fate

    def _wait(self, deadline: float) -> None:
        while not self._has_ended() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def _has_ended(self) -> bool:
        if self._process is not None:
            self._status = self._process.poll()
        elif self._status is None and self._pid is not None:
            try:
                pid, status = os.waitpid(self._pid, os.WNOHANG)
            except ChildProcessError:
                # SIGCHLD is ignored, so the system has reaped it.
                pid, status = self._pid, 0
            self._status = os.waitstatus_to_exitcode(status) if pid else None
        return self._status is not None

    def stop(self) -> None:
        """End the child and whatever it started."""
        if self._pid is None:
            return
        if not self._has_ended():
            with suppress(OSError):
                os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self._pid, signal.SIGKILL)
        self._wait(time.monotonic() + _SECONDS_TO_DIE)
