"""The text of the script that repeats a saved call. Whatever a user wrote enters it as a repr."""

from __future__ import annotations

import builtins
import re
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import ismodule
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from ...backends.scripting import ScriptSource, script_source
from ...cases import Case
from ...cases.answer import InPlace
from ...cases.calls import FailedCall, FailedCheck
from ...cases.instance import COTANGENT
from ...cases.widths import is_64_bit, present_dtype
from ...core.cell import Cell
from ...core.dtypes import ML_DTYPES, dtype_name
from ...core.secrets import secrets_in
from ...devices import Backend, Device
from ...judge import trees
from .archive import inputs_of, memories_of
from .source import KernelSource, missing

_SPEC_ATTRIBUTES = ("id", "op", "ndim", "layout", "needs")
_BACKEND_METHODS = ("wrap", "vjp", "branch", "accumulate", "speed_up")
"""Those that a kernel may call through its device. A script has the ones that it mentions."""
_LARGEST_WRITTEN_ARRAY = 10_000
_COPIED_VIEW = (
    "to_device(np.lib.stride_tricks.as_strided(host := widened(x), shape, "
    "[n * host.itemsize for n in strides]), name_of(x.dtype))"
)

_SPREAD = '''
def spread(name, dtype, axis, stride, start, may_change=False):
    """The slices along `axis` lie `stride` apart in a huge buffer, which is left untouched."""
    import mmap

    rows = np.moveaxis(ARRAYS[name], axis, 0)
    sample, size = to_device(np.zeros(1), dtype), start + len(rows) * stride
    if str(DEVICE) == "cpu" and sys.platform == "linux":
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | getattr(mmap, "MAP_NORESERVE", 0x4000)
        buffer = xp.frombuffer(mmap.mmap(-1, size * sample.itemsize, flags), dtype=sample.dtype)
    elif hasattr(sample, "new_empty"):
        buffer = sample.new_empty(size)
    else:
        buffer = xp.empty(size, dtype=sample.dtype)
    wide = xp.reshape(buffer[start:], (len(rows), stride))[:, : rows[0].size]
    for index, row in enumerate(rows):
        wide[index, :] = to_device(row.ravel(), dtype)
    array = xp.moveaxis(xp.reshape(wide, rows.shape), 0, axis)
    if not may_change:
        BUFFERS.append((name, array, ..., widened(array)))
    return array
'''

