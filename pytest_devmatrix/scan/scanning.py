"""A whole scan, which reads the files, finds the checks and gives each its verdict."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import BadInputError
from ..core.files import text_of_other_tests
from ..matrix import Matrix
from ..matrix.writing.scanned import why_misjudged
from .finding.checks import Check
from .finding.classifying import decide, set_requirements_apart
from .finding.finder import Finder, Findings
from .finding.obstacles import Obstacles
from .finding.other_skips import OtherSkips
from .finding.patching import Patches
from .finding.search import Search
from .logic.ways import Simplifier
from .meaning.evaluation import Evaluator
from .meaning.vocabulary import Vocabulary
from .source.codebase import Codebase
from .source.modules import UNREADABLE, Module
from .source.project import Rootdir, python_files

Progress = Callable[[Sequence[Any], str], Iterable[Any]]
"""A function that passes on the items of a named step, and may show how far the step is."""
_UNPROBED_TORCH_DEVICE = re.compile(r"torch_xla|torch\.mtia|rename_privateuse1_backend")
"""Signs of a device that PyTorch's probe may miss, as it does one that a test registers."""


@dataclass(frozen=True)
class Scan:
    """The result of a scan."""

    root: Path
    matrix: Matrix
    evaluator: Evaluator
    passed_over: list[str]
    """A line for each file that could not be read."""
    checks: list[Check]
    found: Findings
    devices: list[str]
    """The ``devices`` to write with the rules, with the accelerators first."""

    @property
    def files(self) -> int:
        return len(self.evaluator.codebase.modules)


def scan_files(
    paths: Sequence[Path],
    matrices: Sequence[str],
    vocabularies: Sequence[Path],
    progress: Progress,
    *,
    move_requirements: bool,
) -> Scan:
    """With `move_requirements`, a check that only asks for a device is judged like any other."""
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
        try:
            modules.append(Module.read(path, root.path))
        except UNREADABLE as error:
            passed_over.append(_unreadable(path.relative_to(root.path).as_posix(), error))

    found = Findings()
    evaluator = Evaluator(Codebase(modules, root.checkout), vocabulary)
    search = Search(Finder(evaluator, simplifier, found, root.strict_xfail))
    for module in progress(modules, "searching"):
        try:
            search.module(module)
        except RecursionError as error:
            passed_over.append(_unreadable(module.name, error))
            search.forget(module)
    search.finish()
    checks = sorted(found.checks.values(), key=lambda check: (check.module.name, check.line))
    others = text_of_other_tests(root.path, {module.path for module in modules})
    conftests = list(_conftests_above(modules, root.path))
    obstacles = Obstacles(evaluator, matrix.suite.device_from, others, conftests)
    gaps = checks if move_requirements else list(set_requirements_apart(checks, simplifier))
    lesser = _lesser_libraries(checks, matrix)
    asked = (each for each in vocabulary.devices if each.partition("-")[0] not in lesser)
    # The order matters, since an unmarked test is judged for the first device that is present.
    devices = sorted(asked, key=_is_cpu)
    misjudged = why_misjudged(devices, matrix.devices)
    patches = Patches(evaluator, conftests)
    hides_a_device = any(_UNPROBED_TORCH_DEVICE.search(module.text) for module in modules)
    for check in gaps:
        if patched := patches.why(check):
            found.distrust(check, patched)
        elif second := sorted(check.libraries & lesser):
            found.distrust(check, f"it asks {second[0]}, but rules are judged for another library")
        check.obstacle = check.obstacle or obstacles.why(check) or misjudged
    other_skips = OtherSkips(checks, evaluator.codebase)
    for check in progress(gaps, "judging"):
        decide(check, simplifier, other_skips, check.libraries == {"torch"} and not hides_a_device)
    if obstacles.has_markers and not matrix.devices:
        devices = []  # Marked tests would lose their other devices.
    return Scan(root.path, matrix, evaluator, passed_over, checks, found, devices)


def _conftests_above(modules: Sequence[Module], root: Path) -> Iterator[Module]:
    """Yield each ``conftest.py`` that was not scanned, but whose fixtures the scanned tests get."""
    folders = {f for module in modules for f in module.path.parents if f.is_relative_to(root)}
    for path in sorted({f / "conftest.py" for f in folders} - {each.path for each in modules}):
        with suppress(*UNREADABLE):
            yield Module.read(path, root)


def _lesser_libraries(checks: Sequence[Check], matrix: Matrix) -> set[str]:
    """Return the libraries asked, but for the first in ``devices`` or else the one asked most.

    Two libraries on one machine may differ, as when only one is installed with support for the GPU.
    """
    first = matrix.devices[0].partition("-")[0] if matrix.devices else ""
    uses = Counter[str]()
    for check in checks:
        uses.update(dict.fromkeys(sorted(check.libraries), len(check.reach)))
    return set(sorted(uses, key=lambda each: (each != first, -uses[each]))[1:])


def _is_cpu(device: str) -> tuple[bool, bool]:
    return device == "numpy", device.endswith("-cpu")


def _unreadable(name: str, error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{name}:{error.lineno or 1}: {error.msg}"
    if isinstance(error, RecursionError | MemoryError):
        return f"{name}: it is nested too deeply"
    return f"{name}: {getattr(error, 'strerror', None) or error}"
