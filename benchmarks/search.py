"""How many planted faults the catalogue and the search catch, and what shrinking says of them.

Each fault spoils one element of the reference's result when its trigger holds. Where it does not
hold the kernel is the reference, so only the first case that meets the trigger is run.
"""

import argparse
import sys
import time
import warnings
from collections import Counter
from itertools import islice

import numpy as np
from _triggers import triggers

from pytest_devmatrix import Case
from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.cases.limits import Limits
from pytest_devmatrix.cases.search import each_drawn
from pytest_devmatrix.cases.selection import select
from pytest_devmatrix.cases.shrink import Attempt, shrink, way_of
from pytest_devmatrix.cases.spec import each_axis
from pytest_devmatrix.core.ops import FAMILIES
from pytest_devmatrix.devices import Device, discover
from pytest_devmatrix.judge import trees
from pytest_devmatrix.ops import builtin_op

BY_QUICK, CAUGHT, NAMED = 0.55, 0.95, 0.80


def host():
    backends = builtin_backends()
    (info,) = discover(backends, ["numpy-cpu"]).devices
    return Device(next(backend for backend in backends if backend.name == "numpy"), info)


def spoiled(result):
    arrays = [np.array(x) for _, x in trees.arrays(result)]
    for x in arrays:
        if x.size:
            last = x.flat[-1]
            x.flat[-1] = -2 * last - 1 if np.isfinite(2 * last) else 0
            break
    return trees.refill(result, arrays)


def error_of(trigger, spec, device):
    def kernel(*arguments, **options):
        result = spec.functions[trigger.phase](*arguments, **options)
        return spoiled(result) if trigger.holds(spec) else result

    try:
        Case(spec, device, dtype=trigger.dtype, phase=trigger.phase).check(kernel)
    except AssertionError as error:
        return error
    return None


def first_catch(trigger, cases, device):
    for spec in filter(trigger.holds, cases):
        if error := error_of(trigger, spec, device):
            return spec, error
    return None


def by_quick(faults, device):
    return sum(bool(first_catch(t, select(t.op, t.dtype, t.phase), device)) for t in faults)


def shrunk_from(spec, error, trigger, device):
    def attempt(other):
        if not other.runs(trigger.dtype, trigger.phase):
            return Attempt.TOLD_NOTHING
        if (again := error_of(trigger, other, device)) is None:
            return Attempt.PASSED
        return Attempt.FAILED_ALIKE if way_of(again) == way_of(error) else Attempt.TOLD_NOTHING

    # CPU time, so that the figure does not depend on what else the machine does.
    return shrink(spec, attempt, Limits(), clock=time.process_time)


def names_the_edge(shrunk, condition):
    """A size must be at the least value that triggers, or as near as the op's other sizes allow."""
    if condition.kind == "equal" and condition.value == 1:
        # Nothing is simpler, so there is no edge: the smallest call shows the 1.
        return condition.holds(shrunk.smallest)
    if condition.name not in shrunk.passes_with:
        return False
    if condition.kind == "setting":
        return True
    found = min(filter(condition.accepts, each_axis(shrunk.smallest.sizes[condition.name])))
    return (
        found in condition.examples()[:4]
        if condition.kind == "above"
        else (found == condition.examples()[0])
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=2, help="of the faults")
    parser.add_argument("--quick", nargs="+", type=int, metavar="SEED", help="only try quick")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    families = [[builtin_op(op.name) for op in ops] for ops in FAMILIES.values()]
    families = [ops for ops in families if ops[0].plainest.space.sizes]
    device, tally = host(), Counter()
    if options.quick:
        counts = [by_quick(triggers(families, options.faults, s), device) for s in options.quick]
        print(f"caught by quick: {counts}; mean {np.mean(counts):.1f} of {options.faults}")
        return np.mean(counts) < BY_QUICK * options.faults
    for trigger in triggers(families, options.faults, options.seed):
        cell = (trigger.op, trigger.dtype, trigger.phase)
        catches = {
            size: first_catch(trigger, select(*cell, size), device) for size in ("quick", "full")
        }
        drawn = islice(each_drawn(*cell, 0, Limits()), options.cases)
        catches["search"] = catches["quick"] or first_catch(trigger, drawn, device)
        tally.update(level for level, catch in catches.items() if catch)
        if not catches["search"]:
            print(f"missed: {trigger}", flush=True)
            continue
        shrunk = shrunk_from(*catches["search"], trigger, device)
        if all(names_the_edge(shrunk, condition) for condition in trigger.conditions):
            tally["named"] += 1
        else:
            print(f"edge not named: {trigger}; {shrunk.smallest.id}, {shrunk.passes_with}")
    print(f"\n| Of {options.faults} faults | Count |\n|---|---|")
    print(f"| caught by quick | {tally['quick']} |\n| caught by full | {tally['full']} |")
    print(f"| caught by quick with --dm-search {options.cases} | {tally['search']} |")
    print(f"| edge named by shrinking | {tally['named']} |")
    return tally["search"] < CAUGHT * options.faults or tally["named"] < NAMED * options.faults


if __name__ == "__main__":
    sys.exit(main())
