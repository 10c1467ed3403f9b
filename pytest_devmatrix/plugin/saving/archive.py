"""The arrays of a failing call, as an npz archive that loads without pickles."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...cases.calls import FailedCall
from ...cases.draw import View
from ...core.dtypes import ML_DTYPES
from ...judge import trees

FORMAT = 1


def archive_of(call: FailedCall) -> bytes:
    """Return the archive's bytes. docs/reference/formats.md#saved-failures defines its keys."""
    expectation, names = call.expectation, call.expectation.names
    arrays = {f"input/{path}": host for path, (host, _) in inputs_of(call).items()}
    arrays |= {f"memory/{index}": base for index, base in enumerate(memories_of(call))}
    # Bounds that the wrong result meets would let the script pass.
    has_bounds = not (call.actual and expectation.misses_only_demands(call.actual, call.factor))
    for name, expected, bound in zip(names, expectation.expected, expectation.bounds, strict=True):
        arrays[f"expected/{name}"] = expected
        if bound is not None and has_bounds:
            arrays[f"bound/{name}"] = bound * call.factor
    arrays |= {f"actual/{name}": x for name, x in zip(names, call.actual, strict=False)}
    return packed(arrays)


def packed(arrays: Mapping[str, np.ndarray]) -> bytes:
    # The .npy format lacks some dtypes. float32 holds each of their values exactly.
    stored: dict[str, Any] = {
        key: x.astype(np.float32) if x.dtype.name in ML_DTYPES else x for key, x in arrays.items()
    }
    archive = io.BytesIO()
    np.savez_compressed(archive, format=FORMAT, **stored)
    return archive.getvalue()


def inputs_of(call: FailedCall) -> dict[str, tuple[np.ndarray, View | None]]:
    """Each array that the kernel got, by its path among the arguments."""
    instance = call.instance
    return {
        path: (host, instance.view_of(host) if call.only_view in (None, name) else None)
        for name, argument in instance.arguments.items()
        for path, host in trees.arrays(argument, name)
    }


def memories_of(call: FailedCall) -> list[np.ndarray]:
    """The arrays that the inputs are views of."""
    return list({id(v.base): v.base for _, v in inputs_of(call).values() if v}.values())
