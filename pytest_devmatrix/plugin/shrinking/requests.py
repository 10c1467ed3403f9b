"""Noting which failures to shrink, and adding what is found to their reports.

A wrong kernel may abort, hang or spoil a device on a smaller call. So no such call is made in a
process that runs tests, nor until every test has ended and the results are written. A forked child
would not do: it cannot use CUDA, and it hangs where a library has started threads.
"""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

from ...core.node_ids import function_of
from ..config.options import SHRINKABLE

MOST_IN_A_TEST = 3


class Shrinking:
    """A plugin for the process that reports: the only one, or xdist's controller."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        # As they are before any test can change them.
        self._environment, self._path = dict(os.environ), list(sys.path)
        self._reports: dict[str, pytest.TestReport] = {}
        self._count: Counter[str] = Counter()
        self._interrupted = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and (cell := getattr(report, SHRINKABLE, None)) is not None:
            self._count[function_of(cell)] += 1
            if self._count[function_of(cell)] <= MOST_IN_A_TEST:
                self._reports[cell] = report

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # xdist ends a run under -x with a subclass.
        self._interrupted = excinfo.type in (KeyboardInterrupt, pytest.exit.Exception)

    # Outermost, since pytest prints the failures in this hook.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter
    ) -> Generator[None, None, None]:
        option = self._config.option
        is_wanted = option.tbstyle not in ("no", "line") or option.dm_save
        if self._reports and is_wanted and not self._interrupted:
            from .parent import findings

            terminalreporter.write_line(
                "devmatrix: looking for smaller failing calls; Ctrl-C or --dm-no-shrink skips this"
            )
            terminalreporter.flush()
            seconds = {cell: report.duration for cell, report in self._reports.items()}
            for cell, text in findings(self._config, seconds, self._environment, self._path):
                _add(self._reports[cell], text)
        return (yield)


def _add(report: pytest.TestReport, text: str) -> None:
    failure: Any = report.longrepr
    if hasattr(failure, "addsection"):
        failure.addsection("shrinking", text)
    else:
        report.longrepr = f"{failure}\n{text}"
