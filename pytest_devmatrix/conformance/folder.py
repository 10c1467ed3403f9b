"""A plugin that gives `devmatrix conformance` the backends that the current folder defines.

The command loads no ``conftest.py``, since a project's fixtures and hooks would change the suite's
result. But that file is also where a new backend is written, so its devmatrix hooks are taken.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest

from ..plugin.config.options import DEFAULT_MATRICES

_HOOKS = "pytest_devmatrix_"


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    here = early_config.invocation_params.dir
    # A matrix may name the project's ops and parameters, and then it needs their hooks.
    wanted = _HOOKS if early_config.known_args_namespace.dm_matrix else f"{_HOOKS}backends"
    # These are the files that pytest itself loads before it collects.
    for path in (*here.glob("conftest.py"), *sorted(here.glob("test*/conftest.py"))):
        if path.is_file() and os.access(path, os.R_OK) and wanted.encode() in path.read_bytes():
            whole, hooks = vars(_imported(path)), ModuleType(str(path))
            vars(hooks).update({name: whole[name] for name in whole if name.startswith(_HOOKS)})
            early_config.pluginmanager.register(hooks)


def _imported(path: Path) -> ModuleType:
    """Import it as pytest would: as a part of its package, and able to import its neighbours."""
    top = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    name = ".".join(path.relative_to(top).with_suffix("").parts)
    sys.path.insert(0, str(top))
    sys.modules.pop(name, None)
    try:
        return import_module(name)
    except (Exception, pytest.skip.Exception) as error:
        raise pytest.UsageError(
            f"{path} has devmatrix hooks, but importing it raised {type(error).__name__}: {error}; "
            "mend that, or run the built-in suite from another folder"
        ) from None


def pytest_report_header(config: pytest.Config) -> list[str]:
    return [
        f"devmatrix: {name} does not apply to the built-in suite; --dm-matrix {name} would add it"
        for name in DEFAULT_MATRICES
        if (config.invocation_params.dir / name).exists() and not config.option.dm_matrix
    ]
