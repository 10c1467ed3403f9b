"""The bound of one block of a result, from a small tape that computes just that block."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np

from ...core.dtypes import GROUPS
from .. import trees
from ..noise import Rounding, derive
from ..noise.rebinding import NeedsComputation
from ..problem import Problem
from .blocks.digits import Picks, index_of, shape_in_block
from .blocks.graph import Node, View
from .blocks.parts import BLOCK, Piece, Read, Split, split
from .blocks.values import Blocks
from .casts import COPY
from .memory import Place
from .replay import Replay, exact_results
from .step import Step
from .tape import Tape

# An array with errors may be this many times as large as a block, if all blocks share it.
_MOST_SHARED = 8


def is_given(node: Node) -> bool:
    return node.step is None


def complete_split(view: View, *, shares_little: bool = False) -> Split:
    """Split a result only along axes that let a block have all the errors that reach it."""

    def suits(trial: Split) -> bool:
        return is_complete(trial, noisy_pieces(trial, shares_little=shares_little))

    return split(view, is_given, suits)


def is_complete(found: Split, noisy: Sequence[Piece]) -> bool:
    return all(x.view.node.is_exact or x.piece in noisy for x in _reads_of(found, noisy))


def noisy_pieces(
    found: Split, *, only_last: bool = False, rounds_once: bool = False, shares_little: bool = False
) -> list[Piece]:
    """Return the pieces that make errors in a block, in order. All others are taken as exact.

    Errors are independent, so leaving out their source makes a bound smaller. But one error may
    cancel itself along two paths. So a node counts only if the block has all its paths to the
    result.

    With `only_last`, each path ends at its last sum, or at the 16-bit values that the sum reads.
    With `rounds_once`, it also ends at the last 16-bit value that arithmetic reads.
    With `shares_little`, it ends at a large array that all rows read, so that one row is cheap.
    """
    most = _MOST_SHARED * max(BLOCK, found.rows * (found.width if found.axes else found.root.width))
    unfollowed = Counter(x.view.node for x in found.reads)
    chosen: list[Piece] = []
    ended: set[Node] = set()
    is_summed: set[Node] = set()
    is_read: set[Node] = set()
    pieces_of = Counter(piece.node for piece in found.pieces)

    def follow(read: Read) -> None:
        unfollowed[read.view.node] -= read.piece is not None

    def fits(x: Read) -> bool:
        if x.cuts and x.cuts[-1]:
            return x.width * found.rows <= most
        return x.width <= (_MOST_SHARED * BLOCK if x.cuts and shares_little else most)

    follow(found.root)
    for piece in reversed(found.pieces):
        node, step = piece.node, piece.node.step
        assert step
        is_half = node.place.dtype in GROUPS["half"]
        is_alone = pieces_of[node] == 1 and (not node.has_siblings or (step.moves and node.axes))
        if node.is_exact or unfollowed[node] or not is_alone:
            continue
        if only_last and (node in ended or (node in is_summed and not (step.moves or is_half))):
            continue
        is_needed = node not in is_summed and not step.moves
        # Each block would take this step again, at the cost of all that it reads.
        is_shared = bool(piece.cuts) and not piece.cuts[-1]
        if not fits(piece.written) or not all(
            fits(x) or (not is_shared and (is_needed or x.view.node.is_exact)) for x in piece.reads
        ):
            continue
        chosen.append(piece)
        is_rounding = rounds_once and is_half and node in is_read
        # Moving a 16-bit value does not round it.
        is_rounding &= not step.moves or any(x.dtype != node.place.dtype for x in step.operands)
        for x in piece.reads:
            follow(x)
            if (node in is_summed and not step.moves) or is_rounding:
                ended.add(x.view.node)
            if node in is_read or not step.moves:
                is_read.add(x.view.node)
            if node in is_summed or (node.mixes and not step.moves):
                is_summed.add(x.view.node)
    return chosen[::-1]


def _reads_of(found: Split, pieces: Sequence[Piece]) -> list[Read]:
    return [found.root, *(x for piece in pieces for x in piece.reads)]


@dataclass(frozen=True)
class _Replayed(NeedsComputation):
    tape: Tape

    def __call__(self, **named: Any) -> Any:
        arrays = [*named.values()]
        if self.computation:
            return Replay(self.computation, self.tape, arrays).results[0]
        (result,) = exact_results(self.tape, arrays) or ()
        return result


def bound_of(problem: Problem, **options: Any) -> np.ndarray:
    """Derive the bound of a block's problem. The `options` are those of `derive`."""
    given = (problem.op, problem.function, problem.arguments, problem.expected)
    return derive(*given, Rounding.of(problem), saved=problem.saved, **options)[0]


class BlockBounds:
    """Derives the bounds of a result's blocks, from the errors that the `noisy` pieces make."""

    def __init__(
        self, problem: Problem, expected: np.ndarray, found: Split, noisy: Sequence[Piece]
    ) -> None:
        self.split, self._whole, self._expected = found, problem, expected
        inputs = [x for x in _reads_of(found, noisy) if x.piece not in noisy]
        self._exact = Blocks(found, inputs)
        self._tape = cache(partial(_tape_for, found, noisy, inputs))
        self._saved = [
            (y, cuts)
            for y in trees.flat(problem.saved or ())
            for cuts in dict.fromkeys(x.cuts for x in noisy if x.node.place.shape == y.shape)
        ]

    def index(self, picks: Picks) -> tuple[Any, ...]:
        """Return where a block lies in the result."""
        return index_of(self._expected.shape, self.split.root.cuts, picks)

    def problem(self, picks: Picks) -> Problem:
        """Return a block as a problem of its own."""
        return replace(
            self._whole,
            function=_Replayed(self._tape(tuple(map(len, picks)))),
            arguments={f"x{place}": x for place, x in enumerate(self._exact.values(picks))},
            expected=self._expected[self.index(picks)],
            saved=[y[index_of(y.shape, cuts, picks)] for y, cuts in self._saved],
            traced=(),
            in_doubt=(),
        )

    def derive(self, picks: Picks, runs: Sequence[int], **options: Any) -> np.ndarray:
        return bound_of(self.problem(picks), counts=runs, **options)


def _tape_for(
    found: Split, noisy: Sequence[Piece], inputs: Sequence[Read], counts: tuple[int, ...]
) -> Tape:
    """Return the tape of a block that has so many indices along each axis."""
    tape, numbers = Tape(), dict(zip(noisy, count(-1, -1), strict=False))
    given = {
        x: tape.place(shape_in_block(x.view.place.shape, x.cuts, counts), x.view.place.dtype)
        for x in inputs
    }

    def place(x: Read, piece: Piece | None = None) -> Place:
        if piece := piece or (None if x in given else x.piece):
            return x.in_block(counts, numbers[piece])
        return given[x]

    for piece in noisy:
        step, operands = piece.node.step, [place(x) for x in piece.reads]
        assert step
        if piece.node.earlier:
            whole = place(piece.reads[-1], piece)
            tape.steps.append(Step("a copy", COPY.call, COPY.kind, [operands.pop()], [whole], True))
        tape.steps.append(replace(step, operands=operands, results=[place(piece.written, piece)]))
    tape.arguments, tape.results = [*given.values()], [place(found.root)]
    return tape
