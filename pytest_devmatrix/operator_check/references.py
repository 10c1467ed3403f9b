"""What an operator's results must be, and which of them are the device's own business."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import torch

from ..judge.front_ends.torch import rewrites
from ..judge.front_ends.torch.operator import map_tensors, name_of
from .findings import NotJudgedError
from .optimizers import STEPS

_PYTORCH_S = ("aten", "prims")
_MEAN = 1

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


def is_custom(op: Any) -> bool:
    return op.namespace not in _PYTORCH_S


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
    if is_custom(op) and platform != "cpu" and not has_kernel(op, "CPU"):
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


def _public_results(op: Any, arguments: Mapping[str, Any]) -> int | None:
    """Return how many of the call's first results are for the caller, or ``None`` for all."""
    name = name_of(op)
    if _is_attention(op) and "backward" not in name:
        return 1
    if name in ("nll_loss_forward", "nll_loss2d_forward") and arguments["reduction"] != _MEAN:
        # Only the gradient of a mean reads the total weight.
        return 1
    return _PUBLIC_RESULTS.get(name)


def returned_names(op: Any) -> list[str]:
    names = [schema.name for schema in op._schema.returns]
    if names == [""]:
        return ["result"]
    return [name or f"result[{place}]" for place, name in enumerate(names)]


def results_of(op: Any, returned: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Name the tensors and numbers that a call returned, and then those that it wrote to."""
    schemas = op._schema.returns
    parts = [returned] if len(schemas) == 1 else returned or ()
    named = {
        name: value
        for name, schema, value in zip(returned_names(op), schemas, parts, strict=False)
        if not (schema.alias_info and schema.alias_info.is_write)
    }
    changed = written(op, arguments)
    if count := _public_results(op, arguments):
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
    if step := STEPS.get(name_of(op)):
        step(**arguments)
        return results_of(op, None, arguments)
    arguments |= _saved_anew(name_of(op), arguments)
    rewrites.TAKEN_WHOLE.add(op)
    try:
        return results_of(op, op(**arguments), arguments)
    finally:
        rewrites.TAKEN_WHOLE.remove(op)


def _saved_anew(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the CPU's own values for the arguments that a forward call has kept for this one.

    Nothing has judged the device's, which may be wrong or in another layout.
    """
    if name == "_ctc_loss_backward":
        keys = ("log_probs", "targets", "input_lengths", "target_lengths", "blank")
        loss, table = torch.ops.aten._ctc_loss(*(given[key] for key in keys))
        return {"neg_log_likelihood": loss, "log_alpha": table}
    if name == "_embedding_bag_backward":
        # Only the last offset can be one that starts no bag.
        indices, starts = given["indices"], given["offsets"][: len(given["grad"])]
        places = torch.arange(len(indices), dtype=starts.dtype)
        bags = torch.searchsorted(starts, places, right=True).to(starts.dtype) - 1
        counted = (indices != given["padding_idx"]).to(starts.dtype)
        sizes = torch.zeros_like(starts).index_add(0, bags, counted)
        return {"offset2bag": bags, "bag_size": sizes}
    return {}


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
