"""The three methods of `unittest` that we replace. Every runner that builds on it calls them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import wraps
from types import ModuleType
from typing import Any
from unittest import TestCase, TestLoader, TestSuite

from ...core.private_names import check_names
from .. import compat
from .items import LOADED_FROM
from .results import JudgedResult
from .runner import SkippedModule, TestCaseRunner, exit_on_bad_input, is_in_a_test

_run_case, _run_suite = TestCase.run, TestSuite.run


def patch_unittest(unless: Callable[[], bool]) -> None:
    with exit_on_bad_input():
        check_names(compat.OF_UNITTEST_RUNS)
    load = TestLoader.loadTestsFromModule

    def is_ours(test: object) -> bool:
        """A test that another test runs is a part of that one, as it is under pytest."""
        # Python's own classes stand for doctests, and for modules that the loader cannot import.
        package = type(test).__module__.partition(".")[0]
        is_written = isinstance(test, TestCase) and package not in sys.stdlib_module_names
        return is_written and not is_in_a_test() and not unless()

    @wraps(load)
    def load_module(loader: TestLoader, module: ModuleType, *args: Any, **kwargs: Any) -> Any:
        suite = load(loader, module, *args, **kwargs)
        for test in _tests_in(suite):
            vars(test).setdefault(LOADED_FROM, module.__name__)
        return suite

    @wraps(_run_suite)
    def run_suite(suite: TestSuite, result: Any, debug: bool = False) -> Any:
        if not debug:
            compat.replace_tests(suite, lambda test: _Alone([test]) if is_ours(test) else test)
        return _run_suite(suite, result, debug)

    @wraps(_run_case)
    def run_case(test: TestCase, result: Any = None) -> Any:
        _skip_if_its_module_was_skipped(test)
        if not is_ours(test):
            return _run_case(test, result)
        result = test.defaultTestResult() if result is None else result
        _run_judged(test, result)
        return result

    TestLoader.loadTestsFromModule = load_module  # type: ignore[assignment,method-assign]
    TestSuite.run = run_suite  # type: ignore[assignment,method-assign]
    TestCase.run = run_case  # type: ignore[assignment,method-assign]


def _tests_in(suite: object) -> Iterator[TestCase]:
    if isinstance(suite, TestCase):
        yield suite
    elif isinstance(suite, TestSuite):
        for part in suite:
            yield from _tests_in(part)


def _run_judged(test: TestCase, result: Any) -> None:
    with exit_on_bad_input():
        runner = TestCaseRunner.of(test)
    JudgedResult(runner, result).run(lambda judged: _run_case(test, judged))  # type: ignore[arg-type]


def _skip_if_its_module_was_skipped(test: TestCase) -> None:
    """The loader keeps only the text of the error that ended an import."""
    mark = f"\n{SkippedModule.__module__}.{SkippedModule.__qualname__}: "
    if type(test).__module__ == "unittest.loader":
        compat.skip_failed_import(test, lambda text: text.partition(mark)[2].strip())


class _Alone(TestSuite):
    """A suite of one test. It sets up the module and the class only if no rule skips the test."""

    def run(self, result: Any, debug: bool = False) -> Any:
        (test,) = self
        assert isinstance(test, TestCase)
        if compat.class_set_up_last(result) is type(test):
            return _run_suite(TestSuite([test]), result, debug)
        with exit_on_bad_input():
            self._runner = TestCaseRunner.of(test)
            is_skipped = self._runner.is_skipped()
        if is_skipped:
            JudgedResult(self._runner, result).run(lambda judged: None)
            return result
        return _run_suite(self, result, debug)

    def _handleModuleFixture(self, test: TestCase, result: Any) -> None:
        with self._runner.setting_up(sys.modules.get(type(test).__module__)):
            super()._handleModuleFixture(test, result)  # type: ignore[misc]

    def _handleClassSetUp(self, test: TestCase, result: Any) -> None:
        with self._runner.setting_up(type(test)):
            super()._handleClassSetUp(test, result)  # type: ignore[misc]
