"""Writing a results file."""

from __future__ import annotations

import json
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
        data = line_of(record)
        is_header = isinstance(record, RunRecord)
        if self._masks and is_header:
            # These secrets serve the whole run, so that each id is spelt as it was planned.
            self._secrets = secrets_in()
        elif self._masks and isinstance(record, CellRecord) and (record.failure or record.reason):
            # A fixture may have put a secret in the environment since the run began.
            texts = {key: data[key] for key in ("failure", "reason") if key in data}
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
        try:
            self._file.write(line)
            self._file.flush()
        except OSError as error:
            raise self._cannot_write(error.strerror) from None

    def close(self) -> None:
        # The buffer can only hold a line whose failure `write` has already raised.
        with suppress(OSError):
            self._held.close()

    def _cannot_write(self, cause: object) -> BadInputError:
        return BadInputError(f"{self._path}: cannot write the results file: {cause}")
