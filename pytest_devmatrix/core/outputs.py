"""Writing output files, without ever replacing a file that is plainly of another kind."""

from __future__ import annotations

import os
import re
from enum import Enum
from pathlib import Path

from .errors import BadInputError
from .files import replace_file
from .text import NotTextError, decode_text

_BYTES_READ = 65_536


class OutputKind(Enum):
    """Each kind has a name for messages, and a pattern for how such a file starts."""

    # The pattern also fits a file that was cut short inside its first key.
    RESULTS = "results file", r'\s*\{(.*"kind":\s*"run"|"?k?i?n?d?"?:? ?"?r?u?n?\Z)'
    # The pattern also fits pytest-split's files, and the `{}` of a first run.
    TIMINGS = (
        "timings file",
        r'\s*(\{[\s\S]*"kind":\s*"timings"|\{\s*\}\s*\Z|(\{|\[\s*\[)\s*"[^"]*::.*"\s*[:,]\s*-?\d)',
    )
    HTML_REPORT = "report", r"(?i:\s*<!doctype html>)[\s\S]*<title>Device matrix"
    MARKDOWN_REPORT = "report", r"\s*#+ Device matrix"
    SCANNED_RULES = "rules", r"# Rules that `devmatrix scan` found"
    SCRIPT = "script", r"# Repeats a call that failed a test"
    NPZ = "npz archive", rb"PK\x03\x04[\s\S]{26}[^\0]*?\.npy"
    # A model starts with its IR version, and a tensor with its dimensions or its data type.
    ONNX = "ONNX file", rb"[\x08\x10]"
    TOLERANCES = "ONNX tolerances", r'\s*\{\s*"[ar]tol"'

    def __init__(self, noun: str, start: str | bytes) -> None:
        self.noun, self._start = noun, start

    def recognises(self, head: bytes) -> bool:
        """Return whether a file that starts with these bytes is of this kind, or is blank."""
        if isinstance(self._start, bytes) and re.match(self._start, head):
            return True
        try:
            text = decode_text(head, may_be_cut=True)
        except NotTextError:
            return False
        is_blank = len(head) < _BYTES_READ and not text.strip("\0 \t\r\n")
        return is_blank or (isinstance(self._start, str) and bool(re.match(self._start, text)))


def write_output(path: Path, content: str | bytes, kind: OutputKind) -> None:
    """Replace the file atomically, if `check_output` allows it."""
    check_output(path, kind)
    replace_file(path, content)


def check_output(path: Path, kind: OutputKind) -> None:
    """Raise unless a file of this kind can be written at `path` with nothing else lost."""
    cannot = f"{path}: cannot write the {kind.noun}"
    # The functions of os.path answer False where those of Path raise, as when access is denied.
    if os.path.isdir(path):  # noqa: PTH112
        raise BadInputError(f"{cannot}: it is a folder; name a file")
    if os.path.isfile(path):  # noqa: PTH113
        try:
            with path.open("rb") as file:
                head = file.read(_BYTES_READ)
        except OSError as error:
            raise BadInputError(f"{cannot}: {error.strerror}") from None
        if not kind.recognises(head):
            raise BadInputError(
                f"{cannot}: that would overwrite a file of another kind; "
                "name another file, or delete this one"
            )
    elif not os.path.exists(path):  # noqa: PTH110
        folder = next(p for p in Path(os.path.realpath(path)).parents if os.access(p, os.F_OK))
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise BadInputError(f"{cannot}: {folder} is not a writable folder")