_SCRIPT = Template(
    '''# Repeats a call that failed a test. The arrays are in the .npz file of the same name.
# The exit status is 1 while the result is wrong.
from __future__ import annotations

import os
import sys
from dataclasses import KW_ONLY  # Annotations in a copied dataclass may need this and ClassVar.
from pathlib import Path
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
$setup

TEST = $test
FAILURE = $failure
FACTS = $facts
with np.load(Path(__file__).with_suffix(".npz")) as archive:
    ARRAYS = dict(archive)
BAND = 256
BUFFERS = []


def secret(name):
    """The test used this variable's value, which is not written here."""
    if name not in os.environ:
        print(f"warning: set {name} as it was in the test", file=sys.stderr)
    return os.environ.get(name, name).strip()


def host_dtype(name):
    return np.dtype(getattr(np, name, None) or getattr(__import__("ml_dtypes"), name))


def name_of(dtype):
    name = getattr(dtype, "name", None) or getattr(dtype, "__name__", None)
    return name or str(dtype).rpartition(".")[2]


def to_device(x, dtype):
    return $to_device


def to_host(x):
    return $to_host


def widened(x):
    x = np.asarray(to_host(x))
    return x.astype(complex if x.dtype.kind == "c" else float)


def put(x, dtype, name=None, may_change=False):
    """Between bands of NaN, so that a read or a write out of bounds shows."""
    band = np.full(BAND, np.nan if x.dtype.kind in "fc" else 1, x.dtype)
    buffer = to_device(np.concatenate([band, x.ravel(), band]), dtype)
    is_kept = name and not may_change
    watched = slice(None) if is_kept else np.r_[:BAND, -BAND:0]
    BUFFERS.append((name or "an output", buffer, watched, widened(buffer)[watched]))
    array = xp.reshape(buffer[BAND : BAND + x.size], x.shape)
    if is_kept:
        # In some libraries a write to a slice does not reach the buffer.
        BUFFERS.append((name, array, ..., widened(array)))
    return array


def load(name, dtype, may_change=False):
    return put(ARRAYS[name], dtype, name, may_change)


def view(x, shape, strides):
    return $strided


def negated(x):
    return $negated


class Missing:
    """Stands for an object of the test that could not be written as source."""

    def __init__(self, kind):
        self.kind = kind

    def __getattr__(self, *_, **__):
        sys.exit(f"the kernel uses a {self.kind} of the test; replace Missing({self.kind!r})")

    __call__ = __getitem__ = __getattr__


device = SimpleNamespace(
    name=$device, backend=$backend, platform=$platform, facts=FACTS, xp=xp, native=DEVICE,
    has_namespace=True, to_numpy=to_host, synchronize=lambda: None,
    asarray=lambda x, dtype=None: to_device(np.asarray(x), name_of(dtype or np.asarray(x).dtype)),
    member=lambda name: getattr(device, name),
)
case = SimpleNamespace(
    **$case,
    device=device,
    empty=lambda shape, dtype=None: put(np.full(shape, np.nan), name_of(dtype or case.dtype)),
)

$kernel


def call():
$call


def is_on_device(x):
    sample = to_device(np.zeros(1), "float32")
    library, place = type(sample).__module__.partition(".")[0], getattr(sample, "device", None)
    libraries = {kind.__module__.partition(".")[0] for kind in type(x).__mro__}
    return library in libraries and getattr(x, "device", place) == place


def main():
    wrong, unbounded = False, []
    for name, (array, dtype) in call().items():
        if not is_on_device(array):
            where = getattr(array, "device", "the host")
            print(f"{name} is a {type(array).__name__} on {where}, but should be on {device.name}")
            wrong = True
            continue
        got, expected = widened(array), ARRAYS["expected/" + name]
        if got.shape != expected.shape or name_of(array.dtype) != dtype:
            print(f"{name} is {array.dtype}{got.shape}, but should be {dtype}{expected.shape}")
            wrong = True
            continue
        with np.errstate(all="ignore"):
            same = (got == expected) | (np.isnan(got) & np.isnan(expected))
            errors = np.where(same, 0, np.abs(got - expected))
        print(f"{name}: the largest error is {errors.max(initial=0):.3g}")
        if (bound := ARRAYS.get("bound/" + name)) is None:
            unbounded.append(np.array_equal(got, ARRAYS.get("actual/" + name), equal_nan=True))
        elif off := np.count_nonzero(~(errors <= bound) & ~np.isposinf(bound)):
            print(f"{name}: {off} of {got.size} elements are off")
            wrong = True
    if unbounded and all(unbounded):
        print("many results would be right, but this is the one that the test found wrong")
        wrong = True
    written = (n for n, x, at, old in BUFFERS if not np.array_equal(widened(x)[at], old, True))
    for name in dict.fromkeys(written):
        print(f"the kernel wrote where it must not, in or around {name}")
        wrong = True
    return wrong


if __name__ == "__main__":
    sys.exit(int(main()))
'''
)
_RESERVED = (
    *("KW_ONLY", "ClassVar"),
    *("sys", "Path", "SimpleNamespace", "np", "xp", "torch", "jax", "tf", "importlib", "os"),
    *("TEST", "FAILURE", "FACTS", "ARRAYS", "BAND", "BUFFERS", "DEVICE", "Missing", "secret"),
    *("host_dtype", "name_of", "to_device", "to_host", "widened", "put", "load", "view", "negated"),
    "spread",
    *("device", "case", "call", "main", "result", "arguments", "options", "memory", "is_on_device"),
    *vars(builtins),
)


@dataclass(frozen=True, slots=True)
class Scene:
    """Where a call was made."""

    cell: Cell
    test_file: Path
    case: Case


