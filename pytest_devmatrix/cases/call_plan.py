"""The calls that the check of a case makes, in order."""

from __future__ import annotations

from collections.abc import Iterator

from .calls import Call
from .instance import instance_of
from .spec import CaseSpec
from .views import SINGLE_VIEWS


def calls_of(spec: CaseSpec, dtype: str, phase: str, seed: int) -> Iterator[Call]:
    """Yield the calls one at a time, so that no reference is computed after a failure."""
    instance = instance_of(spec, dtype, phase, seed)
    yield Call(instance)
    if _tries_each_view(spec) and len(viewed := instance.viewed) > 1:
        for name in viewed:
            yield Call(instance, name, f"This call had only {name} as a view.")
    if spec.is_repeated:
        other = instance_of(spec, dtype, phase, seed, variant=1)
        yield Call(other, None, "The first call was right, but not the second.", True)
        yield Call(instance, None, "The same call was right the first time.", True)


def _tries_each_view(spec: CaseSpec) -> bool:
    """A kernel may have a path for each operand, such as the conjugate in ``a @ b.conj()``."""
    if spec.view in SINGLE_VIEWS:
        return len(spec.needs - {"batched"}) == 1
    return spec.needs == {"strided_view"}
