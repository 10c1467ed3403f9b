"""From YAML to rules, and from rules to a cell's verdict. Nothing here imports NumPy or pytest."""

from .conditions.clauses import Clause
from .document.source import MatrixError
from .reading.loader import condition_from, load, loads
from .verdicts.matrix import Matrix
from .verdicts.rules import Profile, Rule, Verdict

__all__ = [
    "Clause",
    "Matrix",
    "MatrixError",
    "Profile",
    "Rule",
    "Verdict",
    "condition_from",
    "load",
    "loads",
]
