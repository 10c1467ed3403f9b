"""Finding the ``test`` or ``source`` patterns that match a node id, without trying each of them.

A pattern with no wildcard is looked up in a dict. A wildcard pattern is tried only if the id holds
its clue, a piece of its literal text. The clues are sought once for each file, once for each
function, and once for each text in brackets, since many cells share each of these.

There are two kinds of mask here. `allowed`, `alive` and `users` are sets of alternatives, as in
`index`. Every other mask is a set of wildcard patterns, numbered in order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ...core.node_ids import file_of, split_id
from ..conditions.patterns import IdPattern, ids_at_or_above
from .bit_sets import bits, memoized, union

_Clues = list[tuple[str, int]]
"""Each clue, with the mask of the wildcard patterns that cannot match without it."""


class IdIndex:
    def __init__(self, patterns: Mapping[IdPattern, int]) -> None:
        """`patterns` gives each pattern's users: the alternatives that name it."""
        self.users = union(patterns.values())
        self._literal = {p.text: users for p, users in patterns.items() if len(p.parts) == 1}
        self._wild = [(p, users) for p, users in patterns.items() if len(p.parts) > 1]
        everything = range(len(self._wild))
        self._without_brackets = union(1 << n for n in everything if "[" not in self._text(n))
        self._by_start = _grouped((self._wild[n][0].parts[0], n) for n in everything)
        self._tails = _grouped((_tail(self._text(n)), n) for n in everything)
        self._tails_without_paths = [clue for clue in self._tails if not _has_path(clue[0])]
        self._known_file = memoized(self._for_file)
        self._known_function = memoized(self._for_function)
        self._known_brackets = memoized(self._for_brackets)

    def allowed(self, node_id: str, alive: int) -> int:
        """Return the alternatives that the id allows. Only those that are `alive` are exact."""
        function, brackets = split_id(node_id)
        if not brackets:
            return self._for_function(function)[0]
        allowed, likely, possible = self._known_function(function)
        # Brackets that look like a path or an id can match any part of a pattern.
        is_odd = _has_path(brackets) or brackets.count("[") > 1
        if is_odd:
            allowed |= self._literal_users(node_id, len(function))
            likely = possible
        else:
            allowed |= self._literal.get(node_id, 0)
        if likely and (candidates := likely & self._known_brackets(brackets, is_odd)):
            allowed |= self._matching(candidates, node_id, alive & ~allowed)
        return allowed

    def _for_brackets(self, brackets: str, is_odd: bool) -> int:
        return _present(self._tails if is_odd else self._tails_without_paths, brackets)

    def _for_function(self, function: str) -> tuple[int, int, int]:
        """Return the alternatives that every cell of the function allows, and two sets of patterns.

        The first set may still match a cell with ordinary brackets, and the second with any.
        """
        path = file_of(function)
        allowed, possible, clues = self._known_file(path)
        clued = _present(clues, function)
        allowed |= self._literal_users(function, len(path))
        allowed |= self._matching(clued, function, ~allowed)
        return allowed, clued | (possible & self._without_brackets), possible

    def _for_file(self, path: str) -> tuple[int, int, _Clues]:
        """Return what the file allows, the patterns that may match in it, and their clues."""
        starts = self._by_start
        possible = union(m for text, m in starts if path.startswith(text) or text.startswith(path))
        clues = _grouped((_last_text(self._text(n).partition("[")[0]), n) for n in bits(possible))
        return ~self.users | self._literal_users(path, 0), possible, clues

    def _text(self, number: int) -> str:
        return self._wild[number][0].text

    def _matching(self, candidates: int, node_id: str, wanted: int) -> int:
        entries = (self._wild[number] for number in bits(candidates))
        return union(users for p, users in entries if users & wanted and p.matches(node_id))

    def _literal_users(self, node_id: str, start: int) -> int:
        """Look up the id, and each folder, file or class above it that ends after `start`."""
        return union([self._literal.get(each, 0) for each in ids_at_or_above(node_id, start)])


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
    """Return what the brackets must hold if the pattern matches a cell but not its function."""
    text = _last_text(pattern)
    return text[max(text.rfind("["), 0) :]
