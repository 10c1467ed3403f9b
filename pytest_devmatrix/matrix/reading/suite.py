"""Reading the sections ``suite``, ``labels`` and ``supported``."""

from __future__ import annotations

from ..conditions.clauses import AxisClause, CaseClause, Condition, DeviceClause
from ..document.nodes import Node, Scalar, Table, listed
from ..verdicts.suite import Label, Suite
from .condition_reader import CONDITION_KEYS, ConditionReader
from .reader import Reader
from .sections import sections

_SUITE_KEYS = ("device_from", "dtype_from", "op_from")
_LABEL_KEYS = ("when", "unless", "needs")


def read_suite(reader: Reader, tables: list[Table]) -> Suite:
    """Join the lists of all the files. A file's entries come before those of its includes."""
    names: dict[str, list[str]] = {key: [] for key in _SUITE_KEYS}
    for node in sections(tables, "suite"):
        for key, value in reader.entries(node, "'suite'", "{device_from: xp}"):
            if key.text in names:
                names[key.text] += reader.values(value, key.text, str)
            else:
                reader.unknown_key(key, _SUITE_KEYS)
    device_from, dtype_from, op_from = (tuple(dict.fromkeys(each)) for each in names.values())
    return Suite(device_from, dtype_from, op_from)


def read_labels(
    reader: Reader, conditions: ConditionReader, tables: list[Table]
) -> tuple[Label, ...]:
    items = [item for node in sections(tables, "labels") for item in listed(node)]
    labels = (_label(reader, conditions, item, number) for number, item in enumerate(items))
    return tuple(label for label in labels if label is not None)


def read_supported(reader: Reader, conditions: ConditionReader, tables: list[Table]) -> Condition:
    each = [conditions.condition(node, "supported") for node in sections(tables, "supported")]
    alternatives = tuple(a for condition in each for a in condition.alternatives)
    supported = Condition(alternatives, each[0].node if each else None)
    for clause in supported.clauses():
        if not isinstance(clause, DeviceClause):
            message = f"'supported' lists devices, and {clause.key!r} is about a test"
            reader.complain(clause.node, message)
    return supported


def _label(reader: Reader, conditions: ConditionReader, node: Node, number: int) -> Label | None:
    table = reader.table(node, "a label", "{when: {test: tests/fft}, op: fft}")
    if table is None:
        return None
    axes = {}
    for name, (key, value) in table.entries.items():
        if name in _LABEL_KEYS:
            continue
        if name in conditions.axes:
            if not isinstance(value, Scalar):
                reader.complain(value, f"a label gives a test one {name}")
            elif (one := conditions.axis_value(name, value)) is not None:
                axes[name] = one
        elif name in CONDITION_KEYS:
            reader.complain(key, f"unknown key {name!r} in a label; it goes under 'when'")
        else:
            reader.unknown_key(key, (*_LABEL_KEYS, *conditions.axes))
    if table.get("when") is None:
        reader.complain(table, "this label has no 'when'")
    if table.entries.keys() <= {"when", "unless"}:
        reader.complain(table, "this label says nothing; give it an axis such as 'op', or 'needs'")

    when = conditions.condition(table.get("when"), "when")
    unless = conditions.condition(table.filled("unless"), "unless")
    given = ("dtype", "op") if conditions.any_op else ("dtype",)
    for clause in (*when.clauses(), *unless.clauses()):
        if isinstance(clause, CaseClause):
            reader.complain(
                clause.node, f"a test without a marker has no case, so no {clause.key!r}"
            )
        elif clause.key == "needs" or (isinstance(clause, AxisClause) and clause.key not in given):
            reader.complain(
                clause.node,
                f"a test without a marker has no {clause.key!r} until a label gives it; "
                f"for a parameter, write params: {{{clause.key}: ...}}, and to derive a need from "
                "an axis, use a capability's 'needed_by'",
            )
    written = table.entries.get("needs")
    needs = frozenset() if written is None else conditions.members("needs", written[1])
    # The index sorts its matches by id, so these ids keep the labels in the order of the files.
    return Label(f"{number:09}", "", when, unless, table, axes=axes, needs=needs)
