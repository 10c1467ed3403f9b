"""Cases for the eight FFTs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...cases.draw import VIEWS
from ...cases.generator.basics import with_basics
from ...cases.generator.pairwise import pairwise
from ...cases.spec import OpDefinition
from .spec import NORMS, FftSpec


def _case(op: OpDefinition, shape: tuple[int, ...] = FftSpec.shape, **data: Any) -> FftSpec:
    return FftSpec(definition=op, shape=shape, **data)


def _sized(op: OpDefinition, *shape: int, **options: Any) -> FftSpec:
    """Return a case whose signal has this shape. For an inverse real FFT that is the result."""
    if not op.name.startswith("ir"):
        return _case(op, shape, **options)
    if shape[-1] % 2:
        options["lengths"] = shape if op.name.endswith("n") else shape[-1]
    return _case(op, (*shape[:-1], shape[-1] // 2 + 1), **options)


def _one_axis(op: OpDefinition) -> Iterator[FftSpec]:
    yield _case(op, lengths=5)
    yield _case(op, lengths=20)
    yield _case(op, lengths=6, norm="ortho")
    yield _case(op, lengths=17, norm="ortho")
    yield _case(op, lengths=20, norm="forward")
    yield _case(op, axes=0)
    yield _case(op, lengths=11, axes=0, view="sliced")
    yield _case(op, lengths=4, axes=-2, norm="forward")
    yield _case(op, lengths=1, repeat=False)
    yield _case(op, (0, 8))


def _many_axes(op: OpDefinition) -> Iterator[FftSpec]:
    yield _case(op, lengths=(4, 5))
    yield _case(op, lengths=(4, 6, 20))
    yield _case(op, lengths=(4, 5), norm="ortho")
    yield _case(op, lengths=(4, 6, 20), norm="forward")
    yield _case(op, axes=(2, 0))
    yield _case(op, lengths=(17, 7), axes=(-1, -3), norm="ortho", view="sliced")
    yield _case(op, lengths=(1, 4), axes=(0, 1), norm="forward")
    yield _case(op, (0, 8), axes=(-1,))
    yield _case(op, axes=(-1,), values="nan")


# An offset tells most on long signals, which `more` has.
@with_basics("offset")
def quick(op: OpDefinition) -> Iterator[FftSpec]:
    yield _case(op)
    yield _sized(op, 17, 31)
    yield _sized(op, 16, 32, values="scaled")
    yield from _many_axes(op) if op.name.endswith("n") else _one_axis(op)
    if op.name.startswith("ir"):
        yield _case(op, values="non_hermitian")
        yield _sized(op, 17, 31, values="non_hermitian")
        yield _sized(op, 8192, values="non_hermitian")
        lengths, axes = ((6, 4), (2, 1)) if op.name.endswith("n") else (4, 1)
        yield _case(op, lengths=lengths, axes=axes, values="non_hermitian")
    # Every radix up to 7, in more than one long row.
    yield _sized(op, 2, 4200, repeat=False)
    yield _sized(op, 8192)
    yield _sized(op, 8191, repeat=False)


def more(op: OpDefinition) -> Iterator[FftSpec]:
    many = op.name.endswith("n")
    attributes: dict[str, list[Any]] = {
        "shape": [(2, 3, 2), (6, 9, 16), (7, 4, 67), (3, 2, 5, 12)],
        "lengths": [None, (2, 3), (9, 40), (5, 139), (8, 2)] if many else [None, 2, 3, 40, 139],
        "axes": [None, (0, 1), (-1, 0), (-3, -1)] if many else [None, 0, 1, -3],
        "norm": list(NORMS),
        "view": [None, *VIEWS],
        "values": [None, "offset", "scaled", *["non_hermitian"] * op.name.startswith("ir")],
    }

    def allowed(row: Mapping[str, Any]) -> bool:
        # Equal rows followed by zeros are not conjugate-symmetric.
        return not (op.name == "irfftn" and row["view"] == "broadcast" and row["lengths"])

    for row in pairwise(attributes, allowed):
        yield _case(op, **row)
    # Libraries have a kernel for each small radix, and change method as the length grows.
    for n in (1, 2, 3, 4, 32, 33, 49, 64, 121, 127, 169, 243, 256, 625, 1000, 1024, 2310, 4096):
        yield _sized(op, 3, n)
    # 65,537² does not fit in 32 bits, which matters to Bluestein's method.
    for n in (16384, 2 * 8191, 65537, 1 << 18):
        yield _sized(op, n, repeat=False)
    yield _sized(op, 8192, values="offset")
    # More rows than a GPU grid has blocks along its second dimension.
    yield _sized(op, 65537, 2, repeat=False)
    yield _sized(op, 256, 256, repeat=False)
    yield _sized(op, 16, 17, 32)
    yield _sized(op, 2, 3, 4, 3, 6)
    yield _case(op, (8192, 3), axes=(1, 0) if many else 0)
