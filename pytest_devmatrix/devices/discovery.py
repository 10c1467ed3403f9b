"""From backends to devices: those that are here, and those that a profile describes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from ..core.device import EXTENSIBLE_BACKEND, EXTENSION, DeviceInfo, pattern_matches
from ..core.dtypes import DTYPES, expand_dtype
from ..core.errors import BadInputError, unknown
from .device import Backend, Device
from .facts import Facts, implied_facts, machine_facts, plain_facts
from .inventory import (
    NO_DEVICE,
    NOT_INSTALLED,
    Absent,
    Inventory,
    could_match,
    named_platforms,
    short_name,
)
from .library import is_builtin
from .probe import Job, probe
from .probe_cache import ProbeCache
from .probe_child import ProbeResult, describe, examine
from .registry import by_name

ExtraFacts: TypeAlias = Callable[[Device], Mapping[str, Any] | None]

_FACTS_HOOK = "pytest_devmatrix_facts"


def discover(
    backends: Iterable[Backend],
    patterns: Sequence[str] = (),
    *,
    extra_facts: ExtraFacts | None = None,
) -> Inventory:
    """The working devices that match one of `patterns` (all, if there are none)."""
    discovery = Discovery(backends, patterns, extra_facts=extra_facts)
    return discovery.of(discovery.backends)


class Discovery:
    """Finds the devices that match `patterns`. It probes a backend when that is first asked for."""

    def __init__(
        self,
        backends: Iterable[Backend],
        patterns: Sequence[str],
        *,
        extra_facts: ExtraFacts | None = None,
        cache: ProbeCache | None = None,
    ) -> None:
        self.backends = by_name(backends)
        self._patterns, self._extra_facts, self._cache = patterns, extra_facts, cache
        self._found: dict[str, Inventory] = {}

    def needed_for(self, patterns: Sequence[str]) -> list[str]:
        """Return the backends that may have a device for one of `patterns`, or all for none."""
        return [
            name
            for name, backend in self.backends.items()
            if not (patterns and backend.platforms) or self._could_match(name, patterns)
        ]

    def of(self, names: Collection[str]) -> Inventory:
        """Return what these backends have. Those not yet probed are probed side by side."""
        new = [name for name in self.backends if name in names and name not in self._found]
        jobs = [job for name in new if (job := self._job(name)) is not None]
        results = _probe(jobs, self._cache) if jobs else {}
        found = {job.backend.name: self._inventory(job, results[job.backend.name]) for job in jobs}
        self._found |= {name: found.get(name, Inventory((), (), {})) for name in new}

        parts = [self._found[name] for name in self.backends if name in names]
        platforms = {name: tuple(backend.platforms) for name, backend in self.backends.items()}
        return Inventory(
            tuple(device for part in parts for device in part.devices),
            tuple(absent for part in parts for absent in part.absent),
            platforms | {name: known for part in parts for name, known in part.platforms.items()},
        )

    def _could_match(self, name: str, patterns: Sequence[str]) -> bool:
        backend = self.backends[name]
        if any(could_match(p, name, backend.platforms, self.backends) for p in patterns):
            return True
        # This looks for an extension, which is slow.
        return bool(_platforms_to_probe(backend, patterns, self.backends))

    def _job(self, name: str) -> Job | None:
        backend, asked = self.backends[name], self._patterns or [name]
        if not self._could_match(name, asked):
            return None
        return Job(backend, _platforms_to_probe(backend, asked, self.backends))

    def _inventory(self, job: Job, results: Sequence[ProbeResult]) -> Inventory:
        backend, declared = job.backend, tuple(job.backend.platforms)
        if EXTENSION in job.platforms:
            declared += _added_platform(backend, results)
        devices = []
        for result in results:
            if result.facts and declared and result.platform not in declared:
                # A run that named only this platform would never have probed the backend.
                raise BadInputError(
                    f"{type(backend).__name__}.probe() found the platform {result.platform!r}, but "
                    f"its 'platforms' has only {', '.join(backend.platforms)}; add it there"
                )
            if result.facts and _wanted(self._patterns, backend.name, str(result.platform)):
                devices.append(_device(backend, result.facts, self._extra_facts))
        absent = dict.fromkeys(_absences(backend, results, self._patterns))
        return Inventory(tuple(devices), tuple(absent), {backend.name: declared})


def assume(backends: Iterable[Backend], facts: Mapping[str, Any]) -> DeviceInfo:
    """The device that a profile describes. Nothing is probed or imported."""
    named = by_name(backends)
    stated = plain_facts(facts, "the profile")
    name, platform = str(stated["backend"]), str(stated["platform"])
    if name not in named:
        raise BadInputError(unknown("backend", name, named))
    backend = named[name]
    if backend.platforms and platform not in backend.platforms and name != EXTENSIBLE_BACKEND:
        raise BadInputError(f"{name}: {unknown('platform', platform, backend.platforms)}")
    return _describe(backend, _with_defaults(stated, implied_facts(stated)))


def _wanted(patterns: Sequence[str], backend: str, platform: str) -> bool:
    return not patterns or any(pattern_matches(p, backend, platform) for p in patterns)


def _platforms_to_probe(
    backend: Backend, patterns: Sequence[str], backends: Collection[str]
) -> tuple[str, ...]:
    possible = (*backend.platforms, EXTENSION)
    named = {
        p for each in patterns for p in named_platforms(each, backend.name, possible, backends)
    }
    if EXTENSION in named and not (is_builtin(backend) and backend.may_have_extension()):
        named.remove(EXTENSION)
    return tuple(platform for platform in possible if platform in named)


def _added_platform(backend: Backend, results: Sequence[ProbeResult]) -> tuple[str, ...]:
    """Return the platform of the backend's extension, which is the last to be probed."""
    last = results[-1]
    if last == ProbeResult(EXTENSION) or last == ProbeResult(None, why=NOT_INSTALLED):
        return ()
    # The probe may have died before it came to the extension.
    return (EXTENSION if last.platform in (None, *backend.platforms) else str(last.platform),)


