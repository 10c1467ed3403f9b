"""List each working device with its facts, and each one left out with the reason.

The backends and facts of the project's root conftest.py and plugins are included. Given patterns,
it probes only what they can match, and exits 4 if one of them has no working device.
"""

from __future__ import annotations

import argparse
import json

from ..core.axes import BUILTIN_AXES
from ..core.device import DeviceInfo
from ..core.dtypes import COMMON_DTYPES, GROUPS
from ..core.facts import shown_facts
from ..core.secrets import mask
from ..devices import Inventory
from ..plugin.commands import open_project
from . import OK

EXAMPLE = "devmatrix devices torch --json"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "patterns",
        nargs="*",
        metavar="PATTERN",
        help="a device, backend or platform, as for --dm-device",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    parser.set_defaults(pytest_args=[])


def run(options: argparse.Namespace) -> int:
    patterns = " ".join(options.patterns).lower().replace(",", " ").split()
    with open_project(pytest_args=options.pytest_args) as project:
        inventory = project.inventory(patterns)
    inventory.require(patterns)
    if options.json:
        data = inventory.to_json()
        listed = {"devices": data["devices"], "absent": data["absent"]}
        print(mask(json.dumps(listed, indent=2)))
    else:
        print(mask(listing(inventory)))
    return OK


def listing(inventory: Inventory) -> str:
    rows = [
        (device.name if number == 0 else "", line)
        for device in inventory.devices
        for number, line in enumerate(_lines(device))
    ]
    rows += [(absent.name, absent.with_remedy) for absent in inventory.absent]
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"{name:<{width}}  {line}" for name, line in rows)


def _lines(device: DeviceInfo) -> list[str]:
    abilities = [
        f"modes: {_in_order('mode', device.modes)}",
        f"precisions: {_in_order('precision', device.precisions)}",
    ]
    if lacking := set(COMMON_DTYPES) - device.dtypes:
        abilities.append(f"lacks: {_in_order('dtype', frozenset(lacking))}")
    if further := device.dtypes.difference(COMMON_DTYPES):
        has_all = further == set(GROUPS["float8"])
        abilities.append(f"has: {'float8' if has_all else _in_order('dtype', further)}")
    return [shown_facts(device.facts), "; ".join(abilities)]


def _in_order(axis: str, values: frozenset[str]) -> str:
    known = [str(value) for value in BUILTIN_AXES[axis] if value in values]
    return ", ".join([*known, *sorted(values.difference(known))])
