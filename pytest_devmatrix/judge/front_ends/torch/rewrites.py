"""Operators as simpler ones: by PyTorch's decompositions, or by ours where it has none that fits.

Ours hold a value in 16 bits wherever the operator's kernels do.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial, reduce
from typing import Any

import torch
from torch._decomp import decomposition_table

from ..primitives import MOST_STORED_SUMS
from .operator import arguments_of, is_inexact, name_of, tensors_in

aten = torch.ops.aten
Rewrite = Callable[..., Any]

# Its decomposition has jumps that cancel one another, which noise would take one by one.
_KEPT_WHOLE = frozenset(("grid_sampler_2d",))
TAKEN_WHOLE: set[Any] = set()
"""The custom operators that are, for the moment, their own reference: their kernel in float64."""
_KEYWORDS = ("alpha", "dtype", "memory_format", "value")
_ON_EACH: Mapping[str, Rewrite] = {
    "copy": lambda x, source, _: torch.empty_like(x).copy_(source),
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": torch.linalg.vector_norm,
    "powsum": lambda x, power, dtype=None: (
        _computing(x).abs().pow(power).sum().to(dtype or x.dtype)
    ),
    "zero": torch.zeros_like,
}
_REDUCING = frozenset(("cumprod", "cumsum", "prod", "sum"))


def find(op: Any, arguments: Mapping[str, Any]) -> Rewrite | None:
    """Return our rewrite of a call, which takes the arguments by name."""
    name = name_of(op)
    if op._schema.is_mutable:
        return None
    if name.startswith("_foreach_"):
        return partial(_for_each, name.removeprefix("_foreach_"))
    if casts := _implied_casts(name, arguments):
        return partial(_after_casts, op, casts)
    if name == "convolution" and arguments["bias"] is not None:
        return _convolution
    if name == "embedding_dense_backward" and arguments["scale_grad_by_freq"]:
        return _embedding_backward
    if name == "convolution_backward":
        mask = list(arguments["output_mask"])
        if mask[2] or sum(mask) > 1:
            return _convolution_backward
        is_in_parts = mask[1] and _has_few_half_rows(arguments["input"], len(arguments["input"]))
        return _weight_gradient if is_in_parts else None
    return None if arguments.get("dropout_p") else _REWRITES.get(name)


def _implied_casts(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the operands that the operator rounds before it starts, with their new dtypes."""
    x, other, dtype = (arguments.get(key, ()) for key in ("self", "other", "dtype"))
    if name in _REDUCING and dtype and is_inexact(x.dtype):
        return {"self": dtype} if torch.promote_types(x.dtype, dtype) != dtype else {}
    if name in ("add", "sub") and torch.is_tensor(x) and torch.is_tensor(other):
        # A scalar tensor takes the dtype of the other operand, even if that is narrower.
        dtype, operands = torch.result_type(x, other), {"self": x, "other": other}
        wider = (k for k, y in operands.items() if is_inexact(y.dtype) and y.dtype != dtype)
        return dict.fromkeys(wider, dtype) if dtype.itemsize == 2 else {}
    return {}


def _for_each(name: str, /, **arguments: Any) -> list[Any]:
    """Apply a function to the tensors at each place of some lists, as optimizers do."""
    if "addc" in name and (factors := arguments.pop("scalars", None)) is not None:
        arguments["value"] = factors.tolist() if torch.is_tensor(factors) else factors
    function = _ON_EACH.get(name) or getattr(torch, name)
    count = max(len(x) for x in arguments.values() if isinstance(x, list | tuple))
    results = []
    for place in range(count):
        given = {k: x[place] if isinstance(x, list | tuple) else x for k, x in arguments.items()}
        options = {key: given.pop(key) for key in _KEYWORDS if key in given}
        results.append(function(*given.values(), **options))
    return results


def _after_casts(op: Any, casts: Mapping[str, Any], /, **arguments: Any) -> Any:
    return op(**{**arguments, **{key: arguments[key].to(dtype) for key, dtype in casts.items()}})


def decompositions(op: Any) -> Iterator[Rewrite]:
    """Yield the ways to spell an operator with others. One may return ``NotImplemented``."""
    if op._schema.is_mutable and (functional := _functional(op)):
        yield partial(_in_place, op, functional)
    if op in decomposition_table and name_of(op) not in _KEPT_WHOLE:
        yield decomposition_table[op]


@cache
def composite(op: Any) -> Rewrite | None:
    """Return the operator's kernel, if all that it does is to call other operators.

    Autograd has mostly replaced such an operator by those, but not inside another operator.
    """
    key = torch._C.DispatchKey
    has = partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    is_composite = has(key.CompositeImplicitAutograd) and not has(key.CPU)
    return partial(op._op_dk, key.CompositeImplicitAutograd) if is_composite else None


