"""The edits of ``audit --fix``: made in memory, checked by loading them, and written at the end."""

from __future__ import annotations

import difflib
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...core.cell import Cell
from ...core.errors import BadInputError
from ...core.files import replace_file
from .. import Matrix, MatrixError, Rule, Source, condition_from, loads
from ..document import parsing as document
from ..document.nodes import Items, Node, Scalar, Table, render
from ..reading.sections import LOOSENING_KEYS
from . import text_edits
from .text_edits import Splice


@dataclass(frozen=True, slots=True)
class FactorCopy:
    """A new rule with an old one's conditions, tolerance factor and arithmetic, and no status."""

    id: str
    unless: Sequence[dict[str, Any]]
    """Exceptions to add to the old rule's."""


@dataclass(frozen=True, slots=True)
class Narrowing:
    """A condition for the cells that still fail, to write in place of exceptions for the rest."""

    when: Sequence[dict[str, Any]]
    id: str | None = None
    """The id of a copy of the rule that gets this ``when``; ``None`` if the rule itself does."""
    unless: Sequence[dict[str, Any]] = ()
    """Exceptions that take the copy's devices out of the rule."""


@dataclass(frozen=True, slots=True)
class Edit:
    rule: Rule
    unless: Sequence[dict[str, Any]]
    """The exceptions to add."""
    cells: Sequence[Cell] = ()
    """Cells to check the edited rule on: it must drop the excepted ones, and keep the rest."""
    copy: FactorCopy | None = None
    removes: bool = False
    """Delete the rule. It gets the exceptions only if that cannot be done."""
    narrowing: Narrowing | None = None
    """A shorter way to the same result on `cells`. Likewise, the exceptions are the fallback."""


@dataclass(slots=True)
class _File:
    source: Source
    document: Table
    text: str
    """With the edits."""
    edits: list[Edit] = field(default_factory=list)


