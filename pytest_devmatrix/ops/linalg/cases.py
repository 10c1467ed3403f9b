"""Cases for LU, triangular solves, and the matrix exponential and logarithm."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from ...cases.draw import VIEWS
from ...cases.generator.basics import with_basics
from ...cases.generator.pairwise import pairwise
from ...cases.spec import OpDefinition
from .spec import SOLVE_OPTIONS, MatrixSpec, N, SolveSpec

_TILE_EDGES = (31, 32, 33)
_FORWARD = ("forward",)

_MIXED_BATCHES = {
    "lu": ["random-zero_columns-plain"],
    "expm": ["norm0_2-rotation20-defective"],
    "logm": ["near_identity-wide_spectrum-defective", "near_identity-on_cut_triangular-plain"],
}
_MORE: Mapping[str, Mapping[str, Sequence[Any]]] = {
    "lu": {
        "size": [{"n": 2}, {"n": 17}, {"m": 65, "n": 16}, {"m": 16, "n": 65}],
        "values": [None, "random", "graded", "zero_columns", "rank_one"],
        "index_dtype": ["int32", "int64"],
        "scale": [None, "small"],
    },
    "expm": {
        "n": [2, 17],
        "values": [None, "norm0_2", "rotation200", "stiff", "defective"],
    },
    "logm": {
        "n": [3, 17],
        "values": [None, "near_cut", "defective_dense", "on_cut_triangular", "on_cut_dense"],
        "scale": [None, "large"],
    },
}


@with_basics()
def quick_matrices(op: OpDefinition) -> Iterator[MatrixSpec]:
    case = partial(MatrixSpec, definition=op)
    yield case()
    yield case(n=1, phases=_FORWARD)
    for n in _TILE_EDGES:
        yield case(n=n, phases=None if op.name == "lu" or n == _TILE_EDGES[-1] else _FORWARD)
    for view in (None, "transposed", "broadcast"):
        yield case(batching="all", view=view)
    yield case(batching="all", batch=0)
    yield from (case(values=values, batching="all") for values in _MIXED_BATCHES[op.name])
    if op.name != "lu":
        return
    for n, values in product((N, 33), ("random", "zero_columns")):
        yield case(n=n, values=values)
    for m, n in ((9, 6), (6, 9)):
        yield case(m=m, n=n)
        yield case(m=m, n=n, values="zero_columns", index_dtype="int64")
    for m, n in ((33, 18), (18, 33)):
        yield case(m=m, n=n)
    yield case(m=9, batching="nested", batch=2, index_dtype="int64", phases=_FORWARD)


def more_matrices(op: OpDefinition) -> Iterator[MatrixSpec]:
    case = partial(MatrixSpec, definition=op)
    attributes = {**_MORE[op.name], "batching": [None, "nested"], "view": [None, *VIEWS]}
    yield from (case(**row) for row in pairwise(attributes, lambda row: case(**row).is_valid))
    yield case(n=2, batching="all", batch=300)
    yield case(n=257 if op.name == "lu" else 65)


# Large values are left to `more_solve`.
@with_basics("large")
def quick_solve(op: OpDefinition) -> Iterator[SolveSpec]:
    case = partial(SolveSpec, definition=op)
    for lower, adjoint, unit_diagonal in product((False, True), repeat=3):
        yield case(lower=lower, adjoint=adjoint, unit_diagonal=unit_diagonal)
    yield case(n=1, columns=1)
    yield case(n=31, columns=33, values="graded")
    yield case(n=32, columns=32)
    yield case(n=33, columns=17)
    yield case(n=33, columns=17, lower=True)
    yield case(n=33, columns=17, adjoint=True, unit_diagonal=True)
    yield case(n=33, columns=1, lower=True, adjoint=True)
    yield case(values="nan")
    yield case(values="nan", lower=True, unit_diagonal=True)
    yield case(values="zero_diagonal", unit_diagonal=True)
    yield case(vector=True, lower=True, adjoint=True, unit_diagonal=True)
    yield case(view="transposed", lower=True, adjoint=True)
    yield case(batching="all")
    yield case(batching="all", view="broadcast")
    yield case(batching="all", lower=True, adjoint=True, unit_diagonal=True)
    yield case(batching="broadcast")
    yield case(batching="second", lower=True, adjoint=True)
    yield case(real="a", lower=True)
    yield case(batching="all", batch=0)


def more_solve(op: OpDefinition) -> Iterator[SolveSpec]:
    case = partial(SolveSpec, definition=op)
    attributes: dict[str, Sequence[Any]] = {
        "size": [
            {"n": 2, "columns": 1},
            {"n": 16, "columns": 17},
            {"n": 17, "vector": True},
            {"n": 65, "columns": 3},
        ],
        "batching": [None, "nested", "first", "second"],
        **dict.fromkeys(SOLVE_OPTIONS, (False, True)),
        "view": [None, *VIEWS],
        "values": [None, "graded", "nan"],
        "real": [None, "a", "b"],
    }
    yield from (case(**row) for row in pairwise(attributes, lambda row: case(**row).is_valid))
    yield case(values="large")
    yield case(n=257, columns=129)
    yield case(n=257, columns=129, lower=True, adjoint=True)
    yield case(n=2, columns=2, batching="all", batch=300)
