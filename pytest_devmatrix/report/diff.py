"""What changed between two results files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..core.node_ids import file_of
from ..core.status import Outcome
from ..results import CellRecord, ModuleRecord, RuleRecord, Run
from ..results.attempts import job_of
from .absent_cells import every_cell
from .changes import Change
from .entries import rules_named, what_happened
from .leniency import Allowance, allowances_of, cited
from .outcome_kinds import OutcomeKind, kind_of

_COUNTS_AS = {OutcomeKind.WOULD_SKIP: OutcomeKind.SKIPPED, OutcomeKind.XPASSED: OutcomeKind.PASSED}
_NOT_JUDGED = (OutcomeKind.SKIPPED, OutcomeKind.NOT_RUN)


@dataclass(frozen=True, slots=True)
class Group:
    change: Change
    cause: str
    """A rule with its reason, or whatever else is known of the cause."""
    cells: tuple[str, ...]


@dataclass(frozen=True)
class _Side:
    """A cell as one of the two files has it."""

    name: str
    cell: CellRecord
    assumed: bool
    rules: Mapping[str, RuleRecord]

    @cached_property
    def state(self) -> OutcomeKind:
        """Its kind of outcome, with one kind each for all failures, all passes and all skips."""
        kind = kind_of(self.cell, assumed=self.assumed)
        if kind is OutcomeKind.NOT_RUN and self.cell.status.skips:
            return OutcomeKind.SKIPPED
        return OutcomeKind.FAILED if kind.is_failure else _COUNTS_AS.get(kind, kind)


def compare(old: Sequence[Run], new: Sequence[Run]) -> list[Group]:
    by_job = any(len({job_of(run.header) for run in runs}) > 1 for runs in (old, new))
    # If each file has one device and they differ, as two profiles do, the same cell has two ids.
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


def _index(runs: Sequence[Run], *, by_job: bool, any_device: bool) -> dict[str, _Side]:
    index: dict[str, _Side] = {}
    for run in runs:
        rules = {rule.id: rule for rule in run.header.rules}
        assumed = run.header.assumed is not None
        job = f"{job_of(run.header)}: " if by_job else ""
        for cell in every_cell(run):
            name = job + cell.id
            key = name.replace(f"[{cell.device}", "[*", 1) if any_device else name
            # A job may hold runs of several seeds, and a pass in one hides no failure in another.
            if key not in index or index[key].state is not OutcomeKind.FAILED:
                index[key] = _Side(name, cell, assumed, rules)
    return index


def _module_pairs(
    old: Sequence[Run], new: Sequence[Run], *, by_job: bool
) -> Iterator[tuple[_Side, _Side]]:
    """Pair up the modules that asked the matrix as they were imported, each as a cell.

    A module to which no rule gave an answer has no line in its file, so one is made up.
    """
    asked = {m.id for run in (*old, *new) for m in run.modules if m.outcome is Outcome.PASSED}
    sides: list[dict[str, _Side]] = [{}, {}]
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
                    side[name] = _Side(name, cell, run.header.assumed is not None, rules)
    return ((sides[0][name], sides[1][name]) for name in sides[0].keys() & sides[1].keys())


def _leniencies(was: _Side, now: _Side) -> Iterator[tuple[Change, str]]:
    """Yield each way in which a cell is now judged more or less strictly, with its cause."""
    if was.state in _NOT_JUDGED or now.state in _NOT_JUDGED:
        return
    # Under a profile no test runs, so none asks or declares anything.
    ran = was.assumed == now.assumed
    before, after = (allowances_of(side.cell, side.rules, ran=ran) for side in (was, now))
    changes = [(each.change, each) for each in _gained(was, before, after)]
    changes += [(Change.STRICTER, each) for each in _gained(now, after, before)]
    for change, allowance in changes:
        # If its outcome has changed, that already says whether it may fail.
        if allowance.change is not Change.MAY_FAIL or was.state is now.state:
            yield change, allowance.cause


def _gained(
    base: _Side, had: Mapping[Hashable, Allowance], has: Mapping[Hashable, Allowance]
) -> Iterator[Allowance]:
    """Yield the allowances in `has` that go beyond those which the cell `base` had."""
    stopped_early = base.state in (OutcomeKind.FAILED, OutcomeKind.XFAILED)
    for key, allowance in has.items():
        if key in had and allowance.size <= had[key].size:
            continue
        # It may have failed before it came to a question that the same rule would have answered.
        rule = allowance.rule
        old = None if rule is None else base.rules.get(rule.id)
        is_same_rule = rule is None or (old is not None and replace(old, where=rule.where) == rule)
        if not (stopped_early and allowance.is_asked and is_same_rule):
            yield allowance


def _change(was: _Side | None, now: _Side) -> Change | None:
    if was is None:
        return Change.FAILING if now.state is OutcomeKind.FAILED else Change.NEW
    before, after = was.state, now.state
    if after is OutcomeKind.FAILED:
        return None if before is OutcomeKind.FAILED else Change.FAILING
    if was.assumed != now.assumed:
        # A profile knows nothing of the suite's own skips and failures, so only verdicts compare.
        before, after = _declared(was.cell), _declared(now.cell)
    if before is after:
        return None
    if after is OutcomeKind.SKIPPED:
        return Change.SKIPPED
    if after is OutcomeKind.NOT_RUN:
        return Change.NOT_RUN
    if before in _NOT_JUDGED:
        return Change.RUN
    if after in (OutcomeKind.XFAILED, OutcomeKind.WOULD_XFAIL):
        return Change.EXCUSED
    return Change.MENDED


def _declared(cell: CellRecord) -> OutcomeKind:
    """Return what a profile would say of the cell. It cannot see a ``require`` in the test."""
    asked = any(ask.call != "supports" and ask.status is cell.status for ask in cell.asks)
    if asked or not (cell.status.skips or cell.status.expects_failure):
        return OutcomeKind.WOULD_RUN
    return OutcomeKind.SKIPPED if cell.status.skips else OutcomeKind.WOULD_XFAIL


def _causes(seen: _Side) -> Iterator[str]:
    rules = rules_named(seen.cell.rules, seen.rules)
    deciding = [rule for rule in rules if rule.status is seen.cell.status or not rule.where]
    for rule in deciding:
        yield cited(rule)
    if not deciding:
        yield seen.cell.reason or ""
