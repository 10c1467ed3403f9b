"""The split by tests, which gives each test to one shard.

It depends only on the set of ids, the number of shards and the timings. So every shard computes
the same split without talking to the others.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b

from ..core.node_ids import file_of, function_of
from ..results.fingerprint import fingerprint_of
from .estimates import TICKS_PER_SECOND, estimate, parent_of, ticks
from .packing import pack
from .timings import Timings


@dataclass(frozen=True, slots=True)
class Split:
    shards: list[frozenset[str]]
    """The ids in each shard, starting with shard 1."""
    predicted: list[float]
    """The seconds of each shard, with its set-ups. Without timings, a test counts as a second."""
    timed_share: float
    """The share of the tests that have a timing of their own."""
    fingerprint: str


def split(ids: Iterable[str], total: int, timings: Timings) -> Split:
    workload = Workload(ids, timings)
    dealt = workload.deal(total)
    shards = [frozenset([workload.ids[test] for test in tests]) for tests in dealt]
    return Split(
        shards=shards,
        predicted=[workload.seconds(tests) for tests in dealt],
        timed_share=workload.timed_share,
        fingerprint=fingerprint_of(shards),
    )


class Workload:
    """Tests with their expected costs. Its methods name a test by its position in `ids`."""

    def __init__(self, ids: Iterable[str], timings: Timings) -> None:
        unique = list(dict.fromkeys(ids))
        timed = sum(map(timings.tests.__contains__, unique))
        self.timed_share = timed / len(unique) if unique else 0.0
        self._is_untimed = not timings.tests and not timings.setups
        self._setups = {scope: ticks(seconds) for scope, seconds in timings.setups.items()}
        costs, scopes = estimate(unique, timings), self._find_scopes(unique)

        # In sorted order an axis repeats with a fixed period, and dealing tests in turn could give
        # one shard all the cells that a rule skips. The order of a hash has no period.
        hashes = [blake2b(id.encode(errors="surrogatepass")).digest() for id in unique]
        order = sorted(range(len(unique)), key=hashes.__getitem__)
        self.ids = [unique[test] for test in order]
        self._costs = [costs[test] for test in order]
        self._scopes = [scopes[test] for test in order]

    def deal(self, total: int) -> list[list[int]]:
        """Return the tests of each of `total` shards."""
        if total == 1:
            return [list(range(len(self.ids)))]
        if self._is_untimed:
            return self._deal_in_turn(total)
        return pack(self._costs, self._scopes, self._setups, total)

    def seconds(self, tests: Collection[int]) -> float:
        """Return the time that one shard needs for these tests."""
        scopes = {scope for chain in {self._scopes[test] for test in tests} for scope in chain}
        cost = sum(self._costs[test] for test in tests) + sum(map(self._setups.__getitem__, scopes))
        return cost / TICKS_PER_SECOND

    def _deal_in_turn(self, total: int) -> list[list[int]]:
        """Give each shard an equal share of each module and function, slow or quick."""
        modules: dict[str, dict[str, list[int]]] = {}
        for test, id in enumerate(self.ids):
            functions = modules.setdefault(file_of(id), {})
            functions.setdefault(function_of(id), []).append(test)
        order = [test for module in modules.values() for tests in module.values() for test in tests]
        return [order[shard::total] for shard in range(total)]

    def _find_scopes(self, ids: Sequence[str]) -> list[tuple[str, ...]]:
        """Return, for each test, the scopes around it that have a set-up, outermost first."""
        if not self._setups:
            return [()] * len(ids)

        @cache
        def around(scope: str) -> tuple[str, ...]:
            if not scope:
                # pytest gives the id "." to a package that is the rootdir.
                return (".",) if "." in self._setups else ()
            outer = around(parent_of(scope))
            return (*outer, scope) if scope in self._setups and scope != "." else outer

        return list(map(around, map(function_of, ids)))
