"""Terms, the parts that a new condition is made of, and the cells that each holds for.

A *term* is one key with one value, such as ``dtype: half``. Each cell has a number, its *row*.
A set of cells is a *mask*: an integer with one bit for each row. The matrix's own clauses decide
every bit, so a term means here exactly what it will mean in a rule.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from ...core.cell import Cell
from ...core.device import TEXT_FACTS, VERSION_FACTS, DeviceInfo, FactValue
from ...core.dtypes import GROUPS, dtype_name
from ...core.grouping import grouped
from ...core.node_ids import enclosing_ids, file_of, function_of, split_id
from ...core.secrets import MASK, secrets_in
from .. import Clause, Matrix, MatrixError, condition_from
from ..conditions.clauses import (
    CaseClause,
    DeviceClause,
    IdClause,
    MemberClause,
    SourceClause,
    sources_of,
)
from ..conditions.params import root_of
from ..conditions.ranges import looks_like_range
from ..document.nodes import to_number
from ..verdicts.bit_sets import mask_of
from .rule_text import range_from
from .yaml_text import as_pattern

Key: TypeAlias = tuple[str, str | None]
"""A key of a condition, and the name under it: ``("op", None)`` or ``("params", "n")``."""

DEVICE: Key = ("device", None)
DTYPE: Key = ("dtype", None)
OP: Key = ("op", None)
NEEDS: Key = ("needs", None)
MARKER: Key = ("marker", None)
TEST: Key = ("test", None)
SOURCE: Key = ("source", None)

# These say how pytest runs a test, and nothing of what it tests.
_PYTEST_MARKERS = frozenset(("skip", "skipif", "xfail", "usefixtures", "filterwarnings", "timeout"))
_LEAST_EXPONENT = 3
_GROUPS_BY_SIZE = sorted(GROUPS, key=lambda group: len(GROUPS[group]))


@dataclass(frozen=True, slots=True)
class Term:
    key: Key
    text: str
    """The value's ``repr``. Terms compare by it, since it tells 1 from True and is hashable."""
    value: Any = field(compare=False)

    @classmethod
    def of(cls, key: Key, value: Any) -> Term:
        return cls(key, repr(value), value)


def stable_ids(cell: Cell) -> list[str]:
    """Return the ids that enclose the cell, without the names that a parametrizer made up."""
    return [
        level
        for level in enclosing_ids(cell.id)
        if "::" not in level or any(f"{s}::".startswith(f"{level}::") for s in sources_of(cell))
    ]


def has_positional_id(cell: Cell) -> bool:
    """Whether adding a case to the test could give this cell's id to another."""
    function, brackets = split_id(cell.id)
    numbered = (rf"[\[-]{re.escape(name)}\d+[\]-]" for name in cell.params)
    is_numbered = re.search("|".join([r"_param_\d+_", *numbered]), brackets) is not None
    return is_numbered or function not in sources_of(cell)


def _of_fact(name: str, value: FactValue) -> Term:
    if name in VERSION_FACTS:
        return Term.of((name, None), range_from("==", value) or "==0")
    return Term.of((name, None) if name in TEXT_FACTS else ("facts", name), value)


