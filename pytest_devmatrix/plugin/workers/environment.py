"""Getting an xdist worker's process ready, before pytest or any library loads in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...backends import worker_environment
from ...core.device import DeviceInfo
from ...core.errors import BadInputError
from ...devices.visibility import LISTS, gpu_slices
from .specs import is_local

_RUN_ON_THE_WORKER = """
import importlib.util, os
wanted = {k: v for k, v in os.environ.items() if k in %r}
channel.send((importlib.util.find_spec("pytest_devmatrix") is not None, wanted))
os.environ.update(channel.receive())
"""


def host_of(spec: Any) -> str:
    if spec.via:
        return str(spec.via)
    address = spec.ssh or spec.vagrant_ssh or (spec.socket or "").rpartition(":")[0]
    return str(address or "this machine")


def prepare_worker(
    gateway: Any,
    specs: Sequence[Any],
    gpus_per_worker: int | None,
    devices_here: Sequence[DeviceInfo],
) -> None:
    """Check that the host has the plugin, and set the worker's environment."""
    spec, defaults = gateway.spec, worker_environment()
    channel = gateway.remote_exec(_RUN_ON_THE_WORKER % ([*LISTS, *defaults],))
    has_plugin, inherited = channel.receive()
    changes = {name: value for name, value in defaults.items() if name not in inherited}
    try:
        # A local worker gets this process's sys.path a moment later.
        if not has_plugin and not is_local(spec):
            raise BadInputError("pytest-devmatrix is not installed there")
        if gpus_per_worker is not None:
            # A replacement has the very spec of the worker that died, and so gets its GPUs.
            neighbours = [id(other) for other in specs if host_of(other) == host_of(spec)]
            present = devices_here if is_local(spec) else ()
            slices = gpu_slices(inherited, gpus_per_worker, len(neighbours), present=present)
            changes |= slices[neighbours.index(id(spec))]
    except BadInputError as error:
        raise BadInputError(f"worker {gateway.id} on {host_of(spec)}: {error}") from None
    finally:
        channel.send(changes)
        channel.waitclose()
