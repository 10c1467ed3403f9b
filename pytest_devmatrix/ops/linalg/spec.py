"""Calls of the linear algebra ops as data."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, cycle, islice
from typing import Any, Self

import numpy as np

from ...cases.draw import Draw
from ...cases.ids import case_id
from ...cases.regimes import LATE_PEAK, NEAR_LIMIT
from ...cases.spec import ALL_VIEWS, Space, at_least, needs
from ..batches import BATCHINGS, Batched
from . import inputs
from .inputs import PLAIN, Entries

N = 6
"""The size of most cases, since some libraries compile each shape anew."""
SOLVE_OPTIONS = ("lower", "adjoint", "unit_diagonal")
RECIPES = {"lu": inputs.LU, "expm": inputs.EXPM, "logm": inputs.LOGM}

# Pivots that rounding could change, and eigenvalues that it could move across the cut, leave
# the gradient without one right value.
_NO_GRADIENT = {
    "lu": inputs.SINGULAR | {"random", "graded", "ties", "tiny_diagonal"},
    "expm": frozenset(),
    "logm": frozenset({"on_cut_dense"}),
}
# The smallest matrix that can have the character of every recipe.
_SMALLEST_SPECIAL = {"lu": 2, "expm": 2, "logm": 3}
# A longer batch repeats its matrices. This is a prime, so an index that wraps finds another one.
_MOST_DISTINCT = 1009


def _scale(draw: Draw, name: str | None) -> float:
    """Return a scale that crosses a fixed threshold or overflows a square, if the dtype allows."""
    exponent = {"float16": 5, "float64": 200, "complex128": 200}.get(draw.dtype, 36)
    return {None: 1.0, "small": 2.0**-exponent, "large": 2.0**exponent}[name]


def _stack(matrices: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    drawn = list(islice(matrices, min(math.prod(shape[:-2]), _MOST_DISTINCT)))
    return np.resize(np.array(drawn), shape)


def _batch_id(batch: tuple[int, ...]) -> str:
    return f"batch{case_id(batch)}" if batch else ""


@dataclass(frozen=True, kw_only=True)
class MatrixSpec(Batched):
    """A call of an op that takes one matrix.

    `values` names a recipe, or several joined by ``-``, which the batch goes round.
    """

    n: int = N
    m: int | None = None
    """The rows of a matrix that is not square."""
    scale: str | None = None
    index_dtype: str = "int32"

    @property
    def space(self) -> Space:
        is_lu = self.op == "lu"
        options: dict[str, Sequence[Any]] = {"batching": BATCHINGS[:3]}
        if self.op != "expm":
            options["scale"] = (None, "small", "large")
        if is_lu:
            options |= {"rectangular": (False, True), "index_dtype": ("int32", "int64")}
        return Space(
            sizes=dict.fromkeys(("m", "n", "batch") if is_lu else ("n", "batch"), at_least(0)),
            options=options,
            values=[None if kind == PLAIN else kind for kind in RECIPES[self.op]],
        )

    @property
    def rectangular(self) -> bool:
        return self.m is not None

    @property
    def size_aliases(self) -> Mapping[str, str]:
        return {"m": "n"} if self.op == "lu" and not self.rectangular else {}

    @property
    def kinds(self) -> list[str]:
        return (self.values or PLAIN).split("-")

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.batch_shapes[0], self.n if self.m is None else self.m, self.n)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @cached_property
    def needs(self) -> frozenset[str]:
        return needs(
            **self.general_needs,
            rectangular=self.rectangular,
            singular=self.op == "lu" and not inputs.SINGULAR.isdisjoint(self.kinds),
            int64_indices=self.index_dtype == "int64",
            branch_cut=any(kind.startswith("on_cut") for kind in self.kinds),
        )

    @property
    def cost(self) -> int:
        products = {"lu": 1, "expm": 10, "logm": 100}[self.op]
        return products * self.items * max(*self.shape[-2:], 1) ** 3

    @property
    def elements(self) -> int:
        return 2 * math.prod(self.shape)

    @property
    def work(self) -> int:
        n = max(self.shape[-2:])
        each = {
            "lu": 200 + n**3 // 30,
            "expm": 1000 + n**3 // 6,
            "logm": 20_000 + 60 * n**2 + n**3 // 2,
        }
        # A root on the branch cut takes several attempts, of many steps each.
        return self.items * each[self.op] * (8 if "branch_cut" in self.needs else 1)

    def runs(self, dtype: str, phase: str) -> bool:
        has_gradient = _NO_GRADIENT[self.op].isdisjoint(self.kinds)
        return super().runs(dtype, phase) and (has_gradient or phase == "forward")

    def make(self, draw: Draw) -> dict[str, Any]:
        entries, shape = Entries(draw.rng, draw.is_complex), self.shape
        recipes = cycle(RECIPES[self.op][kind] for kind in self.kinds)
        a = _stack((recipe(entries, *shape[-2:]) for recipe in recipes), shape)
        a = draw.array(a * _scale(draw, self.scale))
        arguments: dict[str, Any] = {"a": draw.view(self.view, a)}
        if self.view:
            dtype = np.result_type(a.dtype, np.complex64).name
            cotangent = draw.normal(shape, dtype=dtype if self.op == "logm" else None)
            arguments["cotangent"] = draw.view(self.view, cotangent)
        return arguments | ({"index_dtype": self.index_dtype} if self.op == "lu" else {})

    def _changed(self, changes: Mapping[str, Any]) -> Self:
        fields = dict(changes)
        if fields.pop("rectangular", self.rectangular) != self.rectangular:
            fields.setdefault("m", None if self.rectangular else fields.get("n", self.n) + 1)
        return replace(self, **fields)

    def _knows_values(self) -> bool:
        return all(kind in RECIPES[self.op] for kind in self.kinds)

    def _holds_together(self) -> bool:
        return (
            self.m != self.n
            and (self.values is None or min(self.shape[-2:]) >= _SMALLEST_SPECIAL[self.op])
            # A matrix of equal rows is singular.
            and (self.view != "broadcast" or self.batching is not None)
        )

    def _repeats_by_default(self) -> bool:
        is_plain = self.values is None and not self.scale and self.n <= N
        return is_plain and super()._repeats_by_default()

    def _listed_id(self) -> str:
        return case_id(
            self.shape[-2:],
            _batch_id(self.shape[:-2]),
            *(kind for kind in self.kinds if kind != PLAIN),
            self.scale,
            self.view and f"{self.view}_view",
            self.index_dtype != "int32" and self.index_dtype,
        )


@dataclass(frozen=True, kw_only=True)
class SolveSpec(Batched):
    """A triangular solve. The part of ``a`` to be ignored holds values like the rest, or NaN."""

    n: int = N
    columns: int = 4
    vector: bool = False
    """``b`` has one axis, and so no `columns`."""
    lower: bool = False
    adjoint: bool = False
    unit_diagonal: bool = False

    space = Space(
        sizes=dict.fromkeys(("n", "columns", "batch"), at_least(0)),
        options={
            "batching": BATCHINGS,
            **dict.fromkeys(("vector", *SOLVE_OPTIONS), (False, True)),
            "real": (None, "a", "b"),
        },
        values=(None, "graded", "small", "large", "nan", "zero_diagonal", NEAR_LIMIT, LATE_PEAK),
        views=ALL_VIEWS,
    )
    free_arguments = ("b",)

    @property
    def sizes(self) -> Mapping[str, Any]:
        return {
            name: n for name, n in super().sizes.items() if name != "columns" or not self.vector
        }

    @property
    def ndim(self) -> int:
        return len(self.batch_shapes[0]) + 2

    @cached_property
    def needs(self) -> frozenset[str]:
        return needs(
            **self.general_needs,
            non_finite=self.values == "nan",
            vector_operand=self.vector,
            lower_triangle=self.lower,
            adjoint=self.adjoint,
            unit_diagonal=self.unit_diagonal,
        )

    @property
    def cost(self) -> int:
        # The bound inverts the triangle.
        n = max(self.n, 1)
        return self.items * n * n * (n + (1 if self.vector else self.columns))

    @property
    def elements(self) -> int:
        return self.items * self.n * (self.n + (1 if self.vector else self.columns))

    @property
    def work(self) -> int:
        return 40 * self.items + self.elements + self.cost // 30

    def make(self, draw: Draw) -> dict[str, Any]:
        n, (batch_a, batch_b) = self.n, self.batch_shapes
        shape_b = (n,) if self.vector else (*batch_b, n, self.columns)
        dtype_a, dtype_b = (self.dtype_of(name, draw) for name in "ab")
        entries = Entries(draw.rng, draw.is_complex and self.real != "a")
        a = _stack((inputs.triangle(entries, n) for _ in count()), (*batch_a, n, n))
        b = draw.normal(shape_b, dtype=dtype_b)
        if self.values == "nan":
            used = np.tri(n, k=-self.unit_diagonal, dtype=bool)
            a = np.where(used if self.lower else used.T, a, np.nan)
        elif self.values == "graded":
            # Columns of unlike size, so that an error in a small one cannot hide.
            b = draw.normal(shape_b, np.geomspace(0.03, 30, shape_b[-1]), dtype_b)
        elif self.values == "zero_diagonal":
            a = a * (1 - np.eye(n))
        else:
            a = a * _scale(draw, self.values)
        arrays = {"a": draw.array(a, dtype_a), "b": b}
        if self.view:
            arrays["cotangent"] = draw.normal((*self.result_batch, *shape_b[-2:]))
        options = {name: getattr(self, name) for name in SOLVE_OPTIONS}
        return {name: draw.view(self.view, x) for name, x in arrays.items()} | options

    def _holds_together(self) -> bool:
        return (
            not (self.vector and self.batch_shapes[1])
            # Equal rows, or a diagonal of 0 or of another size than the rest, are ill-conditioned.
            and (self.view != "broadcast" or all(self.batch_shapes))
            and (self.values != "zero_diagonal" or self.unit_diagonal)
            and (self.values != "large" or not self.unit_diagonal)
        )

    def _listed_id(self) -> str:
        batch_a, batch_b = self.batch_shapes
        return case_id(
            (self.n, self.n),
            "vector" if self.vector else f"rhs{self.columns}",
            _batch_id(batch_a),
            batch_a != batch_b and f"b_{_batch_id(batch_b) or 'shared'}",
            *(name for name in SOLVE_OPTIONS if getattr(self, name)),
            self.values,
            self.view and f"{self.view}_view",
            self.real and f"real_{self.real}",
        )
