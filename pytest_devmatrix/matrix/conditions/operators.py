"""Telling which conditions are about PyTorch's operators, which no test has until it runs."""

from __future__ import annotations

from collections.abc import Iterable

from ...core.operators import OPERATOR
from .clauses import Clause


def name_an_operator(clauses: Iterable[Clause]) -> bool:
    return any(clause.label == f"params.{OPERATOR}" for clause in clauses)
