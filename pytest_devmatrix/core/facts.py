"""The facts that are versions of installed software, and how facts are shown."""

from __future__ import annotations

import json
from collections.abc import Mapping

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


def shown_facts(facts: Mapping[str, object]) -> str:
    """Return the facts that a device's name does not give, with values as a rule takes them."""
    own = {name: value for name, value in facts.items() if name not in ("backend", "platform")}
    return " ".join(f"{name}={_shown(value)}" for name, value in own.items())


def _shown(value: object) -> str:
    if isinstance(value, str) and value.isprintable() and value and " " not in value:
        return value
    return json.dumps(value)
