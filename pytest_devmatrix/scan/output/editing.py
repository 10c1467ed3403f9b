"""Removing the dead and converted checks from one file. Every other byte stays as it is.

The edits are made on bytes, at the places that `ast` gives. LibCST would need less code, but it
takes twenty times as long, and it does not write every file back as it was.
"""

from __future__ import annotations

import ast
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..finding.checks import Arm
from ..source.modules import (
    FunctionNode,
    Module,
    Placed,
    blocks_of,
    callee_of,
    dotted,
    first_line,
    last_line,
    parse,
)

_TO_THE_COLON = re.compile(rb"(?:[\s)\\]|#[^\r\n]*)*:")
_TO_A_BRACKET = re.compile(rb"(?:\s|#[^\r\n]*)*\)")
_NEXT_COMMA = re.compile(rb"([ \t]*,[ \t]*)?")
_NOTHING = re.compile(rb"\s*(;\s*)?(#.*)?\s*")


@dataclass(frozen=True, slots=True)
class _Clause:
    """The ``if``, an ``elif`` or the ``else`` of one statement."""

    line: int
    fork: ast.If | None
    body: list[ast.stmt]


class Removal:
    """Marks bytes as deleted and notes insertions, so that no offset moves before the end."""

    def __init__(
        self, module: Module, cuts: Collection[object], setup_of_checks: Collection[ast.stmt]
    ) -> None:
        """`cuts` has the arms that are never taken, and the other nodes to remove."""
        self._module = module
        self._cuts = cuts
        self._setup_of_checks = setup_of_checks
        self._text = b"".join(module.lines)
        self._kept = bytearray(b"\1" * len(self._text))
        self._inserted: dict[int, bytes] = {}
        self._openings = {1}
        """The lines on which a block starts."""

    def apply(self, comments: Iterable[int]) -> bytes:
        """Return the new file, or raise `ValueError`. The lines in `comments` are removed too."""
        module = self._module
        if module.text.encode(module.encoding) != module.data:
            raise ValueError(f"it would not survive being written in {module.encoding} again")
        for line in comments:
            self._delete_lines(line, line)
        self._block(module.tree.body)
        self._close_gaps()
        pieces = []
        edges = sorted({0, len(self._text), *self._inserted})
        for start, end in pairwise(edges):
            pieces.append(self._inserted.get(start, b""))
            runs = re.finditer(b"\1+", self._kept[start:end])
            pieces += [self._text[start + run.start() : start + run.end()] for run in runs]
        text = b"".join(pieces).decode()
        try:
            parse(text)
        except SyntaxError as error:
            raise ValueError(f"its layout defeats the patch ({error.msg})") from None
        return text.encode(module.encoding)

    def _close_gaps(self) -> None:
        """Leave one run of blank lines where deleted lines parted several, and none at an edge."""
        starts, kinds = self._module.line_starts, ""
        for start, end in pairwise(starts):
            is_deleted = self._kept.find(1, start, end) < 0
            kinds += "-" if is_deleted else "x" if self._text[start:end].strip() else " "
        for gap in re.finditer(r" *-[ -]*", kinds):
            first, last = gap.start() + 1, gap.end()
            blanks = list(re.compile(" +").finditer(kinds, *gap.span()))
            after_a_comment = self._module.lines[first - 2].lstrip().startswith(b"#") and first > 1
            opens = not self._openings.isdisjoint(range(first, last + 1)) and not after_a_comment
            for run in blanks:
                self._delete_lines(run.start() + 1, run.end())
            if blanks and not opens and last < len(kinds):
                start, end = max(blanks, key=lambda run: len(run[0])).span()
                end = start + 1 if blanks[1:] and self._wants_one_blank(first, last) else end
                self._kept[starts[start] : starts[end]] = b"\1" * (starts[end] - starts[start])

    def _wants_one_blank(self, first: int, last: int) -> bool:
        """Return whether these lines follow the file's imports, and no definition follows them."""
        body = self._module.tree.body
        above = [each for each in body if last_line(each) == first - 1]
        below = [each for each in body if first_line(each) > last]
        match above[-1:], below[:1]:
            case [ast.Import() | ast.ImportFrom()], [following]:
                return not isinstance(following, FunctionNode | ast.ClassDef)
        return False

    def _delete(self, start: int, end: int) -> None:
        self._kept[start:end] = bytes(end - start)

    def _delete_lines(self, first: int, last: int) -> None:
        self._delete(self._module.line_starts[first - 1], self._module.line_starts[last])

    def _replace(self, start: int, end: int, text: bytes) -> None:
        self._delete(start, end)
        self._inserted[start] = text

    def _indent(self, line: int) -> bytes:
        text = self._module.lines[line - 1]
        return text[: len(text) - len(text.lstrip(b" \t\f"))]

    def _has_own_lines(self, node: Placed) -> bool:
        rest = self._module.lines[last_line(node) - 1][node.end_col_offset :]
        return len(self._indent(node.lineno)) == node.col_offset and bool(_NOTHING.fullmatch(rest))

    def _block(self, body: Sequence[ast.stmt], in_arm: bool = False) -> bool:
        """Edit the statements, and say whether none is left."""
        gone = [each for each in body if self._statement(each)]
        self._openings.update(first_line(each) for each in body[:1])
        for statement in gone:
            self._remove_comment_of(statement)
        left = [each for each in body if each not in gone]
        if gone and in_arm and all(each in self._setup_of_checks for each in left):
            return all(self._remove(each) for each in left)
        return not left

    def _remove_comment_of(self, statement: ast.stmt) -> None:
        """Delete the comment above a statement that has gone, unless it heads more code too."""
        module, first, last = self._module, first_line(statement), last_line(statement)
        following = b"".join(module.lines[last : last + 1])
        ends_there = not following.strip() or len(self._indent(last + 1)) < statement.col_offset
        is_a_check = isinstance(statement, ast.If) and self._kept[module.line_starts[last] - 1] == 0
        is_a_mark = isinstance(statement, ast.Assign) and self._is_spent(statement)
        above = module.comment_above(first)
        # A comment at the top of a file is about the file.
        if (is_a_check or is_a_mark or statement in self._cuts) and ends_there and above.start > 1:
            self._delete_lines(above.start, first - 1)

    def _fill(self, body: Sequence[ast.stmt]) -> None:
        """Put a ``pass`` in a block that has lost all its statements."""
        line = body[0].lineno
        start, end = self._module.line_starts[line - 1 : line + 1]
        text, indent = self._module.lines[line - 1], len(self._indent(line))
        self._kept[start : start + indent] = b"\1" * indent
        self._inserted[min(start + indent, end - 1)] = b"pass" + text[len(text.rstrip(b"\r\n")) :]

    def _remove(self, statement: ast.stmt) -> bool:
        """Say whether it is gone. One that shares its line with other code becomes ``pass``."""
        if self._has_own_lines(statement):
            self._delete_lines(first_line(statement), last_line(statement))
            return True
        self._replace(*self._module.span(statement), b"pass")
        return False

    def _statement(self, statement: ast.stmt) -> bool:
        """Edit the statement, and say whether it is gone."""
        if statement in self._cuts or self._is_spent(statement):
            return self._remove(statement)
        if isinstance(statement, ast.If):
            return self._fork(statement)
        for decorator in getattr(statement, "decorator_list", ()):
            if decorator in self._cuts:
                self._remove_decorator(decorator)
        self._expressions(statement)
        for block in blocks_of(statement):
            if self._block(block):
                self._fill(block)
        return False

    def _is_spent(self, statement: ast.stmt) -> bool:
        """Return whether it is an import or a ``pytestmark`` whose items are all removed."""
        match statement:
            case ast.Import(aliases) | ast.ImportFrom(names=aliases):
                return all(each in self._cuts for each in aliases)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return dotted(target) == "pytestmark" and self._is_all_cut(value)
        return False

    def _is_spent_keyword(self, keyword: ast.keyword) -> bool:
        return keyword.arg == "marks" and self._is_all_cut(keyword.value)

    def _is_all_cut(self, node: ast.expr) -> bool:
        return all(each in self._cuts for each in getattr(node, "elts", None) or [node])

    def _remove_decorator(self, node: ast.expr) -> None:
        first, (start, end) = node.lineno, self._module.span(node)
        while not self._module.lines[first - 1].lstrip().startswith(b"@"):
            first -= 1
        for _ in range(self._text.count(b"(", self._module.line_starts[first - 1], start)):
            end = found.end() if (found := _TO_A_BRACKET.match(self._text, end)) else end
        self._delete_lines(first, bisect_left(self._module.line_starts, end))

    def _expressions(self, node: ast.AST) -> None:
        if isinstance(node, ast.IfExp):
            for taken_if, live in ((True, node.orelse), (False, node.body)):
                if Arm(node, taken_if) in self._cuts:
                    return self._keep_only(live, node)
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.keyword) and self._is_spent_keyword(child):
                start, end = self._module.span(child)
                self._delete(self._comma_before(start), end)
            elif child in self._cuts and isinstance(node, ast.List | ast.Tuple):
                assert isinstance(child, ast.expr)
                self._remove_item(child, self._module.span(node)[0] + 1, type(node) is ast.Tuple)
            elif child in self._cuts and isinstance(child, ast.alias):
                self._remove_item(child, len(self._text), keep_a_comma=False)
            elif child not in self._cuts and not isinstance(child, ast.stmt):
                self._expressions(child)
        return None

    def _comma_before(self, at: int) -> int:
        """Return the offset of the comma before an argument, unless a comment comes between."""
        before = self._text[:at].rstrip()
        commented = b"#" in before.rpartition(b"\n")[2] and b"\n" in self._text[len(before) : at]
        return len(before) - 1 if before.endswith(b",") and not commented else at

    def _remove_item(self, item: Placed, inside: int, keep_a_comma: bool) -> None:
        """Remove an item, its comma and its parentheses. The list's content starts at `inside`."""
        start, end = self._module.span(item)
        while (before := self._text[:start].rstrip()).endswith(b"(") and len(before) > inside:
            if (closing := _TO_A_BRACKET.match(self._text, end)) is None:
                break
            start, end = len(before) - 1, closing.end()
        end = found.end() if (found := _NEXT_COMMA.match(self._text, end)) else end
        rest = self._text[end : self._module.line_starts[last_line(item)]]
        first = self._module.line_starts[item.lineno - 1] + len(self._indent(item.lineno))
        if start == first and rest and _NOTHING.fullmatch(rest):
            self._delete_lines(item.lineno, last_line(item))
        else:
            self._delete(start, end)
            if rest.lstrip(b" \t")[:1] in b")];#\r\n":
                goes_on = keep_a_comma or b"," in self._text[self._module.span(item)[1] : end]
                self._trim_before(start, b" \t" if goes_on else b", \t")

    def _trim_before(self, at: int, characters: bytes) -> None:
        """Delete the characters that would end a list, now that its last item has gone."""
        while not self._kept[at - 1] or self._text[at - 1] in characters:
            at -= 1
            self._kept[at] = 0

    def _keep_only(self, live: ast.expr, whole: ast.IfExp) -> None:
        (start, end), (first, last) = self._module.span(whole), self._module.span(live)
        self._delete(start, first)
        self._delete(last, end)
        loose = callee_of(live)
        if loose.lineno != last_line(loose) and not isinstance(loose, ast.List | ast.Dict):
            self._inserted[start], self._inserted[last] = b"(", b")"
        self._expressions(live)

    def _clauses(self, fork: ast.If) -> list[_Clause]:
        clauses = [_Clause(fork.lineno, fork, fork.body)]
        match fork.orelse:
            case [ast.If() as inner] if self._text.startswith(b"elif", self._module.span(inner)[0]):
                return clauses + self._clauses(inner)
            case [first, *_]:
                between = range(last_line(fork.body[-1]) + 1, first.lineno + 1)
                lines = self._module.lines
                line = next(n for n in between if lines[n - 1].lstrip().startswith(b"else"))
                clauses.append(_Clause(line, None, fork.orelse))
        return clauses

    def _fork(self, statement: ast.If) -> bool:
        """Edit an ``if`` with all its clauses, and say whether it is gone."""
        # Each clause that stays is listed with whether it always runs, and whether it is empty now.
        kept: list[tuple[_Clause, bool, bool]] = []
        closed = False
        for clause in self._clauses(statement):
            always = clause.fork is None or Arm(clause.fork, False) in self._cuts
            if closed or (clause.fork and Arm(clause.fork, True) in self._cuts):
                self._drop(clause)
            else:
                kept.append((clause, always, self._block(clause.body, in_arm=True)))
            closed = closed or always
        while kept and kept[-1][2] and _only_asks(kept[-1][0].fork):
            self._drop(kept.pop()[0])
        for index, (clause, always, emptied) in enumerate(kept):
            start = self._module.line_starts[clause.line - 1] + len(self._indent(clause.line))
            if emptied:
                self._fill(clause.body)
            if always and not index:
                self._unwrap(clause, start)
            elif always and clause.fork:
                self._replace(start, self._colon(clause, start), b"else:")
            elif clause.fork:
                self._expressions(clause.fork.test)
                if not index and clause.fork is not statement:
                    self._delete(start, start + len("el"))
        return not kept

    def _drop(self, clause: _Clause) -> None:
        """Delete a clause, and the comments at the end of its body."""
        last, depth = last_line(clause.body[-1]), len(self._indent(clause.line))
        for line in self._module.lines[last:]:
            if not line.lstrip().startswith(b"#") or len(self._indent(last + 1)) <= depth:
                break
            last += 1
        self._delete_lines(clause.line, last)

    def _colon(self, clause: _Clause, start: int) -> int:
        """Return the offset just after the colon that ends the clause's header."""
        after = self._module.span(clause.fork.test)[1] if clause.fork else start + len("else")
        found = _TO_THE_COLON.match(self._text, after)
        assert found is not None
        return found.end()

    def _unwrap(self, clause: _Clause, start: int) -> None:
        """Take the header off a clause that always runs, and unindent its body."""
        first, colon = clause.body[0], self._colon(clause, start)
        header_end = bisect_left(self._module.line_starts, colon)
        if first.lineno == header_end:
            return self._delete(start, self._module.span(first)[0])
        self._delete_lines(clause.line, header_end)
        outer, inner = self._indent(clause.line), self._indent(first.lineno)
        in_strings = {
            line
            for statement in clause.body
            for node in ast.walk(statement)
            if isinstance(node, ast.Constant | ast.JoinedStr) and _spans_lines(self._module, node)
            for line in range(node.lineno + 1, last_line(node) + 1)
        }
        for line in range(header_end + 1, last_line(clause.body[-1]) + 1):
            if line not in in_strings and self._module.lines[line - 1].startswith(inner):
                at = self._module.line_starts[line - 1]
                self._delete(at + len(outer), at + len(inner))
        return None


def _spans_lines(module: Module, node: ast.expr) -> bool:
    """Return whether a line may start inside the quotes, not just between two joined strings."""
    return bool(re.search(rb"'''|\"\"\"|\\\r?\n", module.text_of(node)))


def _only_asks(fork: ast.If | None) -> bool:
    """Return whether the condition assigns no variable, so that it can go with its body."""
    return fork is None or not any(isinstance(n, ast.NamedExpr) for n in ast.walk(fork.test))
