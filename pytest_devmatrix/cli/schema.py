"""Print the JSON Schema of the matrix format, which gives editors completion and checking.

Save it, and start each matrix with:  # yaml-language-server: $schema=devmatrix.schema.json
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from ..matrix import load
from ..matrix.reading.schema import json_schema
from ..plugin.commands import open_project, project_ops
from . import OK
from .options import add_matrix_option

EXAMPLE = "devmatrix schema > devmatrix.schema.json"


def configure(parser: argparse.ArgumentParser) -> None:
    about = "also offer the axes, capabilities and devices that this matrix defines"
    add_matrix_option(parser, about)


def run(options: argparse.Namespace) -> int:
    if options.matrix:
        with open_project(options.matrix) as project:
            matrix = project.matrix
    else:
        # Not the project's matrix: the schema is most wanted while that has a mistake in it.
        matrix = load([], root=Path(), ops=project_ops().added)
    print(json.dumps(json_schema(matrix), indent=2))
    return OK
