"""The backend on the real TensorFlow. The built-in suite judges its kernels and programs."""

import os

import numpy as np
import pytest
from support.devices import assumed

import reference_ops
from pytest_devmatrix import assert_close
from pytest_devmatrix.cases.instance import instance_of
from pytest_devmatrix.conformance.native import native_kernel
from pytest_devmatrix.conformance.programs import program_kernel
from pytest_devmatrix.core.dtypes import DTYPES
from pytest_devmatrix.core.errors import UnsupportedError
from pytest_devmatrix.devices.library import check_library, settings_restored
from pytest_devmatrix.judge.trees import flat, map_arrays
from pytest_devmatrix.ops import builtin_op


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


@pytest.fixture
def device(tf):
    return assumed("tensorflow-cpu")


def test_every_dtype_goes_there_and_back(device):
    for name in DTYPES:
        x = device.asarray([0, 1], name)
        assert device.holds(x) and x.dtype == device.dtype(name)
        back = device.to_numpy(x)
        assert back.dtype.name == name and back.tolist() == [0, 1]
    assert not device.holds(np.zeros(2))


def test_a_tensor_on_the_cpu_is_not_a_gpus(device):
    assert not assumed("tensorflow-cuda").holds(device.asarray([1.0]))


def test_the_name_that_tells_of_onednn_is_there(device):
    check_library(device)
    assert isinstance(device._backend.probe_platform("cpu")["onednn"], bool)


def test_memory_growth_is_set_only_while_the_devices_start(tf, monkeypatch):
    name, seen = "TF_FORCE_GPU_ALLOW_GROWTH", []
    monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda: seen.append(os.environ[name]))
    assert assumed("tensorflow-rocm").native == "/device:GPU:0"
    assert seen == ["true"] and name not in os.environ


@pytest.mark.parametrize("precision", ["ieee", "tf32"])
def test_tf32_follows_the_cell_and_is_put_back(tf, precision):
    switches = tf.config.experimental
    for before in (False, True):
        switches.enable_tensor_float_32_execution(before)
        with assumed("tensorflow-cuda", compute="9.0").activated(precision):
            assert switches.tensor_float_32_execution_enabled() == (precision == "tf32")
        assert switches.tensor_float_32_execution_enabled() == before


def test_a_tests_global_settings_are_put_back(tf, device):
    with settings_restored(device):
        tf.config.run_functions_eagerly(True)
        tf.config.optimizer.set_jit(True)
    assert not tf.config.functions_run_eagerly() and not tf.config.optimizer.get_jit()


@pytest.mark.parametrize(
    ("mode", "traced", "calls"),
    [("graph", True, 1), ("jit", True, 1), ("offload", True, 2), ("recompute", False, 2)],
)
def test_a_mode_does_its_work_and_keeps_the_gradient(tf, device, mode, traced, calls):
    seen = []

    def power(x, rows, *, n):
        seen.append(not tf.executing_eagerly())
        return tf.gather(x, rows) ** n

    x, rows = device.asarray([1, 2, 3], "float32"), device.asarray([2, 2], "int32")
    wrapped = device.wrap(power, mode)
    (d_x,) = device.member("vjp")(lambda x: wrapped(x, rows, n=2))(x[:2], x)
    assert d_x.numpy().tolist() == [0, 0, 18] and seen == [traced] * calls
    if mode in ("graph", "jit"):
        function = wrapped.get_concrete_function(x, rows, n=2)
        assert function.function_def.attr["_XlaMustCompile"].b == (mode == "jit")


@pytest.fixture
def pushes(tf, monkeypatch):
    """The ``swap_memory`` of each op that keeps a loop's activation, in the graphs that are run."""
    found, import_graph = [], tf.graph_util.import_graph_def

    def watched(graph, *rest):
        found.extend(op.attr["swap_memory"].b for op in graph.node if op.op == "StackPushV2")
        return import_graph(graph, *rest)

    monkeypatch.setattr(tf.graph_util, "import_graph_def", watched)
    return found


def test_offload_swaps_the_activations_of_a_programs_loop(tf, device, pushes):
    (spec,) = (spec for spec in builtin_op("program").cases() if spec.id == "loop")
    given = instance_of(spec, "float32", "backward", 0).arguments
    arguments = map_arrays(device.asarray, (given["cotangent"], given["parameters"]))
    swapped, eager = (
        flat(program_kernel(device, "loop", "backward", mode)(*arguments))
        for mode in ("offload", "eager")
    )
    assert pushes and all(pushes) and tf.compat.v1.control_flow_v2_enabled()
    for found, expected in zip(swapped, eager, strict=True):
        assert_close(found, expected)


