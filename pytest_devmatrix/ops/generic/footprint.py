"""How large the result of an `Op` is, worked out from calls on small arrays."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ...cases.draw import Draw
from ...judge import trees
from ...judge.roundoff import widen

_SMALL = 4


def result_elements(plainest: Any, sizes: Mapping[str, int]) -> int:
    """At least how many elements the result has at `sizes`; 0 if the reference does not tell."""
    powers = _powers(plainest)
    return math.prod(sizes[name] ** power for name, power in powers.items()) if powers else 0


@lru_cache(maxsize=256)
def _powers(plainest: Any) -> Mapping[str, int]:
    """For each size, 1 if the result doubles with it, and 2 if it grows fourfold."""
    small = dict.fromkeys(plainest.sizes, _SMALL)
    base = _elements(plainest, small)
    found = {name: _elements(plainest, small | {name: 2 * _SMALL}) for name in small if base}
    return {name: n // base // 2 for name, n in found.items() if n in (2 * base, 4 * base)}


@np.errstate(all="ignore")
def _elements(plainest: Any, sizes: Mapping[str, int]) -> int:
    spec = replace(plainest, chosen=(*sizes.items(), *plainest.options.items()))
    try:
        arguments = trees.map_arrays(widen, spec.make(Draw(spec.definition.dtypes[0])))
        return max(int(y.size) for _, y in trees.arrays(spec.functions["forward"](**arguments)))
    except Exception:
        # The op need not take these sizes.
        return 0
