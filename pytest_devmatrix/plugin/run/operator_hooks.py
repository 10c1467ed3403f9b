"""The hooks of ``--dm-check-operators``, which only a run with that flag loads."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from importlib.util import find_spec

import pytest

from ...core.errors import BadInputError
from .running import Runner


class OperatorHooks:
    """The hooks are innermost, so that no operator of another plugin's is blamed on a test."""

    def __init__(self, runner: Runner) -> None:
        if find_spec("torch") is None:
            raise BadInputError(
                "--dm-check-operators checks PyTorch's operators, but PyTorch is not installed; "
                "install it, or drop the flag"
            )
        self._runner = runner

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Import PyTorch after the suite's own modules, and before any test is timed."""
        if session.items:
            import_module("pytest_devmatrix.operator_check.watching")

    def _watching(self) -> AbstractContextManager[None]:
        return nullcontext() if self._runner.current is None else self._runner.operators.watching()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_fixture_setup(self) -> Generator[None, object, object]:
        __tracebackhide__ = True
        with self._watching():
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        with self._watching():
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        with self._watching():
            return (yield)
