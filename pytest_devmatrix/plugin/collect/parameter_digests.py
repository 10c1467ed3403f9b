"""Describes the parameters behind each test id, so that two processes can compare them."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

import pytest

from ...core.dtypes import dtype_name
from ...core.secrets import Secrets, secrets_in
from ...devices import Device
from ...results.parameter_digests import digest, parameter_digest
from ..config.ids import Ids
from ..parametrizers import params_of
from .parametrize import CaseToken, NamespaceToken

# These bound the work for one value, however large it is.
_DEPTH = 4
_PARTS = 16
_ELEMENTS = 256
_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")
_PLAIN = frozenset((str, bytes, int, float, complex, bool, type(None)))
_NAMED_IN_THE_ID = (Device, CaseToken, NamespaceToken)


def parameter_digests_of(items: Iterable[pytest.Item], ids: Ids) -> dict[str, list[str]]:
    functions: dict[tuple[object, str], list[tuple[pytest.Item, Mapping[str, Any]]]]
    functions = defaultdict(list)
    for item in items:
        if (callspec := getattr(item, "callspec", None)) is not None:
            functions[item.parent, item.name.partition("[")[0]].append((item, callspec.params))
        elif isinstance(item, pytest.Function) and item.cls is not None:
            # absl numbers the methods that it makes: test_add0, test_add1.
            params = params_of(item)
            functions[item.parent, item.name.rstrip("0123456789")].append((item, params))

    found, secrets = {}, secrets_in()
    known: dict[int, tuple[str, str]] = {}
    for (_, name), tests in functions.items():
        tests.sort(key=lambda test: secrets.mask(test[0].name))
        if hashes := list(_hashes([params for _, params in tests], known, secrets)):
            first = tests[0][0]
            found[ids.of(first).removesuffix(first.name) + name] = hashes
    return found


def _hashes(
    tests: list[Mapping[str, Any]], known: dict[int, tuple[str, str]], secrets: Secrets
) -> Iterator[str]:
    """`known` holds the descriptions of values by `id`, since many tests share one value."""
    for parameter, first in tests[0].items():
        if type(first) in _NAMED_IN_THE_ID:
            continue
        values = [params.get(parameter) for params in tests]
        for key, value in dict(zip(map(id, values), values, strict=True)).items():
            if key not in known:
                dtypes: list[str] = []
                # A short password could be guessed from its hash.
                described = secrets.mask(_describe(value, _DEPTH, dtypes))
                known[key] = digest(described), " ".join(sorted(dtypes))
        # Random arrays differ between processes, but their dtypes can still show a reordered set.
        for descriptions in zip(*map(known.__getitem__, map(id, values)), strict=True):
            if len(set(descriptions)) > 1:
                yield parameter_digest(str(parameter), descriptions)


def _describe(value: Any, depth: int, dtypes: list[str]) -> str:
    """Text that equal values share in every process. Adds to `dtypes` those that it meets."""
    kind = type(value)
    # A parameter may be any object, and looking at it must not fail the run.
    with suppress(Exception):
        if kind in _PLAIN:
            return repr(value)
        if (name := dtype_name(value)) is not None:
            dtypes.append(name)
            return f"{kind.__name__} {value!r}"
        if depth:
            parts = _parts(value, dtypes)
            texts = [_describe(part, depth - 1, dtypes) for part in islice(parts, _PARTS)]
            is_unordered = issubclass(kind, set | frozenset | Mapping)
            return f"{kind.__name__}({', '.join(sorted(texts) if is_unordered else texts)})"
    return kind.__name__


def _parts(value: Any, dtypes: list[str]) -> Iterable[object]:
    """What tells the value from others of its type."""
    kind, numpy = type(value), sys.modules.get("numpy")
    if issubclass(kind, list | tuple | set | frozenset):
        return list(islice(value, _PARTS))
    if issubclass(kind, dict):
        return list(islice(value.items(), _PARTS))
    if issubclass(kind, Enum | type | ModuleType):
        return [getattr(value, "__qualname__", None) or str(value).partition(" from ")[0]]
    if issubclass(kind, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__qualname__, value.__code__.co_firstlineno, value.__defaults__, *cells]
    if issubclass(kind, partial):
        return [value.func, value.args, value.keywords]
    if hasattr(kind, "dtype") and hasattr(kind, "shape"):
        dtypes.append(str(value.dtype))
        # The elements of another library's array may be on a device, or not yet computed.
        is_here = numpy is not None and issubclass(kind, numpy.ndarray | numpy.generic)
        if not is_here or value.dtype.hasobject:
            return [str(value.dtype)]
        return [str(value.dtype), value.shape, value.flat[:_ELEMENTS].tobytes()]
    if attributes := getattr(value, "__dict__", None):
        return [attributes]
    return [_ADDRESS.sub("", repr(value))]
