"""Reading the values that a named size may take, which a marker and an `Op` give alike."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from .errors import BadInputError


def allowed_values(name: object, given: object) -> Sequence[int]:
    """Return the values in rising order, as a range or a tuple."""
    allowed: Sequence[int]
    if isinstance(given, range):
        rising = given if given.step > 0 else given[::-1]
        # Python cannot take the length of a longer one.
        allowed = range(rising.start, min(rising.stop, sys.maxsize), rising.step)
    else:
        is_many = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
        values: list[Any] = list(given) if is_many else [given]  # type: ignore[call-overload]
        for value in values:
            if isinstance(value, bool) or not isinstance(value, Integral):
                raise BadInputError(
                    f"sizes[{name!r}] takes a whole number, a list or a range, not {value!r}"
                )
        allowed = tuple(sorted(set(map(int, values))))
    if not allowed:
        raise BadInputError(f"sizes[{name!r}] has no values")
    if allowed[0] < 0:
        raise BadInputError(f"sizes[{name!r}] holds {allowed[0]}, but no size is negative")
    return allowed
