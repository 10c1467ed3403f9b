"""The calls that the check of a case makes, in order."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from ..judge import trees
from .calls import Call
from .huge_stride import Spread
from .instance import Instance, instance_of
from .placing import identical
from .spec import CaseSpec
from .views import HUGE_STRIDE, SINGLE_VIEWS

_AGAIN = "The same call was right the first time."


def calls_of(
    spec: CaseSpec, dtype: str, phase: str, seed: int, scratch: frozenset[str] = frozenset()
) -> Iterator[Call]:
    """Yield the calls one at a time, so that no reference is computed after a failure.

    A repeated case gets other values in its second call. Then the arrays of that call are refilled
    with the first values: one argument for each call if the case is plain, or else all at once.

    No instance is held while the next is made, since its answer may fill much of the memory.
    """

    def variant(*which: Any) -> Instance:
        return instance_of(spec, dtype, phase, seed, *which).with_scratch(scratch)

    first = variant()
    if spec.view == HUGE_STRIDE:
        yield from list(_with_huge_strides(first)) or [Call(first)]
        return
    yield Call(first)
    if _tries_each_view(spec) and len(viewed := first.viewed) > 1:
        for name in viewed:
            yield Call(first, f"This call had only {name} as a view.", only_view=name)
    if not spec.is_repeated:
        return
    given, changes_each = first.arguments, _changes_each_argument(spec, first)
    del first
    yield Call(variant(1), "The first call was right, but not the second.", suspects_state=True)
    changed = [
        name
        for name, value in variant(1).arguments.items()
        if not all(map(identical, trees.flat(value), trees.flat(given[name])))
    ]
    refill = partial(Call, suspects_state=True, reuses_arrays=True)
    if len(changed) > 1 and changes_each:
        for count, name in enumerate(changed[:-1], 1):
            yield refill(variant(1, frozenset(changed[:count])), _refilled(name))
        changed = changed[-1:]
    yield refill(variant(), f"{_AGAIN} {_refilled(*changed)}" if changed else _AGAIN)


def _refilled(*names: str) -> str:
    return f"This call got the arrays of the one before, with new values in {', '.join(names)}."


def _tries_each_view(spec: CaseSpec) -> bool:
    """A kernel may have a path for each operand, such as the conjugate in ``a @ b.conj()``."""
    if spec.view in SINGLE_VIEWS:
        return len(spec.needs - {"batched"}) == 1
    return spec.needs == {"strided_view"}


def _changes_each_argument(spec: CaseSpec, instance: Instance) -> bool:
    """Each such call needs a reference of its own, so only the plainest cases make them.

    The arrays of a view or a regime are made to go together, and cannot be mixed with others.
    """
    is_plain = not spec.needs or instance.has_optional_arrays
    return is_plain and not (spec.view or spec.values or spec.has_dependent_arguments)


def _with_huge_strides(instance: Instance) -> Iterator[Call]:
    """One call for each array and each of its axes but the last, unless all are vectors."""
    arrays = instance.arrays
    has_rows = any(x.ndim > 1 for x in arrays.values())
    for path, x in arrays.items():
        for axis, length in enumerate(x.shape[:-1] if has_rows else x.shape):
            if length > 1 and x.size:
                spread = Spread.of(path, x, axis)
                context = (
                    f"In this call {path} had a stride of {spread.stride:,} elements on axis "
                    f"{axis}. Is an offset computed in 32 bits?"
                )
                yield Call(instance, context, spread=spread)
