"""The names in force where an expression stands."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from ..logic.formula import Doubt
from ..source.codebase import ScannedClass
from ..source.modules import FunctionNode, Module
from .values import Value


@dataclass(frozen=True, slots=True)
class Namespace:
    """The file, class and local names among which an expression is evaluated."""

    module: Module
    names: Mapping[str, Value] = field(default_factory=dict)
    """The values of the local names."""
    owner: ScannedClass | None = None
    """The class in which the code is written."""
    instance: ScannedClass | None = None
    """The class of ``self``. If it is None, ``self`` may be of `owner` or of any subclass."""
    attributes: Callable[[str], Value | None] = lambda name: None
    """Looks up a parameter that a decorator gives the test's class as an attribute."""
    depth: int = 0
    """How many helpers and aliases have been followed to get here."""

    def with_names(self, names: Mapping[str, Value]) -> Namespace:
        return replace(self, names={**self.names, **names}) if names else self

    def with_unknown(self, names: Iterable[str]) -> Namespace:
        """Make these names local variables whose values are not known."""
        return self.with_names({name: local(name) for name in names})


@cache
def local(name: str, device: bool = False) -> Doubt:
    """Return the value of a local variable that is not known."""
    return Doubt(f"it depends on the variable `{name}`", device)


def argument_names(node: FunctionNode | ast.Lambda) -> list[str]:
    given = node.args
    every = (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg)
    return [argument.arg for argument in every if argument is not None]


def defaults_of(node: FunctionNode) -> dict[str, ast.expr]:
    given = node.args
    by_place = zip(reversed((*given.posonlyargs, *given.args)), given.defaults[::-1], strict=False)
    by_name = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    return {argument.arg: value for argument, value in (*by_place, *by_name) if value}
