"""An audit's verdicts as text and as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ..core.error_kinds import error_text
from ..core.one_line import one_line
from ..core.plurals import counted
from ..matrix.writing.yaml_text import block
from .claims import Result
from .verdicts import AuditedRule, AuditVerdict

_INDENT = " " * 11
_WIDTH = 160
_MOST_LINES = 10


def as_json(audited: AuditedRule) -> dict[str, Any]:
    example, counts, fix = audited.example, audited.counts, audited.fix
    return {
        "id": audited.rule.id,
        "verdict": audited.verdict.value,
        "status": audited.rule.status,
        "where": audited.rule.where,
        "cells": {result.name.lower(): counts[result] for result in Result if counts[result]},
        "example": None
        if example is None or example.failure is None
        else {"id": example.claim.cell.id, "error": error_text(example.failure)},
        "narrower": audited.narrower or None,
        "fixable": fix is not None,
        "unless": (fix and fix.unless) or None,
        "removed": fix is not None and fix.removes,
        "deleted": _deleted_lines(audited) or None,
        "note": audited.note,
    }


def as_lines(rules: Sequence[AuditedRule], *, fixed: bool) -> Iterator[str]:
    # Most of the built-in suite's rules are about other libraries, and would bury the rest.
    shown = [audited for audited in rules if audited.results or not audited.rule.builtin]
    for verdict in AuditVerdict:
        for audited in shown:
            if audited.verdict is verdict:
                yield f"{verdict:<10} {one_line(audited.rule.id)} ({audited.rule.where})"
                yield from (_INDENT + line for line in _details(audited, fixed))
    if others := len(rules) - len(shown):
        yield f"{AuditVerdict.UNTESTED:<10} {counted(others, 'built-in rule')}, which --json lists"


def _details(audited: AuditedRule, fixed: bool) -> Iterator[str]:
    if cells := audited.counts:
        parts = (f"{cells[result]:,} {result}" for result in Result if cells[result])
        yield f"{counted(cells.total(), 'cell')}: {', '.join(parts)}"
    if (example := audited.example) is not None and example.failure is not None:
        yield f"{one_line(example.claim.cell.id, 300)}: {error_text(example.failure)}"
    for when in audited.narrower:
        yield from block("still true when:", when, width=_WIDTH)
    if (fix := audited.fix) is not None:
        left = "the cells that did not pass"
        if fix.removes:
            yield "removed" if fixed else "--fix removes it"
        elif fix.when:
            yield f"{'narrowed' if fixed else '--fix narrows'} its 'when' to {left}"
        elif fix.copy and not fix.plainest.copy:
            yield f"{'moved' if fixed else '--fix moves'} {left} to a new rule, {fix.copy['id']}"
        if lines := _deleted_lines(audited):
            yield f"{'deleted' if fixed else '--fix deletes'} {counted(len(lines), 'line')}:"
            yield from (f"  {one_line(line, 300)}" for line in lines[:_MOST_LINES])
            if len(lines) > _MOST_LINES:
                yield f"  ... and {len(lines) - _MOST_LINES:,} more, which --json lists"
        for unless in fix.unless:
            yield from block(f"{'added' if fixed else '--fix adds'} unless:", unless, width=_WIDTH)
    if audited.note is not None:
        yield one_line(audited.note, 500)


def _deleted_lines(audited: AuditedRule) -> list[str]:
    unlisted = audited.fix.unlisted if audited.fix else {}
    return [line for listing, entries in unlisted.items() for line in listing.cited(entries)]


def summary(rules: Sequence[AuditedRule], *, fixed: bool) -> str:
    if not rules:
        return "no rule applies to these tests"
    verdicts = Counter(audited.verdict for audited in rules)
    parts = ", ".join(f"{verdicts[each]} {each}" for each in AuditVerdict if verdicts[each])
    line = f"{counted(len(rules), 'rule')}: {parts}"
    if mendable := sum(audited.fix is not None for audited in rules):
        line += f"; fixed {mendable}" if fixed else f"; --fix can mend {mendable}"
    return line
