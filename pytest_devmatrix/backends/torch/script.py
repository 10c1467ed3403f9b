"""How a saved script uses PyTorch."""

from inspect import isfunction

from ..scripting import ScriptSource

SOURCE = ScriptSource(
    "import torch\n\nxp, DEVICE = torch, torch.device($native)\n"
    "torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = $tf32\n"
    "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False\n"
    "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False",
    "torch.tensor(x).to(DEVICE, getattr(torch, dtype))",
    "x.cpu().to(torch.complex128 if x.is_complex() else torch.float64).numpy(force=True)",
    "x.as_strided(shape, strides)",
    "torch._neg_view(x)",
    lambda value: vars(value).get("_torchdynamo_orig_callable") if isfunction(value) else None,
)
