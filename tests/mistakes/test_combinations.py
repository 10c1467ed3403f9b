"""The quick cases catch a mistake that shows only when two things meet, as in a fast path."""

import inspect
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.catalogue import cases_of
from support.kernels import device_named
from support.planted_windows import slides

from pytest_devmatrix import cases
from pytest_devmatrix.cases.draw import Draw
from pytest_devmatrix.judge import trees
from pytest_devmatrix.ops import builtin_op
from reference_ops import StackedCells

CONVS, POOLS = ("conv", "depthwise_conv"), ("max_pool", "avg_pool")
WINDOWS = CONVS + POOLS
FFTS = ("fft", "ifft", "rfft", "irfft", "fftn", "ifftn", "rfftn", "irfftn")
ONE_WAY, BOTH_WAYS = ("rnn", "gru", "lstm"), ("bidirectional_rnn",)
RNNS = ONE_WAY + BOTH_WAYS
SOLVE = ("solve_triangular",)


def has(*names, only=None, **labels):
    """The case has these needs and labels; with `only`, no other need than those and these."""
    return lambda spec, given: (
        set(names) <= spec.needs
        and (only is None or spec.needs <= {*names, *only})
        and all(getattr(spec, label) == value for label, value in labels.items())
    )


def taps(size, *names, only=()):
    return lambda spec, given: (
        has(*names, only=only)(spec, given) and [s.taps for s in slides(given)] == [size, size]
    )


def last(condition):
    return lambda spec, given: spec.layout == "channels_last" and condition(given)


def is_long(given):
    return np.prod(given["w"].shape[1:] if "w" in given else given["window"]) >= 3000


def has_ties(given):
    return np.isfinite(given["x"]).all() and np.unique(given["x"]).size <= 3


SITUATIONS = {
    "same, channels last": (WINDOWS, has("same_padding", layout="channels_last", ndim=4)),
    "same, 1-D": (WINDOWS, has("same_padding", ndim=3)),
    "same_lower, 3-D": (WINDOWS, has("same_lower_padding", ndim=5)),
    "uneven padding, 1-D": (WINDOWS, has("uneven_padding", ndim=3)),
    "stride and padding alone": (WINDOWS, has("strided", "explicit_padding", only=(), ndim=4)),
    "a view, strided and dilated": (WINDOWS, has("strided_view", "strided", "dilated")),
    "a view in groups": (["conv"], has("strided_view", "grouped")),
    "16 channels, last": (WINDOWS, last(lambda g: g["x"].shape[-1] == 16)),
    "17 channels, last": (WINDOWS, last(lambda g: g["x"].shape[-1] == 17)),
    "1x1, strided": (["conv"], taps(1, "strided")),
    "1x1, padded": (["conv"], taps(1, "explicit_padding", only=["conv_bias"])),
    "1x1, grouped": (["conv"], taps(1, "grouped")),
    "3x3, dilated": (CONVS, taps(3, "dilated")),
    "3x3, padded": (CONVS, taps(3, "explicit_padding")),
    "3x3, grouped": (["conv"], taps(3, "grouped")),
    "2x2, ceil mode": (POOLS, taps(2, "ceil_mode")),
    "same_lower, pads counted": (["avg_pool"], has("same_lower_padding", "count_include_pad")),
    "several long rows": (FFTS, lambda _, g: g["x"].ndim > 1 and g["x"].shape[-1] > 2048),
    "a batch of views": (["matmul"], has("batched", "strided_view", only=())),
    "a shared view": (["matmul"], has("broadcast", "strided_view")),
    "one row": (["matmul"], lambda _, g: g["a"].shape[-2] == 1),
    "one column": (["matmul", *SOLVE], lambda _, g: g["b"].shape[-2:] == (33, 1)),
    "tall, past a block": (["lu"], lambda _, g: g["a"].shape[-2] > g["a"].shape[-1] > 16),
    "wide, past a block": (["lu"], lambda _, g: g["a"].shape[-1] > g["a"].shape[-2] > 16),
    "a vector, unit diagonal": (SOLVE, has("vector_operand", "unit_diagonal")),
    "a shared matrix, adjoint": (SOLVE, has("broadcast", "lower_triangle", "adjoint")),
    "reversed, time major": (ONE_WAY, has("rnn_reverse", "time_major")),
    "carried, time major": (RNNS, has("carried_output", "time_major")),
    "a masked list of steps": (RNNS, has("boolean_mask", "step_list", "stacked_cells")),
    "independent, ragged": (RNNS, has("independent_recurrence", "ragged_input")),
    "clipped under a mask": (["lstm", *BOTH_WAYS], has("cell_clip", "boolean_mask", "step_list")),
    "unmerged, time major": (BOTH_WAYS, has("unmerged_outputs", "time_major")),
}
FORWARD = {
    "a long sum, channels last": ([*CONVS, "avg_pool"], last(is_long)),
    "a cropped spectrum that is not Hermitian": (
        ["irfft", "irfftn"],
        has("non_hermitian_irfft", "fft_length", "fft_axis"),
    ),
    "a bias beside a real input": (CONVS, has("mixed_dtypes", "conv_bias")),
}
BACKWARD = {
    "ties, channels last": (["max_pool"], last(has_ties)),
    "a window of -inf": (["max_pool"], lambda _, g: np.isneginf(g["x"]).any()),
    "recomputed, ragged": (
        RNNS,
        lambda spec, g: g["memory"] == "recompute" and "ragged_input" in spec.needs,
    ),
}


