"""`assert_close` over `torch.testing.assert_close`, in CPU time on one thread."""

import sys
from contextlib import suppress
from functools import partial

import torch
from _timing import best_times

from pytest_devmatrix import assert_close

AT_MOST, AT_MOST_IF_WRONG = 3, 4
# Each row has a shape, a dtype, whether one element is wrong, and how many times it is run.
WORK = (
    ((8, 8), torch.float32, False, 200),
    ((4096, 4096), torch.float32, False, 2),
    ((4096, 4096), torch.bfloat16, False, 2),
    ((2048, 2048), torch.complex64, False, 2),
    ((4096, 4096), torch.int64, False, 2),
    ((4096, 4096), torch.float32, True, 1),
)


def compare(function, actual, expected, is_wrong):
    with suppress(AssertionError if is_wrong else ()):
        function(actual, expected)


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print("| Arrays | Ours (ms) | PyTorch's (ms) | Ratio | At most |\n|---|---|---|---|---|")
    missed = False
    for shape, dtype, is_wrong, repeats in WORK:
        exact = 100 * torch.randn(shape, dtype=dtype if dtype.is_complex else None)
        actual, expected = (exact * (1 + 2e-7)).to(dtype), exact.to(dtype)
        if dtype is torch.int64:
            actual = expected.clone()
        actual[-1, -1] += is_wrong
        functions = (assert_close, torch.testing.assert_close)
        runs = [partial(compare, each, actual, expected, is_wrong) for each in functions]
        ours, theirs = best_times(runs, repeats)
        at_most = AT_MOST_IF_WRONG if is_wrong else AT_MOST
        name = f"{shape[0]:,} × {shape[1]:,}, {dtype}{', one wrong' * is_wrong}"
        print(
            f"| {name} | {ours * 1e3:.2f} | {theirs * 1e3:.2f} | {ours / theirs:.2f} | {at_most} |"
        )
        missed |= ours / theirs > at_most
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
