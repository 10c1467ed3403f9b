"""Say why a test gets its verdict: the rules that match, and those that miss by one key.

An id without brackets stands for all the test's cells, which are grouped by verdict.
The test is collected, but not run.
"""

from __future__ import annotations

import argparse

from ..lint.explain import explain, find_cells
from . import OK
from .options import add_project_options

EXAMPLE = "devmatrix explain tests/test_pool.py::test_max_pool --profile mi50-rocm2"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("node_id", metavar="NODEID", help="a cell's, test's or file's id")
    parser.add_argument("--profile", metavar="NAME", help="judge on this profile's device")
    add_project_options(parser)


def run(options: argparse.Namespace) -> int:
    found = find_cells(options.node_id, options.matrix, options.pytest_args, options.profile)
    print(explain(*found))
    return OK
