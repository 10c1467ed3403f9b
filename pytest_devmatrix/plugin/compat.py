"""Every use of a private name of pytest, pytest-xdist, pytest-timeout or unittest.

A name that a function here uses belongs in one of the tables, which are checked before any test.
"""

from __future__ import annotations

import dataclasses
import inspect
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from subprocess import TimeoutExpired
from traceback import walk_stack, walk_tb
from typing import TYPE_CHECKING, Any

import pytest
from _pytest import config as _config

from ..core.private_names import MovedNameError, check_names, check_names_if_imported

if TYPE_CHECKING:
    from unittest import TestCase, TestSuite

_TEST_CASE_FIXTURES = ("_callSetUp", "_callTearDown", "_callCleanup")
_REPORTING_SUBTESTS = ("_pytest.", "pytest_subtests", "pytest_devmatrix.plugin.unittest_runs.")
_SECONDS_TO_DIE = 2.0
_TIMEOUT_HANDLER = ("pytest_timeout", "timeout_sigalrm")

_OF_PYTEST = {
    "_pytest.config:ConftestImportFailure": "",
    "_pytest.config:_prepareconfig": "",
    "_pytest.config.findpaths:determine_setup": "inifile args rootdir_cmd_arg invocation_dir",
    "_pytest.fixtures:FuncFixtureInfo": (
        "argnames initialnames name2fixturedefs prune_dependency_tree"
    ),
    "_pytest.fixtures:FixtureManager": "funcmanage",
    "_pytest.runner:pytest_make_collect_report": "call",
    "pytest:Config": "_configured _do_configure _ensure_unconfigure _parser",
    "pytest:Parser": "_anonymous _groups",
    "pytest:FixtureDef": "cache_key cached_result",
    "pytest:FixtureRequest": "_fixture_defs",
    "pytest:Function": "_fixtureinfo",
    "pytest:importorskip": "modname",
    "pytest:skip.Exception": "_use_item_location",
    "unittest:TestCase": " ".join(_TEST_CASE_FIXTURES),
}
_OF_PYTEST_9 = {
    "_pytest.subtests:_SubTestContextManager.__exit__": "self kwargs",
    "_pytest.unittest:TestCaseFunction.addSubTest": "test",
}
_OF_XDIST = {
    "execnet.gateway_base:BaseGateway": "_io",
    "xdist.dsession:DSession": "_max_worker_restart nodemanager sched shouldstop",
    "xdist.dsession:DSession._handlefailures": "",
    "xdist.scheduler:LoadScheduling.mark_test_pending": "",
    "xdist.scheduler:LoadScopeScheduling": "assigned_work remove_node workqueue",
    "xdist.workermanage:NodeManager.teardown_nodes": "",
    "xdist.workermanage:WorkerController.sendcommand": "",
}
_OF_TIMEOUT = {
    "pytest_timeout:timeout_sigalrm": "timeout_sigalrm",
    "pytest_timeout:Settings": "func_only timeout",
    "pytest_timeout:TimeoutHooks": "pytest_timeout_set_timer",
}
OF_UNITTEST_RUNS = {
    "_pytest.config:get_config": "",
    "_pytest.mark.structures:get_unpacked_marks": "",
    "pytest:Config.parse": "addopts",
    "unittest:TestCase": "_testMethodName",
    "unittest:TestSuite": "_handleClassSetUp _handleModuleFixture _previousTestClass _tests",
    "unittest.loader:_FailedTest": "_exception",
}

# Importing this module must not fail: it is the check that reports a missing name.
ConftestImportFailure: type[Exception] = getattr(_config, "ConftestImportFailure", ImportError)

_CHECKED = pytest.StashKey[bool]()
SERVES_UNITTEST = pytest.StashKey[bool]()
"""It marks a configuration that only holds the settings for a run of `unittest`."""


