"""One call of each kernel for `_real_kernels.py`, with its project's reference and tolerances.

The references are read from the checkouts. A wrapper only adapts arguments, layouts and dtypes.
No length is a multiple of a block, and each chunked kernel gets more than one chunk.
"""

import ast
import math
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import liger_kernel
import liger_kernel.transformers as liger
import torch
from fla.modules import rotary as fla_rotary
from fla.ops import attn, delta_rule, gla, hgrn, simple_gla
from fla.ops.attn.naive import naive_parallel_attn
from fla.ops.delta_rule.naive import delta_rule_recurrence
from fla.ops.gla.naive import naive_recurrent_gla
from fla.ops.hgrn.naive import naive_recurrent_hgrn
from fla.ops.simple_gla.naive import naive_recurrent_simple_gla
from fla.utils import assert_close
from liger_kernel.transformers.group_norm import LigerGroupNorm
from torch import nn
from torch.nn import functional as F

LIGER_TESTS = Path(liger_kernel.__file__).parents[2] / "test" / "transformers"
IGNORED = -100


@dataclass
class Call:
    kernel: Callable
    reference: Callable
    args: tuple
    assert_close: Callable
    """The project's own comparison of an actual array with an expected one."""
    arithmetic: str | None = None
    overwrites: tuple = ()


def from_tests(op, name, **others):
    """Define `name` as Liger's tests of `op` do. The whole file would need `transformers`."""
    path = LIGER_TESTS / f"test_{op}.py"
    body = [node for node in ast.parse(path.read_text()).body if getattr(node, "name", "") == name]
    names = {"torch": torch, "nn": nn, "F": F, "math": math, "Optional": typing.Optional, **others}
    exec(compile(ast.Module(body, []), path, "exec"), names)
    return names[name]


def allclose(dtype, float32, bfloat16=None, float16=None):
    """Liger's comparison, from its `(atol, rtol)` for each dtype.

    Where it has none for float16, that of bfloat16 is divided by 8, for the three more bits.
    """
    atol, rtol = float32 if dtype == torch.float32 else float16 or [x / 8 for x in bfloat16]
    return partial(torch.testing.assert_close, atol=atol, rtol=rtol, check_dtype=False)


def ratio(limit):
    """flash-linear-attention's comparison: a limit on the relative root mean square error."""
    return lambda actual, expected: assert_close("", expected, actual, limit)


def rounding(dtype):
    """The declaration of a kernel that casts to 16 bits where its reference stays in float32."""
    return "half_intermediates" if dtype == torch.float16 else None


def leaf(x, dtype):
    return x.to(dtype).requires_grad_()


def twins(kernel, reference, dtype, scale=1.0):
    """Give two modules the same random parameters."""
    for parameter in reference.parameters():
        nn.init.normal_(parameter, std=scale)
    kernel.load_state_dict(reference.state_dict())
    return kernel.to(dtype), reference.to(dtype)


def labels(rows, classes):
    return torch.randint(classes, (rows,)).index_fill(0, torch.tensor([1, 6]), IGNORED)


def log_gates(*shape):
    """Gates near 1, so that a state lasts beyond a chunk."""
    return F.logsigmoid(torch.randn(shape)) / 16


def rms_norm(dtype):
    modules = twins(liger.LigerRMSNorm(100), from_tests("rms_norm", "LlamaRMSNorm")(100), dtype)
    x = leaf(torch.randn(130, 100) * torch.logspace(-1, 1, 130)[:, None], dtype)
    theirs = allclose(dtype, (1e-4, 1e-6), (2e-1, 2e-2))
    return Call(*modules, (x,), theirs, overwrites=("cotangent",))


def layer_norm(dtype):
    modules = twins(liger.LigerLayerNorm(100, eps=1e-6), nn.LayerNorm(100, eps=1e-6), dtype)
    x = leaf(torch.randn(9, 100) + torch.linspace(0, 30, 9)[:, None], dtype)
    return Call(*modules, (x,), allclose(dtype, (1e-5, 1e-5), (2e-2, 2e-2)))


