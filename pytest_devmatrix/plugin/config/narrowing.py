"""The arguments with which a run chooses only some of the tests that it could collect."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

import pytest

_NAMING_TESTS = ("python_files", "python_classes", "python_functions", "testpaths", "norecursedirs")


def narrowing_arguments(config: pytest.Config) -> tuple[str, ...]:
    """Paths of files and folders do not count, since they are also how a whole suite is named."""
    here = config.invocation_params.dir
    ignored = (
        path for path in config.getoption("ignore") or () if os.path.lexists(Path(here, path))
    )
    return (
        *choosing_tests(config),
        *(f"--ignore {shlex.quote(str(path))}" for path in ignored),
        *(f"--ignore-glob {shlex.quote(text)}" for text in config.getoption("ignore_glob") or ()),
    )


def paths_hold_the_suite(config: pytest.Config) -> bool:
    """Whether the paths take in all that pytest collects in the rootdir when it is given none."""
    if config.args_source is pytest.Config.ArgsSource.TESTPATHS:
        return True
    paths = [Path(config.invocation_params.dir, argument).resolve() for argument in config.args]
    usual = [(config.rootpath / each).resolve() for each in config.getini("testpaths") or ["."]]
    return all(any(map(each.is_relative_to, paths)) for each in usual)


def choosing_tests(config: pytest.Config) -> tuple[str, ...]:
    """Those that the list of collected files does not show. They are the same on any machine."""
    overrides = config.getoption("override_ini", None) or ()
    switches = {"--lf": "lf", "--sw": "stepwise"}
    expressions = {"-k": config.getoption("keyword"), "-m": config.getoption("markexpr")}
    return (
        *(f"{flag} {shlex.quote(text)}" for flag, text in expressions.items() if text),
        *(flag for flag, option in switches.items() if config.getoption(option, False)),
        *(f"-o {shlex.quote(text)}" for text in overrides if text.startswith(_NAMING_TESTS)),
        *(["--deselect"] if config.getoption("deselect") else []),
        *(["test ids"] if any("::" in str(arg) for arg in config.args) else []),
    )
