"""The kind of each of JAX's primitives. One that is not listed here is refused."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import ml_dtypes
import numpy as np
from jax import lax

from ....core.dtypes import GROUPS
from ...noise import kinds
from ...noise.array import Computation, Noisy, exact_of, is_discrete
from ...noise.kinds import Call
from ...roundoff import ROUNDOFF, widen
from .. import primitives
from ..casts import COPY, Model, cast
from ..memory import Place, wide_dtype
from .formulas import ELEMENTWISE, FORMULAS, MOVING, PICKING, Formula, rounded


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# NumPy has no word for the primitives below, so XLA runs them. It compiles each once for a shape.
_EXACT = _names(
    """clz gather lu_pivots_to_permutation mulhi platform_index population_count reduce_window_max
    reduce_window_min select_and_gather_add"""
)
_POINTWISE = _names(
    """acospi asinpi atan2pi atanpi bessel_i0e bessel_i1e cospi digamma erf erf_inv erfc exp2m1 fma
    fmuladd igamma igamma_grad_a igammac lgamma log2p1 polygamma polynomial
    regularized_incomplete_beta sinpi tanpi zeta"""
)
# The names that the error model knows the functions by, where they are not JAX's.
_KNOWN_AS = {"digamma": "psi", "lgamma": "gammaln"}
_ON_MATRICES = _names(
    """cholesky cholesky_update hessenberg householder_product ormqr qr schur symmetric_product
    tridiagonal tridiagonal_solve"""
)
_PACKED = _names("geqp3 geqrf lu")
_FREE_SIGNS = {"eig": {1: -1, 2: -1}, "eigh": {0: -1}, "svd": {1: -1, 2: -2}}
_SCATTERS = {
    "scatter": lax.scatter,
    "scatter-add": lax.scatter_add,
    "scatter-max": lax.scatter_max,
    "scatter-min": lax.scatter_min,
    "scatter-mul": lax.scatter_mul,
    "scatter-sub": lax.scatter_add,
}


def _by_numpy(c: Computation, call: Callable[..., Any], *operands: Noisy) -> Any:
    """The call is spelt in NumPy, so the error model follows it on noisy arrays."""
    return call(*operands)


STACK = Model(lambda *rows: [np.stack(rows)], _by_numpy, moves=True)
RANKS = Model(lambda x: [np.unique(x, return_inverse=True)[1].reshape(x.shape)], kinds.choosing)
"""Gives integers in the order of its operand's elements, to stand in for them in comparisons."""


def of(
    primitive: Any,
    params: Mapping[str, Any],
    operands: Sequence[Place],
    dtypes: Sequence[str],
    numbers: Mapping[int, float],
) -> Model | None:
    """Return the model of one call, whose results have `dtypes`.

    `numbers` has the values of some operands by their places. The model does not take those.
    """
    name = primitive.name
    if name == "cumsum" and dtypes[0] in GROUPS["half"]:
        call = _as_call(partial(FORMULAS[name], **params), dtypes)
        return Model(call, partial(_added_in_place, dtypes[0], is_tree=True))
    if name in FORMULAS:
        return _formula(name, params, operands, dtypes, numbers)
    if name in MOVING:
        return Model(_as_call(partial(MOVING[name], **params), dtypes), kinds.exact, moves=True)
    if name == "round":
        return Model(_as_call(partial(rounded, **params), dtypes), kinds.staircase)
    if name in _SCATTERS:
        return _scatter(name, params, dtypes)
    if name == "bitcast_convert_type":
        return Model(partial(_bitcast, operands[0].dtype, dtypes[0]), primitives.reinterpreted)
    if name == "conv_general_dilated":
        params = {**params, "precision": None, "preferred_element_type": None}
    bound = partial(primitive.bind, **params)
    call = _by_xla(bound, dtypes)
    if name in _EXACT:
        return Model(call, kinds.exact, moves=True)
    if name == "reduce_precision":
        is_kept = params["mantissa_bits"] >= ml_dtypes.finfo(dtypes[0]).nmant
        return COPY if is_kept else Model(call, kinds.staircase)
    if name in _POINTWISE:
        call = _by_xla(partial(_on_each_element, name, bound), dtypes)
        return Model(call, partial(kinds.pointwise, name=_KNOWN_AS.get(name, name)))
    if name == "reduce_window_sum":
        return Model(call, partial(_added_in_place, dtypes[0]))
    if name == "conv_general_dilated":
        wide = wide_dtype(dtypes[0])
        return Model(_by_xla(lambda *xs: bound(*(x.astype(wide) for x in xs)), dtypes), _product)
    if name == "select_and_scatter_add":
        call = _by_xla(lambda x, ranks: bound(x, ranks.astype(x.dtype)), dtypes)
        return Model(call, partial(_added_in_place, dtypes[0]))
    if name in _PACKED:
        return Model(call, kinds.packed)
    if name == "triangular_solve":
        return Model(call, partial(kinds.on_a_triangle, params["lower"], params["unit_diagonal"]))
    if name == "fft":
        batch_axes = range(len(operands[0].shape) - len(params["fft_lengths"]))
        return Model(call, partial(kinds.opaque, batch_axes=batch_axes))
    if name in _FREE_SIGNS:
        axes = {place: axis for place, axis in _FREE_SIGNS[name].items() if place < len(dtypes)}
        return Model(call, partial(kinds.up_to_signs, axes) if axes else kinds.on_matrices)
    return Model(call, kinds.on_matrices) if name in _ON_MATRICES else None


