"""What the loop and its gradient ask of a cell, and the parts that all one-layer cells share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

from array_api_compat import device, is_array_api_obj

from .._arrays import Array, Namespace, array_namespace, operands
from .._trees import Record, Tree, tree_map
from .operands import describe, fresh, widen


class RecurrentCell(Record, ABC):
    """A recurrent cell whose weights and gradient we know. Its output is its (top) ``h``."""

    def __call__(self, x: Array, state: Tree = None) -> tuple[Array, Tree]:
        """One step: from ``x`` of shape ``(batch, input)`` and a state to ``(output, state)``."""
        if not is_array_api_obj(x):
            raise TypeError(f"x must be an array, not {describe(x)}")
        if x.ndim != 2:
            raise ValueError(f"x must be (batch, input) for one step, but is {describe(x)}")
        self._check_input(tuple(x.shape), "cell")
        ops, (x, weights, state) = widen(x=x, cell=self._weights(), state=state)
        cell = self._with_weights(weights)
        state, _ = cell._step(ops.xp, x, cell._full_state(state, x, "state"))
        state = tree_map(ops.result, state)
        return fresh(cell._output(state)), state

    @abstractmethod
    def _step(self, xp: Namespace, x: Array, state: Tree) -> tuple[Tree, Tree]:
        """The new state, and the activations that `_step_vjp` needs."""

    @abstractmethod
    def _step_vjp(
        self, xp: Namespace, x: Array, saved: Tree, d_state: Tree
    ) -> tuple[Tree, Array, Tree]:
        """From the new state's cotangent, the gradients of the weights, `x` and the old state."""

    @abstractmethod
    def _weights(self) -> Tree: ...

    @abstractmethod
    def _with_weights(self, weights: Tree) -> Self: ...

    @abstractmethod
    def _check_input(self, shape: tuple[int, ...], name: str) -> None: ...

    @abstractmethod
    def _full_state(self, state: Tree, x: Array, name: str) -> Tree:
        """Check `state` against the step `x`, and put zeros for each ``None``."""

    @abstractmethod
    def _output(self, state: Tree) -> Array: ...

    @abstractmethod
    def _with_output(self, state: Tree, h: Array) -> Tree: ...


class Layer(RecurrentCell):
    """One layer, whose gates lie side by side in the last axis of `w`, `r` and `b`."""

    _GATES: ClassVar[int]
    _WEIGHTS: ClassVar[tuple[str, ...]]
    w: Array
    r: Array

    @property
    def _hidden(self) -> int:
        return int(self.w.shape[1]) // self._GATES

    def __post_init__(self) -> None:
        weights = self._weights()
        operands(real_only=True, optional=weights.keys() - {"w", "r"}, **weights)
        shape = tuple(self.w.shape)
        if len(shape) != 2 or shape[1] % self._GATES:
            raise ValueError(f"w must be (input, {self._GATES} * hidden), but has shape {shape}")
        hidden, width = self._hidden, shape[1]
        allowed = {"w": [shape], "r": [(hidden, width), (width,)], "peepholes": [(3, hidden)]}
        for name, weight in weights.items():
            shapes = allowed.get(name, [(width,)])
            if weight is not None and tuple(weight.shape) not in shapes:
                raise ValueError(
                    f"{name} must have shape {' or '.join(map(str, shapes))} to go with w of "
                    f"shape {shape}, but has shape {tuple(weight.shape)}"
                )

    def _weights(self) -> Tree:
        return {name: getattr(self, name) for name in self._WEIGHTS}

    def _with_weights(self, weights: Tree) -> Self:
        return replace(self, **weights)  # type: ignore[type-var]

    def _check_input(self, shape: tuple[int, ...], name: str) -> None:
        if shape[-1] != self.w.shape[0]:
            raise ValueError(
                f"x of shape {shape} has {shape[-1]} inputs, but {name}.w of shape "
                f"{tuple(self.w.shape)} takes {self.w.shape[0]}"
            )

    def _full_state(self, state: Tree, x: Array, name: str) -> Tree:
        shape = (x.shape[0], self._hidden)
        if state is None:
            return array_namespace(x).zeros(shape, dtype=x.dtype, device=device(x))
        if not is_array_api_obj(state) or tuple(state.shape) != shape:
            raise ValueError(
                f"{name} must be an array of shape (batch, hidden) = {shape}, "
                f"but is {describe(state)}"
            )
        return state

    def _output(self, state: Tree) -> Array:
        return state

    def _with_output(self, state: Tree, h: Array) -> Tree:
        return h

    def _split(self, xp: Namespace, a: Array) -> Any:
        """One ``(batch, hidden)`` array for each gate."""
        return xp.unstack(xp.reshape(a, (a.shape[0], self._GATES, self._hidden)), axis=1)


class MemoryLayer(Layer):
    """A layer with the four gates of an LSTM and the state ``(h, c)``."""

    _GATES = 4

    def _full_state(self, state: Tree, x: Array, name: str) -> Tree:
        h, c = parts(state, 2, name, "a pair (h, c)")
        full = super()._full_state
        return full(h, x, f"{name}[0]"), full(c, x, f"{name}[1]")

    def _output(self, state: Tree) -> Array:
        return state[0]

    def _with_output(self, state: Tree, h: Array) -> Tree:
        return h, state[1]


def parts(tree: Tree, count: int, name: str, wanted: str) -> tuple[Tree, ...]:
    """The `count` parts of an argument; ``None`` stands for ``None`` in each."""
    if tree is None:
        return (None,) * count
    if not isinstance(tree, tuple | list) or len(tree) != count:
        raise ValueError(f"{name} must be {wanted}, but is {describe(tree)}")
    return tuple(tree)
