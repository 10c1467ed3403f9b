"""The rules for GPUs cover the calls that show each fault, as the vendors' sources describe it.

The library's real adapter runs on a CPU or on the fake CuPy, and the test looks at what reaches
the kernel.
"""

from contextlib import suppress
from functools import cache, reduce
from pathlib import Path

import numpy as np
import pytest
from support.catalogue import cases_of
from support.devices import assumed
from support.fakes import cupy_forgotten, use_fake_cupy
from support.matrices import cell, ids

from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.cases import Case
from pytest_devmatrix.conformance.native import native_kernel
from pytest_devmatrix.core.cell import CONFORMANCE_PREFIX
from pytest_devmatrix.devices import rule_files
from pytest_devmatrix.matrix import load
from pytest_devmatrix.ops import builtin_op
from pytest_devmatrix.plugin.collect.cells import with_case

H100 = {"arch": "sm_90", "version": "2.13"}
MOST_WORK = 10**6


@cache
def matrix():
    files = [(each.name, path) for each in builtin_backends() for path in rule_files(each)]
    return load([], root=Path(), backend_files=files)


def verdict(name, spec, dtype="float32", phase="forward", impl="native", **facts):
    axes = {"op": spec.op, "ndim": spec.ndim, "layout": spec.layout, "impl": impl}
    axes = {axis: value for axis, value in axes.items() if value is not None}
    gpu, test = assumed(name, **H100 | facts).info, f"{CONFORMANCE_PREFIX}t.py::test"
    subject = cell(test, gpu, needs=spec.needs, dtype=dtype, phase=phase, **axes)
    return matrix().verdict(with_case(subject, spec))


class Reached(BaseException):
    pass


def calls_of_pytorch(monkeypatch, functions, specs, phase):
    """Each case that is not skipped on a CPU or refused, with the arguments that PyTorch gets."""
    import torch

    def spy(*arguments, **options):
        calls.append((spec, arguments, options))
        raise Reached

    calls, cpu = [], assumed("torch-cpu")
    for function in functions:
        monkeypatch.setattr(torch.nn.functional, function, spy)
    for spec in specs:
        if spec.work < MOST_WORK and "huge_stride" not in spec.needs:
            with suppress(Reached, NotImplementedError):
                Case(spec, cpu, dtype="float32", phase=phase).check(
                    native_kernel(cpu, spec.op, phase)
                )
    return calls


def is_channels_last(x):
    import torch
    from torch._prims_common import suggest_memory_format

    # A pool over one axis is run as one over two.
    return suggest_memory_format(x.unsqueeze(-2) if x.ndim == 3 else x) == torch.channels_last


def with_each_view(specs):
    views = ("channels_last", "transposed", "sliced", "wide_rows", "unaligned")
    made = (spec.replace(view=view) for spec in specs for view in views)
    return [*specs, *filter(None, made)]


def test_attention_never_reaches_a_fused_kernel_at_an_odd_address(monkeypatch):
    specs = cases_of(builtin_op("attention"), dtype="float32")
    calls = calls_of_pytorch(monkeypatch, ["scaled_dot_product_attention"], specs, "forward")
    # The fused kernels take only arrays whose last axis is contiguous.
    fatal = [
        spec
        for spec, arrays, _ in calls
        if all(x.stride(-1) == 1 for x in arrays) and any(x.data_ptr() % 16 for x in arrays)
    ]
    assert fatal
    for spec, _, _ in calls:
        for dtype, phase in [("float32", "forward"), ("bfloat16", "backward")]:
            assert verdict("torch-cuda", spec, dtype, phase).status.skips == (spec in fatal), spec
    assert not verdict("torch-cuda", fatal[0], impl="reference").status.skips


@pytest.mark.parametrize("size", ["batch", "heads"])
def test_attention_may_refuse_only_what_is_past_the_grid(size):
    plain = builtin_op("attention").plainest.replace(batch=1, heads=1, length=1, key_length=2)
    for extent in (65_535, 65_536):
        found = ids(verdict("torch-cuda", plain.replace(**{size: extent}), "float16"))
        assert ("builtin:torch-cuda-attention-grid" in found) == (extent == 65_536)