def _probe(jobs: Sequence[Job], cache: ProbeCache | None) -> dict[str, list[ProbeResult]]:
    """Probe, and give a second chance to a CPU that a broken accelerator may have taken down."""
    found = probe(jobs, cache)
    for job in jobs:
        results = found[job.backend.name]
        if results[-1:] == [ProbeResult(EXTENSION)] and job.backend.module in sys.modules:
            # A conftest.py may have loaded an extension of which a fresh interpreter knows nothing.
            results[-1:] = examine(job.backend, [EXTENSION])
    retries = [
        replace(job, platforms=("cpu",), environment=job.backend.cpu_only_environment)
        for job in jobs
        if is_builtin(job.backend)
        and job.backend.cpu_only_environment
        and "cpu" in job.platforms
        and not any(result.facts for result in found[job.backend.name])
    ]
    for name, (second, *_) in probe(retries).items():
        if second.facts:
            cause = found[name][0].why
            cpu = ProbeResult("cpu", {**second.facts, "cpu_only": True})
            found[name] = [cpu, ProbeResult("gpu", why=cause)]
    return found


def _absences(
    backend: Backend, results: Sequence[ProbeResult], patterns: Sequence[str]
) -> Iterator[Absent]:
    """What is worth a mention: not each platform that a library was never built for."""
    name = backend.name
    for result in results:
        if result.why == NOT_INSTALLED and is_builtin(backend):
            yield Absent(name, result.why, backend.how_to_install())
        elif result.why:
            yield Absent(f"{name}-{result.platform}" if result.platform else name, result.why)
    told = [result.platform for result in results if result.facts or result.why]
    if None in told:
        return
    for pattern in patterns or [name]:
        if any(pattern_matches(pattern, name, str(platform)) for platform in told):
            continue
        matched = [p for p in backend.platforms if pattern_matches(pattern, name, p)]
        if matched and "gpu" not in told:
            yield Absent(short_name(name, matched, backend.platforms), NO_DEVICE)
        elif not backend.platforms and not told:
            yield Absent(name, NO_DEVICE)


def _device(backend: Backend, probed: Facts, extra_facts: ExtraFacts | None) -> DeviceInfo:
    facts = _with_defaults({"backend": backend.name, **probed}, machine_facts())
    facts["backend"] = backend.name
    info = _describe(backend, facts)
    if extra_facts is None:
        return info
    source = f"{_FACTS_HOOK}({info.name})"
    try:
        given = extra_facts(Device(backend, info))
    except BadInputError:
        raise
    except Exception as error:
        raise BadInputError(f"{source} raised {describe(error)}") from error
    extra = plain_facts({} if given is None else given, source)
    for fixed in ("backend", "platform"):
        if extra.get(fixed, facts[fixed]) != facts[fixed]:
            raise BadInputError(f"{source} may not change the fact {fixed!r}")
    return _describe(backend, facts | extra)


def _with_defaults(facts: Facts, defaults: Facts) -> Facts:
    return facts | {name: value for name, value in defaults.items() if name not in facts}


def _describe(backend: Backend, facts: Facts) -> DeviceInfo:
    dtypes: set[str] = set()
    for dtype in _ask(backend, "dtypes", facts):
        if (names := expand_dtype(dtype)) is None:
            raise BadInputError(
                f"{type(backend).__name__}.dtypes(): {unknown('dtype', dtype, DTYPES)}"
            )
        dtypes.update(names)
    return DeviceInfo(
        facts=facts,
        dtypes=frozenset(dtypes),
        modes=frozenset(map(str, ["eager", *_ask(backend, "modes", facts)])),
        precisions=frozenset(map(str, _ask(backend, "precisions", facts))),
    )


def _ask(backend: Backend, method: str, facts: Facts) -> list[object]:
    where = f"{type(backend).__name__}.{method}()"
    try:
        values = getattr(backend, method)(dict(facts))
    except BadInputError:
        raise
    except Exception as error:
        raise BadInputError(f"{where} raised {describe(error)}") from error
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise BadInputError(f"{where} must return a list of names, not {values!r:.60}")
    return list(values)
