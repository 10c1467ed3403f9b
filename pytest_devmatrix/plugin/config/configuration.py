"""A project as pytest's configuration describes it: its settings, backends, ops and matrix."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ... import devices
from ...core.device import (
    BUILTIN_PLATFORMS,
    EXTENSIBLE_BACKEND,
    EXTENSION,
    DeviceInfo,
)
from ...core.errors import BadInputError
from ...devices import Backend
from ...matrix import Matrix, MatrixError, load, loads
from ...ops import Registry
from .settings import read_settings

if TYPE_CHECKING:
    from ...results import Shard
    from ...shards import Timings
    from .trial import Trial


class Configuration:
    """Everything is worked out on first use, and once. What few runs need is imported then."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.root: Path = config.rootpath
        self.settings = read_settings(config)
        self.is_for_a_command = False
        """A command reads every backend's rules, and a run only those of the backends it uses."""
        self._asked: dict[object, set[object]] = {}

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

    def _backend_named(self, name: str) -> Backend:
        for backend in self.backends:
            if backend.name == name:
                return backend
        # A profile may describe a vendor's device whose plugin is not installed here.
        stand_in = Backend()
        stand_in.name = name
        return stand_in

    def _not_named_by(self, patterns: Sequence[str]) -> list[Backend]:
        if self.settings.all_backends:
            return []
        return [
            backend
            for backend in self.backends
            if backend.only_if_named and not names_backend(patterns, backend)
        ]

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
        if any(matrix.notes or names_backend(matrix.devices, backend) for backend in idle):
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
        if self.settings.timings is None or not wanted:
            return {}
        from ...shards.timings import read_jobs

        return read_jobs(self.settings.timings)

    def job(self, devices: Iterable[DeviceInfo]) -> str:
        return self.settings.job or "+".join(sorted(device.name for device in devices))


def names_backend(patterns: Sequence[str], backend: Backend) -> bool:
    return any(is_of(pattern, backend.name) for pattern in patterns)


def is_of(pattern: str, backend: str) -> bool:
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
