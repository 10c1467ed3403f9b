"""Writing a results file."""

from __future__ import annotations

import json
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from ..core.errors import BadInputError
from ..core.outputs import OutputKind, check_output
from ..core.records import CellRecord, ModuleRecord
from ..core.secrets import Secrets, secrets_in
from .codec import encode_cell, encode_end, encode_header, encode_merge, encode_module, encode_start
from .locking import locked
from .masking import masked_line
from .records import EndRecord, MergeRecord, RunRecord, Start
from .text import LONGEST_LINE, LONGEST_LINE_IN_WORDS

# All ASCII, so an id with a lone surrogate (a file name in another encoding) comes back as it was.
_to_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def merge_line(record: MergeRecord) -> str:
    return f"{_to_json(masked_line(encode_merge(record), secrets_in()))}\n"


class Writer:
    """Hands each line to the operating system at once, so a killed run keeps all it finished."""

    def __init__(self, path: str | Path, *, masks: bool = True) -> None:
        """Only a private file, which this program reads back and deletes, goes without `masks`."""
        self._path, self._masks, self._secrets = Path(path), masks, Secrets({})
        check_output(self._path, OutputKind.RESULTS)
        try:
            if not self._path.parent.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                # It is emptied only once it is ours.
                self._file = stack.enter_context(self._path.open("ab"))
                stack.enter_context(locked(self._path))
                if self._path.is_file():
                    self._file.truncate(0)
                self._held = stack.pop_all()
        except OSError as error:
            raise self._cannot_write(error) from None

    def header(self, record: RunRecord) -> None:
        if self._masks:
            # Kept for the whole run, so that each id is spelt as it was planned.
            self._secrets = secrets_in()
        self._write(encode_header(record))

    def start(self, id: str, where: str | None = None, rerun: str | None = None) -> None:
        self._write(encode_start(Start(id, where, rerun)))

    def cell(self, record: CellRecord) -> None:
        data = encode_cell(record)
        if self._masks and (said := data.keys() & {"failure", "reason"}):
            # A fixture may have put a secret in the environment since the run began.
            data |= masked_line({key: data[key] for key in said}, secrets_in())
        self._write(data)

    def module(self, record: ModuleRecord) -> None:
        self._write(encode_module(record))

    def end(self, record: EndRecord) -> None:
        self._write(encode_end(record))

    def close(self) -> None:
        # Only a line whose failure was already raised can still be in the buffer.
        with suppress(OSError):
            self._held.close()

    def _write(self, data: dict[str, Any]) -> None:
        text = _to_json(data)
        if self._secrets and ("roster" in data or self._secrets.may_be_in(text)):
            text = _to_json(masked_line(data, self._secrets))
        line = f"{text}\n".encode()
        if len(line) > LONGEST_LINE:
            what = f"the line of {data['id'][:200]}" if "id" in data else "the list of its tests"
            raise BadInputError(
                f"{self._path}: cannot write the results file: {what} takes {len(line):,} bytes, "
                f"and a line may have {LONGEST_LINE_IN_WORDS}; shorten the tests' ids and "
                "parameters, or divide the suite among several jobs"
            )
        try:
            self._file.write(line)
            self._file.flush()
        except OSError as error:
            raise self._cannot_write(error) from None

    def _cannot_write(self, error: OSError) -> BadInputError:
        return BadInputError(f"{self._path}: cannot write the results file: {error.strerror}")
