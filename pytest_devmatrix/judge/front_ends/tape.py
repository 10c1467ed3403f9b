"""The record of the primitives that one call of a reference used, whatever its library."""

from __future__ import annotations

import itertools
import math
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from traceback import FrameSummary
from types import FrameType
from typing import Any

import numpy as np

from ..noise.deriving import UnboundedReferenceError, cannot_follow
from ..noise.kinds import Call, Kind
from .casts import COPY, Model
from .memory import Buffer, Memory, Place, row_major, wide_dtype

_NOT_THE_REFERENCE = ("numpy", "scipy", "torch", "jax", "pytest_devmatrix", "contextlib")


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """One primitive, as the reference called it."""

    name: str
    call: Call
    kind: Kind
    operands: Sequence[Place]
    results: Sequence[Place]
    moves: bool = False
    """Its results are elements of its operands, or constants, perhaps with another sign."""
    line: FrameSummary | None = None
    """Where the reference asked for it; ``None`` for a step of autodiff."""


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
        self._finalizers.append(weakref.finalize(owner, self.memory.rows.pop, buffer.number, None))

    def buffer(self, size: int, dtype: str) -> Buffer:
        """Return a new buffer for `size` elements."""
        return Buffer(next(self._count), size * wide_dtype(dtype).itemsize)

    def place(self, shape: tuple[int, ...], dtype: str) -> Place:
        """Return the place of a new, contiguous array."""
        return Place(self.buffer(math.prod(shape), dtype), dtype, shape, row_major(shape))

    def argument(self, place: Place, values: np.ndarray) -> None:
        self.arguments.append(place)
        self.memory.write(place, read_only(values[None]), may_keep=True)

    def constant(self, place: Place, values: np.ndarray) -> None:
        """Note an array that the reference brought with it. It has no error."""
        for memory in (self.memory, self.constants):
            memory.write(place, read_only(values[None]), may_keep=True)

    def read(self, place: Place) -> np.ndarray:
        return self.memory.read(place)[0, ...]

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
        operands = [self.read(place) for place in step.operands]
        results = step.call(*operands) if values is None else values
        store(self.memory, step.results, [y[None] for y in results], operands)
        self.steps.append(step)

    def escape(self, name: str, place: Place, line: FrameSummary | None = None) -> np.ndarray:
        """Return the values that Python is to see."""
        self.escapes.append(Escape(name, place, len(self.steps), line or _line()))
        values = self.read(place)
        return values if values.dtype.kind in "biu" else next(self._numbers, values)


Recorder = Callable[
    [Tape, Callable[..., Sequence[object]], Sequence[np.ndarray], Sequence[str]], None
]
"""A front end. It fills in the tape for a function, its exact arguments and their real dtypes."""


def store(
    memory: Memory,
    places: Sequence[Place],
    results: Sequence[np.ndarray],
    operands: Sequence[np.ndarray],
) -> None:
    """Write a step's results. One that is a view of an operand is copied."""
    for place, y in zip(places, results, strict=True):
        is_new = not any(np.may_share_memory(x, y) for x in operands)
        memory.write(place, y, may_keep=is_new)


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
