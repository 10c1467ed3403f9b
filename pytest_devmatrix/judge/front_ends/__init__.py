"""References in PyTorch or JAX, as functions of NumPy's arrays that the error model can follow.

A front end runs the reference on arrays of the real dtypes, and writes each primitive on a `Tape`
with its kind. The tape keeps every value in double precision beside them. `Replay` then runs the
tape on noisy arrays, so the one model in `judge.noise` gives every library's rounding errors.
"""

from .reference import LIBRARIES, Followed, Reference

__all__ = ["LIBRARIES", "Followed", "Reference"]
