"""Write the cases with their inputs, outputs, gradients and error bounds.

They are for runtimes that are not driven from Python. npz covers every case; onnx writes the
layout of ONNX's backend tests for those that ONNX can express, and says how many it left out.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from ..core.secrets import mask
from ..export.selection import vectors
from ..export.writing import export
from ..plugin.commands import project_ops
from . import OK
from .progress import tracked

EXAMPLE = "devmatrix export vectors --op conv --dtype float32 --format onnx"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="made if it is not there")
    parser.add_argument(
        "--op", action="append", default=[], help="repeatable or comma-separated; default: all"
    )
    parser.add_argument(
        "--dtype", action="append", default=[], help="dtypes or groups, likewise; default: all"
    )
    parser.add_argument("--format", choices=("npz", "onnx"), default="npz", help="default: npz")
    parser.add_argument(
        "--cases", choices=("quick", "full"), default="quick", help="default: quick"
    )
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="default: 0")


def run(options: argparse.Namespace) -> int:
    chosen = vectors(
        _names(options.op),
        _names(options.dtype),
        size=options.cases,
        seed=options.seed,
        registry=project_ops(),
    )
    exported = export(options.folder, tracked(chosen, "writing"), options.format)
    reasons = "".join(f"\n{count:>6}  {why}" for why, count in exported.left_out.most_common())
    summary = f"wrote {exported.written} of {len(chosen)} cases to {options.folder}"
    if exported.left_out:
        summary += f"; left out {exported.left_out.total()}:"
    print(mask(summary + reasons))
    return OK


def _names(values: list[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",")]
