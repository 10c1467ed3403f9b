"""Finds the model of each NumPy call that is made on noisy arrays, or refuses the call."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from .. import trees
from . import elementwise, formulas, moving, ordering, sums
from .array import Computation, Noisy, is_discrete
from .moving import Model, each_run, in_run, named, noisy_in
from .picking import Picked
from .runs import EXACT

MODELS: Mapping[Any, Model] = {
    **moving.MODELS,
    **ordering.MODELS,
    **sums.MODELS,
    **formulas.MODELS,
    np.astype: elementwise.astype,
}

_ADVICE = "Write it with simpler functions"
_SUMS_OF_PRODUCTS = ("matmul", "matvec", "vecdot", "vecmat")
_FOLDS: Mapping[tuple[np.ufunc, str], Any] = {
    (np.add, "reduce"): np.sum,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "reduce"): np.prod,
    (np.multiply, "accumulate"): np.cumprod,
    (np.logaddexp, "reduce"): formulas.logsumexp,
}
_TESTS_FOR_NAN = frozenset(named("fmax fmin isfinite isnan nan_to_num nanmax nanmin"))
_SORTS = frozenset(named("argpartition argsort partition sort"))
_is_known = cache(elementwise.is_known)


def _note_nan(c: Computation, function: Any, arguments: Sequence[Any]) -> None:
    is_watched = function in _TESTS_FOR_NAN or function in _SORTS
    if is_watched and any(np.isnan(x.values[EXACT]).any() for x in noisy_in(arguments)):
        c.tests_a_nan |= function in _TESTS_FOR_NAN
        c.sorts_a_nan |= function in _SORTS


def call_function(
    c: Computation, function: Any, arguments: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    _note_nan(c, function, arguments)
    if function not in MODELS:
        return _on_integers(c, _name(function), function, arguments, options)
    options = dict(options)
    out = options.pop("out", None)
    try:
        result = MODELS[function](c, *arguments, **options)
    except TypeError:
        if _takes(MODELS[function], c, *arguments, **options):
            raise
        c.refuse(f"{_name(function)} with these arguments", _ADVICE)
    return result if out is None else _written(c, _name(function), out, result)


def _takes(model: Model, /, *arguments: Any, **options: Any) -> bool:
    try:
        inspect.signature(model).bind(*arguments, **options)
    except TypeError:
        return False
    return True


def _name(function: Any) -> str:
    module = getattr(function, "__module__", None) or "ufunc"
    return f"{module.replace('numpy', 'np', 1)}.{function.__name__}"


def call_ufunc(
    c: Computation, ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Any:
    if Picked in map(type, inputs):
        return NotImplemented
    _note_nan(c, ufunc, inputs)
    if method == "__call__" and not options and _is_known(ufunc):
        return elementwise.apply(c, ufunc, inputs)
    name = _name(ufunc) if method == "__call__" else f"{_name(ufunc)}.{method}"
    out, *more_outs = options.pop("out", (None,))
    if more_outs:
        c.refuse(name, _ADVICE)
    where = options.pop("where", True) if method == "__call__" else True
    if any(isinstance(x, Noisy) for x in inputs):
        result = _ufunc_result(c, name, ufunc, method, inputs, options)
    else:
        result = call_ufunc(c, ufunc, method, (c.exact(inputs[0]), *inputs[1:]), options)
    if where is not True:
        result = np.where(where, result, 0 if out is None else out)
    # NumPy's numbers cannot be changed: for them, `a += b` makes a new one.
    if out is None or (np.ndim(out) == 0 and out is inputs[0]):
        return result
    return _written(c, name, out, result)


def _ufunc_result(
    c: Computation,
    name: str,
    ufunc: np.ufunc,
    method: str,
    inputs: Sequence[Any],
    options: dict[str, Any],
) -> Any:
    function = getattr(ufunc, method)
    if ufunc.__name__ in _SUMS_OF_PRODUCTS and elementwise.is_numpy_s(ufunc):
        if ufunc is np.matmul and not options:
            return sums.matmul(c, *inputs)
        return sums.linear(c, partial(function, **options), inputs)
    if _is_known(ufunc) and method in ("__call__", "outer") and options.keys() <= {"dtype"}:
        if method == "outer":
            inputs = (np.expand_dims(inputs[0], tuple(range(-np.ndim(inputs[1]), 0))), inputs[1])
        if (dtype := options.get("dtype")) is not None:
            inputs = [x.astype(dtype) if isinstance(x, Noisy) else x for x in inputs]
        return elementwise.apply(c, ufunc, inputs)
    if method == "at":
        return _at(c, name, ufunc, *inputs)
    if (ufunc, method) in _FOLDS:
        given = {key: value for key, value in options.items() if value is not None}
        return _FOLDS[ufunc, method](*inputs, **{**given, "axis": options.get("axis", 0)})
    if (ufunc, method) == (np.add, "reduceat"):
        return sums.linear(c, lambda x: function(x, inputs[1], **options), inputs[:1])
    if ufunc in elementwise.UNROUNDED:
        return each_run(function, c, *inputs, **options)
    if method == "accumulate" and _is_known(ufunc):
        return _scan(ufunc, inputs[0], options.get("axis", 0))
    return _on_integers(c, name, function, inputs, options)


def _scan(ufunc: np.ufunc, x: Any, axis: int) -> Any:
    result = np.copy(x)
    steps = np.moveaxis(result, axis, 0)
    for index in range(1, len(steps)):
        steps[index] = ufunc(steps[index - 1], steps[index])
    return result


def _at(c: Computation, name: str, ufunc: np.ufunc, target: Any, index: Any, *terms: Any) -> None:
    if not isinstance(target, Noisy):
        c.refuse(f"{name} into a plain array", "Make that array with np.zeros_like")
    if ufunc in (np.add, np.subtract):
        sums.add_at(c, target, index, terms[0] if ufunc is np.add else np.negative(terms[0]))
    elif ufunc in elementwise.UNROUNDED:
        for run in range(c.runs.size):
            ufunc.at(*in_run(run, (target, index, *terms)))
    else:
        c.refuse(name, _ADVICE)


def _written(c: Computation, name: str, out: Any, result: Any) -> Any:
    if not isinstance(out, Noisy):
        result = result.settled(f"{name} into a plain array", "Make that array with np.zeros_like")
    out[...] = result
    if isinstance(out, Noisy):
        out.origin = getattr(result, "origin", None)
    return out


def _on_integers(
    c: Computation, name: str, function: Any, arguments: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    """Any function at all may make indices and masks from others, which have no errors."""
    if not all(x.is_settled for x in noisy_in((arguments, options))):
        c.refuse(name, _ADVICE)
    copies = trees.map_arrays(np.array, in_run(EXACT, (arguments, options)))
    result = function(*copies[0], **copies[1])
    if result is None or not all(is_discrete(x) for _, x in trees.arrays(result)):
        c.refuse(name, _ADVICE)
    return trees.map_arrays(c.exact, result)