def script_of(failed: FailedCheck, scene: Scene) -> str:
    case, axes, device = scene.case, scene.cell.axes, scene.case.device
    library, instance = script_source(device.backend), failed.call.instance
    source = KernelSource(scene.test_file, _RESERVED, lambda x: _special(x, case, library, source))
    function = source.variable(failed.kernel, "kernel")
    with device.with_64_bits(is_64_bit(instance, instance.ieee)):
        has_64_bits = device.has_64_bits
        dtypes = [present_dtype(device, dtype) for dtype in instance.ieee.dtypes]
    lines = _call_lines(failed.call, source, function, failed.mode, dtypes)
    methods = _methods(device, source, lines)
    spread = [_SPREAD] if failed.call.spread else []
    paths = [f"sys.path.append({source.expression(folder)})" for folder in source.folders]
    words = {
        "device": device.name,
        "backend": device.backend,
        "platform": device.platform,
        "native": str(device.native),
        "namespace": getattr(device.xp, "__name__", "numpy") if device.has_namespace else "numpy",
        "tf32": axes.get("precision") == "tf32",
        "is_64_bit": has_64_bits,
        "test": scene.cell.id,
        "failure": f"{type(failed.error).__name__}: {failed.error}",
        "facts": {name: str(value) for name, value in device.facts.items()},
        "case": {"dtype": case.dtype, "phase": case.phase, "sizes": failed.spec.named_sizes}
        | {name: getattr(failed.spec, name) for name in _SPEC_ATTRIBUTES},
    }
    words |= secrets_in().mask_all({name: words[name] for name in ("test", "failure", "facts")})
    literals = {name: repr(value) for name, value in words.items()}
    text = _SCRIPT.substitute(
        literals,
        setup=Template(library.setup).substitute(literals),
        to_device=library.to_device,
        to_host=library.to_host,
        strided=library.strided or _COPIED_VIEW,
        negated=library.negated,
        kernel="\n".join([*spread, *paths, *source.statements, *methods]),
        call="\n".join(f"    {line}" for line in lines),
    )
    return re.sub(r"\n{4,}", "\n\n\n", text)


def _special(value: Any, case: Case, library: ScriptSource, source: KernelSource) -> str | None:
    """The expression for an object that belongs to the case, the device or the array library."""
    device = case.device
    if value is case or value is device:
        return "case" if value is case else "device"
    if isinstance(value, Backend | Device):
        return missing(value)
    if value is device.native:
        return "DEVICE"
    if device.has_namespace and value is device.xp and not ismodule(value):
        return "xp"
    if (function := library.uncompiled(value)) is not None and not source.can_import(value):
        # Built at each call, since `device` gets its methods last.
        plain = source.variable(function, "function")
        return f"(lambda *xs, **ks: {library.compiler(value).format(plain)}(*xs, **ks))"
    if isinstance(value, np.dtype) and dtype_name(value):
        return f"host_dtype({value.name!r})"
    is_host = isinstance(value, np.ndarray | np.generic)
    if (is_host or device.reads(value)) and (name := dtype_name(value.dtype)):
        host = np.asarray(value) if is_host else device.to_numpy(value)
        if host.size > _LARGEST_WRITTEN_ARRAY:
            return None
        data = source.expression(host.tobytes())
        array = f"np.frombuffer({data}, host_dtype({name!r})).reshape({host.shape})"
        if is_host:
            return f"{array}.copy()" + "[()]" * isinstance(value, np.generic)
        # Through a wide dtype, as not every library takes NumPy's bfloat16.
        return f"to_device({array}{'.astype(float)' * (name in ML_DTYPES)}, {name!r})"
    return None


def _methods(device: Device, source: KernelSource, call: list[str]) -> list[str]:
    """Statements that give the script's ``device`` the backend's methods that the script uses."""
    given: dict[str, str] = {}
    # One method may call another.
    for name in _BACKEND_METHODS * 2:
        text = "\n".join([*source.statements, *call])
        if name not in given and re.search(r"\.wrap\(" if name == "wrap" else repr(name), text):
            given[name] = source.variable(device.member(name), name)
    if "wrap" in given:
        given["wrap"] = f"lambda f, mode: f if mode == 'eager' else {given['wrap']}(f, mode)"
    return [f"device.{name} = {method}" for name, method in given.items()]


