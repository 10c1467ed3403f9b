"""Emptying the results of an earlier run, before anything can keep this one from starting.

Otherwise a run that stops at a usage error, a broken conftest.py or a missing device would leave
a file that looks like this run's result.
"""

from __future__ import annotations

import os
import shlex
from contextlib import suppress
from pathlib import Path

import pytest

from .options import with_values_joined

_FLAG = "--dm-results="
_NO_RUN = frozenset(("-h", "--help", "-V", "--version", "--markers", "--cache-show"))


def empty_earlier_results(config: pytest.Config) -> None:
    """It reads the arguments itself, since pytest has yet to parse them and may refuse to."""
    args: list[str] = []
    # A plugin that is handed to pytest.main comes before the ini file is known.
    with suppress(ValueError, AttributeError):
        args += config.getini("addopts")
    with suppress(ValueError):
        args += shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    args += map(str, config.invocation_params.args)
    named = [arg.removeprefix(_FLAG) for arg in with_values_joined(args) if arg.startswith(_FLAG)]
    # An xdist worker gets its controller's arguments.
    if named and _NO_RUN.isdisjoint(args) and "PYTEST_XDIST_WORKER" not in os.environ:
        _empty(config, named[-1])


def empty_results_missed(config: pytest.Config) -> None:
    """At the start of the session, empty a file that the raw arguments did not show.

    It may be named in an ``@file``, or the run may have inherited a worker's environment.
    """
    if (name := config.getoption("dm_results")) and not hasattr(config, "workerinput"):
        _empty(config, name)


def _empty(config: pytest.Config, name: str) -> None:
    from ...model.errors import BadInputError
    from ...model.outputs import OutputKind, check_output

    # If the file may not be written, the run says so when it starts.
    with suppress(BadInputError, OSError, RuntimeError):
        path = Path(os.path.normpath(config.invocation_params.dir / Path(name).expanduser()))
        if path.is_file():
            check_output(path, OutputKind.RESULTS)
            path.write_bytes(b"")
