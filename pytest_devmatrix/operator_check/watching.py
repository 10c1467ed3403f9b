"""Seeing each operator that runs, and choosing the calls to judge."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Self

from ..core.private_names import check_names

check_names(
    {
        "torch:UntypedStorage._cdata": "",
        "torch:_C._current_autograd_node": "",
        "torch:_C._get_fp32_precision_getter": "",
        "torch:autograd._get_sequence_nr": "",
        "torch.nn:Module._wrapped_call_impl": "self",
        "torch.utils._python_dispatch:_disable_current_modes": "",
        "torch.utils._python_dispatch:_get_current_dispatch_mode": "",
        "torch.utils._python_dispatch:_get_current_dispatch_mode_stack": "",
        "torch.utils._python_dispatch:_pop_mode_temporarily": "",
    }
)

import torch  # noqa: E402
from torch._subclasses import FakeTensor  # noqa: E402
from torch.utils import _python_dispatch as modes  # noqa: E402

from ..cases.fresh_memory import give_back_memory  # noqa: E402
from ..core.arithmetic import remedy_of  # noqa: E402
from ..core.error_details import details_of  # noqa: E402
from ..core.running_cell import Allowance  # noqa: E402
from ..judge.front_ends.torch import models  # noqa: E402
from ..judge.front_ends.torch.operator import (  # noqa: E402
    arguments_of,
    dtype_of,
    is_inexact,
    name_of,
    tensors_in,
)
from . import switches  # noqa: E402
from .copies import CopiedCall  # noqa: E402
from .findings import NotJudgedError, Unjudged, WrongCall  # noqa: E402
from .judging import judge_call  # noqa: E402
from .places import Places, is_the_judge_s  # noqa: E402
from .references import has_kernel, require_reference  # noqa: E402
from .surroundings import Surroundings  # noqa: E402

TIMES = 3
"""How often calls with the same operator, shapes, strides, dtypes and options are judged."""

# A judged call leaves its arrays in cycles. Python's collector counts objects, not their sizes.
_MOST_UNCOLLECTED = 2**24

# These compute nothing: they allocate memory, or only tell PyTorch something.
_IDLE = models.UNWRITTEN.union(
    "alias detach detach_ is_pinned is_same_size is_set_to lift_fresh resize_ resize_as_".split(),  # noqa: SIM905
    ("set_", "record_stream", "_fused_sdp_choice", "_has_compatible_shallow_copy_type"),
)
_Tensor = torch.Tensor
_computing: dict[int, bool] = {}


class OperatorCheck:
    """A block in which each operator is judged. Only the innermost one judges, and none raises.

    Parameters
    ----------
    allowance
        Says for an operator's name, dtype and device how its bound is loosened, or gives ``None``
        if it is not to be judged.
    is_lowest
        Whether it goes below the dispatch modes that are on, so that they can end before it does.

    Attributes
    ----------
    wrong
        The calls that were wrong, in order. Of like calls it has the first.
    judged
        Counts the judged calls by operator, dtype and device.
    unjudged
        Counts the calls that could not be judged. Like calls count a few times at most.
    """

    def __init__(
        self, allowance: Callable[[str, str, Any], Allowance | None], *, is_lowest: bool = False
    ) -> None:
        self._is_lowest, self._uncollected = is_lowest, 0
        self.wrong: list[WrongCall] = []
        self.judged: Counter[tuple[str, str, Any]] = Counter()
        self.unjudged: Counter[Unjudged] = Counter()
        self.times: dict[Hashable, int] = {}
        """For each distinct call, how often it has been looked at."""
        self._allowance, self._mode, self._process = allowance, _Mode(self), os.getpid()
        self._wrong_calls: Counter[tuple[str, str, Any]] = Counter()
        self.places = Places()
        # A new thread has none of the state that PyTorch keeps while it dispatches an operator.
        self._thread = ThreadPoolExecutor(1, "devmatrix")

    def __enter__(self) -> Self:
        # The stack of modes is this thread's, so a block in another thread goes on judging.
        self._outer = [x for x in modes._get_current_dispatch_mode_stack() if isinstance(x, _Mode)]
        with _down_to(None if self._is_lowest else modes._get_current_dispatch_mode()):
            self._mode.__enter__()
        for mode in self._outer:
            mode.pauses += 1
        return self

    def __exit__(self, *error: object) -> None:
        for mode in self._outer:
            mode.pauses -= 1
        self._thread.shutdown(wait=False)
        # A fixture may have entered a mode of its own that outlasts this block.
        with _down_to(self._mode):
            self._mode.__exit__(None, None, None)

    def look_at(
        self, key: Hashable, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """Make a call, and judge it if that can be done."""
        run = partial(op, *args, **kwargs)
        if os.getpid() != self._process or is_the_judge_s():
            return run()
        name, arguments = name_of(op), arguments_of(op, args, kwargs)
        tensors = [*tensors_in([*arguments.values()])]
        devices = [arguments.get("device"), *(x.device for x in tensors)]
        device = next((x for x in devices if x and x.type != "cpu"), torch.device("cpu"))
        if device.type == "meta" or any(isinstance(x, FakeTensor) for x in tensors):
            return run()
        if _decomposes_on(op, device.type):
            with self._mode:
                return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        self.times[key] = self.times.get(key, 0) + 1
        try:
            require_reference(op, arguments, device.type)
            if device.type == "cuda" and torch.cuda.is_current_stream_capturing():
                raise NotJudgedError("captured in a graph")
            with modes._disable_current_modes():
                call, around = CopiedCall(op, args, kwargs), Surroundings.of(op, arguments)
        except NotJudgedError as reason:
            self.unjudged[Unjudged(name, str(reason))] += 1
            return run()
        result = run()
        try:
            if not any(isinstance(y, FakeTensor) for y in tensors_in(result)):
                with modes._disable_current_modes():
                    call.finish(result)
                damage = around.damage(op, arguments) if around else None
                dtype = _dtype([*tensors, *tensors_in(result)])
                if self._is_wrong(call, name, dtype, device, damage):
                    self.times[key] = TIMES
        except NotJudgedError as reason:
            self.unjudged[Unjudged(name, str(reason))] += 1
        self._uncollected += call.elements
        if self._uncollected > _MOST_UNCOLLECTED:
            self._uncollected = 0
            del call
            self._thread.submit(give_back_memory).result()
        return result

    def _is_wrong(
        self, call: CopiedCall, name: str, dtype: str, device: Any, damage: str | None
    ) -> bool:
        if (declared := self._allowance(name, dtype, device)) is None:
            raise NotJudgedError("a rule skips it")
        allowed = declared.arithmetic | switches.arithmetic_allowed(name, dtype, device.type)
        format = switches.format_allowed(name, dtype, device.type)
        work = partial(judge_call, call, replace(declared, arithmetic=allowed), format)
        error = AssertionError(damage) if damage else self._thread.submit(work).result()
        self.judged[name, dtype, device] += 1
        if error is not None:
            text, copies = self._thread.submit(lambda: (call.text, call.laid_out())).result()
            arguments = copies | call.devices
            pairs = zip(tensors_in([*arguments.values()]), call.were_on_the_host, strict=True)
            self._wrong_calls[name, dtype, device] += 1
            kept = arguments if self._wrong_calls[name, dtype, device] <= TIMES else None
            self.wrong.append(
                WrongCall(
                    *(name, dtype, device, *self.places.current(), f"{name}({text})", str(error)),
                    *(remedy_of(error), declared.arithmetic, call.op, kept),
                    frozenset(id(x) for x, was_there in pairs if was_there),
                    details_of(error).error_map,
                )
            )
        return error is not None


@contextmanager
def _down_to(mode: object) -> Iterator[None]:
    """Take the modes above this one off PyTorch's stack, for a while."""
    with ExitStack() as stack:
        while modes._get_current_dispatch_mode() is not mode:
            stack.enter_context(modes._pop_mode_temporarily())
        yield


