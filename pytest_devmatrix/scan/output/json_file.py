"""Writing the checks as JSON, and comparing them with such a file from an earlier scan."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...core.errors import BadInputError
from ...core.text import decode_text
from ..finding.checks import Check, Verdict

FORMAT = 1
_IDENTITY = ("file", "test", "condition")
"""A check stays the same one while these keys do, wherever its line has moved."""


def as_json(checks: Iterable[Check]) -> str:
    return json.dumps({"format": FORMAT, "checks": list(map(_entry, checks))}, indent=2)


def _entry(check: Check) -> dict[str, Any]:
    return {
        "file": check.module.name,
        "line": check.line,
        "verdict": check.verdict.value,
        "silent": check.silent,
        "test": check.test,
        "condition": check.condition,
        "reason": check.reason,
        "why": check.why,
    }


def read_baseline(path: Path) -> Counter[tuple[str, ...]]:
    advice = "make one with 'devmatrix scan PATH --json'"
    try:
        data = json.loads(decode_text(path.read_bytes()))
    except OSError as error:
        raise BadInputError(f"{path}: cannot read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"{path}: not JSON ({error}); {advice}") from None
    match data:
        case {"format": int(version)} if version > FORMAT:
            raise BadInputError(f"{path}: format {version} is newer than this release can read")
        case {"format": 1, "checks": list(checks)} if all(
            isinstance(each, dict) and all(isinstance(each.get(key), str) for key in _IDENTITY)
            for each in checks
        ):
            return Counter(map(_identity, checks))
    raise BadInputError(f"{path}: not a list of checks; {advice}")


def _identity(entry: dict[str, Any]) -> tuple[str, ...]:
    return tuple(entry[key] for key in _IDENTITY)


def new_checks(checks: Iterable[Check], baseline: Counter[tuple[str, ...]]) -> list[Check]:
    """Return the checks that the baseline lacks. A requirement is never new."""
    left, new = baseline.copy(), []
    # Requirements take their entries first, so that none is left over to hide a new check.
    for check in sorted(checks, key=lambda check: check.verdict is not Verdict.REQUIREMENT):
        left[identity := _identity(_entry(check))] -= 1
        if left[identity] < 0 and check.verdict is not Verdict.REQUIREMENT:
            new.append(check)
    return new
