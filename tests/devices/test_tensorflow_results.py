"""What a user's TensorFlow function may take and return, in each mode."""

import numpy as np
import pytest
from support.devices import assumed

from pytest_devmatrix import assert_close
from pytest_devmatrix.core.errors import UnsupportedError

MODES = ["eager", "graph", "jit", "recompute", "offload"]


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


@pytest.fixture
def device(tf):
    return assumed("tensorflow-cpu")


@pytest.mark.parametrize("mode", MODES)
def test_a_function_may_take_a_gradient_itself_and_return_it_as_rows(tf, device, mode):
    def lookup_vjp(d_y, table, rows):
        with tf.GradientTape() as tape:
            tape.watch(table)
            y = tf.gather(table, rows)
        return tape.gradient(y, table, d_y)

    found = device.wrap(lookup_vjp, mode)(tf.constant([[1.0], [2]]), tf.ones((3, 1)), [2, 2])
    assert isinstance(found, tf.IndexedSlices) and tuple(found.shape) == (3, 1)
    assert device.holds(found) and not assumed("tensorflow-cuda").holds(found)
    assert_close(found, [[0], [0], [3]])
    with pytest.raises(AssertionError, match="1 of 3 elements are off"):
        assert_close(found, [[0], [0], [2]])


def test_a_sparse_tensor_is_read_as_dense(tf, device):
    unordered = tf.SparseTensor([[2], [0]], [1.0, 2.0], [3])
    assert device.holds(unordered) and device.to_numpy(unordered).tolist() == [2, 0, 1]


@pytest.mark.parametrize("mode", ["recompute", "offload"])
def test_results_of_any_kind_come_back_and_leave_the_gradient_alone(tf, device, mode):
    def mixed(rows):
        x = rows.flat_values
        return {"ragged": rows**2, "top": tf.argmax(x), "unused": -x, "none": None, "name": "a"}

    x = tf.constant([1.0, 3, 2])
    with tf.GradientTape() as tape:
        tape.watch(x)
        found = device.wrap(mixed, mode)(tf.RaggedTensor.from_row_lengths(x, [1, 2]))
        total = tf.reduce_sum(found["ragged"])
    assert found["ragged"].to_list() == [[1], [9, 4]]
    assert (int(found["top"]), found["none"], found["name"]) == (1, None, "a")
    assert_close(tape.gradient(total, x), [2, 6, 4])


def test_recompute_gives_a_variable_its_gradient(tf, device):
    w, calls = tf.Variable([2.0]), []
    with tf.GradientTape() as tape:
        y = device.wrap(lambda x: calls.append(1) or x * w, "recompute")(tf.constant([3.0]))
    assert_close(tape.gradient(y, w), [3])
    assert len(calls) == 2


def test_a_function_can_bring_its_own_autograph(tf, device):
    @tf.function
    def magnitude(x):
        if x[0] < 0:
            x = -x
        return x

    assert_close(device.wrap(magnitude, "graph")(-tf.ones(1)), [1])


@pytest.mark.parametrize("return_sequences", [True, False])
def test_offload_runs_a_keras_layer_or_says_why_not(tf, device, return_sequences):
    layer, x = tf.keras.layers.SimpleRNN(2, return_sequences=return_sequences), tf.ones((1, 3, 2))
    expected = layer(x)
    state = [
        [tf.constant(np.asarray(v)) for v in group]
        for group in (layer.trainable_variables, layer.non_trainable_variables)
    ]
    swapped = device.wrap(layer.stateless_call, "offload")
    if return_sequences:
        assert_close(swapped(*state, x)[0], expected)
    else:
        with pytest.raises(UnsupportedError, match="set return_sequences=True"):
            swapped(*state, x)


def test_a_device_is_not_taken_for_dead_where_eager_execution_is_off(tf, device, monkeypatch):
    # With this, a CPU is waited for as a GPU is.
    monkeypatch.setattr(tf.config.experimental, "get_synchronous_execution", lambda: False)
    with tf.Graph().as_default() as graph:
        device.check()
    assert graph.get_operations() == []
