"""The hash by which the shards of a job show that they made the same split."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from hashlib import blake2b


def fingerprint_of(shards: Sequence[Iterable[str]]) -> str:
    """Return a hash that changes if any test comes, goes or moves to another shard."""
    # Stored results hold this hash, so the text must keep the exact spelling of `json.dumps`.
    text = json.dumps([sorted(set(shard)) for shard in shards])
    return blake2b(text.encode(), digest_size=8).hexdigest()
