"""The names of the ops: all that is known of one before its cases are asked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class OpListing:
    name: str
    needs: Mapping[str, str] = field(default_factory=dict)
    """The capabilities that its cases need and no matrix defines, each with what it means."""
    only_when_named: bool = False
    """An ``op`` argument takes it only if the marker or the matrix names it."""


def _listed(names: str, **needs: str) -> tuple[OpListing, ...]:
    return tuple(OpListing(name, needs) for name in names.split())


FAMILIES: Mapping[str, tuple[OpListing, ...]] = {
    "conv": _listed("conv depthwise_conv"),
    "pool": _listed("max_pool avg_pool"),
    "fft": _listed("fft ifft rfft irfft fftn ifftn rfftn irfftn"),
    "matmul": _listed("matmul"),
    "linalg": _listed("lu solve_triangular expm logm"),
    "rnn": _listed("rnn gru lstm bidirectional_rnn"),
    # A program takes other arguments than any kernel, so few tests could run one.
    "programs": (OpListing("program", only_when_named=True),),
    "softmax": _listed("softmax", axis="an axis other than the last"),
    "layer_norm": _listed(
        "layer_norm", weight="a weight", bias="a bias", eps="an epsilon of its own"
    ),
    "attention": _listed("attention", causal="a causal mask", scale="a scale of its own"),
}
"""The built-in ops, by their folder in `pytest_devmatrix.ops`."""

BUILTIN_OPS: tuple[OpListing, ...] = tuple(op for ops in FAMILIES.values() for op in ops)
