"""An FFT kernel with one mistake planted in it fails `quick`, in every dtype and phase."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pytest
from support.catalogue import small_cases_of
from support.kernels import device_named, failures

import reference_ops
from pytest_devmatrix import cases
from pytest_devmatrix.ops import builtin_op

OPS = ("fft", "ifft", "rfft", "irfft", "fftn", "ifftn", "rfftn", "irfftn")
PHASES = ("forward", "backward")
DOUBLE = ("float64", "complex128")


@dataclass(frozen=True)
class Call:
    """A call of a right kernel, in double precision. `data` is x, or else the cotangent."""

    op: str
    phase: str
    data: np.ndarray
    x: np.ndarray
    s: tuple | None
    axes: tuple | None
    norm: str
    memory: dict

    @property
    def real_axes(self):
        count = len(self.s or self.x.shape) if self.op.endswith("n") else 1
        return tuple(axis % self.x.ndim for axis in self.axes or range(-count, 0))

    @property
    def natural(self):
        *others, last = (self.x.shape[axis] for axis in self.real_axes)
        return (*others, 2 * last - 2 if self.op.startswith("ir") else last)

    @property
    def lengths(self):
        return self.s or self.natural

    def along(self, index):
        return (*[slice(None)] * self.real_axes[-1], index)

    def run(self, **changed):
        call = replace(self, **changed)
        op, data = call.op.removesuffix("n") + "n", wide(call.data)
        options = {"s": call.lengths, "axes": call.real_axes, "norm": call.norm}
        if call.phase == "forward":
            return getattr(np.fft, op)(data, **options)
        return getattr(reference_ops, f"{op}_vjp")(data, wide(call.x), **options)[0]


def wide(x):
    return x.astype(complex if x.dtype.kind == "c" else float)


def kernel_with(mistake, op, phase):
    memory = {}

    def kernel(*arrays, n=None, axis=None, s=None, axes=None, norm="backward"):
        s, axes = s or (n and (n,)), axes if axis is None else (axis,)
        x = arrays[-1]
        y = mistake(Call(op, phase, arrays[0], x, s, axes, norm, memory))
        if phase == "backward":
            with np.errstate(over="ignore"):
                return (y.astype(x.dtype),)
        kinds = ("float32", "float64") if op.startswith("ir") else ("complex64", "complex128")
        return y.astype(kinds[x.dtype.name in DOUBLE])

    return kernel


MISTAKES = {}


def planted(name=None, *, ops=OPS, phases=PHASES, dtypes=lambda op, dtype: True):
    def register(mistake):
        MISTAKES[name or mistake.__name__] = (mistake, ops, phases, dtypes)
        return mistake

    return register


def slightly_wrong_if(name, condition, **scope):
    planted(name, **scope)(lambda call: call.run() * (1.05 if condition(call) else 1))


def is_prime(n):
    return n > 1 and all(n % k for k in range(2, math.isqrt(n) + 1))


def crops(call):
    return any(np.less(call.lengths, call.natural))


def pads(call):
    return any(np.greater(call.lengths, call.natural))


def is_complex(op, dtype):
    return dtype.startswith("complex")


TO_REAL = ("irfft", "irfftn")
FROM_REAL = ("rfft", "rfftn")
MANY_AXES = OPS[4:]
FORWARD, BACKWARD = PHASES[:1], PHASES[1:]

for name, condition in {
    "length_8192": lambda call: 8192 in call.lengths,
    "small_prime": lambda call: any(is_prime(n) and 13 < n < 64 for n in call.lengths),
    "large_prime": lambda call: any(is_prime(n) and n > 4096 for n in call.lengths),
    "length_1": lambda call: 1 in call.lengths,
    "length_32": lambda call: 32 in call.lengths,
    "length_with_factor_3": lambda call: any(n % 3 == 0 for n in call.lengths),
    "3_rows": lambda call: call.x.shape[0] == 3,
    "16_rows": lambda call: call.x.shape[0] == 16,
    "17_rows": lambda call: call.x.shape[0] == 17,
    "ortho_alone": lambda call: call.norm == "ortho" and not (call.s or call.axes),
    "forward_alone": lambda call: call.norm == "forward" and not (call.s or call.axes),
    "first_axis": lambda call: call.real_axes[-1] == 0 < call.x.ndim - 1,
    "middle_axis": lambda call: 0 < call.real_axes[-1] < call.x.ndim - 1,
    "negative_axis": lambda call: min(call.axes or [0]) < -1,
    "axis_and_length_and_norm": lambda call: call.axes and call.s and call.norm != "backward",
    "view_and_axis": lambda call: call.axes and not call.data.flags.c_contiguous,
    "odd_padded_length": lambda call: pads(call) and any(n % 2 for n in call.lengths),
}.items():
    slightly_wrong_if(f"wrong_at_{name}", condition)

for norm in ("backward", "ortho", "forward"):
    for resizes in (crops, pads):
        slightly_wrong_if(
            f"wrong_scale_when_it_{resizes.__name__}_with_norm_{norm}",
            lambda call, norm=norm, resizes=resizes: call.norm == norm and resizes(call),
        )

for view, is_view in {
    "sliced": lambda x: not x.flags.forc and 0 not in x.strides,
    "transposed": lambda x: x.strides[-1] > min(x.strides) > 0,
    "broadcast": lambda x: x.size and 0 in x.strides,
}.items():

    @planted(f"strides_of_a_{view}_view_ignored")
    def strides_ignored(call, is_view=is_view):
        if call.data.ndim < 2 or not is_view(call.data):
            return call.run()
        memory = np.pad(wide(call.data.base).ravel("K"), (0, call.data.size))
        return call.run(data=memory[: call.data.size].reshape(call.data.shape))


@planted()
def empty_batch_gets_a_row(call):
    y = call.run()
    return y if y.size else np.zeros((1, *y.shape[1:]))


@planted(phases=FORWARD)
def crops_the_start(call):
    extra = call.x.shape[call.real_axes[-1]] - call.lengths[-1]
    return call.run(data=call.data[call.along(slice(max(extra, 0), None))], s=call.lengths)


@planted(phases=FORWARD)
def pads_by_repeating(call):
    widths = [(0, 40 * (axis in call.real_axes)) for axis in range(call.x.ndim)]
    return call.run(data=np.pad(wide(call.data), widths, "wrap"), s=call.lengths)


@planted()
def scales_by_the_length_of_the_input(call):
    ratio = math.prod(call.lengths) / math.prod(call.natural)
    return call.run() * (math.sqrt(ratio) if call.norm == "ortho" else 1)


@planted()
def forward_norm_taken_for_backward(call):
    return call.run(norm=call.norm.replace("forward", "backward"))


@planted(phases=FORWARD, ops=TO_REAL)
def odd_length_lost(call):
    *others, n = call.lengths
    return call.run(s=(*others, max(n - n % 2, 1)))


@planted(phases=FORWARD, ops=TO_REAL, dtypes=is_complex)
def last_bin_of_an_odd_length_taken_as_real(call):
    x, last = wide(call.data), call.along(slice(call.lengths[-1] // 2, None))
    if call.lengths[-1] % 2:
        x[last] = x[last].real
    return call.run(data=x)


for edge, bin_of in {"first": lambda n: 0, "last": lambda n: n // 2}.items():

    @planted(
        f"imaginary_{edge}_bin_leaks",
        phases=FORWARD,
        ops=TO_REAL,
        dtypes=lambda op, dtype: op == "irfftn" or is_complex(op, dtype),
    )
    def leaks(call, bin_of=bin_of):
        n, k = call.lengths[-1], bin_of(call.lengths[-1])
        if n % 2 or k >= call.x.shape[call.real_axes[-1]]:
            return call.run()
        plane = wide(call.data)[call.along([k])]
        plane = np.fft.ifftn(plane, call.lengths[:-1], call.real_axes[:-1], call.norm)
        return call.run() + plane.imag / n


@planted()
def input_overwritten(call):
    y = call.run()
    if call.data.flags.writeable:
        call.data[call.along(0)] = 0
    return y


@planted()
def result_added_to_stale_scratch(call):
    y = call.run()
    stale = call.memory.get(y.shape, 0)
    call.memory[y.shape] = y
    return y + 0.05 * stale


@planted(phases=FORWARD)
def padding_not_cleared_between_calls(call):
    if not pads(call):
        return call.run()
    scratch = call.memory.setdefault(call.lengths, np.zeros((40,) * call.x.ndim, complex))
    scratch[tuple(map(slice, call.x.shape))] = call.data
    batch = tuple(slice(None if a in call.real_axes else n) for a, n in enumerate(call.x.shape))
    y = call.run(data=scratch[batch].real if call.op in FROM_REAL else scratch[batch])
    scratch += 1
    return y


def with_bits(x, bits):
    mantissa, exponent = np.frexp(np.ascontiguousarray(wide(x)).view(float))
    return np.ldexp(np.round(mantissa * 2.0**bits) / 2.0**bits, exponent).view(wide(x).dtype)


@planted(dtypes=lambda op, dtype: dtype in ("float32", "complex64"))
def single_precision_through_tf32(call):
    return call.run(data=with_bits(call.data, 11))


@planted(dtypes=lambda op, dtype: dtype in DOUBLE)
def double_precision_through_single(call):
    return call.run(data=with_bits(call.data, 24))


@planted(dtypes=lambda op, dtype: dtype in DOUBLE)
def scale_kept_in_single_precision(call):
    scale = 1 / math.sqrt(math.prod(call.lengths)) if call.norm == "ortho" else 1.0
    return call.run() * (float(np.float32(scale)) / scale)


@planted(dtypes=lambda op, dtype: dtype.endswith("float16"))
def halves_of_the_sum_kept_in_16_bits(call):
    bits = 8 if call.x.dtype.name == "bfloat16" else 11
    odd = wide(call.data)
    odd[call.along(slice(None, None, 2))] = 0
    parts = call.run(data=odd), call.run(data=wide(call.data) - odd)
    return sum(with_bits(part, bits) for part in parts)


@planted(phases=FORWARD, dtypes=lambda op, dtype: dtype not in DOUBLE)
def twiddle_factors_drift_at_large_lengths(call):
    n = call.x.shape[call.real_axes[-1]]
    drift = 1 + 2.0**-24 * np.arange(n).reshape(-1, *[1] * (call.x.ndim - 1 - call.real_axes[-1]))
    return call.run(data=wide(call.data) * drift)


@planted(ops=[op for op in OPS if op not in FROM_REAL], phases=FORWARD, dtypes=is_complex)
def imaginary_input_lost(call):
    return call.run(data=call.data.real)


@planted(ops=[op for op in OPS if op not in TO_REAL])
def sign_of_the_exponent_flipped(call):
    return call.run(data=wide(call.data).conj()).conj()


@planted()
def nan_dropped(call):
    return call.run(data=np.nan_to_num(wide(call.data)))


@planted()
def nan_spreads_through_the_batch(call):
    return call.run() + 0 * wide(call.data).sum().real


@planted()
def small_values_flushed(call):
    return call.run(data=np.where(np.abs(wide(call.data)) < 1e-3, 0, wide(call.data)))


@planted(ops=MANY_AXES, phases=FORWARD)
def lengths_apply_to_the_leading_axes(call):
    return call.run(axes=call.axes or (call.s and tuple(range(len(call.s)))))


@planted(ops=MANY_AXES, phases=FORWARD)
def axes_sorted(call):
    return call.run(axes=tuple(sorted(call.real_axes)))


@planted(phases=BACKWARD)
def gradient_has_the_scale_of_the_inverse(call):
    return call.run(norm={"backward": "forward", "forward": "backward"}.get(call.norm, call.norm))


@planted(phases=BACKWARD, dtypes=is_complex)
def gradient_conjugated(call):
    return call.run().conj()


@planted(phases=BACKWARD, ops=FROM_REAL)
def gradient_counts_inner_bins_twice(call):
    cotangent = wide(call.data)
    cotangent[call.along(slice(1, (call.lengths[-1] + 1) // 2))] *= 2
    return call.run(data=cotangent)


@planted(phases=BACKWARD, ops=TO_REAL)
def gradient_counts_the_last_bin_of_an_odd_length_once(call):
    gradient, n = call.run(), call.lengths[-1]
    if n % 2 and n > 1:
        gradient[call.along(slice(n // 2, None))] /= 2
    return gradient


@planted(phases=BACKWARD)
def gradient_of_the_cropped_part_not_cleared(call):
    gradient = call.run()
    return np.where(gradient == 0, 0.01, gradient) if crops(call) else gradient


def is_caught(kernel, op, dtype, phase, catchers):
    """Cases that caught the same mistake before go first, which only saves time."""
    specs = small_cases_of(builtin_op(op), dtype=dtype, phase=phase)
    for spec in sorted(specs, key=lambda spec: spec.id not in catchers):
        try:
            cases.Case(spec, device_named("numpy-cpu"), dtype=dtype, phase=phase).check(kernel)
        except AssertionError:
            catchers.add(spec.id)
            return True
    return False


@pytest.mark.parametrize("name", MISTAKES)
def test_quick_catches_the_mistake(name):
    mistake, ops, phases, applies = MISTAKES[name]
    catchers, missed = set(), []
    for op, phase in product(ops, phases):
        for dtype in filter(partial(applies, op), builtin_op(op).dtypes):
            if not is_caught(kernel_with(mistake, op, phase), op, dtype, phase, catchers):
                missed.append((op, dtype, phase))
    assert catchers
    assert missed == []


@pytest.mark.parametrize("op", OPS)
def test_the_kernel_passes_without_a_mistake(op):
    for dtype in builtin_op(op).dtypes:
        for phase in PHASES:
            assert failures(kernel_with(Call.run, op, phase), op, dtype, phase) == {}


@pytest.mark.parametrize("op", TO_REAL)
def test_a_leak_shows_only_in_the_cases_that_say_they_are_not_hermitian(op):
    kernel = kernel_with(MISTAKES["imaginary_first_bin_leaks"][0], op, "forward")
    also = kernel_with(MISTAKES["imaginary_last_bin_leaks"][0], op, "forward")
    for leaky in (kernel, also):
        failed = failures(leaky, op, "complex128", size="full")
        assert failed
        assert [case for case in failed if "non_hermitian" not in case] == []


@pytest.mark.parametrize("op", OPS)
def test_a_kernel_without_options_can_be_judged(op):
    plain = getattr(np.fft, op)
    assert failures(lambda x: plain(x), op, "float64", only=[]) == {}


def test_a_loss_of_precision_gets_a_hint():
    kernel = kernel_with(single_precision_through_tf32, "fft", "forward")
    assert all("as accurate as TF32" in str(e) for e in failures(kernel, "fft", "float32").values())
