"""The report as Markdown, small enough for a GitHub step summary."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TypeAlias, TypeVar
from urllib.parse import quote

from ..core.error_details import ErrorMap, fit_to_store
from ..core.grouping import grouped
from ..core.node_ids import function_of
from ..core.one_line import opening_of
from ..diagnosis import LikeFailures
from ..results import RuleRecord
from .contents import Report, ShardTime, tally, web_address
from .entries import Entry, Panel, columns_of, rows_of, what_happened
from .outcome_kinds import OutcomeKind

_T = TypeVar("_T")
_Placed: TypeAlias = tuple[Entry, str]
"""An entry with the title of its panel."""
_Failed: TypeAlias = tuple[LikeFailures, list[Entry], str]
"""A group of failures, with its entries and the title of their panel."""

LIMIT_BYTES = 2**20
_ROWS = 200
_ITEMS = 10
_CHARACTERS = 300
_EXAMPLES = 3
_LONGEST_COMMAND = 4000
_LONGEST_STORY = 2000
# These could start markup, HTML, maths, an emoji, a mention or a link. `_` inside a word cannot.
_SPECIAL = re.compile(r"[\\`*\[\]<>&|~$#!@]|(?<![^\W_])_|_(?![^\W_])|(?<!:):(?![: ])|(?<=www)\.")
_STARTS_A_BLOCK = re.compile(r"^[-+]|^\d+[.)]")
# These are controls, line ends, and what reorders text. Joiners stay, as they are part of spelling.
_DISRUPTIVE = re.compile("[\x00-\x20\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")
_DISRUPTIVE_IN_A_BLOCK = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def to_markdown(report: Report) -> str:
    rows = _ROWS
    while True:
        page = "\n".join(_lines(report, rows)).encode(errors="backslashreplace")
        if len(page) <= LIMIT_BYTES or rows == 1:
            return page.decode()
        rows //= 2


def _text(text: str) -> str:
    """Return the text as one line that renders as written. A long text keeps its two ends."""
    if len(text) > _CHARACTERS:
        text = f"{text[: _CHARACTERS // 2]} … {text[-_CHARACTERS // 2 :]}"
    flat = _SPECIAL.sub(lambda special: _entity(special[0]), _DISRUPTIVE.sub(" ", text).strip())
    return _STARTS_A_BLOCK.sub(lambda start: start[0][:-1] + _entity(start[0][-1]), flat)


def _entity(character: str) -> str:
    return f"&#{ord(character)};"


def _left_out(count: int, indent: str = "") -> Iterator[str]:
    if count > 0:
        yield f"{indent}… and {count:,} more; the HTML report has them all.\n"


def _table(
    header: Sequence[str],
    items: Sequence[_T],
    row_of: Callable[[_T], Iterable[str]],
    most: int,
    title: str = "",
) -> Iterator[str]:
    """Yield a table with a row for each of the first `most` items, if there are any."""
    if items:
        yield from [f"### {title}\n"] if title else []
        for cells in (header, ["---"] * len(header), *map(row_of, items[:most])):
            yield f"| {' | '.join(cells)} |"
        yield ""
        yield from _left_out(len(items) - most)


def _lines(report: Report, most: int) -> Iterator[str]:
    yield f"## Device matrix\n\n**{_text(report.verdict)}**\n\n**{report.headline}**\n"
    if report.about:
        yield f"{_text(report.about)}\n"
    yield from _findings(report, most)
    if present := {entry.kind for entry in report.entries}:
        legend = ", ".join(f"{kind.glyph} {kind.word}" for kind in OutcomeKind if kind in present)
        yield f"Each square counts cells: {legend}."
        yield "A percentage is the worst error over its bound.\n"
    for panel in report.panels[:most]:
        yield from _heat_map(panel, most)
    if len(report.panels) > most:
        yield f"… and {len(report.panels) - most:,} more devices.\n"
    placed = [(entry, panel.title) for panel in report.panels for entry in panel.entries]
    yield from _failures(report, most)
    yield from _not_run(placed, most)
    yield from _rules(placed, most)
    yield from _own_reasons(list(report.entries), most)
    yield f"### Ran nowhere\n\n{_text(report.about_nowhere)}\n"
    yield from _table(["Test"], report.nowhere, lambda test: [_text(test)], most)
    header = ["Job", "Shard", "Cells", "Seconds", "Finished"]
    yield from _table(header, report.shards, _shard, most, title="Shards")


def _shard(shard: ShardTime) -> list[str]:
    cells = "?" if shard.cells is None else f"{shard.cells:,}"
    seconds = "" if shard.seconds is None else f"{shard.seconds:,.1f}"
    finished = "**missing**" if shard.seconds is None else "**no**" if shard.trouble else "yes"
    return [_text(shard.job), shard.shard, cells, seconds, finished]


def _findings(report: Report, most: int) -> Iterator[str]:
    for finding in report.findings[:most]:
        yield f"- **{_text(finding.text)}**\n"
        # The failures have a table of their own.
        items = finding.items if finding.is_gap else ()
        yield from (f"  - {_text(item)}\n" for item in items[:_ITEMS])
        yield from _left_out(len(items) - _ITEMS, "  - ")
    yield from _left_out(len(report.findings) - most)
    yield from (f"- Note: {_text(note)}\n" for note in report.notes[:most])
    yield from _left_out(len(report.notes) - most)


def _fenced(text: str, language: str = "text") -> str:
    """Return the text as a block of code, which no line of it can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}\n"


