"""The patch that takes the dead and converted checks out of the source."""

from __future__ import annotations

import ast
import difflib
import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from ...core.grouping import grouped
from ..finding.checks import Verdict
from ..scanning import Scan
from ..source.modules import Module
from ..unittest_call import files_needing_the_call, with_the_call
from .editing import Removal
from .unused import UnusedNames


def edited_files(scan: Scan) -> tuple[dict[Module, bytes], list[str]]:
    """Return the new content of each file that changes, and a line for each that must stay."""
    going = (check for check in scan.checks if check.verdict.is_removed)
    staying = {each.node for each in scan.checks if each.verdict is Verdict.REQUIREMENT}
    dead_arms = [arm for arm in scan.found.dead_arms if staying.isdisjoint(ast.walk(arm.fork))]
    unused = UnusedNames(scan.evaluator, scan.root)
    edited, problems = {}, []
    for module, checks in grouped(going, lambda check: check.module).items():
        cuts = {*dead_arms, *(check.cut for check in checks)}
        moved = [line for check in checks if check.rules for line in check.todo]
        try:
            if module.path.is_symlink():
                raise ValueError("it is a link")
            data = Removal(module, cuts, scan.found.setup_of_checks).apply(moved)
            edited[module] = _without_unused(module, data, unused)
        except ValueError as error:
            problems.append(f"{module.name}: the patch leaves it alone, since {error}")
    for module in files_needing_the_call(scan.evaluator.codebase.modules, scan.checks):
        if not module.path.is_symlink():
            edited[module] = with_the_call(edited.get(module, module.data), module.encoding)
    return edited, problems


def _without_unused(module: Module, data: bytes, unused: UnusedNames) -> bytes:
    """Remove what only the checks used, and then what only that used."""
    # A layout that defeats this is no reason to leave the checks in.
    with suppress(ValueError):
        while cuts := unused.left_in(module, new := Module(module.path, module.name, data)):
            data = Removal(new, cuts, ()).apply(())
    return data


def unified_diff(module: Module, new: bytes) -> Iterator[bytes]:
    # To git, only "\n" ends a line.
    before, after = (io.BytesIO(data).readlines() for data in (module.data, new))
    names = (_quoted(os.fsencode(f"{side}/{module.name}")) for side in "ab")
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, next(names), next(names)):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(name: bytes) -> bytes:
    """Quote a file's name as git does."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], name)
    return b'"%s"' % escaped if escaped != name else name + b"\t" * (b" " in name)
