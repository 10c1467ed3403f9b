"""The plugin's flags and ini keys."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

import pytest

_FLAGS = {
    "--dm-matrix": ("PATH", "a matrix file, a folder of them or builtin:NAME; repeatable"),
    "--dm-device": (
        "PATTERN",
        "run on these devices and stop if one is missing: a name, backend, platform or 'gpu'; "
        "repeatable or comma-separated",
    ),
    "--dm-assume": ("PROFILE", "judge every cell for this profile's device, and run nothing"),
    "--dm-results": ("FILE", "write a line of JSON for each cell to this file"),
    "--dm-cases": ("quick|full", "which cases of the catalogue to run (default: quick)"),
    "--dm-seed": ("N", "the seed of the cases' inputs (default: 0)"),
    "--dm-search": ("N", "add N cases, drawn from --dm-seed, to each test that takes a case"),
    "--dm-save": ("DIR", "write each failing call's arrays here, with a script that repeats it"),
    "--dm-shard": ("K/N", "run shard K of N, counted from 1; 'auto' asks the CI system"),
    "--dm-split": ("tests|files", "with 'files', a shard collects only its own (default: tests)"),
    "--dm-timings": ("FILE", "balance shards by what 'devmatrix merge' or pytest-split wrote"),
    "--dm-job": ("NAME", "the job that this run belongs to (default: named after its devices)"),
    "--dm-gpus-per-worker": ("N", "give each pytest-xdist worker N of the visible GPUs"),
    # Internal: how `devmatrix audit` lifts rules.
    "--dm-trial": ("FILE", argparse.SUPPRESS),
    # Internal: `devmatrix conformance` runs on every backend, and looks for no matrix.
    "--dm-backends": ("all", argparse.SUPPRESS),
}
_REPEATABLE = ("--dm-matrix", "--dm-device")
MARKER = "devmatrix"
FAILED_CELL, SHRINKABLE = "devmatrix_cell", "devmatrix_shrinkable"
"""These attributes of a failed call's report hold its cell's id, and whether it can be shrunk."""
DEFAULT_MATRICES = ("devmatrix.yaml", "devmatrix.yml")


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("devmatrix", "devices and capability matrices")
    for flag, (metavar, about) in _FLAGS.items():
        action = "append" if flag in _REPEATABLE else "store"
        group.addoption(flag, action=action, metavar=metavar, help=about)
    group.addoption(
        "--dm-no-shrink",
        action="store_true",
        help="do not look for the smallest failing call when a case fails",
    )
    group.addoption(
        "--dm-check-operators",
        action="store_true",
        help="judge each PyTorch operator that a test or its fixtures run",
    )
    parser.addini(
        "devmatrix_paths",
        "matrix files, folders or builtin:NAME, relative to the rootdir (default: devmatrix.yaml)",
        type="args",
    )
    parser.addini("devmatrix_split", "what shards divide among them: tests or files")
    parser.addini("devmatrix_timings", "the timings that balance shards, relative to the rootdir")


def asks_for_plugin(config: pytest.Config) -> bool:
    """Whether a flag or a matrix is there. If not, only a marked test wakes the plugin."""
    return (
        any(config.getoption(flag) is not None for flag in _FLAGS)
        or config.getoption("dm_check_operators")
        or bool(config.getini("devmatrix_paths"))
        or any((config.rootpath / name).exists() for name in DEFAULT_MATRICES)
    )


def with_values_joined(args: Sequence[str]) -> tuple[str, ...]:
    """``--dm-results out.jsonl`` becomes ``--dm-results=out.jsonl``."""
    joined: list[str] = []
    for arg in args:
        if joined and joined[-1] in _FLAGS:
            joined[-1] += f"={arg}"
        else:
            joined.append(arg)
    return tuple(joined)
