"""Drawn cases on the libraries' own kernels, under the built-in rules: ``make false-alarms``.

Each case runs once on each device, in one of the dtypes and phases that the rules leave to it. A
case that no device's own kernel takes runs on the reference instead. A failure that no rule expects
is an alarm, and so is a call that kills its process. The first few failures of each kind are
shrunk, and the exit status is 1 if there is any alarm.

It calls `Case.check` itself, which takes a fraction of the time of as many pytest items.
"""

import argparse
import multiprocessing
import random
import re
import sys
import time
import warnings
from collections import Counter
from itertools import islice, product

import numpy as np

from pytest_devmatrix import Case
from pytest_devmatrix.cases.limits import Limits
from pytest_devmatrix.cases.search import series_of
from pytest_devmatrix.cases.shrink import Attempt, shrink
from pytest_devmatrix.conformance.suite import kernel_of
from pytest_devmatrix.core.arithmetic import VacuousBoundError
from pytest_devmatrix.core.cell import CONFORMANCE_PREFIX, Cell
from pytest_devmatrix.core.errors import UnsupportedError
from pytest_devmatrix.core.ops import FAMILIES
from pytest_devmatrix.core.running_cell import Gauge, using
from pytest_devmatrix.ops import builtin_op
from pytest_devmatrix.plugin.collect.cells import with_case
from pytest_devmatrix.plugin.collect.parametrize import case_axes
from pytest_devmatrix.plugin.commands import open_project

FAMILY_OF = {op.name: family for family, ops in FAMILIES.items() for op in ops}
SHRUNK_OF_A_KIND = 2
SLOW_SECONDS = 2
PROCESSES = multiprocessing.get_context("spawn")


class Progress:
    """It outlives a process that a kernel kills, so the next one goes on with the next case."""

    def __init__(self):
        self.begun, self.alarms = PROCESSES.RawValue("i"), PROCESSES.RawValue("i")
        self.call = PROCESSES.RawArray("c", 1024)


class Sweep:
    def __init__(self, project, seed):
        self.matrix, self.seed = project.matrix, seed
        self.devices = [project.device(info) for info in project.present]
        self.alarms = Counter()

    def verdict(self, spec, device, impl, dtype, phase):
        family = FAMILY_OF[spec.op]
        parts = f"{device.name}-{spec.op}-{impl}-{phase}-{dtype}-{spec.id}"
        cell = Cell(
            f"{CONFORMANCE_PREFIX}test_{family}.py::test_{family}[{parts}]",
            device.info,
            {**case_axes(spec, dtype, phase), "impl": impl},
            spec.needs,
            params={"case": spec.id},
        )
        return self.matrix.verdict(with_case(cell, spec))

    def outcome(self, spec, device, impl, dtype, phase):
        """``passed``, ``skipped``, ``expected``, or the error."""
        verdict = self.verdict(spec, device, impl, dtype, phase)
        if verdict.status.skips:
            return "skipped"
        case = Case(spec, device, dtype=dtype, phase=phase, seed=self.seed)
        gauge = Gauge(verdict.factor, arithmetic=verdict.arithmetic)
        try:
            with device.activated("ieee"), using(gauge), np.errstate(all="ignore"):
                case.check(kernel_of(device, spec.op, impl, phase))
        except (UnsupportedError, VacuousBoundError):
            return "skipped"
        except Exception as error:
            return "expected" if verdict.excuse(error) else error
        return "passed"

    def calls(self, spec):
        """Where they can, the devices share a dtype and phase, and so the reference's work."""
        op = spec.definition
        cells = [cell for cell in product(op.dtypes, op.phases) if spec.runs(*cell)]
        random.Random(spec.id).shuffle(cells)
        calls, taken = [], []
        for device in self.devices:
            for cell in (*taken, *cells):
                if not self.verdict(spec, device, "native", *cell).status.skips:
                    calls.append((device, "native", *cell))
                    taken.append(cell)
                    break
        hosts = [device for device in self.devices if device.backend == "numpy"]
        return calls or [(device, "reference", *cells[0]) for device in hosts]

    def run(self, name, count, progress):
        began, tally = time.process_time(), Counter()
        series = series_of(builtin_op(name), self.seed, Limits())
        for spec in islice(series, progress.begun.value, count):
            progress.begun.value += 1
            for call in self.calls(spec):
                progress.call.value = spelled(spec, *call).encode()
                started = time.process_time()
                outcome = self.outcome(spec, *call)
                if (seconds := time.process_time() - started) > SLOW_SECONDS:
                    print(f"slow: {seconds:.0f} s for {spelled(spec, *call)}", flush=True)
                if isinstance(outcome, Exception):
                    self.report(spec, call, outcome)
                    outcome = "ALARM"
                    progress.alarms.value += 1
                tally[f"{call[0].backend if call[1] == 'native' else 'reference'} {outcome}"] += 1
        counts = ", ".join(f"{n} {what}" for what, n in sorted(tally.items()))
        print(f"{name}: {counts}; {time.process_time() - began:.0f} s", flush=True)

    def report(self, spec, call, error):
        device, impl, dtype, phase = call
        kind = (FAMILY_OF[spec.op], device, impl, phase, wording(error))
        self.alarms[kind] += 1
        print(f"ALARM {spelled(spec, *call)}")
        print(f"    {type(error).__name__}: {' '.join(str(error).split())[:300]}", flush=True)
        if self.alarms[kind] > SHRUNK_OF_A_KIND:
            return

        def attempt(other):
            outcome = self.outcome(other, *call) if other.runs(dtype, phase) else "skipped"
            if isinstance(outcome, Exception) and wording(outcome) == wording(error):
                return Attempt.FAILED_ALIKE
            return Attempt.PASSED if outcome == "passed" else Attempt.TOLD_NOTHING

        shrunk = shrink(spec, attempt, Limits(), seconds=1, clock=time.process_time)
        print(f"    smallest: {shrunk.smallest.id}; passes with {dict(shrunk.passes_with)}")


def spelled(spec, device, impl, dtype, phase):
    return f"{device.name} {spec.op} {impl} {phase} {dtype} {spec.id}"


def sweep(name, options, progress):
    with open_project(pytest_args=["--dm-device", options.device]) as project:
        warnings.simplefilter("ignore")
        Sweep(project, options.seed).run(name, options.cases, progress)


def wording(error):
    return type(error), re.sub(r"\d+", "", str(error).partition("\n")[0])[:40]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=[op for op in FAMILY_OF if op != "program"])
    parser.add_argument("--device", default="numpy,torch")
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    progress = Progress()
    for name in options.ops:
        progress.begun.value = 0
        while True:
            process = PROCESSES.Process(target=sweep, args=(name, options, progress))
            process.start()
            process.join()
            if process.exitcode >= 0:
                break
            progress.alarms.value += 1
            print(
                f"ALARM {progress.call.value.decode()}\n    signal {-process.exitcode}", flush=True
            )
        if process.exitcode:
            return process.exitcode
    print(f"{progress.alarms.value} alarms")
    return bool(progress.alarms.value)


if __name__ == "__main__":
    sys.exit(main())
