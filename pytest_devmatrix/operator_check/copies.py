"""One call of an operator, with copies on the CPU of what it was given and of what it made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from ..core.dtypes import DTYPES
from ..judge.front_ends.torch.operator import arguments_of, dtype_of, map_tensors, tensors_in
from .findings import NotJudgedError

MOST_ELEMENTS = 2**26
"""In the tensors that a call is given, and again in those that it makes."""

_CPU = torch.device("cpu")


@dataclass(frozen=True, slots=True, eq=False)
class Copy:
    """A tensor's values in a contiguous tensor on the CPU, and how the tensor itself lies."""

    values: Any
    strides: tuple[int, ...]
    fills_storage: bool
    memory: int
    """The same for tensors that may overlap; see `memory_of`."""

    @classmethod
    def of(cls, x: Any) -> Copy:
        values = torch.empty(x.shape, dtype=x.dtype, device=_CPU).copy_(x)
        is_whole = x.untyped_storage().nbytes() == values.nbytes and 0 not in x.stride()
        return cls(values, x.stride(), is_whole, memory_of(x))

    @property
    def is_contiguous(self) -> bool:
        like = torch.empty_strided(self.values.shape, self.strides, device="meta")
        return bool(like.is_contiguous())

    def laid_out(self) -> Any:
        """Return a tensor on the CPU with these values and strides."""
        x = torch.empty_strided(self.values.shape, self.strides, dtype=self.values.dtype)
        # PyTorch refuses to write into a broadcast, so this writes each of its elements once.
        once = tuple(slice(None) if stride else slice(1) for stride in self.strides)
        x[once] = self.values[once]
        return x


def memory_of(x: Any) -> int:
    """Return the identity of a tensor's storage. Some devices give a view one of its own."""
    has_base = x._base is not None and x._base.layout == torch.strided
    return int((x._base if has_base else x).untyped_storage()._cdata)


def require_plain(value: Any) -> int:
    """Count the elements of some tensors. Refuse those that are not plain, or too large."""
    tensors = [*tensors_in(value)]
    for x in tensors:
        if x.is_nested or x.layout != torch.strided:
            raise NotJudgedError("sparse or nested")
        if dtype_of(x.dtype) not in DTYPES:
            raise NotJudgedError(dtype_of(x.dtype))
    if (elements := sum(int(x.numel()) for x in tensors)) > MOST_ELEMENTS:
        raise NotJudgedError("too large")
    return elements


def _copies(tensors: Sequence[Any]) -> dict[int, Copy]:
    # Reading the device waits for it, and so for a copy to the CPU that did not block.
    ordered = sorted({id(x): x for x in tensors}.values(), key=lambda x: x.is_cpu)
    return {id(x): Copy.of(x) for x in ordered}


class CopiedCall:
    """Make one before the operator runs, and then call `finish`.

    Attributes
    ----------
    arguments
        By name, with the values of each tensor in its place, and the CPU for each device.
    before, after
        The copies of each of those tensors, by the ``id`` of its values in `arguments`.
    returned
        What the operator returned, with the values of each tensor in its place.
    first_result
        The copy of the first tensor among those, if there is one.
    """

    def __init__(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.op, self._given = op, arguments_of(op, args, kwargs)
        self._tensors = [*tensors_in([*self._given.values()])]
        self.elements = require_plain(self._tensors)
        self.were_on_the_host = [x.is_cpu for x in self._tensors]
        self._before = _copies(self._tensors)

    def finish(self, result: Any) -> None:
        self.elements += require_plain(result)
        before, after = self._before, _copies([*self._tensors, *tensors_in(result)])
        outs = [self._given[x.name] for x in self.op._schema.arguments if x.is_out]
        inputs = [self._given.get(x.name) for x in self.op._schema.arguments if not x.is_out]
        for key in {*map(id, tensors_in(outs))}.difference(map(id, tensors_in(inputs))):
            # The operator may have resized it, and what it held before does not count.
            before[key] = replace(after[key], values=torch.zeros_like(after[key].values))

        def on_cpu(name: str, value: Any) -> Any:
            if isinstance(value, torch.device):
                return _CPU
            is_pinning = name == "pin_memory" and value
            return False if is_pinning else map_tensors(lambda x: before[id(x)].values, value)

        self.arguments = {name: on_cpu(name, value) for name, value in self._given.items()}
        self.before = {id(copy.values): copy for copy in before.values()}
        self.after = {id(copy.values): after[key] for key, copy in before.items()}
        self.returned = map_tensors(lambda y: after[id(y)].values, result)
        self.first_result = next((after[id(y)] for y in tensors_in(result)), None)
        del self._tensors

    def laid_out(self) -> dict[str, Any]:
        """Return new copies of `arguments`, with the device's strides."""
        made = {key: copy.laid_out() for key, copy in self.before.items()}
        return {k: map_tensors(lambda x: made[id(x)], v) for k, v in self.arguments.items()}

    @property
    def devices(self) -> dict[str, Any]:
        """The arguments that name a device, as they were given."""
        return {name: x for name, x in self._given.items() if isinstance(x, torch.device)}

    def arguments_after(self) -> dict[str, Any]:
        """Return the arguments with the values that the call left in them."""
        return {
            name: map_tensors(lambda x: self.after[id(x)].values, value)
            for name, value in self.arguments.items()
        }

    @property
    def text(self) -> str:
        """The arguments that are not at their defaults, as a message shows them."""

        def show(value: Any) -> str:
            if isinstance(value, list | tuple):
                more = ["..."] if len(value) > 8 else []
                return f"[{', '.join([*map(show, value[:8]), *more])}]"
            if not torch.is_tensor(value):
                return str(value).removeprefix("torch.")
            copy = self.before[id(value)]
            layout = "" if copy.is_contiguous else f" with strides {list(copy.strides)}"
            return f"{dtype_of(value.dtype)}{list(value.shape)}{layout}"

        defaults = arguments_of(self.op, (), {})
        return ", ".join(
            f"{name}={show(value)}"
            for name, value in (self.arguments | self.devices).items()
            if [*tensors_in(value)] or value != defaults.get(name)
        )
