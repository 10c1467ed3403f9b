"""Writing JAX's primitives on a tape. Those that hold a program, such as a loop, are unrolled."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from traceback import FrameSummary
from typing import Any

import jax
import numpy as np
from jax.extend import core

from ....core.dtypes import DTYPES, GROUPS
from ...noise.deriving import UnboundedReferenceError, cannot_follow
from ...roundoff import ROUNDOFF
from ..casts import COPY, Model
from ..memory import Place, row_major, wide_dtype
from ..primitives import RANDOM_ADVICE
from ..tape import Tape
from . import models
from .formulas import ARITHMETIC, ELEMENTWISE
from .views import VIEWS, row

_PACKAGE = str(Path(__file__).parents[3])
_JAX = str(Path(jax.__file__).parent)
_RECORD = str(Path(__file__).with_name("tracing.py")), "record"

_RANDOM = ("random_", "rng_", "threefry", "philox")
_SILENT = ("debug_callback", "debug_print")
# For each primitive that only calls a program, the parameter that holds the program.
_CALLS = {
    **dict.fromkeys(("jit", "remat2", "composite", "eval_jaxpr", "xla_metadata_call"), "jaxpr"),
    **dict.fromkeys(("call", "closed_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
    "custom_vmap_call": "call",
    "remat_opt": "fwd_jaxpr",
}


def user_line(frames: Iterable[tuple[str, int, str]]) -> FrameSummary | None:
    """Return the first frame that is the reference's. Each has a file, a line and a function."""
    for file, line, function in frames:
        if (file, function) == _RECORD:
            break
        if not file.startswith((_JAX, _PACKAGE)):
            return FrameSummary(file, line, function, lookup_line=False)
    return None


def _line_of(source_info: Any) -> FrameSummary | None:
    frames = source_info.traceback.frames if source_info.traceback else ()
    return user_line((frame.file_name, frame.line_num, frame.function_name) for frame in frames)


