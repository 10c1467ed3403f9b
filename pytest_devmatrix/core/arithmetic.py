"""The ways in which a right kernel may be coarser than the default, if it declares them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Final

from .errors import unknown

HALF_INTERMEDIATES: Final = "half_intermediates"
HALF_SUMS: Final = "half_sums"
NORMWISE: Final = "normwise"
ARITHMETICS: Final = (HALF_INTERMEDIATES, HALF_SUMS, NORMWISE)

ADMITS_ZEROS: Final = "the bound admits a result of all zeros"
"""How the reason starts where a declaration or a factor leaves a check nothing to tell."""


class VacuousBoundError(Exception):
    """A result is within a bound that zeros would meet too, so the cell is skipped."""


def admits_zeros(name: str, declared: Iterable[str], factor: float) -> VacuousBoundError:
    """Return the error for an array that may be all zeros only because its bound was loosened.

    >>> print(admits_zeros("d_x", [], 128))
    the bound admits a result of all zeros under 'tolerance_factor: 128', for d_x
    """
    causes = [spelled(names)] if (names := list(declared)) else []
    causes += [f"tolerance_factor: {factor:g}"] if factor > 1 else []
    return VacuousBoundError(f"{ADMITS_ZEROS} under {' and '.join(map(repr, causes))}, for {name}")


@dataclass(frozen=True, slots=True)
class Remedy:
    """The least declaration under which a failed check would not have failed."""

    arithmetic: frozenset[str]
    skips: bool = False
    """Its bound admits zeros, so the check would be skipped. That is no evidence for it."""


def with_remedy(error: AssertionError, remedy: Remedy | None) -> AssertionError:
    """No subclass carries it, since rules and results go by the name of an error's class."""
    vars(error)[__name__] = remedy
    return error


def remedy_of(error: BaseException) -> Remedy | None:
    return vars(error).get(__name__)


def declaration(given: Any) -> frozenset[str]:
    """One name, several or ``None``, with all that they imply.

    >>> sorted(declaration("half_sums"))
    ['half_intermediates', 'half_sums']
    """
    if given is None:
        return frozenset()
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    names = list(given if is_several else [given])
    for name in names:
        if not isinstance(name, str) or name not in ARITHMETICS:
            raise ValueError(unknown("arithmetic", name, ARITHMETICS))
    return frozenset([*names, HALF_INTERMEDIATES] if HALF_SUMS in names else names)


def shortest(declared: Iterable[str]) -> tuple[str, ...]:
    """The names that say it all, in order.

    >>> shortest(declaration(["normwise", "half_sums"]))
    ('half_sums', 'normwise')
    """
    names = set(declared)
    return tuple(sorted(names - {HALF_INTERMEDIATES} if HALF_SUMS in names else names))


def spelled(declared: Iterable[str]) -> str:
    """As a rule would say it.

    >>> spelled(["normwise"]), spelled(["normwise", "half_sums"])
    ('arithmetic: normwise', 'arithmetic: [half_sums, normwise]')
    """
    names = shortest(declared)
    return f"arithmetic: {names[0] if len(names) == 1 else '[' + ', '.join(names) + ']'}"
