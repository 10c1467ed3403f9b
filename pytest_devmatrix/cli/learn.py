"""Propose the few, general rules that cover every failed cell of some runs and no passed one.

It prints a matrix to standard output and edits nothing: read the rules, then accept them.
A cell that failed in one file and passed in another is flaky. What looks like a mistake in a test
gets a note and no rule. From a part of the suite, the rules name only the cells that failed.
"""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path

from ..core.errors import BadInputError
from ..core.garbage_collector import collector_paused
from ..core.plurals import counted
from ..learn.proposal import propose
from ..matrix import Matrix, MatrixError
from ..plugin.commands import open_project
from ..plugin.config.project import Project
from ..results.proof import read_evidence
from . import OK
from .options import add_project_options

EXAMPLE = "devmatrix learn results.jsonl > learnt.yaml"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="what 'pytest --dm-results' wrote"
    )
    parser.add_argument(
        "--reason", metavar="TEXT", help="every rule's reason (default: the error's text)"
    )
    parser.add_argument(
        "--whole",
        action="store_true",
        help="write general rules even from a run that looks partial, such as one with -m",
    )
    add_project_options(parser)


def run(options: argparse.Namespace) -> int:
    if options.reason is not None and not options.reason.strip():
        raise BadInputError("--reason is empty; is a variable unset?")
    with open_project(options.matrix, options.pytest_args) as project:
        matrix = _matrix_of(project)
    with collector_paused():
        evidence = read_evidence(options.files)
        proposal = propose(evidence, matrix, options.reason, whole=options.whole)
    print(proposal.text, end="")
    for note in proposal.notes:
        print(f"note: {note}", file=sys.stderr)
    summary = f"{counted(proposal.rules, 'rule')} for {counted(proposal.covered, 'failed cell')}"
    if proposal.set_apart:
        summary += f"; {proposal.set_apart:,} set apart for you to look at"
    print(summary, file=sys.stderr)
    return OK


def _matrix_of(project: Project) -> Matrix:
    """Return the project's matrix, even if the shell's ``>`` has just emptied one of its files."""
    try:
        return project.matrix
    except MatrixError as error:
        paths = (project.root / problem.file for problem in error.problems)
        output = next(filter(_is_standard_output, paths), None)
        if output is None:
            raise
    return project.matrix_with("devmatrix: 1", path=output)


def _is_standard_output(path: Path) -> bool:
    with suppress(OSError, ValueError):
        status = path.stat()
        return not status.st_size and os.path.samestat(status, os.fstat(sys.stdout.fileno()))
    return False
