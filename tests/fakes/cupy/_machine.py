"""The state of the fake GPUs."""

import os
import signal
import time

_GPUS = {
    "cuda": {"name": b"NVIDIA H100 80GB HBM3", "major": 9, "minor": 0},
    "t4": {"name": b"Tesla T4", "major": 7, "minor": 5},
    "rocm": {
        "name": b"AMD Instinct MI300X",
        "major": 9,
        "minor": 4,
        "gcnArchName": b"gfx942:sramecc+:xnack-",
    },
    "mi100": {
        "name": b"AMD Instinct MI100",
        "major": 9,
        "minor": 0,
        "gcnArchName": b"gfx908:sramecc+:xnack-",
    },
}
_ERRORS = {
    1: "InvalidValue: invalid argument",
    35: "InsufficientDriver: CUDA driver version is insufficient for CUDA runtime version",
    100: "NoDevice: no CUDA-capable device is detected",
    101: "InvalidDevice: invalid device ordinal",
    700: "IllegalAddress: an illegal memory access was encountered",
}


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        self.status = status
        super().__init__(f"{'hip' if fake.is_hip else 'cuda'}Error{_ERRORS[status]}")

    def __reduce__(self):
        return type(self), (self.status,)


class Machine:
    def __init__(self):
        self.reset()

    def reset(self):
        self.kind = os.environ.get("FAKE_CUPY", "cuda")
        self.properties = _GPUS.get(self.kind, _GPUS["cuda"])
        self.is_hip = "gcnArchName" in self.properties
        self.current = 0
        self.synchronizations = self.releases = 0
        self.compute_type = self.allocator = None
        self.math_mode = 0
        self._count = None
        self._sticky = self._pending = None

    def poison(self, status=700):
        self._sticky = status

    def fail_at_sync(self, status=1):
        self._pending = status

    def log(self, event):
        if path := os.environ.get("FAKE_CUPY_LOG"):
            with open(path, "a") as file:  # noqa: PTH123
                file.write(f"{os.getpid()} {event}\n")

    def touch(self):
        """What every call into the driver does first. Returns the number of GPUs."""
        if self._count is None:
            self._start()
        if self._sticky:
            raise CUDARuntimeError(self._sticky)
        if not self._count:
            raise CUDARuntimeError(100)
        return self._count

    def launch(self):
        self.touch()
        if self.kind == "no-nvrtc":
            raise RuntimeError('Failure finding "libnvrtc.so": No such file')

    def synchronize(self):
        self.synchronizations += 1
        self.touch()
        status, self._pending = self._pending, None
        if status:
            raise CUDARuntimeError(status)

    def _start(self):
        self.log("init")
        if self.kind in ("no-driver", "old-driver"):
            raise CUDARuntimeError(35)
        if self.kind == "segfault":
            signal.raise_signal(signal.SIGSEGV)
        if self.kind == "hang":
            time.sleep(600)
        count = int(os.environ.get("FAKE_CUPY_GPUS", "2"))
        if self.is_hip:
            count = _visible(count, "ROCR")
        self._count = _visible(
            count, "HIP" if self.is_hip and "HIP_VISIBLE_DEVICES" in os.environ else "CUDA"
        )


def _visible(count, vendor):
    listed = os.environ.get(f"{vendor}_VISIBLE_DEVICES")
    if listed is None:
        return count
    valid = [
        entry.startswith("GPU-") or (entry.isdigit() and int(entry) < count)
        for entry in listed.split(",")
    ]
    return [*valid, False].index(False)


fake = Machine()
