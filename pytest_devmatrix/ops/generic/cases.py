"""The cases of an `Op`, chosen from the names of its dimensions. Nothing here is random."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import combinations, cycle
from typing import Any

from ...cases.draw import VIEWS
from ...cases.pairwise import pairwise
from ...cases.regimes import GENERAL_REGIMES
from ...cases.spec import OpDefinition
from ...core.errors import BadInputError
from .description import Description
from .extremes import ALL_ZEROS, EXTREMES, NEGATIVE, OPPOSED, nan_holder
from .shapes import fitted
from .spec import GenericSpec

# Primes, so that no tile divides them.
_PAST_A_TILE, _PAST_TWO_TILES, _LONG = 131, 263, 1031
_MODEST_ELEMENTS, _MEDIUM_ELEMENTS = 300, 2000


class _Maker:
    def __init__(self, description: Description, op: OpDefinition) -> None:
        self.description, self.op, self.space = description, op, description.space
        self.names = names = list(self.space.sizes)
        # Unequal, so that swapped axes show.
        self.small = dict(zip(names, cycle((3, 5, 7) if len(names) < 4 else (2, 3, 5, 4, 7, 6))))
        self.modest, self.medium = map(self._holding, (_MODEST_ELEMENTS, _MEDIUM_ELEMENTS))
        self.thin = {name: 2 if name in names[-3:] else 1 for name in names}
        self.extremes = [v for v in self.space.values if v in EXTREMES or nan_holder(v)]
        self.regimes = [v for v in self.space.values if v not in (*GENERAL_REGIMES, *self.extremes)]
        self.all_options = {name: values[-1] for name, values in self.space.options.items()}

    def _holding(self, elements: int) -> dict[str, int]:
        """Odd, unequal sizes whose product is about `elements`."""
        count = len(self.names)
        side = round(elements ** (1 / max(count, 1)))
        return {name: max((side + 2 * i - count) | 1, 2) for i, name in enumerate(self.names)}

    def case(
        self,
        sizes: Mapping[str, int],
        firm: Mapping[str, int] | None = None,
        options: Mapping[str, Any] | None = None,
        **rest: Any,
    ) -> GenericSpec | None:
        """The case nearest to `sizes`, and nearer still to `firm`, if there is one."""
        chosen = {name: values[0] for name, values in self.space.options.items()} | {
            **(options or {})
        }
        found = fitted(
            {**sizes, **(firm or {})},
            self.space.sizes,
            lambda sizes: self.description.go_together(sizes, chosen),
            firm or (),
        )
        if found is None:
            return None
        spec = GenericSpec(
            definition=self.op,
            description=self.description,
            chosen=(*found.items(), *chosen.items()),
            **rest,
        )
        return spec if spec.is_valid else None

    def rivals(self) -> Iterator[tuple[str, str]]:
        """Names for the same axis of like arrays, such as the lengths of queries and of keys."""
        for a, b in combinations(self.description.shapes.values(), 2):
            if len(a) == len(b):
                differing = [(x.names, y.names) for x, y in zip(a, b, strict=True) if x != y]
                if len(differing) == 1 and all(len(names) == 1 for names in differing[0]):
                    yield differing[0][0][0], differing[0][1][0]


def _distinct(specs: Iterable[GenericSpec | None]) -> list[GenericSpec]:
    return list({spec.id: spec for spec in specs if spec is not None}.values())


def quick(description: Description, op: OpDefinition) -> list[GenericSpec]:
    maker = _Maker(description, op)
    if maker.case(maker.small) is None:
        raise BadInputError(
            f"op {op.name!r}: where accepts none of the sizes that were tried; "
            "list some that it accepts in sizes"
        )
    return _distinct(_quick(maker))


def _quick(maker: _Maker) -> Iterator[GenericSpec | None]:
    case, space, small, medium = maker.case, maker.space, maker.small, maker.medium
    # A call is repeated on small arrays alone: each repeat needs a bound of its own.
    yield case(small)
    for values in maker.regimes:
        yield case(medium, values=values, repeat=False)
    yield case(dict.fromkeys(maker.names, 1), repeat=False)
    for name, allowed in space.sizes.items():
        listed = allowed if isinstance(allowed, list) else ()
        for size in (_PAST_A_TILE, *listed, *[0] * (0 in allowed)):
            yield case(small, {name: size}, repeat=False)
    first = next(iter(maker.description.shapes.values()))
    for name in first[-1].names[:1] if first else ():
        # Terms of one sign, whose sum stalls in 16 bits.
        yield case(maker.thin, {name: _LONG}, values="offset", repeat=False)
    for view in VIEWS:
        yield case(small, view=view)
    for name, choices in space.options.items():
        for value in choices[1:]:
            yield case(medium, options={name: value}, repeat=False)
            if name in maker.description.shapes:
                # A kernel may keep a stale copy of an optional array.
                yield case(small, options={name: value}, repeat=True)
    if space.options:
        everything = maker.all_options
        yield case(medium, options=everything, values="tiny", repeat=False)
        yield case(small, options=everything, view="sliced")
        for name in maker.names:
            yield case(maker.thin, {name: _PAST_A_TILE}, everything, repeat=False)
    for pair in maker.rivals():
        yield case(maker.thin, dict.fromkeys(pair, _PAST_A_TILE), maker.all_options, repeat=False)
    yield from _extremes(maker)


def _extremes(maker: _Maker) -> Iterator[GenericSpec | None]:
    case = partial(maker.case, repeat=False)
    for values in maker.extremes:
        yield case(maker.modest, values=values)
    if maker.space.options:
        yield case(maker.small, options=maker.all_options, values=ALL_ZEROS)
    # An option may bring a mask, which a kernel fills with a number that is not low enough.
    for name, value in maker.all_options.items():
        far = (case(maker.small, options={name: value}, values=v) for v in (OPPOSED, NEGATIVE))
        yield next(filter(None, far), None)


def more(description: Description, op: OpDefinition) -> list[GenericSpec]:
    return _distinct(_more(_Maker(description, op)))


def _more(maker: _Maker) -> Iterator[GenericSpec | None]:
    case, space = maker.case, maker.space
    sizes: list[tuple[Mapping[str, int], Mapping[str, int]]] = [(maker.medium, {})]
    sizes += [(maker.small, {name: size}) for name in maker.names for size in (1, 32, 65)]
    attributes: dict[str, Any] = {"values": maker.regimes, "view": (None, *VIEWS), **space.options}
    for row in pairwise({**attributes, "": sizes}):
        values, view, (others, firm) = row.pop("values"), row.pop("view"), row.pop("")
        yield case(others, firm, row, values=values, view=view, repeat=False)
    for name in maker.names:
        yield case(maker.small, {name: 128}, repeat=False)
        for values in (None, "offset"):
            yield case(maker.thin, {name: _LONG}, maker.all_options, values=values, repeat=False)
    for a, b in combinations(maker.names, 2):
        yield case(
            maker.thin, {a: _PAST_A_TILE, b: _PAST_TWO_TILES}, maker.all_options, repeat=False
        )
    for values in maker.extremes:
        yield case(maker.medium, options=maker.all_options, values=values, repeat=False)
        for name in maker.names:
            yield case(maker.thin, {name: _PAST_A_TILE}, values=values, repeat=False)
