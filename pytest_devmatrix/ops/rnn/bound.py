"""The bound for recurrent networks: each operation's own error, carried through the steps.

A worst-case bound multiplies by the norm of ``|r|`` at every step, and soon accepts anything. So
the reference is run in stochastic arithmetic, where an error grows or fades as the network's real
Jacobians make it. docs/explanations/bounds.md has the details.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...judge import trees
from ...judge.problem import Criterion, Problem
from ...judge.roundoff import is_inexact


def judge_rnn(problem: Problem) -> Criterion:
    # Collection, and a test that makes no check, need not import this large package.
    from ...judge.noise import Rounding, derive

    rounding = Rounding.of(problem)
    # Real 16-bit kernels keep gates and states in 16 bits between operations.
    rounding = replace(rounding, results=rounding.factors)
    # The memory modes do the same arithmetic.
    arguments = {name: x for name, x in problem.arguments.items() if name != "memory"}
    bounds = derive(
        problem.op, problem.function, arguments, problem.expected, rounding, is_noisy=is_inexact
    )
    if problem.phase == "backward":
        # The reference sums a parameter's gradient step by step. A kernel may make it one long sum.
        terms = sum(math.prod(x.shape[:-1]) for _, x in trees.arrays(arguments["x"]))
        for index, gradient in enumerate(trees.flat(_of_parameters(problem))):
            size = np.nan_to_num(np.abs(gradient))
            bounds[index] = np.maximum(bounds[index], problem.drift_bound(size, size, terms))
    return Criterion(trees.refill(problem.expected, bounds), batch_axes=_batch_axes(problem))


def _of_parameters(problem: Problem) -> trees.Tree:
    """The gradients of the cells, which come first."""
    return problem.expected[: 2 if problem.op == "bidirectional_rnn" else 1]


def _batch_axes(problem: Problem) -> list[tuple[int, ...]]:
    """Return each result's batch axes. A parameter's gradient has none, since it is a sum."""

    def each(tree: trees.Tree, *axes: int) -> list[tuple[int, ...]]:
        return [axes for _ in trees.arrays(tree)]

    given, expected = problem.arguments, problem.expected
    axis = int(given["time_major"] and trees.is_array(given["x"]))
    if problem.phase == "forward":
        outputs, states = expected
        return each(outputs, axis) + each(states, 0)
    cells = _of_parameters(problem)
    return each(cells) + each(expected[len(cells)], axis) + each(expected[len(cells) + 1 :], 0)
