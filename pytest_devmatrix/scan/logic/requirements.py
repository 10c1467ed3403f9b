"""Telling a condition that asks for a kind of device from one that avoids a kind of device.

"Skip unless this is CUDA" also holds on every platform that is yet to be made, so it says what the
test is for. "Skip on ROCm" names the platform that falls short, so it is a gap, and may go stale.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...matrix.conditions.vocabulary import PLATFORMS
from .formula import AllOf, Doubt, Formula, Not, RuleCriterion, atoms
from .ways import Simplifier

_UNKNOWN_PLATFORM = "?"
_PLATFORMS = (*PLATFORMS, _UNKNOWN_PLATFORM)
_MANY = 1024


@dataclass(frozen=True, slots=True)
class _Situation:
    """A machine with `count` devices, and a test that is meant for the platform `wanted`."""

    platform: str
    wanted: str
    count: int = _MANY

    def value_of(self, criterion: RuleCriterion) -> str | int:
        if criterion.key == "params":
            return "cuda" if self.wanted == "rocm" else self.wanted  # PyTorch calls both "cuda".
        return self.count if criterion.key == "count" else self.platform


def is_requirement(formula: Formula, simplifier: Simplifier) -> bool:
    """Return whether a skip under this condition only asks for some kind of device to be there."""

    def skips(part: Formula, situation: _Situation) -> bool:
        if isinstance(part, RuleCriterion):
            return simplifier.clause(part).accepts(situation.value_of(part))
        if isinstance(part, Doubt):
            return False
        if isinstance(part, Not):
            return not skips(part.part, situation)
        join = all if isinstance(part, AllOf) else any
        return join(skips(each, situation) for each in part.parts)

    # An unknown call may be idle, as one that tells an NPU from the CPU is to "needs CUDA".
    in_doubt = any(way.doubt for way in simplifier.ways(formula))
    asked = (each for each in atoms(formula) if in_doubt or isinstance(each, RuleCriterion))
    if not all(map(_asks_only_what_is_there, asked)):
        return False
    equipped = [_Situation(platform, platform) for platform in _PLATFORMS]
    refused = {each.platform for each in equipped if skips(formula, each)}
    lacking = [
        *(replace(each, count=1) for each in equipped),
        *(replace(each, platform="cpu", count=1) for each in equipped),
    ]
    names_no_accelerator = refused <= {"cpu"} or _UNKNOWN_PLATFORM in refused
    return names_no_accelerator and any(skips(formula, each) for each in lacking)


def _asks_only_what_is_there(formula: Formula) -> bool:
    """Return whether it asks only for platforms, a number of devices or the test's own device."""
    return all(
        atom.where is not None and _asks_only_what_is_there(atom.where)
        if isinstance(atom, Doubt)
        else atom.label in ("platform", "count", "params.device", "params.device_type")
        for atom in atoms(formula)
    )
