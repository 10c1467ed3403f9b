"""Runs the catalogue against a kernel without the plugin, and so without the matrices.

As a script it shows the time, the worst error and the failures of the suite's own kernels:
``python -m support.kernels conv --device torch-cpu --impl native --seeds 20``.
"""

import argparse
import time
from functools import cache

from pytest_devmatrix import cases
from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.conformance.native import native_kernel
from pytest_devmatrix.core.running_cell import Gauge, using
from pytest_devmatrix.devices import Device, discover
from pytest_devmatrix.ops import builtin_op

from .catalogue import cases_of, small_cases_of

CPU_DEVICES = ("numpy-cpu", "torch-cpu", "jax-cpu", "strict-cpu")


@cache
def device_named(name):
    backends = builtin_backends()
    (info,) = discover(backends, [name]).devices
    device = Device(next(backend for backend in backends if backend.name == info.backend), info)
    device.warm_up()
    return device


def sweep(
    kernel,
    op,
    dtype,
    phase="forward",
    device="numpy-cpu",
    *,
    size="quick",
    seed=0,
    mode="eager",
    precision="ieee",
    order=None,
    large=False,
    **filters,
):
    """Yields each case, its error or ``None``, and its worst multiple of the bound."""
    device = device_named(device)
    listing = cases_of if large else small_cases_of
    specs = listing(builtin_op(op), size=size, phase=phase, dtype=dtype, **filters)
    for spec in sorted(specs, key=order) if order else specs:
        case = cases.Case(
            spec, device, dtype=dtype, phase=phase, mode=mode, precision=precision, seed=seed
        )
        error = None
        with device.activated(precision), using(Gauge()) as gauge:
            try:
                case.check(kernel)
            except Exception as raised:
                error = raised
        yield case, error, gauge.worst


def failures(*arguments, first=False, **options):
    """What each failing case raised, by its id. The arguments are those of `sweep`."""
    found, count = {}, 0
    for case, error, _ in sweep(*arguments, **options):
        count += 1
        if error is not None:
            found[case.id] = error
            if first:
                break
    assert count, "no case was selected"
    return found


def caught(*arguments, catchers=None, **options):
    """A case on which the judge rejects the kernel, if any; that the kernel raises does not count.

    `catchers` gathers the ids of such cases. To save time they go first, and then the small ones.
    """
    catchers = set() if catchers is None else catchers

    def order(spec):
        return spec.id not in catchers, spec.work

    for case, error, _ in sweep(*arguments, order=order, **options):
        if isinstance(error, AssertionError):
            catchers.add(case.id)
            return case
    return None


def _report(op, device, impl, phase, dtype, options):
    label = f"{op} {device} {impl} {phase} {dtype}"
    try:
        kernel = (
            builtin_op(op).functions[phase]
            if impl == "reference"
            else native_kernel(device_named(device), op, phase)
        )
    except NotImplementedError:
        return
    started, worst, failed, count = time.process_time(), (0.0, ""), {}, 0
    for seed in range(options.seeds):
        for case, error, multiple in sweep(
            kernel, op, dtype, phase, device, size=options.cases, seed=seed, large=True
        ):
            count += 1
            if error is None:
                worst = max(worst, (multiple or 0.0, case.id))
            else:
                text = " ".join(f"{type(error).__name__}: {error}".split())[:200]
                failed.setdefault(case.id, f"(seed {seed}) {text}")
    seconds = time.process_time() - started
    print(f"{label}: {count} cells, {seconds:.2f} s, worst {worst[0]:.2f} {worst[1]}")
    for case_id, text in failed.items():
        print(f"    FAILED {case_id} {text}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="+")
    for flag in ("--device", "--impl", "--phase", "--dtype"):
        parser.add_argument(flag, action="append")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cases", default="quick")
    options = parser.parse_args()
    for op in options.ops:
        for device in options.device or CPU_DEVICES:
            for impl in options.impl or ("reference", "native"):
                for phase in options.phase or builtin_op(op).phases:
                    for dtype in options.dtype or builtin_op(op).dtypes:
                        if dtype in device_named(device).info.dtypes:
                            _report(op, device, impl, phase, dtype, options)


if __name__ == "__main__":
    main()
