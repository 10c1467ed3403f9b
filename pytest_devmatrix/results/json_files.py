"""Opening a results file, a timings file or a plan, with errors that say where it is damaged."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import msgspec

from ..core.errors import BadInputError
from ..core.text import NotTextError, decode_text
from .codec import FormatError, decode

LONGEST_LINE = 256 * 2**20
"""The limit in bytes. A run's first line names all its tests, and this is room for a million."""
LINE_LIMIT = "a line may have at most 256 MiB"
_BLOCK = 2**20


class _Versioned(msgspec.Struct):
    format: int


def read_text(path: str | Path, what: str) -> str:
    """Return the file's text, with ``\\n`` for every line end. `what` names the kind of file."""
    blocks: list[bytes] = []
    try:
        with Path(path).open("rb") as file:
            # Each block ends with a line, and the limit keeps an endless one from filling memory.
            while block := file.read(_BLOCK) + file.readline(LONGEST_LINE):
                blocks.append(block)
                if len(block) - block.rfind(b"\n", 0, -1) - 1 > LONGEST_LINE:
                    line = b"".join(blocks).count(b"\n", 0, -1) + 1
                    raise damaged(f"{path}:{line}", what, f"this line is too long; {LINE_LIMIT}")
        text = decode_text(b"".join(blocks), may_be_cut=True)
    except FileNotFoundError:
        raise BadInputError(f"{path}: no such {what}") from None
    except OSError as error:
        raise BadInputError(f"{path}: cannot read the {what}: {error.strerror}") from None
    except NotTextError as error:
        raise damaged(f"{path}:{error.line}", what, error) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # A machine that loses power can leave zeros where the last block should be.
    return text.lstrip("\ufeff").rstrip("\0")


def read_json(path: str | Path, what: str) -> Any:
    """Return the one JSON value that a file holds."""
    text = read_text(path, what)
    if not text.strip():
        raise BadInputError(f"{path}: the {what} is empty")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        place = f":{error.lineno}:{error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        raise damaged(f"{path}{place}", what, json_fault(error)) from None


def check_format(data: Any, newest: int, place: str | Path, what: str) -> None:
    """Refuse a file that a later release wrote in a format that this one cannot read."""
    version = decode(data, _Versioned).format
    if version > newest:
        raise BadInputError(
            f"{place}: {what} format {version} is newer than this release reads ({newest}); "
            "upgrade pytest-devmatrix"
        )
    if version < 1:
        raise FormatError(f"there is no format {version}")


def damaged(place: str | Path, what: str, cause: object) -> BadInputError:
    return BadInputError(f"{place}: damaged, or not a {what}: {cause}")


def json_fault(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"bad JSON ({error.msg.removesuffix(' at').removesuffix(' starting').lower()})"
    return "bad JSON (nested too deeply, or a number too long)"
