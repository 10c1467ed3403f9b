"""Writing the functions that a NumPy reference calls on a tape."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from reference_ops._trees import tree_map

from ....core.dtypes import dtype_name
from ....devices.host import numpy_dtype, to_host
from ... import trees
from ...noise import dispatch, kinds, moving
from ...noise.array import Computation, Noisy
from ...noise.elementwise import UNROUNDED
from ...noise.rebinding import ArrayNamespace, Rebinder
from ...roundoff import ROUNDOFF, widen
from ..blocks.axes import has_no_sizes, small_lengths
from ..casts import Model, cast
from ..memory import wide_dtype
from ..tape import Tape, read_only
from .recorded import Block, Recorded

_WRITING = frozenset(
    (np.ndarray.__setitem__, *moving.named("copyto fill_diagonal place put put_along_axis putmask"))
)
_CONVERTING = moving.named("array asanyarray asarray ascontiguousarray")
_running: ContextVar[_Recorder] = ContextVar("recorder")


def record(
    tape: Tape,
    function: Callable[..., Sequence[Any]],
    arrays: Sequence[np.ndarray],
    dtypes: Sequence[str],
) -> None:
    recorder, given = _Recorder(tape), []
    for x, dtype in zip(arrays, dtypes, strict=True):
        given.append(recorder.new(x, np.empty(x.shape, numpy_dtype(dtype))))
        tape.argument(given[-1].place, x)
    token = _running.set(recorder)
    try:
        with tape.recording():
            results = [recorder.of(y) for y in function(*given)]
            tape.results = [y.place for y in results]
    finally:
        _running.reset(token)


def rebound(function: Callable[..., Any]) -> Any:
    """Return a copy of a reference in which ``np.zeros`` and its like make recorded arrays."""
    return _rebinder()(function)


def _rebinder() -> Rebinder:
    def apply(function: Any, /, *arguments: Any, **options: Any) -> Any:
        return _running.get().apply(function, *arguments, **options)

    return Rebinder({f: partial(apply, f) for f in (*moving.CREATORS, *_CONVERTING)})


@dataclass(frozen=True, slots=True)
class _Operand:
    index: int


class _Recorder:
    def __init__(self, tape: Tape) -> None:
        self._tape, self.refuse = tape, tape.refuse
        self.namespace = ArrayNamespace(_rebinder())

    def new(self, values: Any, like: Any) -> Recorded:
        """Return an array with a buffer of its own, which the caller must fill.

        It has the dtype and the order of axes of `like`, which decide what later makes a view.
        Its `values` are ``None`` if the tape defers them.
        """
        whole = np.empty_like(like, shape=np.shape(like if values is None else values))
        if values is not None:
            np.copyto(whole, values, "unsafe")
        block = Block(whole, self._tape.buffer(whole.size, whole.dtype.name))
        self._tape.free_with(block, block.buffer)
        return Recorded(self, whole, block)

    def of(self, x: Any) -> Recorded:
        if isinstance(x, Recorded):
            return x
        x = to_host(x)
        constant = self.new(x, x)
        self._tape.constant(constant.place, np.array(widen(x)))
        return constant

    def escape(self, name: str, x: Recorded) -> np.ndarray:
        return self._tape.escape(name, x.place)

    def cast(self, x: Any, dtype: Any, copy: bool = True, device: Any = None) -> Any:
        x = self.of(x)
        if x.dtype == dtype and not copy:
            return x
        return self._copied(x, np.empty_like(x.array, dtype))

    def _copied(self, x: Recorded, like: np.ndarray) -> Recorded:
        return self._step("astype", cast(x.dtype.name, like.dtype.name), [x], [like])[0]

    def apply(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        if function is np.astype:
            return self.cast(*arguments, **options)
        if function in _CONVERTING:
            return self._converted(function, *arguments, **options)
        if (out := options.pop("out", None)) is not None:
            return self._into(out, function, arguments, options)
        if function in _WRITING or getattr(function, "__name__", "") == "at":
            return self._write(function, arguments, options)
        call = _Call(function, arguments, options)
        result = self._form_of_result(call)
        result = self._real_result(call) if result is None else result
        if not trees.has_arrays(result):
            return result
        if all(_base(y, call.operands) is not None for y in trees.flat(result)):
            # These views may be written to.
            result = call.on([x.array for x in call.operands], is_real=True)
            return trees.map_arrays(lambda y: Recorded(self, y, _base(y, call.operands)), result)
        made = self._call(call, trees.flat(result))
        for y, real in zip(made, trees.flat(result), strict=True):
            y.is_scalar = isinstance(real, np.generic)
        return trees.refill(result, made)

    def _form_of_result(self, call: _Call) -> np.ndarray | None:
        """Return an empty array like the call's result, if a call on small ones tells its form."""
        if not has_no_sizes(call.name.removeprefix("np.")) or not self._defers(call.operands):
            return None
        small = small_lengths(x.shape for x in call.operands)
        # A length that comes from a list or a plain array can pass for a small one only once.
        others = {own: length + len(small) * (own > 2) for own, length in small.items()}
        # The call itself will tell whether an error is the reference's mistake.
        with suppress(ValueError, IndexError, KeyError):
            (y, shape), (_, again) = (_tried(call, lengths) for lengths in (small, others))
            if type(y) is np.ndarray and shape == again:
                return np.empty_like(y, shape=shape)
        return None

    def _defers(self, operands: Sequence[Recorded]) -> bool:
        return self._tape.defers([x.block.buffer for x in operands])

    def _real_result(self, call: _Call) -> Any:
        """Call it on read-only arrays, since the tape would miss a write to one."""
        try:
            return call.on([read_only(x.array) for x in call.operands], is_real=True)
        except ValueError:
            pass
        call.on([x.array.copy() for x in call.operands], is_real=True)
        advice = "Assign its result, or pass out= by name"
        raise self.refuse(f"{call.name}, where it changes an argument", advice)

    def _converted(self, function: Any, x: Any, dtype: Any = None, **options: Any) -> Any:
        if not any(isinstance(part, Recorded) for part in trees.flat(x)):
            return self.of(function(x, dtype, **options))
        x = x if isinstance(x, Recorded) else np.stack([self._converted(function, p) for p in x])
        real = function(x.array, dtype, **options)
        if _base(real, [x]):
            return Recorded(self, real, x.block)
        return self._copied(x if x.shape == real.shape else x.reshape(real.shape), real)

    def _call(self, call: _Call, likes: Sequence[Any]) -> list[Recorded]:
        # The tape keeps the call, which must not keep the arrays alive.
        operands, call.operands = call.operands, []
        return self._step(call.name, call.model([y.dtype.name for y in likes]), operands, likes)

    def _step(
        self, name: str, model: Model, operands: Sequence[Recorded], likes: Sequence[Any]
    ) -> list[Recorded]:
        places = [x.place for x in operands]
        # Integers and booleans may decide the form of a later result.
        is_deferred = self._defers(operands) and all(y.dtype.name in ROUNDOFF for y in likes)
        exact = None if is_deferred else model.call(*map(self._tape.read, places))
        results = [self.new(exact and exact[i], like) for i, like in enumerate(likes)]
        made = [y.place for y in results]
        self._tape.add(self._tape.step(name, model, places, made), exact)
        return results

    def _into(
        self, out: Any, function: Any, arguments: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        target, *others = out if isinstance(out, tuple) else (out,)
        if others:
            raise self.refuse(f"np.{function.__name__} with several arrays in out")
        where = options.pop("where", True) if isinstance(function, np.ufunc) else True
        result = self.apply(function, *arguments, **options)
        self._assign(target, result if where is True else np.where(where, result, target))
        return target

    def _write(self, function: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> None:
        target, *rest = arguments
        if function is np.ndarray.__setitem__ and not trees.has_arrays(rest[0]):
            index = rest[0] if isinstance(rest[0], tuple) else (rest[0],)
            part = target[index if ... in index else (*index, ...)]
            if part.block is target.block:
                return self._assign(part, rest[1])
        call = _Call(function, arguments, options, writes=True)
        return self._assign(target, *self._call(call, [np.empty(target.shape, target.dtype)]))

    def _assign(self, target: Any, value: Any) -> None:
        if not isinstance(target, Recorded):
            advice = "Make that array with np.zeros_like"
            raise self.refuse("an assignment into a plain array", advice)
        source = self.cast(self._converted(np.asarray, value), target.dtype, copy=False)
        target.array[...] = source.array
        # NumPy drops the leading axes of length 1 that the target lacks.
        source = source.reshape(source.shape[max(source.ndim - target.ndim, 0) :])
        self._tape.copy(self.apply(np.broadcast_to, source, target.shape).place, target.place)


def _tried(call: _Call, small: Mapping[int, int]) -> tuple[Any, list[int]]:
    """Return a call's result at `small` lengths, unless it is a view, and the shape it suggests."""
    large = {length: own for own, length in small.items()}
    arrays = [np.zeros_like(x.array, shape=[small[n] for n in x.shape]) for x in call.operands]
    y = call.on(arrays, is_real=True)
    is_view = any(np.may_share_memory(x, y) for x in arrays)
    return None if is_view else y, [large[length] for length in np.shape(y)]


def _base(y: Any, operands: Sequence[Recorded]) -> Any:
    """Return the block of the operand that `y` is a view of, if there is one."""
    arrays = operands if isinstance(y, np.ndarray) else ()
    return next((x.block for x in arrays if np.may_share_memory(x.array, y)), None)


class _Call:
    """One call of a NumPy function, which can be made again on other arrays."""

    def __init__(
        self, function: Any, arguments: Sequence[Any], options: Any, writes: bool = False
    ) -> None:
        self._function, self._writes = function, writes
        self.name = f"np.{getattr(function, '__name__', 'reshape')}"
        self.operands: list[Recorded] = []
        self._given = tree_map(self._kept, (arguments, options), is_leaf=trees.is_array)

    def _kept(self, value: Any) -> Any:
        if isinstance(value, Recorded):
            self.operands.append(value)
            return _Operand(len(self.operands) - 1)
        if isinstance(value, slice):
            ends = (value.start, value.stop, value.step)
            return slice(*(end if end is None else operator.index(end) for end in ends))
        is_array = trees.is_array(value) and not isinstance(value, type | np.generic)
        return np.array(to_host(value)) if is_array else value

    def on(self, arrays: Sequence[Any], *, is_real: bool = False, c: Any = None) -> Any:
        def filled(value: Any) -> Any:
            if isinstance(value, _Operand):
                return arrays[value.index]
            if not is_real and isinstance(value, np.ndarray | np.generic):
                return widen(np.asarray(value))
            is_dtype = isinstance(value, np.dtype | type | str) and dtype_name(value) in ROUNDOFF
            return wide_dtype(str(dtype_name(value))) if is_dtype and not is_real else value

        arguments, options = tree_map(filled, self._given, is_leaf=trees.is_array)
        if self._writes:
            arguments = (np.copy(arguments[0]), *arguments[1:])
        if c and self._function in dispatch.MODELS:
            result = dispatch.call_function(c, self._function, arguments, options)
        else:
            result = self._function(*arguments, **options)
        return arguments[0] if self._writes else result

    def model(self, dtypes: Sequence[str]) -> Model:
        function = self._function
        # NumPy would compute a function of small integers in a narrow floating dtype.
        as_floats = isinstance(function, np.ufunc) and dtypes[0] in ROUNDOFF

        def wide(arrays: Sequence[Any]) -> Sequence[Any]:
            return [x.astype(float) if as_floats and x.dtype.kind in "biu" else x for x in arrays]

        def call(*arrays: np.ndarray) -> list[np.ndarray]:
            results = trees.flat(self.on(wide(arrays)))
            return [np.asarray(y, wide_dtype(d)) for y, d in zip(results, dtypes, strict=True)]

        def kind(c: Computation, _: Any, *arrays: Noisy) -> Sequence[Noisy]:
            return trees.flat(self.on(wide(arrays), c=c))

        if function in (np.empty, np.empty_like):
            return Model(lambda *xs: [np.zeros_like(y) for y in call(*xs)], kinds.unwritten)
        moves = function in moving.MODELS or function in UNROUNDED or isinstance(function, partial)
        return Model(call, kind, moves and function not in (np.arange, np.linspace))
