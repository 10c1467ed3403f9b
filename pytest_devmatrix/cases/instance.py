"""A case made real on the host: its inputs and their right answer, shared between devices."""

from __future__ import annotations

import inspect
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from ..devices.host import numpy_dtype
from ..judge import trees
from ..judge.expectation import Expectation, format_of
from ..judge.problem import FEW_REPEATS, Problem
from ..judge.roundoff import ROUNDOFF, is_inexact
from .answer import InPlace, parameters_of, ruling_dtype
from .draw import Draw, View
from .fresh_memory import give_back_memory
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
    changed: tuple[str, ...] = ()
    """The arguments that the op changes in place. In the forward phase they are results."""
    may_change: frozenset[str] = frozenset()
    """The arguments that the kernel may write to."""

    @property
    def arguments(self) -> dict[str, Any]:
        return {**self.positional, **self.options}

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """Each array among the arguments, by its path, such as ``cell.w``."""
        return {path: x for name, v in self.arguments.items() for path, x in trees.arrays(v, name)}

    @property
    def has_optional_arrays(self) -> bool:
        parameters = inspect.signature(self.ieee.problem.function).parameters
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

    def with_scratch(self, scratch: frozenset[str]) -> Instance:
        """Return the same call for a kernel that may also write to the arguments in `scratch`.

        An argument that may be written is no view if its elements would share memory, with one
        another or with another argument's.
        """
        if not (names := scratch.union(self.changed)):
            return self
        bases = [id(view.base) for x in self.arrays.values() if (view := self.view_of(x))]
        shared = {
            id(x)
            for x in trees.flat([self.arguments.get(name) for name in names])
            if (view := self.view_of(x))
            and (x.size > view.base.size or bases.count(id(view.base)) > 1)
        }

        def view_of(x: np.ndarray) -> View | None:
            return None if id(x) in shared else self.view_of(x)

        return replace(self, view_of=view_of, may_change=names)

    def expectation(self, precision: str) -> Expectation:
        return self.ieee.under(format=format_of(self.ieee.problem.dtype, precision))

    @cached_property
    def nbytes(self) -> int:
        """An estimate that counts the rounded copies, views and bounds too."""
        problem = self.ieee.problem
        held = trees.arrays((problem.arguments, problem.expected))
        in_graph = 8 * problem.largest if problem.traced else 0
        return 4096 + 3 * (sum(int(x.nbytes) for _, x in held) + in_graph)


class _Cache:
    """The instances used last, up to a total size. A large one stays until the next is made."""

    def __init__(self) -> None:
        self._instances: OrderedDict[object, Instance] = OrderedDict()
        self._lock = Lock()
        self.nbytes = self._last_nbytes = 0

    def get(self, key: object, make: Callable[[], Instance]) -> Instance:
        with self._lock:
            if key not in self._instances:
                if self._last_nbytes > _CACHE_BYTES // 2:
                    self.nbytes -= self._instances.popitem()[1].nbytes
                    self._last_nbytes = 0
                    give_back_memory()
                self._instances[key] = make()
                self.nbytes += self._instances[key].nbytes
            self._instances.move_to_end(key)
            self._last_nbytes = self._instances[key].nbytes
            while self.nbytes > _CACHE_BYTES and len(self._instances) > 1:
                self.nbytes -= self._instances.popitem(last=False)[1].nbytes
            return self._instances[key]


_cache = _Cache()


def instance_of(*key: Any) -> Instance:
    """Return what `make_instance` makes of these arguments, from a cache if it is there."""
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
    """Return the inputs and the right answer of the case under this seed.

    Another `variant` has the same shapes and other values, except in the arguments named in `kept`.
    """
    draw = Draw(dtype, spec.op, spec.id, seed, variant)
    given = _arguments(spec, draw, phase)
    if kept:
        first = _arguments(spec, Draw(dtype, spec.op, spec.id, seed, 0), phase)
        given |= {name: first[name] for name in kept}
    answer = spec.answer(phase, given, dtype)

    # In a cell of integers, the floating arrays say how precisely a kernel computes.
    ruling = dtype if dtype in ROUNDOFF else ruling_dtype(trees.flat(given), answer.dtypes)
    # The real part of a complex square is re² - im², and a kernel may sum each of those alone.
    has_squares = draw.is_complex and spec.view in ALIASED_VIEWS
    # It may also add all the copies of one term before the next.
    is_sorted = spec.values == CANCELLING or has_squares or draw.repeats > FEW_REPEATS
    problem = Problem(
        *(spec.op, spec.id, phase, ruling, format_of(ruling, "ieee")),
        *(answer.function, answer.arguments, answer.expected),
        has_sorted_signs=is_sorted,
        repeats=draw.repeats,
        values=spec.values,
        rounds_as_written=answer.rounds_as_written,
        largest=answer.largest,
        saved=answer.saved,
        traced=answer.trace(),
    )
    positional, options = _split(given, parameters_of(spec.functions[phase]))
    names = _result_names(answer.expected, phase, {**positional, **options})
    expectation = Expectation(problem, spec.definition.judge, names, answer.dtypes)
    return Instance(positional, options, draw.view_of, expectation, answer.changed)


