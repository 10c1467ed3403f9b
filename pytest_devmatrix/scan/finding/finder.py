"""The state that all parts of the search share, and the checks that only choose a branch."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..logic.formula import Doubt, Formula, Not, about_device, all_of, atoms
from ..logic.ways import Simplifier
from ..meaning.evaluation import Evaluator
from ..meaning.namespaces import Namespace
from .checks import Arm, Check, Effect
from .flow import Position, wording_of

TOLERANCE_NAME = re.compile(rb"(?i)tol(erances?|s)?(\b|_)|\b(eps(ilon)?|decimal|places|delta)\b")
OBSTACLES = {
    Effect.TOLERANCE: "it switches a tolerance",
    Effect.VALUE: "it switches a value",
    Effect.PART: "it guards a part of the code",
    Effect.CONTINUE: "it leaves out a turn of a loop",
    Effect.RETURN: "it returns from a helper, and the test goes on",
}


@dataclass
class Findings:
    """What the search of all the files gathers."""

    checks: dict[ast.AST, Check] = field(default_factory=dict)
    dead_arms: set[Arm] = field(default_factory=set)
    """The branches that no supported device takes, and that are no checks of their own."""
    setup_of_checks: set[ast.stmt] = field(default_factory=set)
    """Assignments that serve only the checks beside them, and go when those all go."""
    unknown: list[tuple[str, bool]] = field(default_factory=list)
    """Each use of an unknown name that guards a skip, and whether it is a decorator."""

    def distrust(self, check: Check, why: str) -> None:
        """Keep a check whose condition may not mean what it says, and the branches around it."""
        check.formula, check.obstacle = Doubt(why, device=True), why
        self.dead_arms -= {arm for arm in self.dead_arms if check.node in ast.walk(arm.fork)}

    def note_unknown(self, formula: Formula) -> None:
        names = {atom.name for atom in atoms(formula) if isinstance(atom, Doubt) and atom.name}
        self.unknown += [(name, False) for name in sorted(names)]


@dataclass(frozen=True)
class Finder:
    """The tools that every part of the search uses, and the findings that they add to."""

    evaluator: Evaluator
    simplifier: Simplifier
    found: Findings
    strict_xfail: bool

    def switches(self, code: ast.AST, lines: bytes, test: str, here: Position) -> None:
        """Note each ``a if condition else b`` whose condition asks about the device."""
        for node, at in _switches(code, here.at):
            condition = self.evaluator.truth(node.test, at)
            if about_device(condition):
                effect = Effect.TOLERANCE if TOLERANCE_NAME.search(lines) else Effect.VALUE
                self.fork(node, condition, effect, test, here)

    def fork(
        self,
        node: ast.If | ast.IfExp,
        condition: Formula,
        effect: Effect,
        test: str,
        here: Position,
    ) -> None:
        """Note a branch that neither skips nor leaves. It is dead if it always goes one way."""
        formula, taken_if = all_of(*here.guards, condition), True
        otherwise = all_of(*here.guards, Not(condition))
        if self.simplifier.ways(formula) and not self.simplifier.ways(otherwise):
            formula, taken_if = otherwise, False
        self.found.checks[node] = Check(
            here.at.module,
            node.lineno,
            test,
            effect,
            joined([*here.wording, wording_of(node.test, True)]),
            formula if is_removable(node) else Doubt("", device=True),
            Arm(node, taken_if),
            range(0),
            obstacle=OBSTACLES[effect],
        )


def joined(wording: Sequence[str]) -> str:
    several = len(wording) > 1
    return " and ".join(f"({w})" if several and " or " in w else w for w in wording)


def is_removable(node: ast.AST) -> bool:
    """Return False for code that matters even if it never runs, as a ``yield`` does."""
    binding = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal)
    return not any(isinstance(each, binding) for each in ast.walk(node))


def _switches(node: ast.AST, at: Namespace) -> Iterator[tuple[ast.IfExp, Namespace]]:
    if isinstance(node, ast.IfExp):
        yield node, at
    if isinstance(node, ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
        own = [each.arg for each in ast.walk(node) if isinstance(each, ast.arg)]
        own += [
            n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        ]
        at = at.with_names(dict.fromkeys(own, Doubt("it depends on a loop")))
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt | ast.JoinedStr):
            yield from _switches(child, at)
