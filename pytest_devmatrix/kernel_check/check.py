"""`check_kernel`, which calls a kernel on copies of its arguments and judges what comes of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..cases.calling import Caller, overwritten
from ..cases.calls import Call, Result
from ..cases.explaining import Explainer
from ..cases.fresh_memory import has_lost_a_fill
from ..cases.instance import COTANGENT, Instance
from ..cases.judging import judge
from ..cases.placing import identical
from ..core.arithmetic import Declaration, VacuousBoundError
from ..core.dtypes import dtype_name
from ..core.running_cell import current_gauge
from ..devices import Device
from ..devices.host import to_host
from ..judge import trees
from ..judge.expectation import Expectation
from ..judge.noise import UnboundedReferenceError
from ..judge.roundoff import is_inexact
from .leftovers import check_stores
from .library import Library, library_of
from .problems import Answers
from .sides import Arguments, Side


def check_kernel(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    gradients: bool | None = None,
    arithmetic: Any = None,
    overwrites: Iterable[int | str] = (),
) -> None:
    """Assert that `kernel` gives what `reference` does, within the errors that rounding allows.

    The bound is derived from the reference, which runs on the CPU with its arithmetic in float64.
    It sees the real dtypes, and a kernel may round to 16 bits wherever the reference would. The
    kernel gets copies of the arrays, so the caller's stay as they were.

    Parameters
    ----------
    kernel, reference
        Functions or ``nn.Module``s that take the same arguments.
    args, kwargs
        PyTorch's, JAX's, NumPy's or CuPy's arrays, alone or nested, and any other values.
        An array that the reference changes in place is judged as a result.
    gradients
        By default those of PyTorch's tensors that require one are judged. ``True`` judges those of
        all floating arguments, and ``False`` none.
    arithmetic
        How the kernel is coarser by design, as for `Case.check`.
    overwrites
        What the kernel may use as scratch space: positions, names or ``"cotangent"``.

    Raises
    ------
    AssertionError
        If a result or a gradient is wrong, or the kernel wrote where it must not.
    ValueError
        If no bound can be derived from the reference, or the bound would tell nothing.

    Examples
    --------
    >>> x = np.linspace(-3, 3, 50, dtype=np.float32)
    >>> check_kernel(lambda x: x * x * x, lambda x: x**3, (x,))
    """
    __tracebackhide__ = True
    _check_types(kernel, reference, args, kwargs, gradients)
    declared, arguments = Declaration.of(arithmetic), Arguments.of(reference, args, kwargs or {})
    library = _library(kernel, reference, arguments)
    sides = (
        Side(kernel, arguments, library),
        Side(library.as_reference(reference), arguments, library),
    )
    device = library.device_of([*sides[0].arrays.values()])
    scratch, gauge = _scratch(sides[0], overwrites), current_gauge()
    only_zeros = gauge.only_zeros

    def captured_by(ours: Side, theirs: Side) -> Sequence[Any]:
        """Judge the kernel, and return the arrays whose gradients have been left out."""
        __tracebackhide__ = True
        differentiated = _differentiated(ours, theirs, gradients)
        with closing(Answers(theirs, _name_of(kernel), differentiated, ours.arrays)) as answers:
            captured = {**ours.captured, **theirs.captured}
            if unused := [x for name, x in captured.items() if name not in answers.used]:
                raise _unmatched(unused)
            trial = _Trial(ours, answers, device, differentiated, scratch, gradients is not False)
            trial.run(declared)
        return trial.captured

    try:
        with library.generators_kept(device):
            if (found := captured_by(*sides)) and (left := captured_by(*_sharing(*sides, found))):
                raise _unmatched(left)
    except VacuousBoundError as error:
        raise ValueError(f"nothing can be judged: {error}") from None
    except UnboundedReferenceError as error:
        text = str(error).removeprefix(f"op {_name_of(kernel)!r}: ")
        raise ValueError(text) from error.__cause__
    finally:
        # The caller chose these inputs, so an answer of zeros is no sign of an idle test.
        gauge.only_zeros = only_zeros


@dataclass(eq=False)
class _Trial:
    """The calls of the kernel: one for its results, any for its stores, and one for gradients."""

    side: Side
    answers: Answers
    device: Device
    differentiated: Sequence[str]
    scratch: frozenset[str]
    judges_gradients: bool
    captured: Sequence[Any] = ()
    """The other arrays that the kernel's results have gradients for. If any, none are judged."""
    has_gradient: bool = False
    """Whether autodiff leads from the kernel's results to one of the differentiated arrays."""
    _ignored: dict[str, Any] = field(default_factory=dict)
    """The scratch arrays that the reference ignores, as the kernel's last call left them."""

    @cached_property
    def _hosts(self) -> dict[str, np.ndarray]:
        return {name: to_host(x) for name, x in self.side.arrays.items()}

    def run(self, declared: Declaration) -> None:
        __tracebackhide__ = True
        answers = self.answers
        if not answers.forward.names:
            raise VacuousBoundError("the reference returns no array, and changes none")
        if missing := [name for name in answers.changed if name not in self.side.arrays]:
            raise AssertionError(f"the kernel has no {missing[0]}, which the reference changes")
        unchanged = (x for x in self._hosts if x in self.scratch and x not in answers.changed)
        self._ignored = dict.fromkeys(filter(answers.ignores, unchanged))
        try:
            results = self._judge(answers.forward, (), declared)
        except AssertionError as error:
            if other := self._other_state():
                error.add_note(f"hint: the two modules have different values in {other}")
            raise
        if self.captured:
            return
        outcomes = {x: self._outcome(x, results) for x in (*answers.changed, *self._ignored)}
        for name, outcome in outcomes.items():
            check_stores(name, self._hosts[name], answers, outcome, partial(self._again, name))
        if self.has_gradient and answers.unjudged and self._reads(answers.unjudged):
            raise _unmatched(answers.unjudged, "reference", "kernel")
        if answers.cotangents:
            cotangents = tuple(g for _, g in answers.cotangents.values())
            self._judge(answers.backward(), cotangents, declared)
        elif self.has_gradient:
            raise ValueError(
                "check_kernel judged no gradient, since the reference's result has none. "
                "Is it detached, or under no_grad? If that is by design, pass gradients=False"
            )

    def _judge(
        self, expectation: Expectation, cotangents: tuple[np.ndarray, ...], declared: Declaration
    ) -> Sequence[np.ndarray]:
        __tracebackhide__ = True
        explainer = Explainer(seed=None, check="check_kernel(kernel, reference, args")
        result, *later = self._call(self._hosts, expectation, cotangents, explainer)
        # A call on zeroed memory shows only what is unwritten, since the kernel may keep state.
        later = [x for x in later if any(map(has_lost_a_fill, result.copies, x.copies))]
        try:
            judge(iter([result, *later]), declared, explainer)
        except AssertionError as error:
            if result.wrong_dtype and not cotangents:
                error.add_note(
                    "hint: the two sides return different dtypes. If the reference only computes "
                    "in a wider one, cast its result"
                )
            raise
        return result.copies

    def _again(self, name: str, values: np.ndarray) -> Sequence[np.ndarray]:
        """Return the outcome with other values in one array; none if the kernel refuses them."""
        hosts, explainer = {**self._hosts, name: values}, Explainer(seed=None)
        try:
            result = next(self._call(hosts, self.answers.forward, (), explainer))
        except Exception:
            return ()
        return self._outcome(name, result.copies)

    def _outcome(self, name: str, results: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """Return the last call's `results`, and then what it left in an array that it may write."""
        if name in self.answers.places:
            return [*results, results[self.answers.places[name]]]
        is_donated = getattr(left := self._ignored[name], "is_deleted", bool)()
        return [*results, self._hosts[name] if is_donated else to_host(left)]

    def _call(
        self,
        hosts: Mapping[str, np.ndarray],
        expectation: Expectation,
        cotangents: tuple[np.ndarray, ...],
        explainer: Explainer,
    ) -> Iterator[Result]:
        __tracebackhide__ = True
        side, answers = self.side, self.answers
        views = {id(x): side.library.view_like(side.arrays[name], x) for name, x in hosts.items()}
        # A module may keep a cache or a count in a buffer that the reference does not have.
        private = (name for name in side.own if name not in answers.hosts)
        may_change = self.scratch.union(answers.changed, private)

        def results_of(returned: trees.Tree, given: Mapping[str, Any]) -> Sequence[Any]:
            __tracebackhide__ = True
            arrays = trees.matching_arrays(returned, answers.returned, "result")
            results = [*arrays, *(given[name] for name in answers.changed)]
            self._ignored = {name: given[name] for name in self._ignored}
            if self.judges_gradients and not cotangents:
                self._note_sources(results, given)
            return results

        def kernel(*arrays: Any, **shown: Any) -> Sequence[Any]:
            __tracebackhide__ = True
            copies = trees.flat(arrays[len(hosts) :])
            copies = tuple(side.library.like(g, g, is_for_reference=False) for g in copies)
            return side.run(
                dict(zip(hosts, arrays, strict=False)),
                results_of,
                device=self.device,
                differentiated=self.differentiated,
                cotangents=answers.with_names(copies) if cotangents else None,
            )

        positional: dict[str, Any] = {**hosts}
        if cotangents:
            positional[COTANGENT] = cotangents if len(cotangents) > 1 else cotangents[0]
        named = side.arguments.named.items()
        options = {
            k: x for k, x in named if not trees.has_arrays(x) and not side.library.state_of(x)
        }
        instance = Instance(
            positional, options, lambda x: views.get(id(x)), expectation, may_change=may_change
        )
        return Caller(kernel, self.device).results([Call(instance)], explainer)

    def _note_sources(self, results: Sequence[Any], given: Mapping[str, Any]) -> None:
        sources = self.side.library.sources
        named = sources(given[name] for name in self.differentiated)
        self.has_gradient = bool(sources(results).keys() & named)
        self.captured = self.side.other_sources(results, given, self.differentiated)

    def _reads(self, arrays: Sequence[Any]) -> bool:
        """Whether the kernel's results depend on these very arrays, not on copies of its own."""
        copies = {name: self.device.asarray(x) for name, x in self._hosts.items()}
        with self.side.library.filled([(x, x * np.nan) for x in arrays]):
            results = self.side.run(
                copies, lambda y, _: trees.flat(y), device=self.device, differentiated=()
            )
        pairs = zip(map(to_host, results), self.answers.forward.expected, strict=False)
        return any(np.any((y != y) & (exact == exact)) for y, exact in pairs)

    def _other_state(self) -> str:
        """Name the parameters and buffers whose values are not those of the reference."""
        theirs = self.answers.hosts
        return ", ".join(
            name
            for name in self.side.own
            if name in theirs and not identical(self._hosts[name], theirs[name])
        )


def _check_types(kernel: Any, reference: Any, args: Any, kwargs: Any, gradients: Any) -> None:
    for role, function in (("kernel", kernel), ("reference", reference)):
        if not callable(function):
            raise TypeError(f"check_kernel takes the {role} itself, not {trees.describe(function)}")
    if not isinstance(args, tuple | list):
        raise TypeError(f"args must be a tuple, as in (x,), not {trees.describe(args)}")
    if not isinstance(kwargs, Mapping | None):
        raise TypeError(f"kwargs must be a dict, not {trees.describe(kwargs)}")
    if gradients not in (None, True, False):
        raise TypeError(f"gradients must be True, False or None, not {gradients!r}")


def _library(kernel: Any, reference: Any, arguments: Arguments) -> Library:
    values = [x for _, x in arguments.leaves()]
    library = library_of([kernel, reference, *values])
    if library is None and not trees.has_arrays(values):
        # A kernel that makes an array from numbers alone, such as a table of angles.
        library = library_of(
            trees.flat(kernel(*arguments.positional.values(), **arguments.keywords))
        )
    if library is None:
        raise TypeError("check_kernel needs arrays of PyTorch, JAX, NumPy or CuPy")
    return library


def _differentiated(kernel: Side, reference: Side, gradients: bool | None) -> list[str]:
    """Return the names of the arrays whose gradients are judged."""
    library = kernel.library

    def wanted(side: Side) -> list[str]:
        return [
            name
            for name, x in side.arrays.items()
            if gradients is not False
            and (
                library.wants_gradient(x)
                or (gradients and name not in side.own and is_inexact(to_host(x)))
            )
        ]

    ours, theirs = wanted(kernel), wanted(reference)
    if kernel.own and reference.own and set(ours) != set(theirs):
        raise ValueError(
            "parameters' gradients are matched by name, but the kernel has "
            f"{[name for name in ours if name in kernel.own]} and the reference has "
            f"{[name for name in theirs if name in reference.own]}. "
            "Give them the same names, or pass gradients=False"
        )
    return [name for name in theirs if name in ours]


def _sharing(kernel: Side, reference: Side, found: Sequence[Any]) -> tuple[Side, Side]:
    """Return both sides with the arrays in `found`, under the name that either has for each."""
    known = {id(x): name for side in (kernel, reference) for name, x in side.arrays.items()}
    named = {known.get(id(x), f"captured[{place}]"): x for place, x in enumerate(found)}

    def widened(side: Side) -> Side:
        if other := [x for name, x in named.items() if side.arrays.get(name, x) is not x]:
            raise _unmatched(other)
        return replace(side, captured={k: x for k, x in named.items() if k not in side.arrays})

    return widened(kernel), widened(reference)


def _unmatched(arrays: Iterable[Any], one: str = "kernel", other: str = "reference") -> ValueError:
    listed = ", ".join(sorted(f"{dtype_name(x.dtype)}{list(x.shape)}" for x in arrays))
    return ValueError(
        f"the {one} has gradients that the {other} lacks, for {listed}. "
        "Let both sides reach such a tensor in the same way, turn off its requires_grad, "
        "or pass gradients=False"
    )


def _scratch(side: Side, overwrites: Iterable[int | str]) -> frozenset[str]:
    """Return the names of the arrays that `overwrites` stands for."""
    known = side.arguments.named
    names = overwritten(overwrites, [*side.arguments.positional], [*known, *side.arrays])
    held = {id(x) for x in trees.flat([known.get(name) for name in names])}
    return names.union(key for key, x in side.arrays.items() if id(x) in held)


def _name_of(kernel: Any) -> str:
    name = getattr(kernel, "__name__", type(kernel).__name__)
    return "kernel" if name in ("<lambda>", "partial", "apply") else name