class Terms:
    """Finds and remembers the mask of each term. The `wanted` cells get the first rows."""

    def __init__(self, wanted: Sequence[Cell], others: Sequence[Cell], matrix: Matrix) -> None:
        cells = self.cells = [*wanted, *others]
        self._wanted, self._matrix = len(wanted), matrix
        self._secrets = secrets_in()
        self._masks: dict[Term, int] = {}
        self._columns: dict[Key, dict[Hashable, dict[str, list[int]]]] = {}
        self._by_id = sorted(range(len(cells)), key=lambda row: cells[row].id)
        self._on_device: dict[DeviceInfo, list[int]] = defaultdict(list)
        groups: dict[tuple[object, ...], list[int]] = defaultdict(list)
        for row, cell in enumerate(cells):
            self._on_device[cell.device].append(row)
            groups[cell.needs, cell.markers, *cell.axes, *cell.params].append(row)
        self._with_same_keys = list(groups.values())

    def mask(self, term: Term) -> int:
        """Return the cells that the term holds for, or none if it has a secret or is not valid.

        An unwanted cell whose value the results do not hold is included, to be safe.
        """
        if term not in self._masks:
            key, name = term.key
            data = {key: [term.value] if name is None else {name: [term.value]}}
            if term.key != DEVICE and MASK.search(self._secrets.mask(term.text)):
                return self._masks.setdefault(term, 0)
            try:
                (clause,) = condition_from(data, self._matrix).clauses()
            except MatrixError:
                self._masks[term] = 0
            else:
                groups = self._candidates(term, clause)
                held = (rows for rows in groups if clause.holds(self.cells[rows[0]]))
                self._masks[term] = mask_of(row for rows in held for row in rows)
                if key == "params" and term.value is not None:
                    self._masks[term] |= self._unrecorded.get(str(name).partition(".")[0], 0)
        return self._masks[term]

    @cached_property
    def _unrecorded(self) -> dict[str, int]:
        """For each parameter, the unwanted cells whose value of it is missing from the results.

        A rule may match such a value all the same. We know that the cell has the parameter because
        other cells of its test do.
        """
        by_test: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, rows in enumerate(self._with_same_keys):
            for row in rows:
                by_test[function_of(self.cells[row].id)][number].append(row)
        lacking: dict[str, list[int]] = defaultdict(list)
        for groups in by_test.values():
            names = {name for rows in groups.values() for name in self.cells[rows[0]].params}
            for rows in groups.values():
                for name in names.difference(self.cells[rows[0]].params, self.cells[rows[0]].axes):
                    lacking[name] += (row for row in rows if row >= self._wanted)
        return {name: mask_of(rows) for name, rows in lacking.items()}

    def _candidates(self, term: Term, clause: Clause) -> Iterable[list[int]]:
        """Return the rows that the clause may hold for, in groups that it cannot tell apart."""
        if isinstance(clause, DeviceClause):
            return self._on_device.values()
        if isinstance(clause, MemberClause):
            return self._with_same_keys
        if isinstance(clause, SourceClause):
            return self._by_sources.get(file_of(term.value), {}).values()
        if isinstance(clause, IdClause):
            return ([row] for row in self._with_id_prefix(clause.patterns[0].parts[0]))
        column, value = self._column(term.key, clause), term.value
        is_many = isinstance(value, str) and (value.lower() in GROUPS or looks_like_range(value))
        if is_many or isinstance(clause, CaseClause):
            return (rows for alike in column.values() for rows in alike.values())
        return column.get(_likeness(value), {}).values()

    @cached_property
    def _by_sources(self) -> dict[str, dict[tuple[str, ...], list[int]]]:
        """For each file, the cells that have a source in it, grouped by their sources."""
        groups = grouped(range(len(self.cells)), lambda row: sources_of(self.cells[row]))
        by_file: dict[str, dict[tuple[str, ...], list[int]]] = defaultdict(dict)
        for sources, rows in groups.items():
            for source in sources:
                by_file[file_of(source)][sources] = rows
        return by_file

    def _with_id_prefix(self, prefix: str) -> Iterator[int]:
        at = bisect_left(self._by_id, prefix, key=lambda row: self.cells[row].id)
        while at < len(self._by_id) and self.cells[self._by_id[at]].id.startswith(prefix):
            yield self._by_id[at]
            at += 1

    def _column(self, key: Key, clause: Clause) -> dict[Hashable, dict[str, list[int]]]:
        """Return the rows that have this key, by the `_likeness` and the text of its value."""
        if key not in self._columns:
            name = key[1] or key[0]
            having = (
                row
                for rows in self._with_same_keys
                if isinstance(clause, CaseClause)
                or name in self.cells[rows[0]].axes
                or root_of(name, self.cells[rows[0]].params)
                for row in rows
            )
            by_text = grouped(having, lambda row: repr(clause.value_in(self.cells[row])))
            column = self._columns[key] = {}
            for text, rows in by_text.items():
                value = clause.value_in(self.cells[rows[0]])
                column.setdefault(_likeness(value), {})[text] = rows
        return self._columns[key]

    def of(self, row: int, only: Key | None = None) -> dict[Key, list[Term]]:
        """Return the terms that hold for a cell, the narrowest of each key first."""
        terms = (term for term in self._terms_about(self.cells[row]) if only in (None, term.key))
        return grouped((t for t in terms if self.mask(t) & (1 << row)), lambda term: term.key)

    def _terms_about(self, cell: Cell) -> Iterator[Term]:
        yield Term.of(DEVICE, cell.device.name)
        same_name = [other for other in self._on_device if other.name == cell.device.name]
        for name, fact in cell.device.facts.items():
            if any(other.facts.get(name) != fact for other in same_name):
                yield _of_fact(name, fact)
        for name in sorted(cell.needs):
            yield Term.of(NEEDS, name)
        for name, value in cell.axes.items():
            term = Term.of((name, None), value)
            known = name in self._matrix.vocabulary.axes and self.mask(term)
            # An axis that the matrix does not define can still be named under `params`.
            yield term if known else Term.of(("params", name), value)
        for group in _GROUPS_BY_SIZE:
            if cell.axes.get("dtype") in GROUPS[group]:
                yield Term.of(DTYPE, group)
        if cell.values and "values" not in self._matrix.vocabulary.axes:
            yield Term.of(("values", None), cell.values)
        if "sizes" not in self._matrix.vocabulary.axes:
            for name, size in cell.sizes.items():
                yield from _of_size(name, (size,) if isinstance(size, int) else size)
        if "options" not in self._matrix.vocabulary.axes:
            yield from (Term.of(("options", name), given) for name, given in cell.options.items())
        for name, given in cell.params.items():
            # A name with an underscore is a parametrizer's own, and only repeats the others.
            if not name.startswith("_"):
                yield from _of_param(name, given)
        for name in sorted(cell.markers - _PYTEST_MARKERS):
            yield Term.of(MARKER, name)
        if cell.sources and "source" not in self._matrix.vocabulary.axes:
            function = cell.sources[0].rpartition("::")[2]
            written = (each for each in cell.sources if each.endswith(f"::{function}"))
            yield from (Term.of(SOURCE, each) for each in reversed(list(written)))
        for level in stable_ids(cell):
            yield Term.of(TEST, as_pattern(level))


def _of_size(name: str, axes: Sequence[int]) -> Iterator[Term]:
    """Yield the size, and each power of two below it, since kernels change method at those."""
    yield from (Term.of(("sizes", name), n) for n in sorted(set(axes), reverse=True))
    for exponent in range((max(axes, default=1) - 1).bit_length() - 1, _LEAST_EXPONENT - 1, -1):
        yield Term.of(("sizes", name), f">{2**exponent}")


def _of_param(name: str, value: Any) -> Iterator[Term]:
    if isinstance(value, dict) and value and not any("." in key for key in value):
        for key, part in value.items():
            yield from _of_param(f"{name}.{key}", part)
        return
    yield Term.of(("params", name), value)
    if isinstance(value, list | tuple):
        yield Term.of(("params", f"{name}.len"), len(value))


def _likeness(value: Any) -> Hashable:
    """Return a key that is equal for any two values that one value in a rule could match."""
    if isinstance(value, list | tuple):
        return tuple(map(_likeness, value))
    text = str(value)
    number = to_number(text)
    return (dtype_name(text) or text.lower()) if number is None or number != number else number
