"""Lists of tests that a project keeps in files of their own, for the key ``listed_in``.

An *entry* is what one line of such a file says. It is a text, and lines that repeat it count once.
A list may have tens of thousands, so tests are looked up in it, and lines are found only on demand.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property

from ...core.cell import Cell
from ...core.device import DeviceInfo
from ...core.node_ids import file_of
from ..document.source import Source
from .patterns import IdPattern, ids_at_or_above

_LINE_END = re.compile(r"\r\n?|\n")
_LINE = re.compile(r"([^\r\n]+)(?:\r\n?|\n)?")
_BEFORE_COMMENT = re.compile(r"([^\[]*?|.*?\])\s+#")
"""A ``#`` between an id's brackets is a part of the id."""
_PATH = re.compile(r"(?!(?:FAILED|ERROR) )[\w.*][\w ./*@+\[\]-]*")
"""A line that is pasted from pytest's summary starts with an outcome, and not with a path."""


class ListFile(ABC):
    def __init__(self, source: Source, entries: Collection[str]) -> None:
        self.source, self.entries = source, entries

    @abstractmethod
    def naming(self, node_id: str) -> list[str]:
        """Return the entries that name this test, whichever devices they are for."""

    def matching(self, cell: Cell) -> list[str]:
        return [entry for entry in self.naming(cell.id) if self.is_for(entry, cell.device)]

    def is_for(self, entry: str, device: DeviceInfo) -> bool:
        return True

    def is_only_for(self, entry: str, device: DeviceInfo) -> bool:
        """Whether the entry names no platform but this device's."""
        return True

    @abstractmethod
    def may_name_below(self, prefix: str) -> bool:
        """Return false only if no entry names a test whose id starts with `prefix`."""

    @abstractmethod
    def may_be_in(self, entry: str, module: str) -> bool:
        """Return false only if the entry names no test of this module or folder."""

    @abstractmethod
    def extent(self, entry: str, node_id: str) -> str:
        """Return an id that covers all the tests of an entry, given one of them."""

    @abstractmethod
    def without(self, entries: Collection[str]) -> str:
        """Return the file's text less these entries, with all else as it was."""

    @abstractmethod
    def _starts(self) -> Iterable[tuple[str, int]]:
        """Yield the entries in the file's order, each with its offset in the text."""

    def reaching_beyond(self, entries: Collection[str], files: Collection[str]) -> dict[str, str]:
        """Return those entries that may name tests beyond their `extent` and these files.

        Each comes with a file that may have such a test.
        """
        return {}

    def content(self) -> list[str]:
        """Return what the list says, apart from its order, comments and layout."""
        return sorted(self.entries)

    def warnings(self) -> Iterable[str]:
        """Return what ``check`` should say of entries that may not do what was meant."""
        return ()

    def where(self, entry: str) -> str:
        return f"{self.source.name}:{bisect_left(self._line_ends, self._offsets[entry]) + 1}"

    def cited(self, entries: Iterable[str]) -> list[str]:
        """Return ``file:line: entry`` for each of the entries, in the order of their lines."""
        return [f"{self.where(entry)}: {entry}" for entry in self.in_order(entries)]

    def in_order(self, entries: Iterable[str]) -> list[str]:
        return sorted(set(entries), key=self._offsets.__getitem__)

    @cached_property
    def _offsets(self) -> dict[str, int]:
        return dict(self._starts())

    @cached_property
    def _line_ends(self) -> list[int]:
        return [end.start() for end in _LINE_END.finditer(self.source.text)]


class IdList(ListFile):
    """A text file with a node id on each line, which covers everything below it.

    A ``*`` is a wildcard only before the brackets, because the ids that people paste have literal
    ones, as in ``test_power[x*y]``.
    """

    def __init__(self, source: Source) -> None:
        lines = list(_id_lines(source.text))
        super().__init__(source, dict.fromkeys(entry for entry, _ in lines))
        odd = [(entry, line) for entry, line in lines if not _PATH.fullmatch(file_of(entry))]
        # An odd line only matches nothing, but many show a file of another kind.
        wrong = [line for _, line in odd] if 2 * len(odd) > len(lines) else []
        # A stray line such as `***` or `./` would match every test.
        wrong += (line for entry, line in lines if not entry.strip("*"))
        if wrong:
            raise source.error_at(
                wrong[0].start(),
                f"{wrong[0][1].strip()[:60]!r} is not a test id; a list has an id such as "
                "tests/test_x.py::test_y on each line, or is PyTorch's JSON of disabled tests",
            )
        self._wild = [_pattern(e) for e in self.entries if "*" in e.partition("[")[0]]
        self._wild_in = cache(self._find_wild_in)

    def naming(self, node_id: str) -> list[str]:
        found = [each for each in ids_at_or_above(node_id) if each in self.entries]
        if self._wild:
            found += (p.text for p in self._wild_in(file_of(node_id)) if p.matches(node_id))
        return found

    def _find_wild_in(self, file: str) -> list[IdPattern]:
        return [pattern for pattern in self._wild if pattern.may_match_below(file)]

    def may_name_below(self, prefix: str) -> bool:
        return any(self.may_be_in(entry, prefix.rstrip(":/")) for entry in self.entries)

    def may_be_in(self, entry: str, module: str) -> bool:
        start = entry.partition("*")[0]
        return start.startswith(module) or module.startswith(start)

    def extent(self, entry: str, node_id: str) -> str:
        return entry

    def without(self, entries: Collection[str]) -> str:
        text = self.source.text
        return cut(text, (line.span() for entry, line in _id_lines(text) if entry in entries))

    def _starts(self) -> Iterable[tuple[str, int]]:
        return ((entry, line.start()) for entry, line in _id_lines(self.source.text))


def _pattern(entry: str) -> IdPattern:
    name, bracket, rest = entry.partition("[")
    *firsts, last = name.split("*")
    return IdPattern(entry, (*firsts, last + bracket + rest))


def _id_lines(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Yield each id with its line, which takes in a comment after the id and the line's end."""
    for line in _LINE.finditer(text):
        written = line[1].strip()
        if written and not written.startswith("#"):
            commented = "#" in written and _BEFORE_COMMENT.match(written)
            yield IdPattern.normalised(commented[1] if commented else written), line


def cut(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Return the text less these spans, each of which is a start and an end. They may overlap."""
    pieces, done = [], 0
    for start, end in sorted(spans):
        pieces.append(text[done:start])
        done = max(done, end)
    return "".join([*pieces, text[done:]])
