"""What `case.check` demands of any kernel, shown on the matrix product."""

import gc
import weakref
from functools import partial

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support.catalogue import cases_of
from support.kernels import CPU_DEVICES, caught, device_named, failures, sweep

import reference_ops
from pytest_devmatrix import cases
from pytest_devmatrix.cases import instance
from pytest_devmatrix.core.dtypes import GROUPS
from pytest_devmatrix.core.running_cell import Gauge, using
from pytest_devmatrix.devices.host import numpy_dtype
from pytest_devmatrix.ops import builtin_op


def case_of(case_id="5x7x3", device="numpy-cpu", dtype="float32", phase="forward", **options):
    specs = cases_of(builtin_op("matmul"), dtype=dtype, phase=phase)
    spec = next(spec for spec in specs if spec.id == case_id)
    return cases.Case(spec, device_named(device), dtype=dtype, phase=phase, **options)


def message(kernel, *arguments, **options):
    case = case_of(*arguments, **options)
    with case.device.activated(), pytest.raises(AssertionError) as raised:
        case.check(kernel)
    return "\n".join([str(raised.value), *raised.value.__notes__])


def inputs_of(case):
    seen = []
    case.check(lambda a, b: seen.append((a, b)) or a @ b)
    return seen


def as_tf32(x):
    """Truncated, as tensor cores do."""
    return (np.array(x, order="C").view("uint32") & 0xFFFFE000).view(x.dtype)


def summed_in(dtype):
    def kernel(a, b):
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        total = np.zeros((*batch, a.shape[-2], b.shape[-1]), numpy_dtype(dtype))
        for k in range(a.shape[-1]):
            total += a[..., k, None].astype(total.dtype) * b[..., None, k, :].astype(total.dtype)
        return total.astype(np.result_type(a, b))

    return kernel


@pytest.mark.parametrize("dtype", GROUPS["inexact"])
def test_a_plain_loop_passes_although_it_adds_in_the_worst_order(dtype):
    working = "float32" if dtype in GROUPS["half"] else dtype
    assert not failures(summed_in(working), "matmul", dtype)


@pytest.mark.parametrize(
    ("dtype", "kernel", "hint"),
    [
        ("float32", lambda a, b: as_tf32(a) @ as_tf32(b), "as accurate as TF32"),
        ("complex64", lambda a, b: as_tf32(a) @ as_tf32(b), "as accurate as TF32"),
        ("float64", summed_in("float32"), "as accurate as float32"),
        ("float32", summed_in("bfloat16"), "as accurate as bfloat16"),
        ("float16", summed_in("float16"), "sum kept in 16 bits"),
        ("bfloat16", summed_in("bfloat16"), "in 16 bits"),
    ],
)
def test_hidden_loss_of_precision_fails_with_a_hint(dtype, kernel, hint):
    assert hint in message(kernel, "32x32x32", dtype=dtype)


def test_a_plainly_wrong_result_says_where_and_gets_no_hint():
    def kernel(a, b):
        result = a @ b
        result[3, 1] += 5
        return result

    text = message(kernel)
    assert "result: 1 of 15 elements are off\n  worst at (3, 1): got " in text
    assert "times the bound" in text
    assert "call: matmul(a=float32[5, 7], b=float32[7, 3]), seed 0" in text
    assert "hint" not in text


def test_the_tf32_precision_admits_tf32_and_no_worse():
    case_of("32x32x32", precision="tf32").check(lambda a, b: as_tf32(a) @ as_tf32(b))
    assert message(summed_in("bfloat16"), "32x32x32", precision="tf32")
    assert message(summed_in("float32"), "32x32x32", dtype="float64", precision="tf32")
    assert message(lambda a, b: as_tf32(a) @ as_tf32(b), "32x32x32")


def test_a_result_too_small_to_be_normal_may_be_flushed_to_zero():
    flushed = []

    def kernel(a, b):
        result = reference_ops.matmul(a, b)
        tiny = np.abs(result) < 2.0**-14
        flushed.append(np.count_nonzero(result[tiny]))
        return np.where(tiny, np.zeros_like(result), result)

    for seed in range(10):
        case_of("33x31x17-scaled", dtype="float16", seed=seed).check(kernel)
    assert sum(flushed)