def conversion(source: str, target: str) -> Model:
    def convert(x: np.ndarray) -> np.ndarray:
        if source in ROUNDOFF and target in GROUPS["integer"]:
            # XLA saturates, and makes zero of NaN.
            info = np.iinfo(target)
            inside = np.clip(np.nan_to_num(x), info.min, None).astype(target)
            return np.where(x >= info.max, np.array(info.max, target), inside)
        return x.astype(target)

    return cast(source, target, convert)


def unwritten(shape: tuple[int, ...], dtype: str) -> Model:
    return Model(lambda: [np.zeros(shape, wide_dtype(dtype))], kinds.unwritten)


def where(mask: np.ndarray) -> Model:
    """Return the model of a choice between two arrays, by a mask on their first axes."""

    def call(a: Any, b: Any) -> list[Any]:
        return [np.where(mask.reshape(*mask.shape, *[1] * (a.ndim - mask.ndim)), a, b)]

    return Model(call, _by_numpy, moves=True)


def _as_call(function: Callable[..., Any], dtypes: Sequence[str]) -> Call:
    """Return `function` with a list of results, each in the dtype that the tape holds it in."""

    def call(*operands: Any) -> list[Any]:
        found = function(*operands)
        results = found if isinstance(found, tuple | list) else [found]
        arrays = (y if isinstance(y, Noisy) else np.asarray(y) for y in results)
        return [y.astype(wide_dtype(d), copy=False) for y, d in zip(arrays, dtypes, strict=True)]

    return call


def _by_xla(function: Callable[..., Any], dtypes: Sequence[str]) -> Call:
    def in_double_precision(*operands: np.ndarray) -> Any:
        with (
            jax.core.eval_context(),
            jax.enable_x64(True),
            jax.default_device("cpu"),
            jax.debug_nans(False),
            jax.debug_infs(False),
            jax.transfer_guard("allow"),
        ):
            return jax.tree.map(np.array, function(*map(np.asarray, operands)))

    return _as_call(in_double_precision, dtypes)


def _formula(
    name: str,
    params: Mapping[str, Any],
    operands: Sequence[Place],
    dtypes: Sequence[str],
    numbers: Mapping[int, float],
) -> Model:
    formula: Formula = partial(FORMULAS[name], **params)
    if name == "ne" and operands[0] == operands[1]:
        # This is JAX's spelling of isnan.
        formula = lambda x, _: np.isnan(x)  # noqa: E731
    # A product of narrow integers may be asked for in a wider dtype.
    wide = wide_dtype(dtypes[0]) if name in ("dot_general", "mul") else None
    count = len(operands)

    def with_numbers(*arrays: Any) -> Any:
        given = (x if wide is None else x.astype(wide, copy=False) for x in arrays)
        return formula(*(numbers[i] if i in numbers else next(given) for i in range(count)))

    call = _as_call(with_numbers, dtypes)
    if all(dtype not in ROUNDOFF for dtype in (*dtypes, *(x.dtype for x in operands))):
        return Model(call, kinds.exact_pointwise if name in ELEMENTWISE else kinds.exact)
    moves = name in PICKING and not (name == "abs" and operands[0].dtype in GROUPS["complex"])
    return Model(call, _by_numpy, moves)


def _on_each_element(name: str, function: Callable[..., Any], first: np.ndarray, *more: Any) -> Any:
    # The order of a derivative is held as a floating number, but no kernel gets it wrong.
    first = np.rint(first) if name == "polygamma" else first
    return function(*np.broadcast_arrays(first, *more))


def _bitcast(source: str, target: str, x: np.ndarray) -> list[np.ndarray]:
    """A dtype of another width adds a last axis, or takes one away."""
    bits, width = np.array(x, source, order="C"), np.dtype(target).itemsize
    if bits.itemsize < width:
        return [widen(bits.view(target)[..., 0])]
    parts = bits[..., None].view(target)
    return [widen(parts if bits.itemsize > width else parts[..., 0])]


def _scatter(name: str, params: Mapping[str, Any], dtypes: Sequence[str]) -> Model | None:
    if name == "scatter" and params["update_jaxpr"] is not None:
        return None
    # The parameters hold a program for the real dtype, so the primitive cannot be bound to them.
    options = {key: params[key] for key in ("dimension_numbers", "mode")}
    call = _by_xla(partial(_SCATTERS[name], **options), dtypes)
    if name == "scatter-sub":
        return Model(
            lambda x, at, terms: call(x, at, -terms),
            lambda c, _, x, at, terms: _added_in_place(dtypes[0], c, call, x, at, -terms),
        )
    if name == "scatter-add":
        return Model(call, partial(_added_in_place, dtypes[0]))
    return Model(call, kinds.gathering) if name == "scatter-mul" else Model(call, kinds.exact, True)


def _product(c: Computation, call: Call, *operands: Noisy) -> list[Noisy]:
    """Integers are factors here, and not indices."""
    if is_discrete(call(*map(exact_of, operands))[0]):
        return kinds.exact(c, call, *operands)
    factors = (x.astype(np.float64) if is_discrete(x) else x for x in operands)
    return kinds.linear(c, call, *factors)


def _added_in_place(
    dtype: str, c: Computation, call: Call, *operands: Noisy, is_tree: bool = False
) -> list[Noisy]:
    """XLA keeps these sums in the result's dtype. A tree stores few of them on any one path."""
    if dtype not in ROUNDOFF:
        return kinds.exact(c, call, *operands)
    if not c.runs.is_coarser(dtype):
        return kinds.linear(c, call, *operands)
    (terms,) = call(*(x if is_discrete(x) else (x != 0) * 1.0 for x in map(exact_of, operands)))
    terms = np.minimum(terms.real, primitives.MOST_STORED_SUMS) if is_tree else terms.real
    return kinds.linear(c, call, *operands, stored_sums=(dtype, primitives.stored_additions(terms)))
