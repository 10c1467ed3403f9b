"""Where a test is written, whatever name a parametrizer or a subclass has given it."""

from __future__ import annotations

import sys
from pathlib import Path
from types import FunctionType

import pytest

from ...core.node_ids import file_of
from ..config.ids import Ids
from ..parametrizers.wrappers import captured, layers


class Sources:
    def __init__(self, ids: Ids) -> None:
        self._ids = ids
        self._files: dict[str, str | None] = {}
        self._last: tuple[object, tuple[str, ...]] = (None, ())

    def of(self, item: pytest.Item) -> tuple[str, ...]:
        """The value of `Cell.sources`."""
        if not isinstance(item, pytest.Function):
            return getattr(item, "sources", ())
        # The cells of one function come in a row.
        if self._last[0] != (key := (item.parent, item.originalname)):
            assert item.parent is not None
            found = self._find(item)
            says_nothing = found == (f"{self._ids.of(item.parent)}::{item.originalname}",)
            self._last = key, () if says_nothing else found
        return self._last[1]

    def _find(self, item: pytest.Function) -> tuple[str, ...]:
        assert item.parent is not None
        self._files[item.module.__name__] = file_of(self._ids.of(item.parent))
        classes = [] if item.cls is None else item.cls.__mro__[:-1]
        name = item.originalname
        written = _as_written(getattr(item.cls or item.module, name, None), name, classes)
        owners = [cls for cls in classes if written and _is_written_in(written, cls)]
        owner = owners[-1] if owners else next((c for c in classes if name in vars(c)), None)
        found = []
        if written is not None:
            found.append(self._named(written.__module__, written.__qualname__))
            if not name.startswith(written.__qualname__.rpartition(".")[2]):
                # `test_b = helper` writes a test too.
                found.append(f"{self._ids.of(item.parent)}::{name}")
            name = written.__qualname__.rpartition(".")[2] if owners else name
        elif owner is None:
            found.append(f"{self._ids.of(item.parent)}::{name}")
        heirs = [cls for cls in classes if owner in cls.__mro__]
        found += [self._named(c.__module__, f"{c.__qualname__}.{name}") for c in reversed(heirs)]
        found += [self._named(c.__module__, c.__qualname__) for c in classes if c not in heirs]
        return tuple(dict.fromkeys(filter(None, found)))

    def _named(self, module: str, qualified_name: str) -> str | None:
        parts = [part for part in qualified_name.split(".") if part != "<locals>"]
        # A generated class may have a name that nobody could have written.
        if not all(map(str.isidentifier, parts)) or (file := self._file(module)) is None:
            return None
        return "::".join([file, *parts])

    def _file(self, module: str) -> str | None:
        """``None`` for the standard library and installed packages, unless they are under test."""
        if module not in self._files:
            path = getattr(sys.modules.get(module), "__file__", None)
            file = self._ids.of_path(Path(path)) if path else ".."
            is_outside = not {"..", "site-packages", "dist-packages"}.isdisjoint(file.split("/"))
            is_standard = module.partition(".")[0] in ("unittest", "typing", "abc")
            self._files[module] = None if is_outside or is_standard else file
        return self._files[module]


def _is_written_in(function: FunctionType, cls: type) -> bool:
    owner = function.__qualname__.rpartition(".")[0]
    return (owner, function.__module__) == (cls.__qualname__, cls.__module__)


def _as_written(
    test: object, name: str, classes: tuple[type, ...] | list[type]
) -> FunctionType | None:
    """The function behind the decorators; ``None`` if a factory made the test."""

    def is_written(function: FunctionType) -> bool:
        own_name = function.__qualname__.rpartition(".")[2]
        if not own_name.isidentifier():
            return False
        is_local = "<locals>" in function.__qualname__
        return not is_local or any(_is_written_in(function, cls) for cls in classes)

    around = layers(test)
    if (found := next(filter(is_written, reversed(around)), None)) is not None:
        return found
    # A decorator that does not use functools.wraps still holds the test in its closure.
    for function in around:
        for inner in (f for value in captured(function).values() for f in layers(value)):
            if is_written(inner) and name.startswith(inner.__name__):
                return inner
            if inner not in around:
                around.append(inner)
    return None
