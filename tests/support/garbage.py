"""A plugin that replaces every kernel's result by garbage, and fails the run if any gets through.

``PYTHONPATH=tests devmatrix conformance -p support.garbage``. Each cell meets zeros, then noise.
It gets through if either passes, or if a ``flaky`` rule excuses either.
"""

import numpy as np
import pytest

from pytest_devmatrix.cases import Case
from pytest_devmatrix.cases.instance import instance_of
from pytest_devmatrix.core.status import Status
from pytest_devmatrix.judge import hints, trees
from pytest_devmatrix.plugin.config.project import project_of

# Their libraries document a result that varies, or it is read from uninitialised memory.
VARYING = {
    "builtin:cuda-non-hermitian-irfft",
    "builtin:cupy-maximum-filter-nan",
    "builtin:cupy-singular-lu",
    "builtin:rocm-non-hermitian-irfft",
    "builtin:tensorflow-empty-depthwise-gradient",
    "builtin:tensorflow-gpu-max-pool-nan",
}


def _noise(x):
    """As large as the result itself. Zeros have no size, and may be all that large terms leave."""
    size = np.abs(np.nan_to_num(x.astype(complex), posinf=0, neginf=0)).max(initial=0) or 100
    signs = np.random.default_rng(0).choice([-1, 1], x.shape)
    return np.where(signs * x.real.astype(float) > 0, -size, size) if x.size else x


class SameAsGarbageError(Exception):
    pass


def _is_truly_zero(instance, spec):
    """Copies of one value may cancel, as in a softmax's gradient along a broadcast axis.

    The reference then gives only its own rounding errors, in double precision.
    """
    residue = 0
    if spec.view == "broadcast":
        given = trees.arrays(instance.ieee.problem.arguments)
        residue = 1e-15 * min(np.abs(x).max() for _, x in given if x.size and x.dtype.kind in "fc")
    return all(np.all(np.abs(x) <= residue) for x in instance.ieee.expected)


def _spoilt(function, make, case):
    device, instance = case.device, instance_of(case._spec, case.dtype, case.phase, case._seed)

    def spoilt(*arguments, **keywords):
        result = function(*arguments, **keywords)
        right = [np.asarray(device.to_numpy(x)) for _, x in trees.arrays(result)]
        if _is_truly_zero(instance, case._spec):
            # What the kernel gave is rounding error alone.
            right = [np.zeros_like(x) for x in right]
        wrong = [np.asarray(make(x)).astype(x.dtype) for x in right]
        if all(map(np.array_equal, right, wrong)):
            raise SameAsGarbageError
        return trees.refill(result, map(device.asarray, wrong))

    return spoilt


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    config.option.dm_no_shrink = True


def pytest_sessionstart(session):
    # A worker's tally would turn what it caught into passes before the controller saw them.
    if not hasattr(session.config, "workerinput"):
        session.config.pluginmanager.register(Tally(session.config))


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if "case" in item.fixturenames]


@pytest.fixture(autouse=True)
def _spoil_every_kernel(request, monkeypatch):
    check, runner = Case.check, request.config.pluginmanager.get_plugin("devmatrix-runner")

    def spoilt_check(case, function, **options):
        caught = None
        for make in (np.zeros_like, _noise):
            try:
                return check(case, _spoilt(function, make, case), **options)
            except SameAsGarbageError:
                continue
            except AssertionError as error:
                caught = error
            rule = runner.current.verdicts[0].excuse(caught)
            if rule and rule.status is Status.FLAKY:
                break
        if caught is None:
            pytest.skip("this garbage is the right answer")
        raise caught

    monkeypatch.setattr(Case, "check", spoilt_check)
    # A hint works the bound out again under each coarser arithmetic, and nobody reads these.
    monkeypatch.setattr(hints, "coarser_declarations", lambda *about: [])
    monkeypatch.setattr(hints, "format_hint", lambda *about: None)


class Tally:
    def __init__(self, config):
        rules = project_of(config).matrix.rules
        flaky = {rule.id for rule in rules if rule.status is Status.FLAKY}
        self.flaky = tuple(f"{name}:" for name in flaky - VARYING)
        self.caught, self.through = 0, []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report):
        if report.when != "call":
            return
        is_stale = report.failed and str(report.longrepr).startswith("stale rule")
        if report.passed or is_stale or getattr(report, "wasxfail", "").startswith(self.flaky):
            self.through.append(report.nodeid)
        elif report.failed and "are off" in report.longreprtext:
            self.caught += 1
            # Thousands of failures are the point, so none is shown.
            report.outcome = "passed"

    def pytest_sessionfinish(self, session):
        if self.through or not self.caught:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.line(f"garbage: {self.caught} caught, {len(self.through)} got through")
        for cell in self.through:
            terminalreporter.line(f"  {cell}")
