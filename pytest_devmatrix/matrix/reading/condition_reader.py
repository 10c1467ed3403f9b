"""Reading a condition, such as the value of ``when`` or ``unless``, into clauses."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

from ...core.axes import AxisValue
from ...core.device import TEXT_FACTS, VERSION_FACTS
from ...core.dtypes import DTYPES, GROUPS, expand_dtype
from ...core.errors import unknown
from ...core.facts import LIBRARY_FACTS
from ...core.operators import OPERATOR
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
    ListClause,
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
from ..document.nodes import Node, Scalar, is_empty, listed, to_number
from .lists import Lists
from .reader import Reader

NAME_KEYS = ("device", *TEXT_FACTS)
NESTED_KEYS = ("packages", "facts", "env", "params")
RESERVED_KEYS = (*NAME_KEYS, *VERSION_FACTS, *NESTED_KEYS, "needs", "test", "marker")
HIDEABLE_KEYS = ("source", "sizes", "options", "values", "listed_in")
"""A matrix may define an axis of one of these names. The key then means that axis."""
CONDITION_KEYS = (*RESERVED_KEYS, *HIDEABLE_KEYS)


class ConditionReader:
    def __init__(
        self, reader: Reader, vocabulary: Vocabulary, lists: Lists, *, any_op: bool = False
    ) -> None:
        """With `any_op`, an op need not be declared, since ``op_from`` may give a test any."""
        self._reader, self._lists, self.any_op = reader, lists, any_op
        self._vocabulary = vocabulary
        self._mistake = cache(vocabulary.mistake)
        self.axes = vocabulary.axes

    def condition(self, node: Node | None, what: str) -> Condition:
        if node is None:
            return NEVER
        alternatives = []
        for item in listed(node) or [node]:
            if is_empty(item):
                self._reader.complain(item, f"{what!r} is empty; name at least one key")
            elif table := self._reader.table(item, repr(what), "{platform: rocm}"):
                clauses = [c for entry in table.entries.values() for c in self._clauses(*entry)]
                alternatives.append(Alternative(tuple(clauses), table))
        return Condition(tuple(alternatives), node)

    def axis_value(self, axis: str, scalar: Scalar) -> AxisValue | None:
        """Return the value of the axis that the scalar names. It must name exactly one."""
        values = self._axis_values(axis, scalar)
        if len(values) > 1:
            self._reader.complain(scalar, f"{scalar.text!r} is several values of {axis}; name one")
        elif not values:
            self._unknown_value(axis, scalar)
        return values[0] if len(values) == 1 else None

    def _axis_values(self, axis: str, scalar: Scalar) -> tuple[AxisValue, ...]:
        if axis == "op" and self.any_op:
            return (scalar.text.strip(),)
        return _declared_values(axis, scalar, self.axes[axis])

    def _unknown_value(self, axis: str, scalar: Scalar) -> None:
        known = (*DTYPES, *GROUPS) if axis == "dtype" else self.axes[axis]
        message = unknown(axis, scalar.text, known)
        if axis == "op" and not is_slip(scalar.text, map(str, known)):
            message += (
                f" (for one of PyTorch's operators, write params: {{{OPERATOR}: ...}}; "
                "for an op that a test's parameter holds, add 'op_from' under 'suite')"
            )
        self._reader.complain(scalar, message)

    def _clauses(self, key_node: Scalar, node: Node) -> Iterator[Clause]:
        key = key_node.text
        if key in NESTED_KEYS or (key in ("sizes", "options") and key not in self.axes):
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
            yield IdClause(key, None, node, self._reader.values(node, key, _test_pattern))
        elif key in ("needs", "marker"):
            yield MemberClause(key, None, node, self.members(key, node))
        elif key in self.axes:
            yield AxisClause(key, None, node, self._axis_choices(key, node))
        elif key == "source":
            yield SourceClause(key, None, node, self._reader.values(node, key, _source_pattern))
        elif key == "listed_in":
            lists = map(self._lists.read, self._reader.scalars(node, repr(key)))
            yield ListClause(key, None, node, tuple(filter(None, lists)))
        elif key == "values":
            yield CaseClause(key, None, node, Choices.of(self._reader.scalars(node, repr(key))))
        else:
            known = (*CONDITION_KEYS, *self.axes)
            hint = f" (for a test's parameter, write params: {{{key}: ...}})"
            self._reader.unknown_key(key_node, known, "" if is_slip(key, known) else hint)

    def names(self, key: str, node: Node) -> tuple[str, ...]:
        """Read the values of a key such as ``platform``, in lower case."""
        names = []
        for scalar in self._reader.scalars(node, repr(key)):
            names.append(name := scalar.text.strip().lower())
            if mistake := self._mistake(key, name):
                self._reader.complain(scalar, mistake)
            self._reader.check_spelling(key, scalar)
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

    def members(self, key: str, node: Node | None) -> frozenset[str]:
        """Read the names under ``needs`` or ``marker``."""
        return frozenset(self._reader.values(node, key, partial(self._member, key)))

    def _member(self, key: str, name: str) -> str:
        if key == "needs" and name not in self._vocabulary.capabilities:
            raise ValueError(unknown("capability", name, self._vocabulary.capabilities))
        if key == "marker" and set(name) & set("*.@ ("):
            raise ValueError(f"bad marker {name!r}; give one bare name, like slow")
        return name

    def _axis_choices(self, axis: str, node: Node) -> Choices:
        declared = self.axes[axis]
        tokens: set[Token] = set()
        ranges = []
        for scalar in self._reader.scalars(node, repr(axis)):
            if values := self._axis_values(axis, scalar):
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
        """Read one entry under a key that takes a mapping, as in ``params: {name: node}``."""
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
            scalars = [node]  # A fact or a variable may be the empty text.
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


def _test_pattern(text: str) -> IdPattern:
    pattern = IdPattern.parse(text)
    if pattern.text.startswith("/") or pattern.text[1:3] == ":/":
        advice = "a node id starts at the rootdir, like tests/test_x.py::test_y"
        raise ValueError(f"bad pattern {text!r}; {advice}")
    names = pattern.parts[-1].partition("::")[2]
    # The name that PyTorch gives a test may go on after its brackets, as `test_[1]_cpu` does.
    if names.rfind("[") > names.rfind("]"):
        raise ValueError(f"bad pattern {text!r}; close the bracket, or end it with *")
    return pattern


def _source_pattern(text: str) -> IdPattern:
    if "[" in text.partition("::")[2]:
        advice = "a source has no brackets; choose among its cells with 'params'"
        raise ValueError(f"bad pattern {text!r}; {advice}")
    return _test_pattern(text)


def _declared_values(
    axis: str, scalar: Scalar, declared: tuple[AxisValue, ...]
) -> tuple[AxisValue, ...]:
    """Return the values of the axis that the scalar names. A group of dtypes names several."""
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