class _Mode(modes.TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, check: OperatorCheck) -> None:
        super().__init__()
        self._check = check
        self.pauses = 0
        """How many blocks are open inside this one."""

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(
        self, op: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        check, kwargs = self._check, kwargs or {}
        if self.pauses:
            return op(*args, **kwargs)
        check.places.note()
        if types and any(map(_dispatches_itself, types)):
            # A subclass, such as DTensor, calls operators on plain tensors, which come here.
            return NotImplemented
        # An operator's own hash is slow, and PyTorch never frees one.
        if (computes := _computing.get(id(op))) is None:
            computes = _computing[id(op)] = _computes(op)
        if not computes:
            if isinstance(op, torch._ops.HigherOrderOperator):
                check.unjudged[Unjudged(op.name(), "takes a function")] += 1
            return op(*args, **kwargs)
        key = (id(op), _key(args), _key([*kwargs.items()]) if kwargs else None)
        if check.times.get(key, 0) >= TIMES:
            return op(*args, **kwargs)
        with torch._C.DisableTorchFunction():
            return check.look_at(key, op, args, kwargs)


def _key(values: Sequence[Any]) -> tuple[Hashable, ...]:
    """Return what makes calls alike. Every operator waits for this."""
    parts: list[Any] = []
    for x in values:
        if (kind := type(x)) is int:
            parts.append(x)
        elif kind is list and _INTEGERS.issuperset(map(type, x)):
            parts.append((*x,))
        elif kind is _Tensor or isinstance(x, _Tensor):
            try:
                parts += x.shape, x.stride(), x.dtype, x.is_cpu or x.device, x.is_conj()
            except RuntimeError:
                # It is sparse or nested.
                parts.append(x.dtype)
        elif isinstance(x, (list, tuple)):
            parts.append(_key(x))
        else:
            # The type counts, since 1, 1.0 and True are equal but promote a tensor differently.
            parts.append((x, kind) if isinstance(x, _OPTIONS) else kind)
    return tuple(parts)


_INTEGERS = {int}
_OPTIONS = (int, float, complex, str, torch.dtype, torch.device, torch.layout, torch.memory_format)


def _computes(op: Any) -> bool:
    if not isinstance(op, torch._ops.OpOverload) or op.namespace in ("prim", "profiler"):
        return False
    has_results = bool(op._schema.returns or op._schema.is_mutable)
    return has_results and name_of(op) not in _IDLE


def _dispatches_itself(kind: Any) -> bool:
    return kind is not FakeTensor and kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def _decomposes_on(op: Any, platform: str) -> bool:
    """Whether it only calls other operators. Such a one comes here only in inference mode."""
    key = torch._C._dispatch_key_for_device(platform)
    return has_kernel(op, "CompositeImplicitAutograd") and not has_kernel(op, key)


def _dtype(tensors: Sequence[Any]) -> str:
    """Return the dtype of a call's first floating tensor, or else of its first tensor."""
    dtypes = [x.dtype for x in tensors]
    return dtype_of(next(filter(is_inexact, dtypes), dtypes[0] if dtypes else torch.int64))
