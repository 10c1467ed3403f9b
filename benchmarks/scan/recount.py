"""A count of vendor checks that shares no code and no vocabulary with `devmatrix scan`.

It goes by words alone. A condition counts if its text speaks of a device, or if it uses a name
whose definition in the same folder does. So it makes mistakes too, of other kinds than scan's.
"""

import ast
import re
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

DEVICE_WORDS = (
    r"cuda|rocm|hip|[gxtnh]pus?|cpu|mps|accel\w*|nvidia|amd|cudnn|sm\d*x?|gfx\w*|mi\d\w+|cdna"
    r"|hopper|blackwell|ampere|capability|current platform|platform supports|multigpu"
    r"|native device|b?f(loat|p)?(16|8) supported|supports b?f(loat|p)?(16|8)"
)
CONDITIONAL_MARK = re.compile(r"skipif|skipIf|skipUnless|xfail")
SKIPPING_NAME = re.compile(r"(?i)skip|only|require|needs|xfail|expectedFailure|runOn")
STOP = re.compile(r"(raise |return )?([\w.]+\.)?(skip|xfail|skipTest|SkipTest)\(")
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Place:
    """One check. Scan has found it if it reports one of `lines`."""

    file: str
    lines: tuple[int, ...]
    kind: str
    text: str


def words_of(node):
    """Split the names into words, so that ``skipCUDAIf`` and ``is_cuda`` both hold "cuda".

    A text counts only if it is one word, so a skip's reason does not.
    """
    parts = []
    for each in ast.walk(node):
        text = getattr(each, "id", None) or getattr(each, "attr", None)
        if isinstance(each, ast.Constant) and re.fullmatch(r"\w+", str(each.value)):
            text = str(each.value)
        words = re.findall(
            r"ROCm|[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*[a-z]?\b|[A-Z]?[a-z]+\d*", text or ""
        )
        parts.append(" ".join(words).lower())
    return " , ".join(parts)


class Recount:
    def __init__(self, root, files, more_words=()):
        self.speaks = re.compile(rf"\b({'|'.join([DEVICE_WORDS, *more_words])})\b").search
        self.trees = {}
        for file in files:
            with warnings.catch_warnings(action="ignore"), suppress(SyntaxError):
                self.trees[file.relative_to(root).as_posix()] = ast.parse(file.read_bytes())
        self.defined = defaultdict(dict)
        for file, tree in self.trees.items():
            for node in tree.body:
                if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                    self.defined[node.targets[0].id][file] = node.value
                elif isinstance(node, ast.FunctionDef) and len(node.body) <= 6:
                    self.defined[node.name][file] = node

    def definition(self, name, file):
        """Return the name's definition in this file, or else its only one."""
        found = self.defined.get(name, {})
        return found.get(file) or (next(iter(found.values())) if len(found) == 1 else None)

    def asks(self, condition, file):
        names = (each.id for each in ast.walk(condition) if isinstance(each, ast.Name))
        # A lower-case name that is not called is most likely a local variable.
        called = {ast.unparse(n.func) for n in ast.walk(condition) if isinstance(n, ast.Call)}
        meant = [self.definition(n, file) for n in names if n in called or not n.islower()]
        return any(self.speaks(words_of(each)) for each in (condition, *meant) if each)

    def is_mark(self, node, file):
        callee = node.func if isinstance(node, ast.Call) else node
        name = ast.unparse(callee).rpartition(".")[2]
        if CONDITIONAL_MARK.fullmatch(name) and isinstance(node, ast.Call):
            given = [*node.args, *(k.value for k in node.keywords if k.arg == "condition")]
            return any(self.asks(each, file) for each in given[:1])
        alias = self.definition(name, file)
        if isinstance(alias, ast.Call) and CONDITIONAL_MARK.search(ast.unparse(alias.func)):
            return self.is_mark(alias, file)
        return bool(SKIPPING_NAME.search(name) and self.speaks(words_of(ast.Name(name))))

    def places(self):
        for file, tree in self.trees.items():
            yield from self.in_block(tree.body, file, (), False)
            for node in ast.walk(tree):
                for mark in marks_on(node):
                    if self.is_mark(mark, file):
                        yield Place(file, (mark.lineno,), "mark", ast.unparse(mark))
                if isinstance(node, ast.IfExp) and self.asks(node.test, file):
                    yield Place(file, (node.lineno,), "branch", ast.unparse(node.test))
                if isinstance(node, ast.Call) and ast.unparse(node.func) == "DecorateInfo":
                    given = {keyword.arg: keyword.value for keyword in node.keywords}
                    device = ast.unparse(given.get("device_type", ast.Constant(None))) != "None"
                    if device or ("active_if" in given and self.asks(given["active_if"], file)):
                        yield Place(file, (node.lineno,), "entry", ast.unparse(node))

    def in_block(self, block, file, around, in_test):
        """Yield the skips and early returns under an ``if`` that asks, and other such ``if``s."""
        for node in block:
            if isinstance(node, DEFINITIONS):
                yield from self.in_block(node.body, file, (), node.name.startswith("test"))
            elif isinstance(node, ast.If):
                inner = [
                    place
                    for arm in (node.body, node.orelse)
                    for place in self.in_block(arm, file, (*around, node), in_test)
                ]
                yield from inner
                if not inner and self.asks(node.test, file):
                    lines = (node.lineno, node.body[-1].lineno)
                    yield Place(file, lines, "branch", ast.unparse(node.test))
            elif is_stop(node, in_test):
                if any(self.asks(each.test, file) for each in around):
                    text = " / ".join(ast.unparse(each.test) for each in around)
                    yield Place(file, (around[-1].lineno, node.lineno), "skip", text)
            else:
                for part in (node, *getattr(node, "handlers", ())):
                    for name in ("body", "orelse", "finalbody"):
                        yield from self.in_block(getattr(part, name, ()), file, around, in_test)


def is_stop(node, in_test):
    if isinstance(node, ast.Return) and node.value is None:
        return in_test
    return isinstance(node, ast.Expr | ast.Raise | ast.Return) and STOP.match(ast.unparse(node))


def marks_on(node):
    """Return the decorators of a definition, and the marks in ``pytestmark`` and ``marks=``."""
    is_given = isinstance(node, ast.keyword) and node.arg == "marks"
    if is_given or (isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "pytestmark"):
        return getattr(node.value, "elts", [node.value])
    return getattr(node, "decorator_list", [])
