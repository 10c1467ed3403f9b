"""What changed between two results files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ..core.node_ids import file_of
from ..core.status import Outcome
from ..results import CellRecord, ModuleRecord, RuleRecord, Run
from ..results.attempts import job_of
from .leniency import Allowance, Leniency, allowances_of, cited
from .states import State, every_cell, state_of, what_happened


class Change(StrEnum):
    FAILING = "newly failing"
    GONE = "gone"
    NOT_RUN = "no longer reached"
    SKIPPED = "newly skipped"
    EXCUSED = "newly excused"
    PART_SKIPPED = "newly skipped in part"
    PART_EXCUSED = "newly excused in part"
    MAY_FAIL = "newly allowed to fail"
    LOOSER = "judged more loosely"
    RUN = "newly run"
    MENDED = "no longer failing"
    STRICTER = "judged more strictly"
    NEW = "new"

    @property
    def is_a_loss(self) -> bool:
        return self not in (Change.RUN, Change.MENDED, Change.STRICTER, Change.NEW)


@dataclass(frozen=True, slots=True)
class Group:
    change: Change
    cause: str
    """A rule with its reason, or what else is known; empty if nothing is."""
    cells: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Seen:
    name: str
    cell: CellRecord
    state: State
    assumed: bool
    rules: Mapping[str, RuleRecord]


_FAILS_WITH_AN_EXCUSE = (State.EXCUSED, State.WOULD_FAIL)
_NOT_JUDGED = (State.SKIPPED, State.NOT_RUN)
_CHANGE_OF = {
    Leniency.PART_SKIPPED: Change.PART_SKIPPED,
    Leniency.PART_EXCUSED: Change.PART_EXCUSED,
    Leniency.MAY_FAIL: Change.MAY_FAIL,
    Leniency.BOUND: Change.LOOSER,
}


def compare(old: Sequence[Run], new: Sequence[Run]) -> list[Group]:
    by_job = any(len({job_of(run.header) for run in runs}) > 1 for runs in (old, new))
    # One device against another, as two profiles are: the same cell has two ids.
    across = len(_devices(old)) == len(_devices(new)) == 1 and _devices(old) != _devices(new)
    before, after = (_index(runs, by_job=by_job, any_device=across) for runs in (old, new))
    lost_modules = {
        module.id: module.reason
        for run in new
        for module in run.modules
        if module.outcome is not Outcome.PASSED
    }
    groups: dict[tuple[Change, str], list[str]] = defaultdict(list)
    for key, was in before.items():
        if key not in after:
            module = file_of(was.cell.id)
            cause = f"{module}: {lost_modules[module]}" if module in lost_modules else ""
            groups[Change.GONE, cause].append(was.name)
    pairs = [(before[key], after[key]) for key in before.keys() & after.keys()]
    for was, now in (*pairs, *_module_pairs(old, new, by_job=by_job)):
        for kind, cause in set(_leniencies(was, now)):
            groups[kind, cause].append(now.name)
    for key, now in after.items():
        change = _change(before.get(key), now)
        if change is None:
            continue
        name = now.name
        if change is Change.FAILING and (error := what_happened(now.cell).partition("\n")[0]):
            name += f"  {error}"
        # A cell that was freed is filed under the rule that held it.
        for cause in _causes(before[key] if change in (Change.RUN, Change.MENDED) else now):
            groups[change, cause].append(name)
    order = sorted(groups, key=lambda key: (list(Change).index(key[0]), key[1]))
    return [Group(change, cause, tuple(sorted(groups[change, cause]))) for change, cause in order]


def _devices(runs: Sequence[Run]) -> set[str]:
    return {device.name for run in runs for device in run.header.devices}


def _index(runs: Sequence[Run], *, by_job: bool, any_device: bool) -> dict[str, _Seen]:
    index: dict[str, _Seen] = {}
    for run in runs:
        rules = {rule.id: rule for rule in run.header.rules}
        assumed = run.header.assumed is not None
        job = f"{job_of(run.header)}: " if by_job else ""
        for cell in every_cell(run):
            name = job + cell.id
            key = name.replace(f"[{cell.device}", "[*", 1) if any_device else name
            # A job may hold runs of several seeds, and a pass in one hides no failure in another.
            if key not in index or index[key].state is not State.FAILED:
                index[key] = _Seen(name, cell, state_of(cell, assumed=assumed), assumed, rules)
    return index


def _module_pairs(
    old: Sequence[Run], new: Sequence[Run], *, by_job: bool
) -> Iterator[tuple[_Seen, _Seen]]:
    """Each module that asked the matrix as it was imported, as a cell on either side.

    A module to which no rule gave an answer has no line.
    """
    asked = {m.id for run in (*old, *new) for m in run.modules if m.outcome is Outcome.PASSED}
    sides: list[dict[str, _Seen]] = [{}, {}]
    for runs, side in zip((old, new), sides, strict=True):
        for run in runs:
            rules, lines = {r.id: r for r in run.header.rules}, {m.id: m for m in run.modules}
            files = {file_of(id) for id in run.header.planned} | lines.keys()
            for id in asked:
                name = f"{job_of(run.header)}: {id}" if by_job else id
                line = lines.get(id) or ModuleRecord(id, Outcome.PASSED, "")
                is_imported = id in files or not id.endswith(".py") or id.endswith("conftest.py")
                if (
                    line.outcome is Outcome.PASSED
                    and is_imported
                    and (line.asks or name not in side)
                ):
                    cell = CellRecord(id, None, Outcome.PASSED, asks=line.asks)
                    assumed = run.header.assumed is not None
                    side[name] = _Seen(name, cell, State.PASSED, assumed, rules)
    return ((sides[0][name], sides[1][name]) for name in sides[0].keys() & sides[1].keys())


def _leniencies(was: _Seen, now: _Seen) -> Iterator[tuple[Change, str]]:
    """How a cell that is judged on both sides is judged differently, whatever its outcome."""
    if was.state in _NOT_JUDGED or now.state in _NOT_JUDGED:
        return
    # Under a profile no test runs, so none asks or declares anything.
    ran = was.assumed == now.assumed
    before, after = (allowances_of(side.cell, side.rules, ran=ran) for side in (was, now))
    for allowance in _gained(was, before, after):
        # The change of its outcome says that already.
        if allowance.leniency is not Leniency.MAY_FAIL or was.state is now.state:
            yield _CHANGE_OF[allowance.leniency], allowance.cause
    for allowance in _gained(now, after, before):
        if allowance.leniency is not Leniency.MAY_FAIL or was.state is now.state:
            yield Change.STRICTER, allowance.cause


def _gained(
    base: _Seen, had: Mapping[Hashable, Allowance], has: Mapping[Hashable, Allowance]
) -> Iterator[Allowance]:
    """The allowances in `has` that go beyond those which the cell `base` had."""
    stopped_early = base.state in (State.FAILED, State.EXCUSED)
    for key, allowance in has.items():
        if key in had and allowance.size <= had[key].size:
            continue
        # It may have failed before it came to a question that the same rule would have answered.
        rule = allowance.rule
        old = None if rule is None else base.rules.get(rule.id)
        is_same_rule = rule is None or (old is not None and replace(old, where=rule.where) == rule)
        if not (stopped_early and allowance.is_asked and is_same_rule):
            yield allowance


def _change(was: _Seen | None, now: _Seen) -> Change | None:
    if was is None:
        return Change.FAILING if now.state is State.FAILED else Change.NEW
    before, after = was.state, now.state
    if after is State.FAILED:
        return None if before is State.FAILED else Change.FAILING
    if was.assumed != now.assumed:
        # A profile knows nothing of the suite's own skips and failures, so only verdicts compare.
        before, after = _declared(was.cell), _declared(now.cell)
    if before is after:
        return None
    if after is State.SKIPPED:
        return Change.SKIPPED
    if after is State.NOT_RUN:
        return Change.NOT_RUN
    if before in (State.SKIPPED, State.NOT_RUN):
        return Change.RUN
    if after in _FAILS_WITH_AN_EXCUSE:
        return Change.EXCUSED
    return Change.MENDED


def _declared(cell: CellRecord) -> State:
    asked = any(ask.call != "supports" and ask.status is cell.status for ask in cell.asks)
    if asked or not (cell.status.skips or cell.status.expects_failure):
        return State.WOULD_RUN
    return State.SKIPPED if cell.status.skips else State.WOULD_FAIL


def _causes(seen: _Seen) -> Iterator[str]:
    rules = [seen.rules.get(rule_id) or RuleRecord(rule_id, "", "") for rule_id in seen.cell.rules]
    deciding = [rule for rule in rules if rule.status is seen.cell.status or not rule.where]
    for rule in deciding:
        yield cited(rule)
    if not deciding:
        yield seen.cell.reason or ""
