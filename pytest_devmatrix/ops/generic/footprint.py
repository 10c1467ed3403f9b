"""How large the arrays are that an `Op`'s reference makes, worked out from calls on small ones."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ...cases.answer import wide_arguments
from ...cases.draw import Draw
from ...judge import trees
from .description import NUMPY
from .references import CellReference

_SMALL = 4


def largest_array(plainest: Any, sizes: Mapping[str, int]) -> int:
    """Return a lower limit on the elements of the reference's largest array, or 0 if unknown."""
    found = (math.prod(sizes[name] ** n for name, n in each.items()) for each in _powers(plainest))
    return max(found, default=0)


@lru_cache(maxsize=256)
def _powers(plainest: Any) -> list[dict[str, int]]:
    """Return, for each array, the power of each size to which its elements are in proportion."""
    small = dict.fromkeys(plainest.sizes, _SMALL)
    results, steps = _elements(plainest, small)
    base = results + steps
    powers: list[dict[str, int]] = [{} for _ in base]
    for name in small:
        grown, more_steps = _elements(plainest, small | {name: 2 * _SMALL})
        # A loop over this size makes more steps, which cannot be paired with the others.
        grown += more_steps if len(more_steps) == len(steps) else []
        for each, before, after in zip(powers, base, grown, strict=False):
            if before and after in (2 * before, 4 * before):
                each[name] = after // before // 2
    return powers


@np.errstate(all="ignore")
def _elements(plainest: Any, sizes: Mapping[str, int]) -> tuple[list[int], list[int]]:
    """Count the elements of each result, and of each array that the reference makes on its way."""
    steps: list[int] = []

    class Counted(np.ndarray):
        def __array_finalize__(self, _: object) -> None:
            # A broadcast or a sliding window takes no memory of its own.
            steps.append(self.size if self.flags.forc else 0)

    spec = replace(plainest, chosen=(*sizes.items(), *plainest.options.items()))
    try:
        given = spec.arguments(Draw(spec.definition.dtypes[0]))
        arguments = wide_arguments(spec.functions["forward"], given)
        reference = CellReference.of(spec.description, "forward", given, tuple(spec.shapes))
        if spec.description.library == NUMPY:
            arguments = trees.map_arrays(lambda x: x.view(Counted), arguments)
            steps.clear()
            result = reference(**arguments)
        else:
            result, found = reference.followed(arguments)
            steps.append(found.largest)
    except Exception:
        # The op need not take these sizes.
        return [], []
    return [int(y.size) for _, y in trees.arrays(result)], steps
