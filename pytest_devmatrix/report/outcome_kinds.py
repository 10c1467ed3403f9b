"""The outcomes that a report counts apart: pytest's own, and what a profile would do."""

from __future__ import annotations

from enum import Enum

from ..results import CellRecord


class Mark(Enum):
    """From what most needs a look to what least does. `look` is a class of page.css."""

    CRASHED = "crashed", "↯", "failed"
    FAILED = "failed", "✗", "failed"
    ERROR = "error", "E", "failed"
    NOT_RUN = "not run", "?", "missing"
    XFAILED = "xfailed", "!", "excused"
    XPASSED = "xpassed", "↑", "excused"
    PASSED = "passed", "✓", "passed"
    SKIPPED = "skipped", "–", "skipped"
    WOULD_XFAIL = "would xfail", "(!)", "assumed"
    WOULD_RUN = "would run", "○", "assumed"
    WOULD_SKIP = "would skip", "(–)", "assumed idle"

    def __init__(self, word: str, glyph: str, look: str) -> None:
        self.word, self.glyph, self.look = word, glyph, look

    @property
    def is_failure(self) -> bool:
        return self in (Mark.CRASHED, Mark.FAILED, Mark.ERROR)


def mark_of(cell: CellRecord, *, assumed: bool) -> Mark:
    mark = Mark[cell.outcome.name]
    if not assumed or mark.is_failure:
        return mark
    if mark is Mark.SKIPPED or cell.status.skips:
        return Mark.WOULD_SKIP
    return Mark.WOULD_XFAIL if cell.status.expects_failure else Mark.WOULD_RUN
