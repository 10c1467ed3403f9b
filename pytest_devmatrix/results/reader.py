"""Reading a results file."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from ..core.device import DeviceInfo, FactValue
from ..core.errors import BadInputError
from ..core.garbage_collector import collector_paused
from ..core.progress import with_progress
from ..core.records import CellRecord, ModuleRecord, ShrinkRecord
from ..core.secrets import Secrets, secrets_in
from .codec import RETIRED_FLAG, FormatError, decode
from .json_files import check_format, json_fault, read_text
from .masking import masked
from .records import (
    FIRST_RELEASE,
    FORMAT,
    KINDS,
    LONGEST_TIME,
    EndRecord,
    MergeRecord,
    Run,
    RunRecord,
    Shard,
    Start,
)

_FIRST_KEY = '{"kind": "run"'
_FOREIGN = (
    f"not a results file, whose first line starts {_FIRST_KEY}; "
    "give what 'pytest --dm-results' wrote"
)
# Nearly every line starts in one of these two ways, which are equally long.
_DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    '{"kind": "cell",': msgspec.json.Decoder(CellRecord),
    '{"kind": "start"': msgspec.json.Decoder(Start),
}
_START_LENGTH = len(next(iter(_DECODERS)))
_RECORD_TYPES = {kind: record_type for record_type, kind in KINDS.items()}


class NoResultsError(BadInputError):
    """The run stopped before it had said which job and shard it was."""


@dataclass(slots=True)
class _RunSoFar:
    header: RunRecord
    cells: list[CellRecord] = field(default_factory=list)
    modules: list[ModuleRecord] = field(default_factory=list)
    running: dict[str, Start] = field(default_factory=dict)
    shrunk: dict[str, list[ShrinkRecord]] = field(default_factory=dict)
    end: EndRecord | None = None
    lines: list[str] = field(default_factory=list)

    def add(self, record: object) -> None:
        if self.end is not None:
            raise FormatError(f"a line of kind {KINDS[type(record)]!r} follows the end of the run")
        if isinstance(record, CellRecord):
            self.cells.append(_with_checked_times(record))
            self.running.pop(record.id, None)
        elif isinstance(record, Start):
            if record.failed is not None:
                record = replace(record, failed=_with_checked_times(record.failed))
            self.running[record.id] = record
        elif isinstance(record, ModuleRecord):
            self.modules.append(record)
        elif isinstance(record, ShrinkRecord):
            self.shrunk.setdefault(record.id, []).append(record)
        elif isinstance(record, EndRecord):
            self.end = replace(record, seconds=_seconds("seconds", record.seconds))

    def finish(self, source: str) -> Run:
        failed = (start.failed for start in self.running.values() if start.failed is not None)
        running = {id: start for id, start in self.running.items() if start.failed is None}
        cells, modules = (*self.cells, *failed), tuple(self.modules)
        if shrunk := self.shrunk:
            cells = tuple(
                replace(cell, shrunk=tuple(shrunk[cell.id])) if cell.id in shrunk else cell
                for cell in cells
            )
        unfinished = tuple(running)
        return Run(source, self.header, cells, modules, unfinished, self.end, running, self.lines)


def read(path: str | Path) -> list[Run]:
    """Return the runs in a file: one, or several if it was merged. A killed run has no `end`."""
    return _read(path, Secrets({}))[0]


def read_masked(path: str | Path) -> tuple[list[Run], list[MergeRecord]]:
    """Return a file's runs, and what ``merge`` added to it, with this process's secrets masked.

    The run may not have known those secrets, and they must reach nothing that is made from it.
    """
    return _read(path, secrets_in())


def was_written_by_a_run(path: str | Path) -> bool:
    """Whether the file is one run's own, whole or not, and so neither empty nor merged."""
    text = read_text(path, "results file")
    found = re.finditer(r'^[\ufeff \t]*\{\s*"kind":\s*"(run|merge)"', text, re.MULTILINE)
    kinds = [match[1] for match in islice(found, 2)]
    return kinds == ["run"] or (not kinds and bool(text.strip()))


@collector_paused()
def _read(path: str | Path, secrets: Secrets) -> tuple[list[Run], list[MergeRecord]]:
    text = read_text(path, "results file")
    lines = text.rstrip().split("\n")
    runs: list[_RunSoFar] = []
    merges = []
    for number, raw_line in enumerate(with_progress(lines, "reading results"), 1):
        # Files that were joined end to end each bring their own byte order mark.
        if not (line := raw_line.strip("\ufeff \t")):
            continue
        try:
            record = _decode_quickly(line, secrets) if runs else None
            if record is None:
                data, line = _parse(line, secrets)
                record = _decode_line(data, f"{path}:{number}", is_first=not runs)
            if isinstance(record, MergeRecord):
                merges.append(record)
                continue
            if isinstance(record, RunRecord):
                runs.append(_RunSoFar(record))
            elif record is not None:
                runs[-1].add(record)
            runs[-1].lines.append(line)
        except FormatError as error:
            raise BadInputError(f"{path}:{number}: damaged: {error}") from None
        except (ValueError, RecursionError) as error:
            is_cut = number == len(lines) and _looks_cut(line, is_ended=text.endswith("\n"))
            if is_cut and runs and runs[-1].end is None:
                break
            if not (runs or line.startswith(_FIRST_KEY) or _FIRST_KEY.startswith(text)):
                raise BadInputError(f"{path}:{number}: {_FOREIGN}") from None
            if is_cut and not runs and not text.endswith("\n"):
                raise NoResultsError(
                    f"{path}:{number}: the file ends inside its first line, "
                    "so its run is unfinished and left no results"
                ) from None
            raise BadInputError(f"{path}:{number}: damaged: {json_fault(error)}") from None
    if not runs:
        raise NoResultsError(
            f"{path}: the results file is empty: its run stopped before it had collected its tests"
        )
    return [run.finish(str(path)) for run in runs], merges


