"""The option of each command that opens the project as pytest would."""

from __future__ import annotations

import argparse


def add_matrix_option(parser: argparse.ArgumentParser) -> None:
    """Add ``--matrix``, and let arguments for pytest follow ``--``."""
    parser.add_argument(
        "--matrix",
        action="append",
        default=[],
        metavar="PATH",
        help="a file, folder or builtin:NAME, repeatable (default: the project's)",
    )
    parser.set_defaults(pytest_args=[])
