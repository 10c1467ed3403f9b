"""Dividing a run into shards that take equally long, and choosing how many shards a job needs."""

from .shard_spec import parse_shard
from .splitting import Split, split
from .timings import NO_TIMINGS, Timings

__all__ = ["NO_TIMINGS", "Split", "Timings", "parse_shard", "split"]
