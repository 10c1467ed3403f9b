"""Kernels of Liger-Kernel and flash-linear-attention, right and with mistakes, on the CPU.

Give it checkouts of Liger-Kernel 0.8.7 and flash-linear-attention 0.5.2. They run under Triton's
interpreter, in float32 and float16. The interpreter truncates to bfloat16 where a GPU rounds, and
its `tl.dot` never uses TF32, so neither is tried.
"""

import argparse
import ast
import copy
import itertools
import logging
import os
import sys
import tempfile
import warnings
from collections import Counter
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from unittest import mock

import torch
from _real_mistakes import MISTAKES
from _verdicts import verdict
from torch.utils._pytree import tree_leaves

DTYPES = (torch.float32, torch.float16)


def prepare_interpreter():
    """Supply what the interpreter lacks: libdevice's `rsqrt`, and timings to choose a config."""
    os.environ["TRITON_INTERPRET"] = "1"
    import triton
    from triton.language.extra import libdevice

    libdevice.rsqrt = lambda x: triton.language.rsqrt(x)
    autotuner, initialise = triton.runtime.Autotuner, triton.runtime.Autotuner.__init__

    def with_first_config(self, function, names, configs, key, *args, **kwargs):
        initialise(self, function, names, configs[:1], [], *args, **kwargs)

    autotuner.__init__ = with_first_config


@contextmanager
def planted(mistake):
    """Define the function again, with the mistake. Triton reads its source from a file."""
    module_name, _, name = mistake.function.rpartition(".")
    module = import_module(module_name)
    text = Path(module.__file__).read_text()
    [node] = (node for node in ast.parse(text).body if getattr(node, "name", "") == name)
    first = min(part.lineno for part in (node, *node.decorator_list))
    source = "".join(text.splitlines(keepends=True)[first - 1 : node.end_lineno])
    if mistake.right not in source:
        sys.exit(f"{mistake.function} has no {mistake.right!r}. Is the checkout another version?")
    # Other modules may have imported the function by its name.
    right = getattr(module, name)
    holders = [each for each in [*sys.modules.values()] if vars(each).get(name) is right]
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file, ExitStack() as patches:
        file.write(source := source.replace(mistake.right, mistake.wrong))
        file.flush()
        exec(compile(source, file.name, "exec"), vars(module), defined := {})
        for holder in holders:
            patches.enter_context(mock.patch.object(holder, name, defined[name]))
        yield


def results_and_gradients(function, args):
    function, args = copy.deepcopy((function, args))
    parameters = sorted(function.named_parameters()) if hasattr(function, "parameters") else []
    leaves = [x for x in (*args, *dict(parameters).values()) if x.requires_grad]
    results = tree_leaves(function(*args))
    generator = torch.Generator().manual_seed(0)
    cotangents = [torch.randn(y.shape, generator=generator).to(y.dtype) for y in results]
    return [*results, *torch.autograd.grad(results, leaves, cotangents)]


def fails_their_test(call):
    """Whether the project's own tolerance rejects a result or a gradient."""
    sides = [results_and_gradients(side, call.args) for side in (call.kernel, call.reference)]
    try:
        for actual, expected in zip(*sides, strict=True):
            call.assert_close(actual, expected)
    except AssertionError:
        return True
    return False


def judged(make_call, dtype, seed):
    """Return the call, our verdict on it, and whether its project's test fails."""
    torch.manual_seed(seed)
    call = make_call(dtype)
    options = {"arithmetic": call.arithmetic, "overwrites": call.overwrites}
    return call, verdict(call.kernel, call.reference, call.args, **options), fails_their_test(call)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*headings):
    print()
    row(*headings)
    row(*["---"] * len(headings))


def try_right_kernels(calls, seed):
    """Return whether all of them pass."""
    table("Kernel", "Dtype", "Declared", "Ours", "Worst error over bound", "Their tolerance")
    outcomes = set()
    for make_call, dtype in itertools.product(calls, DTYPES):
        call, ours, theirs = judged(make_call, dtype, seed)
        found = ours.outcome, f"{ours.worst or 0:.2f}", "failed" if theirs else "passed"
        row(make_call.__name__, dtype, call.arithmetic or "", *found)
        outcomes.add(ours.outcome)
        if ours.message:
            print(ours.message, file=sys.stderr)
    return outcomes <= {"passed"}


def try_faulty_kernels(calls, seed):
    """Return whether all of them fail."""
    table("Fault as released", "Ours", "Message", "Their tolerance")
    outcomes = set()
    for make_call in calls:
        _, ours, theirs = judged(make_call, torch.float32, seed)
        message = ours.message.partition("\n")[0]
        row(make_call.__name__, ours.outcome, message, "failed" if theirs else "passed")
        outcomes.add(ours.outcome)
    return outcomes <= {"failed"}


def try_mistakes(calls, seed):
    """Return whether we miss at most two, and fewer than the projects' tolerances do.

    A failure in either dtype catches a mistake. Their tolerance gets the credit even where it
    rejects the right kernel too.
    """
    table("Kernel", "Mistake", "We catch it in", "Their tolerance catches it in")
    missed = Counter(ours=0, theirs=0)
    mistakes = [(call, each) for call in calls for each in MISTAKES.get(call.__name__, ())]
    for make_call, mistake in mistakes:
        ours = theirs = None
        with planted(mistake):
            for dtype in DTYPES:
                if not (ours and theirs):
                    _, found, fails = judged(make_call, dtype, seed)
                    ours = ours or (found.outcome == "failed" and dtype)
                    theirs = theirs or (fails and dtype)
        row(make_call.__name__, mistake.description, ours or "neither", theirs or "neither")
        missed.update(ours=not ours, theirs=not theirs)
    row("all", len(mistakes), len(mistakes) - missed["ours"], len(mistakes) - missed["theirs"])
    return missed["ours"] <= 2 and missed["ours"] < missed["theirs"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("liger", type=Path)
    parser.add_argument("fla", type=Path)
    parser.add_argument("--only", nargs="*", help="such as rms_norm")
    parser.add_argument("--no-mistakes", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # Liger logs each of its backends that this machine lacks.
    logging.disable(logging.WARNING)
    sys.path += [str(options.liger / "src"), str(options.fla)]
    prepare_interpreter()
    from _real_calls import FAULTY, RIGHT

    right, faulty = (
        [call for call in calls if not options.only or call.__name__ in options.only]
        for calls in (RIGHT, FAULTY)
    )
    met = [try_right_kernels(right, options.seed), try_faulty_kernels(faulty, options.seed)]
    return not all([*met, options.no_mistakes or try_mistakes(right, options.seed)])


if __name__ == "__main__":
    sys.exit(main())
