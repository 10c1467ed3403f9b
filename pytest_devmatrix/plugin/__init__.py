"""The pytest plugin's entry point.

Every pytest run on a machine with the plugin installed imports this module, so it only watches
for a reason to wake up: a flag, a matrix or a marked test. `activation` holds what happens then.

PYTEST_DONT_REWRITE: without this word pytest warns if the module was imported before it started.
"""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from . import hookspecs
from .config import options
from .config.earlier_results import empty_earlier_results, empty_results_missed, raw_arguments
from .config.nested_runs import enter
from .config.options import MARKER

if TYPE_CHECKING:
    from ..devices import Backend
    from ..ops import OpEntry


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    options.add_options(parser)
    # No hook comes earlier than this one.
    if isinstance(config := pluginmanager.get_plugin("pytestconfig"), pytest.Config):
        args = raw_arguments(config)
        if any(arg.startswith("--dm-") for arg in args):
            from ..core.secrets import remember_secrets

            config.add_cleanup(remember_secrets())
            empty_earlier_results(config, args)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


@pytest.hookimpl(trylast=True)
def pytest_devmatrix_backends() -> list[Backend]:
    from ..backends import builtin_backends

    return builtin_backends()


@pytest.hookimpl(trylast=True)
def pytest_devmatrix_ops() -> list[OpEntry]:
    from ..ops import builtin_ops

    return builtin_ops()


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    enter(early_config)
    try:
        return (yield)
    except Exception as error:
        queries = sys.modules.get(f"{__name__}.queries")
        # pytest would show the traceback of a conftest.py whose question cannot be answered.
        if queries is not None and isinstance(error.__cause__, queries.REFUSALS):
            where = getattr(error, "path", "conftest.py")
            raise pytest.UsageError(f"{where}: {error.__cause__}") from None
        raise


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Start again if pytest took the value of one of our flags for a test path.

    It looks for the rootdir and the ini file before it knows any plugin's flags, so
    ``--dm-timings /tmp/timings.json`` could change every id and lose the project's settings.
    """
    given = config.invocation_params.args
    joined = options.with_values_joined(given)
    if joined == given:
        return None
    from ..core.errors import BadInputError
    from . import compat

    try:
        is_misled = compat.finds_another_root(config, joined)
    except BadInputError as error:
        raise pytest.UsageError(str(error)) from None
    if is_misled:
        return pytest.main(list(joined), list(config.invocation_params.plugins or ()))
    # Workers parse these afresh, by which time the results file exists.
    compat.set_invocation_args(config, joined)
    return None


def pytest_configure(config: pytest.Config) -> None:
    enter(config)
    config.addinivalue_line(
        "markers",
        f"{MARKER}(device=None, needs=None, only=None, without=None, **axes): run this test on "
        "each device present and at each value of its axes, as the capability matrix allows",
    )
    if config.getoption("dm_assume") is not None and config.pluginmanager.hasplugin("xdist"):
        # Nothing runs, so there is nothing for workers to do.
        config.option.dist, config.option.tx = "no", []


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    empty_results_missed(config)
    wanted = options.asks_for_plugin(config)
    if wanted or hasattr(config, "workerinput") or config.pluginmanager.hasplugin("dsession"):
        from .activation import start

        start(config, wanted=wanted)


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _is_marked(metafunc.definition) and _may_be_selected(metafunc.definition):
        from .activation import parametrize_test

        parametrize_test(metafunc)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    """Find marked ``unittest.TestCase`` methods, for which pytest generates no tests."""
    report = yield
    if (runner := collector.config.pluginmanager.get_plugin("devmatrix-runner")) is not None:
        # Only here are all of a test's cells seen, before a node id or --lf leaves some out.
        runner.cells.remember(collector, report.result)
    unittest = sys.modules.get("unittest")
    if not (unittest and report.passed and isinstance(collector, pytest.Class)):
        return report
    if issubclass(collector.obj, unittest.TestCase):
        marked = [item for item in report.result if _is_marked(item)]
        if marked:
            from .activation import label_test_cases

            label_test_cases(collector, marked, report)
    return report


def _may_be_selected(test: pytest.Item) -> bool:
    """False if the arguments are node ids of other tests. Its cells would cost probes and cases."""
    names = {"", *(node.name.partition("[")[0] for node in test.listchain())}
    paths = (arg.partition("[")[0].split("::") for arg in test.config.args)
    return not test.config.args or any(len(path) == 1 or path[-1] in names for path in paths)


def _is_marked(node: Any) -> bool:
    # Several times quicker than get_closest_marker, and paid for each test of any suite.
    while node is not None:
        for mark in node.own_markers:
            if mark.name == MARKER:
                return True
        node = node.parent
    return False
