"""The JSON Schema of the format, made from the tables that the loader uses.

A schema sees one file, after YAML has typed its scalars. It therefore allows the names that another
file or a plugin may define, and leaves those, like repeated ids and cycles, to the loader.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, TypeAlias

from ...core.arithmetic import ARITHMETICS
from ...core.axes import BUILTIN_AXES
from ...core.device import BUILTIN_PLATFORMS, TEXT_FACTS, VERSION_FACTS
from ...core.dtypes import DTYPES, GROUPS, SPELLINGS, TYPE_CODES
from ..conditions.ranges import VERSION_RANGE_PATTERN
from ..conditions.vocabulary import MACHINES, SYSTEMS
from ..verdicts.matrix import Matrix
from ..verdicts.rules import BUILTIN_PREFIX
from .dates import AMBIGUOUS_DATE_PATTERN, DATE_PATTERN, any_case
from .sections import FORMAT, LOOSENING_KEYS, RESERVED_NAMES, STATUSES

Schema: TypeAlias = dict[str, Any]

_TEXT: Schema = {"$ref": "#/definitions/text"}
_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_NULL: Schema = {"type": "null"}
_EMPTY: Schema = {"enum": [None, [], {}]}
_ANY_VALUES: Schema = {"not": {"const": []}}
_CONDITION: Schema = {"$ref": "#/definitions/condition"}
_PYTHON_NAME = r"[^\s!-/:-@\[-^`{-~0-9][^\s!-/:-@\[-^`{-~]*"
_POSITIVE_NUMBER = r"^\+?(?=[0-9.]*[1-9])([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"

_ABOUT_FACTS = {
    "device": "A device's name, such as cupy-rocm; * is a wildcard.",
    "backend": "The array library.",
    "platform": "Where the library runs; gpu is any accelerator.",
    "arch": "The GPU's architecture, such as sm_90 or gfx94*.",
    "os": "The operating system.",
    "machine": "The host's processor.",
    "version": "The library's version.",
    "cuda": "CUDA's version.",
    "hip": "HIP's version.",
    "rocm": "ROCm's version.",
    "compute": "CUDA's compute capability.",
    "python": "The interpreter's version.",
    "count": "How many devices are visible.",
}


def json_schema(matrix: Matrix) -> Schema:
    """Return the schema. An editor offers the names that `matrix` defines for completion."""
    devices = _one_or_more(_suggesting(_device_names(matrix)))
    sections = {
        "include": ("Files, folders or builtin:NAME; a path starts at this file.", _texts()),
        "disable": ("Ids of included rules to switch off.", _texts()),
        "devices": ("The devices that a run uses, as names, backends or platforms.", devices),
        "axes": ("Axes and their values. Those of op are added to the built-in ones.", _axes()),
        "capabilities": ("What a device may or may not have.", _each(_capability())),
        "profiles": ("Devices to assume with --dm-assume.", _each(_profile(matrix))),
        "rules": ("What to do with the cells that match.", {"type": "array", "items": _rule()}),
        "suite": ("The parameters that give an unmarked test its device, dtype and op.", _suite()),
        "labels": ("What a marker would say, for tests that have none.", _one_or_more(_label())),
        "supported": ("All the devices that the project still runs on.", _CONDITION),
    }
    version = {"description": "The format's version.", "enum": [FORMAT, str(FORMAT)]}
    properties = {key: _about(about, _or(body, _EMPTY)) for key, (about, body) in sections.items()}
    keys: Schema = {"$ref": "#/definitions/keys"}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "pytest-devmatrix capability matrix",
        **_table({"devmatrix": version, **properties}, required=["devmatrix"]),
        # Without axes or includes, a file has no way to give a condition a key of its own.
        "if": {"properties": {"axes": _EMPTY, "include": _EMPTY}},
        "then": _only_keys(list(_keys(matrix)["properties"])),
        "definitions": {
            "text": {**_SCALAR, "pattern": r"\S"},
            "keys": _keys(matrix),
            "condition": _one_or_more(keys),
        },
    }


def _rule() -> Schema:
    factor = _or(
        {"type": "number", "exclusiveMinimum": 0}, {"type": "string", "pattern": _POSITIVE_NUMBER}
    )
    exception = {"type": "string", "pattern": rf"^{_PYTHON_NAME}(\.{_PYTHON_NAME})*$"}
    date = {"type": "string", "pattern": DATE_PATTERN, "not": {"pattern": AMBIGUOUS_DATE_PATTERN}}
    builtin = {"type": "string", "pattern": f"^{any_case(BUILTIN_PREFIX)}"}
    optional = {
        "unless": ("Cells to leave out.", _or(_CONDITION, _EMPTY)),
        "status": ("What pytest does with the cells.", _words(STATUSES)),
        "tolerance_factor": ("Multiplies the bounds of the cells' checks.", factor),
        "arithmetic": ("How the kernel is coarser by design.", _one_or_more(_words(ARITHMETICS))),
        "raises": ("The expected exceptions' names.", _or(_one_or_more(exception), _EMPTY)),
        "match": ("A regular expression that the expected error's text holds.", _TEXT),
        "expires": ("The last day before warnings start, as 2027-06-30.", date),
        "link": ("Where the gap is documented.", _TEXT),
        "seen": ("Where, and at which version, the gap was observed.", _TEXT),
    }
    properties = {
        "id": _about("A name that no other rule has.", {"allOf": [_TEXT], "not": builtin}),
        "when": _about("The cells that the rule is for.", {"allOf": [_CONDITION]}),
        "reason": _about("Why; it is shown with every skip.", {"allOf": [_TEXT]}),
        **{key: _about(about, _or(body, _NULL)) for key, (about, body) in optional.items()},
    }
    only_loosens = {
        **_or(*map(_giving, LOOSENING_KEYS)),
        "properties": {"raises": _NULL, "match": _NULL},
    }
    return {
        **_table(properties, required=["id", "when", "reason"]),
        "anyOf": [_giving("status"), only_loosens],
    }


def _suite() -> Schema:
    properties = {
        "device_from": _about("Parameters that hold a namespace, a device or its name.", _texts()),
        "dtype_from": _about("Parameters that hold a dtype; the first one counts.", _texts()),
        "op_from": _about("Parameters that hold an op's name, such as op.name.", _texts()),
    }
    return _table(properties)


def _label() -> Schema:
    properties = {
        "when": _about("The tests that get the label.", {"allOf": [_CONDITION]}),
        "unless": _about("Tests to leave out.", _or(_CONDITION, _EMPTY)),
        "needs": _about("The capabilities that they need.", _texts()),
    }
    table = _table(properties, required=["when"])
    return {**table, "additionalProperties": _TEXT, "minProperties": 2}


def _keys(matrix: Matrix) -> Schema:
    words = matrix.vocabulary
    wildcard = {"type": "string", "pattern": r"\*"}
    names = {
        "device": _suggesting(_device_names(matrix)),
        "backend": _suggesting(words.backends),
        "platform": _suggesting(words.platforms),
        "arch": _TEXT,
        "os": _or(_words(SYSTEMS), wildcard),
        "machine": _suggesting(MACHINES),
    }
    versions = _one_or_more(
        _or({"type": "number", "minimum": 0}, {"type": "string", "pattern": VERSION_RANGE_PATTERN})
    )
    axes = {name: _suggesting(values) for name, values in words.axes.items()} | {"dtype": _dtype()}
    properties = {
        **{key: _about(_ABOUT_FACTS[key], _one_or_more(body)) for key, body in names.items()},
        **{key: _about(_ABOUT_FACTS[key], versions) for key in VERSION_FACTS},
        "source": _about("A test as it is written, with all that is generated from it.", _texts()),
        "sizes": _about("Named sizes of a case: numbers or ranges.", _some(_one_or_more(_SCALAR))),
        "options": _about("Options of a case, and its view.", _some(_ANY_VALUES)),
        "values": _about("The regime of a case's values, such as offset.", _texts()),
        "listed_in": _about("A file that lists tests; a path starts at this file.", _texts()),
        **{key: _about("An axis.", _one_or_more(body)) for key, body in axes.items()},
        "packages": _about("Versions of installed distributions.", _some(versions)),
        "facts": _about("Library versions, and the hook's facts.", _some(_one_or_more(_SCALAR))),
        "env": _about("Environment variables.", _some(_one_or_more(_SCALAR))),
        "params": _about("Parameters, or parts such as shape.len.", _some(_ANY_VALUES)),
        "needs": _about("A capability.", _one_or_more(_suggesting(words.capabilities))),
        "test": _about("A node id, with all below it; * is a wildcard.", _texts()),
        "marker": _about("A pytest marker's name.", _texts()),
    }
    return {
        "type": "object",
        "minProperties": 1,
        "properties": properties,
        "additionalProperties": _texts(),
    }


def _only_keys(keys: list[str]) -> Schema:
    """Allow no other keys in any condition of the file."""
    mapping = {"propertyNames": {"enum": keys}}
    condition = {**mapping, "items": mapping}
    return {
        "properties": {
            "rules": {"items": {"properties": {"when": condition, "unless": condition}}},
            "labels": {"items": {"properties": {"when": condition, "unless": condition}}},
            "supported": condition,
            "capabilities": {"additionalProperties": {"properties": {"needed_by": condition}}},
        }
    }


def _axes() -> Schema:
    return {
        **_each({**_texts(), "uniqueItems": True}),
        "properties": {name: _texts() for name in BUILTIN_AXES} | {"dtype": _one_or_more(_dtype())},
        "propertyNames": {"pattern": f"^{_PYTHON_NAME}$", "not": {"enum": list(RESERVED_NAMES)}},
    }


def _capability() -> Schema:
    properties = {
        "about": _about("What it is.", _or(_TEXT, _NULL)),
        "needed_by": _about("The cells that need it without naming it.", _or(_CONDITION, _NULL)),
    }
    return _or(_table(properties), _NULL)


def _profile(matrix: Matrix) -> Schema:
    names = ["-".join(device) for device in matrix.vocabulary.devices]
    version = _or({"type": "number"}, {"type": "string", "pattern": r"^[vV]?[0-9][^*, ]*$"})
    facts = {
        "device": {"type": "string", "pattern": "^[^*]+-[^*-]+$", "examples": names},
        **dict.fromkeys(TEXT_FACTS, _TEXT),
        **dict.fromkeys(VERSION_FACTS, version),
        "backend": _suggesting(BUILTIN_PLATFORMS),
        "os": _words(SYSTEMS),
        "count": {"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]+$"},
    }
    properties = {
        **{key: _about(_ABOUT_FACTS[key], _or(body, _NULL)) for key, body in facts.items()},
        "facts": _about("Facts that the hook would give.", _or(_each(_TEXT), _EMPTY)),
        "runner": _about("The CI runner's label, for devmatrix plan.", _or(_texts(), _NULL)),
    }
    return {**_table(properties), "anyOf": [_giving("device"), _giving("backend", "platform")]}


def _dtype() -> Schema:
    names, codes = "|".join(map(any_case, SPELLINGS)), "|".join(map(re.escape, TYPE_CODES))
    spelt = {"type": "string", "pattern": rf"(^|\.)({names})$|^[<>=|]*({codes})$"}
    return _or({"enum": list(DTYPES)}, _words(GROUPS), spelt)


def _device_names(matrix: Matrix) -> list[str]:
    words = matrix.vocabulary
    return [*("-".join(device) for device in words.devices), *words.backends, *words.platforms]


def _about(description: str, schema: Schema) -> Schema:
    return {"description": description, **schema}


def _or(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def _one_or_more(schema: Schema) -> Schema:
    return _or(schema, {"type": "array", "items": schema, "minItems": 1})


def _texts() -> Schema:
    return _one_or_more(_TEXT)


def _table(properties: Schema, required: Iterable[str] = ()) -> Schema:
    table = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**table, "required": list(required)} if required else table


def _each(schema: Schema) -> Schema:
    return {"type": "object", "additionalProperties": schema}


def _some(schema: Schema) -> Schema:
    return {**_each(schema), "minProperties": 1}


def _giving(*keys: str) -> Schema:
    """Require the keys, each with a value that is not null."""
    return {"required": list(keys), "properties": {key: {"not": _NULL} for key in keys}}


def _suggesting(names: Iterable[object]) -> Schema:
    """Allow any text, and let an editor offer these names."""
    return _or({"enum": list(names)}, _TEXT)


def _words(words: Iterable[str]) -> Schema:
    """Allow one of the words in any letter case. The enum lets an editor complete them."""
    listed = list(map(str, words))
    pattern = f"^({'|'.join(map(any_case, listed))})$"
    return _or({"enum": listed}, {"type": "string", "pattern": pattern})
