"""Loading: the sections of all the files are put together as one `Matrix`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ...core.axes import BUILTIN_AXES, AxisValue
from ...core.errors import nearest, unknown
from ...core.ops import BUILTIN_OPS, OpListing
from ..conditions.clauses import Condition, NameClause
from ..conditions.vocabulary import Vocabulary
from ..document.nodes import Items, Node, Scalar, Table, from_data, render
from ..verdicts.matrix import Matrix, Scope
from ..verdicts.rules import BUILTIN_PREFIX, Capability, Rule
from .condition_reader import HIDEABLE_KEYS, ConditionReader
from .digest import digest_of
from .files import BackendFiles, Files
from .lists import Lists
from .reader import Reader, describe
from .sections import read_axis, read_capability, read_profile, read_rule, sections
from .suite import read_labels, read_suite, read_supported

T = TypeVar("T")
_Axes = Mapping[str, tuple[AxisValue, ...]]
_EXAMPLES = {
    "axes": "{index_dtype: [int32, int64]}",
    "capabilities": "{peer_copy: {about: ...}}",
    "profiles": "{lab: {device: cupy-rocm}}",
}


def load(
    sources: Sequence[str | Path],
    *,
    root: Path,
    backends: Iterable[str] = (),
    devices: Iterable[tuple[str, str]] = (),
    ops: Sequence[OpListing] = (),
    backend_files: BackendFiles = (),
    unsaved: tuple[Path, bytes] | None = None,
) -> Matrix:
    """Read files, folders and ``builtin:NAME``, or raise `MatrixError` with every mistake.

    Relative sources start at the working folder; `root` only shortens paths in messages.
    Rules may name the third-party `backends`, and the project's own `ops` and their needs.
    They may name the `devices`, each a backend and a platform, as if each had a profile.
    `backend_files` are the files of rules that backends bring to the built-in suite.
    `unsaved` is a file to read first, with the bytes to take for its content.
    """
    reader = Reader()
    files = Files(reader, root, backend_files)
    if unsaved is not None:
        files.add_file(unsaved[0], None, unsaved[1])
    for source in sources:
        files.add(source, Path())
    return _assemble(reader, files, backends, devices, ops)


def loads(text: str | bytes, *, path: Path = Path("devmatrix.yaml"), **options: Any) -> Matrix:
    """Load with the options of `load`, taking `text` for the file `path`, which need not exist."""
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    options = {"sources": (), "root": Path(), **options}
    return load(unsaved=(path, data), **options)


def condition_from(data: object, matrix: Matrix) -> Condition:
    """Compile a mapping, or a list of them, given as plain Python data."""
    reader = Reader()
    lists = Lists(reader, Path(), matrix.vocabulary.environment)
    conditions = ConditionReader(
        reader, matrix.vocabulary, lists, any_op=bool(matrix.suite.op_from)
    )
    condition = conditions.condition(from_data(data), "when")
    reader.finish()
    return condition


def _assemble(
    reader: Reader,
    files: Files,
    backends: Iterable[str],
    devices: Iterable[tuple[str, str]],
    ops: Sequence[OpListing],
) -> Matrix:
    if files.of_backends:
        # A backend's file may be one of ours, or repeat the id of a rule in one.
        files.read_other_builtins()
    builtin, project = list(files.builtin.values()), files.project
    registered = frozenset(name.lower() for name in backends)

    builtin_axes = _axes(reader, builtin, BUILTIN_AXES)
    project_axes = _axes(reader, project, {**builtin_axes, "op": ()})
    own_ops = (*project_axes["op"], *(op.name for op in ops))
    # A matrix may list an op that is built in too, such as softmax. The name then appears once.
    project_axes["op"] = _joined(builtin_axes["op"], own_ops)
    left_out = {op.name for op in BUILTIN_OPS if op.only_when_named}.difference(own_ops)
    needs = {
        name: Capability(name, about, Condition())
        for op in (*BUILTIN_OPS, *ops)
        for name, about in op.needs.items()
    }
    profiles = {
        key.text: profile
        for tables in (builtin, project)
        for key, node in _definitions(reader, tables, "profiles")
        if (profile := read_profile(reader, key, node, registered)) is not None
    }
    declared = [list(_definitions(reader, each, "capabilities")) for each in (builtin, project)]
    vocabulary = Vocabulary(
        axes={name: (*own, *_extra(builtin_axes, name, own)) for name, own in project_axes.items()},
        capabilities={key.text: None for each in declared for key, _ in each} | needs,
        registered=registered,
        profiled=frozenset(devices).union(
            (str(p.facts["backend"]), str(p.facts["platform"])) for p in profiles.values()
        ),
    )
    suite = read_suite(reader, project)
    lists = Lists(reader, files.root, vocabulary.environment)
    conditions = ConditionReader(reader, vocabulary, lists, any_op=bool(suite.op_from))
    # In a built-in file these keys never mean a project's axis.
    shared = {name: own for name, own in vocabulary.axes.items() if name not in HIDEABLE_KEYS}
    of_builtin = ConditionReader(reader, replace(vocabulary, axes=shared), lists)
    builtin_capabilities, own_capabilities = (
        {key.text: read_capability(reader, reading, key.text, node) for key, node in each}
        for reading, each in zip((of_builtin, conditions), declared, strict=True)
    )
    rules = _rules(reader, conditions, project)
    # Where a backend's rule has the id of one of the project's, the project's stays.
    rules = _rules(reader, of_builtin, builtin) | rules
    unread_rules = cache(lambda: _rules(reader, of_builtin, files.read_other_builtins()))
    disabled = _disabled(reader, files, rules, unread_rules)
    patterns = _devices(reader, conditions, project)
    labels = read_labels(reader, conditions, project)
    supported = read_supported(reader, conditions, project)
    reader.finish()

    def enabled(each: Iterable[Rule]) -> tuple[Rule, ...]:
        """Drop the disabled rules, and put the project's own before the built-in ones."""
        places = {path: place for place, path in enumerate(files.builtin)}
        left = (rule for rule in each if rule.id not in disabled)
        return tuple(sorted(left, key=lambda rule: places.get(rule.path, -1)))

    in_force = enabled(_for_its_backend(rule, files) for rule in rules.values())
    applied = tuple(r for r in in_force if not r.builtin or r.path in files.included_builtins)

    def with_the_unread() -> tuple[Rule, ...]:
        others = unread_rules()
        reader.finish()
        return enabled((*in_force, *others.values()))

    return Matrix(
        project=Scope(
            lambda: applied, project_axes, needs | builtin_capabilities | own_capabilities
        ),
        conformance=Scope(
            cache(with_the_unread),
            {**project_axes, **builtin_axes},
            own_capabilities | needs | builtin_capabilities,
        ),
        vocabulary=vocabulary,
        devices=patterns,
        profiles=profiles,
        documents=tuple(project),
        backend_files=files.of_backends,
        digest=digest_of(files, lists),
        notes=tuple(dict.fromkeys(reader.notes)),
        default_ops=tuple(op for op in project_axes["op"] if op not in left_out),
        added_ops=tuple(ops),
        suite=replace(suite, labels=labels),
        supported=supported,
    )


