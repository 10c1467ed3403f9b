"""A `unittest.TestCase` as the item that pytest would collect for it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from unittest import TestCase, TestLoader

import pytest

from .. import compat
from ..collect.cells import Cells
from ..collect.sources import Sources
from ..config.ids import Ids
from ..config.project import Project
from .settings import runfiles_of

LOADED_FROM = "_devmatrix_module"
"""The attribute of a test that holds the name of the module in which the loader found it."""


@cache
def file_of_module(module: ModuleType) -> Path:
    return Path(getattr(module, "__file__", None) or f"{module.__name__}.py").absolute()


def module_of(test: TestCase) -> ModuleType:
    """Return the module that names a test's id. It may have imported the class from another."""
    main, cls = sys.modules["__main__"], type(test)
    name = vars(test).get(LOADED_FROM) or ("__main__" if _names_in(main, cls) else cls.__module__)
    return sys.modules.get(name, main)


def _names_in(module: ModuleType, cls: type) -> list[str]:
    return [name for name, value in list(vars(module).items()) if value is cls]


@cache
def _target_of(path: Path) -> Path:
    return path.resolve() if runfiles_of(path) else path


class _RunfilesIds(Ids):
    def of_path(self, path: Path) -> str:
        """Bazel's links may lie inside the project, below ``bazel-bin``."""
        target = _target_of(path)
        leads_home = target != path and target.is_relative_to(self.bases[0].resolve())
        return super().of_path(target if leads_home else path)


class TestCaseCells(Cells):
    """It makes an item only when one is needed, since a run may take one test of thousands."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.ids = _RunfilesIds(project.config)
        self.sources = Sources(self.ids)
        self._session = pytest.Session.from_config(project.config)
        self._classes: dict[tuple[ModuleType, type], pytest.Class] = {}

    def item_of(self, test: TestCase) -> pytest.Function:
        module, cls = key = module_of(test), type(test)
        if key not in self._classes:
            path = file_of_module(module)
            file = pytest.Module.from_parent(self._session, path=path, nodeid=path.name)
            compat.give_object(file, module)
            names = _names_in(module, cls)
            name = cls.__name__ if cls.__name__ in names or not names else names[0]
            self._classes[key] = pytest.Class.from_parent(file, name=name)
            compat.give_object(self._classes[key], cls)
        return compat.method_item(self._classes[key], test, compat.method_name(test))

    def siblings(self, item: pytest.Item) -> Sequence[pytest.Item]:
        function, bracket, _ = item.name.partition("[")
        if not bracket:
            return [item]
        assert isinstance(item, pytest.Function)
        assert isinstance(item.parent, pytest.Class)
        names = TestLoader().getTestCaseNames(item.cls)
        alike = (name for name in names if name.partition("[")[0] == function)
        return [compat.method_item(item.parent, item.instance, name) for name in alike]
