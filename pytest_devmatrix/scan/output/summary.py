"""The text that a scan prints for people."""

from __future__ import annotations

import builtins
from collections import Counter
from collections.abc import Iterable, Iterator

from ...core.plurals import counted
from ..finding.checks import Check, Verdict
from ..scanning import Scan

_MOST_NAMES = 8
_NEVER_OF_A_DEVICE = ("np.", "numpy.", "jnp.", "math.", "os.", "sys.")


def totals(scan: Scan) -> Iterator[str]:
    checks = scan.checks
    verdicts = Counter(check.verdict for check in checks)
    holding = len({check.module for check in checks})
    yield f"{counted(len(checks), 'vendor check')} in {holding} of {counted(scan.files, 'file')}"
    silent = sum(check.silent for check in checks)
    rows = (
        (verdicts[Verdict.DEAD], "dead", "no supported device needs them"),
        (verdicts[Verdict.CONVERTIBLE], "convertible", "a rule can replace each"),
        (verdicts[Verdict.MANUAL], "manual", "each says why, and what would replace it"),
        (verdicts[Verdict.REQUIREMENT], "requirement", "each only asks for a device, and stays"),
        (silent, "silent", "of the above: a test passes without running"),
    )
    if checks:
        yield from (f"{number:7,} {name:<12} {meaning}" for number, name, meaning in rows)
        if not scan.matrix.supported:
            yield "To find the dead ones, list the devices under 'supported' in the matrix."


def unknown_names(scan: Scan) -> Iterator[str]:
    """List the unknown names that most often guard a skip, and show how to define the first."""
    uses = Counter(
        (name, is_decorator)
        for name, is_decorator in scan.found.unknown
        if not hasattr(builtins, name.removesuffix("()"))
        and not name.startswith(_NEVER_OF_A_DEVICE)
    ).most_common(_MOST_NAMES)
    if not uses:
        return
    yield ""
    yield "Unknown names that guard a skip:"
    yield from (f"{number:7,} {name}" for (name, _), number in uses)
    (name, is_decorator), _ = uses[0]
    yield "If one tells of the device, say when it holds in a file for --vocabulary. For example:"
    yield "    vocabulary: 1"
    yield f"    {'skips' if is_decorator else 'conditions'}:"
    key = name.removesuffix("()") + "(*args)" * name.endswith("()")
    yield f"      {key}: {{platform: rocm}}"


def listing(checks: Iterable[Check]) -> Iterator[str]:
    """Yield a line for each check, with the dead and the silent ones first."""
    order = list(Verdict)
    for check in sorted(
        checks, key=lambda c: (c.verdict is not Verdict.DEAD, not c.silent, order.index(c.verdict))
    ):
        verdict = check.verdict.value + ", silent" * check.silent
        why = f"  [{check.why}]" if check.verdict is Verdict.MANUAL else ""
        yield f"{check.module.name}:{check.line}: {verdict}: {check.condition}{why}"
