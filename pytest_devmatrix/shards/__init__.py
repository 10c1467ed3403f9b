"""Dividing a run into shards, and proving afterwards that they add up to the whole."""

from ..results.fingerprint import fingerprint
from .shard_spec import parse_shard
from .splitting import Split, split
from .timings import NO_TIMINGS, Timings, read_timings

__all__ = ["NO_TIMINGS", "Split", "Timings", "fingerprint", "parse_shard", "read_timings", "split"]
