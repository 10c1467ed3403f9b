"""The split by files: which shards collect a file is settled before anything is imported.

Files are placed from the slowest down, each on the shard that has the least to do so far. A file
that would overfill that shard is shared by the fewest that can hold it. A file that the timings do
not know goes by a hash of its name, so that no shard needs to know of any other file to place it.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import TypeAlias

from ..core.node_ids import file_of
from .estimates import TICKS_PER_SECOND, estimate, ticks
from .timings import Timings

Loads: TypeAlias = Mapping[int, int]
"""The cost in ticks that each of some shards already has. Shards are counted from 0 here."""

# Sharing a file makes one more shard import it, so it must gain at least this much.
_SLACK_PERCENT = 2


class FileSplit:
    def __init__(
        self,
        total: int,
        timings: Timings,
        is_in_run: Callable[[str], bool],
        for_all: Collection[str] = (),
    ) -> None:
        """`is_in_run` says whether a timed file still exists, and this run may collect it.

        Every shard has to collect the files of `for_all`.
        """
        self._total, self._timings, self._for_all = total, timings, for_all
        timed: dict[str, list[int]] = defaultdict(list)
        for id, seconds in timings.tests.items():
            timed[file_of(id)].append(ticks(seconds))
        costs = {
            file: sorted(each, reverse=True)
            for file, each in timed.items()
            if file not in for_all and is_in_run(file)
        }
        self._setups: dict[str, int] = defaultdict(int)
        for scope, seconds in timings.setups.items():
            self._setups[file_of(scope)] += ticks(seconds)
        self._placed: dict[str, Loads] = {}
        """The shards of each timed file, with the loads that they had before they got it."""
        self._place(costs)

    def shards_of(self, file: str) -> tuple[int, ...]:
        """Return the shards that collect the file, counted from 0."""
        if file in self._for_all:
            return tuple(range(self._total))
        if file in self._placed:
            return tuple(sorted(self._placed[file]))
        return (int.from_bytes(_hash(file)) % self._total,)

    def divide(self, ids: Iterable[str], files: Mapping[str, Sequence[int]]) -> dict[str, int]:
        """Return each test's shard. Shards that share a file divide its tests in the same way.

        `files` has the shards that collected each file. A file not in it was collected by all.
        """
        by_file: dict[str, list[str]] = defaultdict(list)
        for id in dict.fromkeys(ids):
            file = file_of(id)
            # The files that all shards collect are dealt as one group. If each were dealt alone,
            # shard 0 would get the first test of every one.
            by_file[file if file in files and file not in self._for_all else ""].append(id)
        found: dict[str, int] = {}
        for file, tests in by_file.items():
            shards = files.get(file, range(self._total))
            if len(shards) == 1:
                found |= dict.fromkeys(tests, shards[0])
                continue
            before = self._placed.get(file, {})
            order = sorted(
                zip(estimate(tests, self._timings), map(_hash, tests), tests, strict=True)
            )
            # The least cost is one tick, so that tests which take no time are spread out too.
            costs = [max(cost, 1) for cost, _, _ in reversed(order)]
            dealt, _ = _deal(costs, {shard: before.get(shard, 0) for shard in shards})
            found.update(zip((id for _, _, id in reversed(order)), dealt, strict=True))
        return found

    def seconds(self, ids: Sequence[str]) -> float:
        """Return the time that one shard needs for these tests."""
        setups = sum(self._setups.get(file, 0) for file in set(map(file_of, ids)))
        return (sum(estimate(ids, self._timings)) + setups) / TICKS_PER_SECOND

    def _place(self, costs: Mapping[str, Sequence[int]]) -> None:
        whole = {file: sum(tests) + self._setups[file] for file, tests in costs.items()}
        longest = max((tests[0] + self._setups[file] for file, tests in costs.items()), default=0)
        least = max(sum(whole.values()) // self._total, longest)
        loads = dict.fromkeys(range(self._total), 0)
        for file in sorted(costs, key=lambda file: (-whole[file], file)):
            limit = max(least * (100 + _SLACK_PERCENT) // 100, *loads.values())
            after = self._fewest(costs[file], self._setups[file], loads, limit)
            self._placed[file] = {shard: loads[shard] for shard in after}
            loads |= after

    def _fewest(self, costs: Sequence[int], setup: int, loads: Loads, limit: int) -> Loads:
        """Give a file's tests to the fewest shards that stay within `limit`; return their loads.

        If no number of shards does, take the fewest that finish nearly as soon as the best.
        """
        idlest = sorted(loads, key=lambda shard: (loads[shard], shard))[: len(costs)]
        total, tried = sum(costs), []
        for count in range(1, len(idlest) + 1):
            starts = {shard: loads[shard] + setup for shard in idlest[:count]}
            if 1 < count < len(idlest) and sum(starts.values()) + total > count * limit:
                # Even equal shares exceed the limit, so skip the deal and take them as its result.
                tried.append(
                    (max((sum(starts.values()) + total) // count, *starts.values()), starts)
                )
                continue
            after = _deal(costs, starts)[1] if count > 1 else {idlest[0]: starts[idlest[0]] + total}
            if max(after.values()) <= limit:
                return after
            tried.append((max(after.values()), starts))
        good_enough = min(peak for peak, _ in tried) * (100 + _SLACK_PERCENT) // 100
        return _deal(costs, next(starts for peak, starts in tried if peak <= good_enough))[1]


def _deal(costs: Iterable[int], loads: Loads) -> tuple[list[int], Loads]:
    """Give each test in turn to the least loaded shard. Return their shards, and the new loads."""
    heap = sorted((load, shard) for shard, load in loads.items())
    dealt = []
    for cost in costs:
        load, shard = heap[0]
        heapq.heapreplace(heap, (load + cost, shard))
        dealt.append(shard)
    return dealt, {shard: load for load, shard in heap}


def _hash(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
