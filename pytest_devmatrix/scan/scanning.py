"""A whole scan: read the files, find the checks and judge them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.device import ANY_ACCELERATOR
from ..core.errors import BadInputError
from ..matrix import Matrix
from ..matrix.conditions.vocabulary import PLATFORMS
from .finding.checks import Check
from .finding.classifying import decide
from .finding.finder import Finder, Findings
from .finding.obstacles import Misfits
from .finding.search import Search
from .logic.solver import Solver
from .meaning.evaluation import Evaluator
from .meaning.vocabulary import Predicates
from .source.codebase import Codebase
from .source.modules import Module
from .source.project import Rootdir, python_files

Progress = Callable[[Sequence[Any], str], Iterable[Any]]
"""Passes on the items of one step, and may show how far it is."""


@dataclass(frozen=True)
class Census:
    root: Path
    matrix: Matrix
    files: int
    passed_over: list[str]
    """A line for each file that could not be read."""
    checks: list[Check]
    found: Findings
    devices: list[str]
    """Those of the libraries whose names the source uses, with the accelerators first."""
    has_markers: bool

    @property
    def devices_for_rules(self) -> list[str]:
        """A run that has no ``devices`` gives marked tests every device, and must keep them."""
        return [] if self.has_markers and not self.matrix.devices else self.devices

    @property
    def judges_another_device(self) -> bool:
        """Whether the matrix's own ``devices`` puts first one that the source did not ask about."""
        if not (self.devices and self.matrix.devices):
            return False
        first = self.matrix.devices[0]
        library, _, platform = first.partition("-")
        asked = {each.partition("-")[0] for each in self.devices if not any(_is_cpu(each))}
        return "cpu" in (library, platform) or library not in {*asked, ANY_ACCELERATOR, *PLATFORMS}


def take_census(
    paths: Sequence[Path],
    matrices: Sequence[str] = (),
    vocabularies: Sequence[Path] = (),
    progress: Progress = lambda items, step: items,
) -> Census:
    for path in paths:
        if not path.exists():
            raise BadInputError(f"{path}: no such file or folder")
    paths = [Path(os.path.normpath(path.absolute())) for path in paths]
    root = Rootdir.of(paths)
    matrix = root.matrix(matrices)
    solver = Solver(matrix)
    predicates = Predicates(vocabularies, solver)

    modules, passed_over = [], []
    for path in progress(python_files(paths), "reading"):
        name = path.relative_to(root.path).as_posix()
        try:
            if not path.is_file():
                raise OSError(0, "it is not a regular file")
            modules.append(Module(path, name, path.read_bytes()))
        except (
            OSError,
            SyntaxError,
            ValueError,
            LookupError,
            RecursionError,
            MemoryError,
        ) as error:
            passed_over.append(_unreadable(name, error))

    found = Findings()
    codebase = Codebase(modules)
    search = Search(Finder(Evaluator(codebase, predicates), solver, found, root.strict_xfail))
    for module in progress(modules, "searching"):
        try:
            search.module(module)
        except RecursionError as error:
            passed_over.append(_unreadable(module.name, error))
            search.forget(module)
    search.finish()
    checks = sorted(found.checks.values(), key=lambda check: (check.module.name, check.line))
    misfits = Misfits(codebase, matrix.suite.device_from)
    for check in progress(checks, "judging"):
        check.obstacle = check.obstacle or misfits.why(check)
        decide(check, solver)
    # An unmarked test is judged for the first of these that is present.
    devices = sorted(predicates.devices, key=_is_cpu)
    return Census(
        root.path, matrix, len(modules), passed_over, checks, found, devices, misfits.has_markers
    )


def _is_cpu(device: str) -> tuple[bool, bool]:
    return device == "numpy", device.endswith("-cpu")


def _unreadable(name: str, error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{name}:{error.lineno or 1}: {error.msg}"
    if isinstance(error, RecursionError | MemoryError):
        return f"{name}: it is nested too deeply"
    return f"{name}: {getattr(error, 'strerror', None) or error}"
