"""The right answers to one call, forward and backward, from running its reference."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from reference_ops._trees import leaves

from ..cases.answer import ruling_dtype
from ..cases.draw import Draw
from ..cases.instance import COTANGENT
from ..cases.placing import identical
from ..devices.host import to_host
from ..judge import trees
from ..judge.expectation import Expectation, format_of
from ..judge.front_ends import Followed, Reference
from ..judge.front_ends.memory import Place, wide_dtype
from ..judge.front_ends.replay import Plan
from ..judge.front_ends.tape import Tape
from ..judge.noise import UnboundedReferenceError
from ..judge.problem import Problem
from ..judge.roundoff import ROUNDOFF, widen
from ..ops.generic.judging import judge
from .sides import Side

__tracebackhide__ = True


class Answers:
    """What the reference makes of the caller's arrays.

    Attributes
    ----------
    returned
        The structure of what it returns.
    changed
        The names of the arrays that it writes to: even the same values, if the kernel has them too.
    places
        The place of each of those among the results, of which they are the last.
    used
        The names of the arrays that autodiff leads to from its results.
    unjudged
        The arrays that autodiff leads to, but that are not among the differentiated ones.
    cotangents
        For the place of each result that has a gradient, its name and its cotangent.
    """

    def __init__(
        self, side: Side, name: str, differentiated: Sequence[str], kernel_arrays: Collection[str]
    ) -> None:
        self._side, self._name, self._differentiated = side, name, differentiated
        self.hosts = {key: to_host(x) for key, x in side.arrays.items()}
        # The bound nudges the arrays whose gradients are judged, so those come last, by name.
        self._order = [*(key for key in self.hosts if key not in differentiated), *differentiated]
        self._wide = {key: widen(self.hosts[key]) for key in self._order}
        self._takes_cotangent: list[bool] = []
        self.returned: trees.Tree = None
        self.used: set[str] = set()
        self.unjudged: list[Any] = []
        self.changed = list(self._order)
        first = _followed(self._reference(self._first_results), [*self._wide.values()])

        count = len(first.values) - len(self._order)
        after = dict(zip(self._order, first.values[count:], strict=True))
        ends = zip(self._order, first.tape.arguments, first.tape.results[count:], strict=True)
        self._writes = {key: (end, _targets(first.tape, start, end)) for key, start, end in ends}
        self.changed = [
            key
            for key in self.hosts
            if (self._writes[key][1] and key in kernel_arrays)
            or not identical(after[key], self._wide[key])
        ]
        kept = [*range(count), *(count + self._order.index(key) for key in self.changed)]
        names = (*(path for path, _ in trees.arrays(self.returned, "result")), *self.changed)
        self.places = {key: place for place, key in enumerate(self.changed, count)}
        dtypes = (found := first.only(kept)).dtypes
        self._dtype, self._tape = ruling_dtype(self.hosts.values(), dtypes), found.tape
        reference = replace(self._reference(self._results), tape=found.tape)
        self.forward = self._expectation("forward", reference, self._wide, found, names)

        places = [
            place
            for place, first_place in enumerate(kept)
            if differentiated and dtypes[place] in ROUNDOFF and self._takes_cotangent[first_place]
        ]
        draw = Draw(self._dtype, COTANGENT)
        self.cotangents = {
            place: (names[place], draw.normal(found.values[place].shape, dtype=dtypes[place]))
            for place in places
        }

    def close(self) -> None:
        """Let go of `forward`. It refers back to this, which would keep all the arrays alive."""
        del self.forward

    def backward(self) -> Expectation:
        cotangents = tuple(g for _, g in self.cotangents.values())
        reference = self._reference(self._results, cotangents)
        wide = tuple(map(widen, cotangents))
        found = _followed(reference, [*self._wide.values(), *wide])
        reference = replace(reference, tape=found.tape)
        names = tuple(f"d_{name}" for name in self._differentiated)
        results = zip(self.forward.expected, self.forward.dtypes, strict=True)
        saved = tuple(y for y, dtype in results if dtype == self.forward.problem.half)
        arguments = {**{key: self._wide[key] for key in self._differentiated}, COTANGENT: wide}
        return self._expectation("backward", self._bound(reference), arguments, found, names, saved)

    def written(self, name: str) -> np.ndarray:
        """Return a mask of the elements of a changed array that the reference's steps write."""
        place, targets = self._writes[name]
        marks = np.zeros(place.buffer.nbytes // wide_dtype(place.dtype).itemsize, bool)

        def at(x: Place) -> np.ndarray:
            return np.ndarray(x.shape, bool, marks, x.offset, x.strides)

        for target in targets:
            # The real view of a complex array counts its elements in another way.
            at(target if target.dtype == place.dtype else place)[...] = True
        return at(place)

    def ignores(self, name: str) -> bool:
        """Whether the reference gets this array, but none of its results comes from it."""
        given = dict(zip(self._order, self._tape.arguments, strict=True))
        return name in given and given[name].buffer.number not in Plan(self._tape).read

    def given(self, name: str, values: np.ndarray) -> Sequence[np.ndarray]:
        """Return the results with other values in one array; none if the reference refuses them."""
        arrays = {**self._wide, name: widen(values)}
        try:
            return self._reference(self._results).followed([*arrays.values()]).values
        except Exception:
            # It reads them, perhaps as indices.
            return ()

    def with_names(self, cotangents: Sequence[Any]) -> dict[int, tuple[str, Any]]:
        """Return copies of the cotangents in the form of `cotangents`."""
        pairs = zip(self.cotangents.items(), cotangents, strict=True)
        return {place: (name, copy) for (place, (name, _)), copy in pairs}

    def _first_results(self, returned: trees.Tree, given: Mapping[str, Any]) -> Sequence[Any]:
        library = self._side.library
        for path, y in leaves(returned, "result", is_leaf=trees.is_array):
            if not trees.is_array(y):
                raise UnboundedReferenceError(
                    f"the reference's {path} is {trees.describe(y)}, which cannot be judged. "
                    "Return arrays and numbers, alone or in tuples, lists, dicts or dataclasses"
                )
        self.returned = trees.map_arrays(lambda y: np.broadcast_to(0, y.shape), returned)
        results = self._results(returned, given)
        if foreign := [y for y in results if not library.owns(y)]:
            kind = f"{type(foreign[0]).__module__}.{type(foreign[0]).__name__}"
            raise UnboundedReferenceError(
                f"the reference must keep to its arguments' library, but gave a {kind}"
            )
        # What is changed in place is often returned too, and must not get two cotangents.
        arrays = trees.flat(returned)
        reached = library.sources(arrays)
        self.used = {key for key, x in given.items() if reached.keys() & library.sources([x])}
        self.unjudged = self._side.other_sources(arrays, given, self._differentiated)
        bases = {id(library.base_of(y)) for y in arrays}
        self._takes_cotangent = [
            library.has_gradient(y) and (place < len(arrays) or id(y) not in bases)
            for place, y in enumerate(results)
        ]
        return results

    def _results(self, returned: trees.Tree, given: Mapping[str, Any]) -> Sequence[Any]:
        return [*trees.flat(returned), *(given[key] for key in self.changed)]

    def _reference(
        self, results_of: Callable[..., Sequence[Any]], cotangents: Sequence[np.ndarray] = ()
    ) -> Reference:
        def function(*arrays: Any) -> Sequence[Any]:
            return self._side.run(
                dict(zip(self._order, arrays, strict=False)),
                results_of,
                device=None,
                differentiated=self._differentiated,
                cotangents=self.with_names(arrays[len(self._order) :]) if cotangents else None,
            )

        arrays = (*(self.hosts[key] for key in self._order), *cotangents)
        return Reference(self._side.library.name, function, tuple(x.dtype.name for x in arrays))

    def _bound(self, reference: Reference) -> Callable[..., Any]:
        """Return `reference` as a function of the differentiated arrays and the cotangents."""
        fixed = (x for key, x in self._wide.items() if key not in self._differentiated)
        return partial(reference, *fixed)

    def _expectation(
        self,
        phase: str,
        function: Callable[..., Any],
        arguments: Mapping[str, Any],
        found: Followed,
        names: tuple[str, ...],
        saved: trees.Tree = (),
    ) -> Expectation:
        problem = Problem(
            *(self._name, "", phase, self._dtype, format_of(self._dtype, "ieee")),
            *(function, arguments, found.values),
            rounds_as_written=True,
            largest=found.largest,
            saved=saved,
            traced=found.tape.traced,
        )
        forward = self._bound(self._reference(self._results))
        return Expectation(problem, partial(judge, forward), names, found.dtypes)


def _targets(tape: Tape, start: Place, end: Place) -> list[Place]:
    """Return where the reference writes in an array, which lies at `start` and then at `end`."""
    targets: list[Place] = []
    for step in tape.steps:
        found = [y for y in step.results if y.buffer == end.buffer and 0 not in y.shape]
        # A view begins as a copy of the argument, which is none of the reference's doing.
        is_set_up = start.buffer != end.buffer and any(
            x.buffer == start.buffer for x in step.operands
        )
        if found:
            targets = [] if is_set_up else [*targets, *found]
    return targets


def _followed(reference: Reference, arrays: Sequence[np.ndarray]) -> Followed:
    try:
        return reference.followed(arrays)
    except UnboundedReferenceError:
        raise
    except Exception as error:
        error.add_note("The reference raised this, on the CPU. The kernel is not at fault.")
        raise