def check_private_names(config: pytest.Config) -> None:
    """Raise `MovedNameError` unless this run's pytest and plugins have all that we use."""
    if _CHECKED in config.stash:
        return
    check_names(_OF_PYTEST)
    if pytest.version_tuple >= (9,):
        check_names(_OF_PYTEST_9)
    if config.pluginmanager.hasplugin("dsession"):
        check_names(_OF_XDIST)
    if hasattr(config.option, "timeout_method"):
        check_names_if_imported("pytest_timeout", _OF_TIMEOUT)
    # Only at the start of the session are all the plugins there.
    if session_has_started(config):
        config.stash[_CHECKED] = True


@contextmanager
def configured(args: Sequence[str]) -> Iterator[pytest.Config]:
    """pytest's configuration for these arguments, with its plugins loaded and no session."""
    check_names(_OF_PYTEST)
    config = _config._prepareconfig(list(args))
    try:
        config._do_configure()
        yield config
    finally:
        config._ensure_unconfigure()


def config_for_unittest(args: Sequence[str]) -> pytest.Config:
    """Return pytest's configuration for these arguments, with the plugin but no ``addopts``."""
    check_names(_OF_PYTEST)
    config = _config.get_config()
    config.pluginmanager.register(sys.modules[__name__.rpartition(".")[0]], "devmatrix")
    config.stash[SERVES_UNITTEST] = True
    config.parse(list(args), addopts=False)
    return config


def configure(config: pytest.Config) -> None:
    config._do_configure()


def give_object(node: pytest.Module | pytest.Class, thing: object) -> None:
    """Give a collector the module or class that it would import or look up, and its markers."""
    from _pytest.mark.structures import get_unpacked_marks

    node.obj = thing
    node.own_markers.extend(get_unpacked_marks(thing))


def method_item(cls: pytest.Class, test: object, name: str) -> pytest.Function:
    """Return an item, with no fixtures, for a method of `test`."""
    from _pytest.fixtures import FuncFixtureInfo

    method, fixtures = getattr(test, name), FuncFixtureInfo((), (), [], {})
    return pytest.Function.from_parent(cls, name=name, callobj=method, fixtureinfo=fixtures)


def is_called_by_pytest() -> bool:
    frames = walk_stack(inspect.currentframe())
    return any(frame.f_globals is vars(_config) for frame, _ in frames)


def method_name(test: TestCase) -> str:
    return test._testMethodName


def class_set_up_last(result: object) -> type | None:
    return getattr(result, "_previousTestClass", None)


def replace_tests(suite: TestSuite, replacement: Callable[[Any], Any]) -> None:
    suite._tests[:] = map(replacement, suite._tests)


def skip_failed_import(test: TestCase, reason_in: Callable[[str], str]) -> None:
    """Make a loader's failed import a skip, if `reason_in` finds a reason in its error's text."""
    if reason := reason_in(str(vars(test).get("_exception"))):
        vars(test)["_exception"] = sys.modules["unittest"].SkipTest(reason)


def leave_our_asserts_alone(config: pytest.Config) -> None:
    """pytest rewrites all of a plugin's package, each run anew where it cannot cache the result."""
    # This only saves time, and a run in which the plugin sleeps comes here too.
    with suppress(AttributeError):
        hook: Any = config.pluginmanager.rewrite_hook
        hook._must_rewrite -= {"pytest_devmatrix", "pytest_devmatrix.plugin", "reference_ops"}
        hook._marked_for_rewrite_cache.clear()


def is_configured(config: pytest.Config) -> bool:
    return config._configured


def session_has_started(config: pytest.Config) -> bool:
    """pytest registers its manager of fixtures at the start of the session."""
    return config.pluginmanager.has_plugin("funcmanage")


