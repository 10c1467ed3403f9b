"""Finding the ``test`` patterns that match a node id without trying each of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...core.node_ids import file_of, split_id
from ..conditions.patterns import IdPattern
from .bit_sets import bits, keep, union

_Clues = list[tuple[str, int]]
"""Texts, each with the wildcard patterns that cannot match unless it is present."""


@dataclass(frozen=True, slots=True)
class _FileIndex:
    allowed: int
    possible: int
    clues: _Clues


class IdIndex:
    """Masks named `allowed` or `users` are of alternatives; the others, of wildcard patterns."""

    def __init__(self, patterns: Mapping[IdPattern, int]) -> None:
        self.users = union(patterns.values())
        self._literal = {p.text: users for p, users in patterns.items() if len(p.parts) == 1}
        self._wild = [(p, users) for p, users in patterns.items() if len(p.parts) > 1]
        everything = range(len(self._wild))
        self._without_brackets = union(1 << n for n in everything if "[" not in self._text(n))
        self._by_start = _grouped((self._wild[n][0].parts[0], n) for n in everything)
        self._tails = _grouped((_tail(self._text(n)), n) for n in everything)
        self._tails_without_paths = [clue for clue in self._tails if not _has_path(clue[0])]
        self._files: dict[str, _FileIndex] = {}
        self._functions: dict[str, tuple[int, int, int]] = {}
        self._brackets: dict[str, int] = {}

    def allowed(self, node_id: str, alive: int) -> int:
        """The alternatives that the id does not rule out; exact for those that are `alive`."""
        function, brackets = split_id(node_id)
        if not brackets:
            return self._for_function(function)[0]
        known = self._functions.get(function)
        if known is None:
            known = keep(self._functions, function, self._for_function(function))
        allowed, likely, possible = known
        if _has_path(brackets) or brackets.count("[") > 1:
            allowed |= self._literal_users(node_id, len(function))
            likely, tails = possible, self._tails
        else:
            allowed |= self._literal.get(node_id, 0)
            tails = self._tails_without_paths
        if likely:
            fitting = self._brackets.get(brackets)
            if fitting is None:
                fitting = keep(self._brackets, brackets, _present(tails, brackets))
            if likely & fitting:
                allowed |= self._matching(likely & fitting, node_id, alive & ~allowed)
        return allowed

    def _for_function(self, function: str) -> tuple[int, int, int]:
        """What holds for all its cells; the patterns that plain brackets, or any, may add."""
        path = file_of(function)
        file = self._files.get(path) or keep(self._files, path, self._for_file(path))
        clued = _present(file.clues, function)
        allowed = file.allowed | self._literal_users(function, len(path))
        allowed |= self._matching(clued, function, ~allowed)
        return allowed, clued | (file.possible & self._without_brackets), file.possible

    def _for_file(self, path: str) -> _FileIndex:
        starts = self._by_start
        possible = union(m for text, m in starts if path.startswith(text) or text.startswith(path))
        clues = _grouped((_last_text(self._text(n).partition("[")[0]), n) for n in bits(possible))
        return _FileIndex(~self.users | self._literal_users(path, 0), possible, clues)

    def _text(self, number: int) -> str:
        return self._wild[number][0].text

    def _matching(self, candidates: int, node_id: str, wanted: int) -> int:
        entries = (self._wild[number] for number in bits(candidates))
        return union(users for p, users in entries if users & wanted and p.matches(node_id))

    def _literal_users(self, node_id: str, start: int) -> int:
        users = self._literal.get(node_id, 0)
        for boundary in ("/", "::", "["):
            at = node_id.find(boundary, start)
            while at >= 0:
                users |= self._literal.get(node_id[:at], 0)
                at = node_id.find(boundary, at + 1)
        return users


def _grouped(pairs: Iterable[tuple[str, int]]) -> _Clues:
    groups: dict[str, int] = defaultdict(int)
    for text, number in pairs:
        groups[text] |= 1 << number
    return list(groups.items())


def _present(clues: _Clues, text: str) -> int:
    return union([mask for clue, mask in clues if clue in text])


def _has_path(text: str) -> bool:
    return "/" in text or "::" in text


def _last_text(pattern: str) -> str:
    return pattern.rstrip("*").rpartition("*")[2]


def _tail(pattern: str) -> str:
    """What the brackets must hold if the pattern matches a cell but not its whole function."""
    text = _last_text(pattern)
    return text[max(text.rfind("["), 0) :]
