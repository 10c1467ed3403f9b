"""The cost of a derived bound beside its reference's, and of attention's cases beside conv's."""

import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.kernels import failures

from pytest_devmatrix.cases.instance import make_instance
from pytest_devmatrix.ops import builtin_op

# From the second size to the last, the bound's cost may grow this much faster than the reference's.
GROWTH_AT_MOST = 1.5
ATTENTION_AT_MOST = 3
SIZES = {
    "layer_norm": [{"rows": rows, "width": 256} for rows in (64, 256, 1024, 4096)],
    "attention": [
        {"batch": 1, "heads": 1, "width": 32, "length": n, "key_length": n}
        for n in (64, 128, 256, 512)
    ],
}


def cost(function, repeats):
    """The least CPU time, and the peak of memory."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak


def growth():
    print("| Op | Sizes | Reference, ms | Bound: times as long | Times the memory |")
    print("|---" * 5 + "|")
    is_met = True
    for name, series in SIZES.items():
        op, ratios = builtin_op(name), []
        for sizes in series:
            spec = op.plainest.replace(**sizes)
            problem = make_instance(spec, "float32", "forward", 0).ieee.problem
            plain, derived = cost(problem.reference, 9), cost(partial(op.judge, problem), 2)
            ratios.append([ours / theirs for ours, theirs in zip(derived, plain, strict=True)])
            slower, larger = ratios[-1]
            print(f"| {name} | {spec.id} | {plain[0] * 1e3:.2f} | {slower:.0f} | {larger:.0f} |")
        pairs = zip(ratios[-1], ratios[1], strict=True)
        is_met &= all(last <= GROWTH_AT_MOST * second for last, second in pairs)
    return is_met


def quick_seconds(name):
    start, op = time.process_time(), builtin_op(name)
    for phase, reference in op.functions.items():
        for dtype in ("bfloat16", "float32"):
            assert not failures(reference, name, dtype, phase, large=True)
    return time.process_time() - start


def main():
    grows_alike = growth()
    conv, attention = quick_seconds("conv"), quick_seconds("attention")
    print(f"\nquick cases on NumPy: conv {conv:.2f} s, attention {attention:.2f} s, ", end="")
    print(f"{attention / conv:.2f} times as long (at most {ATTENTION_AT_MOST})")
    return int(not grows_alike or attention > ATTENTION_AT_MOST * conv)


if __name__ == "__main__":
    sys.exit(main())
