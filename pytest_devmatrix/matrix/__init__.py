"""From YAML to rules, and from rules to a cell's verdict. Nothing here imports NumPy or pytest."""

from .conditions.clauses import Alternative, Clause, Condition
from .document.source import Diagnostic, MatrixError, Source
from .reading.loader import condition_from, load, loads
from .verdicts.matrix import Matrix
from .verdicts.rules import Capability, Profile, Rule, Verdict

__all__ = [
    "Alternative",
    "Capability",
    "Clause",
    "Condition",
    "Diagnostic",
    "Matrix",
    "MatrixError",
    "Profile",
    "Rule",
    "Source",
    "Verdict",
    "condition_from",
    "load",
    "loads",
]
