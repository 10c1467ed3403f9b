"""Which cases an export covers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..cases import CaseSpec, OpDefinition
from ..cases.instance import Instance, make_instance
from ..cases.selection import select
from ..model.dtypes import DTYPES, GROUPS, expand_dtype
from ..model.errors import BadInputError, unknown
from ..ops import Registry, builtin_ops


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
    """Every case of these ops in these dtypes or groups of dtypes; none named means the default."""
    registry = registry or Registry([builtin_ops()])
    for name in ops:
        if name not in registry:
            known = [listing.name for listing in registry.listings]
            raise BadInputError(f"--op: {unknown('op', name, known)}")
    names = ops or [listing.name for listing in registry.listings if listing.exported_by_default]
    chosen = list(map(registry.definition, dict.fromkeys(names)))
    wanted = {name for dtype in dtypes for name in _expand(dtype)} or set(DTYPES)
    found = [
        vector
        for op in chosen
        for dtype in op.dtypes
        if dtype in wanted
        for vector in _vectors_of(op, dtype, size, seed)
    ]
    if not found:
        taken = {dtype for op in chosen for dtype in op.dtypes}
        raise BadInputError(
            f"--dtype: {' or '.join(ops) or 'the catalogue'} has no case in {', '.join(dtypes)}; "
            f"choose from {', '.join(dtype for dtype in DTYPES if dtype in taken)}"
        )
    return found


def _expand(dtype: str) -> tuple[str, ...]:
    if (names := expand_dtype(dtype)) is None:
        raise BadInputError(f"--dtype: {unknown('dtype', dtype, (*DTYPES, *GROUPS))}")
    return names


def _vectors_of(op: OpDefinition, dtype: str, size: str, seed: int) -> Iterator[Vector]:
    phases: dict[CaseSpec, list[str]] = {}
    for phase in op.phases:
        for spec in select(op, dtype, phase, size):
            phases.setdefault(spec, []).append(phase)
    return (Vector(spec, dtype, tuple(found), seed) for spec, found in phases.items())
