"""The report as Markdown, small enough for a GitHub step summary."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from urllib.parse import quote

from ..results import RuleRecord
from .contents import Report, tally, web_address
from .entries import Entry, Panel, columns_of, rows_of
from .outcome_kinds import Mark

LIMIT_BYTES = 2**20
_ROWS = 200
_ITEMS = 10
_CHARACTERS = 300
_LONGEST_COMMAND = 4000
# What could start markup, HTML, maths, an emoji, a mention or a link; `_` cannot inside a word.
_SPECIAL = re.compile(r"[\\`*\[\]<>&|~$#!@]|(?<![^\W_])_|_(?![^\W_])|(?<!:):(?![: ])|(?<=www)\.")
_STARTS_A_BLOCK = re.compile(r"^[-+]|^\d+[.)]")
# Controls, line ends, and what reorders the text that follows. Joiners are part of spelling.
_DISRUPTIVE = re.compile("[\x00-\x20\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")


def to_markdown(report: Report) -> str:
    rows = _ROWS
    while True:
        page = "\n".join(_lines(report, rows)).encode(errors="backslashreplace")
        if len(page) <= LIMIT_BYTES or rows == 1:
            return page.decode()
        rows //= 2


def _text(text: str) -> str:
    """One line that renders as written. A long one keeps both ends."""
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
    header: Sequence[str], rows: Iterable[Sequence[str]], count: int, most: int
) -> Iterator[str]:
    for cells in (header, ["---"] * len(header), *islice(rows, most)):
        yield f"| {' | '.join(cells)} |"
    yield ""
    yield from _left_out(count - most)


def _lines(report: Report, most: int) -> Iterator[str]:
    yield f"## Device matrix\n\n**{_text(report.verdict)}**\n\n**{report.headline}**\n"
    if report.about:
        yield f"{_text(report.about)}\n"
    yield from _flaws(report, most)
    if present := {entry.mark for entry in report.entries}:
        legend = ", ".join(f"{mark.glyph} {mark.word}" for mark in Mark if mark in present)
        yield f"Each square counts cells: {legend}."
        yield "A percentage is the worst error over its bound.\n"
    for panel in report.panels[:most]:
        yield from _heat_map(panel, most)
    if len(report.panels) > most:
        yield f"… and {len(report.panels) - most:,} more devices.\n"
    placed = [(entry, panel.title) for panel in report.panels for entry in panel.entries]
    yield from _failures([pair for pair in placed if pair[0].mark.is_failure], most)
    yield from _not_run([pair for pair in placed if pair[0].mark is Mark.NOT_RUN], most)
    yield from _rules(placed, most)
    yield from _own_reasons(list(report.entries), most)
    yield f"### Ran nowhere\n\n{_text(report.about_nowhere)}\n"
    if report.nowhere:
        yield from _table(["Test"], ([_text(t)] for t in report.nowhere), len(report.nowhere), most)
    if report.shards:
        yield "### Shards\n"
        rows = (
            [
                _text(s.job),
                s.shard,
                f"{s.cells:,}",
                f"{s.seconds:,.1f}",
                "yes" if s.finished else "**no**",
            ]
            for s in report.shards
        )
        header = ["Job", "Shard", "Cells", "Seconds", "Finished"]
        yield from _table(header, rows, len(report.shards), most)


def _flaws(report: Report, most: int) -> Iterator[str]:
    for flaw in report.flaws[:most]:
        yield f"- **{_text(flaw.text)}**\n"
        # The failures have a table of their own.
        items = flaw.items if flaw.is_gap else ()
        yield from (f"  - {_text(item)}\n" for item in items[:_ITEMS])
        yield from _left_out(len(items) - _ITEMS, "  - ")
    yield from _left_out(len(report.flaws) - most)
    yield from (f"- Note: {_text(note)}\n" for note in report.notes[:most])
    yield from _left_out(len(report.notes) - most)


def _failures(failed: list[tuple[Entry, str]], most: int) -> Iterator[str]:
    if not failed:
        return
    failed = sorted(failed, key=lambda pair: (pair[0].cell.id, pair[1]))
    rows = (
        [
            _text(e.cell.id),
            _text(device),
            e.mark.word,
            _text(e.cell.where or ""),
            str(e.header.seed),
            _text(e.error),
        ]
        for e, device in failed
    )
    yield "### Failures\n"
    yield from _table(
        ["Cell", "Device", "Outcome", "Where", "Seed", "Error"], rows, len(failed), most
    )
    commands = dict.fromkeys(entry.rerun for entry, _ in failed[:most])
    if script := "\n".join(command for command in commands if 0 < len(command) < _LONGEST_COMMAND):
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", script))])
        yield f"To run each alone:\n\n{fence}sh\n{script}\n{fence}\n"


def _not_run(lost: list[tuple[Entry, str]], most: int) -> Iterator[str]:
    if lost:
        yield "### Not run\n"
        rows = ([_text(e.cell.id), _text(device), _text(e.own_reason)] for e, device in lost)
        yield from _table(["Cell", "Device", "Why"], rows, len(lost), most)


def _rules(placed: list[tuple[Entry, str]], most: int) -> Iterator[str]:
    devices: dict[RuleRecord, Counter[str]] = defaultdict(Counter)
    for entry, device in placed:
        for rule in entry.rules:
            devices[rule][device] += 1
    if not devices:
        return
    rows = (
        [
            _text(rule.id),
            _text(", ".join(filter(None, [rule.status, *rule.arithmetic])) or "looser bound"),
            f"{counts.total():,}",
            _text(", ".join(counts)),
            _text(rule.reason),
            _text(rule.where),
            _link(rule.link),
        ]
        for rule, counts in sorted(devices.items(), key=lambda item: -item[1].total())
    )
    yield "### Rules\n"
    header = ["Rule", "Status", "Cells", "Devices", "Reason", "Where", "Link"]
    yield from _table(header, rows, len(devices), most)


def _link(link: str | None) -> str:
    if (address := web_address(link)) is None:
        return _text(link or "")
    target = quote(address, safe="%/:?#=&+,;@~", errors="backslashreplace").replace("&", "&amp;")
    return f"[{_text(address)}]({target})"


def _own_reasons(entries: list[Entry], most: int) -> Iterator[str]:
    cells = defaultdict(list)
    for entry in entries:
        if entry.mark is not Mark.NOT_RUN and (reason := entry.own_reason):
            cells[reason, entry.mark].append(entry.cell.id)
    if cells:
        rows = (
            [_text(reason), mark.word, f"{len(ids):,}", _text(ids[0])]
            for (reason, mark), ids in sorted(cells.items(), key=lambda item: -len(item[1]))
        )
        yield "### Reasons that no rule gives\n"
        yield from _table(["Reason", "Outcome", "Cells", "Such as"], rows, len(cells), most)


def _heat_map(panel: Panel, most: int) -> Iterator[str]:
    yield f"### {_text(panel.title)}{' (assumed, not run)' if panel.assumed else ''}\n"
    yield f"{tally(panel.entries)}{f' · {_text(panel.facts)}' if panel.facts else ''}\n"
    squares: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in panel.entries:
        squares[entry.row][entry.column].append(entry)
    columns, names = columns_of(panel.entries), rows_of(panel.entries)
    if len(names) > most:
        # The rows that are left out must not be the bad ones.
        bad = {e.row for e in panel.entries if e.mark.is_failure or e.mark is Mark.NOT_RUN}
        names.sort(key=lambda name: name not in bad)
    rows = ([_text(row), *(_square(squares[row].get(c, ())) for c in columns)] for row in names)
    yield from _table(["op or file", *map(_text, columns)], rows, len(names), most)


def _square(entries: Iterable[Entry]) -> str:
    counts: Counter[Mark] = Counter()
    worst = None
    for entry in entries:
        counts[entry.mark] += 1
        if entry.mark is Mark.PASSED and entry.cell.bound_used is not None:
            worst = max(worst or 0.0, entry.cell.bound_used)
    parts = []
    for mark in Mark:
        if counts[mark]:
            part = f"{mark.glyph}{counts[mark]:,}"
            parts.append(f"**{part}**" if mark.is_failure or mark is Mark.NOT_RUN else part)
    return " ".join(parts) + ("" if worst is None else f" · {worst:.0%}")
