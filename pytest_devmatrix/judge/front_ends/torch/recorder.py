"""Writing the operators that a PyTorch reference calls on a tape.

The reference gets ordinary tensors of the real dtypes, so PyTorch itself settles each result's
dtype, strides and aliases. The values that count are the tape's, which lie at the same offsets in a
buffer for each storage. A view therefore needs no step, and writing through one changes its base.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils.weak import WeakIdKeyDictionary

from ....core.dtypes import DTYPES
from ....core.garbage_collector import collector_paused
from ...noise import kinds
from ..blocks.graph import LARGE
from ..casts import Model
from ..memory import Buffer, Place, wide_dtype
from ..primitives import RANDOM_ADVICE, reinterpreted
from ..tape import Tape
from . import models, rewrites
from .forms import agreeing, form_of_result, real_result
from .operator import (
    Operator,
    arguments_of,
    dtype_of,
    is_inexact,
    map_tensors,
    name_of,
    tensor_of,
    tensors_in,
    widened,
)

__tracebackhide__ = True

KEEP_TO_PYTORCH = "Keep to PyTorch's own operators"

# Their schemas do not say that they give views.
_VIEWS = frozenset("_unsafe_view unsafe_split unsafe_split_with_sizes lift".split())  # noqa: SIM905


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self.tape, self.refuse = tape, tape.refuse
        self._buffers: dict[Any, Buffer] = WeakIdKeyDictionary()
        self._callers: set[int] = set()
        """The buffers of tensors that existed before the call, which must stay as they are."""
        self._shared: set[int] = set()
        """The buffers of tensors whose memory NumPy may read or write without our seeing it."""
        self._unwritten: set[int] = set()
        """The buffers from ``empty`` that no operator has written to. Their tensors hold zeros."""
        self._hollow: set[int] = set()
        """The buffers whose tensors have only a form, since the tape has deferred their values."""
        self._reinterpreted: set[int] = set()
        self._decomposing: list[Any] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise PyTorch imports its compiler, which takes seconds, to keep it out of this mode.
        return False

    def argument(self, values: np.ndarray, dtype: Any) -> Any:
        """Return the tensor that the reference gets for an argument."""
        is_hollow = values.size > LARGE and dtype.is_floating_point
        if is_hollow:
            x = torch.empty(values.shape, dtype=dtype)
        else:
            x = tensor_of(values).to(dtype, copy=True).contiguous()
        self.tape.argument(place := self.new_place(x), values)
        if is_hollow:
            self._hollow.add(place.buffer.number)
        return x

    def new_place(self, x: Any) -> Place:
        storage = x.untyped_storage()
        buffer = self.tape.buffer(storage.nbytes() // x.element_size(), dtype_of(x.dtype))
        self._buffers[storage] = buffer
        self.tape.free_with(storage, buffer)
        return self.place(x)

    def _require_dense(self, x: Any) -> None:
        if x.layout != torch.strided or x.is_nested or dtype_of(x.dtype) not in DTYPES:
            form = x.dtype if x.layout == torch.strided and not x.is_nested else x.layout
            raise self.refuse(
                f"a tensor of {form}", "Keep to dense tensors, and give bits as uint8"
            )

    def place(self, x: Any) -> Place:
        """Return where `x` lies on the tape. A tensor that it has not met becomes a constant."""
        self._require_dense(x)
        if x.untyped_storage() not in self._buffers:
            self._constant(x)
            self._callers.add(self._buffers[x.untyped_storage()].number)
        elif self._buffers[x.untyped_storage()].number in self._unwritten:
            self._note_filling(x)
        buffer, dtype = self._buffers[x.untyped_storage()], dtype_of(x.dtype)
        where = (tuple(x.shape), x.stride(), x.storage_offset())
        place = Place(buffer, dtype, *where, x.is_conj(), x.is_neg())
        if buffer.number in self._shared and not np.array_equal(
            _values_of(x), self.tape.read(place), equal_nan=True
        ):
            raise self.refuse("a tensor whose memory was changed through NumPy", "Copy it")
        return place

    def fill(self, x: Any) -> None:
        """Give a tensor its values, if it has only a form."""
        if (buffer := self._buffers.get(x.untyped_storage())) and buffer.number in self._hollow:
            self._hollow.remove(buffer.number)
            whole = _whole_storage(x)
            with _disable_current_modes(), torch._C.DisableTorchFunction():
                whole.copy_(tensor_of(self.tape.read(self.place(whole))))

    def share(self, x: Any) -> None:
        self.fill(x)
        number = self.place(x).buffer.number
        # The memory of the caller's tensors is never written, so it may differ from the tape's.
        self._shared |= {number} - self._callers

    def _constant(self, x: Any) -> None:
        whole = _whole_storage(x)
        self.tape.constant(self.new_place(whole), _values_of(whole))

    def _note_filling(self, x: Any) -> None:
        """PyTorch's C++ makes a tensor of lengths by writing into the memory of an empty one."""
        if (values := _values_of(_whole_storage(x))).any():
            if np.any(values != values.round()):
                raise self.refuse("a tensor that no operator has filled", KEEP_TO_PYTORCH)
            self._constant(x)

    def escape(self, name: str, x: Any) -> np.ndarray:
        return self.tape.escape(name, self.place(x))

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        # The function mode is still on if the operator came from TorchScript or ``from_numpy``.
        with torch._C.DisableTorchFunction():
            return self._record(op, args, kwargs or {})

    def _record(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = name_of(op)
        if op.namespace == "prims":
            return self._inside(op, op.impl_aten, args, kwargs)
        if composite := rewrites.composite(op):
            return self._inside(op, composite, args, kwargs)
        if name == "lift_fresh":
            is_numpy_s = not args[0].untyped_storage().resizable()
            self._constant(args[0])
            if is_numpy_s:
                self.share(args[0])
        if name == "_conj" and isinstance(args[0], complex):
            # Autograd conjugates the number in ``z * 1j`` as if it were a tensor.
            return torch.tensor(args[0].conjugate(), dtype=torch.complex128)
        if name == "_local_scalar_dense":
            return self.escape("item()", args[0]).item()
        if op is torch.ops.aten.view.dtype and args[0].dtype != args[1]:
            return self._reinterpret(*args)
        if op.is_view or name in _VIEWS or torch.Tag.inplace_view in op.tags:
            return self._view(op, args, kwargs)
        arguments = arguments_of(op, args, kwargs)
        if rewrite := rewrites.find(op, arguments):
            return self._inside(op, rewrite, (), arguments)
        if torch.Tag.nondeterministic_seeded in op.tags:
            raise self.refuse(f"{op}, which draws random numbers", RANDOM_ADVICE)
        if name == "copy_":
            return self._copy(args[0], args[1])
        if not models.is_primitive(op) and op not in self._decomposing:
            for decomposition in rewrites.decompositions(op):
                result = self._inside(op, decomposition, args, kwargs)
                if result is not NotImplemented:
                    return result if op._schema.is_mutable else self._apart(result, args)
        if (op.namespace != "aten" and op not in rewrites.TAKEN_WHOLE) or op._schema.is_mutable:
            raise self.refuse(str(op), "Write it with simpler operators")
        return self._step(op, arguments)

    def _inside(
        self, op: Any, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """Call a function that spells `op` with other operators, and record those."""
        self._decomposing.append(op)
        try:
            # PyTorch's decompositions import its compiler, which the collector would scan in vain.
            with self, warnings.catch_warnings(action="ignore"), collector_paused():
                return function(*args, **kwargs)
        finally:
            self._decomposing.pop()

    def _apart(self, result: Any, args: Sequence[Any]) -> Any:
        """Return a decomposition's result in memory of its own, as the operator's would be."""
        given = {x.untyped_storage()._cdata for x in tensors_in(args)}
        with self:
            return map_tensors(
                lambda y: y.clone() if y.untyped_storage()._cdata in given else y, result
            )

    def _view(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        before, nbytes = self.place(args[0]), args[0].untyped_storage().nbytes()
        try:
            result = op(*args, **kwargs)
        except RuntimeError:
            if name_of(op) == "as_strided":
                raise self.refuse(f"{op} beyond the tensor's own elements") from None
            raise
        if any(y.untyped_storage() not in self._buffers for y in tensors_in(result)):
            raise self.refuse(str(op))
        if name_of(op).startswith("resize") and args[0].untyped_storage().nbytes() != nbytes:
            if before.buffer.nbytes:
                raise self.refuse(f"{op} of a tensor that has elements", "Make a new tensor")
            place = self.new_place(result)
            self.tape.constant(place, np.zeros(place.shape, wide_dtype(place.dtype)))
        return result

    def _reinterpret(self, x: Any, dtype: Any) -> Any:
        """Read the bits of `x` as another dtype. The result is a copy, so neither may change."""
        real, operand = x.dtype, self.place(x)
        self.fill(x)

        def call(values: np.ndarray) -> list[np.ndarray]:
            bits = tensor_of(values).to(real).contiguous().view(dtype)
            return [bits.to(widened(dtype)).numpy()]

        result = x.view(dtype).clone()
        place = self.new_place(result)
        self._reinterpreted |= {operand.buffer.number, place.buffer.number}
        self.tape.add(self.tape.step("view", Model(call, reinterpreted), [operand], [place]))
        return result

    def _copy(self, target: Any, source: Any) -> Any:
        place = self.place(target)
        if place.buffer.number in self._reinterpreted:
            raise self.refuse("a change to a tensor that is also viewed as another dtype")
        if place.buffer.number in self._shared:
            raise self.refuse("a change to a tensor that shares memory with NumPy", "Clone it")
        with self:
            source = torch.as_tensor(source).to(target.dtype).expand(target.shape)
        self.tape.copy(read := self.place(source), place)
        self._unwritten.discard(place.buffer.number)
        if place.buffer.number in self._callers:
            return target
        if read.buffer.number in self._hollow:
            self._hollow.add(place.buffer.number)
        else:
            target.copy_(source.clone())
        return target

    def _step(self, op: Any, arguments: Mapping[str, Any]) -> Any:
        operator = Operator(op, arguments, models.unread(op, arguments))
        operands = [self.place(x) for x in operator.tensors]
        is_inexact_call = any(is_inexact(x.dtype) for x in operator.tensors)
        form = (
            form_of_result(op, arguments) if self.tape.defers(x.buffer for x in operands) else None
        )
        for x in operator.tensors if form is None and self._hollow else ():
            self.fill(x)
        result, has_values = real_result(op, arguments) if form is None else (form, False)
        if not (real := list(tensors_in(result))):
            return operator.returned(*map(self.tape.read, operands))
        for y in real:
            self._require_dense(y)
        operator.set_results([dtype_of(y.dtype) for y in real])
        if not is_inexact_call and is_inexact(real[0].dtype):
            operator.widen_results()
        model = models.of(operator, operands)
        if form is not None:
            results = [self.new_place(y) for y in real]
            self._hollow.update(y.buffer.number for y in results)
            self.tape.add(self.tape.step(str(op), model, operands, results))
            return form
        values = [self.tape.read(x) for x in operands]
        try:
            exact = model.call(*values)
        except RuntimeError as error:
            raise self.refuse(f"{op}, which PyTorch cannot run in float64: {error}") from error
        made = iter(map(partial(agreeing, has_values), real, exact))
        result = map_tensors(lambda _: next(made), result)
        results = [self.new_place(y) for y in tensors_in(result)]
        self.tape.add(self.tape.step(str(op), model, operands, results), exact)
        if model.kind is kinds.unwritten and result.is_cpu:
            result.untyped_storage().fill_(0)
            self._unwritten.add(results[0].buffer.number)
        return result


def _whole_storage(x: Any) -> Any:
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        return torch.empty(0, dtype=x.dtype, device=x.device).set_(x.untyped_storage())


def _values_of(x: Any) -> Any:
    """Return a copy of what a tensor really holds, in double precision."""
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        return x.detach().cpu().to(widened(x.dtype), copy=True).numpy(force=True)