def poly_norm(dtype):
    modules = twins(liger.LigerPolyNorm(), from_tests("poly_norm", "NaivePolyNorm")(), dtype)
    theirs = allclose(dtype, (3e-4, 1e-6), (6e-1, 5e-2))
    x = leaf(torch.randn(9, 100), dtype)
    return Call(*modules, (x,), theirs, overwrites=("cotangent",))


def softmax(dtype):
    x = leaf(torch.randn(9, 100) + torch.linspace(0, 100, 9)[:, None], dtype)
    theirs = allclose(dtype, (1e-5, 1e-5), (5e-2, 5e-2))
    return Call(liger.LigerSoftmax(), nn.Softmax(dim=-1), (x,), theirs)


def sparsemax(dtype):
    # Liger tests it in float32 alone, so float16 has the tolerances of its softmax.
    theirs = allclose(dtype, (1e-5, 1e-5), (5e-2, 5e-2))
    reference = from_tests("sparsemax", "torch_sparsemax")
    return Call(liger.LigerSparsemax(), reference, (leaf(torch.randn(9, 100), dtype),), theirs)


def cross_entropy(dtype):
    options = {"lse_square_scale": 1e-4, "label_smoothing": 0.1}
    reference = from_tests("cross_entropy", "CrossEntropyWithZLoss")(**options, dtype=dtype)
    args = leaf(torch.randn(9, 500), dtype), labels(9, 500)
    theirs = allclose(dtype, (1e-8, 1e-6), (1e-8, 5e-2))
    return Call(liger.LigerCrossEntropyLoss(**options), reference, args, theirs, overwrites=(0,))


def fused_linear_cross_entropy(dtype):
    from_file = partial(from_tests, "fused_linear_cross_entropy")
    loss = from_tests("cross_entropy", "CrossEntropyWithZLoss")
    reference = from_file("TorchLMHeadCE", CrossEntropyWithZLoss=loss)(31, 123, dtype)
    kernel = from_file("LigerLMHeadCE", **vars(liger))(31, 123, dtype, accum_dtype=torch.float32)
    args = leaf(torch.randn(19, 31), dtype), labels(19, 123)
    theirs = allclose(dtype, (1e-5, 5e-4), (5e-3, 5e-2))
    return Call(*twins(kernel, reference, dtype, scale=0.3), args, theirs)


def jsd(dtype):
    reference = from_tests("jsd", "JSD", KLDivLoss=nn.KLDivLoss, device="cpu")(0.3, dtype=dtype)
    log_q, log_p = torch.randn(2, 9, 500).log_softmax(-1)
    args = leaf(log_q, dtype), log_p.to(dtype), labels(9, 500)
    theirs = allclose(dtype, (1e-7, 1e-6), float16=(1e-3, 1e-3))
    return Call(liger.LigerJSD(0.3), reference, args, theirs)


def kl_div(dtype):
    def reference(log_q, p):
        return F.kl_div(log_q.float(), p.float(), reduction="batchmean")

    log_q, log_p = torch.randn(2, 9, 500).log_softmax(-1)
    args = leaf(log_q, dtype), log_p.exp().to(dtype)
    theirs = allclose(dtype, (1e-8, 1e-6), float16=(1e-3, 1e-3))
    return Call(liger.LigerKLDIVLoss(reduction="batchmean"), reference, args, theirs)


def fused_recurrent_hgrn(dtype):
    def reference(x, g, initial_state):
        y, state = naive_recurrent_hgrn(x, g, initial_state, output_final_state=True)
        return y, state.to(dtype)

    args = torch.randn(2, 70, 20), log_gates(2, 70, 20), torch.randn(2, 20)
    kernel = partial(hgrn.fused_recurrent_hgrn, output_final_state=True)
    return Call(kernel, reference, tuple(leaf(x, dtype) for x in args), ratio(0.005))