def test_each_padded_channels_last_average_has_a_rule_for_its_gradient(monkeypatch):
    op, rule = builtin_op("avg_pool"), "builtin:torch-gpu-channels-last-avg-pool-gradient"
    padded = [op.plainest.replace(padding=1, layout=x) for x in ("channels_first", "channels_last")]
    specs = [*cases_of(op, dtype="float32", phase="backward", size="full"), *with_each_view(padded)]
    calls = calls_of_pytorch(
        monkeypatch, ["avg_pool1d", "avg_pool2d"], specs_below_5d(specs), "backward"
    )
    wrong = [spec for spec, (x, _), given in calls if is_channels_last(x) and any(given["padding"])]
    assert {spec.ndim for spec in wrong} == {3, 4}
    for spec in wrong:
        assert rule in ids(verdict("torch-cuda", spec, phase="backward")), spec
        assert rule not in ids(verdict("torch-cuda", spec))
        assert rule not in ids(verdict("torch-cuda", spec, phase="backward", version="2.14"))
    assert rule not in ids(verdict("torch-cuda", padded[0], phase="backward"))


def specs_below_5d(specs):
    return [spec for spec in specs if spec.ndim < 5]


def test_each_channels_last_maximum_of_minus_infinity_has_a_rule_for_its_gradient(monkeypatch):
    op, rule = builtin_op("max_pool"), "builtin:torch-gpu-channels-last-max-pool-index"
    infinite = [
        op.plainest.replace(values="infinite", layout=x)
        for x in ("channels_first", "channels_last")
    ]
    specs = [*cases_of(op, dtype="float32", phase="backward"), *with_each_view(infinite)]
    calls = calls_of_pytorch(
        monkeypatch, ["max_pool1d", "max_pool2d"], specs_below_5d(specs), "backward"
    )
    wrong = [spec for spec, (x, _), _ in calls if is_channels_last(x) and x.isneginf().any()]
    assert wrong
    for spec in wrong:
        assert rule in ids(verdict("torch-cuda", spec, phase="backward")), spec
    assert rule not in ids(verdict("torch-cuda", infinite[0], phase="backward"))


def test_the_gradient_of_an_empty_window_is_never_asked_of_max_pool3d():
    import torch

    options = {"window": 2, "dilation": 2, "padding": 1}
    empty = builtin_op("max_pool").plainest.replace(rank=3, length=(1, 1, 1), **options)
    _, index = torch.nn.functional.max_pool3d(torch.ones(1, 1, 1, 1, 1), 2, 2, 1, 2, False, True)
    assert index.item() > 0
    assert verdict("torch-cuda", empty, phase="backward").status.skips
    assert not verdict("torch-cuda", empty).status.skips
    assert not verdict("torch-cuda", empty.replace(length=(4, 4, 4)), phase="backward").status.skips


def test_cupys_real_transforms_have_a_rule_wherever_cufft_refuses_the_address(monkeypatch):
    use_fake_cupy(monkeypatch)
    refused = []
    with cupy_forgotten():
        import cupy

        gpu = assumed("cupy-cuda")
        for op in map(builtin_op, ("rfft", "rfftn")):
            plain = [s for s in cases_of(op, dtype="float32") if s.work < MOST_WORK and not s.view]
            for spec in filter(None, (spec.replace(view="unaligned") for spec in plain[:12])):
                try:
                    Case(spec, gpu, dtype="float32").check(getattr(cupy.fft, op.name))
                except RuntimeError as error:
                    refused.append((spec, type(error).__name__))
    assert {(spec.op, error) for spec, error in refused} == {("rfftn", "CuFFTError")}
    for spec, _ in refused:
        assert "builtin:cupy-unaligned-rfftn" in ids(verdict("cupy-cuda", spec))


def split_product(a, b):
    """The parts of each sum are exact in float32, but are rounded and added up in 16 bits."""
    parts = np.array_split(np.arange(len(b)), 16)
    return reduce(
        np.add, ((a[:, k].astype("f4") @ b[k].astype("f4")).astype(a.dtype) for k in parts)
    )


@pytest.mark.parametrize("name", ["jax-cuda", "tensorflow-cuda", "mlx-cuda"])
def test_a_library_that_lets_cublas_split_a_sum_is_judged_for_that(name):
    spec = builtin_op("matmul").plainest.replace(m=16, k=4096, n=16)
    case = Case(spec, assumed("numpy-cpu"), dtype="float16")
    with pytest.raises(AssertionError, match="elements are off"):
        case.check(split_product)
    case.check(split_product, arithmetic=sorted(verdict(name, spec, "float16").arithmetic))
    for strict in ("cupy-cuda", "torch-cuda"):
        assert not verdict(strict, spec, "float16").arithmetic


@pytest.mark.parametrize("name", ["jax-cuda", "jax-rocm"])
def test_jaxs_16_bit_limits_hold_on_its_gpus(name):
    solve, pool = builtin_op("solve_triangular").plainest, builtin_op("avg_pool").plainest
    assert verdict(name, solve, "float16").status.skips
    assert not verdict(name, solve, "float32").status.skips
    assert "half_sums" in verdict(name, pool, "float16").arithmetic
