"""One case on one device, and the check of a kernel on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..devices.host import numpy_dtype
from ..judge import bias, hints, trees
from ..judge.expectation import Expectation, Miss
from ..judge.roundoff import ROUNDOFF
from ..model.arithmetic import (
    ADMITS_ZEROS,
    Remedy,
    VacuousBoundError,
    declaration,
    spelled,
    with_remedy,
)
from ..model.dtypes import DTYPES, dtype_name
from ..model.errors import unknown
from ..model.gauge import current_gauge
from .calls import FailedCall, FailedCheck
from .instance import Instance, instance_of
from .placing import Placement, identical, running_call
from .spec import CaseSpec
from .views import SINGLE_VIEWS

if TYPE_CHECKING:
    from ..devices import Device

_STALE = "Is state or scratch memory kept between calls?"
_UNBOUNDED = (
    "no element of the result has a finite bound: on these inputs the reference overflows in the "
    "kernel's arithmetic, or rounding decides its result"
)
_STRAY_NAN = (
    "hint: NaN surrounds each input and fills case.empty: "
    "is something read out of bounds, or never written?"
)


@dataclass(frozen=True, slots=True)
class _Occasion:
    """One of a check's calls, and what its failure would mean."""

    instance: Instance
    only_view: str | None = None
    context: str = ""
    suspects_state: bool = False


@dataclass(frozen=True, slots=True)
class _Result:
    occasion: _Occasion
    on_device: Sequence[Any]
    copies: Sequence[np.ndarray]
    expectation: Expectation
    wrong_dtype: str | None
    """Reported only once all the values are found right, so that a rule for it hides no others."""


