"""What one block of an array needs of the nodes that the array is computed from."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np

from ..memory import Place
from .digits import Cut, Cuts, Picks, cut_of, digit_of, place_in_block
from .graph import Node, View

BLOCK = 2**15
"""A block's largest array has about so many elements."""

# A matrix product reads one operand whole for each block, which only enough rows make worthwhile.
_ROWS_OF_A_PRODUCT, _READS_OF_A_FACTOR = 64, 8


@dataclass(eq=False)
class Piece:
    """One block of a node."""

    node: Node
    cuts: Cuts
    """Those of the place where its step writes."""
    reads: list[Read] = field(default_factory=list)
    """The step's operands, and then what the buffer held before, if that matters."""

    @property
    def written(self) -> Read:
        """The block as its step writes it."""
        return Read(View(self.node, self.node.place), self.cuts, self)


@dataclass(frozen=True, slots=True, eq=False)
class Read:
    """One block of a view."""

    view: View
    cuts: Cuts
    piece: Piece | None
    """What gives just that block. If there is none, it must be cut from the whole node."""

    @property
    def width(self) -> int:
        """The number of its elements in a block that has one index along each axis."""
        return self.view.size // math.prod(cut.length for cut in self.cuts if cut)

    def in_block(self, counts: Sequence[int], number: int) -> Place:
        """Return where it lies in buffer `number`, if a block has so many indices on each axis."""
        return place_in_block(self.view.place, self.cuts, counts, number)


class Split:
    """An array that is split along some of its axes, with the pieces that a block needs.

    The search for pieces ends at the nodes that are `known`.
    """

    def __init__(self, view: View, axes: Sequence[int], known: Callable[[Node], bool]) -> None:
        self.axes, self.lengths = axes, [view.place.shape[axis] for axis in axes]
        self._known = known
        self._found: dict[tuple[Node, Cuts], Piece] = {}
        self._waiting: list[Piece] = []
        self.root = self._read(view, tuple(map(Cut, axes, [1] * len(axes), self.lengths)))
        while self._waiting:
            self._follow(self._waiting.pop())
        self.pieces = sorted(self._found.values(), key=lambda piece: piece.node.number)
        self.reads = [self.root, *(read for piece in self.pieces for read in piece.reads)]

    def _read(self, view: View, cuts: Cuts) -> Read:
        node, own = view.node, []
        if self._known(node):
            return Read(view, cuts, None)
        for cut in cuts:
            digit = digit_of(view.place, cut)
            own.append(digit and cut_of(node.place, digit))
            if digit and not (
                (found := own[-1])
                and found.axis in node.axes
                and cut_of(view.place, digit) == cut
                and (not node.earlier or cut_of(node.whole.place, digit))
            ):
                return Read(view, cuts, None)
        if (key := (node, tuple(own))) not in self._found:
            self._found[key] = Piece(*key)
            self._waiting.append(self._found[key])
        return Read(view, cuts, self._found[key])

    def _follow(self, piece: Piece) -> None:
        node = piece.node
        for position, view in enumerate(node.operands):
            axes = (node.axes[cut.axis][position] if cut else None for cut in piece.cuts)
            cuts = tuple(
                replace(cut, axis=axis) if cut and axis is not None else None
                for cut, axis in zip(piece.cuts, axes, strict=True)
            )
            piece.reads.append(self._read(view, cuts))
        if node.earlier:
            whole, digits = node.earlier.whole, (digit_of(node.place, cut) for cut in piece.cuts)
            cuts = tuple(digit and cut_of(whole.place, digit) for digit in digits)
            piece.reads.append(self._read(whole, cuts))

    @cached_property
    def width(self) -> int:
        """The size of the largest array in a block that has one index along each axis."""
        return max(read.width for read in self.reads if all(read.cuts))

    @cached_property
    def shared(self) -> int:
        """The size of the largest array that blocks along the last axis read alike."""
        readers = (piece for piece in self.pieces if self.axes and all(piece.cuts))
        return max((x.width for y in readers for x in y.reads if not x.cuts[-1]), default=0)

    @cached_property
    def rows(self) -> int:
        """How many indices along the last axis a block has. It has one along each other."""
        alike = self.shared // self.width
        worthwhile = min(alike, max(_ROWS_OF_A_PRODUCT, alike // _READS_OF_A_FACTOR))
        return max(BLOCK // self.width, worthwhile, 1)

    def lines(self) -> Iterator[Picks]:
        """Yield each index along the other axes, with all indices along the last."""
        last = [np.arange(length) for length in self.lengths[-1:]]
        for outer in product(*map(range, self.lengths[:-1])):
            yield (*(np.array([index]) for index in outer), *last)

    def all_blocks(self, at_once: int = 1) -> list[Picks]:
        return [picks for line in self.lines() for picks in self.blocks(line, at_once)]

    def blocks(self, line: Picks | None, at_once: int = 1) -> Iterator[Picks]:
        """Yield the blocks of some rows. An array that is not split is one block."""
        if line is None:
            return
        if not line:
            yield line
        rows = max(self.rows, at_once * BLOCK // self.width)
        for start in range(0, len(line[-1]) if line else 0, rows):
            yield (*line[:-1], line[-1][start : start + rows])


def split(
    view: View, known: Callable[[Node], bool], suits: Callable[[Split], bool] = lambda _: True
) -> Split:
    """Split an array along as many axes as it takes to make the blocks small, if it can be."""
    best, place = Split(view, (), known), view.place
    for axis in sorted(range(len(place.shape)), key=lambda axis: -place.strides[axis]):
        if best.width <= BLOCK or best.shared > 2 * best.width:
            break
        if place.shape[axis] > 1:
            trial = Split(view, (*best.axes, axis), known)
            if (trial.root.piece or known(view.node)) and suits(trial):
                best = trial
    return best
