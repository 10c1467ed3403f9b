"""The record of the primitives that one call of a reference used, whatever its library."""

from __future__ import annotations

import copy
import itertools
import math
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from traceback import FrameSummary
from types import FrameType
from typing import Any

import numpy as np

from ..noise import kinds
from ..noise.deriving import UnboundedReferenceError, cannot_follow
from .blocks.graph import LARGE, Graph, View, is_plain
from .blocks.values import values_of
from .casts import COPY, Model
from .memory import Buffer, Memory, Place, row_major, wide_dtype
from .step import Step

_NOT_THE_REFERENCE = ("numpy", "scipy", "torch", "jax", "pytest_devmatrix", "contextlib")


@dataclass(frozen=True, slots=True)
class Escape:
    """An array whose values the reference turned into Python's numbers."""

    name: str
    place: Place
    after: int
    """The number of steps before it."""
    line: FrameSummary | None


class Tape:
    """A front end fills one in while the reference runs, and the tape keeps the exact values.

    From the first large array on, it keeps a graph instead, and computes only what is read.

    Parameters
    ----------
    numbers
        What the floating arrays that escape are to give, in order, in place of their exact values.
    """

    def __init__(self, numbers: Sequence[np.ndarray] = ()) -> None:
        self.memory, self.constants = Memory(), Memory()
        self.arguments: list[Place] = []
        self.steps: list[Step] = []
        self.escapes: list[Escape] = []
        self.results: list[Place] = []
        self._numbers, self._count = iter(numbers), itertools.count()
        self._finalizers: list[weakref.finalize[Any, Any]] = []
        self._refusal: UnboundedReferenceError | None = None
        self._given: list[tuple[Place, np.ndarray]] = []
        self._graph: Graph | None = None
        self._has_tried_a_graph = False
        self._has_exact_escapes = True

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Run the reference, and set `results`, inside this."""
        try:
            yield
        finally:
            for finalizer in self._finalizers:
                finalizer.detach()
            # The reference may have caught it, or the library have turned it into another error.
            if self._refusal:
                raise self._refusal from None

    def refuse(self, what: str, advice: str = "") -> UnboundedReferenceError:
        """Return the error to raise for something that cannot be followed."""
        self._refusal = self._refusal or cannot_follow(what, advice, _line())
        return self._refusal

    def free_with(self, owner: object, buffer: Buffer) -> None:
        """Drop a buffer's exact values if the reference lets go of `owner` while it runs."""
        self._finalizers.append(weakref.finalize(owner, self.free, buffer.number))

    def free(self, number: int) -> None:
        """Drop the exact values of a buffer."""
        (self._graph.nodes if self._graph else self.memory.rows).pop(number, None)

    def buffer(self, size: int, dtype: str) -> Buffer:
        """Return a new buffer for `size` elements."""
        return Buffer(next(self._count), size * wide_dtype(dtype).itemsize)

    def place(self, shape: tuple[int, ...], dtype: str) -> Place:
        """Return the place of a new, contiguous array."""
        return Place(self.buffer(math.prod(shape), dtype), dtype, shape, row_major(shape))

    def argument(self, place: Place, values: np.ndarray) -> None:
        self.arguments.append(place)
        self._give(place, read_only(values[None]))

    def constant(self, place: Place, values: np.ndarray) -> None:
        """Note an array that the reference brought with it. It has no error."""
        self.constants.write(place, read_only(values[None]), may_keep=True)
        self._give(place, read_only(values[None]))

    def _give(self, place: Place, values: np.ndarray) -> None:
        self._given.append((place, values))
        if self._graph:
            self._graph.add_given(place, values)
        else:
            self.memory.write(place, values, may_keep=True)

    def read(self, place: Place) -> np.ndarray:
        if self._graph and 0 not in place.shape:
            return values_of(self._graph.view(place))
        return self.memory.read(place)[0, ...]

    def defers(self, buffers: Iterable[Buffer]) -> bool:
        """Whether a step on these buffers need not be computed until its results are read."""
        if not self._has_tried_a_graph and any(x.nbytes > 8 * LARGE for x in buffers):
            self._has_tried_a_graph, self._graph = True, self._graph_so_far()
            if self._graph:
                self.memory = Memory()
        return self._graph is not None

    def _graph_so_far(self) -> Graph | None:
        graph = Graph()
        for place, values in self._given:
            graph.add_given(place, values)
        for step in self.in_order():
            if isinstance(step, Escape):
                self._note_escape(graph, step.place)
            elif graph.takes(step):
                graph.add(step)
            else:
                return None
        graph.nodes = {number: graph.nodes[number] for number in self.memory.rows}
        for number, node in graph.nodes.items():
            node.memory.rows[number] = self.memory.rows[number]
        return graph

    def _drop(self, graph: Graph) -> None:
        """Compute every buffer that is still in use, and from now on each step as it comes."""
        for number, node in [*graph.nodes.items()]:
            if number in graph.nodes:
                values_of(node.whole)
                self.memory.rows.update((k, read_only(x)) for k, x in node.memory.rows.items())
        self._graph = None

    def _note_escape(self, graph: Graph, place: Place) -> None:
        self._has_exact_escapes &= is_plain(place) and graph.view(place).node.is_exact

    @property
    def traced(self) -> tuple[View, ...]:
        """The results in the graph; none if their errors follow only from the tape as a whole."""
        kinds_used = (getattr(step.kind, "func", None) for step in self.steps)
        if not self._graph or not self._has_exact_escapes or kinds.up_to_signs in kinds_used:
            return ()
        return (
            tuple(map(self._graph.view, self.results)) if all(map(is_plain, self.results)) else ()
        )

    @property
    def written(self) -> tuple[int, ...]:
        """The places of the arguments that a step writes to."""
        targets = {y.buffer.number for step in self.steps for y in step.results}
        return tuple(i for i, x in enumerate(self.arguments) if x.buffer.number in targets)

    def has_arguments(self, arrays: Sequence[np.ndarray]) -> bool:
        """Whether these are the very arrays that it was recorded with."""
        given = {place: values[0, ...] for place, values in self._given}
        return all(
            (x.ctypes.data, x.strides) == (given[place].ctypes.data, given[place].strides)
            for place, x in zip(self.arguments, arrays, strict=True)
        )

    def with_results(self, places: Sequence[int]) -> Tape:
        """Return the same tape with only some of the results."""
        other = copy.copy(self)
        other.results = [self.results[place] for place in places]
        return other

    def begun_again(self, arrays: Sequence[np.ndarray]) -> Tape:
        """Return a tape that has the same constants and other arguments, and as yet no steps."""
        other = Tape()
        for place, values in self._given:
            if place not in self.arguments:
                other.constant(place, values[0, ...])
        for place, x in zip(self.arguments, arrays, strict=True):
            other.argument(place, x)
        return other

    def in_order(self) -> list[Step | Escape]:
        steps: list[Step | Escape] = [*self.steps]
        for escape in reversed(self.escapes):
            steps.insert(escape.after, escape)
        return steps

    def step(
        self, name: str, model: Model, operands: Sequence[Place], results: Sequence[Place]
    ) -> Step:
        """Return a step for the line of the reference that is running."""
        return Step(name, model.call, model.kind, operands, results, model.moves, _line())

    def copy(self, source: Place, target: Place) -> None:
        """Write one array into another of the same shape and dtype."""
        self.add(self.step("a copy", COPY, [source], [target]))

    def add(self, step: Step, values: Sequence[np.ndarray] | None = None) -> None:
        """Take a step. `values` are its results, if the front end has computed them already."""
        if self.defers(x.buffer for x in (*step.operands, *step.results)) and (
            graph := self._graph
        ):
            if graph.takes(step):
                graph.add(step, values)
                self.steps.append(step)
                return
            self._drop(graph)
        results = step.call(*map(self.read, step.operands)) if values is None else values
        for place, y in zip(step.results, results, strict=True):
            store(self.memory, step, place, y[None])
        self.steps.append(step)

    def escape(self, name: str, place: Place, line: FrameSummary | None = None) -> np.ndarray:
        """Return the values that Python is to see."""
        self.escapes.append(Escape(name, place, len(self.steps), line or _line()))
        if self._graph:
            self._note_escape(self._graph, place)
        values = self.read(place)
        return values if values.dtype.kind in "biu" else next(self._numbers, values)


Recorder = Callable[
    [Tape, Callable[..., Sequence[object]], Sequence[np.ndarray], Sequence[str]], None
]
"""A front end. It fills in the tape for a function, its exact arguments and their real dtypes."""


def store(memory: Memory, step: Step, place: Place, values: np.ndarray) -> None:
    """Write one of a step's results.

    One that is all of an operand shares its memory, until either is written to.
    """
    may_keep = place.buffer.number not in memory.rows
    for number in {x.buffer.number for x in step.operands} if may_keep else ():
        if (rows := memory.rows.get(number)) is None or not np.may_share_memory(rows, values):
            continue
        if may_keep := may_keep and rows.nbytes == values.nbytes:
            memory.rows[number], values = read_only(rows), read_only(values)
    memory.write(place, values, may_keep=may_keep)


def _line() -> FrameSummary | None:
    """Return the line of the reference that is running."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__") != f"{__package__}.reference":
        code, package = frame.f_code, str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _NOT_THE_REFERENCE:
            return FrameSummary(code.co_filename, frame.f_lineno, code.co_name, lookup_line=False)
        frame = frame.f_back
    return None


def read_only(values: np.ndarray) -> np.ndarray:
    view = values.view()
    view.flags.writeable = False
    return view
