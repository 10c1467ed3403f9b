"""What is known of the built-in facts."""

from __future__ import annotations

LIBRARY_FACTS = (
    *("driver", "tpu", "libtpu"),
    *("cublas", "cudnn", "cufft", "cusolver", "cusparse"),
    *("rocblas", "miopen", "rocfft", "rocsolver", "hipsparse"),
)
"""Versions of the driver and the vendor's libraries, and a TPU's generation.

They have no keys of their own, so that a project's axis or fact of such a name keeps its meaning.
"""
