"""Sorting a job's runs into pieces of work, each of which must be whole by itself."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from .. import Run
from ..attempts import inputs_of, shard_of, split_of

_Key = TypeVar("_Key", bound=Hashable)


def pieces_of_work(runs: list[Run]) -> list[list[Run]]:
    """The runs of each release, seed, set of cases and selection.

    A split with a shard missing does not show what it selected. Such splits are taken for one
    piece of work whose shards disagree, which is the likeliest way for them to come about.
    """

    def work_of(split: list[Run]) -> Hashable:
        header = split[0].header
        if len({shard_of(run.header) for run in split}) < shard_of(header).total:
            return None
        planned = frozenset(id for run in split for id in run.header.planned)
        return inputs_of(header), planned

    pieces: dict[Hashable, list[Run]] = {}
    for split in grouped(runs, lambda run: split_of(run.header)).values():
        pieces.setdefault(work_of(split), []).extend(split)
    return list(pieces.values())


def grouped(runs: Iterable[Run], key: Callable[[Run], _Key]) -> dict[_Key, list[Run]]:
    groups: dict[_Key, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups
