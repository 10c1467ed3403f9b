"""Options and kinds of value that several commands take."""

from __future__ import annotations

import argparse

_ANY_MATRIX = "a file, folder or builtin:NAME, repeatable (default: the project's)"


def add_matrix_option(parser: argparse.ArgumentParser, about: str = _ANY_MATRIX) -> None:
    parser.add_argument("--matrix", action="append", default=[], metavar="PATH", help=about)


def add_project_options(parser: argparse.ArgumentParser) -> None:
    """Add ``--matrix``, and let arguments for pytest follow ``--``."""
    add_matrix_option(parser)
    parser.set_defaults(pytest_args=[])
