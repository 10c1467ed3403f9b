"""What a saved script needs to know of a library. A backend's folder says it in ``script.py``."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ..core.device import BUILTIN_PLATFORMS


@dataclass(frozen=True, slots=True)
class ScriptSource:
    """Source for what differs between libraries."""

    setup: str
    to_device: str
    to_host: str
    strided: str | None = None
    """A view of the flat array ``x``; ``None`` if the library has no views."""
    negated: str = "-x"
    uncompiled: Callable[[Any], Any] = lambda value: None
    """The function that the library's compiler was given, if `value` is what it returned."""
    compiler: Callable[[Any], str] = lambda value: "device.wrap({}, 'jit')"
    """Source that compiles the function ``{}`` as that `value` was compiled."""


AS_STRIDED = "xp.lib.stride_tricks.as_strided(x, shape, [n * x.itemsize for n in strides])"
_ANY_LIBRARY = ScriptSource(
    "import importlib\n\n"
    "# If the device has no array namespace, write to_device and to_host for it.\n"
    "xp, DEVICE = importlib.import_module($namespace), None",
    "xp.asarray(x.astype(host_dtype(dtype)))",
    "np.asarray(x)",
)


def script_source(backend: str) -> ScriptSource:
    module = f"{__package__}.{backend}.script"
    if backend not in BUILTIN_PLATFORMS or find_spec(module) is None:
        return _ANY_LIBRARY
    found: ScriptSource = import_module(module).SOURCE
    return found
