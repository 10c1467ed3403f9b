import pytest
import torch
import triton_kernels

from pytest_devmatrix import check_kernel


def matmul(a, b, out):
    return torch.matmul(a, b, out=out)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (64, 64, 64), (67, 131, 70)])
def test_matmul(m, k, n, dtype):
    torch.manual_seed(0)
    a, b = torch.randn(m, k, dtype=dtype), torch.randn(n, k, dtype=dtype).T
    check_kernel(triton_kernels.matmul, matmul, (a, b, torch.empty(m, n, dtype=dtype)))


# Triton reads a tensor's memory, and does not know that PyTorch has negated it lazily.
@pytest.mark.devmatrix(
    op="row_softmax", device="torch", dtype=["float16", "float32"], without=["lazy_view"]
)
def test_softmax(case):
    case.check(lambda x: triton_kernels.softmax(x, case.empty(x.shape)))