def _decode_quickly(line: str, secrets: Secrets) -> object:
    """Decode an ordinary cell or start straight from its text. Return ``None`` for other lines."""
    decoder = _DECODERS.get(line[:_START_LENGTH])
    # An escape could hide a secret from the search of the text.
    may_be_secret = secrets and ("\\" in line or not line.isascii() or secrets.may_be_in(line))
    if decoder is None or may_be_secret or RETIRED_FLAG in line:
        return None
    try:
        return decoder.decode(line)
    except (ValueError, RecursionError):
        return None


def _parse(line: str, secrets: Secrets) -> tuple[Any, str]:
    """Return a line's value and its text, both masked.

    Python's parser is used because msgspec's refuses NaN and lone surrogates.
    """
    data = json.loads(line)
    if not isinstance(data, dict) or (safe := masked(data, secrets)) == data:
        return data, line
    if safe.get("planned") != data.get("planned"):
        # The fingerprint is a hash of the unmasked ids. It is not checked if this key is absent.
        safe.pop("selected", None)
    return safe, json.dumps(safe)


def _looks_cut(line: str, *, is_ended: bool) -> bool:
    # A killed run leaves no line end, but an editor or a log collector may have added one.
    if is_ended:
        return line.startswith('{"') and not line.endswith("}")
    return line.startswith("{")


def _decode_line(data: Any, place: str, *, is_first: bool) -> object:
    """Return the line's record, or ``None`` if only a later release knows its kind."""
    kind = data.get("kind") if isinstance(data, dict) else None
    if kind == "run":
        check_format(data, FORMAT, place, "results")
        return _decode_header(data)
    if is_first:
        raise BadInputError(f"{place}: {_FOREIGN}")
    if not isinstance(kind, str):
        raise FormatError("each line must be an object with a 'kind'")
    return decode({"device": None, **data}, _RECORD_TYPES[kind]) if kind in _RECORD_TYPES else None


class _StoredDevice(msgspec.Struct):
    name: str = ""
    facts: dict[str, FactValue] = {}
    dtypes: frozenset[str] = frozenset()
    modes: frozenset[str] = frozenset()
    precisions: frozenset[str] = frozenset()


class _StoredHeader(msgspec.Struct):
    """The keys of a ``run`` line that `RunRecord` holds in another form, or that may be absent."""

    shard: str | None = None
    release: str = FIRST_RELEASE
    catalogue: int = 1
    devices: list[_StoredDevice] = []
    rules: list[Any] = []
    started: str = ""
    meanings: dict[str, tuple[str, ...]] = {}


def _decode_header(data: dict[str, Any]) -> RunRecord:
    stored = decode(data, _StoredHeader)
    shard = None if stored.shard is None else Shard.parse(stored.shard)
    if stored.shard is not None and not (shard and 1 <= shard.index <= shard.total):
        raise FormatError(f"'shard' must be \"K/N\" with K from 1 to N, not {stored.shard!r}")
    devices = [DeviceInfo.from_json(msgspec.structs.asdict(device)) for device in stored.devices]
    if not all(device.backend and device.platform for device in devices):
        raise FormatError("'name' must be a device's name, such as cupy-cuda")
    # The first release had two catalogues, and a test had other cells in each.
    catalogue = "" if stored.catalogue == 1 else f" with catalogue {stored.catalogue}"
    converted = {
        "shard": shard,
        "devices": devices,
        "release": stored.release + catalogue,
        "parameter_digests": stored.meanings,
    }
    return decode(data | msgspec.structs.asdict(stored) | converted, RunRecord)


def _with_checked_times(cell: CellRecord) -> CellRecord:
    if not cell.setups and 0 <= cell.seconds < LONGEST_TIME:
        return cell
    setups = {scope: _seconds(scope, time) for scope, time in cell.setups.items()}
    return replace(cell, seconds=_seconds("seconds", cell.seconds), setups=setups)


def _seconds(key: str, time: float) -> float:
    if not abs(time) < LONGEST_TIME:
        raise FormatError(f"{key!r} must be a number of seconds, not {time}")
    # A clock that was set back gives a negative time.
    return max(time, 0.0)
