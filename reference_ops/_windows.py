"""The one idea behind convolution and pooling: read all windows through a table of indices.

`gather` reads them and `scatter`, its adjoint, adds gradients back. Both are one ``take``, so they
need no item assignment or strided view, and JAX compiles the same few kernels whatever the stride,
dilation or padding.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ._arrays import Array, Operands, constant
from ._geometry import Table

BLOCK = 2**22
"""How many elements to gather at once, where an op promises no tighter limit."""


def blocks(total: int, each: int, limit: int = BLOCK) -> Iterator[slice]:
    """Cut ``range(total)`` into one or more runs of at most `limit` elements, at `each` an item."""
    step = max(1, limit // max(each, 1))
    return (slice(start, min(start + step, total)) for start in range(0, max(total, 1), step))


def with_padding(ops: Operands, x: Array, fill: float, axis: int) -> Array:
    """Append the one element along `axis` that a table names wherever a tap is on padding."""
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    padding = constant(np.full(shape, fill), x, x.dtype)
    padded = ops.xp.concat([x, padding], axis=axis)
    # NumPy keeps a transposed memory order through concat, and would undo it in every take.
    return np.ascontiguousarray(padded) if isinstance(padded, np.ndarray) else padded


def take(ops: Operands, x: Array, table: Table, axis: int) -> Array:
    """``x[..., table.ravel(), ...]``, for a table on the host."""
    return ops.xp.take(x, constant(table.ravel(), x), axis=axis)


def gather(ops: Operands, x: Array, table: Table, axis: int) -> Array:
    """``x[..., table, ...]``: `axis` becomes the two axes (tap, window)."""
    shape = (*x.shape[:axis], *table.shape, *x.shape[axis + 1 :])
    return ops.xp.reshape(take(ops, x, table, axis), shape)


def scatter(ops: Operands, values: Array, table: Table, size: int, axis: int) -> Array:
    """The adjoint of `take`: add up, for each of `size` inputs, the `values` that came from it.

    What came from padding is never read, so a NaN there goes nowhere.
    """
    padded = with_padding(ops, values, 0.0, axis)
    return ops.xp.sum(gather(ops, padded, readers(table, size), axis), axis=axis)


def readers(table: Table, size: int) -> Table:
    """Column ``i`` lists where the flat `table` holds ``i``; ``table.size`` fills it up."""
    entries = table.ravel()
    (places,) = np.nonzero(entries < size)
    places = places[np.argsort(entries[places], kind="stable")]
    inputs = entries[places]
    rank = np.arange(inputs.size) - np.searchsorted(inputs, inputs)
    columns = np.full((rank.max(initial=0) + 1, size), entries.size, dtype=np.intp)
    columns[rank, inputs] = places
    return columns
