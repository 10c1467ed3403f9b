"""An `Op`'s reference in any library, as a function of NumPy's arrays in double precision."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any, cast

import numpy as np

from ...cases.answer import Answer, InPlace, kept_dtype, ruling_dtype, wide_arguments
from ...cases.autodiff import vjp_by_name
from ...cases.instance import COTANGENT, gradient_owners
from ...cases.placing import identical
from ...core.dtypes import GROUPS, dtype_name
from ...judge import autodiff, trees
from ...judge.front_ends import Followed, Reference
from ...judge.front_ends.blocks.graph import LARGE
from ...judge.front_ends.blocks.values import values_of
from ...judge.front_ends.numpy import rebound
from ...judge.front_ends.tape import read_only
from ...judge.noise.rebinding import NeedsComputation, Rebinder
from ...judge.roundoff import ROUNDOFF, is_inexact
from .description import NUMPY, Description

_WITHIN_INT64 = set(GROUPS["integer"]) - {"uint64"}
# Smaller arguments seldom lead to a large array, so recording the reference would be in vain.
_FEWEST_TO_TRACE = LARGE // 16
# The calls that were recorded in vain. They come again in each dtype, and with other values.
_without_a_graph: set[tuple[Description, str, str]] = set()


class ForeignResultError(TypeError):
    """The reference returned something other than arrays of its own library."""


@dataclass(frozen=True)
class CellReference(NeedsComputation):
    """The reference of one phase, for arguments of certain real dtypes.

    It works on copies of the arguments in `changed`. Its forward phase returns those too, as an
    `InPlace`.
    """

    description: Description
    phase: str
    dtypes: tuple[tuple[str, str], ...]
    """The path of each array among the arguments, with its real dtype."""
    changed: tuple[str, ...]
    wrapped: tuple[tuple[int, str], ...] = ()
    """The place and dtype of each integer result that a NumPy reference gives too large for it."""

    @classmethod
    def of(
        cls,
        description: Description,
        phase: str,
        given: Mapping[str, Any],
        changed: tuple[str, ...],
    ) -> CellReference:
        paths = (each for name, value in given.items() for each in trees.arrays(value, name))
        return cls(description, phase, tuple((path, x.dtype.name) for path, x in paths), changed)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.description.functions[self.phase])

    @property
    def forward(self) -> CellReference:
        return replace(self, phase="forward", wrapped=())

    def __call__(self, /, **arguments: Any) -> trees.Tree:
        if self.description.library != NUMPY:
            structure: list[trees.Tree] = []
            values = self._front_end(arguments, structure)(*trees.flat(arguments))
            return trees.refill(structure[0], values)
        function = self.description.functions[self.phase]
        if self.computation:
            function = Rebinder.of(self.computation)(function)
        given = trees.map_arrays(_read_only, arguments)
        result = self._result(function, given | {name: given[name].copy() for name in self.changed})
        if not (wrapped := dict(self.wrapped)):
            return result
        arrays = enumerate(trees.flat(result))
        return trees.refill(result, (y.astype(wrapped.get(i, y.dtype)) for i, y in arrays))

    def followed(self, arguments: Mapping[str, Any]) -> tuple[trees.Tree, Followed]:
        """Return the result of a PyTorch or JAX reference, and what its front end found."""
        structure: list[trees.Tree] = []
        found = self._front_end(arguments, structure).followed(trees.flat(arguments))
        return trees.refill(structure[0], found.values), found

    def traced(self, arguments: Mapping[str, Any], fewest: int) -> tuple[trees.Tree, Sequence[Any]]:
        """Return the structure of a NumPy reference's result, and its arrays in a graph.

        There are none unless the computation is large, and an argument has over `fewest` elements.
        """
        arrays, structure = trees.flat(arguments), []
        if max((x.size for x in arrays), default=0) <= fewest:
            return None, ()
        forms = repr(trees.map_arrays(lambda x: (x.shape, x.dtype), arguments))
        if (call := (self.description, self.phase, forms)) in _without_a_graph:
            return None, ()
        function = rebound(self.description.functions[self.phase])
        fixed = trees.flat([x for name, x in arguments.items() if name not in self.changed])

        def results(*given: Any) -> Sequence[Any]:
            result = self._result(function, trees.refill(arguments, given))
            structure.append(trees.map_arrays(lambda y: np.empty(0), result))
            return trees.flat(result)

        try:
            tape = Reference(NUMPY, results, tuple(x.dtype.name for x in arrays)).recorded(arrays)
        except Exception:
            # The error model follows the reference itself then, and says what it cannot follow.
            return None, ()
        if not tape.traced:
            _without_a_graph.add(call)
        # A plain call refuses to write to the other arguments.
        if any(arrays[place] is x for place in tape.written for x in fixed):
            return None, ()
        # A tape takes a narrower dtype as leave to round, but here it is part of the meaning.
        dtypes = {y.dtype for step in tape.steps for y in step.results}
        return structure[0], tape.traced if dtypes & ROUNDOFF.keys() <= {"float64"} else ()

    def _result(self, function: Callable[..., Any], arguments: Mapping[str, Any]) -> trees.Tree:
        result = function(**arguments)
        result = tuple(result) if isinstance(result, tuple | list) else result
        if self.phase == "forward" and self.changed:
            return InPlace(result, {name: arguments[name] for name in self.changed})
        return result

    def _front_end(self, arguments: Mapping[str, Any], structure: list[trees.Tree]) -> Reference:
        """Return the reference as a function of flat arrays, which notes its result's structure."""
        description = self.description

        def function(*arrays: Any) -> tuple[Any, ...]:
            given = trees.refill(arguments, arrays)
            if self.phase == "forward" or description.has_vjp:
                result = self._result(description.functions[self.phase], given)
            else:
                result = self._by_autodiff(given.pop(COTANGENT), given)
            if any(isinstance(y, np.ndarray | np.generic) for y in trees.flat(result)):
                raise ForeignResultError(
                    f"must return arrays of {description.library}, not NumPy's"
                )
            structure.append(trees.map_arrays(lambda y: np.empty(0), result))
            return trees.flat(result)

        real = dict(self.dtypes)
        dtypes = (real[p] for name, x in arguments.items() for p, _ in trees.arrays(x, name))
        return Reference(description.library, function, tuple(dtypes), computation=self.computation)

    def _by_autodiff(self, cotangent: trees.Tree, given: Mapping[str, Any]) -> trees.Tree:
        description, real = self.description, dict(self.dtypes)
        vjp = import_module(f"{autodiff.__name__}.{description.library}").vjp
        gradient = vjp_by_name(
            lambda function: partial(vjp, function),
            description.functions["forward"],
            partial(inexact_parts, description),
            positional=(),
            wanted=[name for name in description.shapes if real.get(name) in ROUNDOFF],
            changed=self.changed,
        )
        return gradient(cotangent, **given)


