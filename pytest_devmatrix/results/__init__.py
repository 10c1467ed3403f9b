"""The results file: its records, and how they are written and read."""

from ..core.records import Ask, CellRecord, Failure, FailureKind, ModuleRecord
from .reader import read
from .records import EndRecord, ExpectedJob, MergeRecord, RuleRecord, Run, RunRecord, Shard
from .skipped import skipped_everywhere
from .writer import Writer

__all__ = [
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
    "read",
    "skipped_everywhere",
]
