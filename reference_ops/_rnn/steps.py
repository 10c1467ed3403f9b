"""A batch of sequences as a list of steps, whichever way it was laid out and masked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
from array_api_compat import device, is_array_api_obj, is_jax_array, is_numpy_array

from .._arrays import Array, Namespace, array_namespace, constant, dtype_name
from .._trees import Tree, tree_map
from .host import to_host
from .operands import describe, fresh, named_leaves


@dataclass(frozen=True, slots=True)
class Steps:
    xp: Namespace
    inputs: Sequence[Array]
    """One ``(batch, input)`` array for each step, padding and all."""
    blank: Array
    """A step of zeros."""
    axis: int | None
    """The time axis of the caller's array, or ``None`` for a list of steps."""
    live: Mapping[int, Array | None]
    """The steps to run, each with its ``(batch, 1)`` mask, or ``None`` if nothing is masked."""
    mask_is_known: bool
    """Whether we have seen that each live step has a sequence that takes it."""

    def order(self, reverse: bool) -> range:
        times = range(len(self.inputs))
        return times[::-1] if reverse else times

    def input(self, t: int) -> Array:
        """The input of a live step, with zeros for padding, which may hold anything."""
        return self.keep(t, self.inputs[t], 0.0)

    def keep(self, t: int, new: Any, old: Any) -> Any:
        """`new` for the sequences that take step `t`, and `old` for the others."""
        mask, xp = self.live[t], self.xp
        if mask is None:
            return new
        if isinstance(new, Number) or (is_array_api_obj(new) and new.ndim == 0):
            # A scalar belongs to the whole batch, and moves when any sequence does.
            if self.mask_is_known:
                return new
            if not is_array_api_obj(new):
                new = xp.asarray(new, device=device(mask))
            return xp.where(xp.any(mask), new, old)
        if not is_array_api_obj(new) or new.shape[0] != mask.shape[0]:
            raise ValueError(
                f"to be masked, each part of the cell's state must be a scalar or an array whose "
                f"first axis is the batch of {mask.shape[0]}, but one is {describe(new)}"
            )
        if new.ndim != 2:
            mask = xp.reshape(mask, (mask.shape[0],) + (1,) * (new.ndim - 1))
        return xp.where(mask, new, old)

    def keep_tree(self, t: int, new: Tree, old: Tree) -> Tree:
        if self.live[t] is None:
            return new
        if dict(named_leaves("", new)).keys() != dict(named_leaves("", old)).keys():
            raise ValueError(
                f"to be masked, the cell's state must keep its structure, and its output too, "
                f"but {describe(old)} became {describe(new)}"
            )
        return tree_map(lambda new, old: self.keep(t, new, old), new, old)

    def join(self, outputs: Sequence[Tree], template: Tree) -> Tree:
        """Lay out one value for each step as the caller's ``x`` was laid out."""
        if self.axis is None:
            return fresh(list(outputs))
        if not outputs:
            return tree_map(lambda y: self.zeros(y, 0), template)
        return tree_map(lambda *ys: self.xp.stack(ys, axis=self.axis), *outputs)

    def zeros(self, like: Array, count: int) -> Array:
        """An array of `count` steps that are each like `like`."""
        shape = list(like.shape)
        shape.insert(self.axis or 0, count)
        return self.xp.zeros(tuple(shape), dtype=like.dtype, device=device(like))


def shape_of(x: Any, name: str = "x") -> tuple[int, ...]:
    """The shape of a 3-D array, or ``(time, batch, input)`` for a list of steps."""
    if is_array_api_obj(x):
        if x.ndim != 3:
            raise ValueError(
                f"{name} must be (batch, time, features), or (time, batch, features) with "
                f"time_major, but has shape {tuple(x.shape)}"
            )
        return tuple(x.shape)
    if not isinstance(x, list | tuple) or not all(map(is_array_api_obj, x)):
        raise TypeError(f"{name} must be an array or a list of arrays, not {describe(x)}")
    if not x:
        raise ValueError(f"{name} is an empty list; for no steps, pass an array with time 0")
    first = tuple(x[0].shape)
    if len(first) != 2:
        raise ValueError(f"{name}[0] must be (batch, features), but has shape {first}")
    for t, step in enumerate(x):
        if tuple(step.shape) != first:
            raise ValueError(
                f"{name}[{t}] has shape {tuple(step.shape)}, but {name}[0] has shape {first}"
            )
    return (len(x), *first)