def _failures(report: Report, most: int) -> Iterator[str]:
    """Yield a table with a row for each group of like failures, and then what each group shows."""

    def row(failed: _Failed) -> Iterable[str]:
        _, (first, *others), device = failed
        outcome = first.kind.word + f", with {len(others):,} more like it" * bool(others)
        error = opening_of(what_happened(first.cell), _CHARACTERS)
        seed = str(first.header.seed)
        return map(_text, (first.cell.id, device, outcome, first.cell.where or "", seed, error))

    groups = [(*pair, panel.title) for panel in report.panels for pair in panel.groups()]
    groups.sort(key=lambda failed: (not failed[0].shrunk, -len(failed[1]), failed[1][0].cell.id))
    header = ["Cell", "Device", "Outcome", "Where", "Seed", "Error"]
    yield from _table(header, groups, row, most, title="Failures")
    for failed in groups[:most]:
        yield from _like_failures(*failed)
    commands = dict.fromkeys(entries[0].rerun for _, entries, _ in groups[:most])
    if script := "\n".join(command for command in commands if 0 < len(command) < _LONGEST_COMMAND):
        yield f"To run each alone:\n\n{_fenced(script, 'sh')}"


def _like_failures(group: LikeFailures, entries: list[Entry], device: str) -> Iterator[str]:
    """Yield what the group's row in the table leaves out, if there is anything."""
    first, examples = entries[0], set(map(id, group.examples[:_EXAMPLES]))
    is_told = first.error == opening_of(first.error, _CHARACTERS)
    if is_told and len(entries) == 1 and not (group.condition or first.shrunk):
        return
    yield f"#### {_text(function_of(first.cell.id))} on {_text(device)}\n"
    if group.condition:
        yield f"**{_text(group.condition.replace('`', ''))}**\n"
    for entry in (each for each in entries if id(each.cell) in examples):
        yield f"{_text(entry.cell.id)}:\n"
        lines = (_DISRUPTIVE_IN_A_BLOCK.sub(" ", text) for text in _paragraphs(entry))
        yield _fenced("\n\n".join(filter(None, lines)))
    others = [entry.cell.id for entry in entries if id(entry.cell) not in examples]
    yield from (["Like failures:\n"] if others else [])
    yield from (f"- {_text(cell_id)}\n" for cell_id in others[:_ITEMS])
    yield from _left_out(len(others) - _ITEMS, "- ")


def _paragraphs(entry: Entry) -> Iterator[str]:
    yield entry.shrunk
    stories = entry.stories
    for story in stories[:_ROWS]:
        yield f"{story.label}\n{fit_to_store(story.text, _LONGEST_STORY)}".lstrip()
        if story.error_map is not None:
            yield "\n".join(_drawn(story.error_map))
    yield from _left_out(len(stories) - _ROWS)


