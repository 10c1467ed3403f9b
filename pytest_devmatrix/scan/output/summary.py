"""A scan as a person reads it."""

from __future__ import annotations

import builtins
from collections import Counter
from collections.abc import Iterable, Iterator

from ...core.plurals import counted
from ..finding.checks import Check, Fate
from ..scanning import Census

_MOST_NAMES = 8
_NEVER_OF_A_DEVICE = ("np.", "numpy.", "jnp.", "math.", "os.", "sys.")


def totals(census: Census) -> Iterator[str]:
    checks = census.checks
    fates = Counter(check.fate for check in checks)
    holding = len({check.module for check in checks})
    yield f"{counted(len(checks), 'vendor check')} in {holding} of {counted(census.files, 'file')}"
    rows = (
        (fates[Fate.DEAD], "dead", "no supported device needs them"),
        (fates[Fate.CONVERTIBLE], "convertible", "a rule can replace each"),
        (fates[Fate.MANUAL], "manual", "each says why, and what would replace it"),
        (
            sum(check.silent for check in checks),
            "silent",
            "of the above: a test passes without running",
        ),
    )
    if checks:
        yield from (f"{number:7,} {name:<12} {meaning}" for number, name, meaning in rows)
        if not census.matrix.supported:
            yield "To find the dead ones, list the devices under 'supported' in the matrix."


def unknown_names(census: Census) -> Iterator[str]:
    """The names that most often guard a skip, and how to teach the first."""
    uses = Counter(
        (name, is_decorator)
        for name, is_decorator in census.found.unknown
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
    yield f"      {name.replace('()', '(*args)')}: {{platform: rocm}}"


def listing(checks: Iterable[Check]) -> Iterator[str]:
    """A line for each, the dead and the silent first."""
    order = list(Fate)
    for check in sorted(
        checks, key=lambda c: (c.fate is not Fate.DEAD, not c.silent, order.index(c.fate))
    ):
        verdict = check.fate.value + ", silent" * check.silent
        why = f"  [{check.why}]" if check.fate is Fate.MANUAL else ""
        yield f"{check.module.name}:{check.line}: {verdict}: {check.condition}{why}"
