"""The exact values of a graph's arrays, computed block by block when they are asked for."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache, partial

import numpy as np

from ....core.progress import with_progress
from ..memory import Memory, Place, is_dense
from .digits import Picks, index_of
from .graph import Node, View
from .parts import Piece, Read, Split, split

# Exact values have no runs, so several blocks fit where one with errors does.
_BLOCKS_AT_ONCE = 4


def values_of(view: View) -> np.ndarray:
    """Return the whole array, which must not be changed."""
    waiting = [view.node]
    # A chain of nodes may be longer than Python's stack allows.
    while waiting:
        if (node := waiting[-1]).is_computed:
            waiting.pop()
        elif missing := _compute(node):
            waiting += missing
    return view.node.memory.read(view.place)[0, ...]


def _compute(node: Node) -> list[Node]:
    """Compute a node, or return those that must be computed first, the earliest last."""
    found = split(node.whole, lambda each: each.is_computed)
    assert found.root.piece
    blocks = Blocks(found, [found.root], also=found.root.piece)
    if missing := {x.view.node for x in blocks.whole_reads if not x.view.node.is_computed}:
        return sorted(missing, key=lambda each: -each.number)
    if not found.axes:
        node.memory.write(node.whole.place, blocks.values(())[0][None], may_keep=True)
        return []
    # A sum is small to keep, and costly to compute again.
    kept = [found.root, *(x.written for x in blocks.pieces if x.node is not node and _is_a_sum(x))]
    blocks, memories = Blocks(found, kept), [Memory.empty(x.view.place.buffer) for x in kept]
    targets = [m.read(x.view.place)[0, ...] for m, x in zip(memories, kept, strict=True)]
    for picks in with_progress(found.all_blocks(_BLOCKS_AT_ONCE), "running the reference"):
        for read, target, y in zip(kept, targets, blocks.values(picks), strict=True):
            target[index_of(target.shape, read.cuts, picks)] = y
    for read, memory in zip(kept, memories, strict=True):
        read.view.node.memory = memory
    return []


def _is_a_sum(piece: Piece) -> bool:
    node = piece.node
    is_small = any(node.whole.size <= x.size for x in node.operands)
    return is_small and node.mixes and is_dense(node.place)


class Blocks:
    """Computes blocks of some arrays of a split.

    An array that several blocks share is computed whole, and so is each one if nothing is split.
    The piece `also` is computed here in any case.
    """

    def __init__(self, found: Split, wanted: Sequence[Read], also: Piece | None = None) -> None:
        self._wanted, needed = wanted, {x.piece for x in wanted}
        self.pieces: dict[Piece, None] = {}
        for piece in reversed(found.pieces):
            is_own = found.axes and all(piece.cuts) and not piece.node.is_computed
            if piece in needed and (is_own or piece is also):
                self.pieces[piece] = None
                needed.update(x.piece for x in piece.reads)
        reads = [*wanted, *(x for piece in self.pieces for x in piece.reads)]
        self.whole_reads = [x for x in reads if x.piece not in self.pieces]
        self._last_readers = {
            x.piece: piece for piece in reversed(self.pieces) for x in piece.reads
        }
        self._last_readers.update((x.piece, None) for x in wanted)  # type: ignore[misc]
        self._places, self._whole = (
            cache(partial(_places_for, wanted, self.pieces)),
            cache(values_of),
        )

    @np.errstate(all="ignore")
    def values(self, picks: Picks) -> list[np.ndarray]:
        memory, places = Memory(), self._places(counts := tuple(map(len, picks)))

        def value(x: Read) -> np.ndarray:
            if x in places:
                return memory.read(places[x])[0, ...]
            return np.asarray(self._whole(x.view)[index_of(x.view.place.shape, x.cuts, picks)])

        for piece in reversed(self.pieces):
            step, operands = piece.node.step, [value(x) for x in piece.reads]
            assert step
            if piece.node.earlier:
                memory.write(piece.reads[-1].in_block(counts, id(piece)), operands.pop()[None])
            (y,) = step.call(*operands)
            memory.write(places[piece], y[None], may_keep=True)
            for x in piece.reads:
                if self._last_readers[x.piece] is piece:
                    memory.rows.pop(id(x.piece), None)
        return [value(x) for x in self._wanted]


def _places_for(
    wanted: Sequence[Read], pieces: Collection[Piece], counts: tuple[int, ...]
) -> dict[Read | Piece, Place]:
    """Return where the arrays lie in a block that has so many indices along each axis."""
    reads = [*wanted, *(x for piece in pieces for x in piece.reads)]
    return {
        **{x: x.in_block(counts, id(x.piece)) for x in reads if x.piece in pieces},
        **{piece: piece.written.in_block(counts, id(piece)) for piece in pieces},
    }
