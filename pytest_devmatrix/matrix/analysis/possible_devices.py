"""Which devices can exist, and which facts they can have together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import product
from typing import TypeAlias

from ...core.device import ANY_ACCELERATOR, EXTENSIBLE_BACKEND
from ..conditions.clauses import Clause, NameClause
from ..conditions.ranges import Release, release
from ..conditions.vocabulary import PLATFORMS
from ..verdicts.matrix import Matrix
from .witnesses import Demand, compares_versions, samples

Devices: TypeAlias = frozenset[tuple[str, str]]
"""The backend and the platform of each of some devices."""

HIP_IS_ROCM_UNTIL = (7,)
"""Before this release, the versions of HIP and of ROCm start with the same two numbers."""
NAMING = ("device", "backend", "platform")
_PLATFORM_OF_FACT = {
    **dict.fromkeys(("cuda", "compute"), "cuda"),
    **dict.fromkeys(("hip", "rocm"), "rocm"),
    **dict.fromkeys(("facts.tpu", "facts.libtpu"), "tpu"),
}
_PLATFORM_OF_ARCH = {"gfx": "rocm", "sm_": "cuda"}
DEVICE_LABELS = frozenset((*NAMING, *_PLATFORM_OF_FACT, "arch"))
"""The keys that limit one another. Any other key can have any value on any device."""
_STRANGER = "?"


class PossibleDevices:
    """The devices that a matrix knows of, and a stranger that stands for all the others.

    Among the built-in platforms, only one has a fact such as ``rocm`` or an arch such as gfx942. A
    platform that a profile or a third-party backend brings may have any of them. PyTorch also runs
    on whatever platform an extension adds, which has none of them.
    """

    def __init__(self, matrix: Matrix) -> None:
        known = matrix.vocabulary
        # A third-party backend may run on a platform that only a condition names.
        platforms = {*known.platforms, *_platforms_named_in(matrix), _STRANGER} - {ANY_ACCELERATOR}
        others = product((*known.registered, _STRANGER), platforms)
        devices = frozenset((*known.devices, *others))
        self._open = {d for d in devices if d[1] not in PLATFORMS} - {(_STRANGER, _STRANGER)}
        self._all = devices.union(product([EXTENSIBLE_BACKEND], platforms.difference(PLATFORMS)))
        self._named: dict[object, Devices] = {}
        self._with_facts_of = cache(self._find_with_facts_of)

    def fitting(self, demands: Mapping[str, Demand]) -> Devices:
        """Return the devices that can meet the demands, which are given by their keys' labels."""
        devices = self._all
        for label, demand in demands.items():
            if label in NAMING:
                devices = devices.intersection(*map(self._named_by, demand.holding))
                devices = devices.difference(*map(self._named_by, demand.failing))
            elif label == "arch":
                for arches in demand.witnesses():
                    owners = frozenset(_PLATFORM_OF_ARCH.get(arch[:3]) for arch in arches)
                    devices &= self._with_facts_of(owners) if owners else frozenset()
            # A project's hook may give any device a fact such as `tpu: false`, which is no version.
            elif label in _PLATFORM_OF_FACT and any(map(compares_versions, demand.holding)):
                devices &= self._with_facts_of(frozenset([_PLATFORM_OF_FACT[label]]))
        if "hip" in demands and "rocm" in demands and not _agree(demands["hip"], demands["rocm"]):
            return frozenset()
        return devices

    def _find_with_facts_of(self, owners: frozenset[str | None]) -> Devices:
        """An owner of ``None`` stands for a fact that every platform may have."""
        return frozenset(d for d in self._all if d[1] in owners or None in owners) | self._open

    def _named_by(self, clause: Clause) -> Devices:
        assert isinstance(clause, NameClause)
        key = (clause.key, clause.patterns)
        if key not in self._named:
            at = NAMING.index(clause.key)
            named = (each for each in self._all if clause.accepts(("-".join(each), *each)[at]))
            self._named[key] = frozenset(named)
        return self._named[key]


def _platforms_named_in(matrix: Matrix) -> Iterator[str]:
    if not matrix.vocabulary.registered:
        return
    for condition in (matrix.supported, *(c for r in matrix.rules for c in (r.when, r.unless))):
        for clause in condition.clauses():
            if isinstance(clause, NameClause) and clause.key in ("device", "platform"):
                names = (name.rpartition("-")[2] for name in clause.patterns)
                yield from (name.replace("*", _STRANGER) for name in names)


def _agree(hip: Demand, rocm: Demand) -> bool:
    """Whether both can be met within one series, such as 6.2, or both after the two parted."""
    clauses = (*hip.holding, *hip.failing, *rocm.holding, *rocm.failing)
    versions = {version for clause in clauses for version in samples(clause)}
    parted = _series(HIP_IS_ROCM_UNTIL[0])
    for major, minor in {parted, *map(_series, versions)}:
        versions |= {f"{major}.{minor}", f"{major}.{minor + 1}"}

    def allowed_by(demand: Demand) -> set[Release]:
        found = {min(_series(version), parted) for version in filter(demand.allows, versions)}
        # Once the two have parted, a device may report only one of them.
        return found if demand.holding else found | {parted}

    return not allowed_by(hip).isdisjoint(allowed_by(rocm))


def _series(version: object) -> Release:
    return (*(release(version) or ()), 0, 0)[:2]
