"""The front end for a reference in NumPy or CuPy that is to see the real dtypes.

The error model knows NumPy's functions already, so this only adds where values are held.
"""

from .recorded import Recorded
from .recording import rebound, record

__all__ = ["Recorded", "rebound", "record"]
