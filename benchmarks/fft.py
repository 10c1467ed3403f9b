"""The reference FFT against numpy.fft, in float64 on one thread."""

import sys
import warnings
from functools import partial

import numpy as np
from _timing import best_times
from threadpoolctl import threadpool_limits

import reference_ops
from pytest_devmatrix.cases.instance import make_instance
from pytest_devmatrix.cases.selection import select
from pytest_devmatrix.core.ops import FAMILIES
from pytest_devmatrix.ops import builtin_op

ROWS = 64
LENGTHS = (4096, 8191)
AT_MOST, AT_MOST_ON_CASES = 10.5, 2
REPEATS = 15


def calls_of_cases():
    """Yield the name, array and options of each call that the judge makes for a quick case."""
    for op in FAMILIES["fft"]:
        for spec in select(builtin_op(op.name), "float32", "forward"):
            options = dict(make_instance(spec, "float32", "forward", 0).ieee.problem.arguments)
            yield op.name, options.pop("x"), options


def call_each(library, calls):
    for name, x, options in calls:
        getattr(library, name)(x, **options)


def main():
    rng = np.random.default_rng(0)
    print("| Work | Ours (ms) | numpy.fft (ms) | Ratio | At most |")
    print("|---|---|---|---|---|")
    missed = False
    for n in LENGTHS:
        real, imaginary = rng.standard_normal((2, ROWS, n))
        for x in (real + 1j * imaginary, real):
            np.testing.assert_allclose(reference_ops.fft(x), np.fft.fft(x), rtol=0, atol=1e-11)
            ours, theirs = best_times(
                [partial(f, x) for f in (reference_ops.fft, np.fft.fft)], REPEATS
            )
            missed |= ours / theirs > AT_MOST
            print(
                f"| fft, {ROWS} {x.dtype} rows of {n:,} | {ours * 1e3:.1f} | {theirs * 1e3:.1f} "
                f"| {ours / theirs:.2f} | {AT_MOST} |"
            )
    calls = list(calls_of_cases())
    ours, theirs = best_times([partial(call_each, f, calls) for f in (reference_ops, np.fft)], 5)
    print(
        f"| the {len(calls)} quick cases of the eight FFTs | {ours * 1e3:.1f} | {theirs * 1e3:.1f} "
        f"| {ours / theirs:.2f} | {AT_MOST_ON_CASES} |"
    )
    return int(missed or ours / theirs > AT_MOST_ON_CASES)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "`axes` should not be `None`")
    with threadpool_limits(1):
        sys.exit(main())
