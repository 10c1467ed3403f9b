"""Comparing a library's version number with a constant, as a range of a device's fact."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...matrix.analysis.possible_devices import HIP_IS_ROCM_UNTIL
from ...matrix.conditions.ranges import COMPARISONS
from ..logic.formula import FALSE, TRUE, Doubt, Formula, RuleCriterion, all_of, any_of
from .values import Quantity, Reading

SPELLINGS = ("hip", "tuple", "text")
_HIP_WEIGHTS, _EARLY_HIP_WEIGHTS = (10_000_000, 100_000, 1), (100, 1)
_FIRST_LONG_HIP = (4, 3)
_BEYOND_ANY_RELEASE = 1000


def compare_quantity(quantity: Quantity, sign: str, constant: object) -> Formula:
    return any_of(
        *(
            all_of(
                RuleCriterion.of("platform", [platform]),
                _compare(quantity, reading, sign, constant),
            )
            for platform, reading in quantity.readings.items()
        )
    )


def has_value(quantity: Quantity) -> Formula:
    return RuleCriterion.of("platform", quantity.readings)


def first_number(quantity: Quantity) -> Quantity | None:
    """Return ``quantity[0]``, or None if the quantity is no tuple."""
    if any(each.spelling not in ("tuple", "unknown") for each in quantity.readings.values()):
        return None
    readings = {p: replace(r, spelling=(1,)) for p, r in quantity.readings.items()}
    return Quantity(f"{quantity.name}[0]", readings)


def _compare(quantity: Quantity, reading: Reading, sign: str, constant: Any) -> Formula:
    """Return where the comparison holds on one platform, as a range of versions if possible."""
    doubt = Doubt(f"no fact tells how `{quantity.name}` compares with {constant!r}", device=True)
    if (fixed := reading.constant) is not None:
        fixed = fixed // quantity.divisor if isinstance(fixed, int) else fixed
        try:
            return TRUE if COMPARISONS[sign](fixed, constant) else FALSE
        except TypeError:
            return doubt
    if reading.spelling == "text":
        plain = (
            sign == "==" and isinstance(constant, str) and constant.strip() and "*" not in constant
        )
        return (
            RuleCriterion.of(reading.fact, [constant]) if plain and "." in reading.fact else doubt
        )
    # A lower limit is spelt as the other platforms spell their fact.
    spelt = max(quantity.readings.values(), key=lambda r: r.fact) if reading.lowest else reading
    edges = _edges(spelt.spelling, constant, quantity.divisor)
    if edges is None:
        return doubt
    at, above = edges
    low, high = {
        "<": ((), at),
        "<=": ((), above),
        "==": (at, above),
        ">=": (at, None),
        ">": (above, None),
    }[sign]
    if high is not None and (high <= max(low, reading.lowest) or high[0] == 0):
        return FALSE
    if low and low[0] >= _BEYOND_ANY_RELEASE and reading.spelling != (1,):
        return FALSE
    limits = [(">=", low)] if low > reading.lowest and low[0] else []
    if high is not None and (high[0] < _BEYOND_ANY_RELEASE or reading.spelling == (1,)):
        limits.append(("<", high))
    if not limits:
        return TRUE
    if not reading.fact:
        return doubt
    fact = reading.fact
    # People think in ROCm's releases, so a rule names those wherever they are the same.
    if fact == "hip" and all(len(v) <= 2 and v <= HIP_IS_ROCM_UNTIL for _, v in limits):
        fact = "rocm"
    return RuleCriterion.of(fact, [",".join(s + ".".join(map(str, v)) for s, v in limits)])


def _edges(
    spelling: object, constant: Any, divisor: int
) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """Return the first version whose number is at least the constant, and the first above it."""
    if isinstance(constant, tuple) and spelling == "tuple":
        if len(constant) == 2 and all(type(part) is int and part >= 0 for part in constant):
            return _trimmed(constant), (constant[0], constant[1] + 1)
    elif type(constant) is int and constant >= 0:
        at, above = constant * divisor, (constant + 1) * divisor
        if spelling == "hip":
            return _hip(at), _hip(above)
        if isinstance(spelling, tuple):
            return _version(at, spelling), _version(above, spelling)
    return None


def _hip(number: int) -> tuple[int, ...]:
    """Decode HIP's number, whose form changed: HIP 4.2 is 402, and HIP 4.3 is 40300000."""
    early = _version(number, _EARLY_HIP_WEIGHTS)
    return (
        early if early < _FIRST_LONG_HIP else max(_FIRST_LONG_HIP, _version(number, _HIP_WEIGHTS))
    )


def _version(number: int, weights: tuple[int, ...]) -> tuple[int, ...]:
    number += -number % weights[-1]
    parts = []
    for weight in weights:
        part, number = divmod(number, weight)
        parts.append(part)
    return _trimmed(tuple(parts))


def _trimmed(version: tuple[int, ...]) -> tuple[int, ...]:
    return _trimmed(version[:-1]) if len(version) > 1 and not version[-1] else version
