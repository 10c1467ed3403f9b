"""How coarse `check_operators` lets a device be: as declared, as switched, or as the CPU is."""

import pytest

from pytest_devmatrix import check_operators
from pytest_devmatrix.backends.torch.precision import float32_precision

torch = pytest.importorskip("torch")
nn = torch.nn

from support.operators import Device, normal, watched, wrong_in  # noqa: E402

from pytest_devmatrix.operator_check import switches  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error:check_operators")


def test_a_result_may_be_as_coarse_as_the_cpu_s_and_the_others_stay_tight():
    def spoils_d_x(op, *args):
        d_x, *others = op(*args)
        return d_x * 1.02, *others

    x, g = (normal(100, 8, dtype=torch.bfloat16, seed=seed).requires_grad_() for seed in (0, 1))
    norm = nn.LayerNorm(8, dtype=torch.bfloat16)

    def step():
        torch.autograd.grad(norm(x), [x, *norm.parameters()], g)

    assert wrong_in(step) == []
    # The CPU has another kernel for a cotangent that is a broadcast.
    batch_norm = nn.BatchNorm1d(8, dtype=torch.bfloat16)
    with watched() as check:
        batch_norm(x[:4]).sum().backward()
    assert not check.wrong
    assert wrong_in(step, native_layer_norm_backward=spoils_d_x) == ["native_layer_norm_backward"]


def in_tf32(op, a, b):
    return op(*((x.view(torch.int32) & -(2**13)).view(torch.float32) for x in (a, b)))


def test_tf32_passes_only_if_it_is_declared_or_switched_on():
    a, b = normal(20, 30), normal(30, 20, seed=1)
    hint = r"check_operators\(arithmetic='tf32'\)"
    with pytest.raises(AssertionError, match=hint), Device(mm=in_tf32), check_operators():
        a @ b
    with Device(mm=in_tf32), check_operators(arithmetic="tf32"):
        a @ b
    with float32_precision(torch, "ieee"):
        torch.set_float32_matmul_precision("high")
        assert wrong_in(lambda: a @ b, mm=in_tf32) == []
    with pytest.raises(ValueError, match="unknown arithmetic 'tf'"):
        check_operators(arithmetic="tf")


def test_cuda_s_switches_allow_by_default_what_its_libraries_do():
    def in_parts(op, a, b):
        parts = [op(x, y) for x, y in zip(a.chunk(4, 1), b.chunk(4), strict=True)]
        return torch.stack(parts).sum(0)

    assert switches.format_allowed("convolution_backward", "float32", "cuda") == "tf32"
    assert switches.format_allowed("convolution", "float32", "xla") is None
    assert switches.format_allowed("mm", "float32", "cuda") is None
    a, b = normal(16, 256, dtype=torch.bfloat16), normal(256, 16, dtype=torch.bfloat16, seed=1)
    assert wrong_in(lambda: a @ b, mm=in_parts) == ["mm"]
    allowed = switches.arithmetic_allowed("mm", "bfloat16", "cuda")
    with Device(mm=in_parts), check_operators(arithmetic=allowed):
        a @ b
