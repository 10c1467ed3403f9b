"""Choosing the parameters by which a rule picks the marked entries of a ``parametrize``.

A rule that names every value of an entry is exact, but it stops matching when someone retunes a
tolerance. So the entries with the same check are picked together, by the few parameters that tell
them from the rest, and above all by those that the check speaks of.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...core.dtypes import dtype_name
from ...core.grouping import grouped
from ..logic.formula import Doubt, Formula, Not, RuleCriterion, all_of, any_of
from ..meaning.comparisons import compare
from ..meaning.evaluation import Evaluator
from ..meaning.namespaces import Namespace
from ..meaning.parameters import is_direct, names_of, row_of
from ..meaning.values import Known, Parameter
from ..source.modules import last_name
from .checks import Check
from .classifying import read_comments
from .finder import TOLERANCE_NAME

_LONGEST_LIST = 3
_SHORT_DTYPES = {"bf": "bfloat", "fp": "float"}


@dataclass(frozen=True, slots=True)
class _Column:
    """A parameter, and its value in each entry."""

    name: str
    values: tuple[Any, ...]

    def like(self, rows: Collection[int]) -> Formula:
        """Return where the parameter has one of the values that it has in these entries."""
        wanted = [self.values[row] for row in rows]
        distinct = [each for place, each in enumerate(wanted) if each not in wanted[:place]]
        parameter = Parameter(self.name, self.values, complete=True)
        return compare(parameter, "in", Known(distinct), f"`{self.name}`")

    def matching(self, rows: Collection[int]) -> set[int]:
        wanted = [self.values[row] for row in rows]
        return {row for row, value in enumerate(self.values) if value in wanted}


def entry_conditions(
    evaluator: Evaluator, code: ast.AST, marked: Sequence[tuple[Check, ast.Call]], at: Namespace
) -> Iterator[tuple[Check, Formula]]:
    """Yield each check on a ``pytest.param`` in `code`, and the condition that picks its entry."""
    entries, columns = _table(evaluator, code, at) if marked else ([], [])
    for check, _ in marked:
        read_comments(check)
    for alike in grouped(marked, lambda pair: _meaning(pair[0])).values():
        rows = sorted({entries.index(entry) for _, entry in alike if entry in entries})
        words = _words(f"{alike[0][0].condition} {alike[0][0].reason}")
        picked = _picking(rows, len(entries), columns, words)
        doubt = Doubt("a rule cannot tell its entry from the other parameters")
        yield from ((check, picked if entry in entries else doubt) for check, entry in alike)


def _meaning(check: Check) -> tuple[object, ...]:
    """Return what two checks must share for one rule to replace both."""
    rule = (check.status, check.raises, check.reason, check.note, check.link)
    return (check.formula, check.condition, *rule)


def _table(
    evaluator: Evaluator, call: ast.AST, at: Namespace
) -> tuple[list[ast.expr], list[_Column]]:
    """Return the entries of a ``parametrize``, and the parameters that a rule may name."""
    if not (isinstance(call, ast.Call) and last_name(call) == "parametrize" and is_direct(call)):
        return [], []
    names, entries = names_of(call), getattr(call.args[-1], "elts", []) if call.args else []
    rows = [[evaluator.value(node, at) for node in row_of(each, len(names))] for each in entries]
    columns = []
    for name, values in zip(names, zip(*rows, strict=False), strict=False):
        column = _Column(name, tuple(each.value for each in values if isinstance(each, Known)))
        if len(column.values) == len(rows) and not TOLERANCE_NAME.search(name.encode()):
            columns.append(column)
    return entries, columns


def _picking(rows: list[int], total: int, columns: list[_Column], words: set[str]) -> Formula:
    """Return a condition that holds for just these entries, of the `total` that there are."""
    others = set(range(total)) - set(rows)

    def tell_apart(chosen: Sequence[_Column]) -> bool:
        return not any(_matching_all(chosen, [row], others) for row in rows)

    chosen = [c for c in columns if all(isinstance(c.like([r]), RuleCriterion) for r in rows)]
    if not tell_apart(chosen):
        return Doubt("no parameter that a rule should name tells its entry from the others")
    asked = [column for column in chosen if _is_asked(column, rows, words)]
    chosen.sort(key=lambda column: (column not in asked, _rank(column, rows)))
    for column in reversed(chosen[len(asked) :]):
        if tell_apart(fewer := [each for each in chosen if each is not column]):
            chosen = fewer
    # Entries share one list of values for each parameter, unless that would let in another entry.
    groups: list[list[int]] = []
    for row in rows:
        fitting = (each for each in groups if not _matching_all(chosen, [*each, row], others))
        if (group := next(fitting, None)) is None:
            groups.append([row])
        else:
            group.append(row)
    return any_of(*(_like(chosen, group, others) for group in groups))


def _like(columns: Sequence[_Column], rows: list[int], others: set[int]) -> Formula:
    """Return where each column is as in these entries. A long list gives way to its exceptions."""
    parts = [column.like(rows) for column in columns]
    if columns and len({repr(columns[-1].values[row]) for row in rows}) > _LONGEST_LIST:
        exceptions = sorted(_matching_all(columns[:-1], rows, others))
        excepted = columns[-1].like(exceptions)
        if len(exceptions) < len(rows) and isinstance(excepted, RuleCriterion):
            parts[-1] = Not(excepted)
    return all_of(*parts)


def _matching_all(columns: Sequence[_Column], rows: Collection[int], among: set[int]) -> set[int]:
    return among.intersection(*(column.matching(rows) for column in columns))


def _is_asked(column: _Column, rows: Sequence[int], words: set[str]) -> bool:
    """Return whether the check names the parameter's value, as ``supports_bf16()`` does."""
    labels = (getattr(column.values[row], "__name__", column.values[row]) for row in rows)
    return all(isinstance(each, str) and set() < _words(each) <= words for each in labels)


def _rank(column: _Column, rows: Sequence[int]) -> tuple[bool, bool, int]:
    """Prefer a dtype, then a parameter with few values. A float is the likeliest to be retuned."""
    values = [column.values[row] for row in rows]
    has_floats = any(isinstance(each, float) for each in values)
    return has_floats, not all(map(dtype_name, values)), len(set(map(repr, values)))


def _words(text: str) -> set[str]:
    spelt_out = re.sub(r"(bf|fp)(?=\d)", lambda short: _SHORT_DTYPES[short[0]], text.lower())
    return set(re.findall(r"[a-z0-9]+", spelt_out))