def read_steps(x: Any, lengths: Any, mask: Any, time_major: bool) -> Steps:
    shape = shape_of(x)
    axis = None if isinstance(x, list | tuple) else 0 if time_major else 1
    batch, time = shape[:2] if axis == 1 else (shape[1], shape[0])
    like = x[0] if axis is None else x
    xp = array_namespace(like)
    inputs = x if axis is None else unstack(xp, x, axis)
    blank = xp.zeros((batch, shape[2]), dtype=like.dtype, device=device(like))

    if lengths is not None and mask is not None:
        raise ValueError("give lengths or mask, not both")
    if lengths is not None:
        mask = np.arange(time) < read_lengths(lengths, batch, time, shape)[:, None]
    if mask is None:
        return Steps(xp, inputs, blank, axis, dict.fromkeys(range(time)), True)

    mask = _checked_mask(mask, (batch, time), shape, xp)
    if not is_numpy_array(mask):
        # Reading a device's mask would stall the device, and cannot be done under jit.
        columns = unstack(xp, mask[:, :, None], 1)
        return Steps(xp, inputs, blank, axis, dict(enumerate(columns)), False)
    live = {
        t: None if column.all() else constant(column[:, None].copy(), like)
        for t, column in enumerate(mask.T)
        if column.any()
    }
    return Steps(xp, inputs, blank, axis, live, True)


def unstack(xp: Namespace, x: Array, axis: int) -> Sequence[Array]:
    if is_jax_array(x):
        # Its unstack compiles a kernel for each step, while all indices share one.
        return [x[t] if axis == 0 else x[:, t] for t in range(x.shape[axis])]
    return tuple(xp.unstack(x, axis=axis)) if x.shape[axis] else ()


def read_lengths(lengths: Any, batch: int, time: int, x_shape: tuple[int, ...]) -> np.ndarray:
    """`lengths` on the host, checked."""
    if is_array_api_obj(lengths):
        kind = dtype_name(lengths.dtype)
        if "int" not in kind and 0 not in lengths.shape:
            raise TypeError(
                f"lengths must be integers, but is {kind} of shape {tuple(lengths.shape)}"
            )
        lengths = to_host(lengths)
    try:
        host = np.asarray(lengths)
    except ValueError:
        raise ValueError(f"lengths must be a vector, but is {describe(lengths)}") from None
    if host.shape != (batch,):
        raise ValueError(
            f"lengths must be a vector of shape (batch,) = {(batch,)} for x of shape {x_shape}, "
            f"but has shape {host.shape}"
        )
    if batch and host.dtype.kind not in "iu":
        raise TypeError(f"lengths must be integers, but is {host.dtype} of shape {host.shape}")
    outside = np.flatnonzero((host < 0) | (host > time))
    if outside.size:
        raise ValueError(
            f"lengths must be from 0 to the {time} steps of x of shape {x_shape}, but "
            f"lengths[{outside[0]}] is {host[outside[0]]}"
        )
    return host


def _checked_mask(
    mask: Any, shape: tuple[int, int], x_shape: tuple[int, ...], xp: Namespace
) -> Array:
    if not is_array_api_obj(mask):
        try:
            mask = np.asarray(mask)
        except ValueError:
            raise ValueError(f"mask must have shape {shape}, but is {describe(mask)}") from None
    if tuple(mask.shape) != shape:
        raise ValueError(
            f"mask must have shape (batch, time) = {shape} for x of shape {x_shape}, "
            f"but has shape {tuple(mask.shape)}"
        )
    if dtype_name(mask.dtype) != "bool":
        raise TypeError(f"mask must be boolean, but is {dtype_name(mask.dtype)} of shape {shape}")
    if not is_numpy_array(mask) and array_namespace(mask) is not xp:
        raise TypeError(f"mask must come from NumPy or x's library, not {type(mask).__module__}")
    return mask
