"""KernelBench's levels 1 and 2, shrunk: false alarms on eager PyTorch, and results 0.1% off.

Give it the path of a checkout of ScalingIntelligence/KernelBench.
"""

import argparse
import ast
import copy
import re
import sys
import warnings
from collections import Counter
from pathlib import Path

import torch
from _verdicts import doubled, is_close, is_zero, scaled, slightly_off, verdict
from torch.utils.flop_counter import FlopCounterMode

CAPS = (4096, 1024, 256, 128, 64, 32, 24, 16, 12, 8)
MOST_ELEMENTS, MOST_OPERATIONS = 2**16, 2**26
# Those of KernelBench's eval.py, for both atol and rtol.
THEIR_TOLERANCE = {torch.float32: 1e-4, torch.bfloat16: 1e-2}
# In float64, a result that cancels to zero is below this.
ZERO = 1e-12


def with_sizes_up_to(source, most, batch, spatial):
    """Run a problem's file with a cap on each size. Windows and strides stay as they are."""

    class Capped(ast.NodeTransformer):
        def __init__(self, most):
            self.most = most

        def visit_BinOp(self, node):
            if any(isinstance(part, ast.Name) for part in ast.walk(node)):
                return node
            return self.visit(ast.Constant(eval(ast.unparse(node))))

        def visit_Constant(self, node):
            return ast.Constant(min(node.value, self.most)) if type(node.value) is int else node

    tree = ast.parse(source)
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name == "get_inputs":
            Capped(most).visit(node)
        elif isinstance(node, ast.Assign):
            name = ast.unparse(node.targets[0])
            if name.startswith("batch"):
                node.value = Capped(batch or most).visit(node.value)
            elif name in ("num_groups", "groups", "num_heads"):
                node.value = Capped(4).visit(node.value)
            elif re.search(r"depth|height|width|\b[DHW]\b", name) and "kernel" not in name:
                node.value = Capped(spatial).visit(node.value)
            elif not any(word in name for word in ("kernel", "stride", "padding", "dilation")):
                node.value = Capped(most).visit(node.value)
    names = {}
    exec(ast.unparse(tree), names)
    return names


