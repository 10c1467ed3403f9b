"""The outcomes that a report counts apart: pytest's own, and what a profile would do."""

from __future__ import annotations

from enum import Enum

from ..results import CellRecord


class OutcomeKind(Enum):
    """The kinds are listed with the most worrying first. `look` is a class of page.css."""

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
        return self in (OutcomeKind.CRASHED, OutcomeKind.FAILED, OutcomeKind.ERROR)

    @property
    def is_bad(self) -> bool:
        return self.is_failure or self is OutcomeKind.NOT_RUN


def kind_of(cell: CellRecord, *, assumed: bool) -> OutcomeKind:
    kind = OutcomeKind[cell.outcome.name]
    if not assumed or kind.is_failure:
        return kind
    if kind is OutcomeKind.SKIPPED or cell.status.skips:
        return OutcomeKind.WOULD_SKIP
    return OutcomeKind.WOULD_XFAIL if cell.status.expects_failure else OutcomeKind.WOULD_RUN