@cache
def _functional(op: Any) -> Any:
    """Return the operator that makes a new tensor where this one writes into a given one."""

    def signature(each: Any) -> list[tuple[str, str]]:
        return [(x.name, str(x.type)) for x in each._schema.arguments if not x.is_out]

    name, wanted = op.overloadpacket.__name__, signature(op)
    name = f"__{name[3:]}" if name.startswith("__i") else name.removesuffix("_")
    packet = getattr(getattr(torch.ops, op.namespace), name, None)
    overloads = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    fitting = (
        each
        for each in overloads
        if not each._schema.is_mutable and signature(each)[: len(wanted)] == wanted
    )
    return min(fitting, key=lambda each: len(signature(each)), default=None)


def _in_place(op: Any, functional: Any, *args: Any, **kwargs: Any) -> Any:
    arguments = arguments_of(op, args, kwargs)
    outs = [arguments.pop(x.name) for x in op._schema.arguments if x.is_out]
    if outs and any(x.name == "dtype" for x in functional._schema.arguments):
        arguments["dtype"] = arguments.get("dtype") or outs[0].dtype
    targets = outs or args[:1]
    for target, y in zip(tensors_in(targets), tensors_in(functional(**arguments)), strict=True):
        (target.resize_(y.shape) if outs and target.shape != y.shape else target).copy_(y)
    returned = tuple(targets[: len(op._schema.returns)])
    return returned if len(returned) > 1 else next(iter(returned), None)


def _computing(x: Any) -> Any:
    """Return `x` in the dtype that kernels compute in."""
    return x.float() if x.element_size() < 4 else x


def _convolution(bias: Any, **arguments: Any) -> Any:
    result = aten.convolution(bias=None, **arguments)
    return result + _by_channel(bias, result)


def _convolution_backward(grad_output: Any, output_mask: Any, **arguments: Any) -> Any:
    def gradient(index: int) -> Any:
        if index == 2:
            return grad_output.sum([0, *range(2, grad_output.ndim)])
        mask = [index == 0, index == 1, False]
        return aten.convolution_backward(grad_output, output_mask=mask, **arguments)[index]

    return tuple(gradient(index) if wanted else None for index, wanted in enumerate(output_mask))


def _has_few_half_rows(x: Any, rows: int) -> bool:
    return bool(x.element_size() == 2 and 1 < rows <= MOST_STORED_SUMS)


def _weight_gradient(grad_output: Any, input: Any, **arguments: Any) -> Any:
    """The CPU's kernel adds one item of the batch at a time, in the input's dtype."""
    items = zip(grad_output.split(1), input.split(1), strict=True)
    parts = (aten.convolution_backward(g, x, **arguments)[1] for g, x in items)
    return None, reduce(torch.add, parts), None


def _embedding_backward(grad_output: Any, indices: Any, **arguments: Any) -> Any:
    """The CPU's kernel scales each term by a factor in the gradient's dtype before it adds it."""
    counts = indices.flatten().bincount()[indices]
    scaled = grad_output * counts.double().reciprocal().to(grad_output.dtype)[..., None]
    return aten.embedding_dense_backward(
        scaled, indices, **{**arguments, "scale_grad_by_freq": False}
    )


