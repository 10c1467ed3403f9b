"""Running a JAX reference on tracers that have values.

Each primitive is recorded as soon as the reference asks for it, and not staged. So Python can read
a length or a mask, as it can when JAX runs eagerly.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from traceback import walk_tb
from typing import Any

import jax
import numpy as np
from jax.extend import core

from ....core.dtypes import NARROWED
from ....devices.host import needs_64_bits
from ...noise.deriving import cannot_follow
from ...roundoff import ROUNDOFF
from ..memory import Place
from ..tape import Tape
from .interpreter import Interpreter, user_line

_OLDEST = (0, 10)
_LEFT_BEHIND = (
    "an array that an earlier call of the reference left behind",
    "Keep no cache of arrays",
)
_KEEP_TO_JAX = "Keep to JAX's own functions"


def record(
    tape: Tape,
    function: Callable[..., Sequence[Any]],
    arrays: Sequence[np.ndarray],
    dtypes: Sequence[str],
) -> None:
    if jax.__version_info__ < _OLDEST:
        raise ImportError(f"a reference in JAX needs jax 0.10 or later, not {jax.__version__}")
    trace, tracers = _Trace(tape), []
    # The mode stays as the user has it, unless the arguments need 64 bits.
    is_integer_op = "int64" in dtypes and ROUNDOFF.keys().isdisjoint(dtypes)
    is_64_bit = jax.enable_x64.value or is_integer_op or any(map(needs_64_bits, arrays, dtypes))
    for x, given in zip(arrays, dtypes, strict=True):
        tape.argument(place := tape.place(x.shape, given), x)
        dtype = given if is_64_bit else NARROWED.get(given, given)
        aval = jax.core.ShapedArray(x.shape, np.dtype(dtype))
        tracers.append(_Tracer(trace, aval, trace.interpreter.cast(place, dtype)))
    try:
        with tape.recording(), jax.enable_x64(is_64_bit), core.set_current_trace(trace):
            tape.results = [trace.place(y) for y in function(*tracers)]
    except jax.errors.UnexpectedTracerError as error:
        raise cannot_follow(*_LEFT_BEHIND, _line_in(error)) from error
    except (
        jax.errors.ConcretizationTypeError,
        jax.errors.NonConcreteBooleanIndexError,
        jax.errors.TracerArrayConversionError,
    ) as error:
        what = f"a value that Python needs while JAX traces ({str(error).splitlines()[0]})"
        raise cannot_follow(what, _KEEP_TO_JAX, _line_in(error)) from error
    finally:
        trace.invalidate()


def _line_in(error: BaseException) -> Any:
    frames = [(frame.f_code, line) for frame, line in walk_tb(error.__traceback__)]
    return user_line((code.co_filename, line, code.co_name) for code, line in frames[::-1])


class _Tracer(jax.core.Tracer):  # type: ignore[misc]
    """An array of the reference. Its values are on the tape."""

    __slots__ = ("owner", "place")

    def __init__(self, trace: _Trace, aval: Any, place: Place) -> None:
        super().__init__(trace, aval)
        self.owner, self.place = trace, place

    def _read(self, name: str) -> np.ndarray:
        values: np.ndarray = self.owner.tape.escape(name, self.place)
        return values

    def to_concrete_value(self) -> np.ndarray | None:
        """JAX asks for this where a value decides a shape, as a boolean mask does."""
        return None if self.place.dtype in ROUNDOFF else self._read("a concrete value")

    def __array__(self, dtype: Any = None, context: Any = None, copy: Any = None) -> np.ndarray:
        if self.place.dtype in ROUNDOFF:
            raise self.owner.tape.refuse("a conversion to NumPy", _KEEP_TO_JAX)
        return np.array(self._read("a conversion to NumPy"), dtype)

    def __bool__(self) -> bool:
        return bool(self.astype(bool)._read("bool()"))

    def __int__(self) -> int:
        return int((self.astype(int) if self.place.dtype in ROUNDOFF else self)._read("int()"))

    def __float__(self) -> float:
        return float(self._read("float()"))

    def __complex__(self) -> complex:
        return complex(self._read("complex()"))

    def item(self, *index: int) -> Any:
        return self._read("item()").item(*index)

    def tolist(self) -> Any:
        return self._read("tolist()").tolist()

    def block_until_ready(self) -> _Tracer:
        return self

    @property
    def device(self) -> Any:
        return jax.devices()[0]


class _Trace(jax.core.Trace):  # type: ignore[misc]
    """Hands each primitive to the interpreter. Autodiff has used any custom rule before this."""

    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self.tape, self.interpreter = tape, Interpreter(tape)

    def place(self, x: Any) -> Place:
        if not isinstance(x, _Tracer):
            return self.interpreter.constant(x, jax.typeof(x))
        if x.owner is not self:
            raise self.tape.refuse(*_LEFT_BEHIND)
        return x.place

    def stage_value(self, x: Any) -> _Tracer:
        return x if isinstance(x, _Tracer) else _Tracer(self, jax.typeof(x), self.place(x))

    def process_primitive(
        self, primitive: Any, arguments: Sequence[Any], params: Mapping[str, Any], /
    ) -> Any:
        avals, _ = primitive.abstract_eval(*map(jax.typeof, arguments), **params)
        avals = avals if primitive.multiple_results else [avals]
        with jax.core.eval_context():
            places = self.interpreter.apply(primitive, [*map(self.place, arguments)], params, avals)
        results = [_Tracer(self, *each) for each in zip(avals, places, strict=True)]
        return results if primitive.multiple_results else results[0]

    def process_call(self, primitive: Any, function: Any, arguments: Any, params: Any, /) -> Any:
        with core.set_current_trace(self):
            return function.call_wrapped(*arguments)

    def process_custom_jvp_call(
        self, primitive: Any, function: Any, jvp: Any, arguments: Any, /, **params: Any
    ) -> Any:
        return self.process_call(primitive, function, arguments, params)

    def process_custom_vjp_call(
        self, primitive: Any, function: Any, fwd: Any, bwd: Any, arguments: Any, /, **params: Any
    ) -> Any:
        return self.process_call(primitive, function, arguments, params)

    def process_shard_map(self, *arguments: Any, **params: Any) -> Any:
        raise self.tape.refuse("shard_map", "Write the reference for one device")