def _for_its_backend(rule: Rule, files: Files) -> Rule:
    """Narrow a rule that a backend brings to that backend, so that it skips no other's cells."""
    owners = tuple(name for name, path in files.of_backends if path == rule.path)
    if not owners or not rule.builtin:
        return rule
    own = NameClause("backend", None, from_data(list(owners)), owners)
    narrowed = (replace(each, clauses=(*each.clauses, own)) for each in rule.when.alternatives)
    return replace(rule, when=replace(rule.when, alternatives=tuple(narrowed)))


def _extra(axes: _Axes, name: str, own: tuple[AxisValue, ...]) -> list[AxisValue]:
    return [value for value in axes.get(name, ()) if value not in own]


def _joined(*lists: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(value for each in lists for value in each))


def _definitions(reader: Reader, tables: list[Table], name: str) -> Iterator[tuple[Scalar, Node]]:
    """Yield a section's entries from all the files. Two of one name must agree, as neither wins."""
    first: dict[str, Node] = {}
    for table in tables:
        for key, node in reader.entries(table.filled(name), repr(name), _EXAMPLES[name]):
            other = first.setdefault(key.text, node)
            if other is node or (name, key.text) == ("axes", "op"):
                yield key, node
            elif render(other) != render(node) and not table.source.builtin:
                message = f"{key.text!r} is defined differently at {other.where}; keep only one"
                reader.complain(key, message)


def _axes(
    reader: Reader, tables: list[Table], inherited: _Axes
) -> dict[str, tuple[AxisValue, ...]]:
    axes = dict(inherited)
    for key, node in _definitions(reader, tables, "axes"):
        if (values := read_axis(reader, key, node)) is not None:
            axes[key.text] = _joined(axes["op"], values) if key.text == "op" else values
    return axes


def _rules(reader: Reader, conditions: ConditionReader, tables: list[Table]) -> dict[str, Rule]:
    rules: dict[str, Rule] = {}
    for node in sections(tables, "rules"):
        if not isinstance(node, Items):
            advice = "start each rule with '- '"
            reader.complain(node, f"'rules' must be a list, not {describe(node)}; {advice}")
            continue
        for item in node.items:
            rule = read_rule(reader, conditions, item)
            if rule is not None and (first := rules.setdefault(rule.id, rule)) is not rule:
                own = rule.node.entries["id"][1]
                # An id that a merge key brought in has the place of the first rule's.
                place = rule.node if own is first.node.entries["id"][1] else own
                message = f"repeated rule id {rule.id!r}; the first is at {first.where}"
                reader.complain(place, message)
    return rules


def _disabled(
    reader: Reader,
    files: Files,
    rules: dict[str, Rule],
    unread_rules: Callable[[], dict[str, Rule]],
) -> set[str]:
    """Return the ids under ``disable``. The unread files are read only if `rules` lacks one."""
    disabled = set()
    for node in sections(files.project, "disable"):
        for entry in reader.scalars(node, "'disable'"):
            disabled.add(name := entry.text.strip())
            if name in rules or name in unread_rules():
                continue
            guess = nearest(name, [*rules, *unread_rules()])
            if name.startswith(BUILTIN_PREFIX):
                reader.notes.append(
                    f"{entry.where}: 'disable' names {name!r}, which is not a built-in rule now; "
                    + ("remove it" if guess is None else f"remove it, or did you mean {guess!r}?")
                )
            elif files.complete:
                reader.complain(entry, unknown("rule", name, [guess] if guess else []))
    return disabled


def _devices(reader: Reader, conditions: ConditionReader, tables: list[Table]) -> tuple[str, ...]:
    names = []
    for node in sections(tables, "devices"):
        for entry in reader.scalars(node, "'devices'"):
            if "*" in entry.text:
                reader.complain(entry, "'devices' takes no *; name a backend, a platform or gpu")
            else:
                names.append(conditions.names("device", entry))
    return _joined(*names)