def _drawn(found: ErrorMap) -> Iterator[str]:
    """Yield the lines of the map. Rows of blocks that look the same are drawn once."""
    starts = ", ".join(map(str, found.edges[-1][:-1]))
    key = ". is within the bound, a digit n up to 10**n times it, 9 any more, x NaN or infinite"
    yield f"map of {found.name}: {key}"
    yield f"its columns start at {starts} on axis {found.axes[-1]}"
    if len(found.axes) == 1:
        yield found.levels[0]
        return
    for row, alike in groupby(range(len(found.levels)), found.levels.__getitem__):
        blocks = list(alike)
        start, end = found.edges[0][blocks[0]], found.edges[0][blocks[-1] + 1]
        yield f"{row}  {start}:{end} on axis {found.axes[0]}"


def _not_run(placed: list[_Placed], most: int) -> Iterator[str]:
    lost = [(e.cell.id, at, e.own_reason) for e, at in placed if e.kind is OutcomeKind.NOT_RUN]
    return _table(["Cell", "Device", "Why"], lost, partial(map, _text), most, title="Not run")


def _rules(placed: list[_Placed], most: int) -> Iterator[str]:
    devices: dict[RuleRecord, Counter[str]] = defaultdict(Counter)
    for entry, device in placed:
        for rule in entry.rules:
            devices[rule][device] += 1

    def row(rule: RuleRecord) -> list[str]:
        effect = ", ".join(filter(None, [rule.status, *rule.arithmetic])) or "looser bound"
        count, names = f"{devices[rule].total():,}", ", ".join(devices[rule])
        texts = (rule.id, effect, count, names, rule.reason, rule.where)
        return [*map(_text, texts), _link(rule.link)]

    rules = sorted(devices, key=lambda rule: -devices[rule].total())
    header = ["Rule", "Status", "Cells", "Devices", "Reason", "Where", "Link"]
    return _table(header, rules, row, most, title="Rules")


def _link(link: str | None) -> str:
    if (address := web_address(link)) is None:
        return _text(link or "")
    target = quote(address, safe="%/:?#=&+,;@~", errors="backslashreplace").replace("&", "&amp;")
    return f"[{_text(address)}]({target})"


def _own_reasons(entries: list[Entry], most: int) -> Iterator[str]:
    explained = (e for e in entries if e.kind is not OutcomeKind.NOT_RUN and e.own_reason)
    groups = grouped(explained, lambda entry: (entry.own_reason, entry.kind))
    rows = [
        (reason, kind.word, f"{len(alike):,}", alike[0].cell.id)
        for (reason, kind), alike in sorted(groups.items(), key=lambda item: -len(item[1]))
    ]
    header = ["Reason", "Outcome", "Cells", "Such as"]
    return _table(header, rows, partial(map, _text), most, title="Reasons that no rule gives")


def _heat_map(panel: Panel, most: int) -> Iterator[str]:
    yield f"### {_text(panel.title)}{' (assumed, not run)' if panel.assumed else ''}\n"
    yield f"{tally(panel.entries)}{f' · {_text(panel.facts)}' if panel.facts else ''}\n"
    squares = grouped(panel.entries, lambda entry: (entry.row, entry.column))
    columns, names = columns_of(panel.entries), rows_of(panel.entries)
    if len(names) > most:
        # The rows that are left out must not be the bad ones.
        bad = {e.row for e in panel.entries if e.kind.is_bad}
        names.sort(key=lambda name: name not in bad)

    def row(name: str) -> list[str]:
        return [_text(name), *(_square(squares.get((name, column), ())) for column in columns)]

    yield from _table(["op or file", *map(_text, columns)], names, row, most)


def _square(entries: Sequence[Entry]) -> str:
    counts = Counter(entry.kind for entry in entries)
    shown = {kind: f"{kind.glyph}{counts[kind]:,}" for kind in OutcomeKind if counts[kind]}
    text = " ".join(f"**{part}**" if kind.is_bad else part for kind, part in shown.items())
    passed = (entry.cell for entry in entries if entry.kind is OutcomeKind.PASSED)
    used = [cell.bound_used for cell in passed if cell.bound_used is not None]
    return f"{text} · {max(0.0, *used):.0%}" if used else text
