"""For the ``devmatrix`` command: the project and the cells that ``pytest`` would find."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

import pytest

from ..core.cell import Cell
from ..core.errors import BadInputError
from ..ops import Registry, builtin_ops
from . import compat
from .activation import activate
from .config.options import with_values_joined
from .config.project import Project, project_of


def _arguments(matrix: Sequence[str], pytest_args: Sequence[str]) -> list[str]:
    flags = [f"--dm-matrix={path}" for path in matrix]
    # A --dm-results in the project's addopts is for runs of its tests, and this is none.
    no_results = f"--dm-results={os.devnull}"
    return ["-p", "devmatrix", *flags, *with_values_joined(pytest_args), no_results]


@contextmanager
def open_project(matrix: Sequence[str] = (), pytest_args: Sequence[str] = ()) -> Iterator[Project]:
    """The project that ``pytest`` would find from the working folder."""
    with ExitStack() as stack:
        try:
            # Whatever a conftest.py prints must stay out of a command's JSON or YAML.
            with redirect_stdout(sys.stderr):
                arguments = [*_arguments(matrix, pytest_args), "--capture=no"]
                config = stack.enter_context(compat.configured(arguments))
        except pytest.UsageError as error:
            raise BadInputError("\n".join(map(str, error.args))) from None
        except compat.ConftestImportFailure as error:
            raise BadInputError(f"cannot import a conftest.py: {error}") from None
        project = project_of(config)
        project.is_for_a_command = True
        yield project


def project_ops() -> Registry:
    """The project's ops, for a command that is of use without a project too."""
    with ExitStack() as stack:
        try:
            project = stack.enter_context(open_project())
        except BadInputError as error:
            print(f"warning: only the built-in ops are known: {error}", file=sys.stderr)
            return Registry([builtin_ops()])
        return project.ops


class _CellCollector:
    def __init__(self) -> None:
        self.cells: list[Cell] = []

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.cells = list(map(activate(session.config).cells.cell_of, session.items))


def collect(
    matrix: Sequence[str] = (), pytest_args: Sequence[str] = (), profile: str | None = None
) -> list[Cell]:
    """Collect in this process, quietly, and run nothing."""
    arguments = [*_arguments(matrix, pytest_args), "--collect-only", "-qq"]
    if profile is not None:
        arguments.append(f"--dm-assume={profile}")
    collector, output, errors = _CellCollector(), io.StringIO(), io.StringIO()
    with redirect_stdout(output), redirect_stderr(errors):
        status = pytest.main(arguments, [collector])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        cause = errors.getvalue().strip().removeprefix("ERROR: ")
        raise BadInputError(cause or f"pytest could not collect:\n{output.getvalue().strip()}")
    return collector.cells
