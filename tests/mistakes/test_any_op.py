"""Mistakes that any op could have, each planted in several ops."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support.kernels import device_named

import reference_ops
from pytest_devmatrix import Case
from pytest_devmatrix.cases.limits import Limits
from pytest_devmatrix.cases.selection import select
from pytest_devmatrix.core.running_cell import Gauge, using
from pytest_devmatrix.judge import trees
from pytest_devmatrix.ops import builtin_op

PLAIN = {"only": frozenset()}


def failure(kernel, op, dtype="float32", *, device="numpy-cpu", size="quick", among=None, **limits):
    """The first message of the judge. `among` saves the time of cases that cannot show it."""
    specs = select(builtin_op(op), dtype, "forward", size, Limits(**limits))
    for spec in filter(among, specs):
        try:
            with np.errstate(all="ignore"):
                Case(spec, device_named(device), dtype=dtype).check(kernel)
        except AssertionError as error:
            return str(error)
    return None


def reference(op):
    return builtin_op(op).functions["forward"]


def with_result(op, change):
    """The reference, with `change` made to a copy of its first result."""

    def kernel(*arguments, **options):
        result = reference(op)(*arguments, **options)
        first, *others = (np.array(x) for _, x in trees.arrays(result))
        change(first)
        return trees.refill(result, [first, *others])

    return kernel


def with_inputs(op, read):
    return lambda *xs, **options: reference(op)(*trees.map_arrays(read, xs), **options)


def reaching(extent):
    return lambda spec: max(np.max(size) for size in spec.sizes.values()) > extent


def zero_from(start, axis):
    def change(y):
        np.moveaxis(y, axis, 0)[start:] = 0

    return change


def wrap_around(start, axis):
    def change(y):
        y = np.moveaxis(y, axis, 0)
        y[:] = y[np.arange(len(y)) % start]

    return change


RESULT_AXES = [
    *(("matmul", axis) for axis in (0, 1)),
    *(("solve_triangular", axis) for axis in (0, 1)),
    *(("lstm", axis) for axis in (0, 1, 2)),
    *(("attention", axis) for axis in range(4)),
    ("softmax", 0),
    ("layer_norm", 1),
    ("fft", 0),
    ("irfft", 0),
    ("rfftn", -1),
    ("lu", 0),
]


@pytest.mark.parametrize(("op", "axis"), RESULT_AXES)
@pytest.mark.parametrize(("mistake", "tile"), [(zero_from, 128), (wrap_around, 64)])
def test_only_the_first_tile_is_right(op, axis, mistake, tile):
    assert failure(with_result(op, mistake(tile, axis)), op, among=reaching(tile), **PLAIN)


@pytest.mark.parametrize("op", ["conv", "depthwise_conv", "max_pool", "avg_pool"])
@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
@pytest.mark.parametrize("ndim", [3, 4, 5])
def test_only_the_first_tile_is_right_in_a_kernel_for_one_rank_and_layout(op, layout, ndim):
    limits = {"ndims": frozenset([ndim]), "layouts": frozenset([layout]), **PLAIN}
    for axis, tile in [*((axis, 128) for axis in range(ndim)), (ndim - 2, 16), (1, 32)]:
        kernel = with_result(op, zero_from(tile, axis))
        assert failure(kernel, op, among=reaching(tile), **limits), (axis, tile)


@pytest.mark.parametrize("op", ["matmul", "conv"])
def test_a_mistake_that_needs_several_tiles_on_two_axes(op):
    def kernel(x, w, **options):
        y = reference(op)(x, w, **options)
        return y * (min(w.shape[:2]) <= 128)

    assert failure(kernel, op, among=reaching(128), **PLAIN)


@pytest.mark.parametrize("panel", [32, 64, 128])
def test_a_blocked_lu_never_swaps_the_columns_on_its_left(panel):
    def kernel(a):
        a, order = np.array(a), np.arange(len(a), dtype="int32")
        for k in range(len(a)):
            pivot, left = k + np.argmax(np.abs(a[k:, k])), k - k % panel
            a[[k, pivot], left:], order[[k, pivot]] = a[[pivot, k], left:], order[[pivot, k]]
            a[k + 1 :, k] /= a[k, k]
            a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
        return a, order

    def of_size(low, high):
        return lambda spec: low < spec.sizes["n"] <= high

    assert not failure(kernel, "lu", among=of_size(0, panel), **PLAIN)
    assert failure(kernel, "lu", among=of_size(panel, 1000), **PLAIN)


@pytest.mark.parametrize("panel", [64, 128])
def test_a_blocked_solve_forgets_what_the_other_panels_found(panel):
    def kernel(a, b):
        block = np.arange(len(a)) // panel
        return reference_ops.solve_triangular(a * (block[:, None] == block), b)

    assert failure(kernel, "solve_triangular", among=reaching(panel), **PLAIN)


def memory(x, count, start=0):
    """What a kernel finds from the address of `x` on."""
    first = as_strided(x, (2,), (x.itemsize * start,))[1:]
    return as_strided(first, (count,), (x.itemsize,))


OPS = ["matmul", "conv", "avg_pool", "fft", "solve_triangular", "expm", "gru", "layer_norm"]


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("where", [-1, 1, 31])
def test_a_read_out_of_bounds_is_multiplied_by_zero(op, where):
    def read(x):
        return x + 0 * memory(x, 1, x.size - 1 + where if where > 0 else where)[0]

    assert "out of bounds" in failure(with_inputs(op, read), op, **PLAIN)


def test_an_overflow_on_large_values_is_not_blamed_on_memory_alone():
    def softmax(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    message = failure(softmax, "softmax", among=lambda spec: spec.values == "offset", **PLAIN)
    assert "does an exp or a square overflow?" in message


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(("where", "value"), [(-1, 0), (1, 0), (31, np.nan)])
def test_a_write_out_of_bounds_is_reported_with_the_argument(op, where, value):
    def write(x):
        memory(x, 1, x.size - 1 + where if where > 0 else where)[0] = value
        return x

    message = failure(with_inputs(op, write), op, **PLAIN)
    name = {"matmul": "a", "solve_triangular": "a", "expm": "a", "gru": "cell.w"}.get(op, "x")
    side = "past its end" if where > 0 else "before its start"
    assert message == f"the kernel wrote outside {name}: 1 element {side}"


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("alignment", [8, 16])
def test_alignment_is_assumed(op, alignment):
    def read(x):
        past = x.ctypes.data % alignment // x.itemsize
        return memory(x, x.size, -past).reshape(x.shape) if x.size % 4 == 0 else x

    kernel = with_inputs(op, read)
    assert not failure(kernel, op, among=lambda spec: spec.is_repeated, **PLAIN)
    assert failure(kernel, op, among=lambda spec: spec.needs == {"unaligned"})


@pytest.mark.parametrize("op", OPS)
def test_a_row_stride_is_taken_from_the_shape(op):
    def read(x):
        is_dense = x.strides[-1] == x.itemsize and 0 not in x.strides
        return memory(x, x.size).reshape(x.shape) if is_dense else x

    assert failure(with_inputs(op, read), op, among=lambda spec: spec.needs == {"strided_view"})


@pytest.mark.parametrize("op", ["conv", "max_pool", "fftn", "attention"])
def test_channels_last_memory_is_read_as_channels_first(op):
    def read(x):
        is_dense = x.ndim > 2 and np.moveaxis(x, 1, -1).flags.c_contiguous
        return memory(x, x.size).reshape(x.shape) if is_dense else x

    assert failure(with_inputs(op, read), op, among=lambda spec: spec.needs == {"strided_view"})


@pytest.mark.parametrize("op", ["matmul", "conv", "fft", "solve_triangular"])
@pytest.mark.parametrize("dtype", ["complex64", "float32"])
def test_a_lazy_view_is_read_as_it_is_stored(op, dtype):
    def read(x):
        return x.conj() if x.is_conj() else -x if x.is_neg() else x

    lazy = {"device": "torch-cpu", "among": lambda spec: spec.needs == {"lazy_view"}}
    assert not failure(reference(op), op, dtype, **lazy)
    assert failure(with_inputs(op, read), op, dtype, **lazy)


def test_a_lazy_conjugate_is_lost_only_in_a_batch_and_on_one_side():
    def kernel(a, b):
        return a @ (b.conj() if b.ndim > 2 and b.is_conj() and not a.is_conj() else b)

    needs = frozenset(["batched", "lazy_view"])
    assert failure(kernel, "matmul", "complex64", device="torch-cpu", only=needs)


@pytest.mark.parametrize(
    "shortcut",
    [
        lambda a, b: a @ a.T,
        lambda a, b: a @ a,
        lambda a, b: np.triu(a @ b) if b.strides == a.strides[::-1] else a @ b,
        lambda a, b: a * a if a is b else a @ b,
    ],
)
def test_a_product_takes_a_shortcut_for_aliased_operands(shortcut):
    def kernel(a, b):
        return shortcut(a, b) if a.ctypes.data == b.ctypes.data else a @ b

    assert not failure(kernel, "matmul", **PLAIN)
    assert failure(kernel, "matmul", only=frozenset(["aliased", "strided_view"]))


@pytest.mark.parametrize("op", ["conv", "solve_triangular", "attention"])
def test_another_op_takes_a_shortcut_for_aliased_operands(op):
    def kernel(first, second, *others):
        y = reference(op)(first, second, *others)
        return y[::-1] if np.shares_memory(first, second) else y

    assert failure(kernel, op, among=lambda spec: spec.needs == {"aliased"})


def split_sum(op, parts, from_terms):
    """A long sum is made in parts, which are stored in the inputs' dtype and then added."""

    def kernel(x, w, **options):
        axis = 0 if op == "matmul" else 1
        if w.shape[axis] < from_terms:
            return reference(op)(x, w, **options)
        pairs = zip(np.array_split(x, parts, 1), np.array_split(w, parts, axis), strict=True)
        return sum(reference(op)(*pair).astype("float32") for pair in pairs).astype(x.dtype)

    return kernel


