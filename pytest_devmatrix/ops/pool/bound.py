"""The bounds for pooling. A maximum is exact, a mean is a sum, and a tie may be split."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from reference_ops._geometry import Windows, join_shape, place_windows

from ...judge.comparison import Comparison
from ...judge.problem import EXACT, Criterion, Problem
from ...judge.roundoff import ROUNDOFF, SMALLEST_NORMAL, storage_error
from ...judge.trees import Tree

_MOST_ROUNDINGS = 4
_BATCH = ((0,),)

_TIES = (
    "a window may split its cotangent among its tied maxima in any way: each element must lie "
    "between the least and the most that it can get, and tied elements must get the right total"
)


def pool_windows(arguments: Mapping[str, Any]) -> Windows:
    """The windows of a pool, from all its arguments by name."""
    window, stride = arguments["window"], arguments["stride"]
    return place_windows(
        arguments["x"].shape,
        arguments["layout"],
        window,
        stride=window if stride is None else stride,
        padding=arguments["padding"],
        dilation=arguments["dilation"],
        ceil_mode=arguments["ceil_mode"],
    )


def _scatter_bound(problem: Problem, total: Any, gradient: Any, windows: Windows) -> Any:
    """The error of adding up the shares that overlapping windows give to one input.

    A scatter has no accumulator but the gradient itself, so a few of these additions may round to
    its dtype. A long sum kept in 16 bits still fails.
    """
    covering = np.bincount(windows.table(slice(None)).ravel(), minlength=windows.size + 1)[:-1]
    covering = covering.reshape(join_shape(1, 1, windows.input_shape, problem.arguments["layout"]))
    roundings = np.where((covering > 1) & (total > 0), np.minimum(covering, _MOST_ROUNDINGS), 0)
    each = ROUNDOFF[problem.dtype] * total + SMALLEST_NORMAL[problem.dtype]
    return problem.sum_bound(total, gradient, windows.taps) + roundings * each


def judge_avg_pool(problem: Problem) -> Criterion:
    problem = problem.without_tf32()
    windows = pool_windows(problem.arguments)
    if problem.phase == "forward":
        total = problem.absolute()
        bound = problem.sum_bound(total, problem.expected, windows.taps)
        # The division may come last.
        bound = problem.unless_overflowing(bound, total * windows.taps)
        return Criterion(bound, batch_axes=_BATCH)
    (total,), (gradient,) = problem.absolute(), problem.expected
    return Criterion((_scatter_bound(problem, total, gradient, windows),), batch_axes=_BATCH)


def judge_max_pool(problem: Problem) -> Criterion:
    problem = problem.without_tf32()
    if problem.phase == "forward":
        return Criterion(EXACT, batch_axes=_BATCH)
    windows = pool_windows(problem.arguments)
    claims = _Claims.of(problem, windows)
    if not claims.tied.any():
        total = claims.add_up(np.abs(claims.cotangent))
        bound = _scatter_bound(problem, total, problem.expected[0], windows)
        return Criterion((bound,), batch_axes=_BATCH)
    return Criterion(None, partial(_any_split, problem, windows, claims), _TIES, batch_axes=_BATCH)


@dataclass(frozen=True, eq=False)
class _Claims:
    """One entry for each maximum of each window."""

    shape: tuple[int, ...]
    element: np.ndarray
    """Its place in the flattened x."""
    window: np.ndarray
    cotangent: np.ndarray
    tied: np.ndarray

    @classmethod
    def of(cls, problem: Problem, windows: Windows) -> _Claims:
        def rows(a: np.ndarray, length: int) -> np.ndarray:
            first = a if problem.arguments["layout"] == "channels_first" else np.moveaxis(a, -1, 1)
            return first.reshape(-1, length)

        x = problem.arguments["x"]
        table = windows.table(slice(None))
        inside = table < windows.size
        elements = rows(np.arange(x.size).reshape(x.shape), windows.size)[:, table * inside]
        values = np.where(inside, x.ravel()[elements], -np.inf)
        wins = inside & (values == values.max(axis=1, keepdims=True))
        row, _, window = np.nonzero(wins)
        cotangent = rows(problem.arguments["cotangent"], windows.count)[row, window]
        tied = wins.sum(axis=1)[row, window] > 1
        return cls(x.shape, elements[wins], row * windows.count + window, cotangent, tied)

    def add_up(self, shares: np.ndarray) -> np.ndarray:
        return np.bincount(self.element, shares, math.prod(self.shape)).reshape(self.shape)

    def groups(self) -> np.ndarray:
        """For each element of x, the first of all those that a chain of ties links it with."""
        group = np.arange(math.prod(self.shape))
        while True:
            least = np.full(self.window.max() + 1, group.size)
            np.minimum.at(least, self.window, group[self.element])
            if np.array_equal(least[self.window], group[self.element]):
                return group
            np.minimum.at(group, self.element, least[self.window])
            group = group[group]


def _any_split(
    problem: Problem, windows: Windows, claims: _Claims, result: Tree
) -> Iterator[Comparison]:
    (d_x,), (expected,), d_y = result, problem.expected, claims.cotangent
    least = claims.add_up(np.where(claims.tied, np.minimum(d_y, 0), d_y))
    most = claims.add_up(np.where(claims.tied, np.maximum(d_y, 0), d_y))
    nearest = np.clip(np.nan_to_num(d_x), least, most)
    total = claims.add_up(np.abs(d_y))
    bound = _scatter_bound(problem, total, nearest, windows) + storage_error(nearest, problem.dtype)
    yield Comparison("d_x", d_x, nearest, bound)

    groups = claims.groups()

    def by_group(a: np.ndarray) -> np.ndarray:
        return np.bincount(groups, a.ravel(), a.size).reshape(a.shape)

    yield Comparison(
        "d_x, with tied maxima summed at the first of them",
        by_group(d_x),
        by_group(expected),
        by_group(bound),
    )
