"""The text of a matrix file, positions in it, and the mistakes found there."""

from __future__ import annotations

import codecs
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ...core.errors import BadInputError

MAX_BYTES = 8 * 1024 * 1024


@dataclass(frozen=True, slots=True, order=True)
class Diagnostic:
    file: str
    line: int
    """Counted from 1, like `column`; 0 if the problem is with the file as a whole."""
    column: int
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        return f"{place}: {self.message}"


class MatrixError(BadInputError):
    """Every mistake in the matrices, one a line."""

    def __init__(self, problems: Iterable[Diagnostic]) -> None:
        # A node that aliases repeat is read several times, but is wrong only once.
        self.problems = tuple(sorted(set(problems)))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """A file as it was read: ``source.encode(source.text)`` gives its bytes back."""

    path: Path
    name: str
    """The path as messages show it."""
    text: str = field(repr=False)
    """Without its byte order mark, but with its own line ends."""
    encoding: str = "utf-8"
    bom: bytes = b""
    builtin: bool = False

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.encoding)

    def problem_at(self, offset: int, message: str) -> Diagnostic:
        return _problem_after(self.name, self.text[:offset], message)


def read_source(path: Path, name: str, *, builtin: bool = False) -> Source:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise MatrixError([Diagnostic(name, 0, 0, f"cannot read: {error.strerror}")]) from None
    return decode(data, path, name, builtin=builtin)


def decode(data: bytes, path: Path, name: str, *, builtin: bool = False) -> Source:
    if len(data) > MAX_BYTES:
        message = "the file is larger than 8 MiB; split it and use 'include'"
        raise MatrixError([Diagnostic(name, 1, 1, message)])
    encoding, bom = _encoding_of(data)
    data = data[len(bom) :]
    if encoding == "utf-32":
        raise MatrixError([Diagnostic(name, 1, 1, "the file is in UTF-32; save it as UTF-8")])
    try:
        return Source(path, name, data.decode(encoding), encoding, bom, builtin)
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding, errors="replace")
        message = (
            f"byte 0x{data[error.start]:02X} is not valid {encoding.upper()}: "
            "the file is in another encoding, or is not text; save it as UTF-8"
        )
        raise MatrixError([_problem_after(name, before, message)]) from None


def _encoding_of(data: bytes) -> tuple[str, bytes]:
    """As in section 5.2 of YAML 1.2: by the mark, else by the zeros around the first character."""
    head = data[:4]
    if head in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE):
        return "utf-32", head
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        if data.startswith(bom := "\ufeff".encode(encoding)):
            return encoding, bom
    by_zeros = {"x000": "utf-32", "000x": "utf-32", "x0x0": "utf-16-le", "0x0x": "utf-16-be"}
    return by_zeros.get("".join("x" if byte else "0" for byte in head), "utf-8"), b""


def _problem_after(name: str, before: str, message: str) -> Diagnostic:
    lines = before.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return Diagnostic(name, len(lines), len(lines[-1]) + 1, message)
