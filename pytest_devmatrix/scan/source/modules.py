"""A parsed file, and what its top-level names are bound to."""

from __future__ import annotations

import ast
import re
import tokenize
import warnings
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import TypeAlias

FunctionNode: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
Placed: TypeAlias = ast.stmt | ast.expr | ast.keyword | ast.alias
UNREADABLE = (OSError, SyntaxError, ValueError, LookupError, RecursionError, MemoryError)
"""The errors that reading a file into a `Module` may raise."""


@dataclass(frozen=True, slots=True)
class Imported:
    dotted: str
    """The full name. It starts with a dot for each level of a relative import."""


Binding: TypeAlias = ast.expr | FunctionNode | ast.ClassDef | Imported | None
"""What a name is set to. None stands for a value that cannot be read, such as a loop's."""


class Module:
    """A Python file. It is decoded as Python decodes it, by its coding line or else as UTF-8."""

    def __init__(self, path: Path, name: str, data: bytes) -> None:
        self.path = path
        self.name = name
        """Its path from the rootdir, as in a node id."""
        self.data = data
        self.encoding = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)[0]
        self.text = data.decode(self.encoding)
        self.tree = parse(self.text)

    @classmethod
    def read(cls, path: Path, root: Path) -> Module:
        """Read a file below the rootdir, or raise one of `UNREADABLE`."""
        if not path.is_file():
            raise OSError(0, "it is not a regular file, or cannot be opened")
        return cls(path, path.relative_to(root).as_posix(), path.read_bytes())

    @cached_property
    def import_path(self) -> Path:
        """The path that an import spells: its own without ``.py``, or else its package's."""
        return self.path.parent if self.path.stem == "__init__" else self.path.with_suffix("")

    @cached_property
    def lines(self) -> list[bytes]:
        """The lines with their own ends. They are in UTF-8, since `ast` counts columns in that."""
        return self.text.encode().splitlines(keepends=True)

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.text))

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines))]

    def span(self, node: Placed) -> tuple[int, int]:
        """Return where the node starts and ends in the joined `lines`."""
        start = self.line_starts[node.lineno - 1] + node.col_offset
        return start, self.line_starts[last_line(node) - 1] + (node.end_col_offset or 0)

    def text_of(self, node: Placed) -> bytes:
        """Return the whole lines that the node is on."""
        return b"".join(self.lines[node.lineno - 1 : last_line(node)])

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        found = bindings_in(self.tree.body)
        declared = (
            re.findall(r"(?m)^\s*global\s+([\w, ]+)", self.text) if "global" in self.text else []
        )
        for names in declared:
            for name in re.findall(r"\w+", names):
                found.setdefault(name, []).append(None)
        return found

    @cached_property
    def computed_names(self) -> list[ast.expr]:
        """The expressions by which it looks up an attribute of ``self``, or a global."""
        found = []
        for node in self.nodes_on_lines(rb"getattr\(\s*(self|cls|$)|globals\(\)\["):
            match node:
                case ast.Call(ast.Name("getattr"), [ast.Name("self" | "cls"), key, *_]) | (
                    ast.Subscript(ast.Call(ast.Name("globals")), key, ast.Load())
                ) if not isinstance(key, ast.Constant):
                    found.append(key)
        return found

    def nodes_on_lines(self, pattern: bytes) -> Iterator[ast.AST]:
        """Yield the nodes on the lines that match, parents first. It is quicker than a walk."""
        search = re.compile(pattern).search
        lines = [number for number, line in enumerate(self.lines, 1) if search(line)]
        pending: list[ast.AST] = [self.tree] if lines else []
        while pending:
            node = pending.pop()
            if not isinstance(node, ast.stmt | ast.expr) or (
                bisect_left(lines, first_line(node)) < bisect_right(lines, last_line(node))
            ):
                yield node
                pending += ast.iter_child_nodes(node)

    def mutates(self, name: str) -> bool:
        """Return whether the list, set or dict of this name may be changed in place."""
        change = r"\.(append|extend|insert|remove|pop|add|update|discard|clear)\(|\[.*\]\s*=[^=]"
        return re.search(rf"\b{name}({change})", self.text) is not None

    def comment_on(self, line: int) -> str | None:
        """Return the comment on this line. Tokenizing is slow, so it waits for a ``#``."""
        return self._comments.get(line) if b"#" in self.lines[line - 1] else None

    @cached_property
    def _comments(self) -> dict[int, str]:
        """The text of each comment without its ``#``, by the number of its line."""
        lines = (line.rstrip(b"\r\n").decode() + "\n" for line in self.lines)
        tokens = tokenize.generate_tokens(lambda: next(lines, ""))
        return {
            token.start[0]: token.string.lstrip("#").strip()
            for token in tokens
            if token.type == tokenize.COMMENT
        }

    def comment_above(self, line: int) -> range:
        """Return the lines of the comment that ends just above this line."""
        first = line
        while self.lines[first - 2].lstrip().startswith(b"#") and first - 1 in self._comments:
            first -= 1
        return range(first, line)


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def first_line(node: Placed) -> int:
    """Return the line on which the node starts, or else its first decorator."""
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def last_line(node: Placed) -> int:
    return node.end_lineno or node.lineno


