"""Calling a kernel on a device, and checking all but the values and dtypes of its results."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..core.dtypes import dtype_name
from ..core.errors import unknown
from ..judge import trees
from ..judge.expectation import Expectation
from ..judge.roundoff import ROUNDOFF
from .answer import InPlace
from .calls import Call, Result
from .explaining import Explainer
from .fresh_memory import may_be_unwritten, no_stale_answers
from .instance import COTANGENT
from .placing import Placement, identical
from .widths import is_64_bit, narrowed, present_dtype

if TYPE_CHECKING:
    import numpy as np

    from ..devices import Device


@dataclass(frozen=True, slots=True)
class Caller:
    """Calls one kernel on one device."""

    kernel: Callable[..., Any]
    device: Device
    mode: str = "eager"
    precision: str = "ieee"
    outputs: Placement | None = None
    """The buffers that the test made for the kernel before the check began."""

    def results(self, calls: Iterable[Call], explainer: Explainer) -> Iterator[Result]:
        """Make each call when its result is asked for."""
        __tracebackhide__ = True
        first: Sequence[tuple[str, Any, np.ndarray]] | None = None
        placement = None
        blank = self.outputs.blank() if self.outputs else ()
        planned, again = iter(calls), None
        while call := again or next(planned, None):
            placement = Placement(
                self.device, placement if call.reuses_arrays else None, zeroes=call.zeroes_memory
            )
            for array in blank if call.zeroes_memory else ():
                array[...] = self.device.plain_xp.zeros_like(array)
            needs_64_bits = is_64_bit(call.instance, call.instance.expectation(self.precision))
            with explainer.noting(call), self.device.with_64_bits(needs_64_bits):
                result, arrays = self._call(call, placement)
            if call.spread:
                placement = None
                self.device.member("release_memory")()
            yield result
            if first is None:
                first = [*zip(result.expectation.names, arrays, result.copies, strict=True)]
            elif call.suspects_state and not call.reuses_arrays:
                with explainer.noting(Call(call.instance)):
                    self._check_kept(first)
            again = _with_zeros(call, result)
            # They hold the reference's arrays, whose memory the next call's need.
            del call, result

    def _call(self, call: Call, placement: Placement) -> tuple[Result, Sequence[Any]]:
        __tracebackhide__ = True
        kernel, device, instance = self.kernel, self.device, call.instance
        expectation = instance.expectation(self.precision)
        expected, may_change = expectation.problem.expected, instance.may_change

        def send(name: str, argument: trees.Tree) -> trees.Tree:
            placed = [
                placement.input(path, x, call.layout_of(name, path, x), name in may_change)
                for path, x in trees.arrays(argument, name)
            ]
            return trees.refill(argument, [narrowed(device, x) for x in placed])

        positional = [send(name, value) for name, value in instance.positional.items()]
        options = {name: send(name, value) for name, value in instance.options.items()}

        def result_of(arguments: Sequence[Any]) -> tuple[Any, ...]:
            __tracebackhide__ = True
            with placement.calling():
                result = kernel(*arguments, **options)
            if isinstance(expected, InPlace):
                given = {**dict(zip(instance.positional, arguments, strict=True)), **options}
                returned = trees.matching_arrays(result, expected.returned, "result")
                return (*returned, *(given[name] for name in expected.changed))
            if expectation.problem.phase == "backward":
                result = _laid_out_as(expected, result)
            return tuple(trees.matching_arrays(result, expected, "result"))

        # A copy of a view with a huge stride may keep its strides, and must stay untouched too.
        with no_stale_answers(
            device, expectation, fills_all=call.spread is None, zeroes=call.zeroes_memory
        ):
            if self.mode == "eager":
                arrays = result_of(positional)
            else:
                # A mode sees flat arrays only, so options and structure stay static.
                flat = device.wrap(lambda *xs: result_of(trees.refill(positional, xs)), self.mode)
                arrays = flat(*trees.flat(positional))
            device.synchronize()

        dtypes, wrong_dtype = self._check_kinds(arrays, expectation)
        placement.check()
        if self.outputs is not None:
            self.outputs.check()
        copies = [device.to_numpy(array) for array in arrays]
        return Result(call, copies, expectation.under(dtypes=dtypes), wrong_dtype), arrays

    def _check_kept(self, results: Iterable[tuple[str, Any, np.ndarray]]) -> None:
        __tracebackhide__ = True
        for name, array, copy in results:
            if not identical(self.device.viewed(array), copy):
                raise AssertionError(
                    f"{name} was overwritten by the next call: is its buffer reused?"
                )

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
            found = dtype_name(array.dtype) or self._dtype_of(array)
            if found not in (dtype, present_dtype(self.device, dtype)):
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


def _with_zeros(call: Call, result: Result) -> Call | None:
    """Return the call to make again, if what new memory held may have passed for its answer."""
    if call.zeroes_memory or call.spread or not any(map(may_be_unwritten, result.copies)):
        return None
    context = "The same call was right until new memory held zeros. Is a store missing?"
    return replace(call, context=context, suspects_state=False, zeroes_memory=True)


def overwritten(
    overwrites: Iterable[int | str] | int | str, positional: Sequence[str], known: Collection[str]
) -> frozenset[str]:
    """Return the names that a check's ``overwrites`` stands for. Each must be `known`."""
    names, valid = set(), dict.fromkeys((*known, COTANGENT))
    for given in [overwrites] if isinstance(overwrites, str | int) else overwrites:
        name = dict(enumerate(positional)).get(given) if isinstance(given, int) else given
        if name is None:
            listed = ", ".join(positional)
            raise ValueError(f"overwrites: there is no position {given} in ({listed})")
        if name not in valid:
            raise ValueError(f"overwrites: {unknown('argument', name, valid)}")
        names.add(name)
    return frozenset(names)


def _laid_out_as(expected: trees.Tree, gradients: trees.Tree) -> trees.Tree:
    """Return a kernel's gradients in the structure of the reference's, if there are as many.

    Either side may give its one gradient alone, and ``None`` for an argument that has none.
    """
    listed = gradients if isinstance(gradients, tuple | list) else [gradients]
    given = [gradient for gradient in listed if gradient is not None]
    if not isinstance(expected, tuple):
        return given[0] if trees.is_array(expected) and len(given) == 1 else gradients
    if len(given) != sum(gradient is not None for gradient in expected):
        return gradients
    return tuple(None if gradient is None else given.pop(0) for gradient in expected)


def _kind(dtype: str) -> str:
    """Values of one kind can be compared, whatever their width."""
    if dtype in ROUNDOFF:
        return "complex" if dtype.startswith("complex") else "real"
    return "integer" if dtype.startswith(("int", "uint")) else dtype
