"""A reference of any library, called with exact or noisy arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from .. import trees
from ..noise import kinds
from ..noise.array import Computation, Noisy, exact_of
from ..noise.deriving import cannot_follow
from ..noise.rebinding import NeedsComputation
from ..noise.runs import RANDOM
from .replay import Replay, exact_results
from .tape import Recorder, Tape

__tracebackhide__ = True

LIBRARIES = ("torch", "jax")


@dataclass(frozen=True, slots=True)
class Followed:
    """What one call of a reference gave."""

    values: tuple[np.ndarray, ...]
    """In double precision."""
    dtypes: tuple[str, ...]
    """What the library would have given them in."""
    largest: int
    """The number of elements in the largest array that it made on the way."""
    written: tuple[int, ...]
    """The places of the arguments that it wrote to, even if their values stayed the same."""
    tape: Tape

    def only(self, places: Sequence[int]) -> Followed:
        """Return the same with only some of the results."""
        values = tuple(self.values[place] for place in places)
        dtypes = tuple(self.dtypes[place] for place in places)
        return replace(self, values=values, dtypes=dtypes, tape=self.tape.with_results(places))


@dataclass(frozen=True)
class Reference(NeedsComputation):
    """A function from a library's arrays to a sequence of them, with its arguments' real dtypes.

    Called with NumPy's arrays in double precision, by position or under any names, it returns a
    tuple of such arrays.
    """

    library: str
    function: Callable[..., Sequence[Any]]
    dtypes: tuple[str, ...]
    tape: Tape | None = None
    """The record of an earlier call. It stands in for the function wherever it can."""

    def __call__(self, /, *arrays: Any, **named: Any) -> tuple[Any, ...]:
        arrays = trees.flat((arrays, named))
        exact, known = [exact_of(x) for x in arrays], self.tape
        is_same = known is not None and known.has_arguments(exact)
        if self.computation is None:
            # The same call is made again only to see whether the function repeats itself.
            with np.errstate(all="ignore"):
                results = exact_results(known, arrays) if known and not is_same else None
            return results or self.followed(arrays).values
        tape = known if known and is_same else self.recorded(exact)
        replay = Replay(self.computation, tape, arrays)
        if all(kinds.is_noise_free(x).all() for x in replay.numbers):
            return tuple(replay.results)
        return self._with_errors_of_numbers(self.computation, exact, tape, replay)

    def followed(self, arrays: Sequence[np.ndarray], numbers: Sequence[Any] = ()) -> Followed:
        tape = self.recorded(arrays, numbers)
        sizes = (math.prod(y.shape) for step in tape.steps for y in step.results)
        return Followed(
            tuple(map(tape.read, tape.results)),
            tuple(y.dtype for y in tape.results),
            max(sizes, default=0),
            tape.written,
            tape,
        )

    def recorded(self, arrays: Sequence[np.ndarray], numbers: Sequence[Any] = ()) -> Tape:
        record: Recorder = import_module(f"{__package__}.{self.library}").record
        with np.errstate(all="ignore"):
            record(tape := Tape(numbers), self.function, arrays, self.dtypes)
        return tape

    def _with_errors_of_numbers(
        self, c: Computation, arrays: Sequence[np.ndarray], tape: Tape, replay: Replay
    ) -> tuple[Noisy, ...]:
        """Add what the errors of escaped numbers do, which a tape holds only as constants.

        The reference is called again for each random run, and is given that run's numbers.
        """
        results = [np.array(y.values) for y in replay.results]
        for run in range(RANDOM.start, c.runs.size):
            found = self.followed(arrays, [x.values[run, ...] for x in replay.numbers]).values
            if [y.shape for y in found] != [y.shape for y in tape.results]:
                first = tape.escapes[0]
                what = f"{first.name}, where a rounding error could change the result's shape"
                raise cannot_follow(what, kinds.CHOOSING_ADVICE, first.line)
            for values, y, exact in zip(results, found, replay.results, strict=True):
                changed = np.where(y == exact_of(exact), values[run], y)
                if y.dtype.kind in "fc":
                    is_finite = np.isfinite(change := y - exact_of(exact))
                    changed = np.where(is_finite, values[run] + change, changed)
                values[run] = changed
        return tuple(Noisy(c, values) for values in results)