def blocks_of(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    """Return the lists of statements directly inside a compound statement, in their order."""
    handlers = (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ()))
    blocks = [getattr(each, "body", []) for each in (statement, *handlers)]
    blocks += [getattr(statement, "orelse", []), getattr(statement, "finalbody", [])]
    return filter(None, blocks)


def statements_in(block: Sequence[ast.stmt], *, into_definitions: bool) -> Iterator[ast.stmt]:
    """Yield the statements at every depth. A definition is that of a function or class."""
    for statement in block:
        yield statement
        if into_definitions or not isinstance(statement, FunctionNode | ast.ClassDef):
            for inner in blocks_of(statement):
                yield from statements_in(inner, into_definitions=into_definitions)


def bindings_in(body: Sequence[ast.stmt], certain: bool = True) -> dict[str, list[Binding]]:
    """Return all that each name in one scope is set to. A conditional assignment adds None too."""
    found: dict[str, list[Binding]] = defaultdict(list)
    for statement in body:
        for name, binding in bound_by(statement):
            found[name].append(binding)
            if not certain and isinstance(binding, ast.expr):
                found[name].append(None)
        if not isinstance(statement, FunctionNode | ast.ClassDef):
            for block in blocks_of(statement):
                for name, bindings in bindings_in(block, certain=False).items():
                    found[name] += bindings
    return dict(found)


def bound_by(statement: ast.stmt) -> Iterator[tuple[str, Binding]]:
    """Yield the names that the statement itself sets, but not those that its blocks set."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield statement.name, statement
        case ast.Import(names=aliases):
            for alias in aliases:
                top = alias.name.partition(".")[0]
                yield alias.asname or top, Imported(alias.name if alias.asname else top)
        case ast.ImportFrom(module=package, names=aliases, level=level):
            prefix = "." * level + (f"{package}." if package else "")
            for alias in aliases:
                yield alias.asname or alias.name, Imported(prefix + alias.name)
        case ast.Assign(targets=targets, value=value):
            for target in targets:
                yield from _assigned([target], value)
        case ast.AnnAssign(target=target, value=ast.expr() as value):
            yield from _assigned([target], value)
        case ast.AugAssign(target=target) | ast.For(target=target) | ast.AsyncFor(target=target):
            yield from _assigned([target], None)
        case ast.With(items=items) | ast.AsyncWith(items=items):
            yield from _assigned([i.optional_vars for i in items if i.optional_vars], None)
        case ast.Try(handlers=handlers) | ast.TryStar(handlers=handlers):
            yield from ((handler.name, None) for handler in handlers if handler.name)
        case ast.Match(cases=cases):
            for node in (each for case in cases for each in ast.walk(case.pattern)):
                if name := getattr(node, "name", None) or getattr(node, "rest", None):
                    yield name, None


def _assigned(targets: Iterable[ast.expr], value: ast.expr | None) -> Iterator[tuple[str, Binding]]:
    for target in targets:
        if isinstance(target, ast.Name):
            yield target.id, value
        elif isinstance(target, ast.Tuple | ast.List):
            # ``major, minor = capability()`` sets ``major`` to ``capability()[0]``.
            whole = value if isinstance(value, ast.Call) else None
            for index, each in enumerate(target.elts):
                whole = None if isinstance(each, ast.Starred) else whole
                item = whole and ast.Subscript(whole, ast.Constant(index), ast.Load())
                yield from _assigned([each], item and ast.copy_location(item, each))
        elif isinstance(target, ast.Starred):
            yield from _assigned([target.value], None)


def dotted(node: ast.AST) -> str:
    """Return the text of a name such as ``a.b.c``. Any other expression gives the empty text."""
    if isinstance(node, ast.Attribute):
        return f"{base}.{node.attr}" if (base := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def chained(node: ast.AST) -> str:
    """Do as `dotted` does, but go through calls with no arguments too, as in ``a.b().c``."""
    match node:
        case ast.Attribute(ast.Call(callee, [], []), name):
            return f"{base}().{name}" if (base := chained(callee)) else ""
        case ast.Attribute(whole, name):
            return f"{base}.{name}" if (base := chained(whole)) else ""
    return dotted(node)


def callee_of(node: ast.expr) -> ast.expr:
    """Return ``f`` for ``f(x)``. An expression that is no call is returned as it is."""
    return node.func if isinstance(node, ast.Call) else node


def listed(node: ast.expr) -> list[ast.expr]:
    """Return the items of a list or tuple. Any other expression counts as a list of one."""
    return node.elts if isinstance(node, ast.List | ast.Tuple) else [node]


def last_name(node: ast.expr) -> str:
    """Return ``c`` for ``a.b.c`` and for ``a.b.c(...)``."""
    node = callee_of(node)
    return node.attr if isinstance(node, ast.Attribute) else dotted(node)


def is_fixture(node: FunctionNode) -> bool:
    return "fixture" in map(last_name, node.decorator_list)


@lru_cache(maxsize=4096)
def quoted(node: ast.AST) -> str:
    """Return the expression as a message cites it, in backticks and cut short."""
    text = ast.unparse(node)
    return f"`{text if len(text) <= 60 else text[:57] + '...'}`"
