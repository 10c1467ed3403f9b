"""Running a backend's probe, and what comes of it. This is the code of the child process."""

from __future__ import annotations

import gc
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from inspect import getattr_static
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

from ..core.device import EXTENSION
from ..core.errors import BadInputError
from ..core.secrets import mask
from .device import Backend
from .facts import Facts, probed_facts
from .inventory import NO_DEVICE, NOT_INSTALLED
from .library import Library, NoDeviceError, is_builtin

_LONGEST_CAUSE = 300


@dataclass(frozen=True, slots=True)
class ProbeResult:
    """With neither facts nor a reason, the library was not built for the platform."""

    platform: str | None
    """``None`` for the backend as a whole."""
    facts: Facts | None = None
    why: str | None = None


@dataclass(frozen=True, slots=True)
class Loaded:
    """What a fresh interpreter had loaded by the end of its probe."""

    modules: Sequence[str]
    """The names of the top-level modules."""
    sources: Sequence[str]
    """The file of each module."""
    libraries: Sequence[str]
    """The shared libraries, where the system lists them."""


def examine(backend: Backend, platforms: Sequence[str]) -> Iterator[ProbeResult]:
    """Probe in this process. A built-in backend takes `platforms` one at a time, in order."""
    try:
        if not is_builtin(backend):
            for facts in probed_facts(backend.probe()):
                yield ProbeResult(str(facts["platform"]), facts)
            return
        if backend.isolated:
            import_module(backend.module)
    except (Exception, SystemExit) as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name
        ours = f"{backend.module or backend.name}.".startswith(f"{missing}.")
        yield ProbeResult(None, why=NOT_INSTALLED if ours else broken(error))
        return
    for platform in platforms:
        yield _examine_platform(backend, platform)


def _examine_platform(backend: Library, platform: str) -> ProbeResult:
    try:
        if platform == EXTENSION:
            if (added := backend.load_extension()) is None:
                return ProbeResult(EXTENSION)
            platform = added
        facts = backend.probe_platform(platform)
        return ProbeResult(platform, None if facts is None else probed_facts([facts])[0])
    except NoDeviceError:
        return ProbeResult(platform, why=NO_DEVICE)
    except (Exception, SystemExit) as error:
        return ProbeResult(platform, why=broken(error))


def broken(cause: BaseException | str) -> str:
    return f"broken: {cause if isinstance(cause, str) else describe(cause)}"


def describe(error: BaseException) -> str:
    """An exception in one line."""
    # CuPy wraps the loader's one line in a page of advice.
    while isinstance(error, ImportError) and error.__cause__ and "\n" in str(error):
        error = error.__cause__
    text = one_line(str(error))
    if isinstance(error, BadInputError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def one_line(text: str) -> str:
    words = "".join(char if char.isprintable() else " " for char in mask(text)).split()
    line = " ".join(word for word in words if len(word) < 4 or word.strip("=-*"))
    if len(line) <= _LONGEST_CAUSE:
        return line
    # The cause is at one end or the other.
    return f"{line[: _LONGEST_CAUSE // 2]} ... {line[-_LONGEST_CAUSE // 2 :]}"


def report(backend: Backend, platforms: Sequence[str], path: Path, *, is_fresh: bool) -> NoReturn:
    """Write each result as it comes, so that a crash on one platform keeps those before it."""
    status = 1
    try:
        warnings.simplefilter("ignore")
        with path.open("w", encoding="ascii", buffering=1) as file:
            for result in examine(backend, platforms):
                file.write(json.dumps(asdict(result)) + "\n")
            file.write("null\n")
        if is_fresh:
            _loaded_file(path).write_text(json.dumps(asdict(_loaded())), encoding="ascii")
        status = 0
    except BaseException as error:
        os.write(2, f"\n{describe(error)}\n".encode(errors="replace"))
    finally:
        # No exit handlers: a library's may hang, and after a fork they are the parent's.
        os._exit(status)


def read_report(path: Path) -> tuple[list[ProbeResult], bool]:
    """The results that a child wrote, and whether they are all there."""
    lines = path.read_text(encoding="ascii").split("\n")[:-1] if path.exists() else []
    entries = [json.loads(line) for line in lines]
    return [ProbeResult(**entry) for entry in entries if entry], None in entries


def read_loaded(report: Path) -> Loaded | None:
    """Return what the child that wrote `report` had loaded, if it lived to tell."""
    try:
        return Loaded(**json.loads(_loaded_file(report).read_bytes()))
    except (OSError, ValueError):
        return None


def _loaded_file(report: Path) -> Path:
    return report.with_suffix(".loaded")


def _loaded() -> Loaded:
    modules = dict(sys.modules)
    # Asking a lazy module for an attribute would import it.
    files = [getattr_static(module, "__file__", None) for module in modules.values()]
    maps = Path("/proc/self/maps")
    mapped = os.fsdecode(maps.read_bytes()) if maps.exists() else ""
    return Loaded(
        modules=sorted(name for name in modules if "." not in name),
        sources=sorted(file for file in files if isinstance(file, str)),
        libraries=sorted(set(re.findall(r" (/.*\.so[.\d]*)$", mapped, re.MULTILINE))),
    )


def main() -> NoReturn:
    name, platforms, path = sys.argv[1:4]
    # Some libraries parse the command line when they are imported.
    del sys.argv[1:]
    # This process only imports, and then exits without cleaning up.
    gc.disable()
    backend = resolve_name(name)()
    report(backend, platforms.split(","), Path(path), is_fresh=True)
