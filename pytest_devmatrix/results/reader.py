"""Reading a results file."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.errors import BadInputError
from ..core.records import CellRecord, ModuleRecord
from ..core.secrets import Secrets, secrets_in
from .codec import decode_cell, decode_end, decode_header, decode_merge, decode_module, decode_start
from .fields import FieldError, required
from .masking import masked_line
from .records import FORMAT, EndRecord, MergeRecord, Run, RunRecord, Start
from .text import EmptyFileError, json_fault, read_text

_EMPTY = "the results file is empty: its run stopped before it had collected its tests"
_FIRST_KEY = '{"kind": "run"'
_FOREIGN = (
    'not a results file, whose first line starts {"kind": "run"; '
    "give what 'pytest --dm-results' wrote"
)


class NoResultsError(BadInputError):
    """The run stopped before it had said which job and shard it was."""


@dataclass(slots=True)
class _RunSoFar:
    header: RunRecord
    cells: list[CellRecord] = field(default_factory=list)
    modules: list[ModuleRecord] = field(default_factory=list)
    running: dict[str, Start] = field(default_factory=dict)
    end: EndRecord | None = None
    lines: list[str] = field(default_factory=list)
    merges: list[MergeRecord] = field(default_factory=list)

    def add(self, kind: str, data: dict[str, Any]) -> None:
        if self.end is not None and kind in ("cell", "start", "module", "end"):
            raise FieldError(f"a line of kind {kind!r} follows the end of the run")
        if kind == "cell":
            cell = decode_cell(data)
            self.cells.append(cell)
            self.running.pop(cell.id, None)
        elif kind == "start":
            start = decode_start(data)
            self.running[start.id] = start
        elif kind == "module":
            self.modules.append(decode_module(data))
        elif kind == "end":
            self.end = decode_end(data)
        elif kind == "merge":
            self.merges.append(decode_merge(data))

    def finish(self, source: str) -> Run:
        failed = (start.failed for start in self.running.values() if start.failed is not None)
        running = {name: start for name, start in self.running.items() if start.failed is None}
        cells, modules = (*self.cells, *failed), tuple(self.modules)
        return Run(source, self.header, cells, modules, tuple(running), self.end, running)


def read(path: str | Path) -> list[Run]:
    """The runs in a file: one, or several if it was merged. A killed run has no `end`."""
    return [run.finish(str(path)) for run in _parse(path, Secrets({}))]


def read_file(path: str | Path) -> tuple[list[tuple[Run, str]], list[MergeRecord]]:
    """Each run with the text of its whole lines, and what ``merge`` added to the file.

    The text keeps the keys and kinds that are not known here. Secrets are masked in both, since
    the run may not have known them, and so they reach nothing that is made from the file.
    """
    runs = _parse(path, secrets_in())
    verbatim = [(run.finish(str(path)), "\n".join([*run.lines, ""])) for run in runs]
    return verbatim, [merge for run in runs for merge in run.merges]


def is_one_runs_own(path: str | Path) -> bool:
    """Whether the file is what a run wrote, whole or not, and neither empty nor merged."""
    try:
        text = read_text(path, "results file")
    except EmptyFileError:
        return False
    kinds = re.findall(r'^[\ufeff \t]*\{\s*"kind":\s*"(run|merge)"', text, re.MULTILINE)
    return kinds in ([], ["run"])


def _parse(path: str | Path, secrets: Secrets) -> list[_RunSoFar]:
    try:
        text = read_text(path, "results file")
    except EmptyFileError:
        text = ""
    lines = text.rstrip().split("\n")
    runs: list[_RunSoFar] = []
    for number, raw_line in enumerate(lines, 1):
        # Files that were joined end to end each bring their own byte order mark.
        line = raw_line.strip("\ufeff \t")
        if not line:
            continue
        try:
            data = json.loads(line)
        except (ValueError, RecursionError) as error:
            torn = number == len(lines) and _looks_cut(line, is_ended=text.endswith("\n"))
            if torn and runs and runs[-1].end is None:
                break
            if runs or line.startswith(_FIRST_KEY) or _FIRST_KEY.startswith(text):
                if torn and not runs and not text.endswith("\n"):
                    raise NoResultsError(
                        f"{path}:{number}: the file ends inside its first line, "
                        "so its run is unfinished and left no results"
                    ) from None
                raise BadInputError(f"{path}:{number}: damaged: {json_fault(error)}") from None
            raise BadInputError(f"{path}:{number}: {_FOREIGN}") from None
        if secrets and isinstance(data, dict) and (masked := _masked(data, secrets)) != data:
            data, line = masked, json.dumps(masked)
        try:
            _take(data, runs, path, number)
        except FieldError as error:
            raise BadInputError(f"{path}:{number}: damaged: {error}") from None
        if data["kind"] != "merge":
            runs[-1].lines.append(line)
    if not runs:
        raise NoResultsError(f"{path}: {_EMPTY}")
    return runs


def _masked(data: dict[str, Any], secrets: Secrets) -> dict[str, Any]:
    masked: dict[str, Any] = masked_line(data, secrets)
    if masked.get("planned") != data.get("planned"):
        # The fingerprint is of the ids as they were. Without this key it is not checked.
        masked.pop("selected", None)
    return masked


def _looks_cut(line: str, *, is_ended: bool) -> bool:
    # A killed run leaves no line end, but an editor or a log collector may have added one.
    if is_ended:
        return line.startswith('{"') and not line.endswith("}")
    return line.startswith("{")


def _take(data: Any, runs: list[_RunSoFar], path: str | Path, number: int) -> None:
    kind = data.get("kind") if isinstance(data, dict) else None
    if kind == "run":
        version = required(data, "format", int)
        if version > FORMAT:
            raise BadInputError(
                f"{path}:{number}: results format {version} is newer than this release reads "
                f"({FORMAT}); upgrade pytest-devmatrix"
            )
        if version < 1:
            raise FieldError(f"there is no format {version}")
        runs.append(_RunSoFar(decode_header(data)))
    elif not runs:
        raise BadInputError(f"{path}:{number}: {_FOREIGN}")
    elif not isinstance(kind, str):
        raise FieldError("each line must be an object with a 'kind'")
    else:
        runs[-1].add(kind, data)
