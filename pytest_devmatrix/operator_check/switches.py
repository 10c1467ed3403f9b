"""The coarser arithmetic that PyTorch's switches allow an operator, as they stand."""

from __future__ import annotations

import torch

from ..backends.torch.extension import switches_that_allow_tf32
from ..core.arithmetic import HALF_INTERMEDIATES, HALF_SUMS, NORMWISE, declaration

_PRODUCTS = frozenset("addbmm addmm addmv baddbmm bmm _addmm_activation mm mv".split())  # noqa: SIM905
_SHORT = {"float16": "fp16", "bfloat16": "bf16"}
_FORMATS = {"tf32": "tf32", "bf16": "bfloat16"}


def _family(operator: str) -> str | None:
    """Return the name that the operator has among the switches."""
    if "convolution" in operator:
        return "conv"
    return "matmul" if operator.removesuffix("_") in _PRODUCTS or "attention" in operator else None


def format_allowed(operator: str, dtype: str, platform: str) -> str | None:
    """Return the format to which a product in single precision may cut its operands, if any."""
    family, backends = _family(operator), torch.backends
    if family is None or dtype not in ("float32", "complex64"):
        return None
    if platform == "cpu" or (platform, family) == ("xpu", "conv"):
        if platform == "xpu" and backends.mkldnn.allow_tf32:
            return "tf32"
        return _FORMATS.get(torch._C._get_fp32_precision_getter("mkldnn", family))
    for switch in switches_that_allow_tf32(torch, platform):
        if ("matmul" in switch) == (family == "matmul") or "mudnn" in switch:
            return "tf32"
    if family == "conv" and not (platform == "cuda" and backends.cudnn.enabled):
        family = "matmul"
    # ``set_float32_matmul_precision`` writes CUDA's switch, which other accelerators follow too.
    return _FORMATS.get(torch._C._get_fp32_precision_getter("cuda", family))


def arithmetic_allowed(operator: str, dtype: str, platform: str) -> frozenset[str]:
    """Return how the libraries that PyTorch calls on a CUDA or ROCm device may add up."""
    family, matmul = _family(operator), torch.backends.cuda.matmul
    if platform != "cuda" or family is None or "attention" in operator:
        return frozenset()
    if family == "conv" and torch.backends.cudnn.enabled:
        # It may choose Winograd's method or the FFT.
        return declaration(NORMWISE)
    if dtype == "float16" and matmul.allow_fp16_accumulation:
        return declaration(HALF_SUMS)
    if dtype in _SHORT and getattr(matmul, f"allow_{_SHORT[dtype]}_reduced_precision_reduction"):
        # It may split a sum, and store the parts in 16 bits.
        return declaration([HALF_INTERMEDIATES, NORMWISE])
    return frozenset()
