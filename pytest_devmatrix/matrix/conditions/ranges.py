"""Ranges of versions and of numbers.

`packaging` is not used: its ranges treat pre-releases and local versions apart, and vendors'
versions (``7.1.25421-4179531dcd``) are not PEP 440.
"""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..document.nodes import to_number

Release: TypeAlias = tuple[int, ...]

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}
_NUMBERS = r"[0-9]{1,30}(?:\.[0-9]{1,30})*"
_RELEASE = re.compile(rf"\s*[vV]?(?:[0-9]+!)?({_NUMBERS})")
_SIGN = r"(>=|<=|==|!=|~=|>|<)"
_VERSION = rf"\s*v?({_NUMBERS})(?:(\.[*x])|(?:[.-]?(?:a|b|rc|dev|post)[0-9]*)*(?:\+[\w.]+)?)"
_VERSION_TERM = re.compile(f"{_SIGN}?{_VERSION}")
VERSION_RANGE_PATTERN = rf"^\s*(\*|{_VERSION}|{_SIGN}{_VERSION}(\s*,\s*{_SIGN}{_VERSION})*)\s*$"
_NUMBER_TERM = re.compile(r"(>=|<=|==|!=|>|<)\s*(\S+)")
_JUST_ABOVE = (0,) * 12 + (1,)
"""A version that is extended by this lies above itself, and below any later one that is real."""


def release(version: object) -> Release | None:
    """Return a version's leading numbers, without trailing zeros so that 6.0 equals 6."""
    found = _RELEASE.match(str(version))
    return _trimmed(tuple(map(int, found[1].split(".")))) if found else None


def _trimmed(numbers: Release) -> Release:
    while numbers and not numbers[-1]:
        numbers = numbers[:-1]
    return numbers


@dataclass(frozen=True, slots=True)
class VersionRange:
    limits: tuple[tuple[str, Release], ...]
    holes: tuple[tuple[Release, Release], ...] = ()
    """The series that are left out: ``!=6.1.*`` is a hole from 6.1 up to, but without, 6.2."""

    def __contains__(self, version: Release) -> bool:
        return all(COMPARISONS[sign](version, limit) for sign, limit in self.limits) and not any(
            low <= version < high for low, high in self.holes
        )

    def landmarks(self) -> Iterator[Release]:
        """Yield each limit, a version just above each, and one below them all."""
        yield ()
        for edge in (*(limit for _, limit in self.limits), *(e for h in self.holes for e in h)):
            yield edge
            yield edge + _JUST_ABOVE


def parse_version_range(text: str) -> VersionRange | None:
    if text.strip() == "*":
        return VersionRange(())
    limits: list[tuple[str, Release]] = []
    holes = []
    terms = text.split(",")
    for term in terms:
        found = _VERSION_TERM.fullmatch(term.strip())
        if found is None:
            return None
        sign, numbers, wild = found[1], tuple(map(int, found[2].split("."))), found[3]
        low = _trimmed(numbers)
        if sign is None and len(terms) > 1:
            # Whoever writes "6.1,6.2" means a list, and "6,1" has a decimal comma.
            return None
        if sign is None or (wild and sign == "=="):
            limits += [(">=", low), ("<", _next_series(numbers))]
        elif wild and sign == "!=":
            holes.append((low, _next_series(numbers)))
        elif wild or (sign == "~=" and len(numbers) < 2):
            return None
        elif sign == "~=":
            limits += [(">=", low), ("<", _next_series(numbers[:-1]))]
        else:
            limits.append((sign, low))
    return VersionRange(tuple(limits), tuple(holes))


def _next_series(numbers: Release) -> Release:
    return (*numbers[:-1], numbers[-1] + 1)


@dataclass(frozen=True, slots=True)
class NumberRange:
    limits: tuple[tuple[str, float], ...]

    def __contains__(self, number: float) -> bool:
        return all(COMPARISONS[sign](number, limit) for sign, limit in self.limits)

    def landmarks(self) -> Iterator[float]:
        """Yield each limit, and the number on either side of it."""
        for _, limit in self.limits:
            yield limit
            if isinstance(limit, int) and abs(limit) > 2**53:
                # Floats are too coarse here, and some such limits are beyond them.
                yield from (limit - 1, limit + 1)
            else:
                yield from (math.nextafter(limit, -math.inf), math.nextafter(limit, math.inf))


def parse_number_range(text: str) -> NumberRange | None:
    limits = []
    for term in text.split(","):
        found = _NUMBER_TERM.fullmatch(term.strip())
        if found is None or (limit := to_number(found[2])) is None or limit != limit:
            return None
        limits.append((found[1], limit))
    return NumberRange(tuple(limits))


def looks_like_range(text: str) -> bool:
    return re.match(r"\s*([<>]=?|[=!~]=|=[<>])\s*[-+.]?[0-9]", text) is not None
