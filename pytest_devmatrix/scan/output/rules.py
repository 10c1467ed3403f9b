"""Writing the convertible checks as the rules of a matrix."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.status import Status
from ...matrix.document.nodes import Table, listed, to_data
from ...matrix.document.parsing import parse_yaml
from ...matrix.document.source import Source, read_source
from ...matrix.writing.rule_text import matrix_file, rule_lines, unused_id
from ...matrix.writing.scanned import heading
from ...matrix.writing.yaml_text import as_pattern, flow
from ..finding.checks import Check, Effect, Target
from ..logic.formula import RuleCriterion, as_mapping
from ..logic.ways import Way

_WORDS_IN_AN_ID = 5
_NEGATIONS = frozenset(("no", "not", "doesnt", "dont", "cannot", "only"))
"""An id that would end in one of these words takes the next word too."""
_NO_REASON = "the source gave no reason"
_FILLERS = frozenset(
    ("a", "an", "the", "this", "is", "are", "does", "on", "in", "of", "for", "to", "with", "by")
) | {"test", "tests", "skip", "skipped", "skipping", "due", "at", "least", "and", "or", "later"}


@dataclass(frozen=True, slots=True)
class _Group:
    """What the checks of one rule have in common."""

    way: Way
    key: str
    excepted: tuple[str, ...]
    status: Status
    raises: tuple[str, ...]
    reason: str
    link: str


def matrix_text(
    checks: Iterable[Check],
    devices: Sequence[str],
    device_from: Sequence[str],
    taken: Collection[str],
) -> str:
    """Return the matrix. Its ids avoid those in `taken`, which the project's other files use."""
    groups: dict[_Group, dict[Target, None]] = defaultdict(dict)
    for check in checks:
        for target, way in check.rules:
            common = (check.status, check.raises, _reason(check), check.link)
            groups[_Group(way, target.key, target.excepted, *common)][target] = None
    ids, rules = set(taken), []
    for group, targets in groups.items():
        ids.add(name := unused_id(_stem(group, next(iter(targets))), ids))
        rules.append(_rule(name, group, [as_pattern(target.name) for target in targets]))
    sections = [f"devices: {flow(devices)}"] if devices and rules else []
    return matrix_file(heading(device_from), sections, rules)


def lost_rules(path: Path, text: str) -> list[str]:
    """Return the ids of the file's rules for tests that the new text does not cover alike.

    Once the patch is applied, the file is the only record of the checks that it removed.
    """
    if not path.is_file():
        return []
    new = _claims(Source(path, str(path), text))
    old = _claims(read_source(path, str(path)))
    return [name for claim, name in old.items() if claim not in new]


def _claims(source: Source) -> dict[str, str]:
    """Map each pair of a test and its condition, as text, to the id of the rule that has it."""
    document = parse_yaml(source)
    rules = listed(document.get("rules")) if isinstance(document, Table) else []
    claims = {}
    for rule in map(to_data, rules):
        if isinstance(rule, dict):
            when = rule["when"] if isinstance(rule.get("when"), dict) else {}
            tests = when.get("source") or when.get("test")
            condition = ({**when, "source": 0, "test": 0}, rule.get("unless"))
            for test in tests if isinstance(tests, list) else [tests]:
                claims[repr((test, condition))] = str(rule.get("id"))
    return claims


def _reason(check: Check) -> str:
    verbs = {Effect.RETURN: "returned without running", Effect.XFAIL: "was expected to fail"}
    default = f"{_NO_REASON}; it {verbs.get(check.effect, 'was skipped')}"
    if check.reason and check.note:
        return f"{check.reason} ({check.note})"
    return check.reason or check.note or default


def _stem(group: _Group, first: Target) -> str:
    """Make an id from the platform that falls short, and the start of the reason or test's name."""
    platforms = [each for c in group.way.when if c.key == "platform" for each in c.values]
    platforms = [] if platforms[1:] and group.way.unless else platforms
    said = re.sub(r"https?://\S+|\(?\b(TODO|FIXME|XXX)\b(\(.*?\))?|'s\b|'", "", group.reason)
    tested = re.split("::|/", first.name.removesuffix(".py"))[-1]

    def words_in(text: str) -> list[str]:
        words = re.findall(r"[a-z0-9]+(?:\.\d+)*", text.lower())
        return [word for word in words if word not in _FILLERS and word not in platforms]

    words = words_in(said)
    if said.startswith(_NO_REASON) or not any(
        len(word) > 2 and word[0].isalpha() for word in words
    ):
        words = words_in(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tested))
    length = _WORDS_IN_AN_ID + bool(_NEGATIONS.intersection(words[_WORDS_IN_AN_ID - 1 :][:1]))
    return "-".join([*platforms, *words[:length]]) or "scanned"


def _rule(name: str, group: _Group, tests: list[str]) -> list[str]:
    unless = [as_mapping([criterion]) for criterion in sorted(group.way.unless)]
    if group.excepted:
        unless.append(as_mapping([RuleCriterion.of("source", map(as_pattern, group.excepted))]))
    entries = {
        "id": name,
        "when": {**as_mapping(group.way.when), group.key: tests if tests[1:] else tests[0]},
        "unless": unless,
        "status": group.status.value,
        "raises": group.raises,
        "reason": group.reason,
        "link": group.link,
    }
    return rule_lines(entries)
