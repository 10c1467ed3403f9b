"""Packing tests into shards when groups of them share a set-up.

Tests form a tree of the scopes that have a set-up. Given a capacity, each scope goes whole to the
emptiest shard if it fits; otherwise it is opened and its parts are placed in turn, first on shards
that have already paid for it. Bisection finds the least capacity at which everything fits, and
swaps then relieve the fullest shard.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heappush, heapreplace

# A scope's tests are spread freely if its set-up, paid on every shard, is under 1/200 of its cost.
_NEGLIGIBLE = 200
# Small parts are bundled up to 1/200 of a shard, so the search does not grow with the suite.
_BUNDLES_PER_SHARD = 200
_MOST_BUNDLES = 8_000
# The search stops within 1/500 of the least capacity.
_PRECISION = 500
# Every test costs at least this many ticks, so that tests timed at zero spread out too.
_LEAST_COST = 100
# At most this many swaps are considered. Swaps matter only where parts are few and large.
_SWAPS_WEIGHED = 200_000


@dataclass(slots=True, eq=False)
class _Part:
    """A bundle of `tests` that stay together, or a scope whose `parts` may go to several shards."""

    cost: int
    """The cost of all its tests, with each set-up in it counted once."""
    peak: int
    """The cost of its dearest bundle and the set-ups around that, which one shard must take."""
    tests: list[int] = field(default_factory=list)
    setup: int = 0
    parts: list[_Part] = field(default_factory=list)

    def all_tests(self) -> list[int]:
        return self.tests + [test for part in self.parts for test in part.all_tests()]


@dataclass(slots=True, eq=False)
class _Scope:
    setup: int = 0
    tests: list[int] = field(default_factory=list)
    inner: dict[str, _Scope] = field(default_factory=dict)


@dataclass(slots=True)
class _Opened:
    """A scope whose parts are being placed, and the shards that have paid for it."""

    setup: int
    payers: set[int] = field(default_factory=set)
    by_load: list[tuple[int, int]] = field(default_factory=list)
    """A heap of the payers by load. Loads only grow, so an entry is updated only at the top."""


class _Attempt:
    """One try at fitting everything under a capacity."""

    def __init__(self, total: int, capacity: int) -> None:
        self.capacity = capacity
        self.loads = [0] * total
        self.loose: list[list[_Part]] = [[] for _ in range(total)]
        """Each shard's parts that carry their own set-ups, and so cost the same anywhere."""
        self.bound: list[list[_Part]] = [[] for _ in range(total)]
        """Each shard's parts of opened scopes. They stay, since it has paid their set-ups."""
        self._opened = [_Opened(0, set(range(total)), [(0, shard) for shard in range(total)])]

    def place_all(self, parts: Sequence[_Part]) -> bool:
        return all(self._place_whole(part) or self._open(part) for part in parts)

    def _open(self, part: _Part) -> bool:
        self._opened.append(_Opened(part.setup))
        fits = bool(part.parts) and self.place_all(part.parts)
        self._opened.pop()
        return fits

    def _place_whole(self, part: _Part) -> bool:
        loads = self.loads
        for scope in reversed(self._opened):
            heap = scope.by_load
            if not heap:
                continue
            while heap[0][0] != loads[shard := heap[0][1]]:
                heapreplace(heap, (loads[shard], shard))
            unpaid = [opened for opened in self._opened if shard not in opened.payers]
            load = loads[shard] + part.cost
            for opened in unpaid:
                load += opened.setup
            if load <= self.capacity:
                loads[shard] = load
                for opened in unpaid:
                    opened.payers.add(shard)
                    heappush(opened.by_load, (load, shard))
                (self.loose if len(self._opened) == 1 else self.bound)[shard].append(part)
                return True
        return False

    def relieve_the_fullest(self) -> None:
        loads, loose, budget = self.loads, self.loose, _SWAPS_WEIGHED
        while True:
            fullest = loads.index(max(loads))
            budget -= len(loose[fullest]) * sum(map(len, loose)) + len(loads)
            if budget < 0 or (swap := self._best_swap(fullest)) is None:
                return
            other, give, take = swap
            moved = loose[fullest][give].cost - loose[other][take].cost
            loose[fullest][give], loose[other][take] = loose[other][take], loose[fullest][give]
            loads[fullest] -= moved
            loads[other] += moved

    def _best_swap(self, fullest: int) -> tuple[int, int, int] | None:
        """Return another shard, and the positions of the parts to give it and to take from it."""
        best, most = None, 0
        for other, parts in enumerate(self.loose):
            gap = self.loads[fullest] - self.loads[other]
            for take, taken in enumerate(parts):
                for give, given in enumerate(self.loose[fullest]):
                    moved = given.cost - taken.cost
                    if (gain := min(moved, gap - moved)) > most:
                        best, most = (other, give, take), gain
        return best


