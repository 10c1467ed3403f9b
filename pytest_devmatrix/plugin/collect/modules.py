"""What became of a module that gave no tests, and why."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from ...core.node_ids import file_of
from ...core.one_line import without_colours
from ...core.records import BY_NAMES, Ask
from ...matrix import Verdict
from ...matrix.analysis.whole_modules import verdict_on_all_below
from .. import compat
from ..config.options import MARKER
from .cells import Cells
from .unimported import read_tests


def cause_of(report: pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    lines = [line for line in without_colours(report.longreprtext).splitlines() if line.strip()]
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    named = [line for line in errors if "Error" in line.partition(":")[0]]
    return (named or errors or lines or ["could not be collected"])[-1]


def names_the_marker(path: Path, spelling: str = MARKER) -> bool:
    """A module that skipped itself shows no markers, so its text is all there is to go by.

    A folder is skipped by its conftest.py, with every module in it.
    """
    for file in path.rglob("*.py") if path.is_dir() else [path]:
        with suppress(OSError):
            if spelling.encode() in file.read_bytes():
                return True
    return False


def seems_marked(path: Path, asks: Sequence[Ask]) -> bool:
    """Whether a skipped module may have held marked tests.

    One that called `require` has our name in its imports anyway, so there only the marker counts.
    """
    skipped_by_matrix = any(ask.call == "require" and ask.status.skips for ask in asks)
    return names_the_marker(path, f"mark.{MARKER}" if skipped_by_matrix else MARKER)


def suite_names_the_marker(config: pytest.Config) -> bool:
    """Whether any module that pytest would collect names the marker."""
    paths = [config.invocation_params.dir / file_of(str(arg)) for arg in config.args]
    while paths:
        if (path := paths.pop()).is_dir():
            paths += [
                child
                for child in path.glob("*")
                if not child.is_symlink()
                and not config.hook.pytest_ignore_collect(collection_path=child, config=config)
            ]
        elif path.suffix == ".py" and names_the_marker(path):
            return True
    return False


def missing_import(report: pytest.CollectReport) -> str | None:
    """The missing import that made a module skip itself, whatever reason it gave."""
    skip = compat.collection_error(report)
    if skip is None:
        return None
    if isinstance(skip.__context__, ImportError) and skip.__context__.name:
        return skip.__context__.name
    return compat.importorskip_module(skip)


def skipping_all_of(collector: pytest.Collector, cells: Cells) -> Verdict | None:
    """The verdict of the rules that would skip each test of a module or folder, if some would."""
    if not isinstance(collector, pytest.File | pytest.Directory):
        return None
    project, has_markers = cells.project, names_the_marker(collector.path)
    on_any_device = has_markers or project.matrix.suite.device_from
    devices = (*project.primary_candidates, *(project.present if on_any_device else ()))
    prefix = cells.ids.of(collector) + ("::" if isinstance(collector, pytest.File) else "/")
    return verdict_on_all_below(project.matrix, prefix, devices, has_markers=has_markers)


def report_as_skipped(report: pytest.CollectReport, collector: pytest.Collector, why: str) -> None:
    report.outcome, report.longrepr = "skipped", (str(collector.path), 0, why)


def judge_by_name(report: pytest.CollectReport, collector: pytest.Collector, file: str) -> str:
    """Under ``--dm-assume``, give a module the tests that its text shows. Returns the message."""
    cause = cause_of(report)
    if isinstance(collector, pytest.Module) and (tests := read_tests(collector, file)):
        report.outcome, report.longrepr, report.result = "passed", None, tests
        return f"{BY_NAMES}: {cause}"
    report_as_skipped(report, collector, reason := f"not judged: {cause}")
    return reason
