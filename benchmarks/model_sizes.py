"""Time and memory of a check at a model's sizes, as ratios to the usual comparison.

The peer is the kernel, its reference in float64 and ``torch.testing.assert_close``. Each side runs
in a process of its own, first on small arrays, so that imports are not counted. Memory is what
the large arrays add to that process at its peak. A case of an op draws its inputs and may call
the kernel several times, so its time is that of one call.

    python benchmarks/model_sizes.py [-k WORD] [--scale 0.25]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from pytest_devmatrix import Case, Op, check_kernel
from pytest_devmatrix.cases.fresh_memory import give_back_memory
from pytest_devmatrix.ops import builtin_op

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.kernels import device_named


def wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def rms_norm(x, w):
    h = wide(x)
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * w


def swiglu(a, b):
    return F.silu(a) * b


def loss(logits, target):
    return F.cross_entropy(wide(logits), target, reduction="none")


def rope(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v)


def causal_attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def mlp(x, up, down, linear=F.linear):
    return linear(F.gelu(linear(x, up) / 32, approximate="tanh"), down)


def quick_mlp(*given):
    """A CPU can be so slow at 16-bit products that the kernel's time would hide the check's."""
    return mlp(*given, lambda x, w: F.linear(wide(x), wide(w)).to(x.dtype))


def mean_loss(logits, target):
    return F.cross_entropy(wide(logits), target, label_smoothing=0.1)


def layer_norm(x, w, b):
    return F.layer_norm(x, w.shape, w, b)


@dataclass(frozen=True)
class Work:
    """A reference, and the shapes of its arguments for a share of the rows."""

    reference: Any
    shapes: Any
    kernel: Any = None
    """By default the reference itself is the kernel."""
    is_tuned: bool = True
    has_product: bool = False
    op: Any = None
    """If a case of an op is checked, in place of `check_kernel`: the op, and its sizes' names."""


def fused_rms_norm(x, w):
    return F.rms_norm(x, w.shape, w, 1e-6)


def fused_swiglu(a, b):
    return swiglu(wide(a), wide(b)).to(a.dtype)


def with_wide_gradients(function):
    """PyTorch's own kernels for the CPU add up these gradients in 16 bits, and rightly fail."""

    def kernel(*given):
        if not given[0].requires_grad:
            return function(*given)
        return function(*map(wide, given)).to(given[0].dtype)

    return kernel


def heads(n):
    return [(1, max(n(8), 1), 2048 if n(8) else 64, 128)] * 3


WORKS = {
    "rms_norm": Work(rms_norm, lambda n: [(n(4096), 4096), (4096,)], fused_rms_norm),
    "unfused rms_norm": Work(rms_norm, lambda n: [(n(4096), 4096), (4096,)]),
    "swiglu": Work(swiglu, lambda n: [(n(4096), 4096)] * 2, fused_swiglu),
    "loss": Work(loss, lambda n: [(n(2048), 32_000), n(2048)]),
    "attention": Work(attention, heads, with_wide_gradients(attention), has_product=True),
    "layer_norm": Work(
        layer_norm,
        lambda n: [(n(8), 512, 4096), (4096,), (4096,)],
        with_wide_gradients(layer_norm),
        is_tuned=False,
    ),
    "rope": Work(rope, lambda n: [(n(64), 2048, 128), *[(2048, 128)] * 2], is_tuned=False),
    "causal": Work(causal_attention, heads, with_wide_gradients(causal_attention), is_tuned=False),
    "mlp": Work(
        mlp, lambda n: [(n(2048), 1024), (4096, 1024), (1024, 4096)], quick_mlp, is_tuned=False
    ),
    "mean_loss": Work(mean_loss, lambda n: [(n(2048), 32_000), n(2048)], is_tuned=False),
}

OWN_OP = Op("rms_norm", rms_norm, shapes={"x": "rows width", "w": "width"}, library="torch")
WORKS |= {
    "Op rms_norm": replace(WORKS["rms_norm"], op=(OWN_OP.definition, "rows width")),
    "built-in softmax": Work(
        lambda x: x.softmax(-1),
        lambda n: [(n(4096), 4096)],
        op=(builtin_op("softmax"), "rows columns"),
    ),
    "built-in attention": replace(
        WORKS["attention"], op=(builtin_op("attention"), "batch heads length width")
    ),
}


def arguments(work, dtype, scale, has_gradients):
    torch.manual_seed(0)
    return [
        torch.randint(32_000, (shape,))
        if isinstance(shape, int)
        else torch.randn([max(n, 1) for n in shape], dtype=dtype, requires_grad=has_gradients)
        for shape in work.shapes(lambda n: round(n * scale))
    ]


