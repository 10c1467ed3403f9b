"""The checks that need only one run: that it ended, and ran each test that it planned."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ...core.one_line import one_line, opening_of
from ...core.plurals import counted
from ...core.status import Outcome
from ...core.whole_tests import WholeTests
from .. import CellRecord, Run
from ..attempts import job_of
from .findings import Finding, FindingKind

_COLLECTED = (Outcome.PASSED, Outcome.SKIPPED)
_EXIT_MEANINGS = {
    2: "it was interrupted",
    3: "an internal error",
    4: "a usage error",
    5: "no test was selected",
}
_LONGEST_CAUSE = 200


def job_and_shard(run: Run) -> str:
    shard = run.header.shard
    return f"job {job_of(run.header)}" + (f", shard {shard}" if shard else "")


def check_run(run: Run) -> Iterator[Finding]:
    """Yield the run's findings. One under ``--dm-assume`` only has to have ended."""
    for each in _findings(run):
        text = f"{job_and_shard(run)} ({run.source}): {each.text}"
        yield replace(each, text=text, job=job_of(run.header))


def _findings(run: Run) -> Iterator[Finding]:
    if run.end is None:
        during = f" while it ran {counted(len(run.unfinished), 'test')}" * bool(run.unfinished)
        text = f"the run is unfinished: it was killed{during}"
        yield Finding(FindingKind.UNFINISHED, text, run.unfinished, lost=run.unfinished)
    if run.header.assumed is not None:
        return

    planned, reported = Counter(run.header.planned), Counter(cell.id for cell in run.cells)
    unreported = tuple(planned - reported - Counter(run.unfinished if run.end is None else ()))
    not_passed = [cell for cell in run.cells if cell.outcome is not Outcome.PASSED]
    unrun = [cell for cell in not_passed if cell.outcome is Outcome.NOT_RUN]
    if lost := (*unreported, *(cell.id for cell in unrun)):
        items = (*unreported, *map(_with_cause, unrun))
        yield Finding(FindingKind.NEVER_RAN, f"{counted(len(lost), 'test')} never ran", items, lost)
    if extra := tuple(id for id in reported if id not in planned):
        yield Finding(FindingKind.UNPLANNED, f"{counted(len(extra), 'test')} ran unplanned", extra)

    if broken := [module for module in run.modules if module.outcome not in _COLLECTED]:
        items = tuple(f"{module.id}: {_last_line(module.reason)}" for module in broken)
        text = f"{counted(len(broken), 'module')} could not be collected"
        yield Finding(FindingKind.UNCOLLECTED, text, items)
    if failed := tuple(_with_cause(cell) for cell in not_passed if cell.outcome.is_failure):
        yield Finding(FindingKind.FAILED, f"{counted(len(failed), 'test')} failed", failed)

    status = run.end.exit_status if run.end else 0
    if status and not broken and not (status == 1 and (failed or WholeTests(run.cells).errors())):
        meaning = _EXIT_MEANINGS.get(status, "no test failed, so see its log")
        yield Finding(FindingKind.BAD_EXIT, f"pytest exited with status {status}: {meaning}")


def _with_cause(cell: CellRecord) -> str:
    cause = cell.reason or ""
    if cell.failure is not None:
        kind, message = cell.failure.type, cell.failure.message.strip()
        cause = f"{kind}: {message}" if kind and not message.startswith(kind) else message
    label = "stale rule" if cell.stale else cell.outcome.value
    return f"{cell.id} ({label}) {opening_of(cause, _LONGEST_CAUSE)}".rstrip()


def _last_line(text: str) -> str:
    return one_line(text.strip().rpartition("\n")[2], _LONGEST_CAUSE)
