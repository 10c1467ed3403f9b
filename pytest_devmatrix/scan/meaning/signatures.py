"""The key of a vocabulary's entry, and the names and calls that it fits."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ..logic.formula import Doubt
from .values import Known, Value

_KEY = re.compile(r"(?s)(?P<name>(\w+(\(\))?\.)*(?!\d)[\w*]+)\s*(?P<brackets>\(.*\))?")


@dataclass(frozen=True, slots=True)
class Signature:
    """The key of an entry, such as ``skip_on_devices(*devices, skip_reason=None)``."""

    name: str
    called: bool = False
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    rest: str = ""
    fixed: Mapping[str, str] = field(default_factory=dict)
    """The arguments that must have one value, each written ``name == value``."""
    is_open: bool = False
    """It fits with any arguments, or with no call at all. A ``*`` in the name says so."""

    @property
    def last_name(self) -> str:
        return self.name.rpartition(".")[2]

    @classmethod
    def parse(cls, text: str) -> Signature:
        """Read a key, or raise `SyntaxError` or `ValueError`."""
        if (parts := _KEY.fullmatch(text.strip())) is None:
            raise ValueError(text)
        name, brackets = parts["name"], parts["brackets"]
        if not brackets:
            return cls(name, is_open="*" in name)
        node = ast.parse(f"call{brackets}", mode="eval").body
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            raise ValueError(text)
        required, fixed, rest = [], {}, ""
        for argument in node.args:
            match argument:
                case ast.Name(given):
                    required.append(given)
                case ast.Starred(ast.Name(given)):
                    rest = given
                case ast.Compare(ast.Name(given), [ast.Eq()], [ast.Constant(value)]):
                    required.append(given)
                    fixed[given] = str(value)
                case _:
                    raise ValueError(text)
        optional = tuple(str(keyword.arg) for keyword in node.keywords)
        return cls(name, True, tuple(required), optional, rest, fixed)

    def fits(self, name: str) -> bool:
        """Return whether the dotted name ends in this one."""
        ending = name.split(".")[-1 - self.name.count(".") :]
        return fnmatchcase(".".join(ending), self.name)

    def bind(self, arguments: Arguments | None) -> dict[str, Value] | None:
        """Return the arguments by name, or None if the call does not fit."""
        if arguments is None or self.is_open:
            return None if self.called else {}
        names = self.required if self.rest else (*self.required, *self.optional)
        bound = dict(zip(names, arguments.positional, strict=False)) | arguments.named
        extra = arguments.positional[len(names) :]
        if (extra and not self.rest) or not set(self.required) <= set(bound):
            return None
        if not set(bound) <= {*self.required, *self.optional}:
            return None
        for name, text in self.fixed.items():
            if isinstance(given := bound[name], Known) and str(given.value) != text:
                return None
        if self.rest:
            known = [each.value for each in extra if isinstance(each, Known)]
            bound[self.rest] = Known(known) if len(known) == len(extra) else Doubt("")
        return bound


@dataclass(frozen=True, slots=True)
class Arguments:
    positional: Sequence[Value]
    named: dict[str, Value]
