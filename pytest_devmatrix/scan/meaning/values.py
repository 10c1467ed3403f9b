"""What an expression can be known to be."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..logic.formula import AllOf, AnyOf, Doubt, Formula, Not, RuleCriterion, about_device

ANY_PLATFORM = "any"
"""The key in `Quantity.readings` for every platform that has no key of its own."""


@dataclass(frozen=True, slots=True)
class Known:
    """A constant, as plain Python data. A dtype is an empty class of the dtype's name."""

    value: Any


@dataclass(frozen=True, slots=True)
class Parameter:
    """A parameter of the test, or a part of one, that rules can see."""

    path: str
    seen: tuple[Any, ...] = ()
    """The values that the source spells out."""
    complete: bool = False
    """The parameter takes no value but those in `seen`."""


@dataclass(frozen=True, slots=True)
class Reading:
    """How a quantity follows from the device's facts on one platform."""

    fact: str = ""
    """The fact that gives the quantity. It is empty if no fact does."""
    spelling: str | tuple[int, ...] = "unknown"
    """How the fact becomes the quantity: by a name in `SPELLINGS`, or by weights."""
    constant: object = None
    lowest: tuple[int, ...] = ()
    """A version that the quantity never falls below."""
    is_rough: bool = False
    """The quantity is sure to share only its first number with the fact."""


@dataclass(frozen=True, slots=True)
class Quantity:
    """A number, version or name that a library reports of the device."""

    name: str
    readings: Mapping[str, Reading]
    """The reading on each platform. On any other the quantity is None, unless `is_everywhere`."""
    divisor: int = 1
    """The source has divided it by this, and dropped the remainder."""
    library: str = ""
    """The built-in library that reports it, if its name was imported from one."""
    build: str = ""
    """It has a value wherever the library is built for this platform, even with no device."""

    @property
    def is_everywhere(self) -> bool:
        """A quantity that even the CPU has also has a value on platforms that it does not list."""
        return "cpu" in self.readings


@dataclass(frozen=True, slots=True)
class PartlyKnown:
    """A tuple or list that is not all known, or any set, since no rule can spell a set."""

    items: tuple[Value, ...]
    is_tuple: bool


@dataclass(frozen=True, slots=True)
class System:
    """The value of ``sys.platform``."""


@dataclass(frozen=True, slots=True)
class Choice:
    """The value of ``then if test else otherwise``."""

    test: Formula
    then: Value
    otherwise: Value


@dataclass(frozen=True, slots=True)
class Alias:
    """A local name for something imported."""

    dotted: str


Value: TypeAlias = Known | Parameter | Quantity | PartlyKnown | System | Choice | Alias | Formula
"""A formula stands for a value of which only the truth is known."""


def as_members(value: Value) -> Value:
    """Return a set of constants as a list, for a use that only asks what is in it."""
    if isinstance(value, PartlyKnown):
        known = [item.value for item in value.items if isinstance(item, Known)]
        if len(known) == len(value.items):
            return Known(known)
    return value


def tells_of_device(value: Value) -> bool:
    if isinstance(value, RuleCriterion | Doubt | Not | AllOf | AnyOf):
        return about_device(value)
    if isinstance(value, PartlyKnown):
        return any(map(tells_of_device, value.items))
    if isinstance(value, Choice):
        return any(map(tells_of_device, (value.test, value.then, value.otherwise)))
    return isinstance(value, Quantity)
