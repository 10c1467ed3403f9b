"""A call of a recurrent op as data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

import reference_ops

from ...cases.draw import VIEWS, Draw
from ...cases.ids import case_id
from ...cases.regimes import CANCELLING, GENERAL_REGIMES, LATE_PEAK
from ...cases.spec import ALL_VIEWS, CaseSpec, Space, at_least, needs
from ...judge import trees

# JAX compiles each operation once for each shape, so most cases share these.
SIZES = (3, 5, 4, 6)

_GATES = {"rnn": 1, "gru": 3, "lstm": 4, "clipped": 4}
# Finite in float16, and plain to see in any result that reads it.
_PADDING = 1e4
# The reference's loop is in Python, which takes as long as this much arithmetic.
_COST_OF_A_STEP = 10_000

CLIP, FORGET = 0.5, 1.5
CELL_OPTIONS: Mapping[str, Mapping[str, Any]] = {
    "rnn": {"relu": True},
    "gru": {"recurrent_bias": True, "reset_before": True},
    "lstm": {"peepholes": True, "cell_clip": CLIP, "forget_bias": FORGET},
}
"""What only one kind of cell takes, each with a value that is not its default."""


@dataclass(frozen=True, kw_only=True)
class RnnSpec(CaseSpec):
    """A call of a recurrent op. The view ``mixed`` gives the arrays unlike kinds of view."""

    batch: int = SIZES[0]
    time: int = SIZES[1]
    inputs: int = SIZES[2]
    hidden: int = SIZES[3]
    cell: str | None = None
    """A key of `_GATES`, if not the op's own."""
    layers: int = 1
    mixed: bool = False
    """The second layer or direction is another kind of cell, and of another size if it may be."""
    indy: bool = False
    relu: bool = False
    bias: bool = False
    recurrent_bias: bool = False
    reset_before: bool = False
    peepholes: bool = False
    cell_clip: float | None = None
    forget_bias: float = 0.0
    state: bool = False
    lengths: str | None = None
    """``unsorted``, ``short`` (none is full), ``equal`` or ``zero`` (one is)."""
    mask: str | None = None
    """``holes``, or ``gaps`` (one sequence and one step are wholly masked)."""
    reverse: bool = False
    carry: bool = False
    time_major: bool = False
    step_list: bool = False
    merge: str | None = "concat"
    memory: str = "store"

    free_arguments = ("x", "state")

    @property
    def kind(self) -> str:
        return self.cell or ("rnn" if self.op == "bidirectional_rnn" else self.op)

    @property
    def space(self) -> Space:
        both_ways, switch = self.op == "bidirectional_rnn", (False, True)
        cells = {"bidirectional_rnn": (None, "gru", "lstm"), "lstm": (None, "clipped")}
        options: dict[str, Sequence[Any]] = {
            "cell": cells.get(self.op, (None,)),
            "layers": (1, 2, 3),
        }
        options |= dict.fromkeys(("mixed", "indy", "bias", "state"), switch)
        for kind in CELL_OPTIONS if both_ways else (self.op,):
            options |= {name: (getattr(RnnSpec, name), x) for name, x in CELL_OPTIONS[kind].items()}
        options["lengths"] = (None, "equal", "unsorted", "short", "zero")
        options["mask"] = (None, "holes", "gaps")
        options |= dict.fromkeys(("carry", "time_major", "step_list"), switch)
        options |= (
            {"merge": ("concat", "sum", "mul", "ave", None)} if both_ways else {"reverse": switch}
        )
        options["memory"] = ("store", "recompute", "offload")
        return Space(
            sizes={
                "batch": at_least(0),
                "time": at_least(0),
                "inputs": at_least(1),
                "hidden": at_least(1),
            },
            options=options,
            values=(
                None,
                "tiny",
                "large",
                "saturated",
                "positive",
                "lasting",
                "nan",
                "nan_padding",
                CANCELLING,
                LATE_PEAK,
            ),
            views=(*ALL_VIEWS, "mixed"),
        )

    @property
    def ndim(self) -> int:
        return 3

    @property
    def cost(self) -> int:
        return self._cost_at(max(self.batch, 1))

    @property
    def work(self) -> int:
        # The bound perturbs every weight at each step, which is as dear as a few more sequences.
        return self._cost_at(self.batch + 8)

    @property
    def elements(self) -> int:
        width = self.inputs + self.hidden
        return width * (self.batch * self.time + _GATES[self.kind] * self.hidden)

    def _cost_at(self, batch: int) -> int:
        cells = self.layers * (2 if self.op == "bidirectional_rnn" else 1)
        # A mixed cell may be as wide as the input.
        hidden = max(self.hidden, self.inputs) if self.mixed else self.hidden
        weights = _GATES[self.kind] * hidden * (self.inputs + hidden)
        return cells * max(self.time, 1) * (_COST_OF_A_STEP + batch * weights)

    def runs(self, dtype: str, phase: str) -> bool:
        # Only a gradient has a choice of memory, and NaN leaves it without one right value.
        if self.memory != "store" if phase == "forward" else self.values == "nan":
            return False
        return super().runs(dtype, phase)

    @property
    def _all_sizes(self) -> tuple[int, int, int, int]:
        return self.batch, self.time, self.inputs, self.hidden

    def _holds_together(self) -> bool:
        of_other_cells = [n for kind, own in CELL_OPTIONS.items() if kind != self.kind for n in own]
        is_masked = bool(self.lengths or self.mask)
        return (
            not any(getattr(self, name) for name in of_other_cells)
            and not (self.kind == "clipped" and self.bias)
            and not (self.lengths and self.mask)
            # A list of steps has no array with three axes.
            and not (self.step_list and (self.time_major or self.view == "channels_last"))
            and (not self.mixed or self.layers > 1 or self.op == "bidirectional_rnn")
            and (0 not in self._all_sizes or not (is_masked or self.step_list))
            # A general regime's views are made afterwards, by code that knows no mixed ones.
            and (self.values not in GENERAL_REGIMES or self.view != "mixed")
            and (self.values != "nan" or (self.batch > 1 and self.time > 2))
            and (self.values != "nan_padding" or (is_masked and self.view != "broadcast"))
        )

    def _repeats_by_default(self) -> bool:
        return False

    def _listed_id(self) -> str:
        def word(name: str, value: Any) -> object:
            if value is True:
                return name
            if name in ("cell", "values", "memory", "cell_clip", "forget_bias"):
                return name if isinstance(value, float) else value
            return f"merge_{value}".lower() if name == "merge" else f"{value}_{name}"

        options = [f.name for f in fields(self)][len(fields(CaseSpec)) + len(SIZES) :]
        changed = [
            n for n in (*options, "view", "values") if getattr(self, n) != getattr(RnnSpec, n)
        ]
        words = [word(name, getattr(self, name)) for name in changed]
        return case_id(self._all_sizes != SIZES and self._all_sizes, *words) or "plain"

    @cached_property
    def needs(self) -> frozenset[str]:
        both_ways = self.op == "bidirectional_rnn"
        loses_only_step = self.time == 1 and not self._steps_taken().all()
        kinds = {self.kind, self._other_kind if self.mixed else None}
        return needs(
            gru_cell="gru" in kinds and self.op != "gru",
            lstm_cell="lstm" in kinds and self.op != "lstm",
            clipped_lstm="clipped" in kinds,
            stacked_cells=self.layers > 1,
            mixed_cells=self.mixed,
            independent_recurrence=self.indy,
            rnn_relu=self.relu,
            rnn_bias=self.bias,
            recurrent_bias=self.recurrent_bias,
            reset_before=self.reset_before,
            peepholes=self.peepholes,
            cell_clip=self.cell_clip,
            forget_bias=self.forget_bias,
            initial_state=self.state,
            rnn_masking=self.lengths or self.mask,
            ragged_input=self.lengths not in (None, "equal"),
            zero_length=self.lengths == "zero" or self.mask == "gaps" or loses_only_step,
            boolean_mask=self.mask,
            rnn_reverse=self.reverse,
            carried_output=self.carry,
            time_major=self.time_major,
            step_list=self.step_list,
            elementwise_merge=both_ways and self.merge not in ("concat", None),
            unmerged_outputs=self.merge is None,
            rnn_memory=self.memory != "store",
            **self.general_needs,
            empty_input=0 in self._all_sizes,
            no_steps=self.time == 0,
            non_finite=self.values in ("nan", "nan_padding"),
        )

    @property
    def _other_kind(self) -> str:
        return "lstm" if self.kind == "gru" else "gru"

    def make(self, draw: Draw) -> dict[str, Any]:
        both_ways = self.op == "bidirectional_rnn"
        if both_ways:
            cell, state = self._stack(draw, False)
            other, other_state = self._stack(draw, True)
            arrays = {"forward": cell, "backward": other, "state": (state, other_state)}
            options: dict[str, Any] = {"merge": self.merge}
        else:
            arrays = dict(zip(("cell", "state"), self._stack(draw, False), strict=True))
            options = {"reverse": self.reverse}
        if not self.state:
            del arrays["state"]
        options["time_major"] = self.time_major
        options["masked_output"] = "carry" if self.carry else "zero"
        taken = self._steps_taken()
        if self.lengths:
            options["lengths"] = taken.sum(axis=1, dtype=np.int32)
        if self.mask:
            options["mask"] = taken
        arrays["x"] = self._x(draw, taken)

        if self.view or self.memory != "store" or self.values == "positive":
            op = reference_ops.bidirectional_rnn if both_ways else reference_ops.rnn
            result = op(**arrays, **options)
            arrays["cotangent"] = trees.map_arrays(lambda y: self._noise(draw, y.shape), result)
        if self.memory != "store":
            options["memory"] = self.memory
        return {**self._as_views(draw, arrays), **options}

    def _as_views(self, draw: Draw, arrays: dict[str, Any]) -> dict[str, Any]:
        kinds = VIEWS[:2] if self.view == "mixed" else (self.view,)
        found = enumerate(trees.arrays(arrays))
        views = [draw.view(kinds[index % len(kinds)], x) for index, (_, x) in found]
        return dict(trees.refill(arrays, views))

    def _steps_taken(self) -> np.ndarray:
        batch, time = self.batch, self.time
        if self.mask:
            rows = {
                "holes": [[0, 1, 1, 0, 1], [1, 0, 0, 1, 0], [1, 1, 1, 1, 1]],
                "gaps": [[1, 0, 0, 1, 0], [0, 0, 0, 0, 0], [0, 0, 1, 1, 1]],
            }[self.mask]
            return np.array(rows, bool)[np.arange(batch) % 3][:, np.arange(time) % 5]
        # Sorting these is a cycle of three, which unlike a swap is not its own inverse.
        lengths = {
            None: [time],
            "unsorted": [(time + 1) // 2, 1, time],
            "short": [1, time - 1, time // 2],
            "equal": [(time + 1) // 2],
            "zero": [time // 2, 0, time - 1],
        }[self.lengths]
        return np.arange(time) < np.resize(lengths, batch)[:, None]

    def _noise(self, draw: Draw, shape: tuple[int, ...], scale: Any = 1.0) -> np.ndarray:
        if self.values == "positive":
            return draw.uniform(shape, 0.5 * scale, 1.5 * scale)
        return draw.normal(shape, scale)

    def _x(self, draw: Draw, taken: np.ndarray) -> Any:
        scale: Any = {"large": 6.0, "tiny": draw.tiny}.get(self.values or "", 1.0)
        if self.values == "saturated":
            # Near zero; where a cheap sigmoid gives up; where exp overflows even in float64.
            scale = np.resize([0.01, 5.0, 1500.0], self.batch)[:, None, None]
        x = self._noise(draw, self._all_sizes[:3], scale)
        # A broadcast would copy one sequence's padding into the real steps of others.
        if self.view != "broadcast":
            x[~taken] = _PADDING
        if self.values == "nan_padding":
            x[~taken] = np.resize([np.nan, np.inf, -np.inf], self.inputs)
        if self.values == "nan":
            x[1, 2, -1] = np.nan
        if self.time_major or self.step_list:
            x = x.swapaxes(0, 1).copy()
        return [step.copy() for step in x] if self.step_list else x

    def _stack(self, draw: Draw, is_second: bool) -> tuple[Any, Any]:
        """Draw the cell of one direction, and a state for it."""
        inputs, hidden = self.inputs, self.hidden
        is_other = is_second and self.mixed
        layers = []
        for index in range(self.layers):
            call, width = self, hidden
            if is_other or (self.mixed and index == 1 and self.op != "bidirectional_rnn"):
                call = replace(self, cell=self._other_kind)
                width = self.inputs if self.merge in ("concat", None) else hidden
            if index or is_second:
                # So that one cell's setting cannot serve for all.
                clip = self.cell_clip and 1.5 * self.cell_clip
                call = replace(call, cell_clip=clip, forget_bias=0.5 * self.forget_bias)
            layers.append(call._layer(draw, inputs, width))
            inputs = width
        cells, states = zip(*layers, strict=True)
        return layers[0] if self.layers == 1 else (reference_ops.StackedCells(cells), states)

    def _layer(self, draw: Draw, inputs: int, hidden: int) -> tuple[Any, Any]:
        kind, batch = self.kind, self.batch
        width = _GATES[kind] * hidden
        if self.values == "positive":
            # Sums end near 1.5: there the gates still respond, and a 16-bit sum has stalled.
            w = self._noise(draw, (inputs, width), 1.5 / inputs)
        else:
            size = 1 / draw.tiny if self.values == "tiny" else 2 if kind == "clipped" else 1
            w = draw.normal((inputs, width), size / inputs**0.5)
        # A plain RNN with a larger gain is chaotic, and then no result is wrong.
        gain = 0.7 if kind == "rnn" else 1.2
        if self.indy:
            r = draw.uniform(width, -gain, gain)
        else:
            r = draw.normal((hidden, width), gain / hidden**0.5)
        b = draw.normal(width, 0.7) if self.bias else None
        if self.values == "lasting" and b is not None and kind != "rnn":
            # Hold the gate that keeps the state open, so that early steps reach the end.
            keep = slice(0, hidden) if kind == "gru" else slice(hidden, 2 * hidden)
            b[keep] = draw.uniform(hidden, 3, 5)
        h, c = draw.normal((batch, hidden)), draw.normal((batch, hidden), 2.0)
        if kind == "rnn":
            return reference_ops.RNNCell(w, r, b, activation="relu" if self.relu else "tanh"), h
        if kind == "gru":
            bias = draw.normal(width) if self.recurrent_bias else None
            after = not self.reset_before
            return reference_ops.GRUCell(w, r, b, recurrent_bias=bias, reset_after=after), h
        if kind == "clipped":
            return reference_ops.ClippedLSTMCell(w, r), (h, c)
        peepholes = draw.normal((3, hidden)) if self.peepholes else None
        cell = reference_ops.LSTMCell(
            w, r, b, peepholes=peepholes, cell_clip=self.cell_clip, forget_bias=self.forget_bias
        )
        return cell, (h, c)