def gated(kernel, reference, gates, dtype, arithmetic=None):
    """A call of linear attention with gates, from one state to another."""

    def with_states(function):
        return lambda q, k, v, g, state: function(
            q, k, v, g, initial_state=state, output_final_state=True
        )

    q, k, v = (leaf(torch.randn(*gates.shape[:3], 12), dtype) for _ in range(3))
    state = torch.randn(len(gates), gates.shape[2], 12, 12, requires_grad=True)
    args = q, k, v, gates.requires_grad_(), state
    return Call(with_states(kernel), with_states(reference), args, ratio(0.005), arithmetic)


def fused_recurrent_gla(dtype):
    gates = log_gates(1, 20, 2, 12).to(dtype)
    return gated(gla.fused_recurrent_gla, naive_recurrent_gla, gates, dtype)


def chunk_gla(dtype):
    gates = log_gates(1, 70, 1, 12).to(dtype)
    return gated(gla.chunk_gla, naive_recurrent_gla, gates, dtype, rounding(dtype))


def chunk_simple_gla(dtype):
    gates = log_gates(1, 70, 2)
    return gated(
        simple_gla.chunk_simple_gla, naive_recurrent_simple_gla, gates, dtype, rounding(dtype)
    )


def fused_recurrent_delta_rule(dtype):
    def reference(q, k, v, beta, state):
        y, state = delta_rule_recurrence(*(x.transpose(1, 2) for x in (q, k, v, beta)), state)
        return y.transpose(1, 2), state

    def kernel(q, k, v, beta, state):
        return delta_rule.fused_recurrent_delta_rule(
            q, k, v, beta, initial_state=state, output_final_state=True
        )

    q, k, v = torch.randn(3, 1, 20, 2, 12)
    args = (leaf(x, dtype) for x in (q, F.normalize(k, dim=-1), v, torch.rand(1, 20, 2)))
    state = torch.randn(1, 2, 12, 12, requires_grad=True)
    return Call(kernel, reference, (*args, state), ratio(0.006), rounding(dtype))


def parallel_attn(dtype):
    def reference(q, k, v):
        return naive_parallel_attn(q.float(), k.float(), v.float())[0].to(dtype)

    args = tuple(leaf(torch.randn(1, 70, heads, 20), dtype) for heads in (4, 2, 2))
    return Call(attn.parallel_attn, reference, args, ratio(0.005), rounding(dtype))


def rotary(dtype):
    def reference(x, cos, sin):
        return fla_rotary.rotary_embedding_ref(x.float(), cos, sin).to(dtype)

    angles = torch.outer(torch.arange(19.0), torch.logspace(0, -4, 10))
    args = leaf(torch.randn(1, 19, 2, 20), dtype), angles.cos().to(dtype), angles.sin().to(dtype)
    return Call(fla_rotary.rotary_embedding, reference, args, ratio(1e-5))


def group_norm_far_from_zero(dtype):
    modules = twins(LigerGroupNorm(6, 3, eps=1e-6), nn.GroupNorm(3, 6, eps=1e-6), dtype)
    x = leaf(torch.randn(2, 6, 50) + 100, dtype)
    return Call(*modules, (x,), allclose(dtype, (1e-4, 1e-4)))


def cross_entropy_of_transposed_logits(dtype):
    args = leaf(torch.randn(500, 9).T, dtype), labels(9, 500)
    modules = liger.LigerCrossEntropyLoss(), nn.CrossEntropyLoss()
    return Call(*modules, args, allclose(dtype, (1e-8, 1e-6)), overwrites=(0,))


RIGHT = [
    *(rms_norm, layer_norm, poly_norm, softmax, sparsemax),
    *(cross_entropy, fused_linear_cross_entropy, jsd, kl_div),
    *(fused_recurrent_hgrn, fused_recurrent_gla, chunk_gla, chunk_simple_gla),
    *(fused_recurrent_delta_rule, parallel_attn, rotary),
]
# These are wrong as released.
FAULTY = [group_norm_far_from_zero, cross_entropy_of_transposed_logits]
