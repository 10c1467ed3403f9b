"""The discrete Fourier transform of the last axis, at any length in O(n log n).

A short transform is a product with the DFT matrix. A longer one is split by Cooley-Tukey, or, if
its length has no small factor, rewritten as a convolution by Bluestein's method. Every table is
computed on the host in float64 from whole-number angles, so it is rounded only once.
"""

from __future__ import annotations

import math
from functools import cache, lru_cache

import numpy as np
from array_api_compat import device

from ._arrays import Array, array_namespace, constant

# Rounding error and work per element both grow with the size of the DFT matrix, while each further
# split costs two passes over the data.
_LONGEST_DIRECT = 64
_PREFERRED_RADIX = 32
# NumPy takes so many points through all the stages at once, which keeps them in the CPU's cache.
_CACHED_POINTS = 2**15


def dft(x: Array, n: int, bins: int, sign: int, scale: float = 1.0) -> Array:
    """``y[k] = scale * sum(x[j] * exp(sign * 2πi * j * k / n) for j)``, for ``k < bins``.

    `x` is complex, and its last axis has at most `n` elements. The result is a new array.
    """
    if n <= _LONGEST_DIRECT:
        return _direct(x, n, bins, sign, scale)
    split = _bluestein if _radix(n) is None else _cooley_tukey
    count, step = math.prod(x.shape[:-1]), max(_CACHED_POINTS // n, 1)
    if type(x) is not np.ndarray or count <= 2 * step:
        return split(x, n, bins, sign, scale)
    rows, y = x.reshape(count, x.shape[-1]), np.empty((count, bins), x.dtype)
    for start in range(0, count, step):
        y[start : start + step] = split(rows[start : start + step], n, bins, sign, scale)
    return y.reshape(*x.shape[:-1], bins)


def resize(x: Array, length: int) -> Array:
    """Crop the last axis to `length`, or fill it up with zeros."""
    missing = length - x.shape[-1]
    if missing <= 0:
        return x[..., :length] if missing else x
    xp = array_namespace(x)
    zeros = xp.zeros((*x.shape[:-1], missing), dtype=x.dtype, device=device(x))
    return xp.concat((x, zeros), axis=-1)


def _direct(x: Array, n: int, bins: int, sign: int, scale: float) -> Array:
    matrix = scale * _matrix(n, sign)[: x.shape[-1], :bins]
    return x @ constant(matrix, x, x.dtype)


def _cooley_tukey(x: Array, n: int, bins: int, sign: int, scale: float) -> Array:
    """With ``j = j1 * rest + j2`` and ``k = k1 + radix * k2``, sum over j1 and then over j2."""
    xp, radix = array_namespace(x), _radix(n) or n
    batch, rest = x.shape[:-1], n // radix
    # Rows of padding, and bins that nobody asked for, are left out: half the work in Bluestein.
    rows, columns = -(-x.shape[-1] // rest), -(-bins // radix)
    y = xp.reshape(resize(x, rows * rest), (math.prod(batch), rows, rest))
    y = constant(_matrix(radix, sign)[:, :rows], x, x.dtype) @ y
    y *= constant(_twiddles(radix, rest, sign), x, x.dtype)
    y = dft(y, rest, columns, sign, scale)
    return resize(xp.reshape(xp.matrix_transpose(y), (*batch, columns * radix)), bins)


def _bluestein(x: Array, n: int, bins: int, sign: int, scale: float) -> Array:
    """Since ``2jk = j² + k² - (k - j)²``, the DFT is a convolution between two chirps."""
    chirp, spectrum = _chirp(n, sign)
    size = spectrum.size
    y = dft(x * constant(chirp[: x.shape[-1]], x, x.dtype), size, size, -1)
    y *= constant(spectrum, x, x.dtype)
    return dft(y, size, bins, +1) * constant(scale * chirp[:bins], x, x.dtype)


@lru_cache(maxsize=256)
def _radix(n: int) -> int | None:
    """The small factor of `n` that leads to the most even stages, if it has any."""
    stages = math.ceil(math.log2(n) / math.log2(_PREFERRED_RADIX))
    factors = [factor for factor in range(2, _LONGEST_DIRECT + 1) if n % factor == 0]
    return min(factors, key=lambda factor: abs(math.log(factor**stages / n)), default=None)


@cache
def _matrix(n: int, sign: int) -> np.ndarray:
    """Return the DFT matrix. Only short transforms have one, so all together take 3 MB."""
    return _roots_of_unity(sign * np.outer(np.arange(n), np.arange(n)), n)


@lru_cache(maxsize=32)
def _twiddles(rows: int, columns: int, sign: int) -> np.ndarray:
    """``exp(sign * 2πi * row * column / (rows * columns))``."""
    return _roots_of_unity(sign * np.outer(np.arange(rows), np.arange(columns)), rows * columns)


@lru_cache(maxsize=16)
def _chirp(n: int, sign: int) -> tuple[np.ndarray, np.ndarray]:
    """``exp(sign * πi * j² / n)``, and the spectrum of the filter that Bluestein convolves with."""
    chirp = _roots_of_unity(sign * np.arange(n, dtype=np.int64) ** 2, 2 * n)
    # The convolution needs 2n - 1 points. A small multiple of a power of two pads them little.
    step = 2 ** ((2 * n - 2).bit_length() - 3)
    size = -(-(2 * n - 1) // step) * step
    taps = np.concat((chirp, np.zeros(size - 2 * n + 1), chirp[:0:-1])).conj()
    return chirp, dft(taps, size, size, -1, 1 / size)


def _roots_of_unity(k: np.ndarray, n: int) -> np.ndarray:
    """``exp(2πi * k / n)``. Quarter turns come off in integers, so ±1 and ±i are exact."""
    k = k % n
    quarters = (8 * k + n) // (2 * n)
    angle = (np.pi / 2) * (4 * k - quarters * n) / n
    roots: np.ndarray = np.array([1, 1j, -1, -1j])[quarters % 4] * np.exp(1j * angle)
    return roots
