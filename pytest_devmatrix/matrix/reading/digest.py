"""A hash of what a project's matrices and lists say, by which processes tell that they agree."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator

from ..document.nodes import Table, to_data
from .files import Files
from .lists import Lists
from .sections import SECTIONS


def digest_of(files: Files, lists: Lists) -> str:
    """Hash the entries alone, so that paths, comments, layout and order make no difference."""
    entries = {entry for table in files.project for entry in _entries(table)}
    entries |= {json.dumps([name, each.content()]) for name, each in set(lists.named)}
    included = sorted(path.stem for path in files.included_builtins)
    return hashlib.sha256(json.dumps([sorted(entries), included]).encode()).hexdigest()[:16]


def _entries(table: Table) -> Iterator[str]:
    for name in SECTIONS:
        if name in ("devmatrix", "include") or (node := table.get(name)) is None:
            continue
        data = to_data(node)
        parts: list[object] = [data]
        if isinstance(data, dict):
            parts = list(data.items())
        # `devices` is hashed whole, since its order chooses the primary device.
        elif isinstance(data, list) and name != "devices":
            parts = data
        yield from (json.dumps([name, part], sort_keys=True) for part in parts)
