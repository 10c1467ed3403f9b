"""What the rules that ``scan`` writes take for granted, and how to tell that it no longer holds.

They replace checks that asked a library about the machine. ``device_from`` makes a rule ask about a
test's own device instead, so a comment records which of those parameters ``scan`` allowed for.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...core.device import ANY_ACCELERATOR
from ..conditions.vocabulary import PLATFORMS
from ..document.nodes import Scalar, Table, listed
from ..verdicts.matrix import Matrix

_TITLE = "Rules that `devmatrix scan` found in the source."
_ALLOWING_FOR = "They allow for device_from:"


def heading(device_from: Sequence[str]) -> list[str]:
    return [_TITLE, f"{_ALLOWING_FOR} {', '.join(device_from)}"] if device_from else [_TITLE]


def why_misjudged(asked: Sequence[str], devices: Sequence[str]) -> str:
    """Say so if the first of a matrix's `devices` is not one that the checks `asked` about."""
    if not (asked and devices):
        return ""
    library, _, platform = devices[0].partition("-")
    libraries = {each.partition("-")[0] for each in asked} - {"numpy"}
    fits = "cpu" not in (library, platform) and library in {*libraries, ANY_ACCELERATOR, *PLATFORMS}
    if fits or devices[0] == asked[0]:
        return ""
    return f"'devices' has {devices[0]} first, but a rule must be judged for {asked[0]}"


def scanned_files(matrix: Matrix) -> Iterator[tuple[Table, list[str]]]:
    """Yield each file that has scanned rules, with the devices that their checks asked about."""
    for document in matrix.documents:
        if f"# {_TITLE}" in document.source.text and listed(document.get("rules")):
            asked = listed(document.get("devices"))
            yield document, [each.text for each in asked if isinstance(each, Scalar)]


def changes_of_meaning(matrix: Matrix) -> Iterator[str]:
    """Yield a line for each change to the matrix that makes scanned rules skip other tests."""
    device_from = matrix.suite.device_from
    for document, asked in scanned_files(matrix):
        text = document.source.text
        start = f"{document.where}: these scanned rules have changed their meaning"
        if why := why_misjudged(asked, matrix.devices):
            yield f"{start}: {why}"
        allowed = re.findall(r"[^\s,]+", " ".join(re.findall(f"# {_ALLOWING_FOR}(.*)", text)))
        if added := [repr(name) for name in device_from if name not in allowed]:
            yield (
                f"{start}: in a test with the parameter {' or '.join(added)}, 'device_from' makes "
                "them ask about that device, and no longer about the machine; mend the rules for "
                f"such tests, then add the comment '# {heading(device_from)[-1]}'"
            )
