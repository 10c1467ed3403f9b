"""Checks that shards which each collected only their own files add up to the whole suite.

No such shard knows every test. But each names all the files that it saw, with the shards that were
to collect them, and its roster has all the tests of the files that it collected.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...core.plurals import counted
from .. import Run, Shard
from ..attempts import shard_of, split_of
from ..roster import roster_of
from .findings import Finding, FindingKind


def check_files(runs: list[Run]) -> Iterator[Finding]:
    runs = [run for run in runs if run.header.files is not None]
    if not runs:
        return
    seen = [(shard_of(run.header), run.header.files or {}) for run in runs]
    if differences := tuple(_differences(seen)):
        text = "its shards saw different files, or gave them to different shards"
        yield Finding(FindingKind.DISAGREEMENT, text, differences)

    present = {shard.index for shard, _ in seen}
    collected = {file for shard, files in seen for file in files if shard.index in files[file]}
    expected = {file for _, files in seen for file in files if present.issuperset(files[file])}
    if unowned := tuple(sorted(expected - collected)):
        text = f"no shard collected {counted(len(unowned), 'file')}"
        yield Finding(FindingKind.NEVER_RAN, text, unowned)

    planned = {id for run in runs for id in run.header.planned}
    known = {cell.id for run in runs for shard, cell in roster_of(run) if shard in present}
    if lost := tuple(sorted(known - planned)):
        text = f"{counted(len(lost), 'test')} belonged to no shard"
        if not differences:
            text += ", since the shards that share a file found different tests in it"
        yield Finding(FindingKind.NEVER_RAN, text, lost, lost=lost)

    is_one_split = len({split_of(run.header) for run in runs}) == 1
    if is_one_split and len(present) == seen[0][0].total and not known:
        yield Finding(FindingKind.BAD_EXIT, "no test was selected in any shard")


def _differences(seen: list[tuple[Shard, Mapping[str, tuple[int, ...]]]]) -> Iterator[str]:
    for file in sorted({file for _, files in seen for file in files}):
        if unseen_by := [str(shard) for shard, files in seen if file not in files]:
            yield f"{file}: not seen by shard {', '.join(unseen_by)}"
        elif len({files[file] for _, files in seen}) > 1:
            yield f"{file}: given to different shards; they need the same timings"
