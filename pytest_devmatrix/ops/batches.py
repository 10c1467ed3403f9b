"""What the cases of matrix ops share: the leading axes that make an operand a batch."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..cases.spec import CaseSpec

BATCHINGS = (None, "all", "nested", "first", "second", "broadcast")


@dataclass(frozen=True, kw_only=True)
class Batched(CaseSpec):
    batching: str | None = None
    """Which operands are batches; ``nested`` gives all two axes, and ``broadcast`` unlike ones."""
    batch: int = 3

    @property
    def batch_shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The leading axes of the first operand and of the second."""
        n = self.batch
        return {
            None: ((), ()),
            "all": ((n,), (n,)),
            "nested": ((2, n), (2, n)),
            "first": ((n,), ()),
            "second": ((), (n,)),
            "broadcast": ((2, 1), (n,)),
        }[self.batching]

    @property
    def result_batch(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*self.batch_shapes)

    @property
    def items(self) -> int:
        """How many matrices the result has, or 1 if it has none."""
        return max(math.prod(self.result_batch), 1)

    @property
    def general_needs(self) -> dict[str, bool]:
        batched = {"batched": bool(self.batching), "broadcast": len(set(self.batch_shapes)) > 1}
        return super().general_needs | batched | {"empty_input": 0 in self.sizes.values()}

    @property
    def sizes(self) -> Mapping[str, Any]:
        return {name: n for name, n in super().sizes.items() if name != "batch" or self.batching}
