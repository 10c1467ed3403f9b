"""Keeping a probe's results for the next run, where they depend on the installation alone.

That is so for a library that works on the CPU and was built for no accelerator. An accelerator can
come and go while no file changes, so a library that was built for one is probed in every run.
"""

from __future__ import annotations

import hashlib
import json
import os
import platform
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

from ..core.device import EXTENSION
from .probe_child import Loaded, ProbeResult

# The shell and pytest change these between two runs of one command.
_VOLATILE_VARIABLES = frozenset(("_", "OLDPWD", "PYTEST_CURRENT_TEST"))
_METADATA = (".dist-info", ".egg-info", ".egg-link", ".pth")


class Store(Protocol):
    """The part of pytest's cache that is used."""

    def get(self, key: str, default: Any) -> Any: ...
    def set(self, key: str, value: object) -> None: ...


class ProbeCache:
    """A run takes an entry out of the store, and puts it back in `save`.

    So if the library kills a run after all, the next run probes it again.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: dict[str, Any] = {}

    def take(self, backend: str, platforms: Sequence[str]) -> list[ProbeResult] | None:
        """Return the stored results for these platforms, unless anything has changed since."""
        entry = self._held.get(backend) or self._store.get(_key(backend), None)
        # An entry that is missing or damaged, or that lacks a platform, raises one of these.
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            loaded = Loaded(**entry["loaded"])
            if entry["digest"] == _digest(backend, loaded, entry["results"]):
                stored = {each["platform"]: ProbeResult(**each) for each in entry["results"]}
                results = [stored[name] for name in platforms]
                self._held[backend] = entry
                self._write(backend, None)
                return results
        return None

    def offer(
        self, backend: str, results: Sequence[ProbeResult], loaded: Loaded, started_ns: int
    ) -> None:
        """Keep the results of a fresh interpreter, if they cannot change while its files stay."""
        if not all(map(_follows_from_the_installation, results)):
            return
        # A file that changed during the probe may not be the one that was probed.
        if any(changed >= started_ns for _, changed, _, _ in _states(backend, loaded)):
            return
        plain = list(map(asdict, results))
        digest = _digest(backend, loaded, plain)
        self._held[backend] = {"loaded": asdict(loaded), "results": plain, "digest": digest}

    def save(self) -> None:
        for backend, entry in self._held.items():
            self._write(backend, entry)

    def _write(self, backend: str, entry: object) -> None:
        # If the cache cannot be written, pytest's warning for its own entries is enough.
        with warnings.catch_warnings(action="ignore"):
            self._store.set(_key(backend), entry)


def _key(backend: str) -> str:
    return f"devmatrix/probes/{backend}"


def _follows_from_the_installation(result: ProbeResult) -> bool:
    if result.platform == "cpu":
        return result.facts is not None
    # An extension may start its driver as it is imported.
    return result.platform != EXTENSION and result.facts is None and result.why is None


def _digest(backend: str, loaded: Loaded, results: object) -> str:
    """Hash the results with all that they depend on. No variable's value is stored."""
    variables = sorted(item for item in os.environ.items() if item[0] not in _VOLATILE_VARIABLES)
    system = platform.uname()
    machine = [system.node, system.release, system.machine, sys.executable]
    everything = [results, variables, machine, list(_states(backend, loaded))]
    return hashlib.sha256(json.dumps(everything).encode()).hexdigest()


def _states(backend: str, loaded: Loaded) -> Iterator[tuple[str, int, int, int]]:
    """Yield the path, time of writing, size and inode of each file that a new probe would meet."""
    for path in (*loaded.sources, *loaded.libraries, *_rivals(backend, loaded), "/etc/ld.so.cache"):
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116 (A Path for each would take twice as long.)
            yield path, status.st_mtime_ns, status.st_size, status.st_ino


def _rivals(backend: str, loaded: Loaded) -> Iterator[str]:
    """Yield what is on the search paths and could replace a loaded file or add to the library.

    A project's other files are left out, so that editing them costs no probe.
    """
    stems = {*loaded.modules, *(_stem(Path(path).name) for path in loaded.libraries)}
    # JAX finds its accelerators in the namespace package ``jax_plugins``.
    stems.add(f"{backend}_plugins")
    folders = (*sys.path, *os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    for folder in dict.fromkeys(map(os.path.abspath, folders)):
        with suppress(OSError), os.scandir(folder) as entries:
            yield from sorted(
                entry.path
                for entry in entries
                if _stem(entry.name) in stems or entry.name.endswith(_METADATA)
            )


def _stem(name: str) -> str:
    return name.partition(".")[0]
