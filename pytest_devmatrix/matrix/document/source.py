"""The text of a matrix or a list, and the mistakes that are found at places in it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from ...core.errors import BadInputError
from ...core.text import NotTextError, decode_text, encode_like, line_and_column


@dataclass(frozen=True, slots=True, order=True)
class Diagnostic:
    """One mistake and its place. Both numbers count from 1; line 0 means the whole file."""

    file: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        return f"{place}: {self.message}"


class MatrixError(BadInputError):
    """A matrix has mistakes. The message gives each on a line of its own."""

    def __init__(self, *problems: Diagnostic) -> None:
        # A node that aliases repeat is read several times, but is wrong only once.
        self.problems = tuple(sorted(set(problems)))
        super().__init__(*self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """A file as it was read. Its `text` keeps the file's own line ends."""

    path: Path
    name: str
    """The path as messages show it."""
    text: str = field(repr=False)
    data: bytes = field(default=b"", repr=False)
    builtin: bool = False

    def encode(self, text: str) -> bytes:
        """Return an edited text in this file's encoding."""
        return encode_like(self.data, text)

    def error_at(self, offset: int, message: str) -> MatrixError:
        return MatrixError(Diagnostic(self.name, *line_and_column(self.text, offset), message))


def read_source(
    path: Path,
    name: str,
    *,
    builtin: bool = False,
    data: bytes | None = None,
    most_mebibytes: int = 8,
) -> Source:
    """Read a file, or take `data` in place of what it holds."""
    most_bytes = most_mebibytes * 2**20
    try:
        if data is None:
            with path.open("rb") as file:
                data = file.read(most_bytes + 1)
        if len(data) <= most_bytes:
            return Source(path, name, decode_text(data), data, builtin)
        message = f"the file is larger than {most_mebibytes} MiB; split it into several"
        problem = Diagnostic(name, 1, 1, message)
    except OSError as error:
        problem = Diagnostic(name, 0, 0, f"cannot read: {error.strerror}")
    except NotTextError as error:
        message = f"{error}: the file is in another encoding, or is not text; save it as UTF-8"
        problem = Diagnostic(name, error.line, error.column, message)
    raise MatrixError(problem)


def shown_path(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def real_path(path: Path) -> Path:
    # Unlike Path.resolve before Python 3.13, this does not raise on a loop of links.
    return Path(os.path.realpath(path))
