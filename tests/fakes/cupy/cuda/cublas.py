"""cuBLAS's math mode, and its triangular solves and batched LU, by BLAS and LAPACK."""

import numpy

from .._machine import fake
from ._pointers import matrix, typed, vector
from .cusolver import _getrf, _getrs

CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C = range(3)
CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER = range(2)
CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT = range(2)
CUBLAS_SIDE_LEFT = 0


class CUBLASError(RuntimeError):
    pass


def getMathMode(handle):
    if fake.is_hip:
        raise CUBLASError("HIPBLAS_STATUS_NOT_SUPPORTED")
    return fake.math_mode


def setMathMode(handle, mode):
    getMathMode(handle)
    fake.touch()
    fake.math_mode = mode


def _trsm(dtype, handle, side, fill, trans, diag, m, n, alpha, a, lda, b, ldb):
    import scipy.linalg

    a, b = matrix(a, dtype, m, m, lda, CUBLASError), matrix(b, dtype, m, n, ldb, CUBLASError)
    if b.size:
        solve, lower = scipy.linalg.get_blas_funcs("trsm", [a]), fill == CUBLAS_FILL_MODE_LOWER
        b[...] = solve(vector(alpha, dtype, 1)[0], a, b, side, lower, trans, diag)


def _each(count, *tables):
    return enumerate(zip(*(vector(table, "uintp", count) for table in tables), strict=True))


def _trsm_batched(*arguments):
    *shared, all_a, lda, all_b, ldb, count = arguments
    for _, (a, b) in _each(count, all_a, all_b):
        _trsm(*shared, a, lda, b, ldb)


def _getrf_batched(dtype, handle, n, all_a, lda, pivots, info, count):
    for k, (a,) in _each(count, all_a):
        _getrf(dtype, handle, n, n, a, lda, None, pivots + 4 * n * k, info + 4 * k)


def _getrs_batched(dtype, handle, trans, n, columns, all_a, lda, pivots, all_b, ldb, info, count):
    for k, (a, b) in _each(count, all_a, all_b):
        _getrs(dtype, handle, trans, n, columns, a, lda, pivots + 4 * n * k, b, ldb, info)


def _getri_batched(dtype, handle, n, all_a, lda, pivots, all_c, ldc, info, count):
    for _, (c,) in _each(count, all_c):
        matrix(c, dtype, n, n, ldc, CUBLASError)[...] = numpy.eye(n)
    _getrs_batched(dtype, handle, CUBLAS_OP_N, n, n, all_a, lda, pivots, all_c, ldc, info, count)


globals().update(
    typed(
        trsm=_trsm,
        trsmBatched=_trsm_batched,
        getrfBatched=_getrf_batched,
        getriBatched=_getri_batched,
        getrsBatched=_getrs_batched,
    )
)
