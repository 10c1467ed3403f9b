"""Telling a shard that was run again from a different run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from datetime import UTC, datetime

from .records import Run, RunRecord, Shard


def attempts(runs: Iterable[Run]) -> list[list[Run]]:
    """Group the runs into the attempts at each shard, earliest first.

    Runs whose times are equal or unknown keep the order in which they were given.
    """
    groups: dict[Hashable, list[list[Run]]] = {}
    for run in sorted(runs, key=_started):
        header = run.header
        # The fingerprint of a split by files does not cover the tests in them.
        covers_tests = header.fingerprint and header.files is None
        tests = header.fingerprint if covers_tests else frozenset(header.planned)
        shard = (job_of(header), shard_of(header), split_of(header), tests)
        key = (shard, facts_of(header), header.assumed)
        series = groups.setdefault(key, [])
        retried = next((each for each in series if not why_no_retry([*each, run])), None)
        if retried is None:
            series.append([run])
        else:
            retried.append(run)
    return [each for series in groups.values() for each in series]


def why_no_retry(runs: Sequence[Run]) -> str | None:
    """Say why a pass in one run cannot undo a failure in another, or return ``None`` if it can."""
    headers = [run.header for run in runs]
    if commits_differ(headers):
        return "at different git commits"
    if matrices_differ(headers):
        return "under different matrices"
    if len(runs) > 1 and _a_failed_cell_gained_a_rule(runs):
        return "under different rules"
    return None


def commits_differ(headers: Iterable[RunRecord]) -> bool:
    """An unknown commit, as on a runner without git, is not counted as a different one."""
    return len({header.commit for header in headers if header.commit}) > 1


def matrices_differ(headers: Sequence[RunRecord]) -> bool:
    if all(header.matrix for header in headers):
        return len({header.matrix for header in headers}) > 1
    # An older file lacks the hash, so compare what it does record: each rule's effect and reason.
    return len(set(map(_own_rules, headers))) > 1


def _own_rules(header: RunRecord) -> Hashable:
    """Summarise the project's rules. The built-in ones are left out, since releases change them."""
    own = (rule for rule in header.rules if not rule.id.startswith("builtin:"))
    return frozenset(Counter((r.status, r.tolerance_factor, r.reason) for r in own).items())


def _a_failed_cell_gained_a_rule(runs: Sequence[Run]) -> bool:
    """Whether a cell failed in one run, and in another matched a rule that it had not matched.

    The same matrix can do that, through a condition on a variable or on a package's version.
    """
    failed = {
        cell.id: cell.rules
        for run in runs
        for cell in run.cells
        # The record of a crash may lack its rules.
        if cell.outcome.is_failure and cell.device is not None
    }
    return any(
        # The rules of `asks` do not count: the failed attempt may have stopped before it asked.
        set(cell.rules).difference(failed[cell.id], *(ask.rules for ask in cell.asks))
        for run in runs
        for cell in run.cells
        if cell.id in failed
    )


def shard_of(header: RunRecord) -> Shard:
    return header.shard or Shard(1, 1)


def split_of(header: RunRecord) -> Hashable:
    """Return what the shards of one run share: its inputs, its selection and their number."""
    total = shard_of(header).total
    selection = header.fingerprint or (frozenset(header.planned) if total == 1 else None)
    return inputs_of(header), selection, total


def inputs_of(header: RunRecord) -> Hashable:
    """Return the settings that decide which cases a test has, their values, and what is judged."""
    return header.release, header.seed, header.cases, header.search, header.checks_operators


def job_of(header: RunRecord) -> str:
    return header.job or "+".join(sorted(device.name for device in header.devices)) or "unnamed"


def facts_of(header: RunRecord) -> frozenset[tuple[str, str, str]]:
    """Return every fact of every device, as a triple of device, fact and value."""
    return frozenset(
        (device.name, fact, str(value))
        for device in header.devices
        for fact, value in device.facts.items()
    )


def _started(run: Run) -> datetime:
    try:
        time = datetime.fromisoformat(run.header.started)
    except ValueError:
        time = datetime.min
    return time if time.tzinfo else time.replace(tzinfo=UTC)
