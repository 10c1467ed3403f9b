"""Shapes written with named sizes, and the choice of sizes that an op allows."""

from __future__ import annotations

import heapq
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

from ...core.errors import BadInputError

_MOST_TRIES = 20_000
# What a `where` is likely to ask for, if the sizes nearest to the wish do not please it.
_ROUND_SIZES = (*range(1, 17), 24, 32, 48, 64, 96, 128, 256, 512, 1024)
_TILES = (8, 16, 32, 64, 128)


@dataclass(frozen=True, slots=True)
class Dimension:
    """A whole number times some named sizes."""

    multiple: int
    names: tuple[str, ...]

    def size(self, sizes: Mapping[str, int]) -> int:
        return self.multiple * math.prod(sizes[name] for name in self.names)


def read_shape(argument: str, text: object) -> tuple[Dimension, ...]:
    example = "names, whole numbers or multiples between spaces, as in 'rows 3 2*d'"
    if not isinstance(text, str):
        raise BadInputError(f"shapes[{argument!r}] must be text, not {text!r}: {example}")
    shape = []
    for dimension in "*".join(part.strip() for part in text.split("*")).split():
        factors = dimension.split("*")
        if not all(x.isascii() and (x.isdecimal() or x.isidentifier()) for x in factors):
            raise BadInputError(f"shapes[{argument!r}]: cannot read {dimension!r}; write {example}")
        multiple = math.prod(int(x) for x in factors if x.isdecimal())
        shape.append(Dimension(multiple, tuple(x for x in factors if x.isidentifier())))
    return tuple(shape)


def read_sizes(name: str, given: object) -> Sequence[int]:
    """The values of one name, in rising order."""
    allowed: Sequence[int] = ()
    if isinstance(given, range):
        allowed = given if given.step > 0 else given[::-1]
    elif isinstance(given, Iterable):
        listed = list(given)
        if all(isinstance(n, Integral) and not isinstance(n, bool) for n in listed):
            allowed = sorted(set(map(int, listed)))
    if not allowed or allowed[0] < 0:
        raise BadInputError(
            f"sizes[{name!r}] must be a list or a range of whole numbers from 0, not {given!r}"
        )
    return allowed


def fitted(
    wishes: Mapping[str, int],
    allowed: Mapping[str, Sequence[int]],
    go_together: Callable[[Mapping[str, int]], bool],
    firm: Iterable[str] = (),
) -> dict[str, int] | None:
    """The allowed sizes that are nearest to `wishes`. Those in `firm` are the last to give way."""
    weights = dict.fromkeys(wishes, 1) | dict.fromkeys(firm, 20)
    ranked = [
        sorted(
            (weights[name] * _distance(n, wish), n)
            for n in _candidates(wish, allowed[name], wishes.values())
        )
        for name, wish in wishes.items()
    ]
    start = (0,) * len(ranked)
    queue, seen = [(0.0, start)], {start}
    for _ in range(_MOST_TRIES):
        if not queue:
            break
        _, ranks = heapq.heappop(queue)
        sizes = {name: ranked[i][ranks[i]][1] for i, name in enumerate(wishes)}
        if go_together(sizes):
            return sizes
        for i, rank in enumerate(ranks):
            following = (*ranks[:i], rank + 1, *ranks[i + 1 :])
            if rank + 1 < len(ranked[i]) and following not in seen:
                seen.add(following)
                cost = sum(each[r][0] for each, r in zip(ranked, following, strict=True))
                heapq.heappush(queue, (cost, following))
    return None


def _distance(size: int, wish: int) -> float:
    # Too small is worse than too large: a size that should pass a tile still does.
    ratio = math.log((size + 0.01) / (wish + 0.01))
    return ratio if ratio >= 0 else -4 * ratio


def _candidates(wish: int, allowed: Sequence[int], others: Iterable[int]) -> set[int]:
    def near(size: int, reach: int) -> Sequence[int]:
        place = bisect_left(allowed, size)
        return allowed[max(place - reach, 0) : place + reach]

    hints = (*_ROUND_SIZES, *others, *(-(-wish // tile) * tile for tile in _TILES))
    return {*near(wish, 8), *(n for hint in hints for n in near(hint, 1))}