class Case:
    """One call of an op, on one device and in one dtype: what a ``case`` argument receives.

    Attributes
    ----------
    id : str
        Readable, and the same on every machine.
    op, dtype, phase : str
    ndim : int or None
        The dimensions of the op's first input.
    layout : str or None
    sizes : mapping of str to int
        The case's named sizes. One that holds for several axes is a tuple.
    needs : frozenset of str
        Everything that the call asks for beyond the plainest one.
    device : Device
    """

    def __init__(
        self,
        spec: CaseSpec,
        device: Device,
        *,
        dtype: str,
        phase: str = "forward",
        mode: str = "eager",
        precision: str = "ieee",
        seed: int = 0,
        on_failure: Callable[[Case, FailedCheck], None] | None = None,
    ) -> None:
        self._become(spec)
        self.device, self.dtype, self.phase = device, dtype, phase
        self._mode, self._precision, self._seed = mode, precision, seed
        self._outputs = Placement(device)
        self._on_failure = on_failure
        self._failed_call: FailedCall | None = None

    def _become(self, spec: CaseSpec) -> None:
        self._spec, self.id, self.op, self.needs = spec, spec.id, spec.op, spec.needs
        self.ndim, self.layout, self.sizes = spec.ndim, spec.layout, dict(spec.named_sizes)

    def __repr__(self) -> str:
        return f"<Case {self.op} {self.id}: {self.phase}, {self.dtype} on {self.device.name}>"

    def empty(self, shape: int | Sequence[int], dtype: Any = None) -> Any:
        """An array on the device for a kernel to write its result to; by default in `dtype`.

        It is full of NaN, or of a pattern if it holds integers, so an element that is never written
        shows. It lies between guard bands, and `check` fails if the kernel wrote to them.
        """
        name = self.dtype if dtype is None else dtype_name(dtype)
        if name is None:
            raise TypeError(f"case.empty: {unknown('dtype', dtype, DTYPES)}")
        return (running_call() or self._outputs).output(shape, numpy_dtype(name))

    def check(
        self, function: Callable[..., Any], *, arithmetic: str | Iterable[str] | None = None
    ) -> None:
        """Call `function` as the reference op is called, and judge what it returns.

        In the backward phase it is called as the op's ``_vjp``. Required arguments and arrays go
        by position, options by keyword, and an option at its default is left out. The plainer
        cases call it three times, the second time with other values; those with views call it
        again with each argument as the only view.

        Parameters
        ----------
        arithmetic
            How the kernel is coarser by design: one or several of ``"half_intermediates"``,
            ``"half_sums"`` and ``"normwise"``. They add to those of the matrix's rules. If the
            bound would then admit zeros in place of a result, a test that meets it is skipped.

        Raises
        ------
        AssertionError
            If the result has the wrong structure, shape, dtype or device, has NaN or infinities
            in other places than the reference, or is outside the op's error bound; if an input
            was changed; or if one call affects another.
        """
        __tracebackhide__ = True
        if not callable(function):
            raise TypeError(f"case.check takes the kernel itself, not {trees.describe(function)}")
        declared = declaration(arithmetic)
        try:
            self._check(function, declared)
        except Exception as error:
            if self._on_failure and (failed := self._failed(function, declared, error)):
                self._on_failure(self, failed)
            raise

    def _failed(
        self, function: Callable[..., Any], declared: frozenset[str], error: Exception
    ) -> FailedCheck | None:
        """``None`` if the error came from no call."""

        def again(spec: CaseSpec) -> FailedCheck | None:
            # The kernel may read this object's attributes, so it stands for the other case itself.
            own = self._spec
            self._become(spec)
            try:
                self._check(function, declared)
            except Exception as other:
                if failed := self._failed(function, declared, other):
                    return failed
                raise
            finally:
                self._become(own)
            return None

        call = self._failed_call
        return None if call is None else FailedCheck(self._spec, function, error, call, again)

    def _check(self, function: Callable[..., Any], declared: frozenset[str]) -> None:
        __tracebackhide__ = True
        gauge, self._failed_call = current_gauge(), None
        declared |= gauge.arithmetic
        gauge.judged_under = declared.union(gauge.judged_under or ())
        results, right = self._results(function), []
        for result in results:
            expectation = result.expectation.under(declared=declared)
            if miss := expectation.miss(result.copies, gauge):
                raise self._failure(miss, expectation, result, results)
            right.append(result)
        must_round = not declared and gauge.factor == 1
        if must_round and (complaint := bias.truncation(right[0].expectation, right[0].copies)):
            with self._explained(right[0].occasion, right[0].copies):
                raise AssertionError(complaint)
        for result in right:
            if result.wrong_dtype:
                with self._explained(result.occasion, result.copies):
                    raise AssertionError(result.wrong_dtype)
        if name := _left_unjudged(right[0], declared):
            raise VacuousBoundError(f"{ADMITS_ZEROS} under '{spelled(declared)}', for {name}")
        if right[0].expectation.admits_anything:
            raise VacuousBoundError(_UNBOUNDED)

    @property
    def _tries_each_view(self) -> bool:
        """A kernel may have a path for each operand, such as the conjugate in ``a @ b.conj()``."""
        if self._spec.view in SINGLE_VIEWS:
            return len(self.needs - {"batched"}) == 1
        return self.needs == {"strided_view"}

    def _results(self, function: Callable[..., Any]) -> Iterator[_Result]:
        """Makes the calls, and checks all but their values and dtypes."""
        __tracebackhide__ = True

        def call(occasion: _Occasion) -> _Result:
            __tracebackhide__ = True
            with self._explained(occasion):
                return self._call(function, occasion)

        instance = instance_of(self._spec, self.dtype, self.phase, self._seed)
        yield (first := call(_Occasion(instance)))
        if self._tries_each_view and len(viewed := instance.viewed) > 1:
            for name in viewed:
                yield call(_Occasion(instance, name, f"This call had only {name} as a view."))
        if not self._spec.is_repeated:
            return
        other = instance_of(self._spec, self.dtype, self.phase, self._seed, variant=1)
        yield call(_Occasion(other, None, "The first call was right, but not the second.", True))
        with self._explained(first.occasion):
            for name, array, copy in zip(
                instance.ieee.names, first.on_device, first.copies, strict=True
            ):
                if not identical(self.device.to_numpy(array), copy):
                    raise AssertionError(
                        f"{name} was overwritten by the next call: is its buffer reused?"
                    )
        yield call(_Occasion(instance, None, "The same call was right the first time.", True))

    def _failure(
        self, miss: Miss, expectation: Expectation, result: _Result, later: Iterator[_Result]
    ) -> AssertionError:
        occasion, remedy = result.occasion, _remedy(expectation, result, later)
        if _has_stray_nan(result):
            hint = _STRAY_NAN
        elif remedy and not remedy.skips:
            hint = hints.declaration_hint(remedy.arithmetic, expectation.problem.declared)
        elif occasion.context:
            # An earlier call was accurate enough, which speaks against a coarser format.
            hint = ""
        else:
            hint = hints.format_hint(expectation, result.copies, miss) or ""
        error = AssertionError(f"{miss.report}\n{hint}".rstrip())
        may_be_rounding = bool(hint) or miss.multiple <= hints.NEAR
        call = self._keep(occasion, expectation, result.copies)
        error.add_note(self._note(occasion, call, occasion.suspects_state and not may_be_rounding))
        return with_remedy(error, remedy)

    @contextmanager
    def _explained(self, occasion: _Occasion, actual: Sequence[np.ndarray] = ()) -> Iterator[None]:
        """Adds the call to whatever is raised, the kernel's own errors too."""
        __tracebackhide__ = True
        try:
            yield
        except Exception as error:
            call = self._keep(occasion, occasion.instance.expectation(self._precision), actual)
            error.add_note(self._note(occasion, call, occasion.suspects_state))
            raise

    def _keep(
        self, occasion: _Occasion, expectation: Expectation, actual: Sequence[np.ndarray]
    ) -> str:
        """Remember the call as the one that failed, and give its text."""
        instance, only_view, factor = occasion.instance, occasion.only_view, current_gauge().factor
        text = _show_call(self.op, self.phase, instance, only_view)
        self._failed_call = FailedCall(text, instance, only_view, expectation, factor, actual)
        return text

    def _note(self, occasion: _Occasion, call: str, asks_about_state: bool) -> str:
        advice = f"{occasion.context} {_STALE}" if asks_about_state else occasion.context
        return f"{advice}\ncall: {call}, seed {self._seed}".lstrip()

    def _call(self, function: Callable[..., Any], occasion: _Occasion) -> _Result:
        __tracebackhide__ = True
        instance, only_view = occasion.instance, occasion.only_view
        device, expectation = self.device, instance.expectation(self._precision)
        placement = Placement(device)

        def send(name: str, argument: trees.Tree) -> trees.Tree:
            placed = [
                placement.input(path, x, instance.view_of(x) if only_view in (None, name) else None)
                for path, x in trees.arrays(argument, name)
            ]
            return trees.refill(argument, placed)

        positional = [send(name, value) for name, value in instance.positional.items()]
        options = {name: send(name, value) for name, value in instance.options.items()}

        def result_of(arguments: Sequence[Any]) -> tuple[Any, ...]:
            __tracebackhide__ = True
            with placement.calling():
                result = function(*arguments, **options)
            expected = expectation.problem.expected
            if self.phase == "backward" and trees.is_array(expected) and type(result) is tuple:
                # An autodiff gives a tuple, though a user's vjp may give its one gradient alone.
                expected = (expected,)
            return tuple(trees.matching_arrays(result, expected, "result"))

        if self._mode == "eager" or self._spec.definition.applies_mode:
            arrays = result_of(positional)
        else:
            # A mode sees flat arrays only, so options and structure stay static.
            wrapped = device.wrap(lambda *xs: result_of(trees.refill(positional, xs)), self._mode)
            arrays = wrapped(*(x for _, x in trees.arrays(positional)))
        device.synchronize()

        dtypes, wrong_dtype = self._check_kinds(arrays, expectation)
        placement.check()
        self._outputs.check()
        copies = [np.array(device.to_numpy(array)) for array in arrays]
        return _Result(occasion, arrays, copies, expectation.under(dtypes=dtypes), wrong_dtype)

    def _check_kinds(
        self, arrays: Sequence[Any], expectation: Expectation
    ) -> tuple[tuple[str, ...], str | None]:
        """The dtypes whose rounding the values may show, and the complaint if one is wrong."""
        __tracebackhide__ = True
        dtypes, complaint = [], None
        for name, array, expected, dtype in zip(
            expectation.names, arrays, expectation.expected, expectation.dtypes, strict=True
        ):
            if not self.device.holds(array):
                kind = f"{type(array).__module__}.{type(array).__name__}"
                raise AssertionError(
                    f"{name} is a {kind} on {getattr(array, 'device', 'the host')}, "
                    f"but should be on {self.device.name}, as the inputs are"
                )
            if not hasattr(array, "shape") or not hasattr(array, "dtype"):
                array = self.device.to_numpy(array)
            if tuple(array.shape) != expected.shape:
                raise AssertionError(
                    f"{name} has shape {tuple(array.shape)}, but should have {expected.shape}"
                )
            if (found := dtype_name(array.dtype) or self._dtype_of(array)) != dtype:
                wrong = f"{name} has dtype {found}, but should have {dtype}"
                if _kind(found) != _kind(dtype):
                    raise AssertionError(wrong)
                complaint = complaint or wrong
            dtypes.append(max(dtype, found, key=lambda name: ROUNDOFF.get(name, 0.0)))
        return tuple(dtypes), complaint

    def _dtype_of(self, array: Any) -> str:
        """The name of a dtype that only the backend's `to_numpy` can translate."""
        if self.device.has_namespace:
            return str(array.dtype)
        return self.device.to_numpy(array).dtype.name


