"""Which cases an export covers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..cases import CaseSpec, OpDefinition
from ..cases.instance import Instance, make_instance
from ..cases.selection import select
from ..cases.views import HUGE_STRIDE
from ..core.dtypes import DTYPES, GROUPS, expand_dtype
from ..core.errors import BadInputError, unknown
from ..ops import Registry, builtin_ops

_LARGE = 10_000


@dataclass(frozen=True, slots=True)
class Vector:
    """One case in one dtype, with all its phases."""

    spec: CaseSpec
    dtype: str
    phases: tuple[str, ...]
    seed: int

    @property
    def name(self) -> str:
        return f"{self.spec.op}-{self.dtype}-{self.spec.id}"

    def instance(self, phase: str) -> Instance:
        return make_instance(self.spec, self.dtype, phase, self.seed)


def vectors(
    ops: Sequence[str] = (),
    dtypes: Sequence[str] = (),
    *,
    size: str = "quick",
    seed: int = 0,
    registry: Registry | None = None,
) -> list[Vector]:
    """Return every case of these ops in these dtypes or groups. Naming none means all.

    With no dtype named, a large case that the catalogue derives comes in one dtype only. In all of
    them, such cases would take gigabytes.
    """
    registry = registry or Registry([builtin_ops()])
    known = [listing.name for listing in registry.listings]
    for name in ops:
        if name not in known:
            raise BadInputError(f"--op: {unknown('op', name, known)}")
    chosen = list(map(registry.definition, dict.fromkeys(ops or known)))
    wanted = {name for dtype in dtypes for name in _expand(dtype)} or set(DTYPES)
    found = [
        vector
        for op in chosen
        for dtype in op.dtypes
        if dtype in wanted
        for vector in _vectors_of(op, dtype, size, seed)
    ]
    if not dtypes:
        found = list(_large_ones_once(found, size))
    if not found:
        taken = {dtype for op in chosen for dtype in op.dtypes}
        raise BadInputError(
            f"--dtype: {' or '.join(ops) or 'the catalogue'} has no case in {', '.join(dtypes)}; "
            f"choose from {', '.join(dtype for dtype in DTYPES if dtype in taken)}"
        )
    return found


def _large_ones_once(found: Sequence[Vector], size: str) -> Iterator[Vector]:
    own = {spec for op in {each.spec.definition for each in found} for spec in op.cases(size)}
    chosen: dict[CaseSpec, str] = {}
    for vector in found:
        if vector.dtype == "float32" or vector.spec not in chosen:
            chosen[vector.spec] = vector.dtype
    for vector in found:
        is_large = vector.spec.elements > _LARGE and vector.spec not in own
        if not is_large or vector.dtype == chosen[vector.spec]:
            yield vector


def _expand(dtype: str) -> tuple[str, ...]:
    if (names := expand_dtype(dtype)) is None:
        raise BadInputError(f"--dtype: {unknown('dtype', dtype, (*DTYPES, *GROUPS))}")
    return names


def _vectors_of(op: OpDefinition, dtype: str, size: str, seed: int) -> Iterator[Vector]:
    phases: dict[CaseSpec, list[str]] = {}
    for phase in op.phases:
        for spec in select(op, dtype, phase, size):
            # A file holds plain arrays, and such a case has nothing to it but its stride.
            if spec.view != HUGE_STRIDE:
                phases.setdefault(spec, []).append(phase)
    return (Vector(spec, dtype, tuple(found), seed) for spec, found in phases.items())