@pytest.mark.parametrize(
    ("kernel", "text"),
    [
        (lambda a, b: (a @ b)[None], "has shape (1, 5, 3), but should have (5, 3)"),
        (lambda a, b: (a @ b).astype("float64"), "has dtype float64, but should have float32"),
        (lambda a, b: None, "result is None, but should be an array of shape (5, 3)"),
        (lambda a, b: (a @ b,), "result is a tuple of 1"),
        (lambda a, b: (a @ b).tolist(), "result is a list of 5"),
        (lambda a, b: a @ b * np.nan, "NaN and infinities must be in the same places"),
        (lambda a, b: a @ b + np.inf, "NaN and infinities must be in the same places"),
    ],
)
def test_the_wrong_kind_of_result_fails(kernel, text):
    assert text in message(kernel)


def test_a_dropped_nan_fails():
    assert set(failures(lambda a, b: np.nan_to_num(a @ b), "matmul", "float32")) == {"5x7x3-nan"}


@pytest.mark.parametrize("name", CPU_DEVICES[1:])
def test_a_result_on_the_host_fails(name):
    device = device_named(name)
    text = message(lambda a, b: device.to_numpy(a @ b), device=name)
    assert f"is a numpy.ndarray on cpu, but should be on {name}" in text


def test_a_result_on_another_device_of_the_library_fails():
    xp = device_named("strict-cpu").xp
    text = message(lambda a, b: (a @ b).to_device(xp.Device()), device="strict-cpu")
    assert "should be on strict-cpu" in text


@pytest.mark.parametrize("name", ["numpy-cpu", "torch-cpu", "strict-cpu"])
def test_an_overwritten_input_fails_and_spoils_no_later_cell(name):
    def kernel(a, b):
        result = a @ b
        b[0, 0] = 9.0
        return result

    assert "b was overwritten" in message(kernel, device=name)
    case_of(device=name).check(lambda a, b: a @ b)


def test_a_write_between_the_elements_of_a_view_fails():
    def kernel(a, b):
        as_strided(a, (2,), (a.itemsize,))[1] = 0
        return a @ b

    assert "the array that a is a view of" in message(kernel, "5x7x3-sliced_view")


def test_scratch_memory_that_is_not_cleared_fails():
    scratch = np.zeros((5, 3), "float32")
    text = message(lambda a, b: np.add(scratch, a @ b, out=scratch).copy())
    assert "The first call was right, but not the second" in text


def test_an_operand_cached_from_the_first_call_fails():
    cache = {}
    assert "not the second" in message(lambda a, b: a @ cache.setdefault(b.shape, b))


def test_a_kernel_that_goes_wrong_only_when_a_call_recurs_fails():
    seen = set()

    def kernel(a, b):
        sign = -1 if a.tobytes() + b.tobytes() in seen else 1
        seen.add(a.tobytes() + b.tobytes())
        return sign * (a @ b)

    assert "The same call was right the first time" in message(kernel)


def test_a_result_in_a_reused_buffer_fails():
    buffer = np.zeros((5, 3), "float32")
    assert "overwritten by the next call" in message(lambda a, b: np.matmul(a, b, out=buffer))


def test_a_kernel_that_ignores_strides_fails_on_each_kind_of_view():
    def dense(x):
        return as_strided(x, (x.size,), (x.itemsize,)).reshape(x.shape)

    failed = failures(lambda a, b: dense(a) @ dense(b), "matmul", "float32")
    assert {"5x7x3-sliced_view", "5x7x3-transposed_view"} <= set(failed)
    assert "5x7x3" not in failed


@pytest.mark.parametrize("kind", ["sliced", "transposed", "broadcast"])
def test_views_are_made_on_the_device(kind):
    ((a, b), *_) = inputs_of(case_of(f"5x7x3-{kind}_view", "torch-cpu"))
    assert not a.is_contiguous()
    assert not b.is_contiguous()


