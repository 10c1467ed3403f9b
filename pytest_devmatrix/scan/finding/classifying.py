"""Deciding the verdict of a check, and finding the words for its rule."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial

from ...core.status import Status
from ..logic.formula import Doubt
from ..logic.requirements import is_requirement
from ..logic.ways import Simplifier
from .checks import Check, Effect, Verdict
from .other_skips import OtherSkips

_LINK = re.compile(r"https?://[^\s<>\"')\]]*[^\s<>\"')\].,;:]")
_TODO = re.compile(r"\b(TODO|FIXME|XXX)\b")
_PRAGMA = re.compile(r"(?i)(noqa|type:|pylint:|pyrefly:|pragma:|fmt:)")
_CRASH = re.compile(r"(?i)\b(sig(abrt|segv)|seg(mentation )?fault|crash|hangs?\b|deadlock)")
_STOPPING = (Effect.SKIP, Effect.RETURN, Effect.CONTINUE)
_ADVICE = {
    Effect.SKIP: 'require("{}")',
    Effect.RETURN: 'require("{}")',
    Effect.XFAIL: 'with expect("{}"):',
    Effect.TOLERANCE: "tolerance_factor()",
    **dict.fromkeys((Effect.CONTINUE, Effect.VALUE, Effect.PART), 'supports("{}")'),
}


def set_requirements_apart(checks: Iterable[Check], simplifier: Simplifier) -> Iterator[Check]:
    """Give each requirement its verdict, and yield the other checks."""
    asks_for_a_device = cache(partial(is_requirement, simplifier=simplifier))
    for check in checks:
        is_loud_skip = check.effect is Effect.SKIP and check.status is Status.UNSUPPORTED
        tells_of_a_gap = any(each.search(check.reason) for each in (_CRASH, _TODO, _LINK))
        # Only the conditions in `reach` know the arguments of a test or helper.
        in_tests = [formula for _, formula in check.reach] or [check.formula]
        if (
            is_loud_skip
            and not tells_of_a_gap
            and (asks_for_a_device(check.formula) or all(map(asks_for_a_device, in_tests)))
        ):
            check.verdict, check.why = Verdict.REQUIREMENT, "it only asks for a kind of device"
        else:
            yield check


def decide(
    check: Check, simplifier: Simplifier, others: OtherSkips, sees_every_device: bool
) -> None:
    """`sees_every_device` says that a run finds any accelerator of the library that is asked."""
    read_comments(check)
    if not simplifier.ways(check.formula):
        always = getattr(check.cut, "taken_if", True) is False and check.effect not in _STOPPING
        check.verdict = Verdict.DEAD
        check.why = f"it holds on {'every' if always else 'no'} supported device"
        return
    rules = [
        (target, way)
        for target, formula in check.reach
        for way in simplifier.without_idle_doubts(formula, others.before(check, target))
    ]
    if not sees_every_device:
        rules = [(target, simplifier.allowing_for_strangers(way)) for target, way in rules]
    doubts = [way.doubt for _, way in rules if way.doubt is not None]
    if isinstance(check.formula, Doubt):
        doubts.append(check.formula)
    obstacle = check.obstacle or next((doubt.why for doubt in doubts), "")
    if not obstacle and not rules:
        obstacle = "no scanned test reaches it"
    if obstacle:
        # If work comes before a return, the return only guards the rest of the test.
        effect = Effect.PART if check.effect is Effect.RETURN and check.obstacle else check.effect
        check.why = f"{obstacle}; use {_ADVICE[effect].format(_capability(check))}"
        return
    check.verdict, check.rules, check.why = Verdict.CONVERTIBLE, rules, "a rule holds it exactly"
    if check.status.skips and check.status is not Status.SKIP and _CRASH.search(check.reason):
        check.status = Status.CRASHES


def _capability(check: Check) -> str:
    """Make up a name for a capability from the name of the test, to use in the advice."""
    name = check.test.rpartition("::")[2] if "::" in check.test else check.module.path.stem
    if name.lower().startswith("setup") and check.test.count("::") > 1:
        name = check.test.split("::")[-2]
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", name)
    return "_".join(word.lower() for word in words if word.lower() != "test") or "capability"


def read_comments(check: Check) -> None:
    """Take the TODO, the link and perhaps the reason from the comments above and beside it."""
    module = check.module
    above = module.comment_above(check.lines.start) if check.lines else range(0)
    comments = {
        line: text
        for line in (*above, *check.lines)
        if (text := module.comment_on(line)) and not _PRAGMA.match(text)
    }
    first = next((line for line, text in comments.items() if _TODO.search(text)), None)
    if first is not None:
        check.todo = range(first, above.stop)
        check.note = " ".join(text for line, text in comments.items() if line >= first)
    rest = " ".join(text for line, text in comments.items() if first is None or line < first)
    link = _LINK.search(f"{check.reason} {rest} {check.note}")
    check.link = link[0] if link else ""
    check.reason = " ".join((check.reason or rest).split())