def pack(
    costs: Sequence[int],
    scopes: Sequence[tuple[str, ...]],
    setups: Mapping[str, int],
    total: int,
) -> list[list[int]]:
    """Return the tests of each shard, as positions in `costs`.

    `scopes` gives, for each test, the keys of `setups` that it needs, outermost first.
    """
    costs = [cost if cost > _LEAST_COST else _LEAST_COST for cost in costs]
    grain = sum(costs) // min(total * _BUNDLES_PER_SHARD, _MOST_BUNDLES)
    root = _as_part(_tree(scopes, setups), costs, total, grain, filler=total * grain)

    best: _Attempt | None = None
    floor = max(root.peak, root.cost // total)
    # Two orders are tried. Sorting by cost suits scopes that stay whole. Sorting by peak leaves for
    # last the scopes that divide finely, which then fill the gaps.
    orders: tuple[Callable[[_Part], int], ...] = (lambda part: -part.cost, lambda part: -part.peak)
    for order in orders:
        _sort(root, order)
        low = floor
        capacity = root.cost if best is None else max(best.loads) - 1
        while best is None or max(best.loads) - low > low // _PRECISION + 1:
            attempt = _Attempt(total, capacity)
            if attempt.place_all(root.parts):
                best = attempt
            else:
                low = capacity
            assert best is not None, "everything fits under the cost of everything"
            # The answer is usually near the floor, so do not stray far above it.
            capacity = min((low + max(best.loads)) // 2, low + low // 8 + 1)

    assert best is not None
    best.relieve_the_fullest()
    return [
        [test for part in loose + bound for test in part.all_tests()]
        for loose, bound in zip(best.loose, best.bound, strict=True)
    ]


def _tree(scopes: Sequence[tuple[str, ...]], setups: Mapping[str, int]) -> _Scope:
    root = _Scope()
    innermost: dict[tuple[str, ...], _Scope] = {}
    for test, chain in enumerate(scopes):
        if (scope := innermost.get(chain)) is None:
            scope = root
            for key in chain:
                if key not in scope.inner:
                    scope.inner[key] = _Scope(setups[key])
                scope = scope.inner[key]
            innermost[chain] = scope
        scope.tests.append(test)
    return root


def _as_part(scope: _Scope, costs: Sequence[int], total: int, grain: int, filler: int = 0) -> _Part:
    """Turn a scope into a part, with its small tests bundled up to a cost of `grain`.

    Small tests that cost `filler` in all stay unbundled, to level the shards at the end.
    """
    parts: list[_Part] = []
    bundle: _Part | None = None

    def add(cost: int, tests: Iterable[int]) -> None:
        nonlocal bundle, filler
        if cost > grain or filler > 0:
            parts.append(_Part(cost, cost, list(tests)))
            filler -= cost if cost <= grain else 0
        elif bundle is None or bundle.cost + cost > grain:
            parts.append(bundle := _Part(cost, cost, list(tests)))
        else:
            bundle.peak = bundle.cost = bundle.cost + cost
            bundle.tests += tests

    for test in scope.tests:
        add(costs[test], (test,))
    for inner in scope.inner.values():
        part = _as_part(inner, costs, total, grain)
        negligible = part.setup * total * _NEGLIGIBLE <= part.cost
        for piece in part.parts if negligible and part.cost > grain else [part]:
            if piece.cost > grain:
                parts.append(piece)
            else:
                add(piece.cost, piece.all_tests())
    return _Part(
        cost=scope.setup + sum(part.cost for part in parts),
        peak=scope.setup + max((part.peak for part in parts), default=0),
        setup=scope.setup,
        parts=parts,
    )


def _sort(scope: _Part, order: Callable[[_Part], int]) -> None:
    scope.parts.sort(key=order)
    for part in scope.parts:
        if part.parts:
            _sort(part, order)
