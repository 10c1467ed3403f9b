"""Sorting failures into groups, so that a reader looks at one failure of each."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..core.cell import CONFORMANCE_PREFIX, USUAL_VALUES, Cell
from ..core.error_details import FORMAT_HINT
from ..core.grouping import grouped
from ..core.node_ids import function_of
from ..core.one_line import without_colours
from ..core.records import CellRecord, Failure, ShrinkRecord
from ..core.status import Outcome
from ..matrix.verdicts.bit_sets import bits, union
from .conditions import Condition, conditions
from .traits import Traits, sizes_of

# These differ between like failures: shapes and indices, addresses, dtypes and numbers.
_PARTICULARS = re.compile(
    r"[(\[][\d, ]*[)\]]|0x[\da-f]+|\b(?:b?float|complex|u?int)\d+|-?\d[\d.,]*(?:e[-+]?\d+)?"
)
# A row of numbers differs in its length too.
_ROW = re.compile(r"#[#\s,]*")
# A failed comparison starts its lines on each array so.
_WRONG_ARRAY = re.compile(r"^(.+): [\d,]+ of [\d,]+ elements are off$", re.MULTILINE)
# After these lines pytest, NumPy and PyTorch print the values, which differ from cell to cell.
_BEFORE_VALUES = re.compile(r"^(assert .*)(?:\n .*)*|^Mismatched elements:(?s:.*)", re.MULTILINE)
_HINT = "hint:"
_READ = 200
_ENOUGH_BLOCKS = 64


@dataclass(frozen=True, slots=True)
class LikeFailures:
    """Failed cells of one test on one device, with like errors and under one condition."""

    cells: tuple[CellRecord, ...]
    """The one that was shrunk furthest comes first. Of the rest, the simplest do."""
    condition: str = ""
    """A sentence on what they have and the test's passed cells lack; empty if none was found."""

    @property
    def shrunk(self) -> ShrinkRecord | None:
        """What shrinking found for the first cell, if it found a call."""
        return next((found for found in self.cells[0].shrunk if found.smallest), None)

    @property
    def examples(self) -> list[CellRecord]:
        """The first cell, and each other whose hints or smallest call say something new."""
        seen: set[Hashable] = set()
        examples = []
        # A few cases of any bug may fit coarser arithmetic, which says nothing unless many do.
        is_coarse = 2 * sum(map(_fits_coarser, self.cells)) >= len(self.cells)
        for cell in self.cells:
            lessons = set(_lessons(cell, has_hints=is_coarse or not _fits_coarser(cell)))
            if not seen.issuperset(lessons):
                examples.append(cell)
                seen |= lessons
        return examples


def test_key(cell: Cell | CellRecord) -> Hashable:
    """Return a key that the cells of one test share, if they are of one op and on one device."""
    return function_of(cell.id), cell.device, cell.axes.get("op")


def like_failures(cells: Iterable[CellRecord]) -> list[LikeFailures]:
    """Return the groups of failures among the cells of one job, whatever order they ran in."""
    tests = grouped(cells, test_key).values()
    groups = [group for test in tests for group in _of_test(test)]
    return sorted(groups, key=lambda group: (-len(group.cells), group.cells[0].id))


def _of_test(cells: Sequence[CellRecord]) -> Iterator[LikeFailures]:
    failed = sorted((cell for cell in cells if cell.outcome.is_failure), key=_simplest_first)
    # A cell that was skipped, or that failed in another way, is evidence for neither side.
    passed = [cell for cell in cells if cell.outcome in (Outcome.PASSED, Outcome.XPASSED)]
    passed += (other for cell in failed for found in cell.shrunk for other in found.passing)
    for alike in grouped(failed, _error_key).values():
        smaller = [found.smallest for cell in alike for found in cell.shrunk if found.smallest]
        is_judged = passed and not alike[0].stale
        found = conditions(Traits([*alike, *smaller], passed)) if is_judged else []
        own = (1 << len(alike)) - 1
        for condition in found:
            if members := tuple(alike[row] for row in bits(condition.failed & own)):
                yield LikeFailures(members, _sentence(condition, members, len(failed)))
        if rest := own & ~union(condition.failed for condition in found):
            yield LikeFailures(tuple(alike[row] for row in bits(rest)))


def _simplest_first(cell: CellRecord) -> tuple[float, int, int, int, str]:
    # Shrinking makes a case small, so it may be large enough to show where its errors lie.
    found = cell.failure.error_map if cell.failure and cell.values else None
    blocks = min(sum(map(len, found.levels)), _ENOUGH_BLOCKS) if found else 0
    oddities = len(cell.needs) + (cell.values not in (None, USUAL_VALUES))
    shrunk_to = min((_elements(s.smallest) for s in cell.shrunk if s.smallest), default=math.inf)
    return shrunk_to, oddities, -blocks, _elements(cell), cell.id


def _elements(cell: CellRecord) -> int:
    return math.prod(n if isinstance(n, int) else math.prod(n) for n in sizes_of(cell).values())


def _error_key(cell: CellRecord) -> Hashable:
    """Failed comparisons are alike if the same array is worst, and other errors by every line."""
    failure = cell.failure or Failure()
    message = _BEFORE_VALUES.sub(r"\1", without_colours(failure.message).strip())
    lines = (line for line in message.splitlines() if not line.startswith(_HINT))
    said = found[1] if (found := _WRONG_ARRAY.match(message)) else frozenset(map(_gist, lines))
    return cell.outcome, cell.stale, cell.where, failure.kind, failure.type, said


def _gist(text: str) -> str:
    return _ROW.sub("#", _PARTICULARS.sub("#", text[:_READ]))


def _fits_coarser(cell: CellRecord) -> bool:
    failure = cell.failure or Failure()
    return failure.remedy is not None or FORMAT_HINT in failure.message


def _lessons(cell: CellRecord, *, has_hints: bool) -> Iterator[Hashable]:
    """Yield what a reader learns from this failure, without what is particular to its case."""
    failure = cell.failure or Failure()
    yield _error_key(cell)
    yield from _WRONG_ARRAY.findall(failure.message)
    hints = (line for line in failure.message.splitlines() if has_hints and line.startswith(_HINT))
    notes = (note for note in failure.notes if not note.startswith("to repeat the"))
    for text in (*hints, *notes, *failure.causes):
        yield from map(_gist, text.splitlines())
    yield from (each.subtest for each in cell.subtests)
    for found in cell.shrunk:
        yield found.smallest and repr(found.smallest.sizes), found.passes_with


def _sentence(condition: Condition, cells: Sequence[CellRecord], failed_in_test: int) -> str:
    words, needs = condition.words, condition.needs
    is_all = len(cells) == failed_in_test
    place = words if words.startswith("where") else f"in cases {words}"
    if is_all and (needs or condition.passed):
        text = f"only cases {words} fail"
    else:
        text = f"fails only {place}" if condition.passed else f"fails {place}"
    text += ", though some of those pass" if condition.passed else ""
    text += f"; those are also the cases {condition.rival}" if condition.rival else ""
    # Only a test that takes a case has the filter, and nobody can edit the built-in suite's tests.
    if needs and cells[0].values is not None and not cells[0].id.startswith(CONFORMANCE_PREFIX):
        text += f"; if the kernel is not meant to take those, add `without={json.dumps(needs)}`"
    return text
