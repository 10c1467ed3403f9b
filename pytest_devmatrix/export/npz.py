"""A case as one NumPy archive that loads without pickles; see docs/reference/formats.md."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..cases.answer import InPlace
from ..cases.instance import COTANGENT, Instance
from ..core.dtypes import ML_DTYPES
from ..core.secrets import secrets_in
from ..judge import trees
from .selection import Vector

FORMAT = 1


def files_of(vector: Vector) -> dict[str, bytes]:
    """The content of each file, by its path in the export."""
    spec = vector.spec
    arrays: dict[str, Any] = {}
    meta = {
        "format": FORMAT,
        "op": spec.op,
        "case": spec.id,
        "dtype": vector.dtype,
        "seed": vector.seed,
        "ndim": spec.ndim,
        "layout": spec.layout,
        "needs": sorted(spec.needs),
        "phases": {phase: _phase(phase, vector.instance(phase), arrays) for phase in vector.phases},
    }
    secrets, archive = secrets_in(), io.BytesIO()
    text = json.dumps(secrets.mask_all(meta), default=lambda value: secrets.mask(repr(value)))
    np.savez(archive, meta=np.frombuffer(text.encode(), np.uint8), **arrays)
    return {f"{vector.name}.npz": archive.getvalue()}


def _phase(phase: str, instance: Instance, arrays: dict[str, Any]) -> dict[str, Any]:
    expectation = instance.ieee

    def store(key: str, x: np.ndarray) -> str:
        # The .npy format has no bfloat16 or float8; float32 holds each of their values exactly.
        plain = np.asarray(x, np.float32 if x.dtype.name in ML_DTYPES else x.dtype, "C")
        # The phases share an input, unless a regime has given it other values in this one.
        if key in arrays and arrays[key].tobytes() != plain.tobytes():
            key = f"{phase}/{key}"
        arrays[key] = plain
        return key

    def argument(name: str, value: trees.Tree) -> Any:
        key = f"{phase}/{name}" if name == COTANGENT else f"input/{name}"
        entries = [
            {"array": store(path, x), "dtype": x.dtype.name} for path, x in trees.arrays(value, key)
        ]
        return _as_json(value, iter(entries))

    results = [
        {
            "array": store(f"{phase}/expected/{name}", expected),
            "dtype": dtype,
            "bound": None if bound is None else store(f"{phase}/bound/{name}", bound),
        }
        for name, dtype, expected, bound in zip(
            expectation.names,
            expectation.dtypes,
            expectation.expected,
            expectation.bounds,
            strict=True,
        )
    ]
    given, expected, entries = instance.arguments, expectation.problem.expected, iter(results)
    returned, changed = expected if isinstance(expected, InPlace) else (expected, {})
    return {
        "arguments": {name: argument(name, value) for name, value in given.items()},
        "defaults": {
            name: _as_json(value, iter(()))
            for name, value in expectation.problem.arguments.items()
            if name not in given
        },
        "result": _as_json(returned, entries),
        **({"changed": {name: next(entries) for name in changed}} if changed else {}),
        "note": expectation.criterion.note,
    }


def _as_json(tree: trees.Tree, entries: Any) -> Any:
    """The structure in JSON's types, with the next of `entries` in place of each array."""
    if trees.is_array(tree):
        return next(entries)
    if isinstance(tree, Mapping):
        return {"dict": {key: _as_json(child, entries) for key, child in tree.items()}}
    if (parts := trees.children(tree)) is None:
        return tree
    if trees.is_cell(tree):
        fields = {step[1:]: _as_json(child, entries) for step, child in parts.items()}
        return {"cell": type(tree).__name__, "arguments": fields}
    return [_as_json(child, entries) for child in parts.values()]