class PendingEdits:
    def __init__(self, matrix: Matrix, sources: Sequence[str | Path], root: Path) -> None:
        self._matrix, self._sources, self._root = matrix, sources, root
        self._rule_ids = {rule.id for rule in matrix.rules}
        self._files: dict[Source, _File] = {}

    def forget(self) -> None:
        self._files = {}

    def new_id(self, stem: str) -> str:
        names = (f"{stem}{'' if n == 1 else f'-{n}'}" for n in itertools.count(1))
        return next(name for name in names if name not in self._rule_ids)

    def add(self, edits: Sequence[Edit]) -> list[Edit]:
        """Make the edits, and return those that were made.

        One is left out if it would change another rule too, as it can through a YAML anchor.
        """
        by_source: dict[Source, list[Edit]] = defaultdict(list)
        for edit in edits:
            by_source[edit.rule.node.source].append(edit)
        made = []
        for source, own in by_source.items():
            file = self._files.setdefault(source, _File(source, _document(source), source.text))
            before = len(file.edits)
            self._add(file, own)
            made += file.edits[before:]
        return made

    def _add(self, file: _File, edits: list[Edit]) -> None:
        """Loading a file is slow, so try all the edits at once, and halve them only on failure."""
        together = [*file.edits, *edits]
        splices = [splice for edit in together for splice in _splices(edit, file.document)]
        text = text_edits.applied(file.source.text, splices)
        if self._reads_as_meant(file, text, together):
            file.text, file.edits = text, together
        elif len(edits) > 1:
            self._add(file, edits[: len(edits) // 2])
            self._add(file, edits[len(edits) // 2 :])
        elif edits[0].removes or edits[0].narrowing:
            # The rule may hold an anchor that another one uses.
            self._add(file, [replace(edits[0], removes=False, narrowing=None)])

    def _reads_as_meant(self, file: _File, text: str, edits: Sequence[Edit]) -> bool:
        try:
            matrix = loads(
                file.source.encode(text),
                path=file.source.path,
                root=self._root,
                backends=self._matrix.vocabulary.registered,
                sources=self._sources,
                backend_files=self._matrix.backend_files,
                ops=self._matrix.added_ops,
            )
        except MatrixError:
            return False
        parts = (part for edit in edits for part in (edit.rule, edit.copy, edit.narrowing))
        touched = {part.id for part in parts if part and part.id}
        after = _document(replace(file.source, text=text))
        if [*_outline(file.document, touched)] != [*_outline(after, touched)]:
            return False
        rules = {rule.id: rule for rule in matrix.rules}
        return all(self._was_made(edit, rules) for edit in edits)

    def _was_made(self, edit: Edit, rules: dict[str, Rule]) -> bool:
        old, new = edit.rule, rules.get(edit.rule.id)
        if edit.copy and not self._has_exceptions(rules.get(edit.copy.id), edit.copy.unless, edit):
            return False
        if edit.removes or new is None:
            return edit.removes and new is None
        if edit.narrowing is None:
            return _core(new) == _core(old) and self._has_exceptions(new, edit.unless, edit)
        after = [new, rules.get(edit.narrowing.id or old.id, old)]
        excepted = condition_from(list(edit.unless), self._matrix).holds
        return all(_core(each, "id", "when") == _core(old, "id", "when") for each in after) and all(
            any(each.matches(c) for each in after) == (old.matches(c) and not excepted(c))
            for c in edit.cells
        )

    def _has_exceptions(
        self, new: Rule | None, added: Sequence[dict[str, Any]], edit: Edit
    ) -> bool:
        old = edit.rule
        if new is None or len(new.unless.alternatives) != len(old.unless.alternatives) + len(added):
            return False
        excepted = condition_from(list(added), self._matrix).holds if added else lambda cell: False
        return all(new.matches(c) == (old.matches(c) and not excepted(c)) for c in edit.cells)

    def diff(self) -> str:
        return "".join(
            line.rstrip("\r\n") + "\n"
            for source, file in self._files.items()
            for line in difflib.unified_diff(
                _lines(source.text), _lines(file.text), f"a/{source.name}", f"b/{source.name}"
            )
        )

    def write(self) -> None:
        """Write every edited file, or none if one is read-only or has changed since it was read."""
        edited = [file for file in self._files.values() if file.edits]
        for source in (file.source for file in edited):
            try:
                unchanged = source.path.read_bytes() == source.encode(source.text)
                # The superuser passes os.access whatever the file's mode says.
                writable = source.path.stat().st_mode & 0o222 and os.access(source.path, os.W_OK)
            except OSError as error:
                raise BadInputError(f"{source.name}: cannot read: {error.strerror}") from None
            if not unchanged:
                raise BadInputError(f"{source.name} changed during the audit; nothing was written")
            if not writable:
                raise BadInputError(f"{source.name} is read-only; nothing was written")
        for file in edited:
            replace_file(file.source.path, file.source.encode(file.text))


def _splices(edit: Edit, file: Table) -> Iterator[Splice]:
    rule, siblings = edit.rule, file.get("rules")
    assert isinstance(siblings, Items)
    if (narrowing := edit.narrowing) is not None:
        if narrowing.id is None:
            yield text_edits.replace_when(rule, narrowing.when)
            return
        yield text_edits.add_exceptions(rule, narrowing.unless)
        entries: dict[str, object] = {name: node for name, (_, node) in rule.node.entries.items()}
        when = narrowing.when[0] if len(narrowing.when) == 1 else list(narrowing.when)
        entries |= {"id": narrowing.id, "when": when}
        yield text_edits.add_rule(rule, siblings, entries, in_its_place=False)
        return
    if not edit.removes:
        yield text_edits.add_exceptions(rule, edit.unless)
    if edit.copy is not None:
        entries = _entries_of_copy(rule, edit.copy)
        yield text_edits.add_rule(rule, siblings, entries, in_its_place=edit.removes)
    elif edit.removes:
        yield text_edits.remove_rule(rule, siblings)


def _entries_of_copy(rule: Rule, copy: FactorCopy) -> dict[str, object]:
    unless: list[Node | dict[str, Any]] = [each.node for each in rule.unless.alternatives]
    unless += copy.unless
    entries: dict[str, object] = {"id": copy.id, "when": rule.node.get("when")}
    entries["unless"] = unless[0] if len(unless) == 1 else unless or None
    entries |= {key: rule.node.get(key) for key in (*LOOSENING_KEYS, "reason", "expires", "link")}
    return {key: value for key, value in entries.items() if value is not None}


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def _document(source: Source) -> Table:
    root, _ = document.parse(source)
    assert isinstance(root, Table)
    return root


def _core(rule: Rule, *left_out: str) -> dict[str, str]:
    entries = rule.node.entries.items()
    return {key: render(node) for key, (_, node) in entries if key not in ("unless", *left_out)}


def _outline(file: Table, left_out: set[str]) -> Iterator[str]:
    """All that a file says, with its aliases resolved, apart from the rules with these ids."""
    for name, (_, section) in file.entries.items():
        if name != "rules":
            yield f"{name}: {render(section)}"
        elif isinstance(section, Items):
            for item in section.items:
                assert isinstance(item, Table)
                written = item.get("id")
                if not isinstance(written, Scalar) or written.text.strip() not in left_out:
                    yield render(item)
