"""How many shards each job needs to finish in time."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from ..core.node_ids import file_of
from .by_files import FileSplit
from .splitting import Workload
from .timings import Timings

MOST_JOBS = 256
"""GitHub's limit for one matrix."""
MOST_PARALLEL = 200
"""GitLab's limit for the shards of one job."""

# More shards can pack worse than fewer, so every number is tried for as long as that is cheap.
_TESTS_TO_TRY_ONE_BY_ONE = 400_000
# In a split by files one file can hold up the run, and then further shards would stand idle.
_NEAR_ENOUGH = 1.05


@dataclass(frozen=True, slots=True)
class Sizing:
    shards: int
    slowest: float
    """The seconds that the slowest shard takes."""


class JobLoad:
    """The tests of one job and their costs. A skipped test is split like the rest, but is free."""

    def __init__(
        self,
        ids: Collection[str],
        skipped: Collection[str],
        timings: Timings,
        by_files: Callable[[int, Timings], FileSplit] | None = None,
    ) -> None:
        """For a split by files, `by_files` makes the runners' split for a number of shards."""
        self._timings = timings
        # Without timings, files go to shards by hash, and a plan should not rest on that luck.
        self._by_files = by_files if timings.tests else None
        self._workload = workload = Workload(ids, timings)
        self._running = {test for test, id in enumerate(workload.ids) if id not in skipped}
        self.tests = len(workload.ids)
        self.timed_share = workload.timed_share
        self.seconds = workload.seconds(self._running)
        self.longest: tuple[float, str] = max(
            ((workload.seconds([test]), workload.ids[test]) for test in self._running),
            default=(0.0, ""),
        )
        """The seconds, with set-ups, and the id of the longest test. No split can be quicker."""

    def on(self, shards: int) -> Sizing:
        """Make the split that the runners will make for this many shards, and return its time."""
        if self._by_files is None:
            dealt = self._workload.deal(shards)
        else:
            dealt = self._dealt_by_files(self._by_files(shards, self._timings), shards)
        times = (self._workload.seconds(self._running.intersection(tests)) for tests in dealt)
        return Sizing(shards, max(times))

    def _dealt_by_files(self, split: FileSplit, total: int) -> list[list[int]]:
        ids = self._workload.ids
        files = set(map(file_of, ids))
        shard_of = split.divide(ids, {file: split.shards_of(file) for file in files})
        dealt: list[list[int]] = [[] for _ in range(total)]
        for test, id in enumerate(ids):
            dealt[shard_of[id]].append(test)
        return dealt

    def fewest_shards(self, seconds: float) -> Sizing:
        """Find the fewest shards that each fit in `seconds`, or in the longest test's time."""
        limit = max(seconds, self.longest[0])
        most = max(1, min(MOST_PARALLEL, self.tests))
        shards = min(most, max(1, math.ceil(self.seconds / limit - 1e-9)))
        too_few, step = shards - 1, 1
        tried: list[Sizing] = []
        while (sizing := self.on(shards)).slowest > limit and shards < most:
            tried.append(sizing)
            if len(tried) * self.tests > _TESTS_TO_TRY_ONE_BY_ONE:
                step *= 2
            too_few, shards = shards, min(most, shards + step)
        if sizing.slowest > limit:
            best = min(each.slowest for each in (*tried, sizing))
            near_enough = best * _NEAR_ENOUGH if self._by_files else 0
            return next((each for each in tried if each.slowest <= near_enough), sizing)
        while sizing.shards - too_few > 1:
            middle = self.on((too_few + sizing.shards) // 2)
            if middle.slowest <= limit:
                sizing = middle
            else:
                too_few = middle.shards
        return sizing


def size_jobs(loads: Sequence[JobLoad], seconds: float) -> list[Sizing]:
    """Give each job the fewest shards that fit. If they exceed `MOST_JOBS`, share it by load."""
    wanted = [load.fewest_shards(seconds) for load in loads]
    if sum(sizing.shards for sizing in wanted) <= MOST_JOBS:
        return wanted
    given = [1] * len(loads)
    for _ in range(MOST_JOBS - len(loads)):
        short = (job for job, sizing in enumerate(wanted) if given[job] < sizing.shards)
        given[max(short, key=lambda job: loads[job].seconds / given[job])] += 1
    return [load.on(shards) for load, shards in zip(loads, given, strict=True)]
