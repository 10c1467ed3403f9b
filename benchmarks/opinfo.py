"""PyTorch's OpInfo in float32: operators that get a bound, false alarms, and results 0.1% off."""

import argparse
import itertools
import sys
import warnings
from collections import Counter

import torch
from _verdicts import is_floating, is_zero, slightly_off, verdict
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

MOST_ELEMENTS = 2**14


def samples_of(op, count, gradients):
    """Up to `count` of the operator's samples that give a floating result, evenly spread."""
    torch.manual_seed(0)
    found = []
    wants = gradients and op.supports_autograd
    samples = op.sample_inputs("cpu", torch.float32, requires_grad=wants)
    for sample in itertools.islice(samples, 200):
        args = (sample.input, *sample.args)
        tensors = [x for x in tree_leaves((args, sample.kwargs)) if torch.is_tensor(x)]
        if sum(x.numel() for x in tensors) <= MOST_ELEMENTS:
            found.append((args, sample.kwargs))
    for args, kwargs in found[:: -(-len(found) // count) or 1]:
        try:
            result = op(*args, **kwargs)
        except Exception:
            continue
        if any(map(is_floating, tree_leaves(result))):
            yield args, kwargs, result


def try_operator(op, count, gradients):
    """Return the names of the counts that this operator adds to."""
    found, refusals = set(), []
    for args, kwargs, result in samples_of(op, count, gradients):
        found.add("floating")
        right = verdict(op.op, op.op, args, kwargs)
        if right.outcome == "refused":
            refusals.append(right.message.splitlines()[0])
            continue
        found.add("some bound")
        if right.outcome == "failed" and "alarm" not in found:
            found.add("alarm")
            print(f"{op.full_name}: false alarm: {right.message}", file=sys.stderr)
        if right.outcome == "passed" and not is_zero(result):
            wrong = verdict(slightly_off(op.op), op.op, args, kwargs, gradients=False)
            found |= {"not zero", "caught" if wrong.outcome == "failed" else "missed"}
    if refusals:
        share = "some" if "some bound" in found else "all"
        print(f"{op.full_name}: {share} refused: {refusals[0]}", file=sys.stderr)
    if "missed" in found:
        share = "some" if "caught" in found else "all"
        print(f"{op.full_name}: 0.1% off passes on {share} samples", file=sys.stderr)
    found |= {"all bounds"} if "some bound" in found and not refusals else set()
    return found | ({"always caught"} if "caught" in found and "missed" not in found else set())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default all")
    parser.add_argument("--samples", type=int, default=8, help="the most for each operator")
    parser.add_argument("--gradients", action="store_true", help="judge those too")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    count = Counter()
    for op in op_db:
        is_named = not options.names or op.full_name in options.names
        if is_named and op.supports_dtype(torch.float32, "cpu"):
            count.update(try_operator(op, options.samples, options.gradients))
    print("| Operators | On some samples | On all |\n|---|---|---|")
    print(f"| with floating results | {count['floating']} | |")
    print(f"| get a bound | {count['some bound']} | {count['all bounds']} |")
    print(f"| raise a false alarm | {count['alarm']} | |")
    print(f"| have a result that is not zero | {count['not zero']} | |")
    print(f"| fail when 0.1% off | {count['caught']} | {count['always caught']} |")
    bounds_too_few = count["all bounds"] < 0.9 * count["floating"]
    return bool(count["alarm"]) or bounds_too_few or count["caught"] < 0.95 * count["not zero"]


if __name__ == "__main__":
    sys.exit(main())
