"""The sample of the quick cases that a backend runs if it must compile a kernel for every call."""

from __future__ import annotations

from functools import cache

from ..cases import CaseSpec, OpDefinition
from ..cases.selection import select

# The references cost more to compile, and are the same code on every backend.
PARTS = {"native": 4, "reference": 8}


@cache
def sample(op: OpDefinition, impl: str, phase: str, seed: int) -> frozenset[tuple[CaseSpec, str]]:
    """Return one part of the cases in one dtype, and the first case in all.

    A library's own kernel also gets a case for each need that those lack. The seed picks the
    part and then the dtype, single precision first, so 48 seeds leave out nothing.
    """
    turn, part = divmod(seed, PARTS[impl])
    cases = {dtype: select(op, dtype, phase) for dtype in op.dtypes}
    dtypes: dict[CaseSpec, list[str]] = {}
    for dtype, specs in cases.items():
        for spec in specs:
            dtypes.setdefault(spec, []).append(dtype)

    # Where an op has no sizes, each case tests something of its own, and none stands for another.
    chosen = list(dtypes)[part :: PARTS[impl]] if op.plainest.space.sizes else list(dtypes)
    if impl == "native":
        for spec in sorted(dtypes, key=lambda spec: len(spec.needs)):
            if spec.needs.difference(*(other.needs for other in chosen)):
                chosen.append(spec)
    cells = {(spec, _rotated(dtypes[spec], turn)) for spec in chosen}
    if impl == "native" or phase == "forward":
        cells |= {(specs[0], dtype) for dtype, specs in cases.items() if specs}
    return frozenset(cells)


def _rotated(dtypes: list[str], turn: int) -> str:
    start = next((i for i, name in enumerate(dtypes) if name in ("float32", "complex64")), 0)
    return dtypes[(start + turn) % len(dtypes)]