class Interpreter:
    """Takes the places of a primitive's operands, and gives those of its results."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self._line: FrameSummary | None = None
        """The line that is running inside a jaxpr. Python's stack shows only the jaxpr's caller."""
        self._numbers: dict[int, float] = {}
        """The value in each buffer that holds one real constant."""
        self._lines: dict[Any, FrameSummary | None] = {}

    def _refuse(self, what: str, advice: str = "") -> UnboundedReferenceError:
        return (
            cannot_follow(what, advice, self._line)
            if self._line
            else self.tape.refuse(what, advice)
        )

    def constant(self, value: Any, aval: Any) -> Place:
        dtype = self._dtype(aval)
        if aval.dtype == jax.dtypes.float0:
            value = np.zeros(aval.shape)
        return self._constant(np.asarray(value).astype(dtype), dtype)

    def _constant(self, values: np.ndarray, dtype: str) -> Place:
        place, values = self.tape.place(values.shape, dtype), values.astype(wide_dtype(dtype))
        self.tape.constant(place, values)
        if values.dtype.kind == "f" and not values.ndim:
            self._numbers[place.buffer.number] = float(values)
        return place

    def _dtype(self, aval: Any) -> str:
        if not isinstance(aval, jax.core.ShapedArray):
            raise self._refuse(f"a value of type {aval}", "Keep to plain arrays")
        if jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key):
            raise self._refuse("jax.random, which draws random numbers", RANDOM_ADVICE)
        # The gradient of an integer has a dtype that holds nothing.
        name = "bool" if aval.dtype == jax.dtypes.float0 else str(aval.dtype.name)
        if name not in DTYPES:
            raise self._refuse(f"an array of {name}")
        return name

    def apply(
        self, primitive: Any, operands: list[Place], params: Mapping[str, Any], avals: Sequence[Any]
    ) -> list[Place]:
        name = primitive.name
        if name in _CALLS:
            return self._run(params[_CALLS[name]], operands, is_cached=name == "jit")
        if name in ("scan", "while", "cond", "custom_linear_solve"):
            results: list[Place] = getattr(self, f"_{name}")(operands, avals, **params)
            return results
        if name in _SILENT:
            return []
        if name.startswith(_RANDOM):
            raise self._refuse("jax.random, which draws random numbers", RANDOM_ADVICE)
        forms = [(tuple(aval.shape), self._dtype(aval)) for aval in avals]
        if name in VIEWS:
            return VIEWS[name](*operands, **params)
        if name == "reshape":
            return [self._reshape(operands[0], forms[0][0], params["dimensions"])]
        if name == "convert_element_type":
            return [self.cast(operands[0], forms[0][1])]
        if name == "iota":
            return [self._iota(*forms[0], params["dimension"])]
        if name in ("empty", "empty2"):
            return self._add(name, models.unwritten(*forms[0]), [], [self.tape.place(*forms[0])])
        if name == "select_and_scatter_add":
            operands = [operands[0], *self._step(name, models.RANKS, operands[1:], "int64")]
        return self._compute(primitive, operands, params, forms)

    def _compute(
        self,
        primitive: Any,
        operands: list[Place],
        params: Mapping[str, Any],
        forms: Sequence[tuple[tuple[int, ...], str]],
    ) -> list[Place]:
        name = primitive.name
        if name in ARITHMETIC:
            operands = [self._as_written(x) for x in operands]
        numbers = self._numbers_among(operands, forms[0][0]) if name in ELEMENTWISE else {}
        model = models.of(primitive, params, operands, [dtype for _, dtype in forms], numbers)
        if model is None:
            raise self._refuse(f"JAX's primitive {name}", "Write it with simpler functions")
        operands = [x for i, x in enumerate(operands) if i not in numbers]
        if name == "conv_general_dilated" and params["dimension_numbers"].out_spec[0]:
            # Under its own name, blocks would be cut along its first axis.
            name += ", with its batch on a later axis"
        if forms[0][1] in GROUPS["float8"] and not model.moves:
            (y,) = self._step(name, model, operands, "float32", forms[0][0])
            return [self.cast(y, forms[0][1])]
        return self._add(name, model, operands, [self.tape.place(*form) for form in forms])

    def _numbers_among(self, operands: Sequence[Place], shape: tuple[int, ...]) -> dict[int, float]:
        """Return the constants among the operands, by place, if an array has the result's shape.

        The error model knows more of a number than of an array, such as that halving is exact.
        """
        buffers = [x.buffer.number for x in operands]
        numbers = {
            i: self._numbers[each] for i, each in enumerate(buffers) if each in self._numbers
        }
        has_array = any(i not in numbers and x.shape == shape for i, x in enumerate(operands))
        return numbers if has_array else {}

    def _step(
        self, name: str, model: Model, operands: list[Place], dtype: str, shape: Any = None
    ) -> list[Place]:
        """Add a step with one result, which by default has its first operand's shape."""
        result = self.tape.place(operands[0].shape if shape is None else shape, dtype)
        return self._add(name, model, operands, [result])

    def _add(
        self, name: str, model: Model, operands: list[Place], results: list[Place]
    ) -> list[Place]:
        step = self.tape.step(name, model, operands, results)
        self.tape.add(replace(step, line=self._line) if self._line else step)
        return results

    def _as_written(self, x: Place) -> Place:
        """Return a 16-bit constant as the shortest decimal that rounds to it, cast to its dtype.

        JAX rounds the 0.1 in ``x * 0.1`` while it traces, and a kernel need not round it.
        """
        number = self._numbers.get(x.buffer.number)
        if number is None or x.dtype not in GROUPS["half"] or not math.isfinite(number):
            return x
        candidates = (float(f"{number:.{digits}g}") for digits in range(3, 18))
        written = next(y for y in candidates if float(np.array(y, x.dtype)) == number)
        if written == number or math.frexp(number)[0] in (0.5, -0.5) or number.is_integer():
            return x
        return replace(
            x, buffer=self.cast(self._constant(np.array(written), "float32"), x.dtype).buffer
        )

    def cast(self, x: Place, dtype: str) -> Place:
        if x.dtype == dtype:
            return x
        number = self._numbers.get(x.buffer.number)
        is_real = number is not None and dtype in GROUPS["floating"] and not x.shape
        if is_real and (dtype not in GROUPS["half"] or float(np.array(number, dtype)) == number):
            return self._constant(np.array(number, dtype), dtype)
        return self._step("astype", models.conversion(x.dtype, dtype), [x], dtype)[0]

    def _reshape(self, x: Place, shape: tuple[int, ...], dimensions: Any) -> Place:
        if dimensions is not None:
            (x,) = VIEWS["transpose"](x, permutation=dimensions)
        if x.strides != row_major(x.shape):
            (x,) = self._step("reshape", COPY, [x], x.dtype)
        return replace(x, shape=shape, strides=row_major(shape))

    def _iota(self, shape: tuple[int, ...], dtype: str, dimension: int) -> Place:
        counts = self._constant(
            np.arange(shape[dimension]), "int64" if dtype in ROUNDOFF else dtype
        )
        spread = VIEWS["broadcast_in_dim"]
        return spread(self.cast(counts, dtype), shape=shape, broadcast_dimensions=[dimension])[0]

    def _run(self, program: Any, operands: Sequence[Place], is_cached: bool = False) -> list[Place]:
        """Record a jaxpr. One that JAX has cached names the lines of whoever called it first."""
        jaxpr, outer = getattr(program, "jaxpr", program), self._line
        given = zip(jaxpr.constvars, getattr(program, "consts", ()), strict=True)
        places = {variable: self.constant(x, variable.aval) for variable, x in given}
        places.update(zip(jaxpr.invars, operands, strict=True))
        is_jax_s = is_cached and _JAX in (jaxpr.debug_info.func_src_info or _JAX)

        def read(x: Any) -> Place:
            return self.constant(x.val, x.aval) if isinstance(x, core.Literal) else places[x]

        for equation in jaxpr.eqns:
            if not is_jax_s and equation not in self._lines:
                self._lines[equation] = _line_of(equation.source_info)
            self._line = self._lines.get(equation) or outer
            avals, inputs = [y.aval for y in equation.outvars], [*map(read, equation.invars)]
            results = self.apply(equation.primitive, inputs, equation.params, avals)
            places.update(zip(equation.outvars, results, strict=True))
        self._line = outer
        return [*map(read, jaxpr.outvars)]

    def _scan(
        self,
        operands: list[Place],
        avals: Any,
        jaxpr: Any,
        length: int,
        reverse: bool,
        **params: Any,
    ) -> list[Place]:
        # JAX 0.10 counts the kinds of operand, and later releases keep a tree of them.
        if "num_carry" in params:
            fixed, carried = params["num_consts"], params["num_carry"]
        else:
            fixed, carried, _ = (len(list(x)) for x in params["ft_in"].update(operands).unpack())
        carry, rows = operands[fixed : fixed + carried], []
        for index in range(length)[:: -1 if reverse else 1]:
            inputs = [row(x, index) for x in operands[fixed + carried :]]
            results = self._run(jaxpr, [*operands[:fixed], *carry, *inputs])
            carry = results[:carried]
            rows.append(results[carried:])
        stacks = []
        for place, aval in enumerate(avals[carried:]):
            column = [each[place] for each in rows[:: -1 if reverse else 1]]
            if column:
                stacks += self._step("scan", models.STACK, column, column[0].dtype, aval.shape)
            else:
                stacks.append(self.constant(np.zeros(aval.shape), aval))
        return [*carry, *stacks]

    def _while(
        self,
        operands: list[Place],
        avals: Any,
        cond_jaxpr: Any,
        cond_nconsts: int,
        body_jaxpr: Any,
        body_nconsts: int,
        **_: Any,
    ) -> list[Place]:
        start = cond_nconsts + body_nconsts
        carry = operands[start:]
        while True:
            (goes_on,) = self._run(cond_jaxpr, [*operands[:cond_nconsts], *carry])
            if not (mask := self.tape.escape("while_loop", goes_on, self._line)).any():
                return carry
            new = self._run(body_jaxpr, [*operands[cond_nconsts:start], *carry])
            if not mask.all():
                # Under vmap, each item of the batch stops in its own time.
                new = [
                    self._step("while_loop", models.where(mask), [y, x], x.dtype)[0]
                    for y, x in zip(new, carry, strict=True)
                ]
            carry = new

    def _cond(self, operands: list[Place], avals: Any, branches: Any, **_: Any) -> list[Place]:
        index = int(self.tape.escape("cond", operands[0], self._line))
        return self._run(branches[index], operands[1:])

    def _custom_linear_solve(
        self, operands: list[Place], avals: Any, const_lengths: Any, jaxprs: Any
    ) -> list[Place]:
        start = const_lengths.matvec + const_lengths.vecmat
        own = operands[start : start + const_lengths.solve]
        return self._run(jaxprs.solve, [*own, *operands[sum(const_lengths) :]])
