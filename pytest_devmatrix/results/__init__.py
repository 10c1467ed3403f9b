"""The results file: its records, and how they are written and read."""

from ..core.records import Ask, CellRecord, Failure, FailureKind, ModuleRecord
from .codec import decode_cell, decode_module, encode_cell, encode_module
from .reader import read
from .records import FORMAT, EndRecord, ExpectedJob, MergeRecord, RuleRecord, Run, RunRecord, Shard
from .skipped import skipped_everywhere
from .writer import Writer

__all__ = [
    "FORMAT",
    "Ask",
    "CellRecord",
    "EndRecord",
    "ExpectedJob",
    "Failure",
    "FailureKind",
    "MergeRecord",
    "ModuleRecord",
    "RuleRecord",
    "Run",
    "RunRecord",
    "Shard",
    "Writer",
    "decode_cell",
    "decode_module",
    "encode_cell",
    "encode_module",
    "read",
    "skipped_everywhere",
]
