"""Whether a reference rounds an argument on purpose, as a quantiser does."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .. import trees
from ..problem import Problem
from .array import Computation, Noisy, NotModelledError, is_discrete
from .dispatch import call_function, call_ufunc
from .rebinding import ArrayNamespace, Rebinder
from .rounding import Rounding
from .runs import Runs

_STAIRCASES = (np.rint, np.floor, np.ceil, np.trunc, np.floor_divide, np.sign, np.heaviside)


@np.errstate(all="ignore")
def meets_a_staircase(
    function: Callable[..., trees.Tree], arguments: Mapping[str, Any], name: str
) -> bool:
    """Whether `function` rounds something that follows from one argument, or casts it narrower."""
    met = []

    def watch_ufunc(c: Computation, ufunc: np.ufunc, *rest: Any) -> Any:
        met.append(ufunc in _STAIRCASES)
        return call_ufunc(c, ufunc, *rest)

    def watch_function(c: Computation, called: Any, given: Any, options: Any) -> Any:
        if called is np.astype and not is_discrete(given[0]):
            met.append(np.dtype(given[1]) not in (np.float64, np.complex128))
        return call_function(c, called, given, options)

    problem = Problem("", "", "forward", "float64", "float64", function, arguments, ())
    c = Computation(Runs(Rounding.of(problem), 1, 0, []), watch_ufunc, watch_function)
    rebinder = Rebinder.of(c)
    c.namespace = ArrayNamespace(rebinder)
    # What cannot be followed is reported when a bound is derived.
    with suppress(NotModelledError):
        rebinder(function)(**{**arguments, name: Noisy(c, c.values(arguments[name]))})
    return any(met)
