"""Running a cell over time, in one direction or both."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from array_api_compat import is_array_api_obj

from .._arrays import Array, Operands
from .._trees import Tree, tree_map
from .base import RecurrentCell, parts
from .operands import describe, fresh, named_leaves, widen
from .stack import AnyCell, full_state, initial_output, is_ours
from .steps import Steps, read_steps, shape_of

MASKED_OUTPUTS = ("zero", "carry")
MERGES = ("concat", "sum", "mul", "ave", None)
BOTH_WAYS = "a pair (forward, backward)"


def rnn(
    cell: AnyCell,
    x: Array | Sequence[Array],
    state: Tree = None,
    *,
    lengths: Array | Sequence[int] | None = None,
    mask: Array | None = None,
    reverse: bool = False,
    time_major: bool = False,
    masked_output: str = "zero",
) -> tuple[Tree, Tree]:
    """Run a cell over a batch of sequences.

    Parameters
    ----------
    cell : cell or callable
        One of this package's cells, or any ``(x_t, state) -> (y_t, state)`` that does not write
        to its arguments. A callable gets them in the dtype in which they were given, with zeros
        for padding. If no step is taken, it is called once on zeros to find its output's shape.
    x : array of shape (batch, time, input), or list of arrays of shape (batch, input)
    state : optional
        The initial state; ``None`` is zeros. A plain callable needs one, which may be a scalar
        or nested tuples, lists and dicts. To be masked, its arrays need the batch first. A scalar
        moves on each step that any sequence takes.
    lengths : integers of shape (batch,), optional
        How many steps each sequence has. Steps past the longest are not run.
    mask : booleans of shape (batch, time), optional
        Which steps each sequence takes, in place of `lengths`. On the others its state does not
        move, and what `x` holds there does not matter.
    reverse : bool
        Go from each sequence's own end to its start. Outputs stay in the order of `x`.
    time_major : bool
        `x` and the outputs have time first. `mask` does not.
    masked_output : {"zero", "carry"}
        What a masked step gives: zero, or the last output before it in the order of processing.
        Before any, that is the initial ``h``, or zero for a callable.

    Returns
    -------
    outputs : array of shape (batch, time, hidden), or a list if `x` is one
    state
        The state of each sequence after its last step.

    Examples
    --------
    >>> import numpy as np
    >>> from reference_ops import RNNCell
    >>> cell = RNNCell(np.ones((1, 1)), np.ones((1, 1)))
    >>> x = np.array([[[0.1], [0.2], [9.0]]])
    >>> outputs, h = rnn(cell, x, lengths=[2], reverse=True)
    >>> outputs.ravel().round(4)
    array([0.2889, 0.1974, 0.    ])
    """
    check_choice("masked_output", masked_output, MASKED_OUTPUTS)
    call = read_call({"cell": cell}, x, {"state": state}, lengths, mask, time_major)
    outputs, state = run(call.cells[0], call.steps, call.states[0], reverse, masked_output)
    return call.result(outputs), call.result(state)


def bidirectional_rnn(
    forward: AnyCell,
    backward: AnyCell,
    x: Array | Sequence[Array],
    state: Tree = None,
    *,
    merge: str | None = "concat",
    lengths: Array | Sequence[int] | None = None,
    mask: Array | None = None,
    time_major: bool = False,
    masked_output: str = "zero",
) -> tuple[Tree, Tree]:
    """Run one cell from the start of each sequence and another from its end.

    Parameters
    ----------
    forward, backward : cell or callable
    x, lengths, mask, time_major, masked_output
        As for `rnn`.
    state : pair, optional
        The initial states, ``(forward, backward)``.
    merge : {"concat", "sum", "mul", "ave", None}
        How to combine the two outputs of each step. With ``None`` they come back as a pair.

    Returns
    -------
    outputs
    state : pair
        The final states, ``(forward, backward)``.

    Examples
    --------
    >>> import numpy as np
    >>> from reference_ops import RNNCell
    >>> total = RNNCell(np.ones((1, 1)), np.ones((1, 1)), activation="relu")
    >>> bidirectional_rnn(total, total, np.array([[[1.0], [2.0], [3.0]]]))[0]
    array([[[1., 6.],
            [3., 5.],
            [6., 3.]]])
    """
    check_choice("merge", merge, MERGES)
    check_choice("masked_output", masked_output, MASKED_OUTPUTS)
    cells = {"forward": forward, "backward": backward}
    call = read_call(cells, x, both_states(state), lengths, mask, time_major)
    ahead, ahead_state = run(call.cells[0], call.steps, call.states[0], False, masked_output)
    back, back_state = run(call.cells[1], call.steps, call.states[1], True, masked_output)

    def merged(a: Array, b: Array) -> Array:
        if merge == "concat":
            return call.steps.xp.concat((a, b), axis=-1)
        check_mergeable(merge, tuple(a.shape), tuple(b.shape))
        return a * b if merge == "mul" else a + b if merge == "sum" else 0.5 * (a + b)

    outputs = (ahead, back) if merge is None else tree_map(merged, ahead, back)
    return call.result(outputs), call.result((ahead_state, back_state))


def run(
    cell: AnyCell, steps: Steps, state: Tree, reverse: bool, masked_output: str
) -> tuple[Tree, Tree]:
    """The loop itself, on checked arguments."""
    step = _stepper(cell, steps)
    template = initial_output(cell, state)
    # What a masked step gives. None is zero, whose shape a callable has yet to show us.
    filler = template if masked_output == "carry" else None
    outputs = [None] * len(steps.inputs)
    for t in steps.order(reverse):
        y = filler
        if t in steps.live:
            y, new_state = step(steps.input(t), state)
            state = steps.keep_tree(t, new_state, state)
            y = template = steps.keep_tree(t, y, zero_like(y) if filler is None else filler)
            if masked_output == "carry":
                filler = y
        outputs[t] = y
    if template is None:
        template, _ = step(steps.blank, state)
    if any(y is None for y in outputs):
        zeros = tree_map(steps.xp.zeros_like, template)
        outputs = [zeros if y is None else y for y in outputs]
    return steps.join(outputs, template), fresh(state)


def zero_like(tree: Tree) -> Tree:
    """A scalar zero for each leaf: enough for ``where``, and free."""
    return tree_map(lambda _: 0, tree)


def _stepper(cell: AnyCell, steps: Steps) -> Callable[[Array, Tree], tuple[Tree, Tree]]:
    batch = steps.blank.shape[0]

    def theirs(x: Array, state: Tree) -> tuple[Tree, Tree]:
        result = cell(x, state)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"cell must return a pair (output, state), not {describe(result)}")
        for name, y in named_leaves("output", result[0]):
            if not is_array_api_obj(y) or tuple(y.shape[:1]) != (batch,):
                raise ValueError(
                    f"the cell's {name} must be an array whose first axis is the batch of "
                    f"{batch}, but is {describe(y)}"
                )
        return result[0], result[1]

    if not (isinstance(cell, RecurrentCell) and is_ours(cell)):
        return theirs

    def ours(x: Array, state: Tree) -> tuple[Tree, Tree]:
        state, _ = cell._step(steps.xp, x, state)
        return cell._output(state), state

    return ours


@dataclass(frozen=True, slots=True)
class Call:
    """The arguments of one call, checked and in the dtype that it works in."""

    ops: Operands | None
    """``None`` beside a plain callable, whose own arrays we cannot widen, so we widen none."""
    cells: Sequence[Any]
    states: Sequence[Tree]
    steps: Steps
    cotangent: Tree

    def result(self, tree: Tree) -> Tree:
        return tree if self.ops is None else tree_map(self.ops.result, tree)


def read_call(
    cells: Mapping[str, Any],
    x: Any,
    states: Mapping[str, Tree],
    lengths: Any,
    mask: Any,
    time_major: bool,
    cotangent: Tree = None,
) -> Call:
    """Check and widen the arguments; `cells` and `states` are keyed by their names."""
    shape = shape_of(x)
    for name, cell in cells.items():
        if not callable(cell):
            raise TypeError(f"{name} must be a cell or a callable, not {describe(cell)}")
        if isinstance(cell, RecurrentCell):
            cell._check_input(shape, name)
    ops, working_cells, working_states = None, list(cells.values()), list(states.values())
    if all(map(is_ours, working_cells)):
        weights = {name: cell._weights() for name, cell in cells.items()}
        ops, (x, *rest, cotangent) = widen(x=x, **weights, **states, cotangent=cotangent)
        widened = zip(working_cells, rest[: len(cells)], strict=True)
        working_cells = [cell._with_weights(weights) for cell, weights in widened]
        working_states = rest[len(cells) :]
    else:
        widen(x=x)
    steps = read_steps(x, lengths, mask, time_major)
    named = zip(working_cells, working_states, states, strict=True)
    full = [full_state(cell, state, steps.blank, name) for cell, state, name in named]
    return Call(ops, working_cells, full, steps, cotangent)


def both_states(state: Tree) -> dict[str, Tree]:
    return dict(zip(("state[0]", "state[1]"), parts(state, 2, "state", BOTH_WAYS), strict=True))


def check_choice(name: str, value: object, choices: Sequence[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_mergeable(merge: str | None, ahead: tuple[int, ...], back: tuple[int, ...]) -> None:
    if ahead != back:
        raise ValueError(
            f"merge={merge!r} needs outputs of one shape, but forward gives {ahead} and "
            f"backward gives {back}"
        )