def finds_another_root(config: pytest.Config, args: Sequence[str]) -> bool:
    """Whether the test paths alone lead to another rootdir or ini file than pytest chose."""
    check_names(_OF_PYTEST)
    from _pytest.config import findpaths

    given = config._parser.parse_known_args(list(args))
    arguments: dict[str, Any] = {
        "inifile": config.option.inifilename,
        "args": given.file_or_dir,
        "rootdir_cmd_arg": config.option.rootdir or None,
        "invocation_dir": config.invocation_params.dir,
    }
    if "override_ini" in inspect.signature(findpaths.determine_setup).parameters:
        arguments["override_ini"] = None
    try:
        root, ini, *_ = findpaths.determine_setup(**arguments)
    except TypeError:
        raise MovedNameError("_pytest.config.findpaths:determine_setup") from None
    return (root, ini) != (config.rootpath, config.inipath)


def options_of(config: pytest.Config) -> Iterator[tuple[str, str, Sequence[str], Any]]:
    """Yield each option's group, name and flags, and its number of values as argparse takes it."""
    for group in dict.fromkeys((*config._parser._groups, config._parser._anonymous)):
        for option in group.options:
            # pytest 8 keeps the keywords that were given, and pytest 9 the action that they made.
            given = option.attrs()
            if "nargs" in given:
                count = given["nargs"]
            else:
                count = ArgumentParser(add_help=False).add_argument(*option.names(), **given).nargs
            yield group.name, option.dest, option.names(), count


def set_invocation_args(config: pytest.Config, args: Sequence[str]) -> None:
    config.invocation_params = dataclasses.replace(config.invocation_params, args=tuple(args))


def reachable_arguments(
    metafunc: pytest.Metafunc, leaves: frozenset[str]
) -> tuple[list[str], set[str]]:
    """The fixtures that a test uses, directly or not, without those that only `leaves` ask for.

    The list starts with its own arguments. The set holds what its wider-scoped fixtures ask for.
    """
    info = metafunc.definition._fixtureinfo
    reached = dict.fromkeys((*info.argnames, *info.initialnames))
    asked_widely: set[str] = set()
    queue = list(reached)
    for name in queue:
        if name in leaves:
            continue
        for definition in reversed(info.name2fixturedefs.get(name, ())):
            if definition.scope != "function":
                asked_widely.update(definition.argnames)
            queue.extend(argument for argument in definition.argnames if argument not in reached)
            reached.update(dict.fromkeys(definition.argnames))
            if name not in definition.argnames:
                break
    return list(reached), asked_widely


def forget_replaced_fixtures(metafunc: pytest.Metafunc) -> None:
    """Drop the fixtures that only the replaced ones needed, or pytest would parametrize them."""
    metafunc.definition._fixtureinfo.prune_dependency_tree()


def leave_one_item(metafunc: pytest.Metafunc) -> None:
    """Have every later parametrization of this test ignored."""
    metafunc.parametrize = lambda *args, **kwargs: None  # type: ignore[method-assign]


def cache_fixture_value(
    definition: pytest.FixtureDef[Any], request: Any, value: object, error: BaseException | None
) -> None:
    key = definition.cache_key(request)
    definition.cached_result = (
        (value, key, None) if error is None else (None, key, (error, error.__traceback__))
    )


def fixtures_resolved(request: Any) -> frozenset[str]:
    """The fixtures that the running test has asked for so far, through getfixturevalue too."""
    return frozenset(request._fixture_defs)


def skip_at_test(reason: str) -> BaseException:
    """A skip that is reported at the test's own line rather than at ours."""
    return pytest.skip.Exception(reason, _use_item_location=True)


def in_fixture(error: BaseException) -> bool:
    """Whether a fixture raised it during the call: ``setUp``, ``tearDown``, ``getfixturevalue``."""
    for frame, _ in walk_tb(error.__traceback__):
        if "__unittest" in frame.f_globals and frame.f_code.co_name in _TEST_CASE_FIXTURES:
            return True
        if frame.f_code is pytest.FixtureRequest.getfixturevalue.__code__:
            return True
    return False


