"""Keeping a case for each feature that a test accepts, whatever its marker filters out.

A feature is what a case tries beside its sizes: a need, a kind of view or a regime. The quick cases
may have one only in another ``ndim`` or layout, or only beside a need that the test leaves out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from .generator.derived import once, past_a_block
from .generator.starts import starts
from .limits import Limits
from .spec import CaseSpec

_Feature: TypeAlias = tuple[str, str]
_Cases: TypeAlias = Sequence[CaseSpec]


def for_missing_features(
    kept: _Cases,
    offered: _Cases,
    full: Callable[[], _Cases],
    limits: Limits,
    taken: Callable[[CaseSpec], _Cases],
) -> Iterator[CaseSpec]:
    """Yield a case for each feature that some `offered` case has and no `kept` case does.

    `taken` gives what the test's `limits` make of a case: nothing, itself, or refitted ones.
    """
    wanted = {each for spec in offered for each in _features(spec)}
    if limits.only is not None:
        wanted = {each for each in wanted if each[0] != "need"} | {("need", n) for n in limits.only}
    wanted -= {("need", need) for need in limits.without}
    missing = wanted.difference(*map(_features, kept))
    spares = _spares(frozenset(missing), offered, full, limits)
    while missing and (spare := next(spares, None)):
        for spec in taken(spare) if missing & _features(spare) else ():
            if missing & _features(spec):
                missing -= _features(spec)
                yield spec


def _features(spec: CaseSpec) -> set[_Feature]:
    named = {"view": spec.view, "values": spec.values}
    return {("need", need) for need in spec.needs} | {(k, v) for k, v in named.items() if v}


def _spares(
    missing: frozenset[_Feature], offered: _Cases, full: Callable[[], _Cases], limits: Limits
) -> Iterator[CaseSpec]:
    """Yield cases that may have a missing feature, the plainest first."""
    if any(kind == "need" for kind, _ in missing):
        yield from sorted(full(), key=lambda spec: len(spec.needs))
    for start in filter(limits.allow_kind, starts(offered[0].definition)):
        if ("need", "long") in missing:
            yield from once(past_a_block(start, name) for name in start.sizes)
        for spec in sorted(offered, key=lambda spec: (len(spec.needs), spec.cost)):
            if missing & _features(spec):
                yield from once([spec.replace(**start.shaping_options)])
