"""A cell's failures as both reports tell them: each with its label, its whole text and its map."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..core.error_details import CALL_NOTE, ErrorMap
from ..core.one_line import readable
from ..core.records import LONGEST_MESSAGE
from ..results import CellRecord, Failure

_CUT_BY_AN_OLDER_RELEASE = "[... the results file holds no more of this message ...]"


@dataclass(frozen=True, slots=True)
class Story:
    label: str
    """The subtest or operator that failed; empty for the test itself."""
    text: str
    error_map: ErrorMap | None


def stories_of(cell: CellRecord) -> list[Story]:
    """Return the test's own failure, and then those of its subtests and operators."""
    parts = [
        (f"subtest {each.subtest}" if each.subtest else "the test itself", each)
        for each in cell.subtests
    ]
    # The cell's failure is a copy of a part's, if nothing but its parts failed.
    is_own = all(replace(each, subtest=None) != cell.failure for each in cell.subtests[:1])
    if cell.operators is not None:
        is_own &= cell.operators.own_outcome is None or not cell.operators.wrong
        for wrong in cell.operators.wrong:
            parts.append((f"{wrong.operator}{', as expected' * wrong.excused}", wrong.failure))
    if cell.failure is not None and is_own:
        parts.insert(0, ("", cell.failure))
    return [
        Story(readable(label), readable("\n".join(_lines(failure))), _if_sound(failure.error_map))
        for label, failure in parts
    ]


def error_of(failure: Failure) -> str:
    """Return the type and the message. Some messages, such as an import error's, have the type."""
    has_type = failure.message.startswith(f"{failure.type}:")
    return ": ".join(filter(None, (None if has_type else failure.type, failure.message)))


def _lines(failure: Failure) -> Iterator[str]:
    yield error_of(failure)
    if len(failure.message) == LONGEST_MESSAGE:
        yield _CUT_BY_AN_OLDER_RELEASE
    yield from failure.notes
    if failure.kernel_call:
        yield CALL_NOTE + failure.kernel_call
    yield from (f"caused by {cause}" for cause in failure.causes)


def _if_sound(found: ErrorMap | None) -> ErrorMap | None:
    """Leave out a map whose parts do not fit one another, as after an edit of the file."""
    if found is None or not found.levels or len(found.axes) != len(found.edges):
        return None
    blocks = [len(edges) - 1 for edges in found.edges]
    grid = [len(found.levels), *{len(row) for row in found.levels}]
    has_axes = all(0 <= axis < len(found.shape) for axis in found.axes)
    is_off = any(row.strip(".") for row in found.levels)
    return found if has_axes and is_off and grid in (blocks, [1, *blocks]) else None
