"""Taking the expected shapes and values out of nodes, and noting every mistake on the way."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from ...core.errors import unknown
from ..conditions.gpu_names import respelt
from ..document.nodes import Items, Node, Scalar, Table, is_null, listed
from ..document.source import Diagnostic, MatrixError

T = TypeVar("T")


class Reader:
    """Notes a mistake and goes on, so that one run lists them all; `finish` then raises.

    A method leaves a wrong node out of its result. Its `what` names the node in messages.
    """

    def __init__(self) -> None:
        self.problems: list[Diagnostic] = []
        self.notes: list[str] = []
        """Warnings, which do not stop the matrix from loading."""

    def complain(self, node: Node, message: str) -> None:
        self.problems.append(node.problem(message))

    def check_spelling(self, fact: str, scalar: Scalar) -> None:
        """Only warn of an odd spelling, since a third-party device may report anything."""
        if (meant := respelt(fact, scalar.text)) is not None:
            self.notes.append(
                f"{scalar.where}: no built-in device has {fact} {scalar.text.strip()!r}; "
                f"did you mean {meant}?"
            )

    def finish(self) -> None:
        if self.problems:
            raise MatrixError(*self.problems)

    def scalar(self, node: Node | None, what: str) -> Scalar | None:
        """Return the node if it is one value and not blank. An absent node is no mistake."""
        if isinstance(node, Scalar):
            if not is_null(node) and node.text.strip():
                return node
            self.complain(node, f"{what} has no value")
        elif node is not None:
            self.complain(node, f"{what} must be one value, not {describe(node)}")
        return None

    def one_or_more(self, node: Node | None, what: str) -> list[Node]:
        if isinstance(node, Items) and not node.items:
            self.complain(node, f"{what} is an empty list; give at least one value")
        return listed(node)

    def scalars(self, node: Node | None, what: str) -> list[Scalar]:
        items = self.one_or_more(node, what)
        what = f"an entry of {what}" if isinstance(node, Items) else what
        return [scalar for item in items if (scalar := self.scalar(item, what))]

    def text(self, table: Table, key: str) -> str | None:
        return self.value(table, key, str)

    def value(self, table: Table, key: str, parse: Callable[[str], T]) -> T | None:
        """Parse the key's one value. `parse` refuses a text by raising `ValueError`."""
        node = table.get(key)
        scalar = node and self.scalar(node, repr(key))
        return self._parsed(scalar, parse) if scalar else None

    def values(self, node: Node | None, key: str, parse: Callable[[str], T]) -> tuple[T, ...]:
        """Parse one value, or each in a list, as `value` does."""
        found = [self._parsed(scalar, parse) for scalar in self.scalars(node, repr(key))]
        return tuple(each for each in found if each is not None)

    def _parsed(self, scalar: Scalar, parse: Callable[[str], T]) -> T | None:
        try:
            return parse(scalar.text.strip())
        except ValueError as error:
            self.complain(scalar, str(error))
            return None

    def table(self, node: Node | None, what: str, example: str) -> Table | None:
        if node is None or isinstance(node, Table):
            return node
        self.complain(node, f"{what} must be a mapping such as {example}, not {describe(node)}")
        return None

    def entries(self, node: Node | None, what: str, example: str) -> Iterator[tuple[Scalar, Node]]:
        if table := self.table(node, what, example):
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
