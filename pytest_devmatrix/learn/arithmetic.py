"""Finding the failures that a declaration of arithmetic explains."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from ..core.cell import Cell
from ..core.node_ids import function_of
from ..results import FailureKind
from .sorted_cells import Failed


def kernel_of(cell: Cell) -> Hashable:
    """A key that cells share if they differ only in their case, and so test the same kernel."""
    return _all_but(cell, "case", "ndim", "layout")


def _call_of(cell: Cell) -> Hashable:
    return _all_but(cell, "dtype")


def _all_but(cell: Cell, *names: str) -> Hashable:
    given = {**cell.params, **cell.axes}
    return _subject(cell), frozenset((k, repr(v)) for k, v in given.items() if k not in names)


def _subject(cell: Cell) -> Hashable:
    return function_of(cell.id), cell.device, cell.axes.get("op")


def declarations(failed: Sequence[Failed]) -> dict[int, frozenset[str]]:
    """The arithmetic to declare for some rows of `failed`; one for all of a kernel's cases.

    A bug's smallest errors fit a coarser bound too. So a kernel gets a declaration only if that
    explains at least half of its wrong answers, and none of those cases is wrong in another dtype
    beyond what any declaration explains.
    """
    kernels: dict[Hashable, list[int]] = defaultdict(list)
    shown: dict[Hashable, frozenset[str]] = defaultdict(frozenset)
    buggy: set[Hashable] = set()
    for row, each in enumerate(failed):
        if each.failure.kind is FailureKind.ASSERTION:
            kernels[kernel_of(each.cell)].append(row)
            if not any(each.remedies):
                buggy.add(_call_of(each.cell))
        for remedy in each.remedies:
            if remedy and not remedy.skips:
                shown[_subject(each.cell)] |= remedy.arithmetic

    def needs(each: Failed) -> frozenset[str]:
        """A declaration that would only skip the cell counts if another case passes under it."""
        found = [r.arithmetic for r in each.remedies if r]
        is_explained = len(found) == len(each.remedies)
        needed = frozenset[str]().union(*found)
        return needed if is_explained and needed <= shown[_subject(each.cell)] else frozenset()

    declared: dict[int, frozenset[str]] = {}
    for rows in kernels.values():
        explained = {row: needed for row in rows if (needed := needs(failed[row]))}
        calls = (_call_of(failed[row].cell) for row in explained)
        if 2 * len(explained) >= len(rows) and buggy.isdisjoint(calls):
            declared |= dict.fromkeys(explained, frozenset[str]().union(*explained.values()))
    return declared
