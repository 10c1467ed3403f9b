"""Masking secrets in a line of a results file, without harm to the words of the format."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..core.secrets import Secrets
from .roster import masked_roster

# A secret may be a word such as "supported", or the hash of a commit.
_OUR_WORDS = frozenset(
    (
        *("kind", "status", "outcome", "call", "arithmetic", "passes_under", "skips_under"),
        *("commit", "matrix", "fingerprint", "started", "release", "shard", "sign"),
    )
)
_KEYED_BY_USERS = frozenset(("params", "options", "axes", "setups", "facts", "files", "meanings"))


def masked_line(data: Any, secrets: Secrets, keep: Collection[str] = ()) -> Any:
    """Return the object of a line with its texts masked, but for those under the keys `keep`."""
    if not secrets:
        return data
    if isinstance(data, list | tuple):
        return [masked_line(item, secrets, keep) for item in data]
    if not isinstance(data, dict):
        return secrets.mask_all(data)
    masked = dict(data)
    for key, value in data.items():
        if key == "roster" and isinstance(value, str):
            masked[key] = masked_roster(value, secrets)
        elif key in _KEYED_BY_USERS:
            masked[key] = secrets.mask_all(value)
        elif key not in _OUR_WORDS and key not in keep:
            masked[key] = masked_line(value, secrets, keep)
    return masked
