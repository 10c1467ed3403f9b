"""The reference LU and matrix logarithm against SciPy's, in complex128 on one thread."""

import sys
import warnings
from functools import partial

import numpy as np
import scipy.linalg
from _timing import best_times
from threadpoolctl import threadpool_limits

import reference_ops

SHAPE = (64, 32, 32)
WORK = (
    # Name, ours, the peer, repeats, the most that the ratio may be.
    ("lu", lambda a: reference_ops.lu(a)[0], lambda a: scipy.linalg.lu_factor(a)[0], 30, 2),
    ("logm", reference_ops.logm, scipy.linalg.logm, 5, 1.45),
)


def main():
    real, imaginary = np.random.default_rng(0).standard_normal((2, *SHAPE))
    a = real + 1j * imaginary
    print("| Work | Ours (ms) | SciPy (ms) | Ratio | At most |")
    print("|---|---|---|---|---|")
    missed = False
    for name, reference, peer, repeats, at_most in WORK:
        np.testing.assert_allclose(reference(a), peer(a), rtol=0, atol=1e-10)
        ours, theirs = best_times((partial(reference, a), partial(peer, a)), repeats)
        missed |= ours / theirs > at_most
        print(
            f"| {name}, {SHAPE[0]} complex {SHAPE[1]}×{SHAPE[2]} | {ours * 1e3:.1f} "
            f"| {theirs * 1e3:.1f} | {ours / theirs:.2f} | {at_most} |"
        )
    return int(missed)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "logm result may be inaccurate")
    with threadpool_limits(1):
        sys.exit(main())
