"""The share of a cell's CPU time that goes to the reference `lu` or FFT, from a sampling profile.

It counts the built-in suite's cells that pass on NumPy's and SciPy's own kernels. Those are the
quickest cells, so no other device gives the reference a larger share. The targets are in fft.py and
linalg.py.
"""

import io
import itertools
import signal
import sys
import traceback
from collections import Counter
from contextlib import redirect_stdout

import pytest
from threadpoolctl import threadpool_limits

INTERVAL, FEWEST_SAMPLES = 0.001, 1500
# Each row has the suite's module, the cells to run, and the module of their reference.
WORK = {
    "`lu`": ("test_linalg", "native and -lu-", "reference_ops._linalg._lu"),
    "the eight FFTs": ("test_fft", "native", "reference_ops._fft"),
}


class Profile:
    """A pytest plugin that counts the samples of passing cells, within a module and outside it."""

    def __init__(self, module):
        self._module, self._of_cell, self._passed = module, Counter(), False
        self.cells, self.samples = 0, Counter()

    def _sample(self, _, frame):
        modules = (each.f_globals.get("__name__") for each, _ in traceback.walk_stack(frame))
        self._of_cell[self._module in modules] += 1

    def pytest_runtest_logreport(self, report):
        self._passed |= report.when == "call" and report.passed

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self):
        self._of_cell, self._passed = Counter(), False
        result = yield
        if self._passed:
            self.cells += 1
            self.samples += self._of_cell
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self):
        signal.signal(signal.SIGPROF, self._sample)
        signal.setitimer(signal.ITIMER_PROF, INTERVAL, INTERVAL)
        try:
            return (yield)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def run(profile, *arguments):
    options = ["-p", "devmatrix", "--dm-device=numpy", "--pyargs"]
    with redirect_stdout(io.StringIO()) as output:
        status = pytest.main([*options, *arguments], [profile])
    if status:
        sys.exit(output.getvalue())


def main():
    print("| Reference | Cells | Samples | Its share |\n|---|---|---|---|")
    for name, (tests, selection, module) in WORK.items():
        profile = Profile(module)
        for seed in itertools.count():
            run(
                profile,
                f"pytest_devmatrix.conformance.{tests}",
                "-k",
                selection,
                f"--dm-seed={seed}",
            )
            if profile.samples.total() >= FEWEST_SAMPLES:
                break
        samples = profile.samples.total()
        share = profile.samples[True] / samples
        print(f"| {name} | {profile.cells:,} | {samples:,} | {share:.3f} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
