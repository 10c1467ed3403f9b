"""Reading the marker's ``sizes``, and refusing those that no check could run at."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

from ...core.errors import BadInputError, unknown
from ...core.sizes import allowed_values

if TYPE_CHECKING:
    from ...cases import CaseSpec, OpDefinition

SizeLimits: TypeAlias = tuple[tuple[str, Sequence[int]], ...]
"""Each limited size with its values in rising order, as a range or a tuple."""

# The least that a check holds: each array on the host and on the device, and again in double
# precision for the reference and the bound.
_BYTES_PER_ELEMENT = 32


def read_sizes(given: object) -> SizeLimits:
    if not isinstance(given, Mapping) or not given:
        example = '{"k": range(16, 4097, 16), "n": [4096]}'
        raise BadInputError(f"sizes= takes a dict such as {example}, not {given!r}")
    return tuple((str(name), allowed_values(name, values)) for name, values in given.items())


def check_names(sizes: SizeLimits, ops: Sequence[OpDefinition]) -> None:
    """Each name must be a size of one of the test's ops; it does not limit the others."""
    known = list(dict.fromkeys(name for op in ops for name in op.plainest.space.sizes))
    for name, _ in sizes:
        if name not in known:
            of = " or ".join(op.name for op in ops)
            raise BadInputError(f"sizes= for {of}: {unknown('size', name, known)}")


def check_memory(specs: Iterable[CaseSpec]) -> None:
    largest = max(specs, key=lambda spec: spec.elements, default=None)
    if largest and (needed := _BYTES_PER_ELEMENT * largest.elements) > _memory():
        raise BadInputError(
            f"sizes: checking {largest.op} on {largest.id} would take at least "
            f"{needed // 2**30:,} GiB, and the limit is this machine's memory, "
            f"{_memory() // 2**30:,} GiB; choose smaller sizes"
        )


@cache
def _memory() -> int:
    if sys.platform == "win32":
        return 2**40
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
