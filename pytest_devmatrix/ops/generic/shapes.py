"""Shapes written with named sizes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ...core.errors import BadInputError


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
