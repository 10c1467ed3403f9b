"""A quick stand-in for starting ``python -c``: a fork of a process that has imported pytest."""

import gc
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_OURS = ("plugin.activation", "plugin.run.running", "results", "backends.numpy", "ops.matmul")
_CONTEXT.set_forkserver_preload(["pytest", *(f"pytest_devmatrix.{name}" for name in _OURS)])


class Forked:
    """As much of `subprocess.Popen` as a trial uses. The child runs no ``atexit`` handlers."""

    def __init__(self, command, *, cwd, env, stdout, **_):
        arguments = (command, cwd or Path.cwd(), dict(env or os.environ), stdout.name)
        self._process = _CONTEXT.Process(target=_run, args=arguments)
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill

    def wait(self, timeout):
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise subprocess.TimeoutExpired("pytest", timeout)
        return self._process.exitcode


def _run(command, folder, environment, output):
    gc.freeze()
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    file = os.open(output, os.O_WRONLY)
    os.dup2(file, 1)
    os.dup2(file, 2)
    _, option, code, *arguments = command
    sys.argv = [option, *arguments]
    exec(code, {})
