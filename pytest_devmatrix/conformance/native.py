"""A backend's own kernels and autodiff, with the signatures of `reference_ops`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..core.errors import BadInputError, UnsupportedError
from ..devices import Device, Kernel
from ..judge import trees
from ..ops import builtin_op


def native_kernel(device: Device, op: str, phase: str) -> Kernel:
    """The backend's own `op`, or its gradient. Raises `UnsupportedError` if it has none."""
    if phase == "backward" and (by_hand := _asked(device, "kernel", f"{op}_vjp")):
        return by_hand
    forward = _asked(device, "kernel", op)
    if forward is None:
        raise UnsupportedError(f"{device.backend} has no {op} of its own")
    if phase == "forward":
        return forward
    differentiable, results = builtin_op(op).differentiable, (object(), object())
    is_whole = differentiable(results) is results
    return vjp_of(device, forward, None if is_whole else differentiable)


def vjp_of(
    device: Device, function: Kernel, part: Callable[[trees.Tree], trees.Tree] | None = None
) -> Kernel:
    """The ``_vjp`` of `function`, or of a `part` of its result, by the backend's autodiff.

    A backend differentiates functions of plain arrays, so any other is flattened for it. The
    gradients are those of the positional arguments that hold arrays, each in its structure.
    """
    plain = _autodiff(device, function)

    def vjp(cotangent: trees.Tree, *arguments: Any, **options: Any) -> Any:
        if part is None and all(map(trees.is_array, (cotangent, *arguments))):
            return plain(cotangent, *arguments, **options)

        def flattened(*arrays: Any) -> Any:
            result = function(*trees.refill(arguments, arrays), **options)
            return _alone_or_all(result if part is None else part(result))

        gradients = _autodiff(device, flattened)(_alone_or_all(cotangent), *trees.flat(arguments))
        refilled = trees.refill(arguments, gradients)
        return tuple(x for x in refilled if x is None or trees.has_arrays(x))

    return vjp


def _alone_or_all(tree: trees.Tree) -> Any:
    arrays = trees.flat(tree)
    return arrays[0] if len(arrays) == 1 else arrays


def _autodiff(device: Device, function: Kernel) -> Kernel:
    if (found := _asked(device, "vjp", function)) is None:
        raise UnsupportedError(f"{device.backend} has no autodiff")
    return found


def _asked(device: Device, member: str, about: object) -> Kernel | None:
    found: Kernel | None = device.member(member)(about)
    if found is not None and not callable(found):
        wrong = f"{member}() must return a function or None, not {found!r:.60}"
        raise BadInputError(f"the backend {device.backend!r}: {wrong}")
    return found
