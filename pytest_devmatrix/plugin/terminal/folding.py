"""A long list of rules as a few lines: what was skipped or excused, by its commonest causes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from ...core.one_line import one_line
from ...core.plurals import counted
from ...core.records import CellRecord
from ...core.status import Outcome, Status
from ...matrix import Rule

_MOST_CAUSES = {"skipped": 5, "expected to fail": 2}
_LONGEST_REASON, _LONGEST_SENTENCE = 110, 400


class Causes:
    def __init__(self, *, assumed: bool) -> None:
        self._assumed = assumed
        self._cells: Counter[tuple[str, Status, tuple[str, ...], str | None]] = Counter()

    def add(self, cell: CellRecord) -> None:
        if cell.outcome is Outcome.SKIPPED or (self._assumed and cell.status.skips):
            # A rule that only expects a failure is not why a cell was skipped.
            rules = cell.rules if cell.status.skips else ()
            self._cells["skipped", cell.status, rules, cell.reason] += 1
        elif cell.outcome is Outcome.XFAILED or (self._assumed and cell.status.expects_failure):
            self._cells["expected to fail", cell.status, cell.rules, cell.reason] += 1

    def lines(self, rules: Mapping[str, Rule]) -> Iterator[str]:
        """A cell that several rules cover counts once, under the one that covers the most."""
        deciding = {key: [r for r in key[2] if rules[r].status is key[1]] for key in self._cells}
        reach: Counter[str] = Counter()
        for key, ids in deciding.items():
            reach.update(dict.fromkeys(ids, self._cells[key]))
        causes: dict[str, Counter[str]] = {what: Counter() for what in _MOST_CAUSES}
        for key, ids in deciding.items():
            cause = _whole_sentences(key[3] or "the test says so itself")
            if ids:
                rule = rules[max(sorted(ids), key=reach.__getitem__)]
                cause = f"{_whole_sentences(rule.reason)} ({rule.id})"
            causes[key[0]][cause] += self._cells[key]
        for what, counts in causes.items():
            ranked = sorted(counts.items(), key=lambda each: (-each[1], each[0]))
            shown, rest = ranked[: _MOST_CAUSES[what]], ranked[_MOST_CAUSES[what] :]
            if rest:
                shown.append((f"for {counted(len(rest), 'other reason')}", sum(n for _, n in rest)))
            if shown:
                yield f"{counted(counts.total(), 'cell')} {what}:"
                yield from (f"{count:>8,}  {cause}" for cause, count in shown)


def _whole_sentences(reason: str) -> str:
    """Return as many of the reason's sentences as fit on a line, but at least the first."""
    first, stop, _ = one_line(reason, _LONGEST_SENTENCE).partition(". ")
    short = one_line(reason, _LONGEST_REASON)
    return first + stop.strip() if short.endswith("...") else short
