"""Sharing out GPUs between worker processes, by the variables that hide GPUs from a process."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile

from ..core.device import EXTENSIBLE_BACKEND, DeviceInfo
from ..core.errors import BadInputError
from ..core.plurals import counted

_CUDA = "CUDA_VISIBLE_DEVICES"
_HIP = "HIP_VISIBLE_DEVICES"
_ROCR = "ROCR_VISIBLE_DEVICES"
_TPU = "TPU_VISIBLE_CHIPS"
EXTENSION_LISTS = {
    "npu": "ASCEND_RT_VISIBLE_DEVICES",
    "musa": "MUSA_VISIBLE_DEVICES",
    "mlu": "MLU_VISIBLE_DEVICES",
    "hpu": "HABANA_VISIBLE_MODULES",
}
"""The platforms of PyTorch's well-known extensions, each with its variable."""
# On these platforms one variable is all that it takes.
_ONLY_LIST = {"xpu": "ZE_AFFINITY_MASK", **EXTENSION_LISTS}

LISTS = (_CUDA, _HIP, _ROCR, _TPU, *_ONLY_LIST.values())
"""The variables that list the accelerators which a process may use."""
_SHARED_OUT: Mapping[str, tuple[str, ...]] = {
    "cuda": (_CUDA, _HIP, _ROCR),
    "rocm": (_CUDA, _HIP, _ROCR),
    "tpu": (_TPU,),
    "mps": (),
    "metal": (),
    **{platform: (name,) for platform, name in _ONLY_LIST.items()},
}
"""The platforms on which no two workers share an accelerator, with the lists that count there."""

# A process must be told how its chips are wired. These are the shapes that JAX's tests use.
_TPU_BOUNDS = {1: "1,1,1", 2: "1,2,1", 4: "2,2,1", 8: "2,4,1"}


@dataclass(frozen=True, slots=True)
class _Demand:
    per_worker: int
    workers: int

    @property
    def total(self) -> int:
        return self.per_worker * self.workers

    def require(self, available: int, source: str) -> None:
        if available < self.total:
            raise BadInputError(
                f"--dm-gpus-per-worker {self.per_worker} with {counted(self.workers, 'worker')} "
                f"needs {counted(self.total, 'GPU')}, but {source} {available}; use fewer workers, "
                "or fewer GPUs for each"
            )

    def entries(self, environ: Mapping[str, str], name: str) -> list[str]:
        """The inherited list `name`, which must be long enough; with none, numbers from 0."""
        if name not in environ:
            return [str(index) for index in range(self.total)]
        entries = _entries(environ[name])
        self.require(len(entries), f"{name}={environ[name]!r} lists")
        return entries


def is_shared_out(device: DeviceInfo) -> bool:
    """Whether workers get accelerators of their own. Another library's ``npu`` is of any make."""
    is_namesake = device.platform in EXTENSION_LISTS and device.backend != EXTENSIBLE_BACKEND
    return device.platform in _SHARED_OUT and not is_namesake


def gpu_slices(
    environ: Mapping[str, str], per_worker: int, workers: int, *, present: Iterable[DeviceInfo] = ()
) -> list[dict[str, str]]:
    """The variables to set in each worker so that it sees `per_worker` GPUs of its own.

    An inherited list is split as given. `present` is the devices that the run uses on this host.
    If they do not tell whose accelerators it has, every vendor's list is set.
    """
    if per_worker < 1:
        raise BadInputError(f"--dm-gpus-per-worker is {per_worker}; give 1 or more")
    demand = _Demand(per_worker, workers)
    accelerators = [device for device in present if device.is_accelerator]
    platforms = {device.platform for device in accelerators}
    if not platforms or not all(map(is_shared_out, accelerators)):
        # An empty list hides a vendor's devices on purpose.
        others = (p for p in ("tpu", *_ONLY_LIST) if environ.get(_SHARED_OUT[p][0]) != "")
        platforms |= {"cuda", *others}
    lists = _gpu_lists(environ, demand) if platforms & {"cuda", "rocm"} else {}
    for platform, name in _ONLY_LIST.items():
        if platform in platforms:
            lists[name] = demand.entries(environ, name)
    in_all = {}
    if "tpu" in platforms and per_worker in _TPU_BOUNDS:
        lists[_TPU] = demand.entries(environ, _TPU)
        in_all = {
            "TPU_CHIPS_PER_PROCESS_BOUNDS": _TPU_BOUNDS[per_worker],
            "TPU_PROCESS_BOUNDS": "1,1,1",
            "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
        }
    elif any(device.platform == "tpu" for device in accelerators):
        raise BadInputError(f"--dm-gpus-per-worker is {per_worker}; on a TPU give 1, 2, 4 or 8")
    for device in accelerators:
        # A list is taken at its word: of several parts of a GPU, a process may see only one.
        is_counted = is_shared_out(device) and "count" in device.facts
        if is_counted and not any(map(environ.get, _SHARED_OUT[device.platform])):
            demand.require(int(device.facts["count"]), f"{device.name} has")
    return [
        in_all | {name: ",".join(gpus[start : start + per_worker]) for name, gpus in lists.items()}
        for start in range(0, demand.total, per_worker)
    ]


def _gpu_lists(environ: Mapping[str, str], demand: _Demand) -> dict[str, list[str]]:
    """The lists for NVIDIA's and AMD's GPUs, which overlap: HIP obeys CUDA's list too."""
    lists = {name: _entries(environ[name]) for name in (_HIP, _CUDA) if name in environ}
    # An empty HIP list says nothing of NVIDIA's GPUs. It stays as it is, since it may be meant to
    # hide AMD's.
    if environ.get(_HIP) == "":
        del lists[_HIP]
    shared = demand.entries(environ, next(iter(lists), _ROCR))
    # NVIDIA's driver reads only CUDA's list, so every worker gets one. Both lists index into what
    # ROCR's leaves, which is therefore never narrowed.
    if not lists:
        shared = [str(index) for index in range(demand.total)]
    if _HIP not in environ and (_ROCR in environ or not lists):
        # AMD does not promise that HIP obeys CUDA's list.
        lists[_HIP] = shared
    lists.setdefault(_CUDA, shared)
    return lists


def _entries(text: str) -> list[str]:
    """As for the drivers, the list ends at the first entry that cannot be a GPU, such as -1."""
    entries = (entry.strip() for entry in text.split(","))
    return list(takewhile(lambda entry: entry and not entry.startswith("-"), entries))
