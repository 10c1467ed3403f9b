"""Taking the expected shapes out of nodes, and noting every mistake on the way."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...core.errors import unknown
from ..conditions.gpu_names import respelt
from ..document.nodes import Items, Node, Scalar, Table, is_null
from ..document.source import Diagnostic, MatrixError


class Reader:
    def __init__(self) -> None:
        self.problems: list[Diagnostic] = []
        self.notes: list[str] = []
        """Warnings, which do not stop the matrix from loading."""
        self._explained: set[tuple[str, int, int]] = set()

    def add_syntax_problems(self, problems: Collection[Diagnostic]) -> None:
        """What stands at these places was not read as meant, so nothing more is said of it."""
        self.problems += problems
        self._explained |= {(problem.file, problem.line, problem.column) for problem in problems}

    def complain(self, node: Node, message: str) -> None:
        if (node.source.name, node.line, node.column) not in self._explained:
            self.problems.append(node.problem(message))

    def check_spelling(self, fact: str, scalar: Scalar) -> None:
        """Only a warning, since a third-party device may report anything."""
        if (meant := respelt(fact, scalar.text)) is not None:
            self.notes.append(
                f"{scalar.where}: no built-in device has {fact} {scalar.text.strip()!r}; "
                f"did you mean {meant}?"
            )

    def finish(self) -> None:
        if self.problems:
            raise MatrixError(self.problems)

    def text(self, node: Node | None, what: str) -> str | None:
        if node is None:
            return None
        if not isinstance(node, Scalar):
            self.complain(node, f"{what} must be one value, not {describe(node)}")
        elif is_null(node) or not node.text.strip():
            self.complain(node, f"{what} has no value")
        else:
            return node.text.strip()
        return None

    def one_or_more(self, node: Node, what: str) -> list[Node]:
        if not isinstance(node, Items):
            return [node]
        if not node.items:
            self.complain(node, f"{what} is an empty list; give at least one value")
        return node.items

    def scalars(self, node: Node, what: str) -> list[Scalar]:
        return [
            item
            for item in self.one_or_more(node, what)
            if self.text(item, what if item is node else f"an entry of {what}") is not None
            and isinstance(item, Scalar)
        ]

    def table(self, node: Node, what: str, example: str) -> Table | None:
        if isinstance(node, Table):
            return node
        self.complain(node, f"{what} must be a mapping such as {example}, not {describe(node)}")
        return None

    def entries(self, node: Node | None, what: str, example: str) -> Iterator[tuple[Scalar, Node]]:
        if node is not None and (table := self.table(node, what, example)) is not None:
            yield from table.entries.values()

    def check_keys(self, table: Table, known: Collection[str], hint: str = "") -> None:
        for name, (key, _) in table.entries.items():
            if name not in known:
                self.unknown_key(key, known, hint)

    def unknown_key(self, key: Scalar, known: Collection[str], hint: str = "") -> None:
        name, colon, value = key.text.partition(":")
        if colon and name in known:
            self.complain(key, f"put a space after the colon: '{name}: {value}'")
        elif key.text.startswith(("<", ">", "!=")):
            self.complain(key, "a comma ends an unquoted value; put the whole range in quotes")
        elif "\xa0" in key.text:
            self.complain(key, "this key holds a no-break space; type an ordinary one")
        else:
            self.complain(key, unknown("key", key.text, known) + hint)


def describe(node: Node) -> str:
    if isinstance(node, Scalar):
        return "nothing" if is_null(node) else repr(node.text[:60])
    return "a list" if isinstance(node, Items) else "a mapping"
