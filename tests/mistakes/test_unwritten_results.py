"""A kernel that returns memory which it never wrote finds no right answer there."""

from collections import defaultdict, deque
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from support.catalogue import cases_of
from support.kernels import device_named

from pytest_devmatrix import Backend, Case, Device, Op, check_kernel
from pytest_devmatrix.cases import fresh_memory
from pytest_devmatrix.core.device import DeviceInfo
from pytest_devmatrix.core.dtypes import GROUPS
from pytest_devmatrix.ops import builtin_op

MATMUL = builtin_op("matmul")
SIZES = [(1, 1, 1), (1, 33, 17), (5, 7, 3), (16, 5, 16), (1, 3, 300), (32, 32, 32), (200, 3, 200)]


def passes(kernel, spec, device, dtype, seed=0):
    try:
        with np.errstate(all="ignore"):
            Case(spec, device, dtype=dtype, seed=seed).check(kernel)
    except AssertionError:
        return False
    return True


def called_once(m, k, n):
    """A second call, with other values, might expose the kernel by itself."""
    once = next(s for s in cases_of(MATMUL, dtype="float32", only=[]) if not s.is_repeated)
    return once.replace(m=m, k=k, n=n, values=None)


def products(xp, width):
    """A right product that sums in the given width, and the same with the sum left out."""

    def make(is_right):
        def kernel(a, b):
            wide = xp.result_type(a.dtype, width) if a.itemsize > 2 else width
            total = xp.empty((len(a), b.shape[1]), dtype=wide)
            if is_right:
                xp.matmul(xp.astype(a, wide), xp.astype(b, wide), out=total)
            return xp.astype(total, a.dtype)

        return kernel

    return make(True), make(False)


@pytest.mark.parametrize("dtype", GROUPS["inexact"])
@pytest.mark.parametrize("name", ["numpy-cpu", "torch-cpu"])
def test_an_empty_result_fails_even_after_a_right_kernel_on_the_same_case(name, dtype):
    device = device_named(name)
    xp = device.xp

    def empty(a, b):
        return xp.empty((len(a), b.shape[1]), dtype=a.dtype)

    for seed, sizes in enumerate(SIZES):
        spec = called_once(*sizes)
        assert not passes(empty, spec, device, dtype, seed), sizes
        for width in (xp.float32, xp.float64):
            right, forgetful = products(xp, width)
            for wrong in (empty, forgetful):
                assert passes(right, spec, device, dtype, seed)
                assert not passes(wrong, spec, device, dtype, seed), sizes


@pytest.mark.parametrize("dtype", GROUPS["inexact"])
def test_a_product_that_skips_a_single_row_fails_wherever_there_is_one(dtype):
    def kernel(a, b):
        if len(a) == 1:
            return np.empty((1, b.shape[1]), a.dtype)
        return builtin_op("matmul").functions["forward"](a, b)

    specs = [spec for spec in cases_of(MATMUL, dtype=dtype, only=[]) if spec.m == 1]
    assert specs
    for seed in range(3):
        for spec in [*specs, called_once(1, 33, 17)]:
            assert not passes(kernel, spec, device_named("numpy-cpu"), dtype, seed), spec.id


class Pooled(Backend):
    """A device whose allocator keeps freed blocks by size, as those of GPUs do."""

    name = "pooled"

    def __init__(self, takes_newest):
        self._free, self._takes_newest = defaultdict(deque), takes_newest

    def _empty(self, shape, dtype):
        nbytes = int(np.prod(shape)) * dtype.itemsize
        free = self._free[nbytes]
        take = free.pop if self._takes_newest else free.popleft
        return PooledArray(take() if free else np.zeros(nbytes, np.uint8), free, shape, dtype)

    def asarray(self, device, host):
        array = self._empty(host.shape, host.dtype)
        array.values[...] = host
        return array

    def to_numpy(self, device, array):
        return array.values


class PooledArray:
    def __init__(self, block, free, shape, dtype):
        self.block, self.free, self.shape, self.dtype = block, free, shape, dtype
        self.values = block.view(dtype).reshape(shape)

    def __del__(self):
        self.free.append(self.block)


@pytest.mark.parametrize("takes_newest", [True, False])
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex128"])
def test_a_caching_allocator_keeps_no_right_answer(dtype, takes_newest):
    backend = Pooled(takes_newest)
    facts, dtypes = {"backend": "pooled", "platform": "cuda"}, frozenset(GROUPS["inexact"])
    device = Device(backend, DeviceInfo(facts, dtypes, frozenset(["eager"]), frozenset(["ieee"])))

    def right(a, b):
        return device.asarray(MATMUL.functions["forward"](a.values, b.values))

    def empty(a, b):
        return backend._empty((a.shape[0], b.shape[1]), a.dtype)

    for sizes in SIZES[1:]:
        assert passes(right, called_once(*sizes), device, dtype)
        for _ in range(3):
            assert not passes(empty, called_once(*sizes), device, dtype), sizes


