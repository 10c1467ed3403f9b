"""The report as one HTML file.

Users' text travels as JSON and reaches the page only through ``textContent``. The page's content
security policy lets nothing run or load but its own script and style.
"""

from __future__ import annotations

import base64
import hashlib
import json
import math
from collections.abc import Hashable
from dataclasses import astuple
from importlib.resources import files
from typing import Any, Generic, TypeVar

import jinja2

from ..core.arithmetic import spelled
from ..core.cell import Size
from ..core.error_details import ErrorMap
from ..diagnosis import sizes_of
from ..results import RuleRecord
from .contents import Report, web_address
from .entries import columns_of, rows_of
from .outcome_kinds import OutcomeKind

_T = TypeVar("_T", bound=Hashable)
_LARGEST_MULTIPLE = 1e300
_SCRIPTS = ("data", "widgets", "view", "search", "figures", "failures", "detail", "maps", "main")


class _Pool(Generic[_T]):
    """Numbers each distinct value, so that 100,000 cells repeat indices rather than text."""

    def __init__(self, values: list[_T] | None = None) -> None:
        self.values = {value: index for index, value in enumerate(values or ())}

    def __call__(self, value: _T) -> int:
        return self.values.setdefault(value, len(self.values))


def to_html(report: Report) -> str:
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    style = _asset("page.css")
    data = json.dumps(_data(report), separators=(",", ":"), allow_nan=False)
    longest = max((shard.seconds or 0.0 for shard in report.shards), default=0.0)
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(
        _asset("page.html")
    )
    page = template.render(
        report=report,
        headline=report.headline,
        longest=longest or 1.0,
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        # Inside a script element only "<" can end it or open a comment.
        data=data.replace("<", "\\u003c"),
    )
    # A file's name in another encoding holds lone surrogates.
    return page.encode(errors="backslashreplace").decode()


def _asset(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _data(report: Report) -> dict[str, Any]:
    """Return the page's data. A cell is a list, whose fields page/data.js names."""
    rows, columns = _Pool(rows_of(report.entries)), _Pool(columns_of(report.entries))
    kinds, texts, rules = _Pool(list(OutcomeKind)), _Pool([""]), _Pool[RuleRecord]()
    rule_sets, axis_sets = _Pool[tuple[int, ...]](), _Pool[tuple[tuple[str, str], ...]]()
    size_sets, stories = _Pool[tuple[tuple[str, Size], ...]](), _Pool[tuple[int, int, int]]()
    error_maps = _Pool[ErrorMap | None]([None])
    cells, groups = [], list[dict[str, Any]]()
    for index, panel in enumerate(report.panels):
        places: dict[int, tuple[int, int]] = {}
        for group, entries in panel.groups():
            places |= {id(entry): (len(groups), rank) for rank, entry in enumerate(entries)}
            shrunk = sum(any(found.smallest for found in cell.shrunk) for cell in group.cells)
            smallest = texts(entries[0].shrunk if shrunk else "")
            groups.append({"condition": group.condition, "smallest": smallest, "shrunk": shrunk})
        for entry in panel.entries:
            cell = entry.cell
            test, bracket, rest = cell.id.partition("[")
            axes = ((k, str(v)) for k, v in cell.axes.items() if k not in ("op", "dtype"))
            fields: list[object] = [
                texts(test),
                texts(bracket + rest),
                index,
                rows(entry.row),
                columns(entry.column),
                kinds(entry.kind),
                rule_sets(tuple(map(rules, entry.rules))),
                axis_sets(tuple(axes)),
                texts(entry.own_reason),
                _three_digits(cell.bound_used),
                _three_digits(cell.seconds),
                texts(spelled(cell.arithmetic) if cell.arithmetic else ""),
                size_sets(tuple(sizes_of(cell).items())),
            ]
            if (told := entry.stories) or id(entry) in places:
                parts = ((texts(s.label), texts(s.text), error_maps(s.error_map)) for s in told)
                fields.append(list(map(stories, parts)))
                seed = str(entry.header.seed) if told else ""
                fields += map(texts, (cell.where or "", seed, entry.rerun, entry.shrunk))
                fields += places.get(id(entry), ())
            cells.append(fields)
    return {
        "panels": [
            {"title": p.title, "facts": p.facts, "assumed": p.assumed, "names": p.names}
            for p in report.panels
        ],
        "rows": list(rows.values),
        "ops": len({entry.row for entry in report.entries if entry.cell.axes.get("op")}),
        "columns": list(columns.values),
        "marks": [{"word": m.word, "glyph": m.glyph, "look": m.look} for m in OutcomeKind],
        "texts": list(texts.values),
        "rules": list(map(_rule, rules.values)),
        "ruleSets": list(rule_sets.values),
        "axisSets": list(map(dict, axis_sets.values)),
        "sizeSets": list(map(dict, size_sets.values)),
        "stories": list(stories.values),
        "errorMaps": [found and astuple(found) for found in error_maps.values],
        "groups": groups,
        "cells": cells,
        "unnamed": report.unnamed,
        "findings": [finding.items for finding in report.findings],
        "nowhere": report.nowhere,
    }


def _three_digits(number: float | None) -> float | None:
    if number is None:
        return None
    return float(f"{number:.3g}") if math.isfinite(number) else _LARGEST_MULTIPLE


def _rule(rule: RuleRecord) -> dict[str, Any]:
    effects = [str(rule.status)] if rule.status else []
    effects += [f"bound ×{rule.tolerance_factor:g}"] if rule.tolerance_factor else []
    effects += [spelled(rule.arithmetic)] if rule.arithmetic else []
    return {
        "id": rule.id,
        "effect": ", ".join(effects),
        "reason": rule.reason,
        "where": rule.where,
        "link": rule.link,
        "address": web_address(rule.link),
    }
