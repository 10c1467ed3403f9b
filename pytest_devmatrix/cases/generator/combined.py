"""The cases that combine sizes, options and regimes, for an op whose options all go together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations

from ..draw import VIEWS
from ..regimes import ALL_ZEROS
from ..spec import TILE, CaseSpec
from .basics import Variations
from .pairwise import pairwise
from .starts import PAST_A_TILE

# A prime, so that no tile divides it.
_PAST_TWO_TILES = 263


def quick(vary: Variations) -> Iterator[CaseSpec | None]:
    case, everything = vary.case, vary.all_options
    yield case(dict.fromkeys(vary.names, 1))
    yield from (case(vary.small, {name: PAST_A_TILE}) for name in vary.names)
    yield from (case(vary.modest, values=values) for values in vary.extremes)
    if everything:
        yield case(vary.small, options=everything, view="sliced")
        yield case(vary.small, options=everything, values=ALL_ZEROS)
        for name in vary.names:
            yield case(vary.thin, {name: PAST_A_TILE}, everything)


def more(vary: Variations) -> Iterator[CaseSpec | None]:
    case, everything = vary.case, vary.all_options
    sizes: list[tuple[Mapping[str, int], Mapping[str, int]]] = [(vary.medium, {})]
    sizes += [(vary.small, {name: size}) for name in vary.names for size in (1, 32, 65)]
    attributes = {"values": vary.regimes, "view": (None, *VIEWS), **vary.space.options, "": sizes}
    for row in pairwise(attributes):
        values, view, (others, firm) = row.pop("values"), row.pop("view"), row.pop("")
        yield case(others, firm, row, values=values, view=view, repeat=False)
    yield from (case(vary.small, {name: TILE}) for name in vary.names)
    for a, b in combinations(vary.names, 2):
        yield case(vary.thin, {a: PAST_A_TILE, b: _PAST_TWO_TILES}, everything)
    for values in vary.extremes:
        yield case(vary.medium, options=everything, values=values)
        yield from (case(vary.thin, {name: PAST_A_TILE}, values=values) for name in vary.names)
