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
_NO_RUN = frozenset(
    (
        *("-h", "--help", "-V", "-VV", "--version", "--markers", "--cache-show"),
        *("--collect-only", "--collectonly", "--co", "--fixtures", "--funcargs"),
        *("--fixtures-per-test", "--setup-only", "--setuponly", "--setup-plan", "--setupplan"),
    )
)
_OPTIONS_OF_NO_RUN = ("collectonly", "showfixtures", "show_fixtures_per_test", "setuponly")


def may_write(config: pytest.Config, path: Path) -> bool:
    """A run that only collects writes nothing but a new file that its command line names."""
    if _runs_tests(config):
        return True
    args = with_values_joined(list(map(str, config.invocation_params.args)))
    return any(arg.startswith(_FLAG) for arg in args) and not path.exists()


def _runs_tests(config: pytest.Config) -> bool:
    """False if pytest only lists tests or fixtures."""
    return not any(config.getoption(name, False) for name in _OPTIONS_OF_NO_RUN)


def raw_arguments(config: pytest.Config) -> list[str]:
    """The arguments before pytest has parsed them, which it may yet refuse to do."""
    args: list[str] = []
    # A plugin that is handed to pytest.main comes before the ini file is known.
    with suppress(ValueError, AttributeError):
        args += config.getini("addopts")
    with suppress(ValueError):
        args += shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    return [*args, *map(str, config.invocation_params.args)]


def empty_earlier_results(config: pytest.Config, args: list[str]) -> None:
    named = [arg.removeprefix(_FLAG) for arg in with_values_joined(args) if arg.startswith(_FLAG)]
    # An @file may hold any flag.
    may_not_run = any(arg.partition("=")[0] in _NO_RUN or arg.startswith("@") for arg in args)
    # An xdist worker gets its controller's arguments.
    if named and not may_not_run and "PYTEST_XDIST_WORKER" not in os.environ:
        _empty(config, named[-1])


def empty_results_missed(config: pytest.Config) -> None:
    """At the start of the session, empty a file that the raw arguments did not show.

    It may be named in an ``@file``, or the run may have inherited a worker's environment.
    """
    name = config.getoption("dm_results")
    if name and _runs_tests(config) and not hasattr(config, "workerinput"):
        _empty(config, name)


def _empty(config: pytest.Config, name: str) -> None:
    from ...core.errors import BadInputError
    from ...core.outputs import OutputKind, check_output
    from ...results.locking import locked

    # If the file may not be written, the run says so when it starts.
    with suppress(BadInputError, OSError, RuntimeError):
        path = Path(os.path.normpath(config.invocation_params.dir / Path(name).expanduser()))
        if path.is_file():
            check_output(path, OutputKind.RESULTS)
            with locked(path):
                path.write_bytes(b"")
