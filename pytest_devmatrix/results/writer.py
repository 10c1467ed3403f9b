"""Writing a results file."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..model.errors import BadInputError
from ..model.outputs import OutputKind, check_output
from ..model.records import CellRecord, ModuleRecord
from .codec import encode_cell, encode_end, encode_header, encode_merge, encode_module, encode_start
from .records import EndRecord, MergeRecord, RunRecord, Start

# All ASCII, so an id with a lone surrogate (a file name in another encoding) comes back as it was.
_to_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def merge_line(record: MergeRecord) -> str:
    return f"{_to_json(encode_merge(record))}\n"


class Writer:
    """Hands each line to the operating system at once, so a killed run keeps all it finished."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        check_output(self._path, OutputKind.RESULTS)
        try:
            if not self._path.parent.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("wb")
        except OSError as error:
            raise self._cannot_write(error) from None

    def header(self, record: RunRecord) -> None:
        self._write(encode_header(record))

    def start(
        self,
        id: str,
        where: str | None = None,
        rerun: str | None = None,
        failed: CellRecord | None = None,
    ) -> None:
        self._write(encode_start(Start(id, where, rerun, failed)))

    def cell(self, record: CellRecord) -> None:
        self._write(encode_cell(record))

    def module(self, record: ModuleRecord) -> None:
        self._write(encode_module(record))

    def end(self, record: EndRecord) -> None:
        self._write(encode_end(record))

    def close(self) -> None:
        # Only a line whose failure was already raised can still be in the buffer.
        with suppress(OSError):
            self._file.close()

    def _write(self, data: dict[str, Any]) -> None:
        try:
            self._file.write(f"{_to_json(data)}\n".encode())
            self._file.flush()
        except OSError as error:
            raise self._cannot_write(error) from None

    def _cannot_write(self, error: OSError) -> BadInputError:
        return BadInputError(f"{self._path}: cannot write the results file: {error.strerror}")