def _arguments(spec: CaseSpec, draw: Draw, phase: str) -> dict[str, Any]:
    """Draw the op's own inputs, and then apply any regime or view that is the same for all ops."""
    if spec.view == HUGE_STRIDE:
        spec = replace(spec, view=None)
    regime = spec.values if spec.values in GENERAL_REGIMES else None
    view = spec.view if regime or spec.view in (*SINGLE_VIEWS, *ALIASED_VIEWS) else None
    own = replace(spec, values=None if regime else spec.values, view=None if view else spec.view)
    given = dict(own.make(draw))
    cotangent = given.pop(COTANGENT, None)
    if COTANGENT in parameters_of(spec.functions[phase]):
        given[COTANGENT] = cotangent_of(spec, given, draw) if cotangent is None else cotangent
    if regime:
        free = (COTANGENT, *spec.free_arguments)
        given = in_regime(
            regime, given, free, draw, lambda x: spec.answer(phase, x, draw.dtype).expected
        )
    return as_views(view, given, draw, spec.free_arguments) if view else given


def cotangent_of(spec: CaseSpec, given: Mapping[str, Any], draw: Draw) -> trees.Tree:
    """Draw a random cotangent for the forward result of these arguments."""
    op = spec.definition
    if op.keeps_dtype:
        answer = spec.answer("forward", given, draw.dtype)
        pairs = zip(trees.flat(answer.expected), answer.dtypes, strict=True)
        result = trees.refill(
            answer.expected, (np.empty(y.shape, numpy_dtype(d)) for y, d in pairs)
        )
    else:
        result = spec.functions["forward"](**given)
    like = op.differentiable(result)
    return trees.map_arrays(lambda y: draw.normal(y.shape, dtype=y.dtype.name), like)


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


def gradient_owners(gradients: trees.Tree, arguments: Mapping[str, Any]) -> list[str] | None:
    """Name the argument of each of a ``_vjp``'s gradients; return ``None`` if that is unclear.

    An array that is no parameter, such as a table of angles, may go without a gradient. Then the
    places of ``None`` tell, or the shapes do.
    """
    listed = gradients if isinstance(gradients, tuple) else (gradients,)
    given, names = [g for g in listed if g is not None], differentiated(arguments)
    if len(given) == len(names):
        return names
    every = [n for n, x in arguments.items() if n != COTANGENT and (x is None or trees.is_array(x))]
    for slots in (names, every):
        if len(listed) == len(slots):
            return [name for name, g in zip(slots, listed, strict=True) if g is not None]

    def matched(names: Iterable[str], gradients: Sequence[Any]) -> list[str]:
        left = iter(names)
        return [
            next((n for n in left if _shapes(arguments[n]) == _shapes(g)), "") for g in gradients
        ]

    first, last = matched(names, given), matched(names[::-1], given[::-1])[::-1]
    return first if first == last and all(first) else None


def _shapes(tree: trees.Tree) -> list[tuple[int, ...]]:
    return [x.shape for x in trees.flat(tree)]


def _result_names(expected: trees.Tree, phase: str, given: Mapping[str, Any]) -> tuple[str, ...]:
    named = {"result": expected}
    if isinstance(expected, InPlace):
        named = {"result": expected.returned}
        named |= {"result_" if k == "result" else k: x for k, x in expected.changed.items()}
    elif phase == "backward" and isinstance(expected, tuple):
        owners = gradient_owners(expected, given) or ()
        gradients = (gradient for gradient in expected if gradient is not None)
        named = {f"d_{name}": g for name, g in zip(owners, gradients, strict=False)} or named
    return tuple(path for name, tree in named.items() for path, _ in trees.arrays(tree, name))
