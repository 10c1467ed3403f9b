"""The kinds of change between two runs of a cell, in the order in which they are listed."""

from enum import StrEnum


class Change(StrEnum):
    FAILING = "newly failing"
    GONE = "gone"
    NOT_RUN = "no longer reached"
    SKIPPED = "newly skipped"
    EXCUSED = "newly excused"
    PART_SKIPPED = "newly skipped in part"
    """``supports`` answered no."""
    PART_EXCUSED = "newly excused in part"
    """A block under ``expect``, or a subtest, was allowed to fail."""
    MAY_FAIL = "newly allowed to fail"
    LOOSER = "judged more loosely"
    RUN = "newly run"
    MENDED = "no longer failing"
    STRICTER = "judged more strictly"
    NEW = "new"

    @property
    def is_a_loss(self) -> bool:
        return self not in (Change.RUN, Change.MENDED, Change.STRICTER, Change.NEW)
