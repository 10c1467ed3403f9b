"""A tape's steps as a graph, in which no array ever changes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ....core.dtypes import GROUPS
from ...roundoff import ROUNDOFF
from ..casts import COPY
from ..memory import Memory, Place, is_dense, wide_dtype
from ..step import Step
from .axes import OperandAxes, independent_axes

LARGE = 2**18
"""A computation with an array of more elements than this is worked through in blocks."""

# A graph keeps the arrays that it cannot split, so a long loop is better computed as it goes.
_MOST_NODES, _MOST_PARTIAL_WRITES = 1000, 8
_WITHOUT_CONSTANTS = frozenset(
    """abs amax amin cat clone concatenate embedding flip gather index index_select neg new_zeros
    ones ones_like reduce_max repeat roll stack zeros zeros_like""".split()  # noqa: SIM905
)


@dataclass(eq=False)
class Node:
    """What one buffer holds after one step has written to it."""

    number: int
    """It is larger than those of the nodes that this one is computed from."""
    place: Place
    """Where the step writes."""
    step: Step | None = None
    """``None`` for an argument or a constant."""
    operands: Sequence[View] = ()
    earlier: Node | None = None
    """What the buffer held before, if the step writes only some of it."""
    is_exact: bool = True
    """No rounding error can reach it."""
    has_siblings: bool = False
    """The step has other results, whose errors go with this one's, as those of Q and R do."""
    memory: Memory = field(default_factory=Memory)
    """It holds the buffer, once that has been computed."""

    @property
    def is_computed(self) -> bool:
        return bool(self.memory.rows)

    @cached_property
    def axes(self) -> Mapping[int, OperandAxes]:
        return independent_axes(self.step) if self.step else {}

    @cached_property
    def mixes(self) -> bool:
        """Whether an element depends on several of an operand's, as a sum does."""
        followed = {each for axes in self.axes.values() for each in enumerate(axes)}
        return any(
            length > 2 and (position, axis) not in followed
            for position, x in enumerate(self.operands)
            for axis, length in enumerate(x.place.shape)
        )

    @property
    def whole(self) -> View:
        """A view of all the buffer."""
        if self.earlier:
            return View(self, self.earlier.whole.place)
        if is_dense(place := self.place):
            return View(self, place)
        size = place.buffer.nbytes // wide_dtype(place.dtype).itemsize
        return View(self, Place(place.buffer, place.dtype, (size,), (1,)))


@dataclass(frozen=True, slots=True)
class View:
    """An array that lies in a node's buffer."""

    node: Node
    place: Place

    @property
    def size(self) -> int:
        return math.prod(self.place.shape)


class Graph:
    """The node that each buffer holds at present."""

    def __init__(self) -> None:
        self.nodes: dict[int, Node] = {}
        self._count = 0
        # Once glibc has freed a block of this size, it reuses smaller ones instead of giving them
        # back to the system. Mapping their pages anew would take a third of the time.
        np.empty(30 * 2**20, np.uint8)

    def view(self, place: Place) -> View:
        return View(self.nodes[place.buffer.number], place)

    def add_given(self, place: Place, values: np.ndarray) -> None:
        """Add an argument or a constant. `values` has a first axis of length 1."""
        self.nodes[place.buffer.number] = node = Node(-1, place)
        node.memory.write(place, values, may_keep=True)

    def takes(self, step: Step) -> bool:
        """Whether `add` can follow this step."""
        # An empty result, such as batch norm's spare memory, needs no computing.
        if _gives_nothing(step):
            return True
        places = (*step.operands, *step.results)
        if self._count >= _MOST_NODES or not all(map(is_plain, places)):
            return False
        for place in step.results:
            node, writes = self._earlier(place), 0
            while node:
                node, writes = node.earlier, writes + 1
            if writes > _MOST_PARTIAL_WRITES:
                return False
        return all(x.buffer.number in self.nodes for x in step.operands)

    def add(self, step: Step, values: Sequence[np.ndarray] | None = None) -> None:
        """Add a step. `values` are its results, if they are known."""
        if _gives_nothing(step):
            for place in (y for y in step.results if not y.buffer.nbytes):
                self.add_given(place, np.empty((1, *place.shape), wide_dtype(place.dtype)))
            return
        operands = [self.view(x) for x in step.operands]
        for index, place in enumerate(step.results):
            earlier, self._count = self._earlier(place), self._count + 1
            node = Node(self._count, place, _alone(step, index), operands, earlier)
            sources = [x.node for x in operands] + ([earlier] if earlier else [])
            node.is_exact = _rounds_nothing(step) and all(x.is_exact for x in sources)
            node.has_siblings = len(step.results) > 1
            if values is not None and not earlier:
                node.memory.write(place, values[index][None], may_keep=True)
            self.nodes[place.buffer.number] = node

    def _earlier(self, place: Place) -> Node | None:
        return None if is_dense(place) else self.nodes.get(place.buffer.number)


def is_plain(place: Place) -> bool:
    """Whether it has elements, and each is one real number as it lies in the buffer."""
    return 0 not in place.shape and "complex" not in place.dtype and not place.is_negated


def _gives_nothing(step: Step) -> bool:
    return all(0 in y.shape for y in step.results)


def _alone(step: Step, index: int) -> Step:
    """Return a step that has only one of the results."""
    if len(step.results) == 1:
        return step
    return replace(
        step,
        call=lambda *operands: [step.call(*operands)[index]],
        kind=lambda c, _, *operands: [step.kind(c, step.call, *operands)[index]],
        results=[step.results[index]],
    )


def _rounds_nothing(step: Step) -> bool:
    if all(x.dtype not in ROUNDOFF for x in (*step.operands, *step.results)):
        return True
    if any(y.dtype not in ROUNDOFF for y in step.results):
        # It may give positions among equal numbers.
        return False
    # A constant, such as a clamp's limit, may not fit 16 bits.
    fits = step.kind is COPY.kind or step.primitive in _WITHOUT_CONSTANTS
    return step.moves and (fits or step.results[0].dtype not in GROUPS["half"])
