"""Bounds for LU and triangular solves. Both are backward stable, so residuals judge them.

The analysis is Wilkinson's (restated in Amodio and Mazzia, BIT 39, 1999), with the bound of a sum
in place of the worst case.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

import reference_ops

from ...judge.comparison import Comparison
from ...judge.problem import Criterion, Problem
from ...judge.roundoff import ROUNDOFF, storage_error


def _stored(problem: Problem, x: np.ndarray) -> np.ndarray:
    return storage_error(x, problem.dtype)


def _is_16_bits(problem: Problem) -> bool:
    return ROUNDOFF[problem.dtype] > ROUNDOFF["float32"]


def _throughout(holds: np.ndarray) -> np.ndarray:
    return np.asarray(holds.all(axis=(-2, -1), keepdims=True))


def _factors(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """L and U, completed with the identity to (m, m) and (n, n)."""
    *batch, m, n = packed.shape
    rank = min(m, n)
    lower, upper = (np.zeros((*batch, k, k), packed.dtype) + np.eye(k) for k in (m, n))
    lower[..., :rank] += np.tril(packed, -1)[..., :rank]
    upper[..., :rank, :] = np.triu(packed)[..., :rank, :]
    return lower, upper


def _inverse_sizes(triangle: np.ndarray, *, lower: bool) -> np.ndarray:
    """|T⁻¹|, which is not finite for a singular T."""
    identity = np.eye(triangle.shape[-1])
    return np.asarray(np.abs(reference_ops.solve_triangular(triangle, identity, lower=lower)))


def _factor_errors(problem: Problem, packed: np.ndarray) -> np.ndarray:
    """The error of the packed factors, to first order, for a given order of rows."""
    lower, upper = _factors(packed)
    sizes = np.abs(lower) @ np.abs(np.triu(packed))
    backward = problem.sum_bound(sizes, lower @ np.triu(packed), min(packed.shape[-2:]))
    relative = _inverse_sizes(lower, lower=True) @ backward @ _inverse_sizes(upper, lower=False)
    errors = np.abs(lower) @ np.tril(relative, -1) + np.triu(relative) @ np.abs(upper)
    return np.where(np.isnan(errors), np.inf, errors)


def _own_rounding(problem: Problem, packed: np.ndarray) -> np.ndarray:
    """The residual of factors that are each rounded once, and read back as they were stored.

    Later entries then make up for the rounding, so each element of L @ U shows only that of its
    own entry. Sums kept in 16 bits leave more.
    """
    pivots = np.abs(np.diagonal(_factors(packed)[1], axis1=-2, axis2=-1))[..., None, :]
    errors = _stored(problem, packed)
    below = errors * pivots + np.abs(packed) * _stored(problem, pivots)
    return np.asarray(np.triu(errors) + np.tril(below, -1))


def judge_lu(problem: Problem) -> Criterion:
    a = problem.arguments["a"]
    batch = range(a.ndim - 2)
    if problem.phase == "backward":
        return Criterion((_lu_gradient_errors(problem),), batch_axes=[batch])
    right_packed, right_perm = problem.expected
    # A pivot of the largest |re| + |im| may have only 1 / √2 of the largest modulus.
    limit = np.sqrt(2) if np.iscomplexobj(a) else 1.0
    slack = 8 * max(problem.u, ROUNDOFF[problem.dtype])

    def residuals(result: tuple[np.ndarray, np.ndarray]) -> Iterator[Comparison]:
        packed, perm = result
        rows = np.broadcast_to(np.arange(a.shape[-2]), perm.shape)
        each_row_once = Comparison("perm, sorted", np.sort(perm, axis=-1), rows, 0.0)
        yield each_row_once
        multipliers = np.maximum(np.abs(np.tril(packed, -1)), limit)
        yield Comparison("|L|, which pivoting limits", multipliers, np.full(a.shape, limit), slack)
        if each_row_once.worst:
            return
        lower, upper = _factors(packed)[0], np.triu(packed)
        permuted = np.take_along_axis(a, perm[..., None].astype(np.intp), axis=-2)
        summing = problem.sum_bound(np.abs(lower) @ np.abs(upper), permuted, min(a.shape[-2:]))
        bound = summing + _stored(problem, lower) @ np.abs(upper)
        bound += np.abs(lower) @ _stored(problem, upper)
        yield Comparison("L @ U, against rows perm of a", lower @ upper, permuted, bound)
        # The rounding of 16-bit factors is enough to hide 16-bit arithmetic from the residual.
        if _is_16_bits(problem):
            in_place = np.abs(lower @ upper - permuted) <= summing + _own_rounding(problem, packed)
            same_pivots = np.all(perm == right_perm, axis=-1)[..., None, None]
            forward_errors = _factor_errors(problem, right_packed) + _stored(problem, right_packed)
            bound = np.where(same_pivots & ~_throughout(in_place), forward_errors, np.inf)
            yield Comparison("result[0]", packed, right_packed, bound)

    note = (
        "Pivots may differ: perm must be a permutation, no multiplier may pass 1 (√2 if complex), "
        "and L @ U must match rows perm of a within about 20 roundoffs of |L| @ |U|."
    )
    return Criterion(None, residuals, note, batch_axes=[batch, batch])


def _lu_gradient_errors(problem: Problem) -> np.ndarray:
    """The gradient is L⁻ᴴ (tril(Lᴴ dL) + triu(dU Uᴴ)) U⁻ᴴ, from factors as they were stored."""
    packed, _ = reference_ops.lu(problem.arguments["a"])
    lower, upper = _factors(packed)
    d_packed = np.abs(problem.arguments["cotangent"])
    middle = np.tril(np.abs(lower).mT @ np.tril(d_packed, -1), -1)
    middle += np.triu(np.triu(d_packed) @ np.abs(upper).mT)
    sizes = _inverse_sizes(lower, lower=True).mT @ middle @ _inverse_sizes(upper, lower=False).mT
    # The factors' own errors are not in proportion to each entry, so a column shares one bound.
    sizes = np.broadcast_to(sizes.max(axis=-2, keepdims=True, initial=0), packed.shape)
    return np.asarray(problem.sum_bound(sizes, 0, 0) + _stored(problem, sizes))


def _system(arguments: Mapping[str, Any]) -> tuple[np.ndarray, bool]:
    """The matrix that multiplies x, and whether it is lower triangular."""
    a, lower = arguments["a"], arguments["lower"]
    triangle = np.tril(a) if lower else np.triu(a)
    if arguments["unit_diagonal"]:
        triangle = np.where(np.eye(a.shape[-1], dtype=bool), 1, triangle)
    return (triangle.conj().mT, not lower) if arguments["adjoint"] else (triangle, lower)


class _Substitution:
    """One triangular system, and how far a right kernel's solution may be from the exact one.

    A 16-bit kernel may round its solution at the end, or store each unknown as it is found and
    read it back. The second way moves the solution further, but leaves in each equation only the
    rounding of its own unknown, which sets it apart from sums kept in 16 bits.
    """

    def __init__(self, problem: Problem, matrix: np.ndarray, lower: bool, b: np.ndarray) -> None:
        self._problem, self._matrix, self._b = problem, matrix, b
        self.x = reference_ops.solve_triangular(matrix, b, lower=lower)
        inverse_sizes = _inverse_sizes(matrix, lower=lower)
        self._summing = problem.sum_bound(np.abs(matrix) @ np.abs(self.x), b, matrix.shape[-1])
        # An overflow in a declared float16 intermediate reaches the later unknowns of its column.
        overflows = np.isinf(self._summing) & (problem.half_intermediates == "float16")
        self._is_free = overflows.any(axis=-2, keepdims=True)
        errors = np.where(self._is_free, np.inf, inverse_sizes @ self._summing)
        self._errors_if_rounded_last = self.errors = errors
        if _is_16_bits(problem):
            self.errors = self.errors + inverse_sizes @ self._own_rounding(self.x)

    def _own_rounding(self, x: np.ndarray) -> np.ndarray:
        diagonal = np.abs(np.diagonal(self._matrix, axis1=-2, axis2=-1))
        return np.asarray(diagonal[..., None] * _stored(self._problem, x))

    def residual(self, found: np.ndarray) -> Comparison:
        found = np.where(self._is_free, self.x, found)
        # The terms are those of the unknowns that were found. Where the exact ones are 0, these
        # are rounding errors, and their own rounding is all of the residual.
        exact, sizes = np.abs(self.x), np.abs(self._matrix)
        unknowns = np.fmax(exact, np.fmin(np.abs(found), exact + self.errors))
        bound = self._problem.sum_bound(sizes @ unknowns, self._b, sizes.shape[-1])
        bound = bound + sizes @ _stored(self._problem, unknowns)
        b = np.broadcast_to(self._b, self.x.shape)
        return Comparison("a @ result, against b", self._matrix @ found, b, bound)

    def rounded_once(self, name: str, found: np.ndarray) -> Iterator[Comparison]:
        if _is_16_bits(self._problem):
            found = np.where(self._is_free, self.x, found)
            residual = np.abs(self._matrix @ found - self._b)
            in_place = _throughout(residual <= self._summing + self._own_rounding(found))
            bound = self._errors_if_rounded_last + _stored(self._problem, self.x)
            yield Comparison(name, found, self.x, np.where(in_place, np.inf, bound))


def judge_solve_triangular(problem: Problem) -> Criterion:
    given = problem.arguments
    matrix, lower = _system(given)

    def columns(x: np.ndarray) -> np.ndarray:
        return x[..., None] if given["b"].ndim == 1 else x

    b = columns(given["b"])
    system = _Substitution(problem, matrix, lower, b)
    x, x_errors = system.x, system.errors

    if problem.phase == "forward":

        def residuals(result: np.ndarray) -> Iterator[Comparison]:
            yield system.residual(columns(result))
            yield from system.rounded_once("result", columns(result))

        note = "The triangle times the result must match b within about 20 roundoffs of |a| @ |x|."
        bound = x_errors.reshape(problem.expected.shape)
        return Criterion(bound, residuals, note, batch_axes=[range(x.ndim - 2)])

    # d_a is minus the product of two solutions, which a backward pass may have stored.
    adjoint = _Substitution(problem, matrix.conj().mT, not lower, columns(given["cotangent"]))
    y, y_errors = adjoint.x, adjoint.errors
    a_errors = (y_errors + _stored(problem, y)) @ np.abs(x).mT
    a_errors += np.abs(y) @ (x_errors + _stored(problem, x)).mT
    a_errors = _summed(a_errors.mT if given["adjoint"] else a_errors, matrix.shape)
    if y.shape != b.shape:
        y_errors = _summed(y_errors + _stored(problem, y), b.shape)
    skip = int(given["unit_diagonal"])
    a_errors = np.tril(a_errors, -skip) if given["lower"] else np.triu(a_errors, skip)
    bounds = (a_errors, y_errors.reshape(given["b"].shape))
    criterion = Criterion(bounds, batch_axes=[range(matrix.ndim - 2), range(b.ndim - 2)])
    if y.shape != b.shape:
        return criterion
    return replace(criterion, residuals=lambda d: adjoint.rounded_once("d_b", columns(d[1])))


def _summed(errors: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The errors of all the systems that share one broadcast operand add up."""
    padded = (1,) * (errors.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != errors.shape[axis])
    return np.asarray(errors.sum(axis=axes).reshape(shape))