def _read_only(x: Any) -> Any:
    return read_only(x) if isinstance(x, np.ndarray) else x


def inexact_parts(description: Description, result: trees.Tree) -> trees.Tree:
    """Return the results that have cotangents: those that are no integers.

    The arguments that are changed in place come last. One that is also returned counts once.
    """
    if isinstance(result, InPlace):
        others = [x for name, x in result.changed.items() if name not in description.returned_too()]
        arrays = trees.flat((result.returned, others))
        kept = tuple(y for y in arrays if dtype_name(y.dtype) in ROUNDOFF)
        return kept[0] if len(kept) == 1 else kept
    if not isinstance(result, tuple | list):
        return result
    kept = tuple(y for y in result if not trees.is_array(y) or dtype_name(y.dtype) in ROUNDOFF)
    return kept[0] if len(kept) == 1 < len(result) else kept


def written_arguments(
    description: Description, given: Mapping[str, Any], dtype: str
) -> tuple[str, ...]:
    """Name the arrays that the reference writes to, even if their values stay the same."""
    arguments = wide_arguments(description.functions["forward"], given)
    arrays = tuple(name for name, x in arguments.items() if trees.is_array(x))
    if description.library != NUMPY:
        _, found = CellReference.of(description, "forward", given, ()).followed(arguments)
        return tuple(arrays[place] for place in found.written)

    def needs_more_than(*writable: str) -> bool:
        try:
            _answer(CellReference.of(description, "forward", given, writable), given, dtype)
        except ValueError as error:
            return "read-only" in str(error)
        return False

    suspects = arrays if needs_more_than() else ()
    return tuple(name for name in suspects if needs_more_than(*set(arrays) - {name}))


def forward_answer(
    description: Description, given: Mapping[str, Any], dtype: str, changed: tuple[str, ...] = ()
) -> Answer:
    """Return the right result. It has the arguments in `changed`, and any other that changes."""
    arrays = tuple(name for name in description.shapes if name in given)
    # The first call returns every argument, which shows those that have changed.
    first = _answer(CellReference.of(description, "forward", given, arrays), given, dtype)
    returned, after = first.expected
    changed = tuple(
        n for n in arrays if n in changed or not identical(after[n], first.arguments[n])
    )
    count = len(trees.flat(returned))
    reference = CellReference.of(description, "forward", given, changed)
    expected = InPlace(returned, {name: after[name] for name in changed}) if changed else returned
    dtypes = (*first.dtypes[:count], *(given[name].dtype.name for name in changed))
    if wrapped := tuple(
        (place, own)
        for place, (y, own) in enumerate(zip(trees.flat(expected), dtypes, strict=True))
        if own in GROUPS["integer"] and not is_inexact(y) and not np.array_equal(y.astype(own), y)
    ):
        reference = replace(reference, wrapped=wrapped)
        expected = trees.map_arrays(np.asarray, reference(**first.arguments))

    def trace() -> Sequence[Any]:
        if wrapped or not (traced := first.trace()):
            return ()
        return (*traced[:count], *(traced[count + arrays.index(name)] for name in changed))

    return replace(
        first, function=reference, expected=expected, dtypes=dtypes, changed=changed, trace=trace
    )


