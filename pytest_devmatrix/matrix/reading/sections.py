"""Reading axes, capabilities, profiles and rules."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Collection, Iterable
from functools import partial

from ...core.arithmetic import declaration
from ...core.axes import AxisValue
from ...core.device import TEXT_FACTS, VERSION_FACTS, FactValue
from ...core.dtypes import DTYPES, GROUPS, expand_dtype
from ...core.errors import nearest, unknown
from ...core.facts import LIBRARY_FACTS
from ...core.status import Status
from ..conditions.ranges import release
from ..conditions.vocabulary import Vocabulary, profile_mistake
from ..document.nodes import Items, Node, Scalar, Table, is_null, to_number
from ..verdicts.rules import BUILTIN_PREFIX, Capability, Profile, Rule
from .condition_reader import CONDITION_KEYS, RESERVED_KEYS, ConditionReader
from .dates import parse_date
from .reader import Reader

FORMAT = 1
SECTIONS = (
    *("devmatrix", "include", "disable", "devices"),
    *("axes", "capabilities", "profiles", "rules"),
    *("suite", "labels", "supported"),
)
RULE_KEYS = (
    *("id", "when", "unless", "status", "tolerance_factor", "arithmetic", "reason"),
    *("raises", "match", "expires", "link", "seen"),
)
LOOSENING_KEYS = ("tolerance_factor", "arithmetic")
PROFILE_KEYS = ("device", *TEXT_FACTS, *VERSION_FACTS, "facts", "runner")
RESERVED_NAMES = (*RESERVED_KEYS, "xp", "case", "only", "capability", "request", "self")
STATUSES = tuple(status for status in reversed(Status) if status is not Status.SUPPORTED)


def sections(tables: Iterable[Table], name: str) -> list[Node]:
    """Return the section of this name from each file in which it is not empty."""
    return [node for table in tables if (node := table.filled(name))]


def read_axis(reader: Reader, key: Scalar, node: Node) -> tuple[AxisValue, ...] | None:
    name = key.text
    if name in RESERVED_NAMES:
        reader.complain(key, f"{name!r} already has a meaning, so it cannot name an axis")
        return None
    if not name.isidentifier():
        reader.complain(key, f"an axis is a test's argument, and {name!r} is not a Python name")
        return None
    values: list[AxisValue] = []
    seen: set[tuple[bool, AxisValue]] = set()
    for scalar in reader.scalars(node, f"axis {name!r}"):
        if name == "dtype":
            dtypes = expand_dtype(scalar.text)
            if dtypes is None:
                reader.complain(scalar, unknown("dtype", scalar.text, (*DTYPES, *GROUPS)))
            values += [dtype for dtype in dtypes or () if dtype not in values]
            continue
        value = scalar.text if name == "op" else scalar.value
        if (identity := (isinstance(value, bool), value)) in seen:
            reader.complain(scalar, f"repeated value {scalar.text!r} of axis {name!r}")
        seen.add(identity)
        values.append(value)
    return tuple(values)


def read_capability(
    reader: Reader, conditions: ConditionReader, name: str, node: Node
) -> Capability:
    about = needed_by = None
    if not is_null(node) and (table := reader.table(node, "a capability", "{about: ...}")):
        reader.check_keys(table, ("about", "needed_by"))
        about, needed_by = reader.text(table, "about"), table.get("needed_by")
    condition = conditions.condition(needed_by, "needed_by")
    if needed_by and condition.lists:
        # `learn` copies a capability into a file of its own, from which the path would lead astray.
        advice = f"write a label, as in {{when: {{listed_in: FILE}}, needs: {name}}}"
        reader.complain(needed_by, f"'needed_by' takes no 'listed_in'; {advice}")
    return Capability(name, _one_line(about), condition)


def read_profile(
    reader: Reader, key: Scalar, node: Node, registered: Collection[str]
) -> Profile | None:
    table = reader.table(node, "a profile", "{device: cupy-rocm, rocm: 7.1}")
    if table is None:
        return None
    reader.check_keys(table, PROFILE_KEYS, " (a fact from the hook goes under 'facts')")
    facts: dict[str, FactValue] = {}
    for name, value in reader.entries(table.filled("facts"), "'facts'", "{name: value}"):
        if name.text in PROFILE_KEYS[:-2]:
            reader.complain(name, f"{name.text!r} is a built-in fact; move it out of 'facts'")
        elif scalar := reader.scalar(value, repr(name.text)):
            # A version stays text, since as a number 9.10 would be 9.1.
            is_version = name.text in LIBRARY_FACTS and isinstance(scalar.value, float)
            facts[name.text] = scalar.text if is_version else scalar.value
    for fact in (*TEXT_FACTS, *VERSION_FACTS):
        if (known := reader.value(table, fact, partial(_profile_fact, fact))) is not None:
            facts[fact] = known
        if isinstance(written := table.get(fact), Scalar):
            reader.check_spelling(fact, written)

    place = table.get("device") or table.get("backend") or key
    if (device := reader.text(table, "device")) is not None:
        for fact, part in zip(TEXT_FACTS, device.lower().rpartition("-")[::2], strict=False):
            if facts.setdefault(fact, part) != part:
                reader.complain(place, f"device {device!r} disagrees with the profile's {fact}")
    backend, platform = str(facts.get("backend", "")), str(facts.get("platform", ""))
    if not backend or not platform or "*" in backend + platform:
        message = f"profile {key.text!r} needs a 'device' with backend and platform, like cupy-rocm"
        reader.complain(place, message)
        return None
    if mistake := profile_mistake(backend, platform, registered):
        reader.complain(place, mistake)
        return None

    if isinstance(labels := table.get("runner"), Items):
        return Profile(key.text, facts, reader.values(labels, "runner", str))
    return Profile(key.text, facts, reader.text(table, "runner"))


def _profile_fact(fact: str, text: str) -> FactValue:
    if fact in TEXT_FACTS:
        names = Vocabulary({}, (), frozenset(), frozenset())
        if fact in ("os", "machine") and (mistake := names.mistake(fact, text.lower())):
            raise ValueError(mistake)
        return text.lower()
    if fact == "count":
        if isinstance(count := to_number(text), int) and count >= 0:
            return count
        raise ValueError(f"'count' must be a whole number, not {text!r}")
    if release(text) is None or set(text) & set("*, "):
        raise ValueError(f"a profile's {fact!r} is one version such as 7.1, not {text!r}")
    return text


def read_rule(reader: Reader, conditions: ConditionReader, node: Node) -> Rule | None:
    """Return as much of the rule as can be read, or None if it has no id."""
    table = reader.table(node, "a rule", "{id: ..., when: ..., status: ..., reason: ...}")
    if table is None:
        return None
    misspelt = set()
    for name, (key, _) in table.entries.items():
        if name in RULE_KEYS:
            continue
        if name in CONDITION_KEYS or name in conditions.axes:
            reader.complain(key, f"unknown key {name!r} in a rule; it goes under 'when'")
        else:
            reader.unknown_key(key, RULE_KEYS)
            misspelt.add(nearest(name, RULE_KEYS))

    rule_id = reader.text(table, "id")
    title = "this rule" if rule_id is None else f"rule {rule_id!r}"
    for required in ("id", "when", "reason"):
        if table.get(required) is None and required not in misspelt:
            if required in table.entries:
                reader.complain(table.entries[required][0], f"{title} has an empty {required!r}")
            else:
                reader.complain(table, f"{title} has no {required!r}")
    if table.get("status") is None and "status" not in misspelt:
        if all(table.get(key) is None and key not in misspelt for key in LOOSENING_KEYS):
            needed = "a 'status', a 'tolerance_factor' or an 'arithmetic'"
            reader.complain(table, f"{title} needs {needed}")
        elif narrows := table.get("raises") or table.get("match"):
            reader.complain(narrows, "'raises' and 'match' do nothing without a 'status'")
    if rule_id and rule_id.lower().startswith(BUILTIN_PREFIX) and not table.source.builtin:
        message = f"the ids of built-in rules, and no others, start with {BUILTIN_PREFIX!r}"
        reader.complain(table.entries["id"][1], message)

    arithmetics = reader.values(table.get("arithmetic"), "arithmetic", _arithmetic)
    rule = Rule(
        id=rule_id or "",
        reason=_one_line(reader.text(table, "reason")),
        when=conditions.condition(table.get("when"), "when"),
        unless=conditions.condition(table.filled("unless"), "unless"),
        node=table,
        status=reader.value(table, "status", _status),
        tolerance_factor=reader.value(table, "tolerance_factor", _factor),
        arithmetic=frozenset().union(*arithmetics),
        raises=reader.values(table.filled("raises"), "raises", _exception_name),
        match=_expression(reader, table.get("match")),
        link=reader.text(table, "link"),
        seen=reader.value(table, "seen", _one_line),
        expires=reader.value(table, "expires", parse_date),
    )
    return rule if rule_id else None


def _one_line(text: str | None) -> str:
    return re.sub(r"\s*\n\s*", " ", text or "")


def _status(text: str) -> Status:
    word = text.lower()
    if word in STATUSES:
        return Status(word)
    if word == Status.SUPPORTED:
        raise ValueError("no rule can say 'supported'; make an exception with 'unless'")
    if word in ("xfail", "fail", "fails"):
        raise ValueError(f"unknown status {text!r}; did you mean 'broken'?")
    raise ValueError(unknown("status", text, STATUSES))


def _factor(text: str) -> float:
    factor = to_number(text)
    if factor is None or not 0 < factor <= sys.float_info.max:
        raise ValueError(f"'tolerance_factor' must be a number above 0, like 2.5, not {text!r}")
    return float(factor)


def _arithmetic(text: str) -> frozenset[str]:
    return declaration(text.lower())


def _exception_name(name: str) -> str:
    if not all(part.isidentifier() for part in name.split(".")):
        example = "ValueError or [ValueError, torch.OutOfMemoryError]"
        raise ValueError(f"bad exception name {name!r}; write it like {example}")
    return name


def _expression(reader: Reader, node: Node | None) -> re.Pattern[str] | None:
    if (scalar := reader.scalar(node, "'match'")) is None:
        return None
    # Spaces at the ends count, but a block of text ends in a line break that nobody means.
    pattern = scalar.text.rstrip("\n")
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        reader.complain(scalar, f"bad regular expression {pattern!r}: {error}")
        return None
