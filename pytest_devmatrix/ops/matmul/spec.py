"""A matrix product as data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...cases.draw import Draw
from ...cases.ids import case_id
from ...cases.regimes import ALL_ZEROS, GENERAL_REGIMES
from ...cases.spec import ALL_VIEWS, Space, at_least, needs
from ..batches import BATCHINGS, Batched


@dataclass(frozen=True, kw_only=True)
class MatmulSpec(Batched):
    """An ``m × k`` matrix by a ``k × n`` one."""

    m: int = 5
    k: int = 7
    n: int = 3

    space = Space(
        sizes=dict.fromkeys(("m", "k", "n", "batch"), at_least(0)),
        options={"batching": BATCHINGS, "real": (None, "a", "b")},
        values=(None, "positive", "scaled", "nan", *GENERAL_REGIMES, ALL_ZEROS),
        views=ALL_VIEWS,
    )
    free_arguments = ("a", "b")

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        batch_a, batch_b = self.batch_shapes
        return {"a": (*batch_a, self.m, self.k), "b": (*batch_b, self.k, self.n)}

    @property
    def ndim(self) -> int:
        return len(self.shapes["a"])

    @cached_property
    def needs(self) -> frozenset[str]:
        return needs(**self.general_needs, non_finite=self.values == "nan")

    @property
    def cost(self) -> int:
        return self.items * max(self.m, 1) * max(self.k, 1) * max(self.n, 1)

    @property
    def elements(self) -> int:
        return self.items * (self.m * self.k + self.k * self.n + self.m * self.n)

    @property
    def work(self) -> int:
        return self.elements + self.cost // 50

    def make(self, draw: Draw) -> dict[str, Any]:
        arrays = {name: self._operand(draw, name) for name in self.shapes}
        if self.view:
            arrays["cotangent"] = draw.normal((*self.result_batch, self.m, self.n))
        return {name: draw.view(self.view, x) for name, x in arrays.items()}

    def _operand(self, draw: Draw, name: str) -> np.ndarray:
        shape, dtype = self.shapes[name], self.dtype_of(name, draw)
        if self.values == "positive":
            return draw.uniform(shape, 0.5, 1.5, dtype)
        if self.values == "scaled":
            # Rows and columns of unlike size, so that an error in a small one cannot hide.
            rows, columns = np.geomspace(0.02, 20, self.m)[:, None], np.geomspace(1, 0.02, self.n)
            return draw.normal(shape, (rows if name == "a" else columns) * draw.tiny, dtype)
        x = draw.normal(shape, self.values != ALL_ZEROS, dtype)
        if self.values == "nan" and name == "a":
            x[..., min(1, self.m - 1), -1] = np.nan
        elif self.values == "nan" and self.n > 1:
            x[..., 0, -1] = np.nan
        return x

    def _holds_together(self) -> bool:
        return "empty_input" not in self.needs or self.values != "nan"

    def _listed_id(self) -> str:
        batching = {"all": f"batch{self.batch}", "first": "shared"}.get(self.batching or "")
        return case_id(
            (self.m, self.k, self.n),
            batching or self.batching,
            self.view and f"{self.view}_view",
            self.values,
            self.real and f"real_{self.real}",
        )