def test_offload_says_what_it_cannot_do(tf, device):
    x, vjp = device.asarray([2.0], "float32"), device.member("vjp")
    with pytest.raises(UnsupportedError, match="take every tensor as an argument"):
        device.wrap(lambda y: x * y, "offload")(x)
    assert tf.compat.v1.control_flow_v2_enabled()
    first = vjp(device.wrap(lambda y: y * y, "offload"))
    with pytest.raises(UnsupportedError, match="no gradient of its gradient"):
        vjp(lambda y: first(x, y)[0])(x, x)


def test_one_tensor_given_twice_has_two_gradients(device):
    x = device.asarray([2.0], "float32")
    gradients = device.member("vjp")(lambda a, b: a + 3 * b)(x, x, x)
    assert [g.numpy().item() for g in gradients] == [2, 6]


def test_an_op_with_no_gradient_is_unsupported(tf, device):
    x = device.asarray(np.ones((2, 2, 2)), "float32")
    with pytest.raises(UnsupportedError, match="RFFT3D"):
        device.member("vjp")(tf.signal.rfft3d)(tf.signal.rfft3d(x), x)


def test_recompute_and_swapped_memory_leave_an_lstms_gradients_unchanged(device, pushes):
    rng = np.random.default_rng(0)
    shapes = (3, 8), (2, 8), 8, (2, 4, 3), (2, 4, 2), (2, 2)
    *weights, x, d_y, d_h = (rng.normal(size=shape) for shape in shapes)
    on_host = (d_y, (d_h, d_h)), reference_ops.LSTMCell(*weights), x
    arguments = map_arrays(lambda x: device.asarray(x, "float32"), on_host)
    vjp, lengths = native_kernel(device, "lstm", "backward"), device.asarray([4, 2], "int32")
    stored = flat(vjp(*arguments, lengths=lengths))
    for memory in ("recompute", "offload"):
        gradients = flat(vjp(*arguments, lengths=lengths, memory=memory))
        for found, expected in zip(gradients, stored, strict=True):
            assert_close(found, expected)
            assert memory == "offload" or found.numpy().tobytes() == expected.numpy().tobytes()
        assert set(pushes) == ({True} if memory == "offload" else set())


@pytest.mark.parametrize(("platform", "data_format"), [("cpu", "NHWC"), ("cuda", "NCHW")])
def test_only_a_gpu_is_given_channels_first(tf, monkeypatch, platform, data_format):
    given = []
    monkeypatch.setattr(tf.nn, "avg_pool2d", lambda x, *rest: given.append(rest[-1]) or x)
    x = tf.zeros((1, 2, 3, 4))
    assert native_kernel(assumed(f"tensorflow-{platform}"), "avg_pool", "forward")(x, 1).shape == (
        x.shape
    )
    assert given == [data_format]


@pytest.mark.parametrize("options", [{"stride": 2}, {"padding": "same"}, {"padding": 1}])
def test_a_pool_dilates_only_at_stride_1_with_no_padding(tf, device, options):
    pool, x = native_kernel(device, "max_pool", "forward"), tf.zeros((1, 1, 7, 7))
    assert pool(x, 3, stride=1, dilation=2).shape == (1, 1, 3, 3)
    with pytest.raises(UnsupportedError, match="dilates only"):
        pool(x, 3, dilation=2, **{"stride": 1} | options)


def test_keras_on_another_library_is_not_taken_for_tensorflow(tf, device, monkeypatch):
    import keras

    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(UnsupportedError, match="KERAS_BACKEND"):
        native_kernel(device, "layer_norm", "forward")(tf.zeros((1, 2)))


def test_the_defaults_that_the_docs_warn_of(tf):
    assert tf.nn.max_pool(tf.zeros((1, 4, 6, 3)), 2, 2, "VALID").shape == (1, 2, 3, 3)
    a, b = tf.constant([[1.0, 5], [0, 1]]), tf.ones((2, 1))
    assert tf.linalg.triangular_solve(a, b).numpy().tolist() == [[1], [1]]
    cell = tf.keras.layers.LSTMCell(1, unit_forget_bias=True)
    cell.build((1, 1))
    assert cell.bias.numpy().tolist() == [0, 1, 0, 0]
