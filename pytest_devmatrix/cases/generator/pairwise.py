"""Few combinations of attributes that still hold every pair of their values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, product
from typing import Any, TypeAlias

_Choice: TypeAlias = tuple[int, int]
"""An attribute and one of its values, both by position."""


def pairwise(
    attributes: Mapping[str, Sequence[Any]],
    allowed: Callable[[Mapping[str, Any]], bool] = lambda row: True,
) -> list[dict[str, Any]]:
    """Return rows in which every two values of different attributes meet, if they are allowed to.

    A value that is a dict stands for its items, so attributes can vary together.
    `allowed` sees whole rows only. The result depends on nothing but the order of the input.
    """
    names, values = list(attributes), list(attributes.values())
    choices = [[(i, v) for v in range(len(options))] for i, options in enumerate(values)]
    missing = {pair: None for a, b in combinations(choices, 2) for pair in product(a, b)}

    def named(row: Sequence[_Choice]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for i, v in sorted(row):
            found |= value if isinstance(value := values[i][v], dict) else {names[i]: value}
        return found

    def complete(row: list[_Choice], rest: list[list[_Choice]]) -> list[_Choice] | None:
        if not rest:
            return row if allowed(named(row)) else None

        def gain(choice: _Choice) -> int:
            return sum((min(choice, other), max(choice, other)) in missing for other in row)

        for choice in sorted(rest[0], key=gain, reverse=True):
            if found := complete([*row, choice], rest[1:]):
                return found
        return None

    rows = []
    while missing:
        first, second = pair = next(iter(missing))
        free = [options for i, options in enumerate(choices) if i not in (first[0], second[0])]
        if row := complete([first, second], free):
            rows.append(named(row))
            for covered in combinations(sorted(row), 2):
                missing.pop(covered, None)
        missing.pop(pair, None)
    return rows
