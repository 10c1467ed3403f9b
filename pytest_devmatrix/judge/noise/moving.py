"""Functions that move, pick or count elements. They round nothing, and apply to each run alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from .. import trees
from .array import Computation, Noisy, aligned, exact_of
from .picking import Picked
from .runs import EXACT

Model = Callable[..., Any]
"""Stands in for a function: it takes the `Computation`, then that function's arguments."""


def named(names: str, module: Any = np) -> list[Any]:
    return [getattr(module, name) for name in names.split()]


def noisy_in(tree: Any) -> list[Noisy]:
    return [x for _, x in trees.arrays(tree) if isinstance(x, Noisy)]


def in_run(run: int, tree: Any) -> Any:
    return trees.map_arrays(lambda x: x.values[run, ...] if isinstance(x, Noisy) else x, tree)


def each_run(function: Any, c: Computation, /, *arguments: Any, **options: Any) -> Any:
    def call(run: int) -> Any:
        return function(*in_run(run, arguments), **in_run(run, options))

    first, given = call(EXACT), noisy_in((arguments, options))
    parts = first if isinstance(first, tuple | list) else [first]
    if len(given) == 1 and all(np.may_share_memory(x, given[0].values) for x in parts):
        return trees.map_arrays(partial(_view_of_all_runs, given[0]), first)
    results = [first, *map(call, range(1, c.runs.size))]
    if isinstance(first, tuple | list):
        return type(first)(_stacked(function, c, part) for part in zip(*results, strict=True))
    return _stacked(function, c, results)


def _view_of_all_runs(base: Noisy, view: np.ndarray) -> Noisy:
    """The same view of each run, so that writing through it changes the array that it shows."""
    shape, strides = (len(base.values), *view.shape), (base.values.strides[0], *view.strides)
    return Noisy(base.computation, as_strided(view, shape, strides))


def _stacked(function: Any, c: Computation, results: Sequence[Any]) -> Noisy:
    if len({np.shape(result) for result in results}) > 1:
        c.refuse(
            f"{function.__name__}, where a rounding error could change the result's shape",
            "Choose with np.where",
        )
    return Noisy(c, np.stack(results))


def _writing(function: Any, c: Computation, target: Any, /, *rest: Any, **options: Any) -> None:
    if not isinstance(target, Noisy):
        plain = partial(_settled, f"np.{function.__name__} into a plain array")
        function(target, *trees.map_arrays(plain, rest), **trees.map_arrays(plain, options))
        return
    for run in range(c.runs.size):
        function(*in_run(run, (target, *rest)), **in_run(run, options))


def _settled(what: str, x: Any) -> Any:
    return x.settled(what, "Make that array with np.zeros_like") if isinstance(x, Noisy) else x


def _masked(function: Any, c: Computation, x: Noisy, index: Any, *value: Any) -> Any:
    """Indexing by arrays. A mask decides how many values there are, so the runs must agree."""
    if value and isinstance(value[0], Picked):
        x[...] = np.where(index, value[0].under(index), x)
        return None
    is_mask = isinstance(index, Noisy) and index.dtype == bool and index.shape == x.shape
    if is_mask and not value and not index.is_settled:
        return Picked(x.copy(), index)
    is_one_value = value and np.ndim(value[0]) == 0

    def plain(part: Any) -> Any:
        if isinstance(part, Noisy) and part.dtype == bool and not is_one_value:
            return part.settled("indexing by a mask")
        return part

    apply = _writing if value else each_run
    return apply(function, c, x, trees.map_arrays(plain, index), *value)


def _nan_to_num(c: Computation, x: Noisy, copy: Any = True, *rest: Any, **options: Any) -> Any:
    result = each_run(np.nan_to_num, c, x, True, *rest, **options)
    if copy:
        return result
    x[...] = result
    return x


def _describing(function: Any, c: Computation, /, *arguments: Any, **options: Any) -> Any:
    return function(*map(exact_of, arguments), **options)


def _creating(function: Any, c: Computation, /, *arguments: Any, **options: Any) -> Any:
    if function in (np.full, np.full_like) and noisy_in((arguments[1:], options)):
        return each_run(function, c, *arguments, **options)
    if function in (np.empty_like, np.zeros_like, np.ones_like, np.full_like):
        arguments = (exact_of(arguments[0]), *arguments[1:])
    if noisy_in((arguments, options)):
        what = f"np.{function.__name__} of a computed number"
        arguments, options = trees.map_arrays(
            lambda x: x.settled(what) if isinstance(x, Noisy) else x, (arguments, options)
        )
    return c.exact(function(*arguments, **options))


def _pad(c: Computation, array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap", "maximum", "minimum"):
        c.refuse(f"np.pad with mode={mode!r}")
    if options.get("reflect_type") == "odd":
        c.refuse("np.pad with reflect_type='odd'")
    return each_run(np.pad, c, array, pad_width, mode, **options)


def _where(c: Computation, condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(condition)
    if isinstance(condition, Noisy):
        condition = condition.astype(bool, copy=False)
    return Noisy(c, np.where(*aligned(condition, *choices)))


def _joining(function: Any, c: Computation, arrays: Any, axis: Any = 0, **options: Any) -> Any:
    if axis is None or options:
        return each_run(function, c, list(arrays), axis, **options)
    return Noisy(c, function([c.values(x) for x in arrays], axis if axis < 0 else axis + 1))


def _reshape(c: Computation, x: Noisy, shape: Any, **options: Any) -> Any:
    if options:
        return each_run(np.reshape, c, x, shape, **options)
    return Noisy(c, x.values.reshape(c.runs.size, *exact_of(x).reshape(shape).shape))


def _unstack(c: Computation, x: Noisy, axis: int = 0) -> Any:
    return tuple(x[(slice(None),) * (axis % x.ndim) + (i,)] for i in range(x.shape[axis]))


CREATORS = named("arange empty eye full identity linspace ones zeros")
"""Functions that make an array from no other."""

_MOVING = named(
    """all amax amin any append array_split atleast_1d atleast_2d atleast_3d block broadcast_arrays
    broadcast_to choose column_stack compress copy count_nonzero delete diag diagflat diagonal
    dsplit dstack expand_dims flip fliplr flipud hsplit hstack imag insert isneginf isposinf
    matrix_transpose max meshgrid min moveaxis nanmax nanmin nonzero partition ravel real
    repeat resize roll rollaxis rot90 select sort split squeeze swapaxes take take_along_axis tile
    transpose tril triu vsplit vstack"""
)

MODELS: dict[Any, Model] = {
    **{
        function: partial(model, function)
        for model, functions in {
            each_run: [*_MOVING, sliding_window_view],
            _writing: named("copyto fill_diagonal place put put_along_axis putmask"),
            _masked: [np.ndarray.__getitem__, np.ndarray.__setitem__],
            _describing: named("can_cast iscomplexobj isrealobj ndim result_type shape size"),
            _creating: [*CREATORS, *named("empty_like full_like ones_like zeros_like")],
            _joining: [np.concatenate, np.stack],
        }.items()
        for function in functions
    },
    np.nan_to_num: _nan_to_num,
    np.pad: _pad,
    np.reshape: _reshape,
    np.unstack: _unstack,
    np.where: _where,
}
