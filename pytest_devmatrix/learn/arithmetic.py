"""Finding the failures that a declaration of arithmetic explains."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from ..core.recorded_cells import kernel_of, key_without
from ..diagnosis import test_key
from ..results import FailureKind
from .sorted_cells import Failed


def declarations(failed: Sequence[Failed]) -> dict[int, frozenset[str]]:
    """Return the arithmetic to declare for some rows of `failed`. A kernel's cases get the same.

    A bug's smallest errors fit a coarser bound too. So a kernel gets a declaration only if that
    explains at least half of its wrong answers, and none of those cases is wrong in another dtype
    beyond what any declaration explains.
    """
    kernels: dict[Hashable, list[int]] = defaultdict(list)
    makes_pass: dict[Hashable, frozenset[str]] = defaultdict(frozenset)
    calls_with_bugs: set[Hashable] = set()
    for row, each in enumerate(failed):
        if each.failure.kind is FailureKind.ASSERTION:
            kernels[kernel_of(each.cell)].append(row)
            if not any(each.remedies):
                calls_with_bugs.add(key_without(each.cell, "dtype"))
        for remedy in each.remedies:
            if remedy and not remedy.skips:
                makes_pass[test_key(each.cell)] |= remedy.arithmetic

    def needs(each: Failed) -> frozenset[str]:
        """Return the arithmetic that explains a failure.

        A declaration may only get this case skipped. It counts if it makes another case pass.
        """
        found = [r.arithmetic for r in each.remedies if r]
        is_explained = len(found) == len(each.remedies)
        needed = frozenset[str]().union(*found)
        return needed if is_explained and needed <= makes_pass[test_key(each.cell)] else frozenset()

    declared: dict[int, frozenset[str]] = {}
    for rows in kernels.values():
        explained = {row: needed for row in rows if (needed := needs(failed[row]))}
        calls = (key_without(failed[row].cell, "dtype") for row in explained)
        if 2 * len(explained) >= len(rows) and calls_with_bugs.isdisjoint(calls):
            declared |= dict.fromkeys(explained, frozenset[str]().union(*explained.values()))
    return declared
