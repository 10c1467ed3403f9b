"""A shard set is the shards that together should run one selection of tests once.

A job has several if it was run with different seeds, cases, selections or releases. The proof
judges each by itself.
"""

from __future__ import annotations

from collections.abc import Hashable

from ...core.grouping import grouped
from .. import Run
from ..attempts import inputs_of, shard_of, split_of


def shard_sets(runs: list[Run]) -> list[list[Run]]:
    """Sort the runs of one job into shard sets.

    A split with a shard missing does not show what it selected. All such splits go into one set,
    because their likeliest cause is that the shards of one run disagreed on the split.
    """
    sets: dict[Hashable, list[Run]] = {}
    for split in grouped(runs, lambda run: split_of(run.header)).values():
        header = split[0].header
        is_complete = len({shard_of(run.header) for run in split}) >= shard_of(header).total
        planned = frozenset(id for run in split for id in run.header.planned)
        sets.setdefault((inputs_of(header), planned) if is_complete else None, []).extend(split)
    return list(sets.values())
