"""Finding the rules that wrong operators need.

Such a rule names a device, an operator and the dtypes in which it was wrong, and no test: the
fault is the operator's, whichever test calls it. A pass never makes the rule stale, so it need not
avoid the tests in which the operator was right.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ..core.grouping import grouped
from ..core.operators import OPERATOR, device_named, operator_cell
from ..core.recorded_cells import cell_of
from ..core.status import Status
from ..matrix.writing.yaml_text import one_or_list
from ..results import Run
from .sorted_cells import Failed


def wrong_operators(runs: Sequence[Run]) -> Iterator[Failed]:
    """Yield each wrong operator that nothing excused, with the cell as a rule would see it."""
    for run in runs:
        devices = {device.name: device for device in run.header.devices}
        for record in run.cells:
            for wrong in record.operators.wrong if record.operators else ():
                if not wrong.excused:
                    operator, failure = wrong.operator, wrong.failure
                    device = devices.get(operator.device) or device_named(operator.device)
                    cell = operator_cell(cell_of(record, device), operator, device)
                    yield Failed(cell, failure, Status.BROKEN, (failure.remedy,))


def operator_rules(
    wrong: Sequence[Failed],
) -> Iterator[tuple[Status | frozenset[str], dict[str, Any], list[Failed]]]:
    """Yield the effect, the condition and the failures of a rule for each operator."""
    in_order = sorted(wrong, key=lambda each: each.cell.id)
    groups = grouped(in_order, lambda each: (each.cell.device.name, each.cell.params[OPERATOR]))
    for (device, name), failed in sorted(groups.items()):
        dtypes = sorted({each.cell.axes["dtype"] for each in failed})
        when = {"device": device, "dtype": one_or_list(dtypes), "params": {OPERATOR: name}}
        yield _arithmetic_for(failed) or Status.BROKEN, when, failed


def _arithmetic_for(failed: Sequence[Failed]) -> frozenset[str]:
    """Return the arithmetic that explains every one of an operator's wrong calls, if any does.

    A bug's smallest errors fit a coarser bound too, so one call that it cannot explain is enough.
    """
    remedies = [each.failure.remedy for each in failed]
    explained = [remedy.arithmetic for remedy in remedies if remedy and not remedy.skips]
    return frozenset[str]().union(*explained if len(explained) == len(failed) else ())