@pytest.mark.parametrize("op", ["matmul", "conv"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize(("parts", "from_terms"), [(2, 4096), (4, 1024), (32, 4096)])
def test_partial_sums_are_kept_in_16_bits(op, dtype, parts, from_terms):
    assert failure(split_sum(op, parts, from_terms), op, dtype, among=reaching(1000), **PLAIN)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_the_halves_of_a_mean_are_kept_in_16_bits(dtype):
    def kernel(x, window):
        halves = (reference_ops.avg_pool(half, half.shape[2:]) for half in np.split(x, 2, -1))
        return (sum(half.astype("float32") for half in halves) / 2).astype(dtype)

    whole = {
        "among": lambda spec: spec.values == "cancelling" and spec.taps == spec.spatial,
        **PLAIN,
    }
    assert failure(kernel, "avg_pool", dtype, **whole)


def truncating(op):
    def cut(y, dtype):
        nearest = y.astype(dtype)
        return (nearest.view("uint16") - (np.abs(nearest.astype(y.dtype)) > np.abs(y))).view(dtype)

    def kernel(*arguments, **options):
        (_, first), *_ = trees.arrays(arguments)
        wide = trees.map_arrays(lambda x: x.astype("float32"), arguments)
        return trees.map_arrays(lambda y: cut(y, first.dtype), reference(op)(*wide, **options))

    return kernel


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize(
    "op",
    ["matmul", "conv", "depthwise_conv", "avg_pool", "softmax", "layer_norm"],
)
def test_a_result_is_truncated(op, dtype):
    assert f"truncated to {dtype}" in failure(truncating(op), op, dtype, **PLAIN)


@pytest.mark.parametrize(
    ("gauge", "declared"), [({"factor": 2.0}, None), ({}, "half_intermediates")]
)
def test_truncation_is_let_be_under_any_leave(gauge, declared):
    spec = builtin_op("matmul").plainest.replace(m=40, n=40)
    case = Case(spec, device_named("numpy-cpu"), dtype="bfloat16")
    with using(Gauge(**gauge)):
        case.check(truncating("matmul"), arithmetic=declared)


@pytest.mark.parametrize("op", ["matmul", "conv", "depthwise_conv", "avg_pool", "attention"])
@pytest.mark.parametrize("limit", [2**15, 40_000])
def test_a_result_overflows_below_the_limit_of_float16(op, limit):
    def overflow(y):
        y[np.abs(y) > limit] = np.inf

    near = {"among": lambda spec: spec.values == "near_limit", **PLAIN}
    assert not failure(reference(op), op, "float16", **near)
    assert failure(with_result(op, overflow), op, "float16", **near)


@pytest.mark.parametrize(
    ("op", "axis"),
    [("matmul", 0), ("matmul", 1), ("conv", 0), ("conv", 1), ("max_pool", 1), ("fft", 0)],
)
@pytest.mark.parametrize("bits", [15, 16])
def test_an_index_has_16_bits(op, axis, bits):
    kernel = with_result(op, wrap_around(2**bits, axis))
    assert failure(kernel, op, size="full", among=reaching(2**bits), **PLAIN)
