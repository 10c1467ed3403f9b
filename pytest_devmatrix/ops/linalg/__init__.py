"""LU, triangular solves, and the matrix exponential and logarithm."""

from functools import partial

from ...cases.spec import INEXACT
from ..family import define
from . import bound, cases, matrix_functions

_matrix = partial(define, dtypes=INEXACT, quick=cases.quick_matrices, more=cases.more_matrices)
_solve = partial(define, dtypes=INEXACT, quick=cases.quick_solve, more=cases.more_solve)
OPS = (
    _matrix("lu", judge=bound.judge_lu, keeps_dtype=True, differentiable=lambda result: result[0]),
    _solve("solve_triangular", judge=bound.judge_solve_triangular),
    _matrix("expm", judge=matrix_functions.judge_expm, keeps_dtype=True),
    _matrix("logm", judge=matrix_functions.judge_logm),
)
