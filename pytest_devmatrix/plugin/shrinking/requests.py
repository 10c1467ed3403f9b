"""Choosing which failures to shrink, once every test has ended.

A wrong kernel may abort, hang or spoil a device on a smaller call. So no such call is made in a
process that runs tests, nor until the results file is whole. A forked child would not do: it cannot
use CUDA, and it hangs where a library has started threads.
"""

from __future__ import annotations

import os
import sys
from dataclasses import replace

import pytest

from ...core.grouping import grouped
from ...core.records import CellRecord, ShrinkRecord
from ..terminal.failures import FailedChecks

MOST_IN_A_TEST = 3
_MOST_FOR_A_REPORT = 8
"""A report has a square for each dtype, and each should have a smallest call of its own."""


class Shrinking:
    """A plugin for the process that reports: the only one, or xdist's controller."""

    def __init__(self, config: pytest.Config, failed: FailedChecks) -> None:
        self._config, self._failed = config, failed
        # As they are before any test can change them.
        self._environment, self._path = dict(os.environ), list(sys.path)
        self._interrupted = False

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # xdist ends a run under -x with a subclass.
        self._interrupted = excinfo.type in (KeyboardInterrupt, pytest.exit.Exception)

    def run(self, *, has_file: bool) -> list[ShrinkRecord]:
        """Shrink some failures, unless nobody would see what is found."""
        option = self._config.option
        terminal = self._config.pluginmanager.getplugin("terminalreporter")
        is_shown = terminal and option.tbstyle not in ("no", "line") and not option.no_summary
        if self._interrupted or not (is_shown or has_file or option.dm_save):
            return []
        if not (cells := self._chosen(_MOST_FOR_A_REPORT if has_file else MOST_IN_A_TEST)):
            return []
        from .parent import findings

        if terminal is not None:
            terminal.write(
                "\ndevmatrix: looking for smaller failing calls; "
                "Ctrl-C or --dm-no-shrink skips this",
                flush=True,
            )
        seconds = {cell_id: cell.seconds for cell_id, cell in cells.items()}
        found = findings(self._config, seconds, self._environment, self._path)
        records = [replace(record, id=cells[record.id].id) for record in found]
        self._failed.add_shrunk(records)
        return records

    def _chosen(self, most: int) -> dict[str, CellRecord]:
        """Return the simplest failure of each group, and then of each of its dtypes, by their ids.

        Failures that no condition explains may have several causes, so more of them are taken.
        """
        ranked: list[tuple[int, str, CellRecord]] = []
        for group in self._failed.groups():
            able = [(id_, cell) for cell in group.cells if (id_ := self._failed.id_to_shrink(cell))]
            by_dtype = grouped(able, lambda pair: pair[1].axes.get("dtype"))
            firsts = [alike[0] for alike in by_dtype.values()]
            others = [] if group.condition else able[:MOST_IN_A_TEST]
            ranked += ((rank, *pair) for rank, pair in enumerate(dict(firsts + others).items()))
        if not ranked:
            return {}
        from ...diagnosis import test_key

        tests = grouped(sorted(ranked, key=lambda each: each[0]), lambda each: test_key(each[2]))
        return {id_: cell for test in tests.values() for _, id_, cell in test[:most]}
