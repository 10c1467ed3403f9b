"""TensorFlow. Its CUDA and ROCm builds both call their devices ``GPU``."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

from ...core.dtypes import DTYPES
from ...core.private_names import PrivateNames, check_names
from ...devices.facts import gpu_precisions
from ...devices.library import SAMPLE, Library, verify_doubled
from ...devices.settings import GlobalSetting, set_to

if TYPE_CHECKING:
    import numpy as np

    from ...devices.device import Device, Kernel

_GROW = "TF_FORCE_GPU_ALLOW_GROWTH"
# No public function tells. The answer depends on the processor and on TF_ENABLE_ONEDNN_OPTS.
_USES_ONEDNN = "tensorflow.python.util._pywrap_util_port:IsMklEnabled"
_IS_RECORDING = "tensorflow.python.eager.record:could_possibly_record"
# A suite that is written for sessions switches eager execution off, with no public way back.
_EAGER_MODE = "tensorflow.python.eager.context:eager_mode"


class TensorFlow(Library):
    name = "tensorflow"
    module = "tensorflow"
    only_if_named = True
    has_views = False
    matrices = ("rules.yaml",)
    # Its rules say where: in the modes that trace, and for recurrent networks.
    sampled_in_suite = True
    cpu_only_environment: ClassVar[Mapping[str, str]] = {
        "CUDA_VISIBLE_DEVICES": "-1",
        "HIP_VISIBLE_DEVICES": "-1",
    }
    # The first process to use TensorFlow would otherwise take nearly all of the GPU's memory.
    environment: ClassVar[Mapping[str, str]] = {_GROW: "true"}
    private_names: ClassVar[PrivateNames] = {_USES_ONEDNN: "", _IS_RECORDING: "", _EAGER_MODE: ""}

    def how_to_install(self) -> str:
        return f"{super().how_to_install()}; for a GPU, 'tensorflow[and-cuda]' or tensorflow-rocm"

    def probe_platform(self, platform: str) -> Mapping[str, Any] | None:
        import tensorflow as tf

        facts = {"platform": platform, "version": tf.__version__, "count": 1}
        if platform == "cpu":
            check_names(self.private_names)
            _add(tf, _name_of(platform))
            return facts | {"onednn": resolve_name(_USES_ONEDNN)()}
        if not tf.sysconfig.get_build_info().get(f"is_{platform}_build"):
            return None
        from .gpu_facts import gpu_facts, why_no_gpu

        if not (gpus := tf.config.list_physical_devices("GPU")):
            raise why_no_gpu(tf, platform)
        _add(tf, _name_of(platform))
        return facts | gpu_facts(tf, platform, gpus)

    def dtypes(self, facts: Mapping[str, Any]) -> Collection[str]:
        return DTYPES

    def modes(self, facts: Mapping[str, Any]) -> Collection[str]:
        return ("eager", "graph", "jit", "recompute", "offload")

    def precisions(self, facts: Mapping[str, Any]) -> Collection[str]:
        return gpu_precisions(facts)

    def namespace(self, device: Device) -> Any:
        from . import namespace

        return namespace

    def native(self, device: Device) -> str:
        import tensorflow as tf

        if device.facts.get("cpu_only"):
            tf.config.set_visible_devices([], "GPU")
        unset = _GROW not in os.environ
        os.environ.setdefault(_GROW, "true")
        try:
            # This starts every device, and their allocators read the variable.
            tf.config.list_logical_devices()
        finally:
            if unset:
                del os.environ[_GROW]
        return _name_of(device.platform)

    def dtype(self, device: Device, name: str) -> Any:
        import tensorflow as tf

        return tf.as_dtype(name)

    def asarray(self, device: Device, host: np.ndarray) -> Any:
        import tensorflow as tf

        with tf.device(device.native):
            # A constant may stay on the host until an op needs it.
            return tf.identity(tf.constant(host))

    def to_numpy(self, device: Device, array: Any) -> np.ndarray:
        import tensorflow as tf

        if isinstance(array, tf.SparseTensor):
            array = tf.sparse.to_dense(tf.sparse.reorder(array))
        elif isinstance(array, tf.IndexedSlices):
            # The gradient of a gather comes as indices and rows.
            array = tf.convert_to_tensor(array)
        return super().to_numpy(device, array)

    def holds(self, device: Device, array: Any) -> bool:
        import tensorflow as tf

        if isinstance(array, tf.IndexedSlices | tf.SparseTensor):
            array = array.values
        return isinstance(array, tf.Tensor | tf.Variable) and array.device.endswith(device.native)

    @contextmanager
    def activated(self, device: Device, precision: str) -> Iterator[None]:
        import tensorflow as tf

        switches = tf.config.experimental
        tf32 = GlobalSetting(
            switches.tensor_float_32_execution_enabled, switches.enable_tensor_float_32_execution
        )
        with set_to(tf32, precision == "tf32"), tf.device(device.native):
            yield

    def global_settings(self) -> Sequence[GlobalSetting]:
        import tensorflow as tf

        config = tf.config
        return [
            *super().global_settings(),
            GlobalSetting(config.functions_run_eagerly, config.run_functions_eagerly),
            GlobalSetting(config.get_soft_device_placement, config.set_soft_device_placement),
            GlobalSetting(config.optimizer.get_jit, config.optimizer.set_jit),
        ]

    def wrap(self, device: Device, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        from .modes import transformed

        return transformed(function, mode)

    def synchronize(self, device: Device) -> None:
        import tensorflow as tf

        # That call runs an op on every device, which a CPU's finished work does not need.
        if device.platform != "cpu" or not tf.config.experimental.get_synchronous_execution():
            with resolve_name(_EAGER_MODE)():
                tf.test.experimental.sync_devices()

    def check(self, device: Device) -> None:
        import tensorflow as tf

        _add(tf, device.native)

    def kernel(self, device: Device, op: str) -> Kernel | None:
        from .kernels import kernel_of

        return kernel_of(op, on_gpu=device.platform != "cpu")

    def vjp(self, device: Device, function: Kernel) -> Kernel:
        from .autodiff import vjp

        return partial(vjp, function)

    def saved_activations(
        self, device: Device, function: Kernel, arrays: Sequence[Any]
    ) -> list[Any]:
        from .autodiff import saved_activations

        return saved_activations(function, arrays)

    def branch(
        self,
        device: Device,
        condition: Any,
        if_true: Callable[[], Any],
        if_false: Callable[[], Any],
    ) -> Any:
        import tensorflow as tf

        return tf.cond(condition, if_true, if_false)

    def accumulate(
        self, device: Device, step: Callable[[Any, Any], Any], state: Any, inputs: Sequence[Any]
    ) -> Sequence[Any]:
        import tensorflow as tf

        # Only the mode `offload` gains by a loop op, and under XLA a tape cannot differentiate one.
        if tf.compat.v1.control_flow_v2_enabled():
            return super().accumulate(device, step, state, inputs)
        stacked = tf.nest.map_structure(lambda *steps: tf.stack(steps), *inputs)
        states = tf.scan(step, stacked, state, swap_memory=True)
        steps = zip(*map(tf.unstack, tf.nest.flatten(states)), strict=True)
        return [tf.nest.pack_sequence_as(state, list(each)) for each in steps]


def _name_of(platform: str) -> str:
    return "/device:CPU:0" if platform == "cpu" else "/device:GPU:0"


def _add(tf: Any, name: str) -> None:
    with resolve_name(_EAGER_MODE)(), tf.device(name):
        x = tf.constant(SAMPLE, tf.float32)
        total = x + x
    # An op that cannot run where it is asked to is quietly moved to the CPU.
    if not total.device.endswith(name):
        raise RuntimeError(f"a small sum ran on {total.device}, not on {name}")
    verify_doubled(total.numpy().tolist())
