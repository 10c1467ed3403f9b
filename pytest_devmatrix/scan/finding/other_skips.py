"""Finding where a test is skipped whatever one of its checks does.

``skipIfRocm`` also fires on a ROCm build with no GPU, which no rule can say. That makes no
difference to a test that another check skips wherever there is no GPU.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

from ..logic.formula import Formula, any_of
from ..source.codebase import Codebase
from .checks import Check, Effect, Target


class OtherSkips:
    def __init__(self, checks: Iterable[Check], codebase: Codebase) -> None:
        self._by_target: dict[str, list[tuple[Check, Formula]]] = defaultdict(list)
        for check in checks:
            for target, formula in check.reach if check.effect is Effect.SKIP else ():
                # A file's skip does not follow its tests into a file that imports or inherits them.
                may_be_left = target.key == "test" and codebase.may_be_imported(check.module)
                if not (check.obstacle or target.excepted or may_be_left):
                    self._by_target[target.name].append((check, formula))

    def before(self, check: Check, target: Target) -> Formula:
        """Return where another question to the same library skips these tests no later."""
        holders = accumulate(target.name.split("::"), "{}::{}".format)
        return any_of(
            *(
                formula
                for holder in holders
                for other, formula in self._by_target.get(holder, ())
                if other is not check and other.libraries == check.libraries
                if _acts_first(other, check)
            )
        )


def _acts_first(one: Check, other: Check) -> bool:
    """Return whether no code of a test that both reach can run between `other` and `one`."""
    is_outside_tests = isinstance(one.cut, ast.expr) or one.test == one.module.name
    return is_outside_tests or (
        one.test == other.test and one.line < other.line and not isinstance(other.cut, ast.expr)
    )