def _kind(dtype: str) -> str:
    """Values of one kind can be compared, whatever their width."""
    if dtype in ROUNDOFF:
        return "complex" if dtype.startswith("complex") else "real"
    return "integer" if dtype.startswith(("int", "uint")) else dtype


def _has_stray_nan(result: _Result) -> bool:
    pairs = zip(result.copies, result.expectation.expected, strict=True)
    return any(np.any((actual != actual) & np.isfinite(exact).all()) for actual, exact in pairs)


def _left_unjudged(result: _Result, declared: frozenset[str]) -> str | None:
    """An array of the result that only the declaration lets be all zeros."""
    strict = result.expectation
    return strict.under(declared=declared).admits_zeros(strict, current_gauge().factor)


def _remedy(expectation: Expectation, failed: _Result, later: Iterator[_Result]) -> Remedy | None:
    """The least declaration that admits the failed result, and those of the remaining calls."""
    factor = current_gauge().factor

    def admitting(result: _Result, declarations: list[frozenset[str]]) -> list[frozenset[str]]:
        under = result.expectation.under
        return [d for d in declarations if under(declared=d).worst(result.copies) <= factor]

    left = [] if failed.wrong_dtype else admitting(failed, hints.coarser_declarations(expectation))
    try:
        while left and (result := next(later, None)):
            left = admitting(result, left)
    except Exception:
        return None
    return Remedy(left[0], skips=bool(_left_unjudged(failed, left[0]))) if left else None


def _show_call(op: str, phase: str, instance: Instance, only_view: str | None) -> str:
    viewed = instance.arguments if only_view is None else instance.arguments[only_view]
    views = {id(x) for _, x in trees.arrays(viewed) if instance.view_of(x)}

    def show(value: Any) -> str:
        if trees.is_array(value):
            kind = " view" if id(value) in views else ""
            if value.dtype.kind in "iu" and value.size <= 8:
                return str(value.tolist())
            return f"{value.dtype.name}[{', '.join(map(str, value.shape))}]{kind}"
        if not trees.has_arrays(value):
            return repr(value)
        parts = trees.children(value) or {}
        if trees.is_cell(value):
            given = (f"{step[1:]}={show(x)}" for step, x in parts.items() if x is not None)
            return f"{type(value).__name__}({', '.join(given)})"
        return f"({', '.join(map(show, parts.values()))})"

    arguments = ", ".join(f"{name}={show(value)}" for name, value in instance.arguments.items())
    return f"{op}{'_vjp' if phase == 'backward' else ''}({arguments})"
