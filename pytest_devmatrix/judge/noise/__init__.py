"""A bound derived from a reference alone, by running it on arrays that make random errors.

This is stochastic arithmetic (the CESTAC method of Vignes and La Porte): the spread of several runs
shows how rounding errors travel through the computation. docs/explanations/bounds.md says more.
"""

from .deriving import Findings, UnboundedReferenceError, derive
from .rounding import Rounding

__all__ = ["Findings", "Rounding", "UnboundedReferenceError", "derive"]
