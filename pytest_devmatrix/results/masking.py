"""Masking secrets in a line of a results file, without harm to the words of the format."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any

from ..core.secrets import Secrets
from .roster import masked_roster

# We choose the values under these keys. They stay even if a secret happens to equal one of them,
# such as "supported" or the hash of a commit.
_NEVER_MASKED = frozenset(
    (
        *("kind", "status", "outcome", "call", "arithmetic", "passes_under", "skips_under"),
        *("commit", "matrix", "fingerprint", "started", "release", "shard", "sign"),
        *("own_outcome", "levels"),
    )
)
# Users choose the keys of the objects under these, so the keys are masked too.
_KEYED_BY_USERS = frozenset(
    ("params", "options", "axes", "setups", "facts", "files", "meanings", "parameter_digests")
)


def masked(data: Any, secrets: Secrets, keep: Collection[str] = ()) -> Any:
    """Return an encoded record with its texts masked, except those under the keys in `keep`."""
    if not secrets:
        return data
    if isinstance(data, list):
        # One search of a list of 100,000 ids is far quicker than a search of each.
        may_hold_one = secrets.may_be_in(json.dumps(data))
        return [masked(item, secrets, keep) for item in data] if may_hold_one else data
    if not isinstance(data, dict):
        return secrets.mask_all(data)
    safe = dict(data)
    for key, value in data.items():
        if key == "roster" and isinstance(value, str):
            safe[key] = masked_roster(value, secrets)
        elif key in _KEYED_BY_USERS:
            safe[key] = secrets.mask_all(value)
        elif key not in _NEVER_MASKED and key not in keep:
            safe[key] = masked(value, secrets, keep)
    return safe
