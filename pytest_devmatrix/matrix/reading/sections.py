"""From nodes to axes, capabilities, profiles and rules."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Collection
from datetime import date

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
from .condition_reader import CONDITION_KEYS, RESERVED_KEYS, ConditionReader, is_empty
from .dates import possible_dates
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

_OTHER_STATUS_WORDS = {"xfail": "broken", "fail": "broken", "fails": "broken"}


def section(table: Table, key: str) -> Node | None:
    """An empty section counts as absent."""
    node = table.get(key)
    return None if node is None or is_empty(node) else node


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
        about, needed_by = reader.text(table.get("about"), "'about'"), table.get("needed_by")
    return Capability(name, _one_line(about), conditions.condition(needed_by, "needed_by"))


def read_profile(
    reader: Reader, key: Scalar, node: Node, registered: Collection[str]
) -> Profile | None:
    table = reader.table(node, "a profile", "{device: cupy-rocm, rocm: 7.1}")
    if table is None:
        return None
    reader.check_keys(table, PROFILE_KEYS, " (a fact from the hook goes under 'facts')")
    facts: dict[str, FactValue] = {}
    for name, value in reader.entries(section(table, "facts"), "'facts'", "{name: value}"):
        if name.text in PROFILE_KEYS[:-2]:
            reader.complain(name, f"{name.text!r} is a built-in fact; move it out of 'facts'")
        elif reader.text(value, repr(name.text)) is not None and isinstance(value, Scalar):
            # A number would make 9.10 into 9.1.
            is_version = name.text in LIBRARY_FACTS and isinstance(value.value, float)
            facts[name.text] = value.text if is_version else value.value
    for fact in (*TEXT_FACTS, *VERSION_FACTS):
        if (written := table.get(fact)) and (known := _profile_fact(reader, fact, written)) != "":
            facts[fact] = known

    place = table.get("device") or table.get("backend") or key
    if (device := reader.text(table.get("device"), "'device'")) is not None:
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

    runner: str | tuple[str, ...] | None
    if isinstance(labels := table.get("runner"), Items):
        runner = tuple(label.text for label in reader.scalars(labels, "'runner'"))
    else:
        runner = reader.text(labels, "'runner'")
    return Profile(key.text, facts, runner)


def _profile_fact(reader: Reader, fact: str, node: Node) -> FactValue:
    text = reader.text(node, repr(fact))
    if text is None or not isinstance(node, Scalar):
        return ""
    reader.check_spelling(fact, node)
    if fact in TEXT_FACTS:
        names = Vocabulary({}, (), frozenset(), frozenset())
        if fact in ("os", "machine") and (mistake := names.mistake(fact, text.lower())):
            reader.complain(node, mistake)
        return text.lower()
    if fact == "count":
        if isinstance(count := to_number(text), int) and count >= 0:
            return count
        reader.complain(node, f"'count' must be a whole number, not {text!r}")
    elif release(text) is None or set(text) & set("*, "):
        reader.complain(node, f"a profile's {fact!r} is one version such as 7.1, not {text!r}")
    return text


def read_rule(reader: Reader, conditions: ConditionReader, node: Node) -> Rule | None:
    """The rule as far as it can be read; ``None`` if it has no id."""
    table = reader.table(node, "a rule", "{id: ..., when: ..., status: ..., reason: ...}")
    if table is None:
        return None
    misspelt = set()
    for name, (key, _) in table.entries.items():
        if name in RULE_KEYS:
            continue
        if name in CONDITION_KEYS or conditions.is_axis(name):
            reader.complain(key, f"unknown key {name!r} in a rule; it goes under 'when'")
        else:
            reader.unknown_key(key, RULE_KEYS)
            misspelt.add(nearest(name, RULE_KEYS))

    rule_id = reader.text(table.get("id"), "'id'")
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

    rule = Rule(
        id=rule_id or "",
        reason=_one_line(reader.text(table.get("reason"), "'reason'")),
        when=conditions.condition(table.get("when"), "when"),
        unless=conditions.condition(section(table, "unless"), "unless"),
        node=table,
        status=_status(reader, table.get("status")),
        tolerance_factor=_factor(reader, table.get("tolerance_factor")),
        arithmetic=_arithmetic(reader, table.get("arithmetic")),
        raises=_exception_names(reader, section(table, "raises")),
        match=_expression(reader, table.get("match")),
        link=reader.text(table.get("link"), "'link'"),
        seen=_one_line(reader.text(table.get("seen"), "'seen'")) or None,
        expires=_date(reader, table.get("expires")),
    )
    return rule if rule_id else None


def _one_line(text: str | None) -> str:
    return re.sub(r"\s*\n\s*", " ", text or "")


def _status(reader: Reader, node: Node | None) -> Status | None:
    text = reader.text(node, "'status'")
    if node is None or text is None:
        return None
    word = text.lower()
    if word in STATUSES:
        return Status(word)
    if word == Status.SUPPORTED:
        reader.complain(node, "no rule can say 'supported'; make an exception with 'unless'")
    elif word in _OTHER_STATUS_WORDS:
        reader.complain(node, f"unknown status {text!r}; did you mean 'broken'?")
    else:
        reader.complain(node, unknown("status", text, STATUSES))
    return None


def _factor(reader: Reader, node: Node | None) -> float | None:
    text = reader.text(node, "'tolerance_factor'")
    if node is None or text is None:
        return None
    factor = to_number(text)
    if factor is not None and 0 < factor <= sys.float_info.max:
        return float(factor)
    reader.complain(node, f"'tolerance_factor' must be a number above 0, like 2.5, not {text!r}")
    return None


def _arithmetic(reader: Reader, node: Node | None) -> frozenset[str]:
    declared: frozenset[str] = frozenset()
    for scalar in reader.scalars(node, "'arithmetic'") if node is not None else ():
        try:
            declared |= declaration(scalar.text.strip().lower())
        except ValueError as error:
            reader.complain(scalar, str(error))
    return declared


def _exception_names(reader: Reader, node: Node | None) -> tuple[str, ...]:
    names = []
    for scalar in reader.scalars(node, "'raises'") if node else ():
        name = scalar.text.strip()
        if not all(part.isidentifier() for part in name.split(".")):
            example = "ValueError or [ValueError, torch.OutOfMemoryError]"
            reader.complain(scalar, f"bad exception name {name!r}; write it like {example}")
        names.append(name)
    return tuple(names)


def _expression(reader: Reader, node: Node | None) -> re.Pattern[str] | None:
    if reader.text(node, "'match'") is None or not isinstance(node, Scalar):
        return None
    # A block scalar ends in a line break that nobody means to match.
    pattern = node.text.rstrip("\n")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        reader.complain(node, f"bad regular expression {pattern!r}: {error}")
        return None


def _date(reader: Reader, node: Node | None) -> date | None:
    text = reader.text(node, "'expires'")
    if node is None or text is None:
        return None
    dates = possible_dates(text)
    if len(dates) == 1:
        return dates[0]
    if dates:
        reader.complain(node, f"the date {text!r} is ambiguous; write {dates[0]} or {dates[1]}")
    else:
        reader.complain(node, f"bad date {text!r}; write year-month-day, like 2027-06-30")
    return None
