"""The reference LSTM in float32 on each device present, beside the library's own."""

import argparse
import sys
import time
from functools import partial

import array_api_compat
import numpy as np
from _timing import best_times

from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.conformance.native import native_kernel
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.devices import Device, discover
from pytest_devmatrix.judge import trees
from reference_ops import LSTMCell, rnn, rnn_vjp

STEPS = 60
HALF_LENGTHS_AT_MOST = 1.15
FLAT_AT_MOST = 1.25
# A thousand steps at the full size would take minutes on a CPU, and scale no differently.
LONG_BATCH, LONG_UNITS = 32, 128


def problem(device, batch, steps, units):
    rng = np.random.default_rng(0)
    shapes = ((units, 4 * units), (units, 4 * units), 4 * units)
    weights = (rng.uniform(-1, 1, shape) / units**0.5 for shape in shapes)
    cell = trees.map_arrays(partial(device.asarray, dtype="float32"), LSTMCell(*weights))
    return cell, device.asarray(rng.standard_normal((batch, steps, units)), "float32")


def device_ms(device, functions, repeats):
    """Wall time by name, since a GPU's work takes no CPU time. A first run that compiles loses."""

    def finished(function):
        result = function()
        if device.backend == "mlx":
            # MLX computes nothing until it is asked to.
            sys.modules["mlx.core"].eval(result)
        return result, device.synchronize()

    runs = [partial(finished, function) for function in functions.values()]
    seconds = best_times(runs, repeats, time.perf_counter)
    return {name: each * 1e3 for name, each in zip(functions, seconds, strict=True)}


def measure(device, batch, units, repeats):
    """Each row's name, figure and target."""
    cell, x = problem(device, batch, STEPS, units)
    steps, half = [x[:, t, :] for t in range(STEPS)], x[:, : STEPS // 2, :]
    whole = {"array": partial(rnn, cell, x), "list": partial(rnn, cell, steps)}
    ms = device_ms(device, whole, repeats)
    yield "inference (ms)", ms["array"], None
    yield "a list of steps / one array", ms["list"] / ms["array"], None

    halves = {
        "lengths": partial(rnn, cell, x, lengths=[STEPS // 2] * batch),
        "steps": partial(rnn, cell, half),
    }
    ms = device_ms(device, halves, 2 * repeats)
    name = "lengths of half the steps / half as many steps"
    yield name, ms["lengths"] / ms["steps"], HALF_LENGTHS_AT_MOST

    # rnn_vjp runs the forward pass too. A short run first compiles what the step needs.
    rnn_vjp((steps[:2], None), cell, steps[:2])
    modes = {
        memory: partial(rnn_vjp, (x, None), cell, x, memory=memory)
        for memory in ("store", "recompute", "offload")
    }
    ms = device_ms(device, modes, repeats - 1)
    yield 'training, memory="store" (ms)', ms["store"], None
    for memory in ("recompute", "offload"):
        yield f'memory="{memory}" / "store"', ms[memory] / ms["store"], None

    sizes = min(batch, LONG_BATCH), min(units, LONG_UNITS)
    runs = {n: partial(rnn, *problem(device, sizes[0], n, sizes[1])) for n in (100, 300, 1000)}
    per_step = {n: ms / n * 1e3 for n, ms in device_ms(device, runs, 3).items()}
    for n, microseconds in per_step.items():
        yield f"a step of {n:,}, batch {sizes[0]}, {sizes[1]} units (µs)", microseconds, None
    yield "a step of 1,000 / a step of 100", per_step[1000] / per_step[100], FLAT_AT_MOST


def measure_own(device, batch, units, repeats):
    """The rows for the library's own LSTM, in a graph where the library has graphs."""
    cell, x = problem(device, batch, STEPS, units)
    zeros = device.asarray(np.zeros((batch, units)), "float32")
    mode = "graph" if "graph" in device.info.modes else "eager"
    forward, backward = (native_kernel(device, "lstm", phase) for phase in ("forward", "backward"))
    infer = device.wrap(lambda w, r, b, x: forward(trees.refill(cell, (w, r, b)), x), mode)

    def gradients(w, r, b, x):
        d_cell, d_x = backward((x, (zeros, zeros)), trees.refill(cell, (w, r, b)), x)
        return d_cell.w, d_cell.r, d_cell.b, d_x

    calls = {"inference": infer, "training": device.wrap(gradients, mode)}
    calls = {name: partial(call, cell.w, cell.r, cell.b, x) for name, call in calls.items()}
    for name, ms in device_ms(device, calls, repeats).items():
        yield f"the library's own LSTM, {name} (ms)", ms, None


def column(device, *sizes):
    """Each row's figure and target, by its name. A device may run ours, its own, or both."""
    rows = []
    sample = device.asarray([0.0], "float32")
    if array_api_compat.is_array_api_obj(sample) and hasattr(sample, "device"):
        rows += measure(device, *sizes)
    if device.member("kernel")("lstm"):
        rows += measure_own(device, *sizes)
    return {name: (figure, at_most) for name, figure, at_most in rows}


def shown(figure):
    return "" if figure is None else f"{figure:.2f}" if figure < 10 else f"{figure:,.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", action="append", default=[], help="as --dm-device")
    parser.add_argument("--small", action="store_true", help="batch 32 and 256 units")
    options = parser.parse_args()
    batch, units, repeats = (32, 256, 4) if options.small else (128, 1024, 2)
    backends = {backend.name: backend for backend in builtin_backends()}
    try:
        inventory = discover(list(backends.values()), options.device)
        inventory.require(options.device)
    except BadInputError as error:
        parser.error(str(error))

    columns = {}
    for info in inventory.devices:
        device = Device(backends[info.backend], info)
        device.warm_up()
        with device.activated():
            columns[device.name] = column(device, batch, units, repeats)

    print(f"| Batch {batch}, {STEPS} steps, {units:,} units | {' | '.join(columns)} | At most |")
    print("|---" * (len(columns) + 2) + "|")
    missed = False
    targets = {name: row[1] for rows in columns.values() for name, row in rows.items()}
    for name, at_most in targets.items():
        figures = [rows[name][0] if name in rows else None for rows in columns.values()]
        missed |= at_most is not None and any(figure > at_most for figure in filter(None, figures))
        print(f"| {name} | {' | '.join(map(shown, figures))} | {at_most or ''} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
