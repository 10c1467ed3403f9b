"""Checking facts, and the ones that follow from others or from the machine."""

from __future__ import annotations

import math
import platform
import re
from collections.abc import Mapping
from typing import Any

from ..core.device import FactValue
from ..core.errors import BadInputError

Facts = dict[str, FactValue]

NAME = re.compile(r"[a-z][a-z0-9_-]*")
NAME_RULE = "lower-case letters, digits, '_' and '-', starting with a letter"

_SYSTEMS = {"darwin": "macos"}
_MACHINES = {"amd64": "x86_64", "aarch64": "arm64"}
# Before these, HIP had the number of its ROCm release.
_ROCM_OF_HIP: Mapping[tuple[int, ...], str] = {(7, 15): "10.0", (7, 16): "10.1"}


def plain_facts(given: object, source: str) -> Facts:
    """`given` in the types that JSON keeps, without the facts that are ``None``."""
    if not isinstance(given, Mapping):
        raise BadInputError(f"{source} must give a mapping of facts, not {type(given).__name__}")
    facts: Facts = {}
    for name, value in given.items():
        if not isinstance(name, str) or not name:
            raise BadInputError(f"{source} gave a fact named {name!r}; names must be text")
        if value is None:
            continue
        if (plain := _plain(value)) is None:
            raise BadInputError(
                f"{source} gave {value!r:.60} for the fact {name!r}; "
                "a fact is text, a finite number or a bool"
            )
        facts[name] = plain
    return facts


def _plain(value: Any) -> FactValue | None:
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, str):
        # Not a subclass: PyTorch's version, for one, has its own idea of equality.
        return str.__str__(value)
    if isinstance(value, int):
        return value if isinstance(value, bool) else int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    return None


def probed_facts(given: object) -> list[Facts]:
    """What a backend's ``probe`` returned, checked."""
    if not isinstance(given, list | tuple):
        raise BadInputError(
            "probe() must return a list, with a mapping of facts for each platform, "
            f"not {type(given).__name__}"
        )
    found: dict[str, Facts] = {}
    for entry in given:
        facts = plain_facts(entry, "probe()")
        if "platform" not in facts:
            raise BadInputError("probe() gave a mapping of facts that has no 'platform'")
        name = facts["platform"]
        if not isinstance(name, str) or not NAME.fullmatch(name := name.lower()):
            raise BadInputError(f"probe() gave the platform {name!r}; use {NAME_RULE}")
        if name in found:
            raise BadInputError(
                f"probe() gave the platform {name!r} twice; give it once, with a 'count'"
            )
        found[name] = {**facts, "platform": name}
    return list(found.values())


def machine_facts() -> Facts:
    system, machine = platform.system().lower(), platform.machine().lower()
    return {
        "os": _SYSTEMS.get(system, system),
        "machine": _MACHINES.get(machine, machine),
        "python": platform.python_version(),
    }


def implied_facts(profile: Mapping[str, FactValue]) -> Facts:
    """What a probe would most likely have found, beside what a profile states."""
    implied: Facts = {"count": 1, **machine_facts()}
    if profile["platform"] in ("mps", "metal"):
        implied |= {"os": "macos", "machine": "arm64"}
    elif profile["platform"] != "cpu":
        implied |= {"os": "linux", "machine": "x86_64"}

    if profile["platform"] == "cuda":
        if sm := re.fullmatch(r"sm_(\d+)(\d)[a-z]?", str(profile.get("arch"))):
            implied["compute"] = f"{sm[1]}.{sm[2]}"
        if compute := release(profile.get("compute")):
            implied |= nvidia_facts(*(*compute, 0)[:2])
    if "hip" in profile and (rocm := rocm_of_hip(str(profile["hip"]))):
        implied["rocm"] = rocm
    if () < release(profile.get("rocm")) < (8,):
        implied["hip"] = profile["rocm"]
    return implied


def release(version: object) -> tuple[int, ...]:
    """The leading numbers of a version; empty if it is unset."""
    numbers = re.match(r"\d+(\.\d+)*", str(version))
    return tuple(map(int, numbers[0].split("."))) if numbers else ()


def gpu_precisions(facts: Mapping[str, Any]) -> tuple[str, ...]:
    """TF32 came with NVIDIA's Ampere and AMD's MI300."""
    ampere = facts["platform"] == "cuda" and release(facts.get("compute")) >= (8,)
    mi300 = str(facts.get("arch")).lower().startswith(("gfx94", "gfx95"))
    return ("ieee", "tf32") if ampere or mi300 else ("ieee",)


def nvidia_facts(major: int, minor: int) -> Facts:
    return {"arch": f"sm_{major}{minor}", "compute": f"{major}.{minor}"}


def amd_arch(name: str) -> str:
    """``gfx90a`` from ``gfx90a:sramecc+:xnack-``."""
    return name.partition(":")[0]


def cuda_version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def hip_version(number: int) -> str:
    return f"{number // 10_000_000}.{number // 100_000 % 100}.{number % 100_000}"


def rocm_of_hip(hip: str | None) -> str | None:
    """The ROCm release that carries this HIP, as far as HIP's version tells."""
    return hip if release(hip) < min(_ROCM_OF_HIP) else _ROCM_OF_HIP.get(release(hip)[:2])
