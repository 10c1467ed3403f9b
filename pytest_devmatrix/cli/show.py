"""Print the grid of capabilities by the devices present, or by profiles, and the rules behind it.

The grid says what the matrices declare, the built-in ones included; nothing is run.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping

from ..core.device import DeviceInfo
from ..core.errors import BadInputError
from ..core.status import Status
from ..matrix import Matrix
from ..matrix.analysis.grid import Grid, Square
from ..plugin.commands import open_project
from . import OK
from .options import add_project_options

EXAMPLE = "devmatrix show --profile h100 --profile mi50-rocm2"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--profile",
        action="append",
        default=[],
        metavar="NAME",
        help="a column for this profile, repeatable (default: the devices present)",
    )
    add_project_options(parser)


def run(options: argparse.Namespace) -> int:
    with open_project(options.matrix, options.pytest_args) as project:
        matrix = project.matrix
        columns = {name: project.assume(name) for name in options.profile}
        columns = columns or {device.name: device for device in project.present}
    if not columns:
        wanted = ", ".join(matrix.devices)
        raise BadInputError(f"none of the matrix's devices ({wanted}) is here; give --profile")
    print("\n".join(_lines(matrix, columns)))
    return OK


def _lines(matrix: Matrix, columns: Mapping[str, DeviceInfo]) -> Iterator[str]:
    grid = Grid(matrix)
    squares = {
        name: [grid.square(capability, device) for device in columns.values()]
        for name, capability in sorted(matrix.capabilities().items())
    }
    rows = [["capability", *columns], *([name, *map(_word, row)] for name, row in squares.items())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()

    found = [square for row in squares.values() for square in row]
    rules = sorted({rule for square in found for rule in square.rules}, key=lambda rule: rule.id)
    in_force = set(matrix.project_rules)
    of_backends = {path for _, path in matrix.backend_files}
    others = [rule for rule in rules if rule not in in_force]
    paragraphs = {
        "Rules:": [str(rule) for rule in rules if rule in in_force],
        "Built-in rules, which apply to your own tests only through 'include':": [
            str(rule) for rule in others if rule.path not in of_backends
        ],
        "Rules of a backend, which apply only to the built-in suite:": [
            str(rule) for rule in others if rule.path in of_backends
        ],
        "Without any rule:": sorted({lack for square in found for lack in square.lacks}),
    }
    for title, lines in paragraphs.items():
        if lines:
            yield f"\n{title}"
            yield from (f"  {line}" for line in lines)


def _word(square: Square) -> str:
    if square.status is Status.SUPPORTED:
        return "yes"
    return f"partly {square.status}" if square.partly else square.status
