"""The simplifier under the names that the rest of `scan` still imports."""

from ...matrix.analysis.possible_devices import HIP_IS_ROCM_UNTIL as HIP_IS_ROCM_UNTIL
from .ways import Simplifier
from .ways import Way as Way

Solver = Simplifier
