"""The ways in which a right kernel may be coarser than the default, if it declares them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

from .errors import unknown

HALF_INTERMEDIATES: Final = "half_intermediates"
HALF_SUMS: Final = "half_sums"
NORMWISE: Final = "normwise"
TF32: Final = "tf32"
ARITHMETICS: Final = (HALF_INTERMEDIATES, HALF_SUMS, NORMWISE, TF32)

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
    names = _several(given)
    for name in names:
        if not isinstance(name, str) or name not in ARITHMETICS:
            raise ValueError(unknown("arithmetic", name, ARITHMETICS))
    return frozenset([*names, HALF_INTERMEDIATES] if HALF_SUMS in names else names)


def _several(given: Any) -> list[Any]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    return list(given) if is_several else [given]


@dataclass(frozen=True, slots=True)
class Declaration:
    """What one check declares: for all of its results, and for some of them by name.

    A name also stands for the arrays inside it, as ``result`` does for ``result[0]``.

    >>> declared = Declaration.of({"d_g": "normwise"}).adding({"tf32"})
    >>> sorted(declared.of_result("d_g")), sorted(declared.of_result("d_gate"))
    (['normwise', 'tf32'], ['tf32'])
    >>> declared.keyword
    ['tf32', {'d_g': 'normwise'}]
    """

    of_all: frozenset[str] = frozenset()
    by_result: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Any) -> Declaration:
        """Parse a check's ``arithmetic``: a name, a mapping from results, or a list of those."""
        declared = cls()
        for part in [] if given is None else _several(given):
            if not isinstance(part, Mapping):
                declared = declared.adding(declaration([part]))
                continue
            for result, names in part.items():
                if not isinstance(result, str):
                    raise TypeError(
                        f"arithmetic: name a result, as in 'result[0]' or 'd_x'; got {result!r}"
                    )
                declared = declared.adding(declaration(names), [result])
        return declared

    @property
    def keyword(self) -> Any:
        """The shortest ``arithmetic`` that declares it."""

        def alone(parts: Sequence[Any]) -> Any:
            return parts[0] if len(parts) == 1 else list(parts)

        own = {key: alone(shortest(names)) for key, names in self.by_result.items() if names}
        return alone([*shortest(self.of_all), *([own] if own else [])])

    @property
    def names(self) -> frozenset[str]:
        """All that it declares for any result."""
        return self.of_all.union(*self.by_result.values())

    def of_result(self, result: str) -> frozenset[str]:
        own = (names for key, names in self.by_result.items() if is_within(result, key))
        return self.of_all.union(*own)

    def adding(self, names: Iterable[str], results: Iterable[str] | None = None) -> Declaration:
        """Return one that also declares `names`, for these results or else for all."""
        if results is None:
            return Declaration(self.of_all.union(names), self.by_result)
        added = {key: self.by_result.get(key, frozenset()).union(names) for key in results}
        return Declaration(self.of_all, {**self.by_result, **added})


def is_within(path: str, outer: str) -> bool:
    """Whether `path` names the same array as `outer`, or one inside it."""
    return path == outer or path.startswith((f"{outer}[", f"{outer}."))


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
