"""The proof that results add up to a whole run, in which every test ran exactly once.

Every command that reads results asks `prove`, so that none can think better of a run than another.
"""

from .evidence import Evidence, read_evidence
from .flaws import Flaw, FlawKind, LostTest
from .proving import Proof, prove

__all__ = ["Evidence", "Flaw", "FlawKind", "LostTest", "Proof", "prove", "read_evidence"]
