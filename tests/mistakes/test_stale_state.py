"""Kernels that keep something from one call to the next, under a key that says too little."""

import numpy as np
import pytest
from support.catalogue import cases_of
from support.kernels import device_named

from pytest_devmatrix import Case
from pytest_devmatrix.judge import trees
from pytest_devmatrix.ops import builtin_op

MATMUL = builtin_op("matmul")


def failure(kernel, spec, device="numpy-cpu", phase="forward"):
    device = device_named(device)
    try:
        with device.activated():
            Case(spec, device, dtype="float32", phase=phase).check(kernel)
    except AssertionError as error:
        return "\n".join([str(error), *error.__notes__])
    return None


def replaying(function, key):
    """It returns its last result while `key` of its arrays is the same."""
    last = {}

    def kernel(*arguments, **options):
        arrays = trees.flat((arguments, options))
        if last.get("key") != key(arrays):
            # It holds the arrays, so that no later one gets the id or the address of one.
            last.update(key=key(arrays), result=function(*arguments, **options), arrays=arrays)
        return last["result"]

    return kernel


def product(a, b):
    return a @ b


@pytest.mark.parametrize("device", ["numpy-cpu", "torch-cpu", "strict-cpu"])
def test_a_result_is_replayed_while_the_same_objects_come(device):
    kernel = replaying(product, lambda arrays: [id(x) for x in arrays])
    text = failure(kernel, MATMUL.plainest, device)
    assert "got the arrays of the one before, with new values in a." in text


@pytest.mark.parametrize("view", [None, "sliced", "transposed"])
def test_a_result_is_replayed_while_the_same_addresses_come(view):
    spec = next(spec for spec in MATMUL.cases() if spec.view == view)
    assert failure(replaying(product, lambda arrays: [x.ctypes.data for x in arrays]), spec)


def test_a_kernel_of_one_operand_gets_its_array_refilled():
    op = builtin_op("softmax")
    assert failure(replaying(op.functions["forward"], lambda arrays: id(arrays[0])), op.plainest)


@pytest.mark.parametrize("index", [0, 1])
def test_immutable_arrays_stay_the_same_objects_where_their_values_stay(index):
    assert failure(replaying(product, lambda xs: id(xs[index])), MATMUL.plainest, "jax-cpu")
    right = replaying(product, lambda arrays: [id(x) for x in arrays])
    assert not failure(right, MATMUL.plainest, "jax-cpu")


@pytest.mark.parametrize(
    ("op", "phase", "needs", "count"),
    [
        ("matmul", "forward", [], 2),
        ("matmul", "backward", [], 3),
        ("conv", "forward", ["conv_bias"], 3),
        ("attention", "forward", [], 3),
        ("solve_triangular", "backward", [], 3),
    ],
)
def test_a_key_that_leaves_out_any_one_array_fails(op, phase, needs, count):
    op = builtin_op(op)
    spec = next(spec for spec in op.cases() if spec.needs == set(needs))

    def without(index):
        def key(arrays):
            assert len(arrays) == count
            return [x.tobytes() for i, x in enumerate(arrays) if i != index]

        return replaying(op.functions[phase], key)

    assert not failure(without(None), spec, phase=phase)
    for index in range(count):
        assert "are off" in failure(without(index), spec, phase=phase), index


def test_a_key_that_holds_the_version_of_a_tensor_is_right():
    kernel = replaying(product, lambda arrays: [(id(x), x._version) for x in arrays])
    assert not failure(kernel, MATMUL.plainest, "torch-cpu")


def test_gradients_do_not_pile_up_on_refilled_tensors():
    def kernel(cotangent, a, b):
        (a.requires_grad_() @ b.requires_grad_()).backward(cotangent)
        return a.grad, b.grad

    for spec in cases_of(MATMUL, dtype="float32", phase="backward"):
        if spec.is_repeated:
            assert not failure(kernel, spec, "torch-cpu", "backward")


def test_a_kernel_may_make_its_inputs_read_only():
    def kernel(a, b):
        a.flags.writeable = b.flags.writeable = False
        return np.matmul(a, b)

    assert not failure(kernel, MATMUL.plainest)


@pytest.mark.parametrize("op", ["conv", "max_pool", "matmul", "fftn", "solve_triangular"])
def test_each_rank_and_layout_has_a_plain_case_that_is_repeated(op):
    op = builtin_op(op)
    dtype = op.dtypes[0]
    for ndim, layout in {(spec.ndim, spec.layout) for spec in cases_of(op, dtype=dtype)}:
        specs = cases_of(op, dtype=dtype, ndims=[ndim], layouts=[layout])
        plain = [spec for spec in specs if not (spec.view or spec.values)]
        assert any(spec.is_repeated for spec in plain or specs), (ndim, layout)
