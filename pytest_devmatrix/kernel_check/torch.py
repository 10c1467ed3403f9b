"""PyTorch's tensors, modules and autograd, for `check_kernel`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from ..cases.draw import View
from ..devices import Device
from .library import Layout, Library, device_at

__tracebackhide__ = True


class _InMemory(torch.autograd.Function):  # type: ignore[misc]
    """Makes another tensor with the same values stand for `x` in autograd.

    The result is no leaf and no view, so a function may change it in place.
    """

    @staticmethod
    def forward(ctx: Any, x: Any, other: Any) -> Any:
        return other.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        return gradient, None


class _Modules(torch.nn.ModuleList):  # type: ignore[misc]
    """Lets `functional_call` replace the state of several modules while any function runs."""

    def forward(self, function: Callable[[], Any]) -> Any:
        return function()


class Torch(Library):
    name = "torch"

    def owns(self, value: object) -> bool:
        return isinstance(value, torch.Tensor)

    def device_of(self, arrays: Sequence[Any]) -> Device:
        for x in arrays:
            if x.layout != torch.strided or x.is_nested or x.is_meta:
                form = "meta" if x.is_meta else "nested" if x.is_nested else x.layout
                raise ValueError(f"check_kernel takes dense tensors with values, not {form} ones")
        native = next((x.device for x in arrays if not x.is_cpu), torch.device("cpu"))
        return device_at("torch", native.type, native)

    def scalar(self, number: complex, device: Device | None) -> Any:
        dtype = getattr(torch, np.asarray(number).dtype.name)
        return torch.tensor(number, dtype=dtype, device=device.native if device else "cpu")

    def view_like(self, array: Any, host: np.ndarray) -> View | None:
        def take(vector: Any, at: Layout) -> Any:
            x = vector.as_strided(at.shape, at.strides, vector.storage_offset() + at.offset)
            x = x.conj() if array.is_conj() else x
            return torch._neg_view(x) if array.is_neg() else x

        stored = host.conj() if array.is_conj() else host
        layout = _layout(array)
        view = layout.view(-stored if array.is_neg() else stored, take)
        if view is None and _is_lazy(array):
            stored = np.ravel(-stored if array.is_neg() else stored)
            return View(stored, lambda xp, x: take(x, Layout(layout.shape, layout.strides)))
        return view

    def like(self, copy: Any, array: Any, *, is_for_reference: bool) -> Any:
        layout, width = _layout(array), array.element_size()
        first, size = layout.span(width)
        other = copy.detach()
        if not is_for_reference:
            copy, other = copy.to(array.device), other.to(array.device)
            if not other.numel():
                # PyTorch resizes an empty ``out``, which would then grow into the guard bands.
                other = other.new_empty_strided(layout.shape, layout.strides)
            elif copy.storage_offset() > first and not _is_lazy(other):
                # A storage that starts where the copy does hides the guard bands from its offset.
                start = (other.storage_offset() - first) * width
                storage = other.untyped_storage()[start : start + size * width]
                other = other.new_empty(0).set_(storage, first, layout.shape, layout.strides)
        elif not layout.is_plain(width) and not _overlaps(array):
            whole = other.new_empty(size)
            other = whole.as_strided(layout.shape, layout.strides, first).copy_(other)
        # A kernel may do other work for a tensor that requires a gradient.
        if array.requires_grad and not copy.requires_grad:
            copy = copy.detach().requires_grad_()
        return _InMemory.apply(copy, other) if copy.requires_grad else other

    def state_of(self, value: object) -> Mapping[str, Any]:
        if not _state_of(value):
            return super().state_of(value)
        # torch.compile puts a module inside another.
        return {name.replace("_orig_mod.", ""): x for name, x in _state_of(value).items()}

    def rebuilt(self, module: Any, copy_of: Mapping[int, Any]) -> Any:
        return module if _state_of(module) else super().rebuilt(module, copy_of)

    def with_state(
        self, modules: Sequence[tuple[Any, Mapping[str, Any]]], function: Callable[[], Any]
    ) -> Any:
        if not (modules := [each for each in modules if _state_of(each[0])]):
            return function()
        state = {
            f"{index}.{name}": x
            for index, (module, copies) in enumerate(modules)
            for name, x in zip(_state_of(module), copies.values(), strict=True)
        }
        holder = _Modules(_module_of(module) for module, _ in modules)
        return torch.func.functional_call(holder, state, (function,))

    def opened(self, result: Any) -> Any:
        return tuple(result) if isinstance(result, torch.Size) else super().opened(result)

    def wants_gradient(self, array: Any) -> bool:
        return bool(array.requires_grad)

    def differentiated(
        self,
        function: Callable[[Sequence[Any]], Sequence[Any]],
        arrays: Sequence[Any],
        cotangents: Mapping[int, tuple[str, Any]] | None,
    ) -> Sequence[Any]:
        if not arrays:
            return function(arrays)
        leaves = [x if x.requires_grad else x.detach().requires_grad_() for x in arrays]
        with torch.enable_grad():
            results = function(leaves)
        if cotangents is None:
            return results
        for place, (name, _) in cotangents.items():
            if not results[place].requires_grad:
                raise AssertionError(
                    f"{name} has no gradient, but the reference's has. If that is by design, "
                    "detach it in the reference, or pass gradients=False"
                )
        outputs, given = [results[i] for i in cotangents], [g for _, g in cotangents.values()]
        # The caller may have computed something from a captured tensor, and that graph must stay.
        keeps = any(x is leaf for x, leaf in zip(arrays, leaves, strict=True))
        return tuple(
            torch.autograd.grad(outputs, leaves, given, retain_graph=keeps, materialize_grads=True)
        )

    def has_gradient(self, result: Any) -> bool:
        return bool(result.requires_grad)

    def base_of(self, result: Any) -> Any:
        return result if result._base is None else result._base

    def sources(self, results: Iterable[Any]) -> dict[int, Any]:
        tensors = [y for y in results if self.owns(y) and y.requires_grad]
        seen, waiting = {None}, [y.grad_fn for y in tensors]
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                waiting += [earlier for earlier, _ in node.next_functions]
        found = (getattr(node, "variable", None) for node in seen)
        return {
            id(x): x for x in (*found, *tensors) if x is not None and self.owns(x) and x.is_leaf
        }

    @contextmanager
    def filled(self, captured: Sequence[tuple[Any, Any]]) -> Iterator[None]:
        with ExitStack() as stack:
            for x, other in captured:
                stack.callback(setattr, x, "data", x.data)
                x.data = other.detach()
            yield

    @contextmanager
    def generators_kept(self, device: Device) -> Iterator[None]:
        native = device.native
        others = {"devices": []} if native.type == "cpu" else {"devices": [native]}
        kind = {} if native.type == "cpu" else {"device_type": native.type}
        with super().generators_kept(device), torch.random.fork_rng(**others, **kind):
            yield


def _layout(x: Any) -> Layout:
    return Layout(tuple(x.shape), x.stride(), x.storage_offset())


def _is_lazy(x: Any) -> bool:
    return bool(x.is_conj() or x.is_neg())


def _module_of(value: Any) -> Any:
    """A method of a module, such as its ``forward``, has that module's state."""
    return getattr(value, "__self__", value) if callable(value) else value


def _state_of(value: Any) -> dict[str, Any]:
    if not isinstance(module := _module_of(value), torch.nn.Module):
        return {}
    return {**dict(module.named_parameters()), **dict(module.named_buffers())}


def _overlaps(x: Any) -> bool:
    """Whether several elements may share one address, as those of a broadcast do."""
    reach = 0
    for stride, length in sorted(zip(x.stride(), x.shape, strict=True)):
        if length > 1 and stride <= reach:
            return True
        reach += stride * (length - 1)
    return False


LIBRARY = Torch()
