"""Wording a learnt rule's reason so that it is true of every cell of the rule."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher

_GAP = "..."
_MOST_LISTED = 3


def reason_for(errors: Sequence[str], shared: Collection[str]) -> str:
    """Return the words that the errors have in common, or else a list of the errors.

    `errors` are the distinct texts of the rule's own failures, the most frequent first. `shared`
    are those of the cells that it matches together with another rule.
    """
    patterns: list[list[str]] = []
    for error in errors:
        words = error.split()
        alike = ((at, _in_common(each, words)) for at, each in enumerate(patterns))
        at, common = next(((at, c) for at, c in alike if _says_enough(c, words)), (None, words))
        if at is not None:
            patterns[at] = common
        elif len(patterns) < _MOST_LISTED:
            patterns.append(words)
        else:
            return f"it fails with various errors, such as {errors[0]}"
    reason = " | ".join(map(" ".join, patterns))
    if all(any(_in_common(each, error.split()) == each for each in patterns) for error in shared):
        return reason
    return f"{reason} (or another rule's error, where both apply)"


def _in_common(pattern: Sequence[str], words: Sequence[str]) -> list[str]:
    """Return the words that both have, with `_GAP` wherever they differ."""
    common: list[str] = []
    for change, start, stop, _, _ in SequenceMatcher(None, pattern, words).get_opcodes():
        for word in pattern[start:stop] if change == "equal" else [_GAP]:
            if word != _GAP or common[-1:] != [_GAP]:
                common.append(word)
    return common


def _says_enough(common: Sequence[str], words: Sequence[str]) -> bool:
    """Whether `common` keeps half of an error's words, and more than the exception's name."""
    kept = sum(word != _GAP for word in common)
    return kept > 1 and 2 * kept >= len(words)
