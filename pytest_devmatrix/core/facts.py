"""The facts that are versions of installed software."""

from __future__ import annotations

LIBRARY_FACTS = (
    *("driver", "tpu", "libtpu", "extension"),
    *("cublas", "cudnn", "cufft", "cusolver", "cusparse"),
    *("rocblas", "miopen", "rocfft", "rocsolver", "hipsparse"),
)
"""Versions of the driver, the vendor's libraries and PyTorch's extension, and a TPU's generation.

A rule names them under ``facts``, where a bare 9.1 then means every 9.1.x.
"""


def installed_version(distribution: str) -> str | None:
    # This import is slow, and most runs never come here.
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version(distribution)
    except (PackageNotFoundError, ValueError):
        return None