def test_inputs_are_fresh_writable_and_set_by_the_seed_alone():
    first, *_, last = (a for a, _ in inputs_of(case_of()))
    assert first.flags.writeable
    assert not np.shares_memory(first, last)
    assert np.array_equal(first, last)
    assert np.array_equal(first, inputs_of(case_of(device="torch-cpu"))[0][0])
    assert not np.array_equal(first, inputs_of(case_of(seed=-1))[0][0])


def test_gradients_are_named_for_their_arguments():
    def kernel(cotangent, a, b):
        return cotangent @ b.T, -a.T @ cotangent

    assert message(kernel, phase="backward").startswith("d_b: 21 of 21 elements are off")
    assert "should be a tuple of 2" in message(lambda g, a, b: (g @ b.T,), phase="backward")


def test_a_complex_gradient_without_its_conjugate_fails():
    def kernel(cotangent, a, b):
        return reference_ops.matmul_vjp(cotangent, a.conj(), b.conj())

    assert caught(kernel, "matmul", "complex64", "backward")
    assert not failures(kernel, "matmul", "float32", "backward")


def test_a_tolerance_factor_scales_the_bound_and_passing_cells_keep_their_multiple():
    def kernel(a, b):
        return a @ b * np.float32(1 + 2e-5)

    assert message(kernel)
    with using(Gauge(factor=100)) as gauge:
        case_of().check(kernel)
    assert 0.01 < gauge.worst < 1
    assert all(worst <= 1 for _, _, worst in sweep(np.matmul, "matmul", "float32"))


def test_a_mode_wraps_the_kernel():
    import jax

    traced = []
    case = case_of(device="jax-cpu", mode="jit")
    with case.device.activated():
        case.check(lambda a, b: traced.append(isinstance(a, jax.core.Tracer)) or a @ b)
    assert set(traced) == {True}
    assert "elements are off" in message(lambda a, b: -a @ b, device="jax-cpu", mode="jit")


def test_the_error_of_a_kernel_is_its_own_and_says_the_call():
    with pytest.raises(ZeroDivisionError, match=r"call: matmul\(a=float32\[5, 7\]"):
        case_of().check(lambda a, b: 1 / 0)
    with pytest.raises(TypeError, match="takes the kernel itself"):
        case_of().check(np.ones(3))


def test_the_reference_is_computed_once_for_all_devices(monkeypatch):
    made, make_instance = [], instance.make_instance
    monkeypatch.setattr(
        instance, "make_instance", lambda *key: made.append(key) or make_instance(*key)
    )
    for name in ("numpy-cpu", "torch-cpu", "strict-cpu"):
        case_of("5x7x3-broadcast", name, seed=1234).check(lambda a, b: a @ b)
    assert len(made) == 1


def test_the_references_kept_are_bounded(monkeypatch):
    monkeypatch.setattr(instance, "_cache", instance._Cache())
    monkeypatch.setattr(instance, "_CACHE_BYTES", 200_000)
    for seed in range(10):
        case_of("32x32x32", seed=seed).check(np.matmul)
        assert 0 < instance._cache.nbytes <= 200_000


def test_a_large_case_holds_one_answer_at_a_time(monkeypatch):
    answers, alive, make_instance = [], [], instance.make_instance

    def make(*key):
        alive.append(sum(answer() is not None for answer in answers))
        made = make_instance(*key)
        answers.append(weakref.ref(made.ieee.problem.expected))
        return made

    monkeypatch.setattr(instance, "make_instance", make)
    monkeypatch.setattr(instance, "_cache", instance._Cache())
    monkeypatch.setattr(instance, "_CACHE_BYTES", 100)
    monkeypatch.setattr(gc, "collect", partial(gc.collect, 0))
    case_of().check(np.matmul)
    assert alive == [0, 0, 0, 0]


def test_the_first_answer_fails_as_the_answer_to_other_arguments():
    kept = []
    assert "not the second" in message(lambda a, b: (kept.append(a @ b) or kept[0]).copy())