def _batch_norm(
    input: Any,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    """The CPU's kernel stores the statistics in the parameters' dtype, and then uses them."""
    stored = next(x for x in (weight, running_mean, input) if x is not None).dtype
    x, axes = _computing(input), [0, *range(2, input.ndim)]
    if training:
        count = x.numel() // x.shape[1]
        mean = x.mean(axes).to(stored)
        variance = (x - _by_channel(mean, x)).square().sum(axes).to(stored) / count
        for running, new in (
            (running_mean, mean),
            (running_var, variance * (count / (count - 1) if count > 1 else math.nan)),
        ):
            if running is not None:
                running.copy_(momentum * new + (1 - momentum) * running)
    else:
        mean, variance = running_mean, running_var
    scale = (_computing(variance) + eps).rsqrt().to(stored)
    y = (x - _by_channel(mean, x)) * _by_channel(scale, x)
    y = y if weight is None else y * _by_channel(weight, x)
    y = y if bias is None else y + _by_channel(bias, x)
    return y.to(input.dtype), *((mean, scale) if training else (mean.new_empty(0),) * 2)


def _layer_norm_backward(
    grad_out: Any, input: Any, mean: Any, rstd: Any, output_mask: Any, **arguments: Any
) -> Any:
    """The CPU's kernel adds each row to the parameters' gradients in the input's dtype."""
    given = {"grad_out": grad_out, "input": input, "mean": mean, "rstd": rstd, **arguments}
    backward = decomposition_table[aten.native_layer_norm_backward.default]
    if not _has_few_half_rows(input, mean.numel()):
        return backward(**given, output_mask=output_mask)

    def over_rows(terms: Any, like: Any) -> Any:
        terms = terms.to(input.dtype).reshape(mean.numel(), -1)
        first = torch.zeros(terms.shape, dtype=torch.int64)
        return torch.zeros_like(terms[:1]).scatter_add(0, first, terms).view(like.shape).to(like)

    normalised = (_computing(input) - mean) * rstd
    return (
        backward(**given, output_mask=[output_mask[0], False, False])[0],
        over_rows(grad_out * normalised, arguments["weight"]) if output_mask[1] else None,
        over_rows(grad_out, arguments["bias"]) if output_mask[2] else None,
    )


def _by_channel(values: Any, x: Any) -> Any:
    return values.view(-1, *[1] * (x.ndim - 2))


def _scores(query: Any, key: Any, is_causal: bool, attn_mask: Any, scale: float) -> Any:
    scores = _computing(query) @ _for_each_head(key, query).mT * scale
    if is_causal:
        is_seen = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
        scores = scores.masked_fill(~is_seen, -math.inf)
    return scores if attn_mask is None else scores + attn_mask


def _for_each_head(x: Any, query: Any) -> Any:
    groups = query.shape[1] // x.shape[1]
    return _computing(x if groups == 1 else x.repeat_interleave(groups, 1))


def attention(
    query: Any, key: Any, value: Any, is_causal: bool, attn_mask: Any, scale: Any, **_: Any
) -> Any:
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    scores = _scores(query, key, is_causal, attn_mask, scale)
    top = scores.amax(-1, keepdim=True)
    # A row that sees no key gives zeros.
    is_blind = top == -math.inf
    weights = (scores - (top := top.masked_fill(is_blind, 0))).exp()
    total = weights.sum(-1, keepdim=True).masked_fill(is_blind, 1)
    result = _computing(weights.to(query.dtype)) @ _for_each_head(value, query) / total
    like = torch.empty_like(query) if value.shape[-1] == query.shape[-1] else None
    result = result.to(query.dtype) if like is None else like.copy_(result)
    return result, (top + total.log()).squeeze(-1)


def attention_gradients(
    grad_out: Any,
    query: Any,
    key: Any,
    value: Any,
    out: Any,
    logsumexp: Any,
    is_causal: bool,
    attn_mask: Any,
    scale: Any,
    **_: Any,
) -> Any:
    """Return the gradients of the query, the key, the value and the mask."""

    def held(x: Any) -> Any:
        return _computing(x.to(query.dtype))

    def shared(gradient: Any) -> Any:
        if key.shape[1] != query.shape[1]:
            gradient = gradient.to(query.dtype).unflatten(1, (key.shape[1], -1)).sum(2)
        return gradient.to(query.dtype)

    scale, cotangent = query.shape[-1] ** -0.5 if scale is None else scale, _computing(grad_out)
    weights = (_scores(query, key, is_causal, attn_mask, scale) - logsumexp[..., None]).exp()
    mean = (cotangent * _computing(out)).sum(-1, keepdim=True)
    d_scores = held(weights * (cotangent @ _for_each_head(value, query).mT - mean))
    return (
        (d_scores @ _for_each_head(key, query) * scale).to(query.dtype),
        shared(d_scores.mT @ _computing(query) * scale),
        shared(held(weights).mT @ cotangent),
        None if attn_mask is None else d_scores.sum_to_size(attn_mask.shape).to(query.dtype),
    )


def _scaled_mm(
    self: Any, mat2: Any, scale_a: Any, scale_b: Any, bias: Any, out_dtype: Any, **_: Any
) -> Any:
    product = self.float() @ mat2.float() * scale_a * scale_b
    return (product if bias is None else product + bias).to(out_dtype or self.dtype)


def _slice_backward(grad_output: Any, input_sizes: Any, **where: Any) -> Any:
    gradient = grad_output.new_zeros(input_sizes)
    (aten.select if "index" in where else aten.slice)(gradient, **where).copy_(grad_output)
    return gradient


_REWRITES: Mapping[str, Rewrite] = {
    "_efficientzerotensor": aten.zeros,
    "_scaled_dot_product_flash_attention_for_cpu": attention,
    "_scaled_dot_product_flash_attention_for_cpu_backward": lambda **x: attention_gradients(**x)[
        :3
    ],
    "_scaled_mm": _scaled_mm,
    "copy": lambda self, src, **_: torch.empty_like(self).copy_(src),
    "equal": lambda self, other: self.shape == other.shape and bool((self == other).all()),
    "native_batch_norm": _batch_norm,
    "native_layer_norm_backward": _layer_norm_backward,
    "rsub": lambda self, other, alpha=1: aten.add(-(self if alpha == 1 else self * alpha), other),
    "select_backward": _slice_backward,
    "slice_backward": _slice_backward,
}
