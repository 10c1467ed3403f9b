"""PyTorch's operators as rules and summaries see them: each is a part of the test that calls it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from .cell import Cell
from .device import DeviceInfo
from .plurals import counted
from .records import CellRecord, Operator

OPERATOR = "operator"
"""The parameter by which a rule names an operator, and the `Ask.call` of such a rule's answer."""


def operator_cell(cell: Cell, operator: Operator, device: DeviceInfo) -> Cell:
    """Return the cell as rules see it while the operator runs on this device."""
    axes, params = {**cell.axes, "dtype": operator.dtype}, {**cell.params, OPERATOR: operator.name}
    return replace(cell, device=device, axes=axes, params=params)


def device_named(name: str) -> DeviceInfo:
    """Return a device with no facts. An operator may run on one that takes no part in the run."""
    backend, _, platform = name.rpartition("-")
    return DeviceInfo({"backend": backend, "platform": platform})


def without_operators(record: CellRecord) -> CellRecord:
    """Return the record that the cell would have if none of its operators were wrong."""
    if record.operators is None or record.operators.own_outcome is None:
        return record
    return replace(record, outcome=record.operators.own_outcome, failure=None)


class OperatorTally:
    """Adds up the operators of many cells. What it prints does not depend on their order."""

    def __init__(self) -> None:
        self._judged: Counter[str] = Counter()
        self._unjudged: dict[str, Counter[str]] = defaultdict(Counter)
        self._cells: dict[tuple[bool, str], set[str]] = defaultdict(set)
        self._only_on_cpu: set[str] = set()

    def add(self, cell: CellRecord) -> None:
        if cell.operators is None:
            return
        self._judged.update(cell.operators.judged)
        for reason, counts in cell.operators.unjudged.items():
            self._unjudged[reason].update(counts)
        for wrong in cell.operators.wrong:
            self._cells[wrong.excused, str(wrong.operator)].add(cell.id)
        if cell.operators.only_on_cpu:
            self._only_on_cpu.add(cell.id)

    def lines(self, *, were_checked: bool) -> Iterator[str]:
        """Yield the summary. If every test's operators `were_checked`, a count of 0 is news too."""
        if were_checked or self._judged or self._unjudged:
            calls, kinds = self._judged.total(), len(self._judged)
            yield f"operators: judged {counted(calls, 'call')} of {counted(kinds, 'operator')}"
        for (excused, operator), ids in sorted(self._cells.items()):
            title = "wrong, as expected" if excused else "WRONG"
            yield f"  {title}: {operator}, in {_first_of(ids)}"
        if self._only_on_cpu:
            yield f"  judged only on the CPU, not the accelerator: {_first_of(self._only_on_cpu)}"
        for reason, counts in sorted(self._unjudged.items()):
            names = ", ".join(f"{name} ({count:,})" for name, count in sorted(counts.items()))
            yield f"  not judged ({reason}): {names}"


def _first_of(ids: set[str]) -> str:
    return min(ids) + (f" and {len(ids) - 1:,} more" if len(ids) > 1 else "")
