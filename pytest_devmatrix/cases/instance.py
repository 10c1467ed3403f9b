"""A case made real on the host: its inputs and their right answer, shared between devices."""

from __future__ import annotations

import inspect
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest
from threading import Lock
from typing import Any

import numpy as np

from ..devices.host import numpy_dtype
from ..judge import trees
from ..judge.expectation import Expectation, format_of
from ..judge.problem import FEW_REPEATS, Problem
from ..judge.roundoff import is_inexact, widen
from .draw import Draw, View
from .regimes import CANCELLING, GENERAL_REGIMES, in_regime
from .spec import CaseSpec
from .views import ALIASED_VIEWS, HUGE_STRIDE, SINGLE_VIEWS, as_views

COTANGENT = "cotangent"

_CACHE_BYTES = 256 * 2**20


@dataclass(frozen=True, eq=False)
class Instance:
    positional: Mapping[str, Any]
    """Required arguments and arrays, by name and in order."""
    options: Mapping[str, Any]
    """The other arguments that differ from their defaults."""
    view_of: Callable[[np.ndarray], View | None]
    ieee: Expectation

    @property
    def arguments(self) -> dict[str, Any]:
        return {**self.positional, **self.options}

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """Each array among the arguments, by its path, such as ``cell.w``."""
        return {path: x for name, v in self.arguments.items() for path, x in trees.arrays(v, name)}

    @property
    def has_optional_arrays(self) -> bool:
        parameters = _parameters(self.ieee.problem.function)
        return any(
            trees.has_arrays(value) and parameters[name].default is not inspect.Parameter.empty
            for name, value in self.arguments.items()
        )

    @property
    def viewed(self) -> list[str]:
        """The arguments that are views, or hold some."""
        return [
            name
            for name, value in self.arguments.items()
            if any(self.view_of(x) for _, x in trees.arrays(value))
        ]

    def expectation(self, precision: str) -> Expectation:
        return self.ieee.under(format=format_of(self.ieee.problem.dtype, precision))

    @property
    def nbytes(self) -> int:
        """An estimate that counts the rounded copies, views and bounds too."""
        problem = self.ieee.problem
        held = trees.arrays((problem.arguments, problem.expected))
        return 4096 + 3 * sum(int(x.nbytes) for _, x in held)


class _Cache:
    """The instances used last, up to a total size."""

    def __init__(self) -> None:
        self._instances: OrderedDict[object, Instance] = OrderedDict()
        self._lock = Lock()
        self.nbytes = 0

    def get(self, key: object, make: Callable[[], Instance]) -> Instance:
        with self._lock:
            if key not in self._instances:
                self._instances[key] = make()
                self.nbytes += self._instances[key].nbytes
            self._instances.move_to_end(key)
            while self.nbytes > _CACHE_BYTES and len(self._instances) > 1:
                self.nbytes -= self._instances.popitem(last=False)[1].nbytes
            return self._instances[key]


_cache = _Cache()


def instance_of(
    spec: CaseSpec,
    dtype: str,
    phase: str,
    seed: int,
    variant: int = 0,
    kept: frozenset[str] = frozenset(),
) -> Instance:
    """Return the inputs and the right answer of the case under this seed.

    Another `variant` has the same shapes and other values, except in the arguments named in `kept`.
    """
    key = (spec, dtype, phase, seed, variant, kept)
    return _cache.get(key, lambda: make_instance(*key))


@np.errstate(all="ignore")
def make_instance(
    spec: CaseSpec,
    dtype: str,
    phase: str,
    seed: int,
    variant: int = 0,
    kept: frozenset[str] = frozenset(),
) -> Instance:
    op, function = spec.definition, spec.functions[phase]
    parameters = _parameters(function)
    draw = Draw(dtype, spec.op, spec.id, seed, variant)
    given = _arguments(spec, draw, function)
    if kept:
        first = _arguments(spec, Draw(dtype, spec.op, spec.id, seed, 0), function)
        given |= {name: first[name] for name in kept}

    defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
    arguments = {**defaults, **trees.map_arrays(widen, given)}
    expected = trees.map_arrays(np.asarray, function(**arguments))
    if op.keeps_dtype:
        dtypes = _kept_dtypes(expected, draw, op.result_dtypes if phase == "forward" else ())
    else:
        is_double = all(widen(x).dtype == x.dtype for _, x in trees.arrays(given))
        rounded = expected if is_double else function(**given)
        dtypes = [y.dtype.name for _, y in trees.arrays(rounded)]

    format, repeats = format_of(dtype, "ieee"), draw.repeats
    # The real part of a complex square is re² - im², and a kernel may sum each of those alone.
    has_squares = draw.is_complex and spec.view in ALIASED_VIEWS
    # It may also add all the copies of one term before the next.
    is_sorted = spec.values == CANCELLING or has_squares or repeats > FEW_REPEATS
    call = (spec.op, spec.id, phase, dtype, format, function, arguments, expected)
    problem = Problem(*call, has_sorted_signs=is_sorted, repeats=repeats, values=spec.values)
    positional, options = _split(given, parameters)
    names = _result_names(expected, phase, positional)
    return Instance(
        positional, options, draw.view_of, Expectation(problem, op.judge, names, tuple(dtypes))
    )


