"""The cases of an `Op`: the generator's, and those that follow from its arrays and its regimes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

from ...cases.generator import combined
from ...cases.generator.basics import SMALL, Variations, basics
from ...cases.generator.starts import PAST_A_TILE
from ...cases.refit import nearest_case
from ...cases.spec import CaseSpec, OpDefinition, distinct
from ...core.errors import BadInputError
from .description import Description
from .extremes import NEGATIVE, OPPOSED
from .shapes import names_in
from .spec import GenericSpec

# A prime, so that no tile divides it.
_LONG = 1031


def quick(description: Description, op: OpDefinition) -> list[CaseSpec]:
    plainest = _plainest(description, op)
    vary = Variations(plainest)
    generated = (plainest, *basics([plainest]), *combined.quick(vary))
    return distinct([*generated, *_particular(description, vary)])


def more(op: OpDefinition) -> Iterator[CaseSpec]:
    vary = Variations(op.plainest)
    yield from filter(None, combined.more(vary))
    for name, values in product(vary.names, (None, "offset")):
        if long := vary.case(vary.thin, {name: _LONG}, vary.all_options, values=values):
            yield long


def _plainest(description: Description, op: OpDefinition) -> CaseSpec:
    space = description.space
    first = tuple((name, values[0]) for name, values in {**space.sizes, **space.options}.items())
    spec = GenericSpec(definition=op, description=description, chosen=first)
    if (found := nearest_case(spec, spec.sizes_holding(SMALL), {}, {})) is None:
        raise BadInputError(
            f"op {op.name!r}: where accepts none of the sizes that were tried; "
            "list some that it accepts in sizes"
        )
    return replace(found, is_listed=True, repeat=None)


def _particular(description: Description, vary: Variations) -> Iterator[CaseSpec | None]:
    case, everything = vary.case, vary.all_options
    first = next(iter(description.shapes.values()))
    for name in names_in(first[-1])[:1] if first else ():
        # These terms have one sign, so their sum stalls in 16 bits.
        yield case(vary.thin, {name: _LONG}, values="offset")
    for pair in _rivals(description):
        yield case(vary.thin, dict.fromkeys(pair, PAST_A_TILE), everything)
    yield case(vary.medium, options=everything, values="tiny")
    for name, value in everything.items():
        if name in description.shapes:
            # A kernel may keep a stale copy of an optional array.
            yield case(vary.small, options={name: value}, repeat=True)
        # An option may bring a mask, which a kernel fills with a number that is not low enough.
        far = (case(vary.small, options={name: value}, values=v) for v in (OPPOSED, NEGATIVE))
        yield next(filter(None, far), None)


def _rivals(description: Description) -> Iterator[tuple[str, str]]:
    """Yield the names for the same axis of like arrays, such as the lengths of queries and keys."""
    for a, b in combinations(description.shapes.values(), 2):
        if len(a) == len(b):
            differing = [(names_in(x), names_in(y)) for x, y in zip(a, b, strict=True) if x != y]
            if len(differing) == 1 and all(len(names) == 1 for names in differing[0]):
                yield differing[0][0][0], differing[0][1][0]
