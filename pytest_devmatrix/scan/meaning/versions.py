"""Comparing a library's version number with a constant, as a range of a device's fact."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...matrix.analysis.possible_devices import HIP_IS_ROCM_UNTIL
from ...matrix.conditions.ranges import COMPARISONS
from ...matrix.conditions.vocabulary import PLATFORMS
from ..logic.formula import (
    FALSE,
    TRUE,
    Doubt,
    Formula,
    Not,
    RuleCriterion,
    all_of,
    any_of,
    asked_of,
)
from .values import ANY_PLATFORM, Quantity, Reading

SPELLINGS = ("hip", "tuple", "text", "digits")
_HIP_WEIGHTS, _EARLY_HIP_WEIGHTS = (10_000_000, 100_000, 1), (100, 1)
_FIRST_LONG_HIP = (4, 3)
_BEYOND_ANY_RELEASE = 1000


def compare_quantity(quantity: Quantity, sign: str, constant: object) -> Formula:
    listed = [
        all_of(_read_on(quantity, platform), _compare(quantity, reading, sign, constant))
        for platform, reading in quantity.readings.items()
    ]
    # A name such as "tpu" belongs to its platform. Any other, even "gpu", may be a stranger's.
    is_taken = sign == "==" and any(
        constant == platform == each.constant for platform, each in quantity.readings.items()
    )
    is_complete = ANY_PLATFORM in quantity.readings
    if is_taken or is_complete or not (quantity.is_everywhere or quantity.build):
        return any_of(*listed)
    why = f"no fact tells `{quantity.name}` on every device that 'supported' allows"
    elsewhere = all_of(has_value(quantity), Not(_on(*quantity.readings)))
    return any_of(*listed, Doubt(why, device=True, where=elsewhere))


def has_value(quantity: Quantity) -> Formula:
    if quantity.build:
        return asked_of(quantity.library, built_for(quantity.build))
    if ANY_PLATFORM in quantity.readings:
        return TRUE
    listed = asked_of(quantity.library, _on(*quantity.readings))
    return any_of(listed, Not(listed)) if quantity.is_everywhere else listed


def _read_on(quantity: Quantity, key: str) -> Formula:
    """Return where the reading under this key applies."""
    others = (Not(_on(each)) for each in quantity.readings if each != key)
    return asked_of(quantity.library, all_of(*others) if key == ANY_PLATFORM else _on(key))


def perhaps_a_stranger(name: str) -> Formula:
    """Return a condition that holds on no built-in platform, and may hold on any other."""
    why = f"`{name}` may hold on an accelerator that is not built in, and 'supported' allows one"
    return Doubt(why, device=True, where=Not(_on(*PLATFORMS)))


def built_for(platform: str) -> Formula:
    """Return where a library is built for the platform: there, and perhaps where no GPU is seen."""
    why = f"it may still say {platform} in a run that finds no GPU, and 'supported' allows that"
    no_gpu = Not(_on(*(each for each in PLATFORMS if each not in ("cpu", "tpu"))))
    return any_of(_on(platform), Doubt(why, device=True, where=no_gpu))


def _on(*platforms: str) -> Formula:
    return RuleCriterion.of("platform", platforms)


def first_number(quantity: Quantity) -> Quantity | None:
    """Return ``quantity[0]``, or None if the quantity is no tuple."""
    if any(each.spelling not in ("tuple", "unknown") for each in quantity.readings.values()):
        return None
    return replace(_respelt(quantity, "tuple", (1,)), name=f"{quantity.name}[0]")


def as_number(quantity: Quantity) -> Quantity:
    """Return ``int(quantity)``."""
    return _respelt(quantity, "digits", (10, 1))


def _respelt(quantity: Quantity, spelling: str, weights: tuple[int, ...]) -> Quantity:
    readings = {
        platform: replace(each, spelling=weights) if each.spelling == spelling else each
        for platform, each in quantity.readings.items()
    }
    return replace(quantity, readings=readings)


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
    if spelt.spelling == "digits":
        # Text is never equal to a number, and is ordered letter by letter: "100" < "70".
        if sign == "==" and isinstance(constant, str) and re.fullmatch("[1-9][0-9]+", constant):
            return _compare(
                as_number(quantity), replace(reading, spelling=(10, 1)), sign, int(constant)
            )
        return replace(doubt, why=f"`{quantity.name}` is text, and is compared with {constant!r}")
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
    if not reading.is_rough:
        return _within(fact, limits)
    why = f"`{quantity.name}` may have another minor version than the fact `{fact}`"
    return all_of(*(_roughly(fact, *limit, Doubt(why, device=True)) for limit in limits))


def _within(fact: str, limits: Sequence[tuple[str, tuple[int, ...]]]) -> Formula:
    return RuleCriterion.of(fact, [",".join(s + ".".join(map(str, v)) for s, v in limits)])


def _roughly(fact: str, sign: str, version: tuple[int, ...], doubt: Doubt) -> Formula:
    """Return where a limit holds, if the fact tells only the major version."""
    if len(version) == 1:
        return _within(fact, [(sign, version)])
    start, end = version[:1], (version[0] + 1,)
    sure = _within(fact, [(sign, start if sign == "<" else end)])
    return any_of(sure, replace(doubt, where=_within(fact, [(">=", start), ("<", end)])))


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