def backward_answer(
    description: Description, given: Mapping[str, Any], dtype: str, forward: Answer
) -> Answer:
    """Return the right gradients, given the `forward` answer for the same arguments."""
    answer = _answer(
        CellReference.of(description, "backward", given, forward.changed), given, dtype
    )
    results = zip(trees.flat(forward.expected), forward.dtypes, strict=True)
    # A result that is stored in float32 beside 16-bit ones is not rounded to 16 bits.
    saved = [y for y, own in results if own in GROUPS["half"] or description.library == NUMPY]
    return replace(answer, changed=forward.changed, saved=tuple(saved))


def _answer(reference: CellReference, given: Mapping[str, Any], dtype: str) -> Answer:
    description = reference.description
    arguments = wide_arguments(description.functions[reference.phase], given)
    if description.library != NUMPY:
        expected, found = reference.followed(arguments)
        traced: Sequence[Any] = found.tape.traced
        return Answer(
            reference,
            arguments,
            expected,
            found.dtypes,
            rounds_as_written=True,
            largest=found.largest,
            trace=lambda: traced,
        )
    data = _in_int64(description, given, dtype)
    # In blocks, a large reference needs far less memory than a plain call.
    structure, traced = reference.traced(arguments | data, LARGE)
    values = [*map(values_of, traced)]
    expected = trees.refill(structure, values) if traced else reference(**arguments | data)
    if foreign := [y for y in trees.flat(expected) if not isinstance(y, np.ndarray | np.generic)]:
        kind = type(foreign[0])
        raise ForeignResultError(
            f"must return NumPy arrays, not a {kind.__module__}.{kind.__name__}"
        )
    expected = trees.map_arrays(np.asarray, expected)
    returned = trees.flat(expected.returned if isinstance(expected, InPlace) else expected)
    named = [*_named_dtypes(reference, expected, given), *[None] * len(returned)]
    if data and not all(name or is_inexact(y) for y, name in zip(returned, named, strict=False)):
        # Integers get the dtypes that NumPy gives them for arguments as narrow as the kernel's.
        returned = trees.flat(reference(**arguments))[: len(returned)]
    ruling = dtype if dtype in ROUNDOFF else ruling_dtype(trees.flat(given), ())
    dtypes = (name or kept_dtype(y, ruling) for y, name in zip(returned, named, strict=False))

    def trace() -> Sequence[Any]:
        return traced or reference.traced(arguments | data, _FEWEST_TO_TRACE)[1]

    return Answer(reference, arguments | data, expected, tuple(dtypes), trace=trace)


def _in_int64(description: Description, given: Mapping[str, Any], dtype: str) -> dict[str, Any]:
    """Return the integer arrays that have the cell's dtype or one that the op names, widened."""
    return {
        name: given[name].astype(np.int64)
        for name in description.shapes
        if (own := description.argument_dtypes.get(name, dtype)) in _WITHIN_INT64
        and name in given
        and given[name].dtype.name == own
    }


def _named_dtypes(
    reference: CellReference, expected: trees.Tree, given: Mapping[str, Any]
) -> list[str | None]:
    """Return the dtypes that the `Op` names for a NumPy reference's results or gradients."""
    description = reference.description
    if reference.phase == "forward":
        return list(description.result_dtypes)
    ordered = {name: given.get(name) for name in description.shapes}
    return [description.argument_dtypes.get(n) for n in gradient_owners(expected, ordered) or ()]


def overflows(description: Description, given: Mapping[str, Any], dtype: str) -> bool:
    """Whether an integer result differs from what unbounded integers would give."""
    answer = forward_answer(description, given, dtype)
    results = trees.flat(answer.expected)
    if description.library == NUMPY or all(map(is_inexact, results)):
        return bool(cast(CellReference, answer.function).wrapped)
    wide = {**given, **_in_int64(description, given, dtype)}
    try:
        exact = trees.flat(forward_answer(description, wide, dtype, answer.changed).expected)
    except Exception:
        # Some operators take int8 alone, and have a result that is wide enough.
        return False
    pairs = zip(results, exact, strict=False)
    return not all(is_inexact(y) or np.array_equal(y, x) for y, x in pairs)
