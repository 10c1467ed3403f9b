"""Writing a results file."""

from __future__ import annotations

import errno
import json
import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from ..core.errors import BadInputError
from ..core.outputs import OutputKind, check_output
from ..core.records import CellRecord
from ..core.secrets import Secrets, secrets_in
from .codec import encode
from .json_files import LINE_LIMIT, LONGEST_LINE
from .locking import locked
from .masking import masked
from .records import FORMAT, KINDS, RunRecord

# The text is ASCII, so an id with a lone surrogate (a file name in another encoding) reads back.
_to_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def line_of(record: object) -> dict[str, Any]:
    """Return the object that stands for a record on a line of the file."""
    if not isinstance(record, RunRecord):
        return {"kind": KINDS[type(record)], **encode(record)}
    line = {"kind": "run", "format": FORMAT, **encode(record)}
    # The longest values go last, so that a person can read the start of the line.
    line["planned"] = line.pop("planned")
    if digests := line.pop("parameter_digests", None):
        line["meanings"] = digests
    return line


class Writer:
    """Hands each line to the operating system at once, so a killed run keeps all it finished."""

    def __init__(self, path: str | Path, *, masks: bool = True) -> None:
        """Turn `masks` off only for a private file that this program reads back and deletes."""
        self._path, self._masks, self._secrets = Path(path), masks, Secrets({})
        self._last_line = b""
        check_output(self._path, OutputKind.RESULTS)
        try:
            if not self._path.parent.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                # The file is emptied only once we hold its lock.
                self._file = stack.enter_context(self._path.open("ab"))
                stack.enter_context(locked(self._path))
                if self._path.is_file():
                    self._file.truncate(0)
                self._held = stack.pop_all()
        except OSError as error:
            raise self._cannot_write(error.strerror) from None

    def write(self, record: object) -> None:
        self._last_line = self._line(record)
        try:
            self._file.write(self._last_line)
            self._file.flush()
        except OSError as error:
            raise self._cannot_write(error.strerror) from None

    def insert_before_last(self, records: Iterable[object]) -> None:
        """Add lines to a file that has its ``end``, which stays last. A pipe gets nothing.

        One write replaces the last line, so the file is whole before it and after it.
        """
        last = self._last_line
        lines = b"".join(map(self._line, records)) + last
        if not self._path.is_file():
            return
        with self._path.open("r+b", buffering=0) as file:
            place = file.seek(max(file.seek(0, os.SEEK_END) - len(last), 0))
            if file.read() != last:
                return
            file.seek(place)
            if file.write(lines) != len(lines):
                # The disk is full, but the last line still has its room.
                file.seek(place)
                file.write(last)
                file.truncate()
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _line(self, record: object) -> bytes:
        data = line_of(record)
        is_header = isinstance(record, RunRecord)
        if self._masks and is_header:
            # These secrets serve the whole run, so that each id is spelt as it was planned.
            self._secrets = secrets_in()
        elif self._masks and isinstance(record, CellRecord) and (record.failure or record.reason):
            # A fixture may have put a secret in the environment since the run began.
            texts = {key: data[key] for key in ("failure", "reason", "subtests") if key in data}
            data |= masked(texts, secrets_in())
        text = _to_json(data)
        if self._secrets and (is_header or self._secrets.may_be_in(text)):
            text = _to_json(masked(data, self._secrets))
        line = f"{text}\n".encode()
        if len(line) > LONGEST_LINE:
            what = f"the line of {data['id'][:200]}" if "id" in data else "the list of its tests"
            raise self._cannot_write(
                f"{what} takes {len(line):,} bytes, and {LINE_LIMIT}; shorten the tests' ids and "
                "parameters, or divide the suite among several jobs"
            )
        return line

    def close(self) -> None:
        # The buffer can only hold a line whose failure `write` has already raised.
        with suppress(OSError):
            self._held.close()

    def _cannot_write(self, cause: object) -> BadInputError:
        return BadInputError(f"{self._path}: cannot write the results file: {cause}")
