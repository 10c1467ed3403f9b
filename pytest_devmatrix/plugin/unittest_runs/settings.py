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
_INSTALLED = frozenset(("site-packages", "dist-packages"))
_NO_PYTHONPATH = ("-o", "pythonpath=")
_SIGNS_OF_HOOKS = re.compile(rb"devmatrix|pytest_plugins|import \*")


def runfiles_of(path: Path) -> Path | None:
    """Return the tree of links and copies in which Bazel keeps this path, if it does."""
    return next((folder for folder in (path, *path.parents) if folder.suffix == ".runfiles"), None)


def arguments_for(folder: Path, real_folder: Path, package: str) -> tuple[str, ...]:
    """Return the arguments with which pytest finds the rules for the tests in a folder.

    The tests' files may be links into `real_folder`. `package` is their top-level package.
    """
    # Bazel links only the files that a test lists, so the sources know the project better.
    folders = (real_folder, folder) if runfiles_of(folder) else (folder, real_folder)
    roots = []
    for start in dict.fromkeys(folders):
        is_installed = not runfiles_of(start) and not _INSTALLED.isdisjoint(start.parts)
        pyargs = ["--pyargs", package] if package and is_installed else []
        config = _bare(pyargs) if pyargs else _settings_above(start)
        flags = list(_flags_that_apply(config))
        # A flag names the rules, but does not show where the ids of a link's target start.
        has_a_root = start == folder or str(config.inipath) != os.devnull
        if _has_a_matrix(config, flags if has_a_root else ()):
            return (*_same_settings(config, start, flags), *pyargs, *flags)
        roots.append(str(config.rootpath))
    advice = "add it to the test's data" if runfiles_of(folder) else "put it there"
    raise BadInputError(
        f"use_with_unittest() found no {DEFAULT_MATRICES[0]} in {' or '.join(dict.fromkeys(roots))}"
        f", so the tests would run without their rules; {advice}, or set devmatrix_paths or "
        "PYTEST_ADDOPTS=--dm-matrix=PATH"
    )


def _settings_above(folder: Path) -> pytest.Config:
    config, runfiles = _bare([str(folder)]), runfiles_of(folder)
    if config.inipath is not None and config.inipath.is_relative_to(runfiles or config.inipath):
        return config
    # pytest would go by the working folder, which the test's runner has chosen.
    above = _up_to(runfiles or Path(folder.anchor), folder)
    workspace = next((each for each in above if each.parent == runfiles), config.rootpath)
    root = next(filter(_holds_a_matrix, above), workspace)
    return _bare(["-c", os.devnull, f"--rootdir={root}", str(folder)])


def _same_settings(config: pytest.Config, folder: Path, flags: Sequence[str]) -> list[str]:
    """Return arguments that repeat a bare configuration, with the conftest.py files it needs.

    Such a file may change how tests run, so it is imported only if it may hold our hooks.
    """
    root = config.rootpath
    arguments = ["-c", str(config.inipath or os.devnull), f"--rootdir={root}"]
    if deepest := next(filter(_may_hold_hooks, [*_up_to(root, folder), root]), None):
        return [*arguments, f"--confcutdir={root}", str(deepest)]
    has_plugins = any(flag.startswith("-p") for flag in flags)
    return [*arguments, "--noconftest", *(() if has_plugins else _NO_PYTHONPATH)]


def _up_to(top: Path, folder: Path) -> list[Path]:
    return [each for each in (folder, *folder.parents) if each.is_relative_to(top)]


def _bare(arguments: Sequence[str]) -> pytest.Config:
    """Read the ini file, and import nothing of the project's."""
    return _parsed(["--noconftest", "--disable-plugin-autoload", *_NO_PYTHONPATH, *arguments])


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
        if word.endswith("pytest_devmatrix.plugin"):
            continue  # It is loaded anyway, and pytest refuses a second name for it.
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


def _may_hold_hooks(folder: Path) -> bool:
    file = folder / "conftest.py"
    return file.is_file() and bool(_SIGNS_OF_HOOKS.search(file.read_bytes()))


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