def _arguments(spec: CaseSpec, draw: Draw, function: Callable[..., Any]) -> dict[str, Any]:
    """Draw the op's own inputs, and then apply any regime or view that is the same for all ops."""
    if spec.view == HUGE_STRIDE:
        spec = replace(spec, view=None)
    regime = spec.values if spec.values in GENERAL_REGIMES else None
    view = spec.view if regime or spec.view in (*SINGLE_VIEWS, *ALIASED_VIEWS) else None
    own = replace(spec, values=None if regime else spec.values, view=None if view else spec.view)
    given = dict(own.make(draw))
    cotangent = given.pop(COTANGENT, None)
    if COTANGENT in _parameters(function):
        given[COTANGENT] = cotangent_of(spec, given, draw) if cotangent is None else cotangent
    if regime:
        given = in_regime(regime, given, (COTANGENT, *spec.free_arguments), draw, function)
    return as_views(view, given, draw, spec.free_arguments) if view else given


@cache
def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def cotangent_of(spec: CaseSpec, given: Mapping[str, Any], draw: Draw) -> trees.Tree:
    """Draw a random cotangent for the forward result of these arguments."""
    op, forward = spec.definition, spec.functions["forward"]
    if op.keeps_dtype:
        result = forward(**trees.map_arrays(widen, given))
        pairs = zip(trees.arrays(result), _kept_dtypes(result, draw, op.result_dtypes), strict=True)
        result = trees.refill(result, (np.empty(y.shape, numpy_dtype(d)) for (_, y), d in pairs))
    else:
        result = forward(**given)
    like = op.differentiable(result)
    return trees.map_arrays(lambda y: draw.normal(y.shape, dtype=y.dtype.name), like)


def _kept_dtypes(result: trees.Tree, draw: Draw, named: Sequence[str | None]) -> list[str]:
    def usual(y: np.ndarray) -> str:
        if y.dtype.kind == "c":
            return "complex128" if draw.real_dtype == "float64" else "complex64"
        return draw.real_dtype if is_inexact(y) else y.dtype.name

    results = [y for _, y in trees.arrays(result)]
    return [name or usual(y) for y, name in zip_longest(results, named)]


def _split(
    given: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter]
) -> tuple[dict[str, Any], dict[str, Any]]:
    positional: dict[str, Any] = {}
    options: dict[str, Any] = {}
    with_arrays = [
        index
        for index, (name, parameter) in enumerate(parameters.items())
        if parameter.kind is not parameter.KEYWORD_ONLY and trees.has_arrays(given.get(name))
    ]
    for index, (name, parameter) in enumerate(parameters.items()):
        value = given.get(name, parameter.default)
        holds_arrays = trees.has_arrays(value)
        may_go_by_position = parameter.kind is not parameter.KEYWORD_ONLY and (
            len(positional) == index
        )
        # An array that is left out holds the place of a later one, as None.
        is_gap = value is None and index < max(with_arrays, default=0)
        if may_go_by_position and (holds_arrays or is_gap or parameter.default is parameter.empty):
            positional[name] = value
        elif holds_arrays or value != parameter.default:
            options[name] = value
    return positional, options


def differentiated(positional: Mapping[str, Any]) -> list[str]:
    """Name the arguments that have a gradient, in the order in which a ``_vjp`` returns them."""
    return [
        name
        for name, value in positional.items()
        if name != COTANGENT and any(is_inexact(x) for _, x in trees.arrays(value))
    ]


def _result_names(
    expected: trees.Tree, phase: str, positional: Mapping[str, Any]
) -> tuple[str, ...]:
    if phase == "backward" and isinstance(expected, tuple):
        gradients = [gradient for gradient in expected if gradient is not None]
        arguments = differentiated(positional)
        if len(gradients) == len(arguments):
            return tuple(
                path
                for name, gradient in zip(arguments, gradients, strict=True)
                for path, _ in trees.arrays(gradient, f"d_{name}")
            )
    return tuple(path for path, _ in trees.arrays(expected, "result"))