def test_a_large_empty_result_fails_whether_or_not_the_allocator_keeps_blocks(monkeypatch):
    torch = pytest.importorskip("torch")
    spec, plain = called_once(600, 2, 600), device_named("torch-cpu")
    assert passes(torch.matmul, spec, plain, "float32")
    assert not passes(lambda a, b: torch.empty(600, 600), spec, plain, "float32")

    backend = Pooled(takes_newest=True)
    xp = SimpleNamespace(empty_like=lambda x: backend._empty(x.shape, x.dtype))
    monkeypatch.setattr(backend, "namespace", lambda device: xp)
    monkeypatch.setattr(backend, "has_views", False)
    pooled = Device(backend, plain.info)
    assert passes(lambda a, b: pooled.asarray(a.values @ b.values), spec, pooled, "float32")
    assert not passes(lambda a, b: backend._empty((600, 600), a.dtype), spec, pooled, "float32")


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_buffer_that_is_padded_to_a_tile_holds_no_right_answer(dtype):
    def padded(is_right):
        def kernel(a, b):
            tile = np.empty((8, 8), a.dtype)
            if is_right:
                tile[:5, :3] = MATMUL.functions["forward"](a, b)
            return tile[:5, :3].copy()

        return kernel

    spec, device = called_once(5, 7, 3), device_named("numpy-cpu")
    assert passes(padded(True), spec, device, dtype)
    assert not passes(padded(False), spec, device, dtype)


def test_an_empty_result_fails_where_malloc_cannot_be_told_to_fill(monkeypatch):
    monkeypatch.setattr(fresh_memory, "_mallopt", lambda: None)
    device = device_named("numpy-cpu")

    def empty(a, b):
        return np.empty((len(a), b.shape[1]), a.dtype)

    for dtype in ("float32", "float64"):
        for sizes in SIZES:
            assert passes(np.matmul, called_once(*sizes), device, dtype)
            assert not passes(empty, called_once(*sizes), device, dtype), sizes


@pytest.mark.parametrize(("dtype", "value"), [("bool", True), ("int32", -1), ("uint8", 255)])
@pytest.mark.parametrize(
    ("name", "rows"), [("numpy-cpu", 3), ("numpy-cpu", 900), ("torch-cpu", 900)]
)
def test_an_unwritten_element_fails_though_the_fill_is_its_answer(name, dtype, value, rows):
    device = device_named(name)
    xp, x = device.xp, device.asarray(np.ones((rows, 20)), "float32")

    def storing(count):
        def kernel(x):
            out = xp.empty(x.shape, dtype=getattr(xp, dtype))
            out[:count] = value
            return out

        return kernel

    def reference(x):
        return xp.full(x.shape, value, dtype=getattr(xp, dtype))

    check_kernel(storing(rows), reference, (x,))
    with pytest.raises(AssertionError, match=f"20 of {rows * 20} elements are off") as raised:
        check_kernel(storing(rows - 1), reference, (x,))
    assert "Is a store missing?" in "".join(raised.value.__notes__)


@pytest.mark.parametrize("is_made_before", [False, True])
@pytest.mark.parametrize("is_right", [False, True])
def test_a_mask_from_case_empty_must_be_written_where_it_is_true(is_right, is_made_before):
    op = Op("finite", np.isfinite, shapes={"x": "n"})
    case = Case(op.definition.plainest.replace(n=9), device_named("numpy-cpu"), dtype="float32")
    before = case.empty(9, "bool")

    def kernel(x):
        out = before if is_made_before else case.empty(9, "bool")
        out[: 8 + is_right] = np.isfinite(x)[: 8 + is_right]
        return out

    with nullcontext() if is_right else pytest.raises(AssertionError, match="1 of 9"):
        case.check(kernel)


@pytest.mark.parametrize("dtype", ["bool", "float32"])
def test_an_array_from_case_empty_that_the_test_has_filled_is_left_alone(dtype):
    op = Op("positive", lambda x: x > 0, shapes={"x": "n"})
    case = Case(op.definition.plainest.replace(n=9), device_named("numpy-cpu"), dtype="float32")
    table = case.empty(2, dtype)
    table[...] = [0, 1]
    case.check(lambda x: table[(x > 0).astype(int)] == 1)
