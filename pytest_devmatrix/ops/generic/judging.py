"""What makes the result of an `Op` right."""

from __future__ import annotations

from ...cases.instance import COTANGENT, differentiated
from ...judge import trees
from ...judge.noise import Rounding, derive
from ...judge.problem import Criterion, Problem
from .description import Description
from .shapes import Dimension


def judge(description: Description, problem: Problem) -> Criterion:
    arguments = {name: x for name, x in problem.arguments.items() if name != COTANGENT}
    bounds = derive(
        problem.op,
        problem.function,
        problem.arguments,
        problem.expected,
        Rounding.of(problem),
        saved=description.functions["forward"](**arguments) if problem.phase == "backward" else (),
    )
    batch_axes = _batch_axes(description, problem)
    return Criterion(
        trees.refill(problem.expected, bounds), frees_unbounded=True, batch_axes=batch_axes
    )


def _batch_axes(description: Description, problem: Problem) -> list[tuple[int, ...]]:
    """A batch is a first dimension that is named ``batch``."""
    given = {name: problem.arguments.get(name) for name in description.shapes}
    sizes = {
        name: x.shape[:1]
        for name, x in given.items()
        if x is not None and description.shapes[name][:1] == (Dimension(1, ("batch",)),)
    }
    if problem.phase == "backward":
        return [(0,) if name in sizes else () for name in differentiated(given)]
    return [
        (0,) if y.shape[:1] in sizes.values() else () for _, y in trees.arrays(problem.expected)
    ]
