"""Validate the matrices, and find rules that are expired, never match or that another covers.

It says when a change to `devices` or `device_from` has given scanned rules another meaning.
Given results files of the whole suite, it also finds the `test` patterns and the lines of lists
that match nothing.
It exits 1 on a finding, and 4 on a mistake in a file.
"""

from __future__ import annotations

import argparse
from datetime import date
from pathlib import Path

from ..core.plurals import counted
from ..lint.case_names import unknown_case_names
from ..lint.check import review
from ..matrix.analysis.idle_rules import misspelt_operators
from ..plugin.commands import open_project
from ..results.proof import read_evidence
from . import FINDINGS, OK
from .options import add_project_options

EXAMPLE = "devmatrix check --results results.jsonl"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="the same as --matrix")
    add_project_options(parser)
    parser.add_argument(
        "--results",
        action="extend",
        nargs="+",
        default=[],
        type=Path,
        metavar="FILE",
        help="results files that together hold the whole suite",
    )


def run(options: argparse.Namespace) -> int:
    with open_project([*options.matrix, *options.paths], options.pytest_args) as project:
        matrix = project.matrix
        misspelt = [*unknown_case_names(matrix, project.ops), *misspelt_operators(matrix)]
    evidence = read_evidence(options.results) if options.results else None
    findings, warnings = review(matrix, date.today(), evidence)
    for line in (*findings, *(f"warning: {each}" for each in (*warnings, *misspelt))):
        print(line)
    if matrix.lists and evidence is None:
        print("note: give --results to find the lines of lists that match no test")
    if matrix.files or matrix.project_rules:
        files = {*matrix.files, *(rule.path for rule in matrix.project_rules)}
        scope = f"{counted(len(matrix.project_rules), 'rule')} in {counted(len(files), 'file')}"
        found = counted(len(findings), "finding") if findings else "no findings"
        print(f"{scope}: {found}")
    else:
        print("nothing to check: there is no devmatrix.yaml, devmatrix_paths or --matrix")
    return FINDINGS if findings else OK
