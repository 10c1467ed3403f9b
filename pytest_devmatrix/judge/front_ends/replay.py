"""Running a tape again on noisy arrays, and rounding where the reference would."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from traceback import FrameSummary

import numpy as np

from ..noise import kinds
from ..noise.array import Computation, Noisy, NotModelledError, exact_of, is_discrete
from ..noise.deriving import cannot_follow
from ..noise.runs import EXACT, RANDOM
from ..roundoff import ROUNDOFF
from .blocks.axes import is_size_free
from .memory import Memory, Place
from .step import Step
from .tape import Escape, Tape, read_only, store

_KEEPING_WHOLE = frozenset("add clip mul multiply reduce_sum sub subtract sum".split())  # noqa: SIM905


class Plan:
    """What a tape's results need of its steps, found by going through them backwards."""

    def __init__(self, tape: Tape) -> None:
        self.steps: list[Step | Escape] = []
        self.last_reads: dict[int, list[int]] = {}
        """For the `id` of a step, the buffers that no later step reads."""
        self.rounded: set[int] = set()
        """The buffers that arithmetic reads, directly or after they have been moved.

        Any other is only on its way to a result, whose own rounding the judge allows for.
        """
        self.read = {place.buffer.number for place in tape.results}
        for step in reversed(tape.in_order()):
            self._consider(step)
        self.steps.reverse()

    def _consider(self, step: Step | Escape) -> None:
        if isinstance(step, Escape):
            operands, moved_to = [step.place], None
        elif results := [y for y in step.results if y.buffer.number in self.read]:
            operands, moved_to = [*step.operands], results if step.moves else None
        else:
            return
        self.steps.append(step)
        numbers = {x.buffer.number for x in operands}
        self.last_reads[id(step)] = [*(numbers - self.read)]
        self.read |= numbers
        self.rounded.update(
            x.buffer.number
            for x in operands
            if not moved_to
            or any(y.dtype != x.dtype or y.buffer.number in self.rounded for y in moved_to)
        )


def exact_results(tape: Tape, arrays: Sequence[np.ndarray]) -> tuple[np.ndarray, ...] | None:
    """Take a tape's steps with other arguments; return ``None`` if other steps might be right.

    The reference can have chosen its steps only by the numbers that escaped, and by shapes.
    """
    if tape.escapes:
        return None
    again, plan = tape.begun_again(arrays), Plan(tape)
    for step in plan.steps:
        assert isinstance(step, Step)
        if not again.defers(x.buffer for x in step.operands) or not is_size_free(step):
            values = step.call(*map(again.read, step.operands))
            if [np.shape(y) for y in values] != [y.shape for y in step.results]:
                return None
            again.add(step, values)
        else:
            again.add(step)
        for number in plan.last_reads[id(step)]:
            again.free(number)
    return tuple(map(again.read, tape.results))


