"""The solver under the names that `audit` still imports."""

from ..verdicts.rules import Rule
from .possible_devices import NAMING as NAMING
from .solver import Solver
from .useless_rules import why_never


class Logic(Solver):
    def why_never(self, rule: Rule) -> str | None:
        return why_never(rule, self)
