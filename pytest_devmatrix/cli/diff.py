"""Compare two results files, real or assumed, and group what changed by rule.

Exits 1 if a cell is newly failing, skipped or excused, even in part, is judged more loosely, is no
longer reached or is gone, or if NEW is not a whole run.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from itertools import groupby

from ..core.garbage_collector import collector_paused
from ..report.diff import Group, compare
from ..results.proof import prove, read_evidence
from . import FINDINGS, OK
from .output import listed, print_lines

EXAMPLE = "devmatrix diff main.jsonl branch.jsonl"

_LISTED = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="what --dm-results or 'devmatrix merge' wrote")
    parser.add_argument("new", metavar="NEW")
    parser.add_argument(
        "-v", "--verbose", action="store_true", help=f"list every cell, not {_LISTED} of a group"
    )


@collector_paused()
def run(options: argparse.Namespace) -> int:
    old, new = (prove(read_evidence([file])) for file in (options.old, options.new))
    groups = compare([*old.runs, *old.assumed], [*new.runs, *new.assumed])
    notes = [
        f"note: {file} is partial: {reason}"
        for file, proof in ((options.old, old), (options.new, new))
        for reason in proof.partial
    ]
    print_lines([*notes, *_lines(groups, None if options.verbose else _LISTED)])
    return FINDINGS if new.gaps or any(group.change.is_a_loss for group in groups) else OK


def _lines(groups: Sequence[Group], most: int | None) -> Iterator[str]:
    if not groups:
        yield "no cell changed"
    for change, alike in groupby(groups, key=lambda group: group.change):
        same = list(alike)
        yield f"{change} ({len({cell for group in same for cell in group.cells}):,})"
        for group in same:
            if group.cause or len(same) > 1:
                yield f"  {' '.join(group.cause.split()) or 'no rule'}"
            yield from listed(group.cells, most, indent="    ")
