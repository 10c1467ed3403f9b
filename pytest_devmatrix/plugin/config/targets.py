"""What the command line tells pytest to collect, known before anything is imported."""

from __future__ import annotations

import glob
import os
import re
from fnmatch import fnmatch
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

import pytest

from ...core.node_ids import file_of, function_of
from ...shards import Timings
from ...shards.by_files import FileSplit
from .ids import Ids


class Targets:
    """The folders, files and tests in pytest's arguments or ``testpaths``. Files are ids here."""

    def __init__(self, config: pytest.Config, ids: Ids) -> None:
        self._config, self._ids = config, ids

    def named_tests(self) -> list[str]:
        """The arguments that name tests, the same from any working folder."""
        named = zip(self._starts, self._config.args, strict=True)
        return [f"{start}::{arg.partition('::')[2]}" for start, arg in named if "::" in arg]

    def file_split(self, total: int, timings: Timings) -> FileSplit:
        # pytest stops if it cannot find a test that the command line names.
        return FileSplit(total, timings, self._holds, for_all=self._ids.partly_collected())

    def with_our_ids(self, timings: Timings) -> Timings:
        """pytest-split records pytest's ids, which under ``--pyargs`` are not ours."""
        if not self._config.getoption("pyargs"):
            return timings
        files, names_in = cache(self._files_meant_by), cache(self._names_in)

        def homes(id: str) -> list[str]:
            """Two packages may both have ``tests/test_basic.py``; their text tells them apart."""
            if len(found := files(file_of(id))) == 1:
                return found
            name = function_of(id).split("::")[1:2]
            return [file for file in found if names_in(file).issuperset(name)] or found

        tests = {
            file + id.removeprefix(file_of(id)): seconds
            for id, seconds in timings.tests.items()
            for file in homes(id)
        }
        return Timings(tests, timings.setups)

    def _files_meant_by(self, file: str) -> list[str]:
        """pytest starts an id at the rootdir if the package is in it, and else at the argument."""
        if self._holds(file):
            return [file]
        parts = file.split("/")
        candidates = [
            *("/".join(parts[cut:]) for cut in range(1, len(parts))),
            *(f"{start}/{file}" if file else f"{start}.py" for start in self._starts),
        ]
        return list(filter(self._holds, candidates)) or [file]

    def _names_in(self, file: str) -> set[str]:
        path = next(base / file for base in self._ids.bases if (base / file).is_file())
        return set(re.findall(r"\w+", path.read_text("utf-8", errors="replace")))

    def _holds(self, file: str) -> bool:
        """Whether the file exists in a place where this run looks for tests."""
        is_below_a_start = any(
            start == "." or file.removesuffix(".py") == start or file.startswith(f"{start}/")
            for start in self._starts
        )
        return is_below_a_start and any(
            (base / file).is_file() and not self._is_ignored(base, PurePosixPath(file))
            for base in self._ids.bases
        )

    def _is_ignored(self, base: Path, file: PurePosixPath) -> bool:
        paths = [os.path.normpath(base / each) for each in (file, *file.parents[:-1])]
        return any(fnmatch(path, pattern) for pattern in self._ignored for path in paths)

    @cached_property
    def _ignored(self) -> list[str]:
        """``--ignore`` and ``--ignore-glob``, as patterns for absolute paths."""
        option = self._config.option
        return [
            *(glob.escape(str(self._ids.absolute(path))) for path in option.ignore or ()),
            *(str(self._ids.absolute(pattern)) for pattern in option.ignore_glob or ()),
        ]

    @cached_property
    def _starts(self) -> list[str]:
        """The ids of the files and folders that the arguments name, without ``.py``."""
        return [self._ids.of_argument(arg).removesuffix(".py") for arg in self._config.args]
