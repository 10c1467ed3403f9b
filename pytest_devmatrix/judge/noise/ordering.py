"""Functions that give positions in an order, such as ``argsort`` and ``argmax``."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import trees
from ..roundoff import widen
from .array import Computation, Noisy, Ordering, is_discrete
from .moving import Model, each_run
from .runs import DOUBT, EXACT, RANDOM
from .spread import Spread


def magnified(x: Any) -> Any:
    """`x` with larger errors, so that some run takes each order that is in doubt."""
    if not isinstance(x, Noisy) or is_discrete(x):
        return x
    values = x.values.copy()
    errors = values[RANDOM] - values[EXACT]
    values[RANDOM] += (DOUBT - 1) * np.where(np.isfinite(errors), errors, 0)
    return Noisy(x.computation, values)


def _binning(function: Any, c: Computation, /, *arguments: Any, **options: Any) -> Noisy:
    bins: Noisy = each_run(function, c, *trees.map_arrays(magnified, arguments), **options)
    c.runs.has_jumped |= not bins.is_settled
    return bins


def _ordered(
    c: Computation, order: Callable[..., np.ndarray], a: Noisy, axis: int | None, is_stable: bool
) -> np.ndarray:
    """What ``order(keys, axis=axis)`` gives in each run, with `axis` kept. It is recorded in `c`.

    Equal numbers are common in 16 bits, and only a stable order says which comes first. For any
    other, each random run meets the elements in an order of its own.
    """
    if axis is None or not a.ndim:
        a, axis = a.reshape(-1), 0
    keys, found = magnified(a).values, []
    for run in range(c.runs.size):
        if is_stable or run < RANDOM.start:
            found.append(order(keys[run], axis=axis))
        else:
            met = c.runs.shuffled(run, a.shape[axis])
            found.append(met[order(np.take(keys[run], met, axis), axis=axis)])
    positions, axis = np.stack(found), axis % a.ndim
    c.runs.has_jumped |= not Noisy(c, positions).is_settled
    spread = Spread()
    spread.add(widen(a.values), c.runs, c.runs.size - RANDOM.start)
    c.orderings.append(Ordering(spread.exact, spread.bound, positions.copy(), axis, is_stable))
    return positions


def _argsort(
    c: Computation, a: Noisy, axis: Any = -1, kind: Any = None, *, stable: Any = None
) -> Noisy:
    is_stable = bool(stable) or kind in ("stable", "mergesort") or is_discrete(a)
    order = partial(np.argsort, kind=kind, stable=stable)
    return Noisy(c, _ordered(c, order, a, axis, is_stable))


def _argpartition(
    c: Computation, a: Noisy, kth: Any, axis: Any = -1, kind: Any = "introselect"
) -> Noisy:
    order = partial(np.argpartition, kth=kth, kind=kind)
    return Noisy(c, _ordered(c, order, a, axis, is_stable=False))


def _arg_extreme(
    function: Any, c: Computation, a: Noisy, axis: Any = None, *, keepdims: bool = False
) -> Noisy:
    positions = _ordered(c, partial(function, keepdims=True), a, axis, is_stable=True)
    shape = np.shape(function(a.values[EXACT], axis, keepdims=keepdims))
    return Noisy(c, positions.reshape(c.runs.size, *shape))


MODELS: dict[Any, Model] = {
    np.argsort: _argsort,
    np.argpartition: _argpartition,
    **{function: partial(_arg_extreme, function) for function in (np.argmax, np.argmin)},
    **{function: partial(_binning, function) for function in (np.digitize, np.searchsorted)},
}
