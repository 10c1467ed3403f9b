"""The kind of a cast from one dtype to another, which is the same in every library."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.dtypes import GROUPS
from ...devices.host import numpy_dtype
from ..noise import kinds
from ..noise.array import Computation, Noisy
from ..noise.kinds import Call, Kind
from ..roundoff import ROUNDOFF
from .memory import wide_dtype


@dataclass(frozen=True, slots=True)
class Model:
    """What a `Step` needs to know of its primitive."""

    call: Call
    kind: Kind
    moves: bool = False


def _copied(c: Computation, call: Call, x: Noisy) -> list[Noisy]:
    return [x]


COPY = Model(lambda x: [x], _copied, moves=True)


def cast(
    source: str, target: str, rounded: Callable[[np.ndarray], np.ndarray] | None = None
) -> Model:
    """A cast to an integer or to float8 is part of the meaning. A kernel need not make any other.

    `rounded` is the library's own cast of that kind, in double precision, if it is not NumPy's.
    """
    is_meant = target not in ROUNDOFF or target in GROUPS["float8"]

    def call(x: np.ndarray) -> list[np.ndarray]:
        x = x if "complex" in target or target == "bool" else x.real
        if is_meant:
            x = rounded(x) if rounded else x.astype(numpy_dtype(target))
        return [np.asarray(x, wide_dtype(target))]

    if source == target:
        return COPY
    if source in ROUNDOFF and target == "bool":
        return Model(call, lambda c, _, x: [x != 0])
    if source in ROUNDOFF and is_meant:
        return Model(call, kinds.staircase)
    is_widening = ROUNDOFF.get(source, 0) >= ROUNDOFF.get(target, 1)
    return Model(call, kinds.exact_pointwise, moves=is_widening)