class Replay:
    """The results of a tape in each run of a computation."""

    def __init__(self, c: Computation, tape: Tape, arguments: Sequence[np.ndarray | Noisy]) -> None:
        self._c, self._plan, self._memory = c, Plan(tape), Memory()
        self._returned = {place.buffer.number for place in tape.results}
        # A result that is also read by later steps, as it was before it was rounded for them.
        self._unrounded = Memory()
        self._origins: dict[int, tuple[Place, object]] = {}
        # The buffers with whole numbers that were computed from whole numbers, and so have noise.
        self._whole: set[int] = set()
        self.numbers: list[Noisy] = []
        """The floating arrays that escaped to Python."""
        self._memory.rows.update(tape.constants.rows)
        for place, x in zip(tape.arguments, arguments, strict=True):
            self._memory.write(place, read_only(_distinct(c.values(x))), may_keep=True)
        for step in self._plan.steps:
            with _refusing(step.name, step.line):
                self._escape(step) if isinstance(step, Escape) else self._take(step)
            for number in self._plan.last_reads[id(step)]:
                self._memory.rows.pop(number, None)
                self._origins.pop(number, None)
        self._memory.rows.update(self._unrounded.rows)
        self.results = [self._read(place) for place in tape.results]
        self._refuse_free_signs()

    def _refuse_free_signs(self) -> None:
        """A bound that admits either sign of a result would admit anything between the two."""
        for step in self._plan.steps:
            if isinstance(step, Step) and getattr(step.kind, "func", None) is kinds.up_to_signs:
                if any(_is_unsteady(y.values) for y in self.results):
                    what = f"{step.name}, whose vectors may have either sign"
                    raise cannot_follow(what, "Return what does not depend on it", step.line)
                return

    def _read(self, place: Place) -> Noisy:
        values = self._memory.read(place)
        values = np.broadcast_to(values, (self._c.runs.size, *place.shape))
        written, origin = self._origins.get(place.buffer.number, (None, None))
        return Noisy(self._c, values, origin if written == place else None)

    def _is_whole(self, place: Place, x: Noisy) -> bool:
        return place.buffer.number in self._whole or _has_whole_numbers(_distinct(x.values))

    def _escape(self, escape: Escape) -> None:
        x = self._read(escape.place)
        if is_discrete(x):
            x.settled("a number that Python reads", kinds.CHOOSING_ADVICE)
        else:
            self.numbers.append(Noisy(self._c, np.array(x.values)))

    def _take(self, step: Step) -> None:
        c, operands = self._c, [self._read(place) for place in step.operands]
        is_exact = step.moves or all(
            place.dtype not in ROUNDOFF for place in (*step.operands, *step.results)
        )
        is_shared = all(x.values.strides[0] == 0 for x in operands)
        keeps_whole = _keeps_whole(step)
        matters = keeps_whole or step.kind is kinds.staircase
        are_whole = matters and all(map(self._is_whole, step.operands, operands))
        results: Sequence[np.ndarray | Noisy]
        if is_exact and is_shared and step.kind is not kinds.unwritten and not _orders(step):
            results = step.call(*map(exact_of, operands))
        elif are_whole and step.kind is kinds.staircase:
            # The noise of ``round(x) + zero_point`` must not put each element on a cast's jump.
            results = kinds.exact_pointwise(c, step.call, Noisy(c, np.rint(operands[0].values)))
        else:
            with c.runs.computing_for(_format_of(step.results[0])):
                results = step.kind(c, step.call, *operands)
        for place, y in zip(step.results, results, strict=True):
            number, values = place.buffer.number, c.values(y)
            self._origins[number] = (place, getattr(y, "origin", None))
            self._unrounded.rows.pop(number, None)
            if not (are_whole and keeps_whole and _has_whole_numbers(values[EXACT])):
                self._whole.discard(number)
            elif number not in self._memory.rows:
                self._whole.add(number)
            format = _format_of(place)
            if number in self._plan.rounded and c.runs.is_coarser(format):
                if number in self._returned and number not in self._memory.rows:
                    self._unrounded.write(place, values)
                values = c.runs.held(values, format, _is_new(step, place, operands, values))
            if number in self._plan.read:
                store(self._memory, step, place, _distinct(values))


def _format_of(place: Place) -> str:
    return "float32" if place.dtype == "complex64" else place.dtype


def _keeps_whole(step: Step) -> bool:
    """Whether any kernel gets a whole result exactly. A quotient or a logarithm may fall short."""
    is_exact = step.moves or step.kind is kinds.exact_pointwise
    return is_exact or not _KEEPING_WHOLE.isdisjoint(step.name.split("."))


def _has_whole_numbers(values: np.ndarray) -> bool:
    if values.dtype.kind != "f":
        return is_discrete(values)
    # The first few elements mostly settle it.
    return all(np.array_equal(x, np.rint(x)) for x in (values.flat[:8], values))


def _is_unsteady(values: np.ndarray) -> bool:
    """Whether some run is off by as much as the largest exact value."""
    if is_discrete(values) or not values.size:
        return False
    return bool(np.abs(values[RANDOM] - values[EXACT]).max() > np.abs(values[EXACT]).max())


def _orders(step: Step) -> bool:
    """Whether it gives positions among floating numbers, which may be equal."""
    return any(y.dtype not in ROUNDOFF for y in step.results) and any(
        x.dtype in ROUNDOFF for x in step.operands
    )


def _is_new(step: Step, place: Place, operands: Sequence[Noisy], values: np.ndarray) -> np.ndarray:
    """Return which elements of a step's result have not been rounded to its dtype before."""
    if not operands:
        return np.array(True)
    result = Noisy(operands[0].computation, values)
    if step.moves:
        return kinds.is_noise_free(result)
    is_new, pairs = np.array(True), zip(step.operands, operands, strict=True)
    alike = [x for at, x in pairs if at.dtype == place.dtype and at.shape == place.shape]
    if alike and result.dtype.kind == "f":
        # Adding zero, or scaling by a power of two, leaves the digits as they were.
        digits = np.abs(np.frexp(exact_of(result))[0])
        for x in alike:
            is_new = is_new & (digits != np.abs(np.frexp(exact_of(x))[0]))
    return is_new


def _distinct(values: np.ndarray) -> np.ndarray:
    """Return one row for all the runs, if they share their memory."""
    return values[:1] if values.strides[0] == 0 else values


@contextmanager
def _refusing(name: str, line: FrameSummary | None) -> Iterator[None]:
    try:
        yield
    except NotModelledError as error:
        raise cannot_follow(f"{name}: {error.what}", error.advice, line) from None
