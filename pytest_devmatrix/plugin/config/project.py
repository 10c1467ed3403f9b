"""A project as pytest's configuration describes it: its matrix, backends and devices."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ... import devices
from ...core.device import (
    ANY_ACCELERATOR,
    BUILTIN_PLATFORMS,
    EXTENSIBLE_BACKEND,
    EXTENSION,
    DeviceInfo,
)
from ...core.errors import BadInputError, unknown
from ...devices import Absent, Backend, Device, Discovery, Inventory
from ...devices.probe_cache import ProbeCache
from ...devices.visibility import is_shared_out
from ...matrix import Matrix, MatrixError, load, loads
from ...ops import Registry
from .. import compat
from .broken_libraries import BrokenLibraries
from .settings import read_settings

if TYPE_CHECKING:
    from ...results import Shard
    from ...shards import Timings
    from .trial import Trial

_KEY = pytest.StashKey["Project"]()


def project_of(config: pytest.Config) -> Project:
    compat.check_private_names(config)
    if not compat.is_configured(config):
        # This one is not cached: the conftest.py that is being imported may yet add backends.
        return Project(config)
    if _KEY not in config.stash:
        config.stash[_KEY] = Project(config)
    return config.stash[_KEY]


class Project:
    """Everything is worked out on first use, and once. What few runs need is imported then."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.root: Path = config.rootpath
        self.settings = read_settings(config)
        self.timings_path = self.settings.timings
        self.probe: Callable[[], Inventory] = self.probe_here
        """A local xdist worker replaces this, to share the controller's probe."""
        self.is_for_a_command = False
        """A command reads every backend's rules, and a run only those of the backends it uses."""
        self.broken = BrokenLibraries()
        self._environment = dict(os.environ)
        self._needed: set[str] = set()
        self._probed_for: set[tuple[str, ...]] = set()
        self._found_so_far: Inventory | None = None
        self._asked: dict[object, set[object]] = {}
        self._of_markers: dict[str, Inventory] = {}
        self._devices: dict[DeviceInfo, Device] = {}

    @cached_property
    def backends(self) -> list[Backend]:
        answers = self._lists_from(self.config.hook.pytest_devmatrix_backends, "backends")
        return list(devices.by_name(backend for listed in answers for backend in listed).values())

    @property
    def third_parties(self) -> list[str]:
        """The project's own backends, except those that only stand in for a built-in one."""
        return [
            backend.name
            for backend in self.backends
            if not devices.is_builtin(backend)
            and (
                not backend.platforms
                or not set(backend.platforms) <= set(BUILTIN_PLATFORMS.get(backend.name, ()))
            )
        ]

    @property
    def backend_files(self) -> list[tuple[str, Path]]:
        return [(b.name, path) for b in self.backends for path in devices.rule_files(b)]

    def _lists_from(self, hook: Any, things: str) -> list[Any]:
        self._asked[hook] = {impl.plugin for impl in hook.get_hookimpls()}
        answers = _call(hook)
        for listed in answers:
            if not isinstance(listed, list | tuple):
                raise BadInputError(f"{hook.name} must return a list of {things}, not {listed!r}")
        return answers

    def late_hooks(self, name: str) -> list[str]:
        """The plugins, such as a nested conftest.py, that came too late for their hooks."""
        hook = getattr(self.config.hook, name)
        asked = self._asked.get(hook, ())
        return [impl.plugin_name for impl in hook.get_hookimpls() if impl.plugin not in asked]

    @cached_property
    def ops(self) -> Registry:
        return Registry(self._lists_from(self.config.hook.pytest_devmatrix_ops, "ops"))

    @cached_property
    def trial(self) -> Trial | None:
        if self.settings.trial is None:
            return None
        from .trial import read_trial

        return read_trial(self.settings.trial)

    @cached_property
    def matrix(self) -> Matrix:
        # The rules of a built-in backend that takes no part in a run would only slow its start.
        idle = [b for b in self._not_named_by(self.settings.devices) if devices.is_builtin(b)]
        if self.is_for_a_command or self.settings.assume is not None:
            idle = []
        matrix = self._load(without=idle)
        # A note may say that `disable` names an unknown rule, which is only one that was left out.
        if any(matrix.notes or _names(matrix.devices, backend) for backend in idle):
            return self._load(without=[])
        return matrix

    @property
    def matrix_with(self) -> Callable[..., Matrix]:
        """Loads the project's matrix, with some text in place of what the file `path` holds."""
        return partial(
            self._read, loads, backend_files=self.backend_files, sources=self.settings.matrices
        )

    def _load(self, without: Sequence[Backend]) -> Matrix:
        left_out = {backend.name for backend in without}
        files = [file for file in self.backend_files if file[0] not in left_out]
        return self._read(load, self.settings.matrices, backend_files=files)

    def _read(self, reader: Callable[..., Matrix], source: object, **options: object) -> Matrix:
        """Read a matrix, which may name the device of an installed extension without a profile.

        Only a probe can tell that name, so it is asked for only if the matrix fails without it.
        """
        options |= {"root": self.root, "backends": self.third_parties, "ops": self.ops.added}
        try:
            return reader(source, **options)
        except MatrixError:
            if not self.extension_devices:
                raise
        return reader(source, devices=self.extension_devices, **options)

    @cached_property
    def extension_devices(self) -> list[tuple[str, str]]:
        """The backend and platform that an installed extension adds, whether it works or not."""
        name = EXTENSIBLE_BACKEND
        backend = self._backend_named(name)
        platforms = devices.discover([backend], [f"{name}-{EXTENSION}"]).platforms[name]
        return [(name, platform) for platform in platforms if platform not in backend.platforms]

    @cached_property
    def shard(self) -> tuple[Shard, str | None] | None:
        """This run's shard, and the CI variables that it came from."""
        if self.settings.shard is None:
            return None
        for flag, option in (("--lf", "lf"), ("--sw", "stepwise"), ("--sw-skip", "stepwise_skip")):
            if self.config.getoption(option, False):
                raise BadInputError(
                    f"--dm-shard cannot be used with {flag}: it selects by this machine's cache, "
                    "so the shards would not add up to one run"
                )
        # These are the flags of pytest-split and pytest-shard.
        for flag, option in (("--splits", "splits"), ("--num-shards", "num_shards")):
            if int(self.config.getoption(option, None) or 1) > 1:
                raise BadInputError(
                    f"--dm-shard cannot be used with {flag}: each runner would run a shard of a "
                    "shard; drop one of them"
                )
        from ...shards import parse_shard

        return parse_shard(self.settings.shard, os.environ)

    @cached_property
    def timed_jobs(self) -> dict[str, Timings]:
        # The ini key serves sharded runs only: a laptop need not have CI's timings.
        wanted = self.settings.shard or self.config.getoption("dm_timings")
        if self.timings_path is None or not wanted:
            return {}
        from ...shards.timings import read_jobs

        return read_jobs(self.timings_path)

    def check_timings(self) -> None:
        _ = self.timed_jobs

    def job(self, devices: Iterable[DeviceInfo]) -> str:
        return self.settings.job or "+".join(sorted(device.name for device in devices))

    def inventory(self, patterns: Sequence[str] = ()) -> Inventory:
        """Probe the backends that can match `patterns`, or all of them."""
        return devices.discover(self.backends, patterns, extra_facts=self._hook_facts)

    def _hook_facts(self, device: Device) -> Mapping[str, Any]:
        return merged_answers(self.config.hook.pytest_devmatrix_facts, device=device)

    def assume(self, profile: str) -> DeviceInfo:
        if profile not in self.matrix.profiles:
            raise BadInputError(unknown("profile", profile, sorted(self.matrix.profiles)))
        facts = self.matrix.profiles[profile].facts
        return devices.assume([self._backend_named(str(facts["backend"]))], facts)

    def _backend_named(self, name: str) -> Backend:
        for backend in self.backends:
            if backend.name == name:
                return backend
        # A profile may describe a vendor's device whose plugin is not installed here.
        stand_in = Backend()
        stand_in.name = name
        return stand_in

    @property
    def patterns(self) -> tuple[str, ...]:
        return self.settings.devices or self.matrix.devices

    @cached_property
    def probes_all(self) -> bool:
        """Whether the run probes every backend at its start, rather than each when it is needed.

        It does if it requires devices, or if a file or another process must know them all.
        """
        s = self.settings
        return (
            any((s.devices, s.assume, s.results, s.shard, s.trial))
            or hasattr(self.config, "workerinput")
            or self.config.pluginmanager.hasplugin("dsession")
        )

    def probe_here(self) -> Inventory:
        return self._discovery.of(self._discovery.backends)

    @cached_property
    def _discovery(self) -> Discovery:
        left_out = {backend.name for backend in self._unnamed}
        return self._discovery_among([b for b in self.backends if b.name not in left_out])

    def _discovery_among(self, backends: Sequence[Backend]) -> Discovery:
        return Discovery(backends, self.patterns, extra_facts=self._hook_facts, cache=self._cache)

    @cached_property
    def _cache(self) -> ProbeCache | None:
        if (store := getattr(self.config, "cache", None)) is None or self.is_for_a_command:
            return None
        cache = ProbeCache(store)
        self.config.add_cleanup(cache.save)
        return cache

    def _present_for(self, patterns: Sequence[str]) -> tuple[DeviceInfo, ...]:
        """Probe what may match `patterns`, or all for none, and return `present_so_far`."""
        if not self.probes_all and tuple(patterns) not in self._probed_for:
            self._needed.update(self._discovery.needed_for(patterns))
            self._probed_for.add(tuple(patterns))
            self._found_so_far = None
        return self.present_so_far

    @property
    def not_probed(self) -> list[str]:
        """The backends that could take part in the run, but that nothing has needed so far."""
        wanted = () if self.probes_all else self._discovery.needed_for(self.patterns)
        return [name for name in wanted if name not in self._needed]

    @cached_property
    def _unnamed(self) -> list[Backend]:
        """The backends that take part only in the tests whose markers name them."""
        return self._not_named_by((*self.settings.devices, *self.matrix.devices))

    def _not_named_by(self, patterns: Sequence[str]) -> list[Backend]:
        if self.settings.all_backends:
            return []
        return [
            backend
            for backend in self.backends
            if backend.only_if_named and not _names(patterns, backend)
        ]

    def offered(self, patterns: Sequence[str]) -> tuple[DeviceInfo, ...]:
        """The devices for a test whose marker has these patterns, stand-ins for broken ones too.

        Some that match no pattern may be among them.
        """
        if self.settings.assume is not None:
            return self.present
        offered, inventories = self._present_for(patterns), [self.found]
        for backend in self._unnamed:
            if _names(patterns, backend):
                if backend.name not in self._of_markers:
                    found = self._discovery_among([backend]).of([backend.name])
                    seen = tuple(map(self._as_a_worker_sees, found.devices))
                    self._of_markers[backend.name] = replace(found, devices=seen)
                offered += self._of_markers[backend.name].devices
                inventories.append(self._of_markers[backend.name])
        for inventory in inventories:
            offered += tuple(self.broken.stand_ins(inventory, self.patterns, patterns))
        return offered

    def only_device(self, patterns: Sequence[str]) -> DeviceInfo:
        """The device of a marked test that cannot have a cell on each.

        That is the primary one, unless the marker asks for a backend that must be named.
        """
        if not patterns or any(map(self.primary.matches, patterns)):
            return self.primary
        named = {b.name for b in self.backends if b.only_if_named}
        offered = (d for d in self.offered(patterns) if d.backend in named)
        fitting = [device for device in offered if any(map(device.matches, patterns))]
        return max(fitting, key=lambda device: device.is_accelerator, default=self.primary)

    def absences(self, patterns: Sequence[str]) -> list[Absent]:
        """Why a marker's patterns have no device, for those that only one backend could match."""
        if self.settings.assume is not None:
            return []
        found = []
        for pattern in patterns:
            self._present_for([pattern])
            inventories = [x for name, x in self._of_markers.items() if _is_of(pattern, name)]
            inventory = (*inventories, self._with_unnamed(self.found))[0]
            # A backend that the run's own patterns left out was not probed, and has no known cause.
            if len(causes := inventory.causes(pattern)) == 1 and causes[0] in inventory.absent:
                found += causes
        return list(dict.fromkeys(found))

    def _with_unnamed(self, inventory: Inventory) -> Inventory:
        """For a message: the probe's findings, with the backends that it left out as absent."""
        left_out = {backend.name: tuple(backend.platforms) for backend in self._unnamed}
        absent = (Absent(name, "used only where it is named") for name in left_out)
        platforms = {**inventory.platforms, **left_out}
        return Inventory(inventory.devices, (*inventory.absent, *absent), platforms)

    @property
    def in_use(self) -> tuple[DeviceInfo, ...]:
        """`present_so_far`, and the devices that markers have added."""
        return sum((found.devices for found in self._of_markers.values()), self.present_so_far)

    @property
    def found(self) -> Inventory:
        """What this run's probes have found so far. Raises if a required device is missing."""
        if self._found_so_far is None:
            # What a test module sets at import must not change the devices of other modules.
            with _environment_set_to(self._environment):
                found = self.probe() if self.probes_all else self._discovery.of(self._needed)
            try:
                self._with_unnamed(found).require(self.settings.devices)
            except BadInputError as error:
                raise BadInputError(f"--dm-device: {error}") from None
            self._found_so_far = found
        return self._found_so_far

    @property
    def present_so_far(self) -> tuple[DeviceInfo, ...]:
        """Those of `present` whose backends have been needed."""
        return self.present if self.probes_all else self.found.devices

    @cached_property
    def present(self) -> tuple[DeviceInfo, ...]:
        """The devices that marked tests run on. Asking for them probes every backend."""
        if self.settings.assume is not None:
            return (self.assume(self.settings.assume),)
        if not self.probes_all:
            return self._present_for(())
        return tuple(
            self._as_a_worker_sees(device)
            for device in self.found.devices
            if not self.patterns or any(map(device.matches, self.patterns))
        )

    def _as_a_worker_sees(self, device: DeviceInfo) -> DeviceInfo:
        share = self.settings.gpus_per_worker
        shared_out = is_shared_out(device) and "count" in device.facts
        if share is None or not shared_out or not hasattr(self.config, "workerinput"):
            return device
        return replace(device, facts={**device.facts, "count": share})

    @cached_property
    def primary_candidates(self) -> tuple[DeviceInfo, ...]:
        """The device of unmarked tests, or all that it could be if the run has not chosen one."""
        if self.settings.assume is not None:
            return self.present
        for pattern in self.patterns:
            for device in self._present_for([pattern]):
                if device.matches(pattern):
                    return (device,)
        present = self._present_for([ANY_ACCELERATOR, "numpy-cpu"])
        accelerators = tuple(device for device in present if device.is_accelerator)
        host = tuple(device for device in present if device.name == "numpy-cpu")
        return accelerators or host or self._host()

    @cached_property
    def left_out_accelerators(self) -> dict[Path, DeviceInfo]:
        """For each file of scanned rules, the accelerator that its checks would have found.

        It is empty unless ``--dm-device`` has made a CPU the primary device beside one.
        """
        if not self.settings.devices or self.settings.assume or self.primary.is_accelerator:
            return {}
        from ...matrix.writing.scanned import scanned_files

        found: dict[Path, DeviceInfo] = {}
        for document, asked in scanned_files(self.matrix):
            for pattern in asked[:1]:
                probe = Discovery(
                    self.backends, [pattern], extra_facts=self._hook_facts, cache=self._cache
                )
                with _environment_set_to(self._environment):
                    present = probe.of(probe.needed_for([pattern])).devices
                for device in present:
                    if device.is_accelerator and device.matches(pattern):
                        found.setdefault(document.source.path, device)
        return found

    @property
    def knows_primary(self) -> bool:
        """Whether asking for `primary_candidates` would probe nothing more."""
        return "primary_candidates" in vars(self) or not self.not_probed

    @cached_property
    def broken_primary(self) -> DeviceInfo | None:
        """The stand-in that would be the device of unmarked tests, if its library worked."""
        if self.settings.assume is not None:
            return None
        for pattern in self.patterns or (ANY_ACCELERATOR,):
            working = self._present_for([pattern])
            for device in (*working, *self.broken.stand_ins(self.found, self.patterns)):
                if device.matches(pattern):
                    return device if device in self.broken.devices else None
        return None

    def _host(self) -> tuple[DeviceInfo, ...]:
        inventory = self.inventory(["numpy-cpu"])
        inventory.require(["numpy-cpu"])
        return inventory.devices

    @property
    def primary(self) -> DeviceInfo:
        return self.primary_candidates[0]

    def device(self, info: DeviceInfo) -> Device:
        if info not in self._devices:
            self._devices[info] = Device(self._backend_named(info.backend), info)
        return self._devices[info]


@contextmanager
def _environment_set_to(variables: Mapping[str, str]) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ.keys() - variables.keys():
            patch.delenv(name)
        for name, value in variables.items() - os.environ.items():
            patch.setenv(name, value)
        yield


def _names(patterns: Sequence[str], backend: Backend) -> bool:
    return any(_is_of(pattern, backend.name) for pattern in patterns)


def _is_of(pattern: str, backend: str) -> bool:
    return f"{pattern.lower()}-".startswith(f"{backend}-")


def _call(hook: Any, **arguments: object) -> list[Any]:
    try:
        answers: list[Any] = hook(**arguments)
    except BadInputError:
        raise
    except Exception as error:
        raise BadInputError(f"{hook.name} raised {type(error).__name__}: {error}") from None
    return answers


def merged_answers(hook: Any, **arguments: object) -> dict[str, Any]:
    """Every implementation's mapping as one; the plugin registered last wins."""
    merged: dict[str, Any] = {}
    for answer in reversed(_call(hook, **arguments)):
        if not isinstance(answer, Mapping):
            raise BadInputError(f"{hook.name} must return a dict or None, not {answer!r}")
        merged.update(answer)
    return merged