def peer(kernel, reference, args):
    def results(function, given):
        y, leaves = function(*given), [x for x in given if x.requires_grad]
        cotangent = torch.randn(y.shape, generator=torch.manual_seed(1)) if leaves else None
        return [y, *(torch.autograd.grad(y, leaves, cotangent.to(y.dtype)) if leaves else ())]

    doubles = [x.double() if x.is_floating_point() else x for x in args]
    for actual, expected in zip(results(kernel, args), results(reference, doubles), strict=True):
        # No usual tolerance suits all of these, and its size does not change the work.
        torch.testing.assert_close(actual, expected.to(actual.dtype), rtol=1, atol=1e3)


def wrong(kernel, reference, args):
    def skewed(*given):
        return kernel(*given) * 1.05

    try:
        check_kernel(skewed, reference, args)
    except AssertionError:
        return
    raise SystemExit("a wrong kernel passed")


def check_case(work, dtype, scale):
    """Check one case of an op, and return how often that called the kernel."""
    (op, names), calls = work.op, []
    shape = work.shapes(lambda n: round(n * scale))[0]
    sizes = dict(zip(names.split(), shape, strict=True))
    sizes |= {"key_length": sizes["length"]} if "length" in sizes else {}

    def kernel(*given):
        calls.append(None)
        return (work.kernel or work.reference)(*given)

    Case(op.plainest.replace(**sizes), device_named("torch"), dtype=dtype).check(kernel)
    return len(calls)


def measure(side, name, dtype, scale, has_gradients, is_primed=False):
    work, check = WORKS[name], {"peer": peer, "ours": check_kernel, "wrong": wrong}[side]
    is_case = work.op and side == "ours"
    for share in (1 / 256, scale):
        if is_primed:
            # Pages that the small run left on the heap would hide some of the next run's.
            give_back_memory()
        held = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 1024
        args = None if is_case else arguments(work, getattr(torch, dtype), share, has_gradients)
        if is_primed:
            # A virtual machine's first touch of a page costs ten times a later one, and only the
            # large run would need such pages.
            subprocess.run([sys.executable, "-c", "b'1' * 2_400_000_000"], check=True)
        start, calls = resource.getrusage(resource.RUSAGE_SELF), 1
        if is_case:
            calls = check_case(work, dtype, share)
        else:
            check(work.kernel or work.reference, work.reference, args)
    end = resource.getrusage(resource.RUSAGE_SELF)
    seconds = end.ru_utime - start.ru_utime + end.ru_stime - start.ru_stime
    return seconds / calls, end.ru_maxrss - held


def in_a_process(*what):
    command = [sys.executable, __file__, "--measure", json.dumps(what)]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output(command, env=environment))


def rows(scale):
    """Yield each row's title, its two measurements, and its targets for time and memory."""
    for has_gradients in (False, True):
        for name, work in WORKS.items():
            for dtype in () if work.op and has_gradients else ("bfloat16", "float32"):
                what = (name, dtype, scale, has_gradients)
                is_narrow = dtype == "bfloat16" and not work.has_product and name != "loss"
                is_other = has_gradients or not work.is_tuned
                targets = (15, None) if is_other else (3 if is_narrow else 6, 2)
                title = f"{name} {dtype} {'gradients' if has_gradients else 'forward'}"
                yield title, ("ours", *what), ("peer", *what), targets
    for name in ("rms_norm", "loss"):
        large, small = (("ours", name, "float32", x, False, True) for x in (scale, scale / 10))
        yield f"{name} float32, ten times the rows", large, small, (12, 12)
    for dtype in ("bfloat16", "float32"):
        what = ("rms_norm", dtype, scale, False)
        yield f"a wrong rms_norm {dtype}", ("wrong", *what), ("peer", *what), (None, None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-k", default="", help="only the rows whose titles have these words")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to use")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(*json.loads(options.measure))))
        return 0
    print("| Work | Seconds | Peer's | Time | Target | Memory | Target |\n" + "|---" * 7 + "|")
    is_missed = False
    for title, ours, theirs, targets in rows(options.scale):
        if set(options.k.split()) <= set(title.replace(",", "").split()):
            found, base = in_a_process(*ours), in_a_process(*theirs)
            cells = [title, f"{found[0]:.1f}", f"{base[0]:.1f}"]
            for own, other, target in zip(found, base, targets, strict=True):
                misses = target is not None and own > target * other
                cells += [
                    f"{own / other:.1f}×",
                    f"{target}×{', missed' * misses}" if target else "",
                ]
                is_missed |= misses
            print(f"| {' | '.join(cells)} |", flush=True)
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())
