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
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.device import EXTENSION
from ..core.errors import BadInputError
from .device import Backend
from .drivers import may_have
from .inventory import NO_DEVICE, NOT_INSTALLED
from .library import is_builtin
from .probe_cache import ProbeCache
from .probe_child import (
    Loaded,
    ProbeResult,
    broken,
    examine,
    one_line,
    read_loaded,
    read_report,
    report,
)

TIMEOUT_VARIABLE = "DEVMATRIX_PROBE_TIMEOUT"
_DEFAULT_TIMEOUT = 120.0
_LONGEST_TIMEOUT = 86_400.0
_POLL_SECONDS = 0.005
# A process that is stuck inside a GPU driver does not die when it is killed.
_SECONDS_TO_DIE = 2.0
# A fork can deadlock on a lock that another thread held, so a fresh interpreter soon takes over.
_SECONDS_FOR_A_FORK = 15.0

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


def probe(jobs: Sequence[Job], cache: ProbeCache | None = None) -> dict[str, list[ProbeResult]]:
    """The results of each job, by the name of its backend."""
    limit = _time_limit()
    found: dict[str, list[ProbeResult]] = {}
    apart = []
    for job in jobs:
        backend = job.backend
        if backend.module is not None and not _is_installed(backend.module):
            found[backend.name] = [ProbeResult(None, why=NOT_INSTALLED)]
        elif not (backend.isolated if is_builtin(backend) else hasattr(os, "fork")):
            found[backend.name] = list(examine(backend, job.platforms))
        elif cache and is_builtin(backend) and (kept := cache.take(backend.name, job.platforms)):
            found[backend.name] = kept
        else:
            apart.append(job)
    if apart:
        found |= _probe_apart(apart, limit, cache)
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


def _probe_apart(
    jobs: Sequence[Job], limit: float, cache: ProbeCache | None
) -> dict[str, list[ProbeResult]]:
    started, found = time.time_ns(), {}
    with ExitStack() as stack:

        def start(job: Job, limit: float, *, forks: bool) -> _Child:
            folder = TemporaryDirectory(prefix="devmatrix-", ignore_cleanup_errors=True)
            child = _Child(job, Path(stack.enter_context(folder)), limit, forks=forks)
            stack.callback(child.stop)
            child.start()
            return child

        children = [
            start(job, min(limit, _SECONDS_FOR_A_FORK), forks=True)
            if _can_reuse_import(job)
            else start(job, limit, forks=not is_builtin(job.backend))
            for job in jobs
        ]
        for child in children:
            job, results = child.job, child.results()
            if child.forks and is_builtin(job.backend) and any(map(_may_be_due_to_fork, results)):
                child.stop()
                child = start(job, limit, forks=False)
                results = child.results()
            if cache is not None and (loaded := child.loaded()) is not None:
                cache.offer(job.backend.name, results, loaded, started)
            found[job.backend.name] = results
    return found


def _can_reuse_import(job: Job) -> bool:
    """Whether a fork of this process can probe a built-in library without importing it again."""
    backend = job.backend
    if sys.platform != "linux" or not (is_builtin(backend) and backend.survives_fork):
        return False
    # An extension may have started its driver, and the loaded module may be a project's mock.
    file = getattr(sys.modules.get(backend.module), "__file__", None)
    installed = PathFinder.find_spec(backend.module)
    is_real = file is not None and installed is not None and installed.origin == file
    return is_real and EXTENSION not in job.platforms


def _may_be_due_to_fork(result: ProbeResult) -> bool:
    """A driver that this process has started fails in its forks, though it is sound."""
    return result.why is not None and (result.why != NO_DEVICE or may_have(str(result.platform)))


class _Child:
    """It writes to files: a pipe would fill, or be held open by a process that it started."""

    def __init__(self, job: Job, folder: Path, limit: float, *, forks: bool) -> None:
        self.job, self.forks = job, forks
        self._limit, self._deadline = limit, time.monotonic() + limit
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
                start = self._fork if self.forks else self._spawn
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
        """For a library that is loaded, or a backend that only this process can import."""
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
                report(self.job.backend, self.job.platforms, self._report, is_fresh=False)
        finally:
            os._exit(1)

    def results(self) -> list[ProbeResult]:
        if self._pid is None:
            return [ProbeResult(None, why=broken(self._start_error))]
        self._wait(self._deadline)
        found, complete = read_report(self._report)
        if complete:
            return found
        why = broken(self._fate())
        if not found or not is_builtin(self.job.backend):
            return [ProbeResult(None, why=why)]
        # It died on the first platform that it has not reported.
        rest = self.job.platforms[len(found) :]
        return [*found, *(ProbeResult(platform, why=why) for platform in rest[:1])]

    def loaded(self) -> Loaded | None:
        return read_loaded(self._report)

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
        self._pid = None