def is_caught(mistake, op, phase, dtype=None, keep=lambda spec: True):
    """``mistake(spec, right, given)`` is the kernel; `given` has every argument by name."""
    right = builtin_op(op).functions[phase]
    dtype = dtype or builtin_op(op).dtypes[-1]
    for spec in filter(keep, cases_of(builtin_op(op), phase=phase, dtype=dtype)):

        def kernel(*arguments, spec=spec, **options):
            call = inspect.signature(right).bind(*arguments, **options)
            call.apply_defaults()
            return mistake(spec, right, call.arguments)

        try:
            cases.Case(spec, device_named("numpy-cpu"), dtype=dtype, phase=phase).check(kernel)
        except AssertionError:
            return True
    return False


@pytest.mark.parametrize(
    ("op", "phase", "condition"),
    [
        pytest.param(op, phase, condition, id=f"{op}-{phase}-{name}")
        for phase, own in (("forward", FORWARD), ("backward", BACKWARD))
        for name, (ops, condition) in (SITUATIONS | own).items()
        for op in ops
    ],
)
def test_some_case_meets_the_situation(op, phase, condition):
    """That a case rejects a wrong result is tested for the whole catalogue."""
    dtype = builtin_op(op).dtypes[-1]
    assert any(
        condition(spec, arguments_of(spec, dtype, phase))
        for spec in cases_of(builtin_op(op), phase=phase, dtype=dtype)
    )


@cache
def arguments_of(spec, dtype, phase):
    parameters = inspect.signature(builtin_op(spec.op).functions[phase]).parameters
    return {name: p.default for name, p in parameters.items()} | spec.make(Draw(dtype))


@pytest.mark.parametrize(
    ("op", "phase", "checked", "forgotten"),
    [
        ("matmul", "forward", "a", "b"),
        ("matmul", "forward", "b", "a"),
        ("conv", "forward", "x", "w"),
        ("solve_triangular", "forward", "a", "b"),
        ("lstm", "forward", "cell", "x"),
        *((op, "backward", "x", "cotangent") for op in ("conv", "max_pool", "rfft")),
        *((op, "backward", "a", "cotangent") for op in ("matmul", "lu", "solve_triangular")),
    ],
)
def test_one_operand_s_strides_taken_for_another_s_are_caught(op, phase, checked, forgotten):
    def mistake(spec, right, given):
        if all(x.flags.c_contiguous for _, x in trees.arrays(given[checked])):
            x = given[forgotten]
            given[forgotten] = np.resize((x if x.base is None else x.base).ravel("K"), x.shape)
        return right(**given)

    assert is_caught(mistake, op, phase, keep=lambda spec: "strided_view" in spec.needs)


@pytest.mark.parametrize("option", ["forget_bias", "cell_clip"])
@pytest.mark.parametrize("op", ["lstm", *BOTH_WAYS])
def test_the_first_cell_s_option_used_for_the_second_is_caught(op, option):
    def like(first, second):
        if isinstance(first, StackedCells):
            return StackedCells(list(map(like, first.cells, second.cells)))
        return replace(second, **{option: getattr(first, option)})

    def mistake(spec, right, given):
        if op in BOTH_WAYS:
            given["backward"] = like(given["forward"], given["backward"])
        elif isinstance(stack := given["cell"], StackedCells):
            given["cell"] = StackedCells([like(stack.cells[0], cell) for cell in stack.cells])
        return right(**given)

    assert is_caught(mistake, op, "forward", "bfloat16", lambda spec: option in spec.needs)


@pytest.mark.parametrize("phase", ["forward", "backward"])
@pytest.mark.parametrize("op", [*WINDOWS, "matmul", *RNNS])
def test_bfloat16_read_as_float16_is_caught(op, phase):
    def mistake(spec, right, given):
        with np.errstate(all="ignore"):
            return right(**trees.map_arrays(lambda x: x.astype(np.float16).astype(x.dtype), given))

    assert is_caught(mistake, op, phase, "bfloat16", lambda spec: not spec.needs)


def test_a_sum_that_overflows_float16_before_it_is_divided_is_caught():
    def mistake(spec, right, given):
        mean, count = right(**given), np.prod([s.taps for s in slides(given)])
        with np.errstate(over="ignore"):
            return np.where(np.isinf(mean * np.float16(count)), np.inf, mean)

    assert is_caught(mistake, "avg_pool", "forward", "float16", lambda spec: not spec.needs)
