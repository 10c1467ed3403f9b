"""The checks that need only one run: that it ended, and ran each test that it planned."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial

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


def check_ending(run: Run) -> Iterator[Finding]:
    if run.end is None:
        text = "the run is unfinished: it was killed" + (", and died in" if run.unfinished else "")
        yield _finding(run, FindingKind.UNFINISHED, text, run.unfinished, lost=run.unfinished)


def check_run(run: Run) -> Iterator[Finding]:
    finding = partial(_finding, run)
    yield from check_ending(run)

    planned, reported = Counter(run.header.planned), Counter(cell.id for cell in run.cells)
    unreported = tuple(planned - reported - Counter(run.unfinished if run.end is None else ()))
    unrun = [cell for cell in run.cells if cell.outcome is Outcome.NOT_RUN]
    if lost := (*unreported, *(cell.id for cell in unrun)):
        items = (*unreported, *map(_with_cause, unrun))
        yield finding(
            FindingKind.NEVER_RAN, f"{counted(len(lost), 'test')} never ran", items, lost=lost
        )
    if strays := tuple(id for id in reported if id not in planned):
        yield finding(
            FindingKind.UNPLANNED, f"{counted(len(strays), 'test')} ran unplanned", strays
        )

    broken = [module for module in run.modules if module.outcome not in _COLLECTED]
    if broken:
        yield finding(
            FindingKind.UNCOLLECTED,
            f"{counted(len(broken), 'module')} could not be collected",
            tuple(f"{module.id}: {_last_line(module.reason)}" for module in broken),
        )
    failed = tuple(_with_cause(cell) for cell in run.cells if cell.outcome.is_failure)
    if failed:
        yield finding(FindingKind.FAILED, f"{counted(len(failed), 'test')} failed", failed)

    status = run.end.exit_status if run.end else 0
    if status and not broken and not (status == 1 and (failed or WholeTests(run.cells).errors())):
        meaning = _EXIT_MEANINGS.get(status, "no test failed, so see its log")
        yield finding(FindingKind.BAD_EXIT, f"pytest exited with status {status}: {meaning}")


def _finding(
    run: Run,
    kind: FindingKind,
    text: str,
    items: tuple[str, ...] = (),
    *,
    lost: tuple[str, ...] = (),
) -> Finding:
    where = f"{job_and_shard(run)} ({run.source})"
    return Finding(kind, f"{where}: {text}", items, job_of(run.header), run.header.shard, lost)


def _with_cause(cell: CellRecord) -> str:
    cause = cell.reason or ""
    if cell.failure is not None:
        kind, message = cell.failure.type, cell.failure.message.strip()
        cause = f"{kind}: {message}" if kind and not message.startswith(kind) else message
    label = "stale rule" if cell.stale else cell.outcome.value
    first_line = cause.strip().partition("\n")[0]
    return f"{cell.id} ({label}) {first_line[:_LONGEST_CAUSE]}".rstrip()


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:_LONGEST_CAUSE]
