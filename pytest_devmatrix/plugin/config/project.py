"""A project in one run: which devices are here, and which of them each test gets."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import pytest

from ... import devices
from ...core.device import (
    ANY_ACCELERATOR,
    DeviceInfo,
)
from ...core.errors import BadInputError, unknown
from ...devices import Absent, Backend, Device, Discovery, Inventory
from ...devices.probe_cache import ProbeCache
from ...devices.visibility import is_shared_out
from .. import compat
from .broken_libraries import BrokenLibraries
from .configuration import Configuration, is_of, merged_answers, names_backend

_KEY = pytest.StashKey["Project"]()


def project_of(config: pytest.Config) -> Project:
    compat.check_private_names(config)
    if not compat.is_configured(config):
        # This one is not cached: the conftest.py that is being imported may yet add backends.
        return Project(config)
    if _KEY not in config.stash:
        config.stash[_KEY] = Project(config)
    return config.stash[_KEY]


class Project(Configuration):
    """Adds the devices to a configuration. A backend is probed on first use, and once."""

    def __init__(self, config: pytest.Config) -> None:
        super().__init__(config)
        self.probe: Callable[[], Inventory] = self.probe_here
        """A local xdist worker replaces this, to share the controller's probe."""
        self.broken = BrokenLibraries()
        self._environment = dict(os.environ)
        self._needed: set[str] = set()
        self._probed_for: set[tuple[str, ...]] = set()
        self._found_so_far: Inventory | None = None
        self._of_markers: dict[str, Inventory] = {}
        self._devices: dict[DeviceInfo, Device] = {}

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

    def offered(self, patterns: Sequence[str]) -> tuple[DeviceInfo, ...]:
        """The devices for a test whose marker has these patterns, stand-ins for broken ones too.

        Some that match no pattern may be among them.
        """
        if self.settings.assume is not None:
            return self.present
        offered, inventories = self._present_for(patterns), [self.found]
        for backend in self._unnamed:
            if names_backend(patterns, backend):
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
            inventories = [x for name, x in self._of_markers.items() if is_of(pattern, name)]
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

    def probe_beside(self, patterns: Sequence[str]) -> tuple[DeviceInfo, ...]:
        """Return the devices that match `patterns`, whether or not the run leaves them out."""
        probe = Discovery(self.backends, patterns, extra_facts=self._hook_facts, cache=self._cache)
        with _environment_set_to(self._environment):
            return probe.of(probe.needed_for(patterns)).devices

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
