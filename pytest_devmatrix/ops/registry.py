"""A project's ops, by name. An op's cases are imported only when a test or a command wants them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from ..core.errors import BadInputError, unknown
from ..core.garbage_collector import many_imports
from ..core.ops import FAMILIES, OpListing

if TYPE_CHECKING:
    from ..cases import OpDefinition


class OpEntry(ABC):
    """What the hook ``pytest_devmatrix_ops`` returns a list of."""

    listing: OpListing

    @property
    @abstractmethod
    def definition(self) -> OpDefinition:
        """The op's definition, which must be the same object every time."""


@dataclass(frozen=True, eq=False)
class _BuiltinOp(OpEntry):
    listing: OpListing
    family: str

    @cached_property
    def definition(self) -> OpDefinition:
        with many_imports():
            defined: Iterable[OpDefinition] = import_module(f"{__package__}.{self.family}").OPS
        return next(op for op in defined if op.name == self.listing.name)


def builtin_ops() -> list[OpEntry]:
    return [_BuiltinOp(listing, family) for family, ops in FAMILIES.items() for listing in ops]


def builtin_op(name: str) -> OpDefinition:
    return Registry([builtin_ops()]).definition(name)


class Registry:
    """The answers of ``pytest_devmatrix_ops``. Of two ops of one name, the earlier counts."""

    def __init__(self, answers: Iterable[Iterable[object]]) -> None:
        self._answers = [_checked(answer) for answer in answers]
        self._entries: dict[str, OpEntry] = {}
        for answer in reversed(self._answers):
            self._entries.update((entry.listing.name, entry) for entry in answer)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    @property
    def listings(self) -> list[OpListing]:
        return [entry.listing for entry in self._entries.values()]

    @property
    def added(self) -> list[OpListing]:
        """The ops that are not built in."""
        return [e.listing for e in self._entries.values() if not isinstance(e, _BuiltinOp)]

    def builtin(self) -> Registry:
        """The registry of the built-in suite, in which no op is replaced."""
        return Registry([e for e in each if isinstance(e, _BuiltinOp)] for each in self._answers)

    def definition(self, name: str) -> OpDefinition:
        if name not in self._entries:
            raise BadInputError(unknown("op", name, self._entries))
        return self._entries[name].definition


def _checked(answer: Iterable[object]) -> list[OpEntry]:
    entries: dict[str, OpEntry] = {}
    for entry in answer:
        if not isinstance(entry, OpEntry):
            raise BadInputError(f"pytest_devmatrix_ops must return Op objects, not {entry!r}")
        if entries.setdefault(entry.listing.name, entry) is not entry:
            raise BadInputError(
                f"pytest_devmatrix_ops returns two ops named {entry.listing.name!r}; keep only one"
            )
    return list(entries.values())
