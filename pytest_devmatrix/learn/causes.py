"""Telling which failures have the same cause, by what their errors say."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from ..core.dtypes import dtype_name
from ..core.error_kinds import is_wrong_answer
from ..core.grouping import grouped
from ..core.node_ids import function_of
from ..core.status import Status
from ..matrix.writing.terms import OP, SOURCE, TEST, Term, Terms
from ..matrix.writing.yaml_text import as_pattern
from .sorted_cells import Failed

_WORD = re.compile(r"[a-z_][a-z0-9_]*")
_MOST_CAUSES = 50


def subject_of(failed: Failed, terms: Terms) -> Term | None:
    """Return the op or the test of a failure whose error says nothing of its cause, else ``None``.

    "Not equal to tolerance" and "the process died" are such errors: any bug can give them. So two
    of them share a rule only if they have this *subject* in common.
    """
    died = failed.status is Status.CRASHES
    if _words(failed) and not died and not is_wrong_answer(failed.failure):
        return None
    if (op := failed.cell.axes.get("op")) is not None and terms.mask(term := Term.of(OP, op)):
        return term
    if failed.cell.sources and terms.mask(term := Term.of(SOURCE, failed.cell.sources[0])):
        return term
    return Term.of(TEST, as_pattern(function_of(failed.cell.id)))


def by_cause(failed: Sequence[Failed], rows: Sequence[int]) -> list[list[int]]:
    """Group these rows of `failed` by cause.

    Two errors have one cause if they are of one type and share half of their words.
    A refusal names what the library lacks, so refusals must have all the same words.
    """
    alike = grouped(rows, lambda row: (failed[row].failure.type, _words(failed[row])))
    causes: dict[str | None, list[tuple[frozenset[str], list[int]]]] = defaultdict(list)
    for (kind, words), same in sorted(alike.items(), key=lambda entry: -len(entry[1])):
        known = causes[kind]
        share = 1 if failed[same[0]].status is Status.UNSUPPORTED else 0.5
        near = (rows for other, rows in known if len(words & other) >= share * len(words | other))
        if (group := next(near, None)) is not None:
            group += same
        elif len(known) < _MOST_CAUSES:
            known.append((words, same))
        else:
            known[-1][1].extend(same)
    return [group for known in causes.values() for _, group in known]


def _words(failed: Failed) -> frozenset[str]:
    """Return the words of the error's first line, less those that say which cell it was."""
    cell = failed.cell
    own = f"{cell.id} {' '.join(map(str, cell.axes.values()))} {' '.join(cell.needs)}"
    words = set(_WORD.findall(failed.failure.message.strip().partition("\n")[0][:200].lower()))
    words.difference_update(_WORD.findall(own.lower()))
    return frozenset(word for word in words if len(word) > 1 and not dtype_name(word))
