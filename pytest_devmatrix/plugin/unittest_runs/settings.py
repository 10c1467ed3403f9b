"""Finding the settings of a test file's project, with no command line to go by."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import pytest

from ...core.errors import BadInputError
from .. import compat
from ..config.earlier_results import raw_arguments
from ..config.options import DEFAULT_MATRICES, with_values_joined

_FLAGS_THAT_APPLY = ("--dm-matrix=", "--dm-device=")
_MAY_HOLD_HOOKS = re.compile(rb"devmatrix|pytest_plugins|import \*")


def runfiles_of(path: Path) -> Path | None:
    """Return the tree of links and copies in which Bazel runs this file, if it does."""
    return next((folder for folder in path.parents if folder.suffix == ".runfiles"), None)


def arguments_for(folder: Path, real_folder: Path, package: str) -> tuple[str, ...]:
    """Return the arguments with which pytest finds the rules for the tests in a folder.

    The tests' files may be links into `real_folder`. `package` is their top-level package.
    """
    # Bazel links only the files that a test lists, so the sources know the project better.
    folders = (real_folder, folder) if runfiles_of(folder) else (folder, real_folder)
    roots = []
    for start in dict.fromkeys(folders):
        config, place = _settings_above(start, package)
        flags = list(_flags_that_apply(config))
        if _has_a_matrix(config, flags):
            root = config.rootpath
            hooks = () if _has_hooks(start, root) else ("--noconftest",)
            ini = ("-c", str(config.inipath or os.devnull))
            return (*ini, f"--rootdir={root}", f"--confcutdir={root}", *place, *flags, *hooks)
        roots.append(str(config.rootpath))
    advice = "add it to the test's data" if runfiles_of(folder) else "put it there"
    raise BadInputError(
        f"use_with_unittest() found no {DEFAULT_MATRICES[0]} in {' or '.join(dict.fromkeys(roots))}"
        f", so the tests would run without their rules; {advice}, or set devmatrix_paths or "
        "PYTEST_ADDOPTS=--dm-matrix=PATH"
    )


def _settings_above(folder: Path, package: str) -> tuple[pytest.Config, list[str]]:
    """Return pytest's bare settings for a folder, and the arguments that name its tests."""
    runfiles = runfiles_of(folder / "_")
    if package and not runfiles and {"site-packages", "dist-packages"} & set(folder.parts):
        return _bare(["--pyargs", package]), ["--pyargs", package]
    config = _bare([str(folder)])
    ini = config.inipath
    if ini is None or (runfiles and not ini.is_relative_to(runfiles)):
        # pytest would go by the working folder, which the test's runner has chosen.
        above = (f for f in (folder, *folder.parents) if f.is_relative_to(runfiles or f))
        root = next(filter(_holds_a_matrix, above), folder if runfiles else config.rootpath)
        config = _bare(["-c", os.devnull, f"--rootdir={root}", str(folder)])
    return config, [str(folder)]


def _bare(arguments: Sequence[str]) -> pytest.Config:
    return _parsed(["--noconftest", "--disable-plugin-autoload", *arguments])


def _parsed(arguments: Sequence[str]) -> pytest.Config:
    quiet = ["--assert=plain", "--capture=no", "-o", "required_plugins=", "-o", "testpaths="]
    try:
        return compat.config_for_unittest([*quiet, *arguments])
    except (pytest.UsageError, ImportError) as error:
        raise BadInputError(str(error)) from None
    except compat.ConftestImportFailure as error:
        raise BadInputError(f"cannot import a conftest.py: {error}") from None


def _flags_that_apply(config: pytest.Config) -> Iterator[str]:
    """Yield those of ``addopts`` and ``PYTEST_ADDOPTS`` that choose rules, devices or plugins."""
    for before, word in pairwise(["", *with_values_joined(raw_arguments(config))]):
        if before == "-p":
            yield f"-p{word}"
        elif (path := word.removeprefix("--dm-matrix=")) != word and not Path(path).exists():
            # The test's runner may have left the rootdir, where pytest is usually started.
            moved = config.rootpath / path
            yield f"--dm-matrix={moved}" if path and moved.exists() else word
        elif word != "-p" and word.startswith(("-p", *_FLAGS_THAT_APPLY)):
            yield word


def _holds_a_matrix(folder: Path) -> bool:
    return any((folder / name).exists() for name in DEFAULT_MATRICES)


def _has_a_matrix(config: pytest.Config, flags: Sequence[str]) -> bool:
    is_named = config.getini("devmatrix_paths") or any("--dm-matrix=" in flag for flag in flags)
    return bool(is_named) or _holds_a_matrix(config.rootpath)


def _has_hooks(folder: Path, root: Path) -> bool:
    """A conftest.py may change how tests run, so it is imported only if it may hold our hooks."""
    files = (f / "conftest.py" for f in (folder, *folder.parents) if f.is_relative_to(root))
    return any(file.is_file() and _MAY_HOLD_HOOKS.search(file.read_bytes()) for file in files)


def open_config(arguments: Sequence[str]) -> pytest.Config:
    """Configure pytest with only the plugins that extend ours, so that no other one acts."""
    config = _parsed(arguments)
    manager = config.pluginmanager
    for name, plugin in manager.list_name_plugin():
        hooks = (hook.name for hook in manager.get_hookcallers(plugin) or ())
        extends = any(hook.startswith("pytest_devmatrix_") for hook in hooks)
        if plugin is not None and not extends and not name.endswith("conftest.py"):
            manager.unregister(plugin)
    compat.configure(config)
    return config
