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


def main():
    print("| Op | Forward | Backward |")
    print("|---" * 3 + "|")
    worst = 0.0
    for name in OPS:
        ratios = [disagreement(name, phase) for phase in ("forward", "backward")]
        print(f"| `{name}` | {ratios[0]:.2f} | {ratios[1]:.2f} |", flush=True)
        worst = max(worst, *ratios)
    print(f"\nthe bounds differ by a factor of {worst:.2f} (at most {AT_MOST})")
    return int(worst > AT_MOST)


if __name__ == "__main__":
    sys.exit(main())