def collection_error(report: pytest.CollectReport) -> BaseException | None:
    """What the collector raised, a skip included."""
    excinfo = getattr(getattr(report, "call", None), "excinfo", None)
    return None if excinfo is None else excinfo.value


def importorskip_module(skip: BaseException) -> str | None:
    """The module that ``pytest.importorskip`` lacked, if that is what raised `skip`."""
    for frame, _ in walk_tb(skip.__traceback__):
        if frame.f_code is pytest.importorskip.__code__:
            name = str(frame.f_locals["modname"])
            package = name.partition(".")[0]
            return name if sys.modules.get(package) else package
    return None


def subtest_params() -> Mapping[str, object]:
    """The keywords of the subtest whose report is being made. No hook is told them in time."""
    for frame, _ in walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__", "").startswith(_REPORTING_SUBTESTS):
            if frame.f_code.co_name in ("addSubTest", "_addSubTest"):
                return dict(frame.f_locals["test"].params)
            if frame.f_code.co_qualname == "_SubTestContextManager.__exit__":
                return dict(frame.f_locals["self"].kwargs)
            if frame.f_code.co_name == "pytest_runtest_call":
                break
    return {}


def run_is_stopping(config: pytest.Config) -> bool:
    return bool(getattr(config.pluginmanager.getplugin("dsession"), "shouldstop", False))


def stop_workers(config: pytest.Config) -> None:
    """xdist does this only for a session that has started."""
    distributor: Any = config.pluginmanager.getplugin("dsession")
    distributor.nodemanager.teardown_nodes()


def allow_another_restart(config: pytest.Config) -> None:
    """A crash inside a cell always moves the run on, so it needs no limit but the user's own."""
    distributor: Any = config.pluginmanager.getplugin("dsession")
    if config.option.maxworkerrestart is None and distributor._max_worker_restart is not None:
        distributor._max_worker_restart += 1


def count_failure(config: pytest.Config, report: pytest.TestReport) -> None:
    """xdist leaves crashes out of its count for ``--maxfail``."""
    distributor: Any = config.pluginmanager.getplugin("dsession")
    distributor._handlefailures(report)


def tolerate_sudden_death(node: Any) -> None:
    """Sending to a worker that has just died is no internal error: its tests are queued again."""
    send = node.sendcommand

    def send_if_alive(name: str, **arguments: object) -> None:
        with suppress(OSError):
            send(name, **arguments)

    node.sendcommand = send_if_alive


def exit_status_of(node: Any) -> int | None:
    """Return the exit status of a worker that has died, if this process started it."""
    process = getattr(node.gateway._io, "popen", None)
    with suppress(TimeoutExpired):
        # Its channel closes a moment before it can be waited for.
        return None if process is None else int(process.wait(_SECONDS_TO_DIE))
    return None


def never_retry_a_crash(config: pytest.Config) -> None:
    """The scope schedulers queue a crashed test again, with the rest of its group."""
    scheduler = getattr(config.pluginmanager.getplugin("dsession"), "sched", None)
    if scheduler is None or not hasattr(scheduler, "workqueue") or "remove_node" in vars(scheduler):
        return
    remove_node = scheduler.remove_node

    def remove_without_retry(node: object) -> str | None:
        workload = scheduler.assigned_work[node]
        pending = (
            (unit, nodeid) for unit in workload.values() for nodeid in unit if not unit[nodeid]
        )
        crashed: str | None = None
        if (first := next(pending, None)) is not None:
            unit, crashed = first
            unit[crashed] = True
        for scope in [scope for scope, unit in workload.items() if all(unit.values())]:
            del workload[scope]
        remove_node(node)
        return crashed

    scheduler.remove_node = remove_without_retry


def is_timeout_alarm(error: BaseException) -> bool:
    """Whether pytest-timeout's signal handler raised it."""
    return any(
        (frame.f_globals.get("__name__"), frame.f_code.co_name) == _TIMEOUT_HANDLER
        for frame, _ in walk_tb(error.__traceback__)
    )
