"""Adding `use_with_unittest` to the files that run themselves and now depend on rules."""

from __future__ import annotations

import ast
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from ..core.node_ids import file_of
from .finding.checks import Check
from .source.modules import (
    FunctionNode,
    Module,
    dotted,
    first_line,
    last_line,
    parse,
    statements_in,
)

_CALL = "use_with_unittest"
_IMPORT = b"import pytest_devmatrix  # isort: skip"
"""Projects sort their imports in many ways, and the comment spares this one from all of them."""


def files_needing_the_call(modules: Sequence[Module], checks: Iterable[Check]) -> list[Module]:
    """Return the files with a ``__main__`` block whose tests the new rules may match.

    A rule follows its tests into any file that imports or inherits them, so those count too.
    """
    converted = [check for check in checks if check.verdict.is_removed and check.rules]
    named = {file_of(target.name) for check in converted for target, _ in check.rules}
    importers: dict[str, list[Module]] = defaultdict(list)
    for module in modules if converted else ():
        for word in _imported_words(module):
            importers[word].append(module)
    pending = [module for module in modules if module.name in named]
    served = {*pending, *(check.module for check in converted)}
    while pending:
        heirs = importers.pop(pending.pop().import_path.name, [])
        served.update(heirs)
        pending += heirs
    return [
        module
        for module in modules
        if module in served and any(map(_is_main_block, module.tree.body)) and not _calls_it(module)
    ]


def _calls_it(module: Module) -> bool:
    return any(dotted(node).endswith(_CALL) for node in module.nodes_on_lines(_CALL.encode()))


def _imported_words(module: Module) -> Iterator[str]:
    """Yield each part of each imported name. One too many only adds a call that does no harm."""
    for statement in statements_in(module.tree.body, into_definitions=True):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            names = (getattr(statement, "module", None) or "", *(n.name for n in statement.names))
            yield from (word for name in names for word in name.split("."))


def _is_main_block(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.If):
        return False
    test = ast.unparse(statement.test)
    return "__name__" in test and "'__main__'" in test


def with_the_call(data: bytes, encoding: str) -> bytes:
    """Return the file with the call at its top level, so that ``python -m unittest`` makes it."""
    mark = BOM_UTF8 if data.startswith(BOM_UTF8) else b""
    lines = data.removeprefix(mark).splitlines(keepends=True)
    at = _lines_above_the_call(parse(data.decode(encoding)).body)
    newline = lines[0][len(lines[0].rstrip(b"\r\n")) :] or b"\n"
    added = [b""] if at and lines[at - 1].strip() else []
    added += [_IMPORT, b"", f"pytest_devmatrix.{_CALL}()".encode()]
    if lines[at].strip():
        added.append(b"")
    return b"".join([mark, *lines[:at], *(line + newline for line in added), *lines[at:]])


def _lines_above_the_call(body: Sequence[ast.stmt]) -> int:
    """The call follows the last import above the first definition or the ``__main__`` block."""
    head = list(takewhile(lambda each: not _ends_the_head(each), body))
    imports = [each for each in head if isinstance(each, ast.Import | ast.ImportFrom)]
    if not imports:
        return first_line(body[len(head)]) - 1
    line = last_line(imports[-1])
    for statement in head:
        if statement.lineno == line:  # It may follow a semicolon, and go on below.
            line = last_line(statement)
    return line


def _ends_the_head(statement: ast.stmt) -> bool:
    return isinstance(statement, FunctionNode | ast.ClassDef) or _is_main_block(statement)
