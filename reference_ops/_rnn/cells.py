"""The cells: each is one step forward and, beside it, the same step backward."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import final

import numpy as np

from .._arrays import Array, Namespace
from .._trees import Tree
from .base import Layer, MemoryLayer
from .maths import bias_vjp, biased, clip, clip_vjp, recur, recur_vjp, relu, sigmoid


@final
@dataclass(frozen=True, eq=False)
class RNNCell(Layer):
    """The Elman cell: ``h' = activation(x @ w + h @ r + b)``. Its state is ``h``.

    Parameters
    ----------
    w : array of shape (input, hidden)
    r : array of shape (hidden, hidden), or (hidden,) for an IndRNN
    b : array of shape (hidden,), optional
    activation : {"tanh", "relu"}

    Examples
    --------
    >>> import numpy as np
    >>> cell = RNNCell(np.ones((1, 1)), np.ones((1, 1)), activation="relu")
    >>> output, h = cell(np.array([[2.0]]), np.array([[3.0]]))
    >>> output
    array([[5.]])
    """

    w: Array
    r: Array
    b: Array | None = None
    _: KW_ONLY
    activation: str = "tanh"

    _GATES = 1
    _WEIGHTS = ("w", "r", "b")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.activation not in ("tanh", "relu"):
            raise ValueError(f"activation must be 'tanh' or 'relu', not {self.activation!r}")

    def _step(self, xp: Namespace, x: Array, h: Tree) -> tuple[Tree, Tree]:
        a = biased(x @ self.w + recur(xp, h, self.r), self.b)
        if self.activation == "relu":
            return relu(xp, a), (h, a)
        new_h = xp.tanh(a)
        return new_h, (h, new_h)

    def _step_vjp(
        self, xp: Namespace, x: Array, saved: Tree, d_state: Tree
    ) -> tuple[Tree, Array, Tree]:
        if self.activation == "relu":
            h, a = saved
            d_a = xp.where(a <= 0, 0.0, d_state)
        else:
            h, new_h = saved
            d_a = d_state * (1 - new_h * new_h)
        d_h, d_r = recur_vjp(xp, d_a, h, self.r)
        return {"w": x.T @ d_a, "r": d_r, "b": bias_vjp(xp, d_a, self.b)}, d_a @ self.w.T, d_h


@final
@dataclass(frozen=True, eq=False)
class GRUCell(Layer):
    """The gated recurrent unit: ``h' = z*h + (1 - z)*n``. Its state is ``h``.

    Parameters
    ----------
    w : array of shape (input, 3 * hidden)
        The gates are in the order update ``z``, reset, candidate ``n``.
    r : array of shape (hidden, 3 * hidden), or (3 * hidden,) for an IndyGRU
    b, recurrent_bias : arrays of shape (3 * hidden,), optional
        Added to the input term and to the recurrent term.
    reset_after : bool
        Whether the reset gate scales the candidate's recurrent term, bias included (PyTorch and
        cuDNN), or ``h`` before the product (ONNX's default).

    Examples
    --------
    >>> import numpy as np
    >>> zeros, bias = np.zeros((1, 3)), np.array([0.0, 0.0, 1.0])
    >>> for reset_after in (True, False):
    ...     cell = GRUCell(zeros, zeros, recurrent_bias=bias, reset_after=reset_after)
    ...     print(cell(np.zeros((1, 1)))[0].round(4))
    [[0.2311]]
    [[0.3808]]
    """

    w: Array
    r: Array
    b: Array | None = None
    _: KW_ONLY
    recurrent_bias: Array | None = None
    reset_after: bool = True

    _GATES = 3
    _WEIGHTS = ("w", "r", "b", "recurrent_bias")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.reset_after, bool | np.bool_):
            raise TypeError(f"reset_after must be True or False, not {self.reset_after!r}")

    def _step(self, xp: Namespace, x: Array, h: Tree) -> tuple[Tree, Tree]:
        x_z, x_reset, x_n = self._split(xp, biased(x @ self.w, self.b))
        h_z, h_reset, h_n = self._recurrent_terms(xp, h)
        z, reset = sigmoid(xp, x_z + h_z), sigmoid(xp, x_reset + h_reset)
        if self.reset_after:
            n = xp.tanh(x_n + reset * h_n)
        else:
            _, _, h_n = self._recurrent_terms(xp, reset * h)
            n = xp.tanh(x_n + h_n)
        return z * h + (1 - z) * n, (h, z, reset, n, h_n if self.reset_after else None)

    def _recurrent_terms(self, xp: Namespace, h: Array) -> Tree:
        return self._split(xp, biased(recur(xp, h, self.r), self.recurrent_bias))

    def _step_vjp(
        self, xp: Namespace, x: Array, saved: Tree, d_state: Tree
    ) -> tuple[Tree, Array, Tree]:
        h, z, reset, n, h_n = saved
        d_z = d_state * (h - n) * z * (1 - z)
        d_n = d_state * (1 - z) * (1 - n * n)
        if self.reset_after:
            d_reset = d_n * h_n * reset * (1 - reset)
            d_recurrent = xp.concat((d_z, d_reset, d_n * reset), axis=1)
            d_h, d_r = recur_vjp(xp, d_recurrent, h, self.r)
        else:
            zero = xp.zeros_like(h)
            d_candidate = xp.concat((zero, zero, d_n), axis=1)
            d_scaled_h, d_r_candidate = recur_vjp(xp, d_candidate, reset * h, self.r)
            d_reset = d_scaled_h * h * reset * (1 - reset)
            d_gates = xp.concat((d_z, d_reset, zero), axis=1)
            d_h, d_r = recur_vjp(xp, d_gates, h, self.r)
            d_h, d_r = d_h + d_scaled_h * reset, d_r + d_r_candidate
            d_recurrent = d_gates + d_candidate
        d_a = xp.concat((d_z, d_reset, d_n), axis=1)
        d_weights = {
            "w": x.T @ d_a,
            "r": d_r,
            "b": bias_vjp(xp, d_a, self.b),
            "recurrent_bias": bias_vjp(xp, d_recurrent, self.recurrent_bias),
        }
        return d_weights, d_a @ self.w.T, d_h + d_state * z


@final
@dataclass(frozen=True, eq=False)
class LSTMCell(MemoryLayer):
    """Long short-term memory: ``c' = f*c + i*g``, ``h' = o*tanh(c')``. Its state is ``(h, c)``.

    Parameters
    ----------
    w : array of shape (input, 4 * hidden)
        The gates are in the order input ``i``, forget ``f``, candidate ``g``, output ``o``.
    r : array of shape (hidden, 4 * hidden), or (4 * hidden,) for an IndyLSTM
    b : array of shape (4 * hidden,), optional
    peepholes : array of shape (3, hidden), optional
        For ``i`` and ``f``, which see the old ``c``, and for ``o``, which sees the new ``c``
        after clipping.
    cell_clip : float, optional
        The new ``c`` is clipped to ``[-cell_clip, cell_clip]``.
    forget_bias : float
        Added to the forget gate before its sigmoid.

    Examples
    --------
    >>> import numpy as np
    >>> cell = LSTMCell(np.zeros((1, 4)), np.zeros((1, 4)), cell_clip=2.0)
    >>> output, (h, c) = cell(np.zeros((1, 1)), (np.zeros((1, 1)), np.array([[10.0]])))
    >>> c
    array([[2.]])
    """

    w: Array
    r: Array
    b: Array | None = None
    _: KW_ONLY
    peepholes: Array | None = None
    cell_clip: float | None = None
    forget_bias: float = 0.0

    _WEIGHTS = ("w", "r", "b", "peepholes")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cell_clip is not None and not _number("cell_clip", self.cell_clip) > 0:
            raise ValueError(f"cell_clip must be positive or None, not {self.cell_clip!r}")
        if not math.isfinite(_number("forget_bias", self.forget_bias)):
            raise ValueError(f"forget_bias must be finite, not {self.forget_bias!r}")

    def _step(self, xp: Namespace, x: Array, state: Tree) -> tuple[Tree, Tree]:
        h, c = state
        i, f, g, o = self._split(xp, biased(x @ self.w + recur(xp, h, self.r), self.b))
        if self.forget_bias:
            # float(): a NumPy float64 option would promote float32 arrays.
            f = f + float(self.forget_bias)
        if self.peepholes is not None:
            peep_i, peep_f, peep_o = xp.unstack(self.peepholes)
            i, f = i + peep_i * c, f + peep_f * c
        i, f, g = sigmoid(xp, i), sigmoid(xp, f), xp.tanh(g)
        new_c = f * c + i * g
        if self.cell_clip is not None:
            new_c = clip(xp, new_c, float(self.cell_clip))
        if self.peepholes is not None:
            o = o + peep_o * new_c
        o, tanh_c = sigmoid(xp, o), xp.tanh(new_c)
        return (o * tanh_c, new_c), (h, c, i, f, g, o, new_c, tanh_c)

    def _step_vjp(
        self, xp: Namespace, x: Array, saved: Tree, d_state: Tree
    ) -> tuple[Tree, Array, Tree]:
        h, c, i, f, g, o, new_c, tanh_c = saved
        d_new_h, d_new_c = d_state
        d_o = d_new_h * tanh_c * o * (1 - o)
        d_new_c = d_new_c + d_new_h * o * (1 - tanh_c * tanh_c)
        if self.peepholes is not None:
            peep_i, peep_f, peep_o = xp.unstack(self.peepholes)
            d_new_c = d_new_c + d_o * peep_o
        if self.cell_clip is not None:
            d_new_c = clip_vjp(xp, d_new_c, f * c + i * g, float(self.cell_clip))
        d_i, d_f = d_new_c * g * i * (1 - i), d_new_c * c * f * (1 - f)
        d_g, d_c = d_new_c * i * (1 - g * g), d_new_c * f
        d_peepholes = None
        if self.peepholes is not None:
            d_c = d_c + d_i * peep_i + d_f * peep_f
            d_peepholes = xp.sum(xp.stack((d_i * c, d_f * c, d_o * new_c)), axis=1)
        d_a = xp.concat((d_i, d_f, d_g, d_o), axis=1)
        d_h, d_r = recur_vjp(xp, d_a, h, self.r)
        d_b = bias_vjp(xp, d_a, self.b)
        d_weights = {"w": x.T @ d_a, "r": d_r, "b": d_b, "peepholes": d_peepholes}
        return d_weights, d_a @ self.w.T, (d_h, d_c)


@final
@dataclass(frozen=True, eq=False)
class ClippedLSTMCell(MemoryLayer):
    """An LSTM with no bias that clips to [-1, 1] where another has ``tanh(c')``.

    ``c' = clip(clip(f*c) + clip(i*g))`` and ``h' = clip(o*c')``. Its state is ``(h, c)``.

    Parameters
    ----------
    w : array of shape (input, 4 * hidden)
        The gates are in the order ``i``, ``f``, ``g``, ``o``, as in `LSTMCell`.
    r : array of shape (hidden, 4 * hidden) or (4 * hidden,)

    Examples
    --------
    >>> import numpy as np
    >>> cell = ClippedLSTMCell(np.zeros((1, 4)), np.zeros((1, 4)))
    >>> cell(np.zeros((1, 1)), (np.zeros((1, 1)), np.ones((1, 1))))[0]
    array([[0.25]])
    """

    w: Array
    r: Array

    _WEIGHTS = ("w", "r")

    def _step(self, xp: Namespace, x: Array, state: Tree) -> tuple[Tree, Tree]:
        h, c = state
        i, f, g, o = self._split(xp, x @ self.w + recur(xp, h, self.r))
        i, f, g, o = sigmoid(xp, i), sigmoid(xp, f), xp.tanh(g), sigmoid(xp, o)
        # i*g and o*c' are products of factors within [-1, 1], so their clips never act.
        total = clip(xp, f * c, 1.0) + i * g
        new_c = clip(xp, total, 1.0)
        return (o * new_c, new_c), (h, c, i, f, g, o, total, new_c)

    def _step_vjp(
        self, xp: Namespace, x: Array, saved: Tree, d_state: Tree
    ) -> tuple[Tree, Array, Tree]:
        h, c, i, f, g, o, total, new_c = saved
        d_new_h, d_new_c = d_state
        d_total = clip_vjp(xp, d_new_c + d_new_h * o, total, 1.0)
        d_kept = clip_vjp(xp, d_total, f * c, 1.0)
        d_i, d_f = d_total * g * i * (1 - i), d_kept * c * f * (1 - f)
        d_g, d_o = d_total * i * (1 - g * g), d_new_h * new_c * o * (1 - o)
        d_a = xp.concat((d_i, d_f, d_g, d_o), axis=1)
        d_h, d_r = recur_vjp(xp, d_a, h, self.r)
        return {"w": x.T @ d_a, "r": d_r}, d_a @ self.w.T, (d_h, d_kept * f)


def _number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    return float(value)
