"""Checks that the shards of one set hold every selected test, and hold each once."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ...core.plurals import counted
from .. import Run, Shard
from ..attempts import shard_of, split_of
from ..fingerprint import fingerprint_of
from ..roster import roster_of
from .findings import Finding, FindingKind

_MOST_SHARDS_NAMED = 256


def absent_shards(runs: list[Run]) -> list[Shard]:
    """Return the first shards that a set lacks; none if its shards disagree on how many it has."""
    shards = {shard_of(run.header) for run in runs}
    total = max(shard.total for shard in shards)
    if any(shard.total != total for shard in shards):
        return []
    indexes = range(1, min(total, len(shards) + _MOST_SHARDS_NAMED) + 1)
    return [Shard(index, total) for index in indexes if Shard(index, total) not in shards]


def missing_shards(runs: list[Run]) -> Iterator[Finding]:
    if not (missing := absent_shards(runs)):
        return
    shards, total = {shard_of(run.header) for run in runs}, missing[0].total
    only = missing[0] if total - len(shards) == 1 else None
    text = f"shard {only} is missing" if only else f"{total - len(shards)} shards are missing"

    planned = {id for run in runs for id in run.header.planned}
    selected = runs[0].header.selected or 0
    if number := max(selected - len(planned), 0):
        text += f", so {number:,} of its {counted(selected, 'test')} never ran"
    items = () if only else tuple(f"shard {shard}" for shard in missing)
    absent = {shard.index for shard in missing}
    files = runs[0].header.files or {}
    if theirs := tuple(file for file in sorted(files) if not absent.isdisjoint(files[file])):
        text += f", so tests in {counted(len(theirs), 'file')} never ran"
        items += theirs
    # One roster has all the job's tests, unless the split is by files.
    rosters = [run for run in runs if run.header.roster][: None if files else 1]
    known = (cell for run in rosters for n, cell in roster_of(run) if not files or n in absent)
    lost = tuple(sorted({cell.id for cell in known} - planned))
    unnamed = max(number - len(lost), 0)
    yield Finding(FindingKind.MISSING_SHARD, text, items + lost, lost, unnamed)


def ran_twice(runs: list[Run]) -> Iterator[Finding]:
    times = Counter(cell.id for run in runs for cell in run.cells)
    repeated = {id for id, results in times.items() if results > 1}
    if not repeated:
        return
    # pytest can select one id twice (--keep-duplicates); both then belong to one shard.
    for run in runs:
        planned = Counter(run.header.planned)
        repeated -= {id for id in repeated if planned[id] >= times[id]}
    places = defaultdict(list)
    for run in runs:
        for cell in run.cells:
            if cell.id in repeated:
                places[cell.id].append(str(shard_of(run.header)))
    if items := tuple(f"{id} (shards {', '.join(places[id])})" for id in sorted(places)):
        text = f"{counted(len(items), 'test')} ran twice or more"
        yield Finding(FindingKind.RAN_TWICE, text, items)


def fingerprint_mismatch(runs: list[Run]) -> Iterator[Finding]:
    """Report shards whose planned tests do not give their fingerprint. `runs` are sorted."""
    header = runs[0].header
    # Without `selected`, the ids were masked after the run or another program wrote the file.
    if header.fingerprint is None or any(run.header.selected is None for run in runs):
        return
    shards = {shard_of(run.header) for run in runs}
    is_one_split = len({split_of(run.header) for run in runs}) == 1
    if not (is_one_split and len(runs) == len(shards) == shard_of(header).total):
        return
    planned = [run.header.planned for run in runs]
    if fingerprint_of(planned) != header.fingerprint:
        number, selected = sum(map(len, planned)), header.selected or 0
        text = (
            f"the {counted(number, 'test')} that its shards planned are not the split of "
            f"{selected:,} that they name, so some never ran or ran in the wrong shard; "
            "did a plugin deselect tests after the split?"
        )
        yield Finding(FindingKind.NEVER_RAN, text, unnamed=max(0, selected - number))