def shrunk(path):
    """The problem at the largest cap that is cheap enough."""
    # Some problems need an image half as wide as its channels, or a batch as long as a row.
    caps = [(n, 4, n) for n in CAPS] + [(n, 4, n // 2) for n in CAPS] + [(n, n, n) for n in CAPS]
    for cap in caps:
        problem = with_sizes_up_to(path.read_text(), *cap)
        try:
            with torch.device("meta"), FlopCounterMode(display=False) as counter:
                model = problem["Model"](*problem["get_init_inputs"]())
                inputs = problem["get_inputs"]()
                sizes = [x.numel() for x in (*inputs, *model.parameters()) if torch.is_tensor(x)]
                for module in model.modules():
                    module.register_forward_hook(lambda _, __, y, to=sizes: to.append(y.numel()))
                model(*inputs)
        except (RuntimeError, ValueError, AssertionError):
            continue
        if max(sizes) <= MOST_ELEMENTS and counter.get_total_flops() <= MOST_OPERATIONS:
            return problem
    raise ValueError(f"{path} runs at no small size")


def built(problem, dtype, seed):
    torch.manual_seed(seed)
    model = problem["Model"](*problem["get_init_inputs"]()).to(dtype)
    for module in model.modules():
        # No reference may draw random numbers.
        if isinstance(module, torch.nn.Dropout):
            module.eval()
    inputs = [
        x.to(dtype).requires_grad_() if torch.is_tensor(x) and x.is_floating_point() else x
        for x in problem["get_inputs"]()
    ]
    return model, inputs


def eager(model, inputs, cotangent=None):
    """The result, its cotangent and the gradients."""
    result = model(*(x.clone() if torch.is_tensor(x) else x for x in inputs))
    if not result.requires_grad:
        return result, None, ()
    cotangent = torch.randn_like(result) if cotangent is None else cotangent.to(result.dtype)
    leaves = [x for x in (*inputs, *model.parameters()) if torch.is_tensor(x) and x.requires_grad]
    return result, cotangent, torch.autograd.grad(result, leaves, cotangent, materialize_grads=True)


def try_problem(name, problem, dtype, seed):
    """Return the names of the counts that this problem adds to."""
    model, inputs = built(problem, dtype, seed)
    try:
        result, cotangent, gradients = eager(copy.deepcopy(model), inputs)
    except NotImplementedError as error:
        print(f"{name}, {dtype}: eager PyTorch cannot run it: {error}", file=sys.stderr)
        return []
    ours = verdict(model, model, inputs)
    if ours.outcome != "passed":
        print(f"{name}, {dtype}: {ours.outcome}: {ours.message}", file=sys.stderr)
    phase = "backward" if ours.message.startswith("d_") else "forward"
    found = {"ours: bound": ours.outcome != "refused", f"ours: {phase}": ours.outcome == "failed"}
    found["runs"] = True
    if ours.outcome == "failed" and dtype == torch.bfloat16:
        # An alarm is true if PyTorch keeps a long sum in 16 bits.
        declared = verdict(model, model, inputs, arithmetic="half_sums")
        if declared.outcome != "failed":
            found |= {f"ours: {phase}": False, "16-bit sums": True}

    exact, _, exact_gradients = eager(copy.deepcopy(model).double(), doubled(inputs), cotangent)
    theirs = dict.fromkeys(("atol", "rtol"), THEIR_TOLERANCE[dtype])
    for peer, tolerances in (("assert_close", {}), ("KernelBench", theirs)):
        found[f"{peer}: forward"] = not is_close(result, exact, **tolerances)
        found[f"{peer}: backward"] = not is_close(gradients, exact_gradients, **tolerances)
        if dtype == torch.float32 and not is_zero(exact, ZERO):
            found[f"{peer}: caught"] = not is_close(scaled(result), exact, **tolerances)
    if dtype == torch.float32 and not is_zero(exact, ZERO):
        wrong = verdict(slightly_off(model), model, inputs, gradients=False)
        found |= {"not zero": True, "ours: caught": wrong.outcome == "failed"}
        if wrong.outcome != "failed":
            print(f"{name}: 0.1% off is {wrong.outcome}", file=sys.stderr)
    return [key for key, holds in found.items() if holds]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--only", nargs="*", default=["*"], help="such as level2/13_*")
    parser.add_argument("--dtypes", nargs="*", default=["float32", "bfloat16"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = sorted((options.checkout / "KernelBench").glob("level[12]/*.py"))
    paths = [path for path in paths if any(map(path.match, options.only))]
    counts = {dtype: Counter() for dtype in options.dtypes}
    for path in paths:
        name, problem = f"{path.parent.name}/{path.stem}", shrunk(path)
        for dtype, count in counts.items():
            count.update(try_problem(name, problem, getattr(torch, dtype), options.seed))

    print("| Dtype | Judge | Bounds | False alarms: forward | Backward | 0.1% off caught |")
    print("|---" * 6 + "|")
    for dtype, count in counts.items():
        for judge in ("ours", "assert_close", "KernelBench"):
            bounds = f"{count['ours: bound']} of {count['runs']}" if judge == "ours" else ""
            caught = f"{count[f'{judge}: caught']} of {count['not zero']}" * (dtype == "float32")
            alarms = f"{count[f'{judge}: forward']} | {count[f'{judge}: backward']}"
            print(f"| {dtype} | {judge} | {bounds} | {alarms} | {caught} |")
    for dtype, count in counts.items():
        if count["16-bit sums"]:
            print(f"\nIn {dtype}, {count['16-bit sums']} more fail, but not under half_sums.")
    return any(
        count["ours: bound"] < 0.975 * count["runs"]
        or count["ours: forward"] + count["ours: backward"]
        or count["ours: caught"] < 0.95 * count["not zero"]
        for count in counts.values()
    )


if __name__ == "__main__":
    sys.exit(main())
