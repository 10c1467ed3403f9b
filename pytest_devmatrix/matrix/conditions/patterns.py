"""Patterns in which ``*`` is the only wildcard. Matching never backtracks."""

from __future__ import annotations

from dataclasses import dataclass

from ...core.node_ids import file_of

_BOUNDARIES = ("/", "::", "[")


def glob_matches(pattern: str, text: str) -> bool:
    if "*" not in pattern:
        return pattern == text
    parts = pattern.split("*")
    at = _before_last(parts, text)
    return at >= 0 and text.endswith(parts[-1], at)


def _before_last(parts: list[str] | tuple[str, ...], text: str) -> int:
    """Match all the parts but the last, and return the offset where they end, or else -1."""
    if not text.startswith(parts[0]):
        return -1
    at = len(parts[0])
    for part in parts[1:-1]:
        at = text.find(part, at)
        if at < 0:
            return -1
        at += len(part)
    return at


@dataclass(frozen=True, slots=True)
class IdPattern:
    """A node id that may have wildcards. It matches the node and everything below it."""

    text: str
    parts: tuple[str, ...]
    """The literal text around the wildcards."""

    @classmethod
    def parse(cls, written: str) -> IdPattern:
        text = cls.normalised(written)
        return cls(text, tuple(text.split("*")))

    @staticmethod
    def normalised(written: str) -> str:
        """Return a pattern's text with its path spelt as pytest spells one."""
        path, separator, rest = written.strip().partition("::")
        if "[" not in path:
            path = path.replace("\\", "/")
        while path.startswith("./"):
            path = path[2:]
        path = path.rstrip("/")
        return (("*" if path in ("", ".") else path) + separator + rest).removesuffix("::")

    @property
    def path(self) -> str:
        return file_of(self.text)

    def matches(self, node_id: str) -> bool:
        if len(self.parts) == 1:
            return node_id.startswith(self.text) and _is_boundary(node_id, len(self.text))
        at, last = _before_last(self.parts, node_id), self.parts[-1]
        if at >= 0 and not last:
            return True
        while at >= 0 and (at := node_id.find(last, at)) >= 0:
            if _is_boundary(node_id, at + len(last)):
                return True
            at += 1
        return False

    def may_match_below(self, prefix: str) -> bool:
        """Return false only if no id that starts with `prefix` can match."""
        return self.parts[0].startswith(prefix) or prefix.startswith(self.parts[0])


def ids_at_or_above(node_id: str, start: int = 0) -> list[str]:
    """Return the patterns without a wildcard that match the id and end at `start` or later."""
    found = [node_id]
    for boundary in _BOUNDARIES:
        at = node_id.find(boundary, start)
        while at >= 0:
            found.append(node_id[:at])
            at = node_id.find(boundary, at + 1)
    return found


def _is_boundary(node_id: str, at: int) -> bool:
    return at == len(node_id) or node_id.startswith(_BOUNDARIES, at)
