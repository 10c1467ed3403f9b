"""The text of a JSON file, however a shell or an editor saved it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..core.errors import BadInputError

LONGEST_LINE = 256 * 2**20
"""In bytes. A run's first line names all its tests, so this is room for a million of them."""
LONGEST_LINE_IN_WORDS = "at most 256 MiB"

_CHUNK = 2**20
_PACKED = {b"PK\x03\x04": "a zip archive", b"\x1f\x8b": "compressed with gzip"}


class EmptyFileError(BadInputError):
    """The file holds nothing but white space."""


def read_text(path: str | Path, what: str) -> str:
    """The file's text, with ``\\n`` for every line end. `what` names the kind of file wanted."""
    try:
        data = _read_bytes(Path(path), what)
    except FileNotFoundError:
        raise BadInputError(f"{path}: no such {what}") from None
    except OSError as error:
        raise BadInputError(f"{path}: cannot read the {what}: {error.strerror}") from None
    for magic, packing in _PACKED.items():
        if data.startswith(magic):
            raise BadInputError(f"{path}: not a {what}: it is {packing}; unpack it first")

    # Windows PowerShell's `>` writes UTF-16.
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, errors="replace")
        if error.end < len(error.object):
            line = before.count("\n") + 1
            raise BadInputError(
                f"{path}:{line}: damaged, or not a {what}: not {error.encoding.upper()} text"
            ) from None
        # Cut inside its last character, which leaves a last line that does not parse.
        text = before
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # A machine that loses power can leave zeros where the last block should be, and DOS tools
    # end a file with Ctrl-Z.
    text = text.lstrip("\ufeff").rstrip("\0\x1a")
    if not text or text.isspace():
        raise EmptyFileError(f"{path}: the {what} is empty")
    return text


def _read_bytes(path: Path, what: str) -> bytearray:
    """Stops at a line that is too long, before it can fill the memory."""
    data, line_start = bytearray(), 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            first_end = chunk.find(b"\n")
            if len(data) + (len(chunk) if first_end < 0 else first_end) - line_start > LONGEST_LINE:
                line = data.count(b"\n") + 1
                raise BadInputError(
                    f"{path}:{line}: damaged, or not a {what}: "
                    f"this line is too long; a line may have {LONGEST_LINE_IN_WORDS}"
                )
            if first_end >= 0:
                line_start = len(data) + chunk.rfind(b"\n") + 1
            data += chunk
    return data


def read_json(path: str | Path, what: str) -> Any:
    """The one JSON value that a file holds."""
    text = read_text(path, what)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise BadInputError(
            f"{path}:{error.lineno}:{error.colno}: damaged, or not a {what}: {json_fault(error)}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"{path}: damaged, or not a {what}: {json_fault(error)}") from None


def json_fault(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"bad JSON ({error.msg.removesuffix(' at').removesuffix(' starting').lower()})"
    return "bad JSON (nested too deeply, or a number too long)"
