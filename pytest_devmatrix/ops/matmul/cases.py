"""Cases for matrix products."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from ...cases.draw import VIEWS
from ...cases.generator.basics import with_basics
from ...cases.generator.pairwise import pairwise
from ...cases.spec import OpDefinition
from .spec import MatmulSpec


@with_basics()
def quick(op: OpDefinition) -> Iterator[MatmulSpec]:
    case = partial(MatmulSpec, definition=op)
    yield case()
    yield case(m=33, k=31, n=17, values="scaled")
    yield case(m=32, k=32, n=32)
    yield case(m=1, k=33, n=17)
    yield case(m=17, k=33, n=1)
    yield case(m=2, k=3000, n=3, values="positive")
    yield case(batching="all")
    yield case(batching="broadcast")
    yield case(batching="all", view="sliced")
    yield case(batching="first", view="transposed")


def more(op: OpDefinition) -> Iterator[MatmulSpec]:
    case = partial(MatmulSpec, definition=op)
    sizes = [(1, 1, 1), (1, 16, 17), (31, 33, 1), (16, 17, 32), (65, 63, 64)]
    batchings = [{"batching": each} for each in (None, "all", "broadcast", "first")]
    attributes: dict[str, list[Any]] = {
        "sizes": [dict(zip("mkn", each, strict=True)) for each in sizes],
        "batch": [*batchings, {"batching": "all", "batch": 0}],
        "view": [None, *VIEWS],
        "values": [None, "positive", "scaled"],
        "real": [None, "a", "b"],
    }
    yield from (case(**row) for row in pairwise(attributes, lambda row: case(**row).is_valid))
    yield case(m=3000, k=2, n=3, values="positive")
    yield case(m=3, k=2, n=3000, values="positive")
    yield case(m=257, k=1025, n=129)
    yield case(m=512, k=512, n=512)
