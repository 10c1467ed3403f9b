"""Edits to the rules and lists of a project: made in memory, checked, and written at the end."""

from __future__ import annotations

import difflib
import io
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...core.cell import Cell
from ...core.errors import BadInputError
from ...core.files import replace_file
from ...core.grouping import grouped
from .. import Matrix, MatrixError, Rule
from ..conditions.lists import ListFile
from ..document.nodes import Items, Table, listed
from ..document.parsing import parse_yaml
from ..document.source import Source
from . import text_edits
from .rule_text import unused_id
from .yaml_text import flow, unwrapped


@dataclass(frozen=True, slots=True)
class Edit:
    """A change to one rule."""

    rule: Rule
    unless: Sequence[dict[str, Any]] = ()
    """Alternatives to add to its ``unless``."""
    when: Sequence[dict[str, Any]] = ()
    """Alternatives to write in place of its ``when``."""
    removes: bool = False
    copy: Mapping[str, Any] | None = None
    """The keys of a new rule, to write after it or, if it is removed, in its place."""
    expected: Sequence[tuple[Cell, bool]] = ()
    """Some cells, each with whether the edited rule or its copy must match it."""
    fallback: Edit | None = None
    """An edit with the same effect, for when this one cannot be made."""
    unlisted: Mapping[ListFile, Collection[str]] = field(default_factory=dict)
    """The entries to delete from the rule's lists."""
    freed_by_unlisting: Sequence[Cell] = ()

    @property
    def plainest(self) -> Edit:
        return self.fallback or self


def copy_of(rule: Rule, suffix: str, matrix: Matrix, **changes: object) -> dict[str, Any]:
    """Return a rule's keys as they were typed, with `changes` and an id that ends in `suffix`."""
    name = unused_id(f"{rule.id}-{suffix}", {each.id for each in matrix.rules})
    entries = {key: rule.node.get(key) for key in rule.node.entries} | {"id": name, **changes}
    return {key: value for key, value in entries.items() if value}


@dataclass(slots=True)
class _File:
    source: Source
    document: Table
    edited_text: str
    edits: list[Edit] = field(default_factory=list)


class PendingEdits:
    """`load` returns the project's matrix with some text in place of the file `path`."""

    def __init__(self, load: Callable[..., Matrix]) -> None:
        self._load = load
        self._files: dict[Source, _File] = {}

    def forget(self) -> None:
        self._files = {}

    def add(self, edits: Sequence[Edit]) -> list[Edit]:
        """Make the edits or their fallbacks, and return those that were made.

        One is left out if it would change another rule too, as it can through a YAML anchor.
        """
        made = []
        for source, own in grouped(edits, lambda edit: edit.rule.node.source).items():
            file = self._files.setdefault(source, _File(source, _document(source), source.text))
            before = len(file.edits)
            self._add(file, own)
            made += file.edits[before:]
        return made

    def _add(self, file: _File, edits: list[Edit]) -> None:
        """Try all the edits at once and halve them only on failure, since loading is slow."""
        together = [*file.edits, *edits]
        splices = [splice for edit in together for splice in _splices(edit, file.document)]
        text = text_edits.applied(file.source.text, splices)
        if self._reads_as_meant(file, text, together):
            file.edited_text, file.edits = text, together
        elif len(edits) > 1:
            self._add(file, edits[: len(edits) // 2])
            self._add(file, edits[len(edits) // 2 :])
        elif edits[0].fallback is not None:
            self._add(file, [edits[0].fallback])

    def _reads_as_meant(self, file: _File, text: str, edits: Sequence[Edit]) -> bool:
        """Whether the text loads, and says just what the file's data would say with these edits."""
        try:
            matrix = self._load(file.source.encode(text), path=file.source.path)
        except MatrixError:
            return False
        rules = {rule.id: rule for rule in matrix.rules}
        for edit in edits:
            ids = (edit.rule.id, edit.copy and edit.copy["id"])
            new = [rules[name] for name in ids if name in rules]
            if any(any(r.matches(cell) for r in new) != matches for cell, matches in edit.expected):
                return False
        after = _document(replace(file.source, text=text))
        return [*_outline(after, ())] == [*_outline(file.document, edits)]

    def diff(self) -> str:
        """Return the changes to the matrices. Lists only lose lines, which each `Edit` names."""
        return "".join(
            line.rstrip("\r\n") + "\n"
            for old, file in self._files.items()
            for line in difflib.unified_diff(
                _lines(old.text), _lines(file.edited_text), f"a/{old.name}", f"b/{old.name}"
            )
        )

    def write(self) -> None:
        """Write every edited file, or none if one is read-only or has changed since it was read."""
        texts = {source: file.edited_text for source, file in self._files.items()}
        for edit in (edit for file in self._files.values() for edit in file.edits):
            texts |= {each.source: each.without(gone) for each, gone in edit.unlisted.items()}
        edited = {source: text for source, text in texts.items() if text != source.text}
        for source in edited:
            try:
                unchanged = source.path.read_bytes() == source.data
                # The superuser passes os.access whatever the file's mode says.
                writable = source.path.stat().st_mode & 0o222 and os.access(source.path, os.W_OK)
            except OSError as error:
                raise BadInputError(f"{source.name}: cannot read: {error.strerror}") from None
            if not unchanged:
                raise BadInputError(f"{source.name} changed during the audit; nothing was written")
            if not writable:
                raise BadInputError(f"{source.name} is read-only; nothing was written")
        for source, text in edited.items():
            replace_file(source.path, source.encode(text))


def _splices(edit: Edit, file: Table) -> Iterator[text_edits.Splice]:
    rule, siblings = edit.rule, file.get("rules")
    assert isinstance(siblings, Items)
    if edit.when:
        yield text_edits.replace_when(rule, edit.when)
    if edit.unless:
        yield text_edits.add_exceptions(rule, edit.unless)
    if edit.copy:
        yield text_edits.add_rule(rule, siblings, edit.copy, in_its_place=edit.removes)
    elif edit.removes:
        yield text_edits.remove_rule(rule, siblings)


def _outline(file: Table, edits: Sequence[Edit]) -> Iterator[object]:
    """Yield all that a file would say with these edits, whatever its layout and its aliases."""
    sections, edit_at = unwrapped(file), {edit.rule.node.start: edit for edit in edits}
    yield flow(sections | {"rules": None})
    for item in listed(file.filled("rules")):
        entries, edit = unwrapped(item), edit_at.get(item.start)
        if edit and edit.when:
            entries["when"] = edit.when
        if edit and edit.unless:
            old = (each.node for each in edit.rule.unless.alternatives)
            entries["unless"] = [*old, *edit.unless]
        if not (edit and edit.removes):
            yield _spelled(entries)
        if edit and edit.copy:
            yield _spelled(edit.copy)


def _spelled(rule: Mapping[str, Any]) -> dict[str, str]:
    """Return the text of each key's value. A list of one reads the same as its item."""
    values = {key: unwrapped(value) for key, value in rule.items()}
    return {key: flow(x if isinstance(x, list | tuple) else [x]) for key, x in values.items()}


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _document(source: Source) -> Table:
    root = parse_yaml(source)
    assert isinstance(root, Table)
    return root
