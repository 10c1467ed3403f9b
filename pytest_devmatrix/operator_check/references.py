"""What an operator's results must be, and which of them are the device's own business."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import torch

from ..judge.front_ends.torch import rewrites
from ..judge.front_ends.torch.operator import map_tensors, name_of, tensors_in
from .findings import NotJudgedError

_PYTORCH_S = ("aten", "prims")

# These return their first few results for the caller. The others are for their own backward
# operator, and each device fills them in its own way.
_PUBLIC_RESULTS = {
    "_ctc_loss": 1,
    "_embedding_bag": 1,
    "_embedding_bag_forward_only": 1,
    "_batch_norm_no_update": 1,
    "_batch_norm_with_update": 3,
    "cudnn_batch_norm": 3,
    "log_sigmoid_forward": 1,
}
_SCATTERING = ("index_copy", "index_put", "_index_put_impl", "put", "scatter")


def has_kernel(op: Any, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


def _is_attention(op: Any) -> bool:
    """Whether it is one of the operators behind ``scaled_dot_product_attention`` on a device."""
    name = name_of(op)
    is_fused = name.startswith("_scaled_dot_product") and "_for_" not in name
    return is_fused and op._overloadname == "default"


def require_reference(op: Any, arguments: Mapping[str, Any], platform: str) -> None:
    """Refuse a call that the CPU cannot, or must not, make again."""
    if "c10d" in op.namespace:
        raise NotJudgedError("needs other processes")
    # A kernel for all devices may be meant for one of them, and crash on the CPU's memory.
    if op.namespace not in _PYTORCH_S and platform != "cpu" and not has_kernel(op, "CPU"):
        raise NotJudgedError("custom, with no CPU kernel")
    is_seeded = torch.Tag.nondeterministic_seeded in op.tags
    if arguments.get("dropout_p", is_seeded) and arguments.get("training", True):
        raise NotJudgedError("random")
    if name_of(op).endswith("dist_backward") and arguments["p"] == math.inf:
        raise NotJudgedError("compares with a rounded result")


def written(op: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that the schema says the operator writes to."""
    listed = (x.name for x in op._schema.arguments if x.alias_info and x.alias_info.is_write)
    return {name: arguments.get(name) for name in listed}


def results_of(op: Any, returned: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Name the tensors and numbers that a call returned, and then those that it wrote to."""
    schemas = op._schema.returns
    parts = [returned] if len(schemas) == 1 else returned or ()
    count = 1 if _is_attention(op) and "backward" not in name_of(op) else None
    named = {
        schema.name or ("result" if len(schemas) == 1 else f"result[{place}]"): value
        for place, (schema, value) in enumerate(zip(schemas, parts, strict=False))
        if not (schema.alias_info and schema.alias_info.is_write)
    }
    changed = written(op, arguments)
    if count := _PUBLIC_RESULTS.get(name_of(op), count):
        named, changed = (dict([*each.items()][:count]) for each in (named, changed))
    return {
        f"{name}[{place}]" if isinstance(value, list | tuple) else name: x
        for name, value in {**named, **changed}.items()
        for place, x in enumerate(value if isinstance(value, list | tuple) else [value])
        if isinstance(x, torch.Tensor | int | float | complex)
    }


def reference(op: Any, /, **arguments: Any) -> dict[str, Any]:
    """Call the operator on tensors on the CPU, and return its results by name."""
    for name, value in written(op, arguments).items():
        arguments[name] = map_tensors(torch.clone, value)
    if _is_attention(op):
        return results_of(op, _attention(name_of(op), **arguments), arguments)
    if name_of(op) in ("_fused_adam_", "_fused_adamw_"):
        _adam(is_decoupled=name_of(op) == "_fused_adamw_", **arguments)
        return results_of(op, None, arguments)
    rewrites.TAKEN_WHOLE.add(op)
    try:
        return results_of(op, op(**arguments), arguments)
    finally:
        rewrites.TAKEN_WHOLE.remove(op)


def _adam(*, is_decoupled: bool, lr: Any, beta1: float, beta2: float, **given: Any) -> None:
    """Take one step in place. A kernel computes in float32 at least."""
    if given["found_inf"] is not None and given["found_inf"]:
        return
    lists = (given[key] for key in ("self", "grads", "exp_avgs", "exp_avg_sqs"))
    for place, stored in enumerate(zip(*lists, strict=True)):
        x, g, mean, square = (y.to(torch.promote_types(y.dtype, torch.float32)) for y in stored)
        if given["grad_scale"] is not None:
            stored[1].copy_(g := g / given["grad_scale"])
        g, decay, step = -g if given["maximize"] else g, given["weight_decay"], given["state_steps"]
        x, g = (x - lr * decay * x, g) if is_decoupled else (x, g + decay * x)
        mean, square = beta1 * mean + (1 - beta1) * g, beta2 * square + (1 - beta2) * g * g
        largest = square
        if given["amsgrad"]:
            largest = square.maximum(given["max_exp_avg_sqs"][place])
            given["max_exp_avg_sqs"][place].copy_(largest)
        size = (largest / (1 - beta2 ** step[place])).sqrt() + given["eps"]
        x = x - lr / (1 - beta1 ** step[place]) * mean / size
        for target, y in zip((stored[0], *stored[2:]), (x, mean, square), strict=True):
            target.copy_(y)


def in_order(op: Any, arguments: Mapping[str, Any], results: dict[str, Any]) -> dict[str, Any]:
    """Return the results in the reference's order, where the operator may choose its own."""
    if name_of(op) != "topk" or arguments["sorted"] or not arguments["self"].ndim:
        return results
    order = results["values"].argsort(dim=arguments["dim"], descending=arguments["largest"])
    return {name: y.gather(arguments["dim"], order) for name, y in results.items()}


def _attention(name: str, query: Any, key: Any, value: Any, **arguments: Any) -> Any:
    """Each device saves the forward pass in its own way, so the gradient computes that anew."""
    options = {key: arguments[key] for key in ("is_causal", "scale")}
    options["attn_mask"] = arguments.get("attn_bias")
    if "flash" in name and options["is_causal"] and query.shape[-2] != key.shape[-2]:
        # FlashAttention lets the last query see the last key.
        shape, shift = (query.shape[-2], key.shape[-2]), key.shape[-2] - query.shape[-2]
        options |= {"is_causal": False, "attn_mask": torch.ones(shape).tril(shift).log()}
    result, logsumexp = rewrites.attention(query, key, value, **options)
    if "backward" not in name:
        return (result,)
    cotangent = arguments.get("grad_out", arguments.get("grad_out_"))
    given = (cotangent, query, key, value, result, logsumexp)
    return rewrites.attention_gradients(*given, **options)


def is_left_to_chance(op: Any, arguments: Mapping[str, Any]) -> bool:
    """Whether the call writes twice to one element, so that a device may keep either value."""
    name = name_of(op).removesuffix("_")
    if name not in _SCATTERING or arguments.get("accumulate") or arguments.get("reduce"):
        return False
    key = next(key for key in ("values", "source", "src", "value") if key in arguments)
    if not torch.is_tensor(source := arguments[key]):
        return False
    numbered = torch.arange(1.0, source.numel() + 1, dtype=torch.float64).view(source.shape)
    given = {**arguments, "self": torch.zeros(arguments["self"].shape).double(), key: numbered}
    given |= {"out": given["self"].clone()} if "out" in given else {}
    (landed,) = tensors_in(op(**given))
    count = arguments["index"].numel() if name == "scatter" else source.numel()
    return bool(len(landed[landed != 0].unique()) < count)
