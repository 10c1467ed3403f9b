"""How far the float32 bounds of one op differ when it is written in NumPy, PyTorch and JAX.

Each op is written as that library's users would write it, and gets the same inputs. NumPy's
gradients are derived by hand, and the others come from autodiff. For each array of a result or a
gradient, and each pair of libraries, the statistic is the median over the elements of the ratio of
their bounds. The table has the largest of those, or of their reciprocals.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.three_libraries import OPS, disagreement

AT_MOST = 2
# PyTorch's gradient is exp(x - result), which loses more digits than the quotient that JAX uses.
# These are two algorithms, so their figure is shown, but it does not decide the exit status.
# The row logsumexp_by_formula has one algorithm in all three libraries.
OTHER_ALGORITHM = ("logsumexp", "backward")


def main():
    print("| Op | Forward | Backward |")
    print("|---" * 3 + "|")
    found = {}
    for name in OPS:
        found |= {(name, phase): disagreement(name, phase) for phase in ("forward", "backward")}
        print(f"| `{name}` | {found[name, 'forward']:.2f} | {found[name, 'backward']:.2f} |")
    within = sum(ratio <= AT_MOST for ratio in found.values())
    print(f"\n{within} of {len(found)} are within a factor of {AT_MOST}")
    return int(any(ratio > AT_MOST for key, ratio in found.items() if key != OTHER_ALGORITHM))


if __name__ == "__main__":
    sys.exit(main())
