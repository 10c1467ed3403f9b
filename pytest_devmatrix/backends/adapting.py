"""What the adapters to several libraries' kernels share.

An adapter only translates arguments: it never casts or computes its way round a gap.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.ops import FAMILIES

FFT_OPS = tuple(op.name for op in FAMILIES["fft"])


def refuse(module: str, options: Mapping[str, Any]) -> None:
    if options:
        raise NotImplementedError(f"{module} has no {' or '.join(options)}")


def permutation(swaps: np.ndarray, rows: int, dtype: str) -> np.ndarray:
    """The order of the rows after row i has changed places with row ``swaps[..., i]``, in turn.

    LAPACK reports the rows that it swapped; `reference_ops.lu` reports where they ended up.
    """
    perm = np.empty((*swaps.shape[:-1], rows), dtype)
    perm[...] = np.arange(rows)
    for index in np.ndindex(swaps.shape[:-1]):
        order = perm[index]
        for i, j in enumerate(swaps[index]):
            order[i], order[j] = order[j], order[i]
    return perm
