"""The cases that a test gets: the catalogue's, filtered and fitted to the test's sizes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from zlib import crc32

from ..core.errors import BadInputError
from .features import for_missing_features
from .generator.derived import added_cases
from .generator.starts import starts
from .limits import Limits, on_each_axis, rounded_up, with_axis
from .refit import fitted
from .spec import TILE, CaseSpec, OpDefinition, each_axis

_DEAREST_EXTRA = 200_000_000
_CHEAP_WORK = 100_000
# Limits on the `work` of a refitted case: one within two tiles, and a longer one. Either may always
# be this many times that of a plain case at the marker's sizes.
_MOST_REFITTED_WORK, _MOST_REFITTED_LONG_WORK, _TIMES_A_PLAIN_CASE = 200_000_000, 64_000_000, 16
_SMALL = 4
_MOST_TRIED = 4
_ANY = Limits()


@lru_cache(maxsize=4096)
def select(
    op: OpDefinition,
    dtype: str,
    phase: str,
    size: str = "quick",
    limits: Limits = _ANY,
) -> Sequence[CaseSpec]:
    """Return a test's cases in one dtype and phase.

    Raises `BadInputError` if there are cases, but none can take a value that `limits` lists.
    """
    if dtype not in op.dtypes or phase not in op.phases:
        return ()

    def catalogue(size: str) -> list[CaseSpec]:
        cases = (*op.cases(size), *added_cases(op, size))
        return [spec for spec in cases if spec.runs(dtype, phase)]

    def taken(spec: CaseSpec) -> list[CaseSpec]:
        if not limits.allow_kind(spec):
            return []
        moved = _refitted(spec, limits) if limits.sizes else (spec,)
        return [new for new in moved if new.runs(dtype, phase)]

    def affordable() -> list[CaseSpec]:
        return [spec for spec in catalogue("full") if spec.cost <= _DEAREST_EXTRA]

    offered = catalogue(size)
    if not (own := list(filter(limits.allow_kind, offered))):
        return ()
    specs = [new for spec in own for new in taken(spec)]
    specs += list(for_missing_features(specs, offered, affordable, limits, taken))
    if limits.sizes:
        specs = _without_twins([*specs, *_for_unused_values(own, specs, limits)])
    return _with_a_repeat(specs) if op.plainest.is_repeated else specs


def _with_a_repeat(specs: Sequence[CaseSpec]) -> Sequence[CaseSpec]:
    """Make sure that one plain case is called again, which finds state kept between calls."""

    def rank(spec: CaseSpec) -> tuple[bool, int, bool, int]:
        return bool(spec.view or spec.values), len(spec.needs), not spec.is_repeated, spec.work

    best = min(specs, key=rank, default=None)
    return [replace(s, repeat=True) if s is best and not s.is_repeated else s for s in specs]


@lru_cache(maxsize=4096)
def dtypes_in_quick_suite(spec: CaseSpec, phase: str, is_native: bool) -> tuple[str, ...]:
    """Return the few dtypes in which the quick built-in suite runs a derived case.

    A library's own kernel gets single precision, and in a cheap case one more, which differs
    between cases. The reference has no tiles, so it gets only the small cases of one ``ndim``
    and layout.
    """
    dtypes = [dtype for dtype in spec.definition.dtypes if spec.runs(dtype, phase)]
    if spec.is_drawn:
        return tuple(dtypes)
    first, *others = sorted(dtypes, key=lambda dtype: dtype != "float32")
    if not is_native:
        plainest = spec.definition.plainest
        is_usual = (spec.ndim, spec.layout) == (plainest.ndim, plainest.layout)
        is_small = all(n <= TILE // 2 for size in spec.sizes.values() for n in each_axis(size))
        return (first,) if is_usual and is_small and spec.work <= _CHEAP_WORK else ()
    if not others or spec.work > _CHEAP_WORK:
        return (first,)
    # A lazy view of complex numbers is another mechanism than one of real numbers.
    if spec.view == "lazy" and "complex64" in others:
        return (first, "complex64")
    return (first, others[crc32(spec.id.encode()) % len(others)])


def _without_twins(specs: Iterable[CaseSpec]) -> list[CaseSpec]:
    kept: dict[str, CaseSpec] = {}
    for spec in specs:
        twin = kept.setdefault(spec.spelled_id, spec)
        if (spec.is_repeated, spec.is_listed) > (twin.is_repeated, twin.is_listed):
            kept[spec.spelled_id] = spec
    return list(kept.values())


@lru_cache(maxsize=4096)
def _refitted(spec: CaseSpec, limits: Limits) -> tuple[CaseSpec, ...]:
    found = fitted(spec, limits, {})
    if found and _has_outgrown(spec, found, limits):
        spec = _made_small(spec)
        found = fitted(spec, limits, {})
    return () if found is None else (found, *_still_past_a_tile(spec, found, limits))


def _made_small(spec: CaseSpec) -> CaseSpec:
    """Return the case with its options, view and regime, but without the sizes that test tiles."""
    firm = {
        name: on_each_axis(lambda n: _SMALL if n > TILE // 2 else n, size)
        for name, size in spec.sizes.items()
        if max(each_axis(size)) > TILE // 2
    }
    return fitted(spec, _ANY, firm) or spec


def _has_outgrown(spec: CaseSpec, found: CaseSpec, limits: Limits) -> bool:
    """Whether the marker's sizes made a case that the catalogue adds too much work.

    Such a case is long on one axis because it is thin on the others. A batch of 40,009 small
    products is cheap, but no machine holds 40,009 matrices of 4096 by 4096.
    """
    is_long = any(n > 2 * TILE for size in spec.sizes.values() for n in each_axis(size))
    most = _MOST_REFITTED_LONG_WORK if is_long else _MOST_REFITTED_WORK
    if spec.is_listed or found.work <= max(most, spec.work):
        return False
    alike = (s for s in starts(spec.definition) if (s.ndim, s.layout) == (spec.ndim, spec.layout))
    plain = filter(None, (fitted(start, limits, {}) for start in alike))
    return found.work > _TIMES_A_PLAIN_CASE * min((s.work for s in plain), default=found.work)


def _still_past_a_tile(spec: CaseSpec, found: CaseSpec, limits: Limits) -> Iterator[CaseSpec]:
    """Yield one more case if refitting moved a size from past a tile to within it."""
    firm = {}
    for name, allowed in limits.on(found):
        axes = zip(*(each_axis(case.sizes.get(name, ())) for case in (spec, found)), strict=False)
        for axis, (old, new) in enumerate(axes):
            if old > TILE >= new and allowed[-1] > TILE:
                firm[name] = with_axis(found.sizes[name], axis, rounded_up(TILE + 1, allowed))
    if firm and (extra := fitted(found, limits, firm)) and extra.cost <= _DEAREST_EXTRA:
        yield extra


def _for_unused_values(
    specs: Sequence[CaseSpec], refitted: Sequence[CaseSpec], limits: Limits
) -> Iterator[CaseSpec]:
    """Yield a case for each listed value of a size that none of the plainest cases has yet."""
    op = specs[0].definition
    for name, allowed in limits.sizes:
        if isinstance(allowed, range):
            continue
        plainest_first = sorted(
            (s for s in specs if name in s.named_sizes), key=lambda spec: len(spec.needs)
        )
        fewest = len(plainest_first[0].needs) if plainest_first else 0
        plain = (spec for spec in refitted if len(spec.needs) <= fewest)
        used = {n for spec in plain for n in each_axis(spec.named_sizes.get(name, ()))}
        for value in sorted(set(allowed) - used):
            # A square cannot take a value that only one of its sizes' names allows.
            able = [
                s
                for s in plainest_first
                if value in limits.values_of(s, s.size_aliases.get(name, name))
                and all(own for _, own in limits.on(s))
            ]
            found = (fitted(start, limits, {name: value}) for start in able[:_MOST_TRIED])
            if (spec := next(filter(None, found), None)) is None:
                raise BadInputError(
                    f"sizes: no case of {op.name} can have {name}={value} "
                    "together with the marker's other sizes and filters"
                )
            yield spec
