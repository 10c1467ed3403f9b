"""A whole scan, which reads the files, finds the checks and gives each its verdict."""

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
from .finding.obstacles import Obstacles
from .finding.search import Search
from .logic.ways import Simplifier
from .meaning.evaluation import Evaluator
from .meaning.vocabulary import Vocabulary
from .source.codebase import Codebase
from .source.modules import Module
from .source.project import Rootdir, python_files

Progress = Callable[[Sequence[Any], str], Iterable[Any]]
"""A function that passes on the items of a named step, and may show how far the step is."""
_UNREADABLE = (OSError, SyntaxError, ValueError, LookupError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Scan:
    """The result of a scan."""

    root: Path
    matrix: Matrix
    files: int
    passed_over: list[str]
    """A line for each file that could not be read."""
    checks: list[Check]
    found: Findings
    devices: list[str]
    """The devices of the libraries that the checks ask, with the accelerators first."""
    has_markers: bool

    @property
    def devices_for_rules(self) -> list[str]:
        """The ``devices`` to write. None are written if marked tests would lose devices by it."""
        return [] if self.has_markers and not self.matrix.devices else self.devices

    @property
    def judges_another_device(self) -> bool:
        """The matrix's primary device is not one that the checks ask about."""
        if not (self.devices and self.matrix.devices):
            return False
        first = self.matrix.devices[0]
        library, _, platform = first.partition("-")
        asked = {each.partition("-")[0] for each in self.devices if not any(_is_cpu(each))}
        return "cpu" in (library, platform) or library not in {*asked, ANY_ACCELERATOR, *PLATFORMS}


def scan_files(
    paths: Sequence[Path],
    matrices: Sequence[str] = (),
    vocabularies: Sequence[Path] = (),
    progress: Progress = lambda items, step: items,
) -> Scan:
    for path in paths:
        if not path.exists():
            raise BadInputError(f"{path}: no such file or folder")
    paths = [Path(os.path.normpath(path.absolute())) for path in paths]
    root = Rootdir.of(paths)
    matrix = root.matrix(matrices)
    simplifier = Simplifier(matrix)
    vocabulary = Vocabulary(vocabularies, simplifier)

    modules, passed_over = [], []
    for path in progress(python_files(paths), "reading"):
        name = path.relative_to(root.path).as_posix()
        try:
            if not path.is_file():
                raise OSError(0, "it is not a regular file")
            modules.append(Module(path, name, path.read_bytes()))
        except _UNREADABLE as error:
            passed_over.append(_unreadable(name, error))

    found = Findings()
    codebase = Codebase(modules)
    search = Search(Finder(Evaluator(codebase, vocabulary), simplifier, found, root.strict_xfail))
    for module in progress(modules, "searching"):
        try:
            search.module(module)
        except RecursionError as error:
            passed_over.append(_unreadable(module.name, error))
            search.forget(module)
    search.finish()
    checks = sorted(found.checks.values(), key=lambda check: (check.module.name, check.line))
    obstacles = Obstacles(codebase, matrix.suite.device_from)
    for check in progress(checks, "judging"):
        check.obstacle = check.obstacle or obstacles.why(check)
        decide(check, simplifier)
    # The order matters, since an unmarked test is judged for the first device that is present.
    devices = sorted(vocabulary.devices, key=_is_cpu)
    return Scan(
        root.path, matrix, len(modules), passed_over, checks, found, devices, obstacles.has_markers
    )


def _is_cpu(device: str) -> tuple[bool, bool]:
    return device == "numpy", device.endswith("-cpu")


def _unreadable(name: str, error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{name}:{error.lineno or 1}: {error.msg}"
    if isinstance(error, RecursionError | MemoryError):
        return f"{name}: it is nested too deeply"
    return f"{name}: {getattr(error, 'strerror', None) or error}"
