"""Dtypes by name, however a library or a person spells them."""

from __future__ import annotations

_SIGNED = ("int8", "int16", "int32", "int64")
_UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
_HALF = ("float16", "bfloat16")
_FLOATING = (*_HALF, "float32", "float64")
_COMPLEX = ("complex64", "complex128")
_FLOAT8 = ("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")

COMMON_DTYPES: tuple[str, ...] = ("bool", *_SIGNED, *_UNSIGNED, *_FLOATING, *_COMPLEX)
"""What a device has unless its backend says otherwise."""
DTYPES: tuple[str, ...] = COMMON_DTYPES + _FLOAT8
ML_DTYPES: tuple[str, ...] = ("bfloat16", *_FLOAT8)
"""Those that NumPy has only through the package ``ml_dtypes``."""

NARROWED = {"float64": "float32", "complex128": "complex64", "int64": "int32", "uint64": "uint32"}
"""The 64-bit dtypes, each with the one that stands in for it where it is missing."""

GROUPS: dict[str, tuple[str, ...]] = {
    "integer": _SIGNED + _UNSIGNED,
    "half": _HALF,
    "floating": _FLOATING,
    "complex": _COMPLEX,
    "inexact": _FLOATING + _COMPLEX,
    "float8": _FLOAT8,
}

# NumPy's type codes, in which case matters: "f" is float32 and "F" is complex64.
TYPE_CODES = {
    **dict(zip("?bhiqBHIQ", ("bool", *_SIGNED, *_UNSIGNED), strict=True)),
    **dict(zip("efdFD", ("float16", "float32", "float64", *_COMPLEX), strict=True)),
    **{f"i{size}": f"int{8 * size}" for size in (1, 2, 4, 8)},
    **{f"u{size}": f"uint{8 * size}" for size in (1, 2, 4, 8)},
    **{f"f{size}": f"float{8 * size}" for size in (2, 4, 8)},
    **dict(zip(("b1", "l", "L", "c8", "c16"), ("bool", "int64", "uint64", *_COMPLEX), strict=True)),
}

SPELLINGS = {
    **{name: name for name in DTYPES},
    "bool_": "bool",
    "half": "float16",
    "single": "float32",
    "double": "float64",
    "csingle": "complex64",
    "cdouble": "complex128",
    "longlong": "int64",
    "ulonglong": "uint64",
}

# As text these are ambiguous (``float`` is 32 bits in PyTorch); as types they mean what NumPy says.
_PYTHON_TYPES: dict[type, str] = {
    bool: "bool",
    int: "int64",
    float: "float64",
    complex: "complex128",
}


def dtype_name(dtype: object) -> str | None:
    """The name in `DTYPES` for a dtype, scalar type or spelling of any library, else ``None``."""
    if isinstance(dtype, str):
        return _from_text(dtype)
    if isinstance(dtype, type):
        return _PYTHON_TYPES.get(dtype) or SPELLINGS.get(dtype.__name__)
    # Base classes count: the class of bfloat16's NumPy dtype is not itself called a dtype.
    if not any("dtype" in cls.__name__.lower() for cls in type(dtype).__mro__):
        return None
    name = getattr(dtype, "name", None)
    return _from_text(name if isinstance(name, str) else str(dtype))


def _from_text(text: str) -> str | None:
    return TYPE_CODES.get(text.lstrip("<>=|")) or SPELLINGS.get(text.rpartition(".")[2].lower())


def expand_dtype(dtype: object) -> tuple[str, ...] | None:
    """The dtypes that a group or a single dtype stands for, else ``None``."""
    if isinstance(dtype, str) and dtype.lower() in GROUPS:
        return GROUPS[dtype.lower()]
    name = dtype_name(dtype)
    return None if name is None else (name,)
