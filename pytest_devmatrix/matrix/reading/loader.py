"""Putting the files together as one matrix."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import repeat
from pathlib import Path

from ...core.axes import BUILTIN_AXES, AxisValue
from ...core.errors import nearest, unknown
from ...core.ops import BUILTIN_OPS, OpListing
from ..conditions.clauses import Condition, NameClause
from ..conditions.vocabulary import Vocabulary
from ..document.nodes import Items, Node, Scalar, Table, from_data, render
from ..document.source import decode
from ..verdicts.matrix import Matrix, Scope, UnreadRules
from ..verdicts.rules import BUILTIN_PREFIX, Capability, Rule
from .condition_reader import YIELDING_KEYS, ConditionReader
from .digest import digest_of
from .files import BackendFiles, Files
from .reader import Reader, describe
from .sections import read_axis, read_capability, read_profile, read_rule, section
from .suite import read_suite, read_supported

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
    ops: Sequence[OpListing] = (),
    backend_files: BackendFiles = (),
) -> Matrix:
    """Read files, folders and ``builtin:NAME``, or raise `MatrixError` with every mistake.

    Relative sources start at the working folder; `root` only shortens paths in messages.
    `backends` names the third-party backends, so that rules may name them. `backend_files` are
    the rule files that backends bring to the built-in suite.
    `ops` are those that the project adds, so that rules may name them and their needs.
    """
    reader = Reader()
    files = Files(reader, root, backend_files)
    for source in sources:
        files.add(source, Path())
    return _assemble(reader, files, backends, ops)


def loads(
    text: str | bytes,
    *,
    path: Path = Path("devmatrix.yaml"),
    root: Path = Path(),
    backends: Iterable[str] = (),
    ops: Sequence[OpListing] = (),
    backend_files: BackendFiles = (),
    sources: Sequence[str | Path] = (),
) -> Matrix:
    """As `load`, with `text` in place of what the file `path` holds, if it exists at all."""
    reader = Reader()
    files = Files(reader, root, backend_files)
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    files.add_source(decode(data, path.absolute(), files.shown(path)))
    for source in sources:
        files.add(source, Path())
    return _assemble(reader, files, backends, ops)


def condition_from(data: object, matrix: Matrix) -> Condition:
    """Compile a mapping, or a list of them, given as plain Python data."""
    reader = Reader()
    condition = ConditionReader(reader, matrix.vocabulary).condition(from_data(data), "when")
    reader.finish()
    return condition


def _assemble(
    reader: Reader, files: Files, backends: Iterable[str], ops: Sequence[OpListing]
) -> Matrix:
    if files.of_backends:
        # A backend's file may be one of ours, or repeat the id of a rule in one.
        files.read_other_builtins()
    builtin, project = list(files.builtin.values()), files.project
    registered = frozenset(name.lower() for name in backends)

    builtin_axes = _axes(reader, builtin, BUILTIN_AXES)
    project_axes = _axes(reader, project, {**builtin_axes, "op": ()})
    named_ops = (*project_axes["op"], *(op.name for op in ops))
    yielded = {op.name for op in BUILTIN_OPS if op.yields_its_name}.intersection(named_ops)
    kept = (name for name in builtin_axes["op"] if name not in yielded)
    project_axes["op"] = tuple(dict.fromkeys((*kept, *named_ops)))
    left_out = {op.name for op in BUILTIN_OPS if op.only_when_named} - yielded
    left_out.difference_update(op.name for op in ops)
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
        profiled=frozenset(
            (str(p.facts["backend"]), str(p.facts["platform"])) for p in profiles.values()
        ),
    )
    conditions = ConditionReader(reader, vocabulary)
    # In a built-in file these keys never mean a project's axis.
    shared = {name: own for name, own in vocabulary.axes.items() if name not in YIELDING_KEYS}
    of_builtin = ConditionReader(reader, replace(vocabulary, axes=shared))
    builtin_capabilities, own_capabilities = (
        {key.text: read_capability(reader, reading, key.text, node) for key, node in each}
        for reading, each in zip((of_builtin, conditions), declared, strict=True)
    )
    rules = _rules(reader, [*zip(project, repeat(conditions)), *zip(builtin, repeat(of_builtin))])
    has_unread, other_tables = bool(files.unread), cache(files.read_other_builtins)
    to_disable, ids = list(_to_disable(reader, project)), list(rules)
    if any(entry.text.strip() not in rules for entry in to_disable):
        ids += _ids_in(other_tables())
    disabled = _disabled(reader, files, to_disable, ids)
    devices = _devices(reader, conditions, project)
    suite = read_suite(reader, conditions, project)
    supported = read_supported(reader, conditions, project)
    reader.finish()

    def enabled(each: Iterable[Rule]) -> tuple[Rule, ...]:
        places = {path: place for place, path in enumerate(files.builtin)}
        left = (rule for rule in each if rule.id not in disabled)
        return tuple(sorted(left, key=lambda rule: places.get(rule.path, -1)))

    in_force = enabled(_for_its_backend(rule, files) for rule in rules.values())
    applied = tuple(r for r in in_force if not r.builtin or r.path in files.included_builtins)

    def with_the_unread() -> tuple[Rule, ...]:
        others = _rules(reader, [(table, of_builtin) for table in other_tables()])
        reader.finish()
        return enabled((*in_force, *others.values()))

    return Matrix(
        project=Scope(applied, project_axes, needs | builtin_capabilities | own_capabilities),
        conformance=Scope(
            UnreadRules(with_the_unread) if has_unread else in_force,
            {**project_axes, **builtin_axes},
            own_capabilities | needs | builtin_capabilities,
        ),
        vocabulary=vocabulary,
        devices=devices,
        profiles=profiles,
        files=tuple(table.source.path for table in project),
        backend_files=files.of_backends,
        digest=digest_of(files),
        notes=tuple(dict.fromkeys(reader.notes)),
        default_ops=tuple(op for op in project_axes["op"] if op not in left_out),
        added_ops=tuple(ops),
        suite=suite,
        supported=supported,
    )


def _for_its_backend(rule: Rule, files: Files) -> Rule:
    """A rule that a backend brings must never skip the cells of another."""
    owners = tuple(name for name, path in files.of_backends if path == rule.path)
    if not owners or not rule.builtin:
        return rule
    own = NameClause("backend", None, from_data(list(owners)), owners)
    narrowed = (replace(each, clauses=(*each.clauses, own)) for each in rule.when.alternatives)
    return replace(rule, when=replace(rule.when, alternatives=tuple(narrowed)))


def _extra(axes: _Axes, name: str, own: tuple[AxisValue, ...]) -> list[AxisValue]:
    return [value for value in axes.get(name, ()) if value not in own]


def _definitions(reader: Reader, tables: list[Table], name: str) -> Iterator[tuple[Scalar, Node]]:
    """A section's entries in all the files. Order never matters, so two must not disagree."""
    first: dict[str, Node] = {}
    for table in tables:
        for key, node in reader.entries(section(table, name), repr(name), _EXAMPLES[name]):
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
    ops: list[AxisValue] = []
    for key, node in _definitions(reader, tables, "axes"):
        values = read_axis(reader, key, node)
        if values is not None and key.text == "op":
            ops += values
        elif values is not None:
            axes[key.text] = values
    axes["op"] = tuple(dict.fromkeys([*axes["op"], *ops]))
    return axes