def _call_lines(
    call: FailedCall, source: KernelSource, function: str, mode: str, dtypes: list[str]
) -> list[str]:
    memories, inputs = memories_of(call), inputs_of(call)
    instance, expectation = call.instance, call.expectation
    written_to = trees.flat([instance.arguments.get(name) for name in instance.may_change])
    written_to += tuple(view.base for x in written_to if (view := instance.view_of(x)))

    def kind(x: np.ndarray) -> str:
        return ", may_change=True" * any(x is other for other in written_to)

    def array(path: str) -> str:
        host, view = inputs[path]
        if (far := call.spread) and far.path == path:
            place = f"{far.axis}, {far.stride}, {far.start}"
            return f"spread({f'input/{path}'!r}, {host.dtype.name!r}, {place}{kind(host)})"
        if view is None:
            return f"load({f'input/{path}'!r}, {host.dtype.name!r}{kind(host)})"
        base = f"memory[{next(i for i, x in enumerate(memories) if x is view.base)}]"
        taken = view.take(np, view.base)
        if view.is_lazy:
            return f"xp.conj({base})" if host.dtype.kind == "c" else f"negated({base})"
        start = (taken.ctypes.data - view.base.ctypes.data) // taken.itemsize
        strides = tuple(n // taken.itemsize for n in taken.strides)
        return f"view(xp.reshape({base}, (-1,))[{start}:], {taken.shape}, {strides})"

    def written(tree: trees.Tree, path: str) -> str:
        if trees.is_array(tree):
            return array(path)
        if not trees.has_arrays(tree) and not trees.is_cell(tree):
            return source.expression(tree)
        children = trees.children(tree) or {}
        parts = {step: written(child, path + step) for step, child in children.items()}
        if trees.is_cell(tree):
            fields = ", ".join(f"{step[1:]}={text}" for step, text in parts.items())
            return f"{source.expression(type(tree))}({fields})"
        if isinstance(tree, Mapping):
            return f"{{{', '.join(f'{step[1:-1]}: {text}' for step, text in parts.items())}}}"
        items = "".join(f"{text}, " for text in parts.values())
        return f"[{items}]" if isinstance(tree, list) else f"({items})"

    loaded = (f"load('memory/{i}', {x.dtype.name!r}{kind(x)})" for i, x in enumerate(memories))
    called = f"lambda *arguments: {function}(*arguments, **options)"
    expected, changed, listing = expectation.problem.expected, [], []
    if isinstance(expected, InPlace):
        by_position = {name: f"arguments[{i}]" for i, name in enumerate(instance.positional)}
        changed = [by_position.get(name, f"options[{name!r}]") for name in expected.changed]
        expected = expected.returned
    elif COTANGENT in instance.positional:
        listed = expected if isinstance(expected, tuple) else (expected,)
        expected = [gradient for gradient in listed if gradient is not None]
        listing = [
            "result = result if isinstance(result, (tuple, list)) else [result]",
            "result = [gradient for gradient in result if gradient is not None]",
        ]
    places = [*(path for path, _ in trees.arrays(expected, "result")), *changed]
    results = zip(expectation.names, places, dtypes, strict=True)
    return [
        *[f"memory = [{', '.join(loaded)}]"] * bool(memories),
        "arguments = [",
        *(f"    {written(value, name)}," for name, value in instance.positional.items()),
        "]",
        "options = {",
        *(f"    {name!r}: {written(value, name)}," for name, value in instance.options.items()),
        "}",
        f"result = {function}(*arguments, **options)"
        if mode == "eager"
        else f"result = device.wrap({called}, {mode!r})(*arguments)",
        *listing,
        "return {",
        *(f"    {name!r}: ({place}, {dtype!r})," for name, place, dtype in results),
        "}",
    ]
