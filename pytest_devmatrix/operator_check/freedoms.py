"""The calls that have several right answers, among which PyTorch lets a device choose."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from ..judge.front_ends.torch.operator import is_inexact, name_of, tensors_in
from .references import written

_SCATTERING = ("index_copy", "index_put", "_index_put_impl", "put", "scatter")
_ALONG_AN_AXIS = ("kthvalue", "median", "mode", "nanmedian", "sort", "topk")
_POOLED_AXES = {
    "adaptive_max_pool2d": 2,
    "adaptive_max_pool3d": 3,
    "max_pool2d_with_indices": 2,
    "max_pool3d_with_indices": 3,
}


def without_choices(
    op: Any, arguments: Mapping[str, Any], results: dict[str, Any]
) -> dict[str, Any]:
    """Return the results that every right kernel agrees on.

    Among equal elements these operators may give any one's index, so `require_positions` judges
    the indices. An unsorted ``topk`` may choose its order too.
    """
    if not _may_break_ties(op, arguments, results):
        return results
    (name, values), _ = results.items()
    if not arguments.get("sorted", True) and values.ndim:
        values = values.sort(dim=arguments["dim"], descending=arguments["largest"]).values
    return {name: values}


def _may_break_ties(op: Any, arguments: Mapping[str, Any], results: Mapping[str, Any]) -> bool:
    has_indices = len(results) == 2 and name_of(op) in (*_ALONG_AN_AXIS, *_POOLED_AXES)
    return has_indices and not arguments.get("stable")


def require_positions(op: Any, arguments: Mapping[str, Any], results: Mapping[str, Any]) -> None:
    """Assert that the indices, if a device may choose them, say where its values came from."""
    if not _may_break_ties(op, arguments, results):
        return
    (_, values), (name, indices) = results.items()
    x, axis = arguments["self"], arguments.get("dim", -1)
    if (indices.shape, indices.dtype) != (values.shape, torch.int64):
        raise AssertionError(f"{name} should be int64{list(values.shape)}")
    if pooled := _POOLED_AXES.get(name_of(op)):
        x, values, indices = (y.flatten(-pooled) for y in (x, values, indices))
    elif values.ndim < x.ndim:
        values, indices = values.unsqueeze(axis), indices.unsqueeze(axis)
    x, values, indices = torch.atleast_1d(x, values, indices)
    inside = indices.clamp(0, x.shape[axis] - 1)
    found = x.gather(axis, inside)
    is_right = (inside == indices) & ((found == values) | (found.isnan() & values.isnan()))
    if count := int((~is_right).sum()):
        raise AssertionError(
            f"{name}: {count:,} of {indices.numel():,} indices do not lead to the value returned"
        )
    if not pooled and not indices.sort(dim=axis).values.diff(dim=axis).all():
        raise AssertionError(f"{name}: one element's index is given twice")


def why_undefined(op: Any, arguments: Mapping[str, Any]) -> str | None:
    """Return why PyTorch leaves the result of this call open, if it does."""
    targets = [*map(id, tensors_in([*written(op, arguments).values()]))]
    if len(set(targets)) < len(targets) or _scatters_twice(op, arguments):
        return "writes twice to one element"
    if name_of(op) in ("_to_copy", "copy", "copy_"):
        dtype = arguments.get("dtype") or arguments["self"].dtype
        if _overflows(arguments.get("src", arguments["self"]), dtype):
            return "casts a number that the integer cannot hold"
    if "upsample_nearest" in name_of(op) and _depends_on_precision(op, arguments):
        return "rounding chooses the nearest element"
    return None


def _depends_on_precision(op: Any, arguments: Mapping[str, Any]) -> bool:
    """Whether the CPU moves elements to other places in float32 than in float64."""
    name, x = next(iter(arguments.items()))
    # Sums of such small whole numbers are exact.
    numbered = torch.arange(x.numel()).remainder(251).view(x.shape)
    inputs = {key: value for key, value in arguments.items() if not torch.is_tensor(value)}
    single, double = (
        op.overloadpacket(**{name: y}, **inputs) for y in (numbered.float(), numbered.double())
    )
    return not torch.equal(single.double(), double)


def _overflows(x: Any, dtype: Any) -> bool:
    """Whether a floating tensor is cast to integers beyond their range. Some devices saturate."""
    if not x.is_floating_point() or dtype == torch.bool or is_inexact(dtype):
        return False
    whole, limits = x.double().trunc(), torch.iinfo(dtype)
    return not ((whole >= float(limits.min)) & (whole < float(limits.max + 1))).all()


def _scatters_twice(op: Any, arguments: Mapping[str, Any]) -> bool:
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
