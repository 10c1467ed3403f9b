"""From nodes to conditions."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...core.axes import AxisValue
from ...core.device import TEXT_FACTS, VERSION_FACTS
from ...core.dtypes import DTYPES, GROUPS, expand_dtype
from ...core.errors import unknown
from ...core.facts import LIBRARY_FACTS
from ..conditions.clauses import (
    NEVER,
    Alternative,
    AxisClause,
    CaseClause,
    Clause,
    Condition,
    EnvClause,
    FactClause,
    IdClause,
    MemberClause,
    NameClause,
    PackageClause,
    ParamClause,
    SourceClause,
    VersionClause,
)
from ..conditions.patterns import IdPattern
from ..conditions.ranges import (
    VersionRange,
    looks_like_range,
    parse_number_range,
    parse_version_range,
)
from ..conditions.values import Choices, Token, tokens_of
from ..conditions.vocabulary import Vocabulary, is_slip
from ..document.nodes import Items, Node, Scalar, Table, is_null, to_number
from .reader import Reader

NAME_KEYS = ("device", *TEXT_FACTS)
NESTED_KEYS = ("packages", "facts", "env", "params")
RESERVED_KEYS = (*NAME_KEYS, *VERSION_FACTS, *NESTED_KEYS, "needs", "test", "marker")
YIELDING_KEYS = ("source", "sizes", "options", "values")
"""A project may have an axis of such a name, and the key then means that axis."""
CONDITION_KEYS = (*RESERVED_KEYS, *YIELDING_KEYS)


class ConditionReader:
    def __init__(self, reader: Reader, vocabulary: Vocabulary) -> None:
        self._reader = reader
        self._vocabulary = vocabulary
        self._mistakes: dict[tuple[str, str], str | None] = {}

    def condition(self, node: Node | None, what: str) -> Condition:
        if node is None:
            return NEVER
        alternatives = []
        for item in node.items if isinstance(node, Items) and node.items else [node]:
            if is_empty(item):
                self._reader.complain(item, f"{what!r} is empty; name at least one key")
            elif table := self._reader.table(item, repr(what), "{platform: rocm}"):
                clauses = [c for entry in table.entries.values() for c in self._clauses(*entry)]
                alternatives.append(Alternative(tuple(clauses), table))
        return Condition(tuple(alternatives), node)

    @property
    def axes(self) -> Collection[str]:
        return self._vocabulary.axes

    def axis_value(self, axis: str, scalar: Scalar) -> AxisValue | None:
        """The one value of the axis that the scalar names."""
        values = _axis_values(axis, scalar, self._vocabulary.axes[axis])
        if len(values) > 1:
            self._reader.complain(scalar, f"{scalar.text!r} is several values of {axis}; name one")
        elif not values:
            self._unknown_value(axis, scalar)
        return values[0] if len(values) == 1 else None

    def _unknown_value(self, axis: str, scalar: Scalar) -> None:
        known = (*DTYPES, *GROUPS) if axis == "dtype" else self._vocabulary.axes[axis]
        self._reader.complain(scalar, unknown(axis, scalar.text, known))

    def is_axis(self, name: str) -> bool:
        return name in self._vocabulary.axes

    def _clauses(self, key_node: Scalar, node: Node) -> Iterator[Clause]:
        key = key_node.text
        if key in NESTED_KEYS or (key in ("sizes", "options") and not self.is_axis(key)):
            if is_empty(node):
                self._reader.complain(node, f"{key!r} is empty; write {key}: {{name: value}}")
                return
            for name, value in self._reader.entries(node, repr(key), "{name: value}"):
                yield self._nested(key, name.text, value)
        elif key in NAME_KEYS:
            yield NameClause(key, None, node, self.names(key, node))
        elif key in VERSION_FACTS:
            yield VersionClause(key, None, node, self._ranges(key, node))
        elif key == "test":
            yield IdClause(key, None, node, self._patterns(key, node))
        elif key in ("needs", "marker"):
            yield MemberClause(key, None, node, self.members(key, node))
        elif key in self._vocabulary.axes:
            yield AxisClause(key, None, node, self._axis_choices(key, node))
        elif key == "source":
            yield SourceClause(key, None, node, self._patterns(key, node))
        elif key == "values":
            yield CaseClause(key, None, node, Choices.of(self._reader.scalars(node, repr(key))))
        else:
            known = (*CONDITION_KEYS, *self._vocabulary.axes)
            hint = f" (for a test's parameter, write params: {{{key}: ...}})"
            self._reader.unknown_key(key_node, known, "" if is_slip(key, known) else hint)

    def names(self, key: str, node: Node) -> tuple[str, ...]:
        names = []
        for scalar in self._reader.scalars(node, repr(key)):
            name = scalar.text.strip().lower()
            if (key, name) not in self._mistakes:
                self._mistakes[key, name] = self._vocabulary.mistake(key, name)
            if mistake := self._mistakes[key, name]:
                self._reader.complain(scalar, mistake)
            self._reader.check_spelling(key, scalar)
            names.append(name)
        return tuple(names)

    def _ranges(self, key: str, node: Node) -> tuple[VersionRange, ...]:
        ranges = []
        for scalar in self._reader.scalars(node, repr(key)):
            if (versions := parse_version_range(scalar.text)) is None:
                self._bad_range(scalar, '">=6.0,<7", 6.1 or [6.1, 6.3]')
            else:
                self._reader.check_spelling(key, scalar)
                ranges.append(versions)
        return tuple(ranges)

    def _bad_range(self, scalar: Scalar, example: str) -> None:
        self._reader.complain(scalar, f"bad range {scalar.text!r}; write it like {example}")

    def _patterns(self, key: str, node: Node) -> tuple[IdPattern, ...]:
        patterns = []
        for scalar in self._reader.scalars(node, repr(key)):
            pattern = IdPattern.parse(scalar.text)
            if pattern.text.startswith("/") or pattern.text[1:3] == ":/":
                advice = "a node id starts at the rootdir, like tests/test_x.py::test_y"
                self._reader.complain(scalar, f"bad pattern {scalar.text!r}; {advice}")
            elif key == "source" and "[" in pattern.text.partition("::")[2]:
                advice = "a source has no brackets; choose among its cells with 'params'"
                self._reader.complain(scalar, f"bad pattern {scalar.text!r}; {advice}")
            elif "[" in pattern.parts[-1].partition("::")[2] and not pattern.text.endswith("]"):
                advice = "close the bracket, or end it with *"
                self._reader.complain(scalar, f"bad pattern {scalar.text!r}; {advice}")
            patterns.append(pattern)
        return tuple(patterns)

    def members(self, key: str, node: Node) -> frozenset[str]:
        scalars = self._reader.scalars(node, repr(key))
        known = self._vocabulary.capabilities
        for scalar in scalars:
            name = scalar.text.strip()
            if key == "needs" and name not in known:
                self._reader.complain(scalar, unknown("capability", name, known))
            elif key == "marker" and set(name) & set("*.@ ("):
                self._reader.complain(scalar, f"bad marker {name!r}; give one bare name, like slow")
        return frozenset(scalar.text.strip() for scalar in scalars)

    def _axis_choices(self, axis: str, node: Node) -> Choices:
        declared = self._vocabulary.axes[axis]
        tokens: set[Token] = set()
        ranges = []
        for scalar in self._reader.scalars(node, repr(axis)):
            if values := _axis_values(axis, scalar, declared):
                tokens.update(tokens_of(value)[0] for value in values)
            elif looks_like_range(scalar.text) and any(type(v) in (int, float) for v in declared):
                if (numbers := parse_number_range(scalar.text)) is None:
                    self._bad_range(scalar, '">=3,<5"')
                else:
                    ranges.append(numbers)
            else:
                self._unknown_value(axis, scalar)
        return Choices(frozenset(tokens), tuple(ranges))

    def _nested(self, key: str, name: str, node: Node) -> Clause:
        environment = self._vocabulary.environment
        if key == "packages":
            return PackageClause(key, name, node, self._ranges(name, node), environment)
        if key == "sizes":
            sizes = self._reader.scalars(node, repr(name))
            for size in sizes:
                if not size.text.isdecimal() and parse_number_range(size.text) is None:
                    advice = 'give a whole number, or a range like ">128,<=4096"'
                    self._reader.complain(size, f"bad size {size.text!r}; {advice}")
                elif size.text.isdecimal() and not size.plain:
                    self._reader.complain(size, f"write the size {size.text} without quotes")
            return CaseClause(key, name, node, Choices.of(sizes))
        if key in ("params", "options"):
            values = self._reader.one_or_more(node, repr(name))
            for value in values:
                if not isinstance(value, Scalar):
                    continue
                if value.plain and not value.text:
                    self._reader.complain(value, f"{name!r} has no value; for None, write null")
                elif looks_like_range(value.text) and parse_number_range(value.text) is None:
                    self._bad_range(value, '">=3,<5"')
            kind = ParamClause if key == "params" else CaseClause
            return kind(key, name, node, Choices.of(values, name))

        if isinstance(node, Scalar) and not node.plain:
            scalars = [node]  # Here "" is a value too.
        else:
            scalars = self._reader.scalars(node, repr(name))
        ranges = []
        for scalar in scalars:
            if looks_like_range(scalar.text):
                if (versions := parse_version_range(scalar.text)) is not None:
                    ranges.append(versions)
                elif parse_number_range(scalar.text) is None:
                    self._bad_range(scalar, '">=3,<5"')
            elif key == "facts" and name in LIBRARY_FACTS and scalar.text[:1].isdigit():
                # As for any version, 9.1 is every 9.1.x.
                ranges += filter(None, [parse_version_range(scalar.text)])
        patterns = tuple(scalar.text for scalar in scalars)
        parts = (key, name, node, Choices.of(scalars), patterns, tuple(ranges))
        return FactClause(*parts) if key == "facts" else EnvClause(*parts, environment)


def _axis_values(
    axis: str, scalar: Scalar, declared: tuple[AxisValue, ...]
) -> tuple[AxisValue, ...]:
    """The values of the axis that the scalar names."""
    text = scalar.text.strip()
    if axis == "dtype" and (dtypes := expand_dtype(text)):
        return dtypes
    value = scalar.value
    if exact := tuple(v for v in declared if type(v) is type(value) and v == value):
        return exact
    if text in declared:
        return (text,)
    number = to_number(text)
    if axis == "ndim" and isinstance(number, int) and number >= 0:
        return (number,)
    if number is not None:
        return tuple(v for v in declared if type(v) in (int, float) and v == number)
    return tuple(dtype for dtype in expand_dtype(text) or () if dtype in declared)


def is_empty(node: Node) -> bool:
    if isinstance(node, Table):
        return not node.entries
    return not node.items if isinstance(node, Items) else is_null(node)
