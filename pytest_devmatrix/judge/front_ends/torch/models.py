"""The kind of each of PyTorch's primitives. An operator that is not listed here is decomposed."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import torch

from ....core.dtypes import GROUPS
from ...noise import kinds
from ...noise.array import Computation, Noisy, exact_of, is_discrete
from ...noise.kinds import Call, Kind
from ...roundoff import ROUNDOFF
from ..casts import Model, cast
from ..memory import Place
from ..primitives import stored_additions
from .formulas import FORMULAS, ORDERINGS
from .operator import Operator, name_of, tensor_of, widened


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


UNWRITTEN = _names("empty empty_like empty_permuted empty_strided new_empty new_empty_strided")
_FILLED = _names("full_like new_full new_ones new_zeros ones_like zeros_like")
_EXACT_POINTWISE = _names(
    """abs bitwise_and bitwise_not bitwise_or bitwise_xor clamp clamp_max clamp_min complex
    conj_physical _conj_physical copysign fmax fmin hardtanh isinf isnan isneginf isposinf
    logical_and logical_not logical_or logical_xor masked_fill maximum minimum neg relu where"""
)
_EXACT = _FILLED | _names(
    """_unique2 all amax amin any as_strided_scatter cat clone constant_pad_nd embedding eye fill
    flip full gather im2col index index_fill index_put index_select masked_scatter masked_select max
    median min nanmedian nonzero ones reflection_pad1d reflection_pad2d reflection_pad3d repeat
    repeat_interleave replication_pad1d replication_pad2d replication_pad3d roll scalar_tensor
    scatter scatter_reduce stack take tril triu unique_consecutive unique_dim upsample_nearest1d
    upsample_nearest2d upsample_nearest3d zeros"""
)
_CHOOSING = _names(
    """adaptive_max_pool2d adaptive_max_pool3d bucketize cummax cummin fractional_max_pool2d
    fractional_max_pool3d kthvalue max_pool2d_with_indices max_pool3d_with_indices mode
    searchsorted"""
)
# The names that the error model knows the functions by, where they are not PyTorch's.
_POINTWISE = {
    **{name: name for name in _names("cos cosh erf exp exp2 expm1 log log10 log1p log2 sin")},
    **{name: name for name in _names("sinh tan tanh")},
    "lgamma": "gammaln",
    "digamma": "psi",
    "special_ndtr": "ndtr",
    "angle": "arctan2",
}
_LINEAR = _names(
    """_adaptive_avg_pool2d _adaptive_avg_pool3d avg_pool2d avg_pool3d convolution cumsum dot mv"""
)
# PyTorch adds these up in memory of the result's dtype, one term or one tap at a time.
_ADDED_IN_PLACE = _names(
    """_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward adaptive_max_pool2d_backward
    adaptive_max_pool3d_backward avg_pool2d_backward avg_pool3d_backward col2im convolution_backward
    embedding_dense_backward max_pool2d_with_indices_backward max_pool3d_with_indices_backward
    scatter_add unfold_backward"""
)
_GATHERING = _names(
    """_ctc_loss _ctc_loss_backward _embedding_bag _embedding_bag_dense_backward
    _embedding_bag_forward_only bincount index_reduce scatter_reduce segment_reduce"""
)
_ON_MATRICES = ("linalg_", "cholesky", "ormqr", "triangular_solve")
_FREE_SIGNS = {"_linalg_eigh": {1: -1}, "linalg_eig": {1: -1}, "_linalg_svd": {0: -1, 2: -2}}
_PRIMITIVES = frozenset().union(
    *(UNWRITTEN, _EXACT_POINTWISE, _EXACT, _CHOOSING, _POINTWISE, _LINEAR, _ADDED_IN_PLACE),
    *(FORMULAS, ORDERINGS, ("_to_copy", "arange")),
)


def is_primitive(op: Any) -> bool:
    return name_of(op) in _PRIMITIVES and not op._schema.is_mutable


def unread(op: Any, arguments: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the arguments of which the operator uses only the shape."""
    name = name_of(op)
    if name == "convolution_backward":
        return ("input",) if arguments["output_mask"][0] else ("weight",)
    is_pool = name in _ADDED_IN_PLACE and "pool" in name
    return ("self",) if is_pool or name in _FILLED or name in UNWRITTEN else ()