def _rules(reader: Reader, tables: list[tuple[Table, ConditionReader]]) -> dict[str, Rule]:
    rules: dict[str, Rule] = {}
    for table, conditions in tables:
        node = section(table, "rules")
        if node is None:
            continue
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
                if rule.builtin == first.builtin:
                    message = f"repeated rule id {rule.id!r}; the first is at {first.where}"
                    reader.complain(place, message)
    return rules


def _to_disable(reader: Reader, tables: list[Table]) -> Iterator[Scalar]:
    for table in tables:
        if node := section(table, "disable"):
            yield from reader.scalars(node, "'disable'")


def _ids_in(builtin: Iterable[Table]) -> Iterator[str]:
    for table in builtin:
        rules = table.get("rules")
        for rule in rules.items if isinstance(rules, Items) else ():
            if isinstance(rule, Table) and isinstance(name := rule.get("id"), Scalar):
                yield name.text


def _disabled(
    reader: Reader, files: Files, entries: Iterable[Scalar], ids: Sequence[str]
) -> set[str]:
    disabled = set()
    for entry in entries:
        name = entry.text.strip()
        if name in ids:
            disabled.add(name)
        elif name.startswith(BUILTIN_PREFIX):
            guess = nearest(name, ids)
            reader.notes.append(
                f"{entry.where}: 'disable' names {name!r}, which is not a built-in rule now; "
                + ("remove it" if guess is None else f"remove it, or did you mean {guess!r}?")
            )
        elif files.complete:
            known = ids if nearest(name, ids) else ()
            reader.complain(entry, unknown("rule", name, known))
    return disabled


def _devices(reader: Reader, conditions: ConditionReader, tables: list[Table]) -> tuple[str, ...]:
    patterns: list[str] = []
    for table in tables:
        node = section(table, "devices")
        for entry in reader.scalars(node, "'devices'") if node else ():
            if "*" in entry.text:
                reader.complain(entry, "'devices' takes no *; name a backend, a platform or gpu")
            else:
                patterns += conditions.names("device", entry)
    return tuple(dict.fromkeys(patterns))
