"""The names of the ops: all that is known of one before its cases are asked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class OpListing:
    name: str
    needs: Mapping[str, str] = field(default_factory=dict)
    """The capabilities that its cases need and no matrix defines, each with what it means."""
    only_when_named: bool = False
    """An ``op`` argument takes it only if the marker names it."""
    yields_its_name: bool = False
    """A project may have its own op of this name, in the ``axes`` of a matrix, which then joins."""


def _listed(names: str, **shared: Any) -> tuple[OpListing, ...]:
    return tuple(OpListing(name, **shared) for name in names.split())


def _new(name: str, **needs: str) -> tuple[OpListing, ...]:
    listing = OpListing(name, needs, only_when_named=True, yields_its_name=True)
    return (listing,)


FAMILIES: Mapping[str, tuple[OpListing, ...]] = {
    "conv": _listed("conv depthwise_conv"),
    "pool": _listed("max_pool avg_pool"),
    "fft": _listed("fft ifft rfft irfft fftn ifftn rfftn irfftn"),
    "matmul": _listed("matmul"),
    "linalg": _listed("lu solve_triangular expm logm"),
    "rnn": _listed("rnn gru lstm bidirectional_rnn"),
    "programs": _listed("program", only_when_named=True),
    "softmax": _new("softmax", axis="an axis other than the last"),
    "layer_norm": _new("layer_norm", weight="a weight", bias="a bias", eps="an epsilon of its own"),
    "attention": _new("attention", causal="a causal mask", scale="a scale of its own"),
}
"""The built-in ops, by their folder in `pytest_devmatrix.ops`.

A new op is `only_when_named`, so that no user's test gains cells.
"""

BUILTIN_OPS: tuple[OpListing, ...] = tuple(op for ops in FAMILIES.values() for op in ops)
