"""Running a PyTorch reference on the host while it is recorded."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from ....core.dtypes import GROUPS
from ..tape import Tape
from .operator import dtype_of, is_inexact, map_tensors, tensors_in, widened
from .recorder import KEEP_TO_PYTORCH, Recorder

__tracebackhide__ = True

_LEAVING = frozenset(("numpy", "__array__", "__dlpack__", "data_ptr"))
# These read their data without calling an operator. Each has the place of that argument.
_FROM_DATA = {"as_tensor": 0, "asarray": 0, "new_tensor": 1, "tensor": 0}


def record(
    tape: Tape,
    function: Callable[..., Sequence[Any]],
    arrays: Sequence[np.ndarray],
    dtypes: Sequence[str],
) -> None:
    recorder, tensors = Recorder(tape), []
    with ExitStack() as stack:
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for x, dtype in zip(arrays, dtypes, strict=True):
            tensors.append(recorder.argument(x, getattr(torch, dtype)))
        if "torch._dynamo" in sys.modules:
            # A compiled reference must call its operators one by one.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        # Without oneDNN, PyTorch builds a recurrent layer from operators that we can follow.
        stack.callback(torch._C._set_mkldnn_enabled, torch._C._get_mkldnn_enabled())
        torch._C._set_mkldnn_enabled(False)
        with tape.recording():
            with _OnTheHost(recorder), recorder:
                results = function(*tensors)
            tape.results = [recorder.place(y) for y in results]


class _OnTheHost(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Keeps the reference on the CPU, and watches the ways out of PyTorch that use no operator."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name in ("tolist", "__float__"):
            with _disable_current_modes():
                values = self._recorder.escape(f"{name.strip('_')}()", args[0])
                return values.tolist() if name == "tolist" else float(values.item())
        if function is torch.autograd.grad and all(map(_has_edge, (*args[0], *args[1]))):
            return self._gradients(*args, **kwargs)
        if name in _LEAVING:
            self._leave(name, args[0])
        if name in ("__repr__", "__format__"):
            self._recorder.fill(args[0])
            with _disable_current_modes():
                return function(*args, **kwargs)
        if name in ("cuda", "xpu", "pin_memory"):
            return args[0]
        if name == "to" and len(args) > 1 and isinstance(args[1], str | int | torch.device):
            args = (args[0], "cpu", *args[2:])
        if kwargs.get("device") is not None and str(kwargs["device"]) != "meta":
            kwargs["device"] = "cpu"
        args = map_tensors(lambda x: x if x.is_cpu or x.is_meta else x.cpu(), args)
        result = function(*args, **kwargs)
        if name in _FROM_DATA:
            data = args[_FROM_DATA[name] :] or [kwargs.get("data", kwargs.get("obj"))]
            return _from_data(data[0], result)
        return result

    def _gradients(
        self, outputs: Any, inputs: Any, *, materialize_grads: bool = False, **options: Any
    ) -> tuple[Any, ...]:
        """Call ``autograd.grad`` so that this mode stays on in the reference's own `backward`.

        PyTorch turns it off for a call that has tensors, but not for one that has their edges.
        """
        edges = map_tensors(torch.autograd.graph.get_gradient_edge, (outputs, inputs))
        with self:
            found = torch.autograd.grad(*edges, **options)
        pairs = zip(inputs, found, strict=True)
        return tuple(
            torch.zeros_like(x) if g is None and materialize_grads else g for x, g in pairs
        )

    def _leave(self, name: str, x: Any) -> None:
        if is_inexact(x.dtype):
            raise self._recorder.refuse(f"Tensor.{name}", KEEP_TO_PYTORCH)
        if name != "data_ptr":
            with _disable_current_modes():
                self._recorder.escape(f"Tensor.{name}", x)
                self._recorder.share(x)


def _has_edge(x: Any) -> bool:
    """Whether it is a tensor in autograd's own graph, and not in one of ``torch.func``."""
    return bool(torch.is_tensor(x) and x.requires_grad and torch.func.debug_unwrap(x) is x)


def _from_data(data: Any, result: Any) -> Any:
    """Make the result of ``torch.tensor(data)`` again, so that the tape sees what was rounded."""
    is_half = dtype_of(result.dtype) in GROUPS["half"]
    has_tensors = isinstance(data, list | tuple) and next(tensors_in(data), None) is not None
    if not has_tensors and not (is_half and isinstance(data, list | tuple | float | int)):
        return result
    exact = torch.tensor(map_tensors(torch.Tensor.item, data), dtype=widened(result.dtype))
    return exact.to(result.dtype).requires_grad_(result.requires_grad)