def of(operator: Operator, operands: Sequence[Place]) -> Model:
    name, dtype = operator.name, operator.dtypes[0]
    arguments = operator.arguments(operands)
    is_inexact = any(x.dtype in ROUNDOFF for x in operands)
    if name in UNWRITTEN:
        return Model(lambda *xs: [np.zeros_like(y) for y in operator(*xs)], kinds.unwritten)
    if name == "_to_copy":
        return cast(operands[0].dtype, dtype, partial(_rounded, getattr(torch, dtype)))
    if name in ORDERINGS and (name not in ("max", "min") or "dim" in arguments):
        # Equal numbers must be put in the same order with and without noise.
        call = partial(_by_formula, ORDERINGS[name], operator)
        return Model(call, lambda c, _, *xs: call(*xs), moves=True)
    if not is_inexact and all(y not in ROUNDOFF for y in operator.dtypes):
        is_pointwise = torch.Tag.pointwise in operator.op.tags
        return Model(operator, kinds.exact_pointwise if is_pointwise else kinds.exact)
    if name in _EXACT_POINTWISE and not (name == "abs" and operands[0].dtype in GROUPS["complex"]):
        return Model(operator, kinds.exact_pointwise, moves=True)
    is_added = arguments.get("accumulate") or (name, arguments.get("reduce")) == (
        "scatter_reduce",
        "sum",
    )
    if is_added or name in _ADDED_IN_PLACE or arguments.get("transposed"):
        return Model(operator, partial(_linear, dtype))
    if name in _CHOOSING or (name in ("median", "nanmedian") and "dim" in arguments):
        return Model(operator, kinds.choosing, moves=True)
    if name in _EXACT and arguments.get("reduce") in (None, "amax", "amin"):
        return Model(operator, kinds.exact, moves=True)
    if name in _LINEAR and "pool" in name:
        return Model(operator, _average)
    if name in _LINEAR and is_inexact:
        return Model(operator, kinds.linear)
    if name in FORMULAS:
        return Model(partial(_on_floats, operator), partial(_formula, operator))
    if name in _POINTWISE or (
        torch.Tag.pointwise in operator.op.tags and len(operator.dtypes) == 1
    ):
        kind = partial(kinds.pointwise, name=_POINTWISE.get(name, name))
        return Model(partial(_on_floats, operator), kind)
    if name == "arange":
        return Model(operator, lambda c, call: [c.exact(call()[0]) * 1.0 + 0.0])
    return Model(operator, _opaque_kind(name, arguments))


def _opaque_kind(name: str, arguments: Mapping[str, Any]) -> Kind:
    """Return the kind of an operator that is not followed inside. It says which elements mix."""
    if name in _FREE_SIGNS:
        return partial(kinds.up_to_signs, _FREE_SIGNS[name])
    if name in ("geqrf", "linalg_lu_factor_ex"):
        return kinds.packed
    if name == "linalg_solve_triangular":
        return partial(kinds.on_a_triangle, not arguments["upper"], arguments["unitriangular"])
    if name == "linalg_lu_solve":
        return _from_packed
    if name.lstrip("_").startswith(_ON_MATRICES):
        return kinds.on_matrices
    if name.startswith("_fft_"):
        others = set(range(len(arguments["self"].shape))).difference(arguments["dim"])
        return partial(kinds.opaque, batch_axes=others)
    if "upsample" in name:
        # Its weights come from coordinates, whose errors grow with the length of a side.
        longest = max((arguments.get("input_size") or arguments["self"].shape)[2:])
        more = 0 if "nearest" in name else longest / 2
        return partial(kinds.opaque, batch_axes=(0, 1), more=more)
    if name in ("histc", "histogram"):
        return _histogram
    if name in ("logcumsumexp", "_logcumsumexp"):
        return partial(_running_logsumexp, arguments["dim"])
    return kinds.gathering if name in _GATHERING else kinds.opaque


