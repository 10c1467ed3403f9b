"""What a reference makes of one call's arguments, and the dtypes that a kernel must give it in."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..core.dtypes import GROUPS
from ..judge import trees
from ..judge.roundoff import ROUNDOFF, is_inexact, widen
from .draw import REAL_OF

_DOUBLE = frozenset(("float64", "complex128"))


class InPlace(NamedTuple):
    """The result of a function that changes some of its arguments."""

    returned: trees.Tree
    changed: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Answer:
    """The right answer to one call. `Problem` explains the fields that it has too."""

    function: Callable[..., trees.Tree]
    arguments: Mapping[str, Any]
    expected: trees.Tree
    dtypes: tuple[str, ...]
    """The dtype that each array of the result must have."""
    changed: tuple[str, ...] = ()
    """The arguments that the op's forward phase changes in place."""
    rounds_as_written: bool = False
    largest: int = 0
    saved: trees.Tree = None
    trace: Callable[[], Sequence[Any]] = tuple
    """It returns `Problem.traced`, which takes work and is needed only for a check."""


@cache
def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def wide_arguments(function: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return all the arguments of `function`, with its defaults, in double precision."""
    parameters = parameters_of(function).items()
    defaults = {name: p.default for name, p in parameters if p.default is not p.empty}
    return {**defaults, **trees.map_arrays(widen, given)}


def kept_dtype(result: np.ndarray, dtype: str) -> str:
    """Return the dtype of a result that keeps the precision of inputs of `dtype`."""
    real = REAL_OF.get(dtype, dtype)
    if result.dtype.kind == "c":
        return "complex128" if real == "float64" else "complex64"
    return real if is_inexact(result) else result.dtype.name


def ruling_dtype(arguments: Iterable[np.ndarray], results: Iterable[str]) -> str:
    """Return the dtype that says how precisely a kernel computes, and what its 16 bits are."""
    floating = [x for x in arguments if x.dtype.name in ROUNDOFF]
    # A scalar, such as a scale, does not make a kernel of float64 a kernel of float32.
    dtypes = {x.dtype.name for x in [x for x in floating if x.ndim] or floating}
    results = {dtype for dtype in results if dtype in ROUNDOFF}
    if results and results <= _DOUBLE and dtypes & _DOUBLE:
        # Nor does a float32 table, if the results are in float64.
        dtypes -= {"float32", "complex64"}
    dtypes.update(dtype for dtype in results if dtype in GROUPS["half"] or not floating)
    order = ("bfloat16", "float16", *GROUPS["float8"], "float32", "complex64")
    return next((dtype for dtype in order if dtype in dtypes), "float64")
