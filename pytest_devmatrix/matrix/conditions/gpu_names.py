"""Spotting an ``arch`` or ``compute`` that is spelt as no device reports it, such as ``h100``."""

from __future__ import annotations

import re

_ARCH_OF_PRODUCT = {
    "v100": "sm_70",
    "t4": "sm_75",
    "a100": "sm_80",
    "l4": "sm_89",
    "b200": "sm_100",
    **dict.fromkeys(("h100", "h200", "hopper"), "sm_90"),
    **dict.fromkeys(("mi200", "mi210", "mi250", "mi250x"), "gfx90a"),
    **dict.fromkeys(("mi300", "mi300a", "mi300x", "mi325x"), "gfx942"),
    "mi100": "gfx908",
}
# Compilers take sm_90a and gfx942:xnack-, but a device reports its arch without the suffix.
_NVIDIA = re.compile(r"(?:(?:sm|compute|cc)[-_ ]?|(?=[0-9]+\.))([0-9][0-9.*]*)[af]?")
_AMD = re.compile(r"gfx[-_ ]?([0-9][0-9a-f*]*)(?::.*)?")


def respelt(fact: str, text: str) -> str | None:
    """Return what was probably meant by a value of the fact, or ``None`` if it looks right."""
    text = meant = text.strip().lower()
    if fact == "compute":
        # Compute capability 9.0 is often written 90, as in sm_90.
        meant = re.sub(r"(?<![0-9.])([3-9]|1[0-9])([0-9])(?![0-9.])", r"\1.\2", text)
    elif fact == "arch":
        if nvidia := _NVIDIA.fullmatch(text):
            meant = f"sm_{nvidia[1].replace('.', '')}"
        elif amd := _AMD.fullmatch(text):
            meant = f"gfx{amd[1]}"
        else:
            meant = _ARCH_OF_PRODUCT.get(text, text)
    return None if meant == text else meant