def _from_packed(c: Computation, call: Call, factors: Noisy, *others: Noisy) -> list[Noisy]:
    """Its first operand holds two triangular factors, each of which has a scale of its own."""
    lower, upper = Noisy(c, np.tril(factors.values, -1)), Noisy(c, np.triu(factors.values))
    return kinds.on_matrices(c, lambda a, b, *rest: call(a + b, *rest), lower, upper, *others)


def _histogram(c: Computation, call: Call, *operands: Noisy) -> list[Noisy]:
    """Whole numbers often lie on the edges of the bins, and no kernel puts them in other bins."""
    is_whole = len(operands) == 1 and not np.any(exact_of(operands[0]) % 1)
    return (kinds.exact if is_whole else kinds.opaque)(c, call, *operands)


def _running_logsumexp(dim: int, c: Computation, call: Call, x: Noisy) -> list[Noisy]:
    """A kernel may subtract a row's maximum, but a very negative element adds no error."""
    (y,) = kinds.exact(c, call, x)
    top = np.fmax.reduce(exact_of(x).real, dim if x.ndim else None, keepdims=True, initial=-np.inf)
    size = np.abs(exact_of(y)) + np.nan_to_num(np.abs(top), posinf=0) + 1
    return [c.rounded(y.values, 8 * c.runs.u * size)]


def _promoted(operator: Operator, operands: Sequence[Any]) -> list[Any]:
    """Return the operands in double precision, where PyTorch would make float32 of integers."""
    is_floating = operator.dtypes[0] in ROUNDOFF
    return [x.astype(np.float64) if is_floating and is_discrete(x) else x for x in operands]


def _on_floats(operator: Operator, *operands: np.ndarray) -> list[np.ndarray]:
    return operator(*_promoted(operator, operands))


def _by_formula(formula: Callable[..., Any], operator: Operator, *operands: Any) -> list[Any]:
    result = formula(**operator.arguments(operands))
    results = result if isinstance(result, tuple) else (result,)
    return [y if isinstance(y, Noisy) else np.asarray(y) for y in results]


def _formula(operator: Operator, c: Computation, call: Call, *operands: Noisy) -> list[Any]:
    formula = partial(FORMULAS[operator.name], real_dtype=operator.dtypes[0])
    return _by_formula(formula, operator, *_promoted(operator, operands))


def _linear(stored_in: str | None, c: Computation, call: Any, *operands: Noisy) -> list[Noisy]:
    if stored_in and c.runs.is_coarser(stored_in):
        return kinds.linear(c, call, *operands, stored_sums=(stored_in, _additions(call, operands)))
    return kinds.linear(c, call, *operands)


def _average(c: Computation, call: Any, x: Noisy) -> list[Noisy]:
    window = call.arguments([x]).get("kernel_size", ())
    terms = max(math.prod(window), x.size / max(call(exact_of(x))[0].size, 1))
    return kinds.linear(c, call, x, least_terms=terms)


def _additions(operator: Any, operands: Sequence[Noisy]) -> Any:
    """Return how many times PyTorch stores a sum in the making."""
    arguments = operator.arguments(operands)
    if operator.name.startswith("convolution"):
        is_backward = operator.name == "convolution_backward"
        if is_backward and (arguments["transposed"] or not arguments["output_mask"][0]):
            return 0
        # The input's gradient is a transposed convolution, which adds one tap at a time.
        taps = zip(arguments["weight"].shape[2:], cycle(arguments["stride"]))
        is_dilated = any(step > 1 for step in arguments["dilation"])
        return math.prod(n if is_dilated else -(-n // stride) for n, stride in taps)
    ones = (exact_of(x) if is_discrete(x) else np.ones(x.shape) for x in operands)
    terms = operator(*ones)[0].real
    if "avg_pool" in operator.name:
        # Its terms are fractions, and each is rounded before it is added.
        window = math.prod(arguments.get("kernel_size", ()))
        terms = terms * max(window, 1 / terms.min(initial=1, where=terms > 0)) + 1
    return stored_additions(terms)


def _rounded(dtype: Any, x: np.ndarray) -> Any:
    return tensor_of(x).to(dtype).to(widened(dtype)).numpy()
