"""The proof that results add up to a whole run, in which every test ran exactly once.

Every command that reads results calls `prove`, so that all commands agree on whether it is whole.
"""

from .evidence import Evidence, read_evidence
from .findings import Finding, FindingKind
from .proving import Proof, prove

__all__ = ["Evidence", "Finding", "FindingKind", "Proof", "prove", "read_evidence"]
